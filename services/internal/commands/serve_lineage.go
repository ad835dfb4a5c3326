package commands

import (
	"cmp"
	"crypto/tls"

	"github.com/segmentio/kafka-go/sasl"
	"github.com/segmentio/kafka-go/sasl/plain"
	"github.com/segmentio/kafka-go/sasl/scram"

	"github.com/thermocline/thermocline/lineage"
	"github.com/thermocline/thermocline/services/internal/config"
)

func (s *server) lineageConfig() (*lineage.Config, error) {
	switch {
	case len(s.lineage.Brokers) > 0 && len(s.lineage.Topics) == 0:
		return nil, usagef("--kafka needs --kafka-topic")
	case len(s.lineage.Brokers) == 0 && len(s.lineage.Topics) > 0:
		return nil, usagef("--kafka-topic needs --kafka")
	}
	topics := map[string]string{}
	for _, topic := range s.lineage.Topics {
		if topics[topic.Name] != "" {
			return nil, usagef("--kafka-topic: %s is given twice", topic.Name)
		}
		topics[topic.Name] = cmp.Or(topic.Cluster, s.eventCluster())
	}
	encryption, err := kafkaTLS(s.lineage)
	if err != nil {
		return nil, err
	}
	login, err := kafkaSASL(s.lineage)
	if err != nil {
		return nil, err
	}
	if s.lineage.SASL == "plain" && encryption == nil {
		s.logger("info").Warn("--kafka-sasl plain without --kafka-tls sends the password unencrypted")
	}
	return &lineage.Config{
		Cluster: s.eventCluster(), Catalogs: s.lineage.Catalogs,
		KafkaBrokers: s.lineage.Brokers, KafkaGroup: s.lineage.Group, KafkaTopics: topics, KafkaTLS: encryption, KafkaSASL: login,
	}, nil
}

func kafkaTLS(settings config.Lineage) (*tls.Config, error) {
	if !settings.TLS && settings.CAFile == "" {
		return nil, nil
	}
	authorities, err := readAuthorities("--kafka-ca-file", settings.CAFile)
	return &tls.Config{RootCAs: authorities}, err
}

func kafkaSASL(settings config.Lineage) (sasl.Mechanism, error) {
	if settings.SASL == "" {
		if settings.User != "" || settings.PasswordFile != "" {
			return nil, usagef("--kafka-user and --kafka-password-file need --kafka-sasl")
		}
		return nil, nil
	}
	password, err := readPassword("--kafka-password-file", settings.PasswordFile, config.KafkaPasswordVariable)
	if err != nil {
		return nil, err
	}
	if settings.User == "" || password == "" {
		return nil, usagef("--kafka-sasl needs --kafka-user, and a password in --kafka-password-file or %s", config.KafkaPasswordVariable)
	}
	algorithm, isSCRAM := map[string]scram.Algorithm{"scram-sha-256": scram.SHA256, "scram-sha-512": scram.SHA512}[settings.SASL]
	if !isSCRAM {
		return plain.Mechanism{Username: settings.User, Password: password}, nil
	}
	mechanism, err := scram.Mechanism(algorithm, settings.User, password)
	if err != nil {
		// The library's error quotes the password.
		return nil, usagef("--kafka-sasl: the user or the password holds a character that SCRAM does not allow")
	}
	return mechanism, nil
}
