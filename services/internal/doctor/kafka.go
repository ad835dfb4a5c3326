package doctor

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/segmentio/kafka-go"
)

func (d Doctor) checkKafka(ctx context.Context) (found findings) {
	if d.Lineage == nil || len(d.Lineage.KafkaBrokers) == 0 {
		return nil
	}
	topics := slices.Sorted(maps.Keys(d.Lineage.KafkaTopics))
	transport := &kafka.Transport{TLS: d.Lineage.KafkaTLS, SASL: d.Lineage.KafkaSASL, MetadataTopics: topics}
	defer transport.CloseIdleConnections()
	client := kafka.Client{Addr: kafka.TCP(d.Lineage.KafkaBrokers...), Transport: transport}
	metadata, err := client.Metadata(ctx, &kafka.MetadataRequest{Topics: topics})
	if err != nil {
		return failed("kafka", "Check --kafka, and that --kafka-tls and --kafka-sasl match the broker's listener.", "%v", err)
	}
	for _, topic := range metadata.Topics {
		switch name := "topic " + topic.Name; {
		case errors.Is(topic.Error, kafka.UnknownTopicOrPartition):
			found = append(found, failed(name, "Create it, or mend --kafka-topic. Thermocline creates no topic.", "it is missing")...)
		case topic.Error != nil:
			found = append(found, failed(name, "Let --kafka-user describe and read it.", "%v", topic.Error)...)
		default:
			found = append(found, ok(name, "it exists; partitions: %d", len(topic.Partitions))...)
		}
	}
	return found
}
