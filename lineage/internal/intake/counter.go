// Package intake takes events from files, HTTP and Kafka into the store.
package intake

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/lineage/internal/event"
)

const (
	// clockSkew is how far ahead of our clock an event may be.
	clockSkew = time.Hour
	// The bounds of a transaction, in events and in partition names.
	batchEvents     = 500
	batchPartitions = 100_000
)

// Result is what became of an event.
type Result string

const (
	// Counted events were new.
	Counted Result = "counted"
	// Duplicate events had been counted.
	Duplicate Result = "duplicate"
	// Ignored events are good, but neither read nor wrote the lake.
	Ignored Result = "ignored"
	// Rejected events cannot be read, or have a time that cannot be counted.
	Rejected Result = "rejected"
)

var errPruned = errors.New("the event is older than what has been pruned, so it may have been counted")

// Counter is the one way into the store, so that an event means the same however it arrives.
type Counter struct {
	Store *store.Store
	Now   func() time.Time
	// Observe hears of each event once its result is final. It is told where a rejected one was, and why.
	Observe func(result Result, where string, why error)
}

// item is an event that has been parsed. Its result stays empty until the store has answered.
type item struct {
	// position is the event's line or offset.
	position int64
	query    lake.Query
	result   Result
	why      error
}

func (c Counter) parse(data []byte, cluster string, position int64) item {
	query, err := event.Parse(data, cluster)
	switch {
	case err != nil:
		return item{position: position, result: Rejected, why: err}
	case len(query.Scans) == 0 && len(query.Writes) == 0:
		return item{position: position, result: Ignored}
	case query.Time.After(c.Now().Add(clockSkew)):
		return item{position: position, result: Rejected, why: fmt.Errorf("the event's time, %s, is in the future", query.Time.Format(time.RFC3339))}
	default:
		return item{position: position, query: query}
	}
}

// commit stores a batch and fills in its results. If also is not nil, it runs first in the same transaction.
func (c Counter) commit(ctx context.Context, batch []item, where func(position int64) string, also func(*store.Tx) error) error {
	var (
		queries  []lake.Query
		outcomes []store.Outcome
	)
	for _, item := range batch {
		if item.result == "" {
			queries = append(queries, item.query)
		}
	}
	if len(queries) > 0 || also != nil {
		err := c.Store.Update(ctx, func(tx *store.Tx) (err error) {
			if also != nil {
				if err := also(tx); err != nil {
					return err
				}
			}
			outcomes, err = tx.Record(ctx, queries)
			return err
		})
		if err != nil {
			return err
		}
	}
	for i := range batch {
		item := &batch[i]
		if item.result == "" {
			item.settle(outcomes[0])
			outcomes = outcomes[1:]
		}
		if item.result == Rejected {
			c.Observe(Rejected, where(item.position), item.why)
		} else {
			c.Observe(item.result, "", nil)
		}
	}
	return nil
}

func (i *item) settle(outcome store.Outcome) {
	switch outcome {
	case store.Counted:
		i.result = Counted
	case store.Duplicate:
		i.result = Duplicate
	case store.TooOld:
		i.result, i.why = Rejected, errPruned
	}
}

// nextBatch waits for one item, and adds those that are ready. So a quiet source is stored at once,
// and a busy one in large transactions. It returns nothing when the items or the context have ended.
func nextBatch(ctx context.Context, items <-chan item) (batch []item) {
	for partitions := 0; len(batch) < batchEvents && partitions < batchPartitions && (len(batch) == 0 || len(items) > 0); {
		select {
		case next, open := <-items:
			if !open {
				return batch
			}
			batch = append(batch, next)
			for _, scan := range next.query.Scans {
				partitions += len(scan.Partitions)
			}
		case <-ctx.Done():
			return nil
		}
	}
	return batch
}

func send(ctx context.Context, items chan<- item, next item) bool {
	select {
	case items <- next:
		return true
	case <-ctx.Done():
		return false
	}
}
