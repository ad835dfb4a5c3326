package changes

import (
	"context"
	"sync/atomic"
	"time"
)

// Tail reads a Source from its end, with the position in memory. Its first batch is a gap.
type Tail struct {
	Source Source

	reader   reader
	cursor   cursor
	caughtUp atomic.Pointer[time.Time]
}

// Poll hands apply each batch up to the end of the log. It is for one goroutine at a time.
func (t *Tail) Poll(ctx context.Context, apply func(*Batch)) error {
	for {
		start := time.Now()
		batch, err := t.reader.next(ctx, t.Source, t.cursor, nil)
		if err != nil {
			return err
		}
		if batch != nil {
			apply(batch)
			t.cursor, start = batch.to, batch.AsOf // the batch may have been fetched long before
		}
		if batch == nil || batch.Behind == 0 {
			t.caughtUp.Store(&start)
			return nil
		}
	}
}

// CaughtUp returns the instant up to which every event has been applied, or reported as a gap. It is
// zero before the first Poll has succeeded, and any goroutine may call it.
func (t *Tail) CaughtUp() time.Time {
	if at := t.caughtUp.Load(); at != nil {
		return *at
	}
	return time.Time{}
}
