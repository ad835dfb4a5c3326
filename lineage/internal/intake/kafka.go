package intake

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/segmentio/kafka-go"

	"github.com/thermocline/thermocline/internal/retry"
	"github.com/thermocline/thermocline/internal/store"
)

const (
	fetchBytes = 16 << 20
	fetchWait  = time.Second
	// The reader's queue counts messages, and one can be megabytes.
	queuedMessages = 8
	rejoinPause    = time.Second
	// A member that was killed keeps its partitions for this long.
	sessionTimeout = 10 * time.Second
	heartbeat      = time.Second
)

// Consumer reads topics as a member of a consumer group. The group only shares out the partitions:
// offsets are kept in the store, and move in the same transaction as the counts.
type Consumer struct {
	Counter Counter
	Brokers []string
	Group   string
	// Topics gives, for each topic, the cluster of the events that name none.
	Topics map[string]string
	// Lost hears of offsets that Kafka deleted before they were read.
	Lost func(count int64)
	Log  *slog.Logger
}

// Run consumes until the context ends.
func (c Consumer) Run(ctx context.Context) error {
	topics := slices.Sorted(maps.Keys(c.Topics))
	if retry.Until(ctx, c.Log, "find the Kafka topics", func() error { return c.findTopics(ctx, topics) }) != nil {
		return nil // the context has ended
	}
	group, err := kafka.NewConsumerGroup(kafka.ConsumerGroupConfig{
		ID: c.Group, Brokers: c.Brokers, Topics: topics, WatchPartitionChanges: true,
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
				partition := partitionReader{Consumer: c, generation: generation, topic: topic, id: assignment.ID}
				generation.Start(partition.run)
			}
		}
		return nil
	})
	return nil
}

func (c Consumer) named(err error) error { return fmt.Errorf("kafka %v: %w", c.Brokers, err) }

// findTopics names a missing topic, for which the group would wait in silence, and creates none.
func (c Consumer) findTopics(ctx context.Context, topics []string) error {
	transport := &kafka.Transport{MetadataTopics: topics}
	defer transport.CloseIdleConnections()
	client := kafka.Client{Addr: kafka.TCP(c.Brokers...), Transport: transport, Timeout: sessionTimeout}
	metadata, err := client.Metadata(ctx, &kafka.MetadataRequest{Topics: topics})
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

type partitionReader struct {
	Consumer
	generation *kafka.Generation
	topic      string
	id         int
}

// run returns only when the generation ends, since returning would end it for the other partitions.
func (p partitionReader) run(generation context.Context) {
	// The generation's context has an error of its own, and the libraries expect the usual one.
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	defer context.AfterFunc(generation, cancel)()
	retry.Every(ctx, p.Log.With("topic", p.topic, "partition", p.id), "consume from Kafka", 0, p.consume)
}

// consume reads from the stored offset until something fails. A commit whose outcome is unknown is
// never repeated: the next call starts from whatever was stored.
func (p partitionReader) consume(ctx context.Context) error {
	name := fmt.Sprintf("kafka/%s/%s/%d", p.Group, p.topic, p.id)
	position, err := p.Counter.Store.Position(ctx, name)
	if err != nil {
		return err
	}
	next, err := p.startingOffset(ctx, position)
	if err != nil {
		return p.named(err)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	items := make(chan item, batchEvents)
	go func() { cancel(p.named(p.fetch(ctx, next, items))) }()

	where := func(offset int64) string {
		return fmt.Sprintf("topic %s, partition %d, offset %d", p.topic, p.id, offset)
	}
	for batch := nextBatch(ctx, items); len(batch) > 0; batch = nextBatch(ctx, items) {
		end := batch[len(batch)-1].position + 1
		err := p.Counter.commit(ctx, batch, where, func(tx *store.Tx) error { return tx.Advance(ctx, name, position, end) })
		if errors.Is(err, store.ErrOvertaken) {
			return nil
		} else if err != nil {
			return err
		}
		if lost := next - position.At; position.Known && lost > 0 {
			p.Log.Warn("Kafka deleted events before they were read", "from", where(position.At), "count", lost)
			p.Lost(lost)
		}
		position, next = store.Position{At: end, Known: true}, end
		// This copy is only for tools that watch the group's lag.
		_ = p.generation.CommitOffsets(map[string]map[int]int64{p.topic: {p.id: end}})
	}
	return context.Cause(ctx)
}

// startingOffset is the stored one if the partition still has it, and else the oldest.
func (p partitionReader) startingOffset(ctx context.Context, stored store.Position) (offset int64, err error) {
	ctx, cancel := context.WithTimeout(ctx, sessionTimeout)
	defer cancel()
	transport := &kafka.Transport{MetadataTopics: []string{p.topic}}
	defer transport.CloseIdleConnections()
	client := kafka.Client{Addr: kafka.TCP(p.Brokers...), Transport: transport}
	listed, err := client.ListOffsets(ctx, &kafka.ListOffsetsRequest{
		Topics: map[string][]kafka.OffsetRequest{p.topic: {kafka.FirstOffsetOf(p.id), kafka.LastOffsetOf(p.id)}},
	})
	if err != nil {
		return 0, err
	}
	if len(listed.Topics[p.topic]) == 0 {
		return 0, kafka.UnknownTopicOrPartition
	}
	bounds := listed.Topics[p.topic][0]
	if bounds.Error == nil && stored.At > bounds.LastOffset {
		p.Log.Warn("the topic has been recreated, and is read from its start", "topic", p.topic, "partition", p.id)
		return bounds.FirstOffset, nil
	}
	return max(stored.At, bounds.FirstOffset), bounds.Error
}

// fetch parses messages until something fails. Left alone, the reader would retry for ever in
// silence, and jump over deleted offsets, so its first complaint ends it.
func (p partitionReader) fetch(ctx context.Context, offset int64, items chan<- item) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	reader := kafka.NewReader(kafka.ReaderConfig{
		Brokers: p.Brokers, Topic: p.topic, Partition: p.id,
		MaxBytes: fetchBytes, MaxWait: fetchWait, QueueCapacity: queuedMessages, ReadLagInterval: -1, OffsetOutOfRangeError: true,
		ErrorLogger: kafka.LoggerFunc(func(format string, args ...any) { cancel(fmt.Errorf(format, args...)) }),
	})
	defer func() { _ = reader.Close() }()
	if err := reader.SetOffset(offset); err != nil {
		return err
	}
	for {
		message, err := reader.FetchMessage(ctx)
		if err != nil && ctx.Err() == nil {
			return err
		}
		if err != nil || !send(ctx, items, p.Counter.parse(trim(message.Value), p.Topics[p.topic], message.Offset)) {
			return context.Cause(ctx)
		}
	}
}
