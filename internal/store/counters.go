package store

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// ErrOvertaken says that another process has moved a position. The transaction must not commit.
var ErrOvertaken = errors.New("another process has moved the position")

// Position is how far a reader has come in a log. The zero value is that of a new reader.
type Position struct {
	At    int64
	Known bool
}

// Position returns the named reader's position.
func (r Reader) Position(ctx context.Context, reader string) (Position, error) {
	at, known, err := r.counter(ctx, "position/"+reader)
	return Position{At: at, Known: known}, err
}

// Advance moves a position if it is still from, which fences a reader that has stalled.
func (tx *Tx) Advance(ctx context.Context, reader string, from Position, to int64) error {
	name := "position/" + reader
	if !from.Known {
		if _, known, err := tx.counter(ctx, name); err != nil {
			return err
		} else if !known {
			return tx.insert(ctx, `INSERT INTO counters`, [][]any{{name, to}})
		}
	} else if moved, err := tx.exec(ctx, `UPDATE counters SET n = ? WHERE name = ? AND n = ?`, to, name, from.At); err != nil || moved == 1 {
		return err
	}
	return fmt.Errorf("%w of %s", ErrOvertaken, reader)
}

// LogEnd is where a log that only its reader can see ended, when that last looked.
type LogEnd struct {
	At   int64
	Seen time.Time
}

// NoteEnd records it for a reader. It may fall, as when a topic is recreated.
func (tx *Tx) NoteEnd(ctx context.Context, reader string, end LogEnd) error {
	return tx.insert(ctx, `REPLACE INTO counters`, [][]any{{"end/" + reader, end.At}, {"end-seen/" + reader, end.Seen.UnixMilli()}})
}

func (r Reader) counter(ctx context.Context, name string) (value int64, found bool, err error) {
	return r.number(ctx, `SELECT n FROM counters WHERE name = ?`, name)
}

// add returns a counter's new value, and locks it until the commit. So, unlike AUTO_INCREMENT, its
// values become visible in order and without holes.
func (tx *Tx) add(ctx context.Context, name string, delta int64) (int64, error) {
	matched, err := tx.exec(ctx, `UPDATE counters SET n = n + ? WHERE name = ?`, delta, name)
	if err != nil {
		return 0, err
	}
	if matched == 0 {
		return delta, tx.insert(ctx, `INSERT INTO counters`, [][]any{{name, delta}})
	}
	value, _, err := tx.counter(ctx, name)
	return value, err
}

// raise sets a counter to a value, unless it is higher.
func (tx *Tx) raise(ctx context.Context, name string, value int64) error {
	matched, err := tx.exec(ctx, `UPDATE counters SET n = CASE WHEN n < ? THEN ? ELSE n END WHERE name = ?`, value, value, name)
	if err != nil || matched > 0 {
		return err
	}
	return tx.insert(ctx, `INSERT INTO counters`, [][]any{{name, value}})
}
