// Package intake takes events from files, HTTP and Kafka into the store.
package intake

import (
	"bytes"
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
	// Files that were joined with cat have a byte order mark wherever one began.
	padding = " \t\r\n\ufeff"
)

// Result is what became of an event.
type Result string

const (
	// Counted events told something new.
	Counted Result = "counted"
	// Duplicate events told nothing new.
	Duplicate Result = "duplicate"
	// Ignored events are good, but neither read nor wrote the lake.
	Ignored Result = "ignored"
	// Rejected events cannot be read, or have a time that cannot be counted.
	Rejected Result = "rejected"
)

var errPruned = errors.New("the event is older than what has been pruned, so it may have been counted")

// Counter is the one way into the store, so that an event means the same however it arrives.
type Counter struct {
	Store    *store.Store
	Now      func() time.Time
	Catalogs event.Catalogs
	// Observe hears of each event once its result is final. It is told where a rejected one was, and why.
	Observe func(result Result, where string, why error)
}

// item is an event that has been parsed. Its result stays empty until the store has answered.
type item struct {
	// position is the event's line, offset or place in a batch.
	position int64
	event    event.Event
	result   Result
	// A rejected event has a reason, a size, and as much of its body as the store keeps.
	why  error
	size int64
	body []byte
}

func trim(data []byte) []byte { return bytes.Trim(data, padding) }

func (c Counter) parse(data []byte, cluster string, position int64) item {
	data = trim(data)
	parsed, err := event.Parse(data, cluster, c.Catalogs)
	// A run's last event releases the writes that earlier ones named, even if it names none itself.
	idle := !touchesLake(parsed) && parsed.Stage != event.Ended
	if err == nil && !idle && parsed.Time.After(c.Now().Add(clockSkew)) {
		err = fmt.Errorf("the event's time, %s, is in the future", parsed.Time.Format(time.RFC3339))
	}
	switch {
	case err != nil:
		return reject(position, err, data, int64(len(data)))
	case idle:
		return item{position: position, result: Ignored}
	default:
		return item{position: position, event: parsed}
	}
}

func touchesLake(e event.Event) bool { return len(e.Scans) > 0 || len(e.Writes) > 0 }

func reject(position int64, why error, start []byte, size int64) item {
	return item{position: position, result: Rejected, why: why, size: size, body: bytes.Clone(start[:min(len(start), store.MaxRejectedBody)])}
}

// commit stores a batch and fills in its results. If also is not nil, it runs first in the same transaction.
func (c Counter) commit(ctx context.Context, items []item, where func(position int64) string, also func(*store.Tx) error) error {
	var (
		whole, runs []*item
		rejected    []store.Rejected
		outcomes    []store.Outcome
	)
	for i := range items {
		switch item := &items[i]; {
		case item.result == Rejected:
			rejected = append(rejected, store.Rejected{Time: c.Now(), Source: where(item.position), Reason: item.why.Error(), Bytes: item.size, Body: item.body})
		case item.result == Ignored:
		case item.event.Stage == event.Whole:
			whole = append(whole, item)
		default:
			runs = append(runs, item)
		}
	}
	if len(whole)+len(runs)+len(rejected) > 0 || also != nil {
		err := c.Store.Update(ctx, func(tx *store.Tx) (err error) {
			if also != nil {
				if err := also(tx); err != nil {
					return err
				}
			}
			if outcomes, err = record(ctx, tx, whole, runs); err != nil {
				return err
			}
			return tx.KeepRejected(ctx, rejected)
		})
		if err != nil {
			return err
		}
	}
	for i, item := range append(whole, runs...) {
		item.settle(outcomes[i])
	}
	for _, item := range items {
		if item.result == Rejected {
			c.Observe(Rejected, where(item.position), item.why)
		} else {
			c.Observe(item.result, "", nil)
		}
	}
	return nil
}

// record returns the outcomes of the whole queries, and then those of the runs.
func record(ctx context.Context, tx *store.Tx, whole, runs []*item) ([]store.Outcome, error) {
	queries := make([]lake.Query, len(whole))
	for i, item := range whole {
		queries[i] = item.event.Query
	}
	outcomes, err := tx.Record(ctx, queries)
	if err != nil {
		return nil, err
	}
	for _, item := range runs {
		outcome, err := tx.RecordRun(ctx, item.event.Query, item.event.Stage == event.Ended)
		if err != nil {
			return nil, err
		}
		outcomes = append(outcomes, outcome)
	}
	return outcomes, nil
}

func (i *item) settle(outcome store.Outcome) {
	switch {
	case outcome == store.Counted:
		i.result = Counted
	case !touchesLake(i.event):
		i.result = Ignored
	case outcome == store.Duplicate:
		i.result = Duplicate
	default:
		i.result, i.why = Rejected, errPruned
	}
}
