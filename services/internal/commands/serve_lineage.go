package commands

import (
	"cmp"

	"github.com/thermocline/thermocline/lineage"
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
	return &lineage.Config{Cluster: s.eventCluster(), KafkaBrokers: s.lineage.Brokers, KafkaGroup: s.lineage.Group, KafkaTopics: topics}, nil
}
