// Package changes follows a log of changes, and notices what it has missed.
//
// Hive 2 takes event ids from a counter that it does not lock. So several events can have one id, an
// event can appear under an id that a reader has passed, and the counter can step back. A reader
// therefore remembers its last events, and reads them again with the new ones. That also shows when
// the log is no longer the same one.
package changes

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/thermocline/thermocline/internal/lake"
)

const (
	// A backlog is fetched maxFetch at a time, unless its source is a sizer.
	minFetch, maxFetch = 500, 10_000
	// eventsPerBatch bounds a transaction.
	eventsPerBatch = 1000
	// So many ids are remembered. While no id has been repeated, only shortReach of them are read again.
	longReach, shortReach = 128, 16
	// A look at an idle log that took longer than slowLook is followed by a rest restFactor times as long.
	slowLook, restFactor = 50 * time.Millisecond, 20
)

// Source is a log whose ids count up by one: a catalog's, or one in the store.
type Source interface {
	LastEventID(ctx context.Context) (int64, error)
	Events(ctx context.Context, after int64, limit int) ([]lake.Event, error)
}

// sizer is a Source that knows how many events to ask for at once.
type sizer interface {
	FetchSize(ctx context.Context) (int, error)
}

// Batch is the next stretch of a log.
type Batch struct {
	Events []lake.Event
	// Gap says why changes may have been missed. It is empty when none was.
	Gap string
	// Reset is set with a Gap after which ids cannot be compared with earlier ones.
	Reset bool
	// Late counts the events that appeared under an id already passed.
	Late int
	// Behind counts the events that come after this batch. With none, the batch holds all that had
	// happened by AsOf.
	Behind int64
	AsOf   time.Time

	from, to cursor
}

// End is the position after the batch.
func (b *Batch) End() int64 { return b.to.at }

// mark stands for an event that was read.
type mark struct {
	ID     int64  `json:"id"`
	Digest uint64 `json:"digest"`
}

// cursor is a position, with a mark for each event of the longReach ids up to it, in order.
type cursor struct {
	known bool
	at    int64
	marks []mark
}

// reach is how many ids to read again.
func (c cursor) reach(newest int64) int64 {
	switch last := len(c.marks) - 1; {
	case newest < c.at:
		return longReach
	case last >= 0 && c.marks[last].Digest == 0:
		return 0
	case newest == c.at:
		return 1 // a counter that stepped back has come here again only by repeating this id
	case len(slices.CompactFunc(slices.Clone(c.marks), func(a, b mark) bool { return a.ID == b.ID })) < len(c.marks):
		return longReach
	}
	return shortReach
}

func (c cursor) marksAfter(id int64) []mark {
	if i := slices.IndexFunc(c.marks, func(m mark) bool { return m.ID > id }); i >= 0 {
		return c.marks[i:]
	}
	return nil
}

// moved returns the cursor at an id, having read those events.
func (c cursor) moved(at int64, events []lake.Event) cursor {
	marks := slices.Clone(c.marksAfter(at - longReach))
	for _, event := range events {
		if event.ID > at-longReach && event.ID <= at {
			marks = append(marks, mark{event.ID, event.Digest})
		}
	}
	slices.SortStableFunc(marks, func(a, b mark) int { return int(a.ID - b.ID) })
	return cursor{known: true, at: at, marks: marks}
}

// reader applies the rules for gaps, wherever the cursor is kept.
type reader struct {
	restUntil time.Time
	// fetched has the batches that come next, unless another reader moves the cursor.
	fetched []*Batch
}

// next returns nil if nothing has happened. Begin may be nil.
func (r *reader) next(ctx context.Context, source Source, from cursor, begin func(context.Context, int64) (int64, error)) (*Batch, error) {
	if len(r.fetched) == 0 || r.fetched[0].from.at != from.at || !slices.Equal(r.fetched[0].from.marks, from.marks) {
		var err error
		if r.fetched, err = r.look(ctx, source, from, begin); r.fetched == nil {
			return nil, err
		}
	}
	batch := r.fetched[0]
	r.fetched[0], r.fetched = nil, r.fetched[1:]
	return batch, nil
}

