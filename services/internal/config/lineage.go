package config

import (
	"errors"
	"strings"

	"github.com/spf13/pflag"

	"github.com/thermocline/thermocline/internal/lake"
)

// Events holds the settings of whatever reads query events.
type Events struct {
	Catalogs []string
}

// Flags defines the settings.
func (e *Events) Flags(flags *pflag.FlagSet) {
	many(flags, &e.Catalogs, "lake-catalog", "NAME", parseCatalogName,
		"count only the tables of this engine catalog (default: those of every lake connector)")
}

func parseCatalogName(text string) (string, error) {
	if text == "" || strings.ContainsAny(text, ", \t/") {
		return "", errors.New("want the name of one catalog, as a query spells it, such as hive")
	}
	return text, nil
}

// KafkaPasswordVariable is no flag, since a command line shows in the list of processes.
const KafkaPasswordVariable = envPrefix + "KAFKA_PASSWORD"

// Lineage holds the lineage daemon's settings.
type Lineage struct {
	Events
	Brokers []string
	Topics  []Topic
	Group   string

	TLS                              bool
	CAFile, SASL, User, PasswordFile string
}

// Flags defines the settings.
func (l *Lineage) Flags(flags *pflag.FlagSet) {
	l.Events.Flags(flags)
	flags.Var(&value{placeholder: "HOST:PORT[,…]", list: true, store: func(text string) error {
		brokers, err := parseAddresses(text)
		l.Brokers = append(l.Brokers, brokers...)
		return err
	}}, "kafka", "also read events from these Kafka brokers")
	many(flags, &l.Topics, "kafka-topic", "[CLUSTER=]TOPIC", parseTopic, "a topic of query events")
	one(flags, &l.Group, "kafka-group", "NAME", "thermocline", parseKafkaName, "the consumer group")
	flags.BoolVar(&l.TLS, "kafka-tls", false, "speak TLS to Kafka")
	one(flags, &l.CAFile, "kafka-ca-file", "FILE", "", parseText, "trust these PEM certificates in place of the system's; implies --kafka-tls")
	one(flags, &l.SASL, "kafka-sasl", "MECHANISM", "", oneOf("plain", "scram-sha-256", "scram-sha-512"), "log in to Kafka with plain, scram-sha-256 or scram-sha-512")
	one(flags, &l.User, "kafka-user", "NAME", "", parseText, "the user for --kafka-sasl")
	one(flags, &l.PasswordFile, "kafka-password-file", "FILE", "", parseText, "holds that user's password (default: $"+KafkaPasswordVariable+")")
}

// Topic is a Kafka topic, and the cluster of its events that name none, which may be empty.
type Topic struct{ Cluster, Name string }

func parseTopic(text string) (topic Topic, err error) {
	topic.Name = text
	if cluster, name, named := strings.Cut(text, "="); named {
		topic, err = Topic{Cluster: cluster, Name: name}, lake.CheckCluster(cluster)
	}
	if err == nil {
		_, err = parseKafkaName(topic.Name)
	}
	return topic, err
}

func parseKafkaName(text string) (string, error) {
	const allowed = "abcdefghijklmnopqrstuvwxyz0123456789._-"
	if text == "" || len(text) > 249 || strings.Trim(strings.ToLower(text), allowed) != "" {
		return "", errors.New("want 1 to 249 letters, digits, dots, dashes and underscores")
	}
	return text, nil
}
