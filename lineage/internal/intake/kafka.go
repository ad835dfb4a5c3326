package intake

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/sasl"

	"github.com/thermocline/thermocline/internal/retry"
)

const (
	clientID    = "thermocline"
	callTimeout = 10 * time.Second
	metadataTTL = 2 * time.Second
	rejoinPause = time.Second
	// A member that was killed keeps its partitions for this long.
	sessionTimeout = 10 * time.Second
	heartbeat      = time.Second
)

// Consumer reads topics as a member of a consumer group. The group only shares out the partitions:
// offsets are kept in the store, and move in the same transaction as the counts.
type Consumer struct {
	Counter Counter
	Brokers []string
	// TLS and SASL may be nil.
	TLS   *tls.Config
	SASL  sasl.Mechanism
	Group string
	// Topics gives, for each topic, the cluster of the events that name none.
	Topics map[string]string
	// Lost counts the offsets that Kafka deleted before they were read.
	Lost prometheus.Counter
	// Lag has the labels topic and partition, and a series for each partition that this member holds.
	Lag *prometheus.GaugeVec
	Log *slog.Logger

	// The library has two ways to connect: one for single calls, and one for groups and fetches.
	client *kafka.Client
	dialer *kafka.Dialer
}

// Run consumes until the context ends.
func (c Consumer) Run(ctx context.Context) error {
	topics := slices.Sorted(maps.Keys(c.Topics))
	transport := &kafka.Transport{ClientID: clientID, TLS: c.TLS, SASL: c.SASL, MetadataTopics: topics, MetadataTTL: metadataTTL}
	defer transport.CloseIdleConnections()
	c.client = &kafka.Client{Addr: kafka.TCP(c.Brokers...), Transport: transport, Timeout: callTimeout}
	c.dialer = &kafka.Dialer{ClientID: clientID, TLS: c.TLS, SASLMechanism: c.SASL, Timeout: callTimeout}

	if retry.Until(ctx, c.Log, "find the Kafka topics", func() error { return c.findTopics(ctx, topics) }) != nil {
		return nil // the context has ended
	}
	group, err := kafka.NewConsumerGroup(kafka.ConsumerGroupConfig{
		ID: c.Group, Brokers: c.Brokers, Dialer: c.dialer, Topics: topics, WatchPartitionChanges: true,
		JoinGroupBackoff: rejoinPause, SessionTimeout: sessionTimeout, HeartbeatInterval: heartbeat,
	})
	if err != nil {
		return err
	}
	defer func() { _ = group.Close() }()
	retry.Every(ctx, c.Log, "join the Kafka consumer group", 0, func(ctx context.Context) error {
		generation, err := group.Next(ctx)
		if err != nil {
			return c.named(err)
		}
		for topic, assignments := range generation.Assignments {
			for _, assignment := range assignments {
				partition := &partitionReader{Consumer: c, generation: generation, topic: topic, id: assignment.ID}
				generation.Start(partition.run)
			}
		}
		return nil
	})
	return nil
}

func (c Consumer) named(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("kafka %v: %w", c.Brokers, err)
}

// findTopics names a missing topic, for which the group would wait in silence, and creates none.
func (c Consumer) findTopics(ctx context.Context, topics []string) error {
	metadata, err := c.client.Metadata(ctx, &kafka.MetadataRequest{Topics: topics})
	if err != nil {
		return c.named(err)
	}
	for _, topic := range metadata.Topics {
		if topic.Error != nil {
			return c.named(fmt.Errorf("topic %s: %w", topic.Name, topic.Error))
		}
	}
	return nil
}
