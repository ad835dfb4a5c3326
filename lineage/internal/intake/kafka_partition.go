package intake

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/segmentio/kafka-go"

	"github.com/thermocline/thermocline/internal/retry"
	"github.com/thermocline/thermocline/internal/store"
)

const (
	resumePause = 100 * time.Millisecond
	lagInterval = 2 * time.Second
	// endInterval is how often the store is told of a partition's end, for whoever asks about the lag.
	endInterval = 10 * time.Second
)

// partitionReader counts one partition for one generation of the group.
type partitionReader struct {
	Consumer
	generation *kafka.Generation
	topic      string
	id         int

	// mu guards what the lag is made of. Only consume changes stored.
	mu     sync.Mutex
	stored store.Position
	end    store.LogEnd
}

// run returns only when the generation ends, since returning would end it for the other partitions.
func (p *partitionReader) run(generation context.Context) {
	// The generation's context has an error of its own, and the libraries expect the usual one.
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	defer context.AfterFunc(generation, cancel)()
	p.Log = p.Log.With("topic", p.topic, "partition", p.id)

	// The end is watched apart from the reading, so that the lag grows while the store is down.
	var watcher sync.WaitGroup
	watcher.Go(func() {
		for retry.Sleep(ctx, lagInterval) {
			_, _ = p.bounds(ctx) // consume reports a broker's failure
		}
	})
	watcher.Go(func() {
		for pause := lagInterval; retry.Sleep(ctx, pause); pause = endInterval {
			_ = p.noteEnd(ctx) // consume reports the store's failure too
		}
	})
	retry.Every(ctx, p.Log, "consume from Kafka", resumePause, p.consume)
	watcher.Wait()
	p.Lag.DeleteLabelValues(p.topic, strconv.Itoa(p.id))
}

func (p *partitionReader) noteEnd(ctx context.Context) error {
	p.mu.Lock()
	end := p.end
	p.mu.Unlock()
	if end.Seen.IsZero() {
		return nil
	}
	return p.Counter.Store.Update(ctx, func(tx *store.Tx) error { return tx.NoteEnd(ctx, p.positionName(), end) })
}

// consume reads from the stored offset until something fails. A commit whose outcome is unknown is
// never repeated: the next call starts from whatever was stored.
func (p *partitionReader) consume(ctx context.Context) error {
	err := p.resume(ctx)
	if err == nil {
		offset := p.stored.At
		err = inBatches(ctx,
			func(ctx context.Context, emit func(item) bool) error { return p.named(p.fetch(ctx, offset, emit)) },
			func(items []item) error { return p.commit(ctx, items, items[len(items)-1].position+1) })
	}
	if errors.Is(err, store.ErrOvertaken) || errors.Is(err, kafka.OffsetOutOfRange) {
		return nil // resume finds where to go on
	}
	return err
}

// resume reads the stored offset, and moves it to the oldest one if the partition does not have it.
// The move is fenced like any other, so one member alone reports a loss.
func (p *partitionReader) resume(ctx context.Context) error {
	stored, err := p.Counter.Store.Position(ctx, p.positionName())
	if err != nil {
		return err
	}
	bounds, err := p.bounds(ctx)
	if err != nil {
		return p.named(err)
	}
	p.track(func() { p.stored = stored })
	if stored.Known && bounds.FirstOffset <= stored.At && stored.At <= bounds.LastOffset {
		return nil
	}
	if err := p.commit(ctx, nil, bounds.FirstOffset); err != nil || !stored.Known {
		return err
	}
	if lost := bounds.FirstOffset - stored.At; lost > 0 {
		p.Log.Warn("Kafka deleted events before they were read", "from_offset", stored.At, "count", lost)
		p.Lost.Add(float64(lost))
	} else {
		p.Log.Warn("the partition ends before the stored offset, as when a topic is recreated, and is read from its start")
	}
	return nil
}

func (p *partitionReader) positionName() string {
	return fmt.Sprintf("kafka/%s/%s/%d", p.Group, p.topic, p.id)
}

func (p *partitionReader) commit(ctx context.Context, items []item, next int64) error {
	where := func(offset int64) string {
		return fmt.Sprintf("topic %s, partition %d, offset %d", p.topic, p.id, offset)
	}
	err := p.Counter.commit(ctx, items, where, func(tx *store.Tx) error { return tx.Advance(ctx, p.positionName(), p.stored, next) })
	if err != nil {
		return err
	}
	p.track(func() { p.stored = store.Position{At: next, Known: true} })
	// This copy is only for tools that watch the group's lag.
	_ = p.generation.CommitOffsets(map[string]map[int]int64{p.topic: {p.id: next}})
	return nil
}

func (p *partitionReader) bounds(ctx context.Context) (bounds kafka.PartitionOffsets, err error) {
	listed, err := p.client.ListOffsets(ctx, &kafka.ListOffsetsRequest{
		Topics: map[string][]kafka.OffsetRequest{p.topic: {kafka.FirstOffsetOf(p.id), kafka.LastOffsetOf(p.id)}},
	})
	if err != nil {
		return bounds, err
	}
	if len(listed.Topics[p.topic]) == 0 {
		return bounds, kafka.UnknownTopicOrPartition
	}
	if bounds = listed.Topics[p.topic][0]; bounds.Error == nil {
		p.track(func() { p.end = store.LogEnd{At: bounds.LastOffset, Seen: time.Now()} })
	}
	return bounds, bounds.Error
}

// track makes a change to the stored offset or the partition's end, and publishes the lag.
func (p *partitionReader) track(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if change(); p.stored.Known {
		p.Lag.WithLabelValues(p.topic, strconv.Itoa(p.id)).Set(float64(max(0, p.end.At-p.stored.At)))
	}
}
