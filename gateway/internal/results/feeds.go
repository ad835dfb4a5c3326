package results

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/thermocline/thermocline/gateway/internal/results/backend"
	"github.com/thermocline/thermocline/internal/changes"
	"github.com/thermocline/thermocline/internal/lake"
)

const (
	pollInterval = 200 * time.Millisecond
	// maxLag leaves the rest of the promised two seconds for the reply to reach its client.
	maxLag = 1500 * time.Millisecond
	// maxTimelineLag is several of the invalidator's looks at a Hudi table.
	maxTimelineLag = 30 * time.Second
)

// feed turns a log of changes into marks.
type feed struct {
	tail   changes.Tail
	ledger *ledger
	// hasEvents is false while the log has never had one, as when a metastore's is off.
	hasEvents atomic.Bool
}

func (f *feed) poll(ctx context.Context) error {
	return f.tail.Poll(ctx, func(batch *changes.Batch) {
		var slots []backend.Slot
		if batch.Gap != "" {
			slots = append(slots, backend.Everything)
		}
		for _, event := range batch.Events {
			slots = append(slots, slotsOfEvent(event)...)
		}
		f.ledger.mark(ctx, slots...)
		f.hasEvents.Store(batch.End() > 0)
	})
}

// slotsOfEvent counts an event that moves no data too, since a new column or a view's new text changes
// results. Only our own tags change none.
func slotsOfEvent(event lake.Event) (slots []backend.Slot) {
	if len(event.Changes) == 0 && event.Table.Name != "" {
		return append(slots, slotOf(event.Table))
	}
	for _, change := range event.Changes {
		if change.Kind != lake.Retagged {
			slots = append(slots, slotOf(change.Partition.Table))
		}
		if change.Kind == lake.Renamed {
			slots = append(slots, slotOf(change.NewTable))
		}
	}
	return slices.Compact(slots)
}

// heardUpTo is the instant before which every reported change has been marked.
func (c *Cache) heardUpTo() time.Time {
	if !c.catalogFeed.hasEvents.Load() {
		return time.Time{}
	}
	return slices.MinFunc([]time.Time{c.catalogFeed.tail.CaughtUp(), c.storeFeed.tail.CaughtUp()}, time.Time.Compare)
}

// followsTimelines need not ask since when: the invalidator reports its first look at a table as a change.
func (c *Cache) followsTimelines(ctx context.Context, tables []lake.Table) bool {
	if len(tables) == 0 {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, c.maxLag)
	defer cancel()
	return !slices.ContainsFunc(tables, func(table lake.Table) bool {
		followed, err := c.Store.TimelineFollowed(ctx, table)
		return err != nil || time.Since(followed) > maxTimelineLag
	})
}