func (r *reader) look(ctx context.Context, source Source, from cursor, begin func(context.Context, int64) (int64, error)) ([]*Batch, error) {
	batch := &Batch{from: from, AsOf: time.Now()}
	// The newest id is read first: events up to it that the next call does not return are lost.
	newest, err := source.LastEventID(ctx)
	if err != nil {
		return nil, err
	}
	switch idle := newest == from.at; {
	case !from.known:
		start := newest
		if begin != nil {
			start, err = begin(ctx, newest)
		}
		if err == nil {
			err = batch.restart(ctx, source, start, "this is the first start")
		}
	case idle && (from.reach(newest) == 0 || batch.AsOf.Before(r.restUntil)):
		return nil, nil
	default:
		looked := time.Now()
		if err = batch.read(ctx, source, newest, from.reach(newest)); err == nil && batch.Gap == "" && len(batch.Events) == 0 && newest <= from.at {
			if took := time.Since(looked); took > slowLook {
				r.restUntil = time.Now().Add(restFactor * took)
			}
			return nil, nil
		}
	}
	if err != nil {
		return nil, err
	}
	return batch.split(newest), nil
}

// split ends the batch, and makes further ones of what is too much for it.
func (b *Batch) split(newest int64) []*Batch {
	rest := b.Events[min(len(b.Events), eventsPerBatch):]
	if b.Events = b.Events[:len(b.Events)-len(rest)]; !b.to.known {
		b.findHoles(newest)
	}
	if b.Behind = max(newest-b.to.at, int64(len(rest))); len(rest) == 0 {
		return []*Batch{b}
	}
	return append([]*Batch{b}, (&Batch{Events: rest, AsOf: b.AsOf, from: b.to}).split(newest)...)
}

// restart makes the batch a gap that ends at an id.
func (b *Batch) restart(ctx context.Context, source Source, at int64, why string) error {
	passed, _, err := fetch(ctx, source, max(at-longReach, 0), 0, 8*longReach)
	b.Events, b.Late, b.Gap, b.Reset, b.to = nil, 0, why, b.from.known, cursor{}.moved(at, passed)
	return err
}

func fetchSize(ctx context.Context, source Source, behind int) (int, error) {
	if sized, ok := source.(sizer); ok && behind > minFetch {
		size, err := sized.FetchSize(ctx)
		return min(behind, size), err
	}
	return min(max(behind, minFetch), maxFetch), nil
}

// fetch asks for fewer new events after a failure, since a reply can be too large for either side.
func fetch(ctx context.Context, source Source, after int64, old, fresh int) (_ []lake.Event, cut bool, _ error) {
	for ; ; fresh = max(fresh/20, 1) {
		events, err := source.Events(ctx, after, old+fresh)
		if err == nil || fresh == 1 || ctx.Err() != nil {
			return events, len(events) >= old+fresh, err
		}
	}
}

func (b *Batch) read(ctx context.Context, source Source, newest, reach int64) error {
	from, after := b.from, max(b.from.at-reach, 0)
	remembered := from.marksAfter(after)
	fresh, err := fetchSize(ctx, source, int(newest-from.at))
	if err != nil {
		return err
	}
	events, cut, err := fetch(ctx, source, after, len(remembered), fresh)
	if err != nil {
		return err
	}
	missing := map[mark]int{}
	for _, m := range remembered {
		missing[m]++
	}
	var known []mark
	b.Events, b.Late = nil, 0
	for _, event := range events {
		if m := (mark{event.ID, event.Digest}); missing[m] > 0 {
			missing[m]--
			known = append(known, m)
		} else if b.Events = append(b.Events, event); event.ID <= from.at {
			b.Late++
		}
	}
	if b.Late > 0 && reach < longReach {
		return b.read(ctx, source, newest, longReach)
	}
	// A purge takes the oldest events, so it leaves none from before one that it has taken.
	replaced := len(known) == 0 || !cut && slices.ContainsFunc(remembered, func(m mark) bool { return missing[m] > 0 && m.ID > known[0].ID })
	switch {
	case newest < from.at && (replaced || newest < after):
		return b.restart(ctx, source, newest, fmt.Sprintf("the log went back from event %d to %d", from.at, newest))
	case b.Late > 0 && replaced:
		return b.restart(ctx, source, newest, fmt.Sprintf("the log was reset: its events up to %d are not those that were read", from.at))
	case b.Late > 0 && after > 0 && b.Events[0].ID == after+1:
		b.Gap = fmt.Sprintf("an event appeared %d ids late, and others may be later still", longReach)
	}
	return nil
}

func (b *Batch) findHoles(newest int64) {
	at := b.from.at
	skipTo := func(id int64) {
		if id > at {
			b.Gap = fmt.Sprintf("events %d to %d are no longer in the log", at+1, id)
			at = id
		}
	}
	if len(b.Events) == 0 {
		skipTo(newest)
	}
	for _, event := range b.Events {
		skipTo(event.ID - 1)
		at = max(at, event.ID)
	}
	b.to = b.from.moved(at, b.Events)
}
