package changes

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/thermocline/thermocline/internal/store"
)

// Follower reads a Source for one named reader, whose position is in the store. It is for one
// goroutine, and any number may share a name.
type Follower struct {
	Store  *store.Store
	Source Source
	// Reader names the position in the store.
	Reader string
	// Begin gives a new reader the id after which to start, knowing the newest. Nil means the newest.
	Begin func(ctx context.Context, newest int64) (int64, error)

	reader reader
}

// Next returns the batch after the stored position, or nil if nothing has happened.
func (f *Follower) Next(ctx context.Context) (*Batch, error) {
	position, err := f.Store.Position(ctx, f.Reader)
	if err != nil {
		return nil, err
	}
	marks, err := f.marks(ctx, f.Store.Reader)
	if err != nil {
		return nil, err
	}
	return f.reader.next(ctx, f.Source, cursor{known: position.Known, at: position.At, marks: marks}, f.Begin)
}

func (f *Follower) marks(ctx context.Context, db store.Reader) (marks []mark, err error) {
	text, err := db.RecentEvents(ctx, f.Reader)
	if err != nil || text == "" {
		return nil, err
	}
	if err := json.Unmarshal([]byte(text), &marks); err != nil {
		return nil, fmt.Errorf("the recent events of %s: %w", f.Reader, err)
	}
	return marks, nil
}

// Commit runs apply and moves the position past the batch, in one transaction. It does neither, and
// reports false, if another follower has got there first.
func (f *Follower) Commit(ctx context.Context, batch *Batch, apply func(*store.Tx) error) (bool, error) {
	text, err := json.Marshal(batch.to.marks)
	if err != nil {
		return false, err
	}
	err = f.Store.Update(ctx, func(tx *store.Tx) error {
		if err := tx.Advance(ctx, f.Reader, store.Position{At: batch.from.at, Known: batch.from.known}, batch.to.at); err != nil {
			return err
		}
		// A batch of late events moves only the marks.
		if marks, err := f.marks(ctx, tx.Reader); err != nil {
			return err
		} else if !slices.Equal(marks, batch.from.marks) {
			return store.ErrOvertaken
		}
		if err := tx.PutRecentEvents(ctx, f.Reader, string(text)); err != nil {
			return err
		}
		return apply(tx)
	})
	if errors.Is(err, store.ErrOvertaken) {
		return false, nil
	}
	return err == nil, err
}
