// Package records remembers the recent queries, in memory and for the other gateways in Redis. No poll
// needs a record to find its coordinator.
package records

import (
	"context"
	"encoding/json"
	"sync"
	"sync/atomic"
	"time"

	"github.com/thermocline/thermocline/gateway/internal/hooks"
	"github.com/thermocline/thermocline/gateway/internal/routing"
	"github.com/thermocline/thermocline/gateway/internal/shared"
)

const (
	// A record stays for one or two generations after its last use.
	generationAge   = time.Hour
	generationBytes = 32 << 20
)

// Record is one query. Its fields do not change once it has been added.
type Record struct {
	// Coordinator is its id.
	Coordinator string
	// Choice is empty for a query that was first seen in a poll.
	Choice routing.Choice

	query  atomic.Pointer[hooks.Query]
	state  atomic.Int32
	polled atomic.Int64
	size   int
}

const (
	running = iota
	cancelled
	ended
)

// stored is the form in Redis. It has neither the statement nor its headers.
type stored struct {
	Coordinator string
	Choice      routing.Choice
	Query       *hooks.Query
}

// New makes a record of a query that no longer changes.
func New(query *hooks.Query, coordinator string, choice routing.Choice) *Record {
	record := &Record{Coordinator: coordinator, Choice: choice, size: 1024 + 200*(len(choice.Candidates)+len(choice.Basis))}
	record.query.Store(query)
	if s := query.Statement; s != nil {
		record.size += len(s.Body) + len(s.Parsed().Text)
		for _, values := range s.Header {
			for _, value := range values {
				record.size += len(value)
			}
		}
	}
	return record
}

// Query is shared, and must not be changed.
func (r *Record) Query() *hooks.Query { return r.query.Load() }

// Polled notes that a client is fetching the query through this gateway.
func (r *Record) Polled() { r.polled.Store(time.Now().UnixNano()) }

// End returns the query to its first caller and nil to the others. It forgets the caller's credentials.
func (r *Record) End(outcome hooks.Outcome) *hooks.Query {
	state := int32(ended)
	if outcome == hooks.Cancelled {
		state = cancelled
	}
	if !r.state.CompareAndSwap(running, state) {
		return nil
	}
	bare := *r.Query()
	bare.Statement = nil
	return r.query.Swap(&bare)
}

// Revive undoes a cancel that did not take, and reports whether there was one. A coordinator accepts the
// cancel of a query that has not been polled yet by its id, and does nothing.
func (r *Record) Revive() bool { return r.state.CompareAndSwap(cancelled, running) }

// Records is safe for concurrent use.
type Records struct {
	// Redis is nil for a gateway that runs alone.
	Redis *shared.Redis

	mu         sync.Mutex
	young, old map[string]*Record
	since      time.Time
	bytes      int
}

// Publish adds a record for every gateway. One that Redis misses costs the others only the notes.
func (r *Records) Publish(ctx context.Context, record *Record) {
	r.Keep(record)
	if r.Redis != nil {
		text, _ := json.Marshal(stored{record.Coordinator, record.Choice, record.Query()}) // plain values
		r.Redis.Set(ctx, shared.Key("query", record.Query().ID), text, generationAge)
	}
}

// Keep adds a record for this gateway alone, and returns it, or the one that was there.
func (r *Records) Keep(record *Record) *Record {
	r.mu.Lock()
	defer r.mu.Unlock()
	id := record.Query().ID
	if first := r.young[id]; first != nil {
		return first
	}
	if r.bytes += record.size; r.bytes > generationBytes || time.Since(r.since) > generationAge {
		r.young, r.old, r.since, r.bytes = map[string]*Record{}, r.young, time.Now(), record.size
	}
	r.young[id] = record
	return record
}

// Find returns nil for a query that neither this gateway nor Redis knows.
func (r *Records) Find(ctx context.Context, id string) *Record {
	r.mu.Lock()
	young, old := r.young[id], r.old[id]
	r.mu.Unlock()
	switch {
	case young != nil:
		return young
	case old != nil:
		return r.Keep(old)
	case r.Redis == nil || id == "":
		return nil
	}
	var found stored
	if text, err := r.Redis.Get(ctx, shared.Key("query", id)).Bytes(); err != nil || json.Unmarshal(text, &found) != nil || found.Query == nil {
		return nil
	}
	return r.Keep(New(found.Query, found.Coordinator, found.Choice))
}

// Active counts the queries that have not ended, and were polled here within some time.
func (r *Records) Active(within time.Duration) (active int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for id, record := range r.old {
		if r.young[id] == nil && record.isActive(within) {
			active++
		}
	}
	for _, record := range r.young {
		if record.isActive(within) {
			active++
		}
	}
	return active
}

func (r *Record) isActive(within time.Duration) bool {
	return r.state.Load() == running && time.Since(time.Unix(0, r.polled.Load())) < within
}
