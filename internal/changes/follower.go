// Package changes follows a log of changes from a stored position, and notices what it has missed.
package changes

import (
	"context"
	"errors"
	"fmt"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/store"
)

const eventsPerBatch = 500

// Source is a log whose ids count up by one: a catalog's, or one in the store.
type Source interface {
	LastEventID(ctx context.Context) (int64, error)
	Events(ctx context.Context, after int64, limit int) ([]lake.Event, error)
}

// Batch is the next stretch of a log.
type Batch struct {
	Events []lake.Event
	// Gap says why changes may have been missed. It is empty when none was.
	Gap string
	// Behind counts the events that come after this batch.
	Behind int64

	from store.Position
	to   int64
}

// End is the position after the batch.
func (b *Batch) End() int64 { return b.to }

// Follower reads a Source for one named reader. It holds no state, so several may run.
type Follower struct {
	Store  *store.Store
	Source Source
	// Reader names the position in the store.
	Reader string
	// Begin gives a new reader the id after which to start, knowing the newest. Nil means the newest.
	Begin func(ctx context.Context, newest int64) (int64, error)
}

// Next returns the batch after the stored position, or nil if nothing has happened.
func (f Follower) Next(ctx context.Context) (*Batch, error) {
	from, err := f.Store.Position(ctx, f.Reader)
	if err != nil {
		return nil, err
	}
	// The newest id is read first: events up to it that the next call does not return are lost.
	newest, err := f.Source.LastEventID(ctx)
	if err != nil {
		return nil, err
	}
	batch := &Batch{from: from, to: newest}
	switch {
	case !from.Known:
		batch.Gap = "this is the first start"
		if f.Begin != nil {
			batch.to, err = f.Begin(ctx, newest)
		}
	case newest < from.At:
		batch.Gap = fmt.Sprintf("the log went back from event %d to %d", from.At, newest)
	case newest == from.At:
		return nil, nil
	default:
		batch.Events, err = f.Source.Events(ctx, from.At, eventsPerBatch)
		batch.findGap(newest)
	}
	batch.Behind = max(newest-batch.to, 0)
	return batch, err
}

func (b *Batch) findGap(newest int64) {
	b.to = b.from.At
	skipTo := func(id int64) {
		if id > b.to {
			b.Gap = fmt.Sprintf("events %d to %d are no longer in the log", b.to+1, id)
		}
	}
	if len(b.Events) == 0 {
		skipTo(newest)
		b.to = newest
	}
	for _, event := range b.Events {
		skipTo(event.ID - 1)
		b.to = max(b.to, event.ID)
	}
}

// Commit runs apply and moves the position past the batch, in one transaction. It does neither, and
// reports false, if another follower has got there first.
func (f Follower) Commit(ctx context.Context, batch *Batch, apply func(*store.Tx) error) (bool, error) {
	err := f.Store.Update(ctx, func(tx *store.Tx) error {
		if err := tx.Advance(ctx, f.Reader, batch.from, batch.to); err != nil {
			return err
		}
		return apply(tx)
	})
	if errors.Is(err, store.ErrOvertaken) {
		return false, nil
	}
	return err == nil, err
}
