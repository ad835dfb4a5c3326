// Package feed hears of changes, from the metastore's log and from the writes through the proxy. It
// drops their replies, and remembers when each happened.
package feed

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/thermocline/thermocline/internal/changes"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/metaproxy/internal/methods"
)

const (
	// Interval is the pause between two calls of Poll.
	Interval = 200 * time.Millisecond
	// maxLag is how far the log may be behind while replies are served from memory.
	maxLag = 2 * time.Second
	// Partitions and tables share slots. A collision keeps a location plain for a moment.
	slots = 1 << 16
)

// Replies is what a change outdates.
type Replies interface {
	Drop(table lake.Table)
	DropAll()
}

// Feed is safe for concurrent use.
type Feed struct {
	// Replies must be set before any call.
	Replies Replies

	tail changes.Tail
	// position is zero while the log has never had an event, as when it is off.
	position atomic.Int64
	// heard is when the last event arrived, and owed when the first write since then ended that must raise one.
	heard, owed instant
	// changed holds the log's events, by partition or table, and written the proxy's writes, by table.
	changed, written marks
}

type instant struct{ atomic.Int64 }

func (i *instant) since(t time.Time) bool { return i.Load() >= t.UnixMicro() }
func (i *instant) mark()                  { i.Store(time.Now().UnixMicro()) }

type marks struct {
	all   instant
	byKey [slots]instant
}

func (m *marks) since(key uint64, t time.Time) bool {
	return m.all.since(t) || m.byKey[key%slots].since(t)
}

// New takes everything as just changed, since it does not know what happened before.
func New(source changes.Source) *Feed {
	f := &Feed{tail: changes.Tail{Source: source}}
	f.changed.all.mark()
	return f
}

// Poll reads the log to its end.
func (f *Feed) Poll(ctx context.Context) error { return f.tail.Poll(ctx, f.apply) }

func (f *Feed) apply(batch *changes.Batch) {
	if batch.Gap != "" {
		f.changed.all.mark()
		f.Replies.DropAll()
	}
	for _, event := range batch.Events {
		// Those that move no data, such as new statistics, also alter a reply.
		if event.Table.Name != "" {
			f.Replies.Drop(event.Table)
		}
		for _, change := range event.Changes {
			f.applyChange(change)
		}
	}
	if len(batch.Events) > 0 {
		f.heard.mark()
		f.owed.Store(0)
	}
	f.position.Store(batch.End())
}

func (f *Feed) applyChange(change lake.Change) {
	if change.Partition.Table.Name == "" {
		f.changed.all.mark()
		f.Replies.DropAll()
		return
	}
	if change.Kind != lake.Retagged {
		f.changed.byKey[methods.KeyOf(change.Partition)%slots].mark()
	}
	f.Replies.Drop(change.Partition.Table)
	if change.Kind == lake.Renamed {
		f.changed.byKey[methods.TableKey(change.NewTable)%slots].mark()
		f.Replies.Drop(change.NewTable)
	}
}

// Written is called when a write ends, however it does, and before the caller hears. No tables means any.
func (f *Feed) Written(tables []lake.Table) {
	if len(tables) == 0 {
		f.written.all.mark()
		f.Replies.DropAll()
	}
	for _, table := range tables {
		f.written.byKey[methods.TableKey(table)%slots].mark()
		f.Replies.Drop(table)
	}
}

// Expect is told of a write that began at a time and has raised an event, if the log is on. A log
// that was turned off keeps its old events, so this is how it is found out.
func (f *Feed) Expect(began time.Time) {
	// In this order, an event that arrives meanwhile clears the debt on one side or the other.
	f.owed.CompareAndSwap(0, time.Now().UnixMicro())
	if f.heard.since(began) {
		f.owed.Store(0)
	}
}

// Lag is the time since the log was last read to its end.
func (f *Feed) Lag() time.Duration { return time.Since(f.tail.CaughtUp()) }

// Current reports whether the log is on, and was read to its end a moment ago.
func (f *Feed) Current() bool {
	silent := f.owed.Load() != 0 && !f.owed.since(f.tail.CaughtUp())
	return f.Lag() < maxLag && f.position.Load() > 0 && !silent
}

// ChangedSince reports whether a partition or table may have changed at or after a time.
func (f *Feed) ChangedSince(t time.Time) func(*methods.Object) bool {
	// A write holds back its whole table, but only until the log has named the partitions.
	unheard := t
	if caughtUp := f.tail.CaughtUp(); f.Current() && caughtUp.After(t) {
		unheard = caughtUp
	}
	return func(object *methods.Object) bool {
		table := methods.TableKey(object.Table)
		return f.written.since(table, unheard) || f.changed.since(table, t) || f.changed.since(object.Key, t)
	}
}
