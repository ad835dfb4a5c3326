package react

import (
	"context"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/thermocline/thermocline/internal/changes"
	"github.com/thermocline/thermocline/internal/jobs"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/internal/tags"
)

// edit applies one batch of events inside one transaction.
type edit struct {
	*tagSet
	now      time.Time
	requests map[jobs.Request]bool
	// rules and lenders are read when a partition is first added.
	rules   *rules
	lenders map[lake.Table]*lenders
	// grown has the tables whose new partitions need a plan.
	grown map[lake.Table]bool
}

func newEdit(tx *store.Tx, now time.Time, requests []jobs.Request) *edit {
	e := &edit{tagSet: newTagSet(tx), now: now, requests: map[jobs.Request]bool{}, lenders: map[lake.Table]*lenders{}, grown: map[lake.Table]bool{}}
	for _, request := range requests {
		e.requests[request] = true
	}
	return e
}

func (e *edit) apply(ctx context.Context, batch *changes.Batch, fromCatalog bool) error {
	if batch.Gap == "" && !slices.ContainsFunc(batch.Events, func(event lake.Event) bool { return event.Changes != nil || hasTransactions(event) }) {
		return nil
	}
	if err := e.tx.LockTags(ctx); err != nil {
		return err
	}
	if batch.Reset && fromCatalog {
		if err := e.tx.RewindTags(ctx, batch.End()); err != nil {
			return err
		}
	}
	if err := e.events(ctx, batch, fromCatalog); err != nil {
		return err
	}
	if err := e.save(ctx); err != nil {
		return err
	}
	if err := jobs.Enqueue(ctx, e.tx, slices.Collect(maps.Keys(e.requests))); err != nil {
		return err
	}
	var grown []lake.Change
	for table := range e.grown {
		grown = append(grown, lake.Change{Kind: lake.Added, Partition: table.Partition(lake.UnknownPartitions)})
	}
	if err := e.tx.AppendChanges(ctx, store.GrownTables, grown); err != nil || batch.Gap == "" {
		return err
	}
	return e.tx.RequestReconciliation(ctx, batch.Gap)
}

func (e *edit) events(ctx context.Context, batch *changes.Batch, fromCatalog bool) error {
	events, err := withCommits(ctx, e.tx, batch.Events)
	if err != nil {
		return err
	}
	witness, err := tags.NewWitness(ctx, e.tx, events)
	if err != nil {
		return err
	}
	if err := e.prefetch(ctx, events); err != nil {
		return err
	}
	for _, event := range events {
		for _, change := range event.Changes {
			if err := e.change(ctx, event.ID, witness.See(event, change)); err != nil {
				return err
			}
		}
	}
	if batch.Reset && fromCatalog {
		witness.Missed(math.MaxInt64)
	} else if batch.Gap != "" && fromCatalog {
		witness.Missed(batch.End())
	}
	return witness.Save(ctx, e.tx)
}

func (e *edit) change(ctx context.Context, eventID int64, change lake.Change) error {
	if change.Kind == lake.Renamed {
		return e.renameTable(ctx, eventID, change.Partition.Table, change.NewTable)
	}
	affected, err := e.on(ctx, change.Partition)
	if err != nil {
		return err
	}
	for _, tag := range affected {
		if change.Kind != lake.Retagged {
			e.evict(tag, staysPut(change))
			tag.State, e.dirty[tag] = max(tag.State, store.ToLoad), true
		} else if tag.State != store.ToRemove && tag.Lapses(change.Tags) {
			// An unsettled tag is stored again too, or a write that came before this event would settle it.
			tag.State, e.dirty[tag] = max(tag.State, store.ToWrite), true
		}
	}
	switch {
	case change.Kind != lake.Added || change.Partition.Name == lake.Unpartitioned:
		return nil
	case change.OldName != "":
		if err := e.renamePartition(ctx, eventID, change.Partition.Table.Partition(change.OldName), change.Partition); err != nil {
			return err
		}
	}
	return e.welcome(ctx, eventID, change.Partition)
}

// staysPut reports whether a cache may keep the files that did not change. If the event does not show
// a move, the publisher finds it, and then evicts the old location outright.
func staysPut(change lake.Change) bool { return change.Kind == lake.Changed && !change.Moved }

func (e *edit) evict(tag *store.Tag, refresh bool) {
	e.requests[jobs.Request{Cluster: tag.Cluster, Location: tag.Location, Evict: true, Refresh: refresh}] = true
}
