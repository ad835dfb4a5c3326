package intake

import (
	"context"
	"time"
)

// The bounds of a transaction. The bytes are those of partition names and of rejected events.
const (
	batchEvents = 500
	batchBytes  = 4 << 20
)

// linger is how long a batch waits to fill. A commit costs as much as tens of events.
const linger = 50 * time.Millisecond

// batch is the events of one transaction.
type batch struct {
	items []item
	bytes int
}

func (b *batch) add(next item) {
	b.items, b.bytes = append(b.items, next), b.bytes+len(next.body)
	for _, scan := range next.event.Scans {
		for _, name := range scan.Partitions {
			b.bytes += len(name)
		}
	}
}

func (b *batch) full() bool { return len(b.items) >= batchEvents || b.bytes >= batchBytes }

// inBatches runs a source, and gathers what it emits into batches, also while commit is busy. All
// that was emitted is committed before the source's own error is returned. Emit reports whether the
// source should go on.
func inBatches(ctx context.Context, source func(ctx context.Context, emit func(item) bool) error, commit func([]item) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	items, batches := make(chan item), make(chan []item)
	var sourceErr error
	go func() {
		defer close(items)
		sourceErr = source(ctx, func(next item) bool { return send(ctx, items, next) })
	}()
	go gather(ctx, items, batches)
	for next := range batches {
		if err := commit(next); err != nil {
			return err
		}
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return sourceErr
}

func gather(ctx context.Context, items <-chan item, batches chan<- []item) {
	defer close(batches)
	var pending batch
	var lingering <-chan time.Time
	for items != nil || len(pending.items) > 0 {
		in, out := items, batches
		if pending.full() {
			in = nil
		} else if len(pending.items) == 0 || lingering != nil && items != nil {
			out = nil
		}
		select {
		case next, open := <-in:
			if !open {
				items = nil
			} else if pending.add(next); len(pending.items) == 1 {
				lingering = time.After(linger)
			}
		case <-lingering:
			lingering = nil
		case out <- pending.items:
			pending = batch{}
		case <-ctx.Done():
			return
		}
	}
}

func send[T any](ctx context.Context, to chan<- T, value T) bool {
	select {
	case to <- value:
		return true
	case <-ctx.Done():
		return false
	}
}
