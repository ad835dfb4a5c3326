package tags

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/metastore"
	"github.com/thermocline/thermocline/internal/store"
)

// eventWithin bounds how far a write's event may be dated from its record, the clocks' difference included.
const eventWithin = 10 * time.Minute

// Witness goes through one batch of events, in one transaction. It knows our own writes among them,
// notes what those undid, and notes what has happened since that forbids a repair.
type Witness struct {
	awaited map[lake.Partition][]store.CatalogWrite
	raced   []store.CatalogWrite
	edited  bool
	done    []string
	// missed is set with the id up to which events may have been lost.
	missed *int64
}

// NewWitness reads what it needs for those events. The tags must be locked.
func NewWitness(ctx context.Context, tx *store.Tx, events []lake.Event) (*Witness, error) {
	w := &Witness{awaited: map[lake.Partition][]store.CatalogWrite{}}
	var altered []lake.Partition
	for _, event := range events {
		for _, change := range event.Changes {
			if _, listed := w.awaited[change.Partition]; !listed && change.Alteration != nil {
				altered, w.awaited[change.Partition] = append(altered, change.Partition), nil
			}
		}
	}
	awaited, err := tx.AwaitedWrites(ctx, altered)
	if err != nil {
		return nil, err
	}
	for _, write := range awaited {
		w.awaited[write.Partition] = append(w.awaited[write.Partition], write)
	}
	w.raced, err = tx.RacedWrites(ctx)
	return w, err
}

// See returns the change as it is to be applied.
func (w *Witness) See(event lake.Event, change lake.Change) lake.Change {
	write, isOurs := w.take(event, change)
	if !isOurs {
		w.supersede(event, change)
		return change
	}
	alteration := change.Alteration
	if undone := undoneBy(write, alteration.Differences); len(undone) > 0 {
		w.supersede(event, change)
		write.Race = &store.Race{Event: event.ID, Undone: undone, Data: alteration.Data, Distinct: write.SetsTag && alteration.Retags}
		w.raced, w.edited = append(w.raced, write), true
	} else {
		w.done = append(w.done, write.ID)
	}
	if alteration.Blind && write.Restores == nil {
		change.Kind = lake.Retagged
	}
	return change
}

// take finds the newest write that sent what the event holds. Each is taken once, so a writer who
// later copies our tags is not mistaken for us.
func (w *Witness) take(event lake.Event, change lake.Change) (_ store.CatalogWrite, found bool) {
	awaited := w.awaited[change.Partition]
	for i, write := range slices.Backward(awaited) {
		if change.Alteration != nil && slices.Contains(change.Alteration.Digests[:], write.Digest) &&
			event.ID > write.SinceEvent && event.Time.Sub(write.At).Abs() < eventWithin {
			w.awaited[change.Partition] = slices.Delete(awaited, i, i+1)
			return write, true
		}
	}
	return store.CatalogWrite{}, false
}

// undoneBy leaves out the differences that a repair was meant to make.
func undoneBy(write store.CatalogWrite, differences []lake.Difference) []lake.Difference {
	return slices.DeleteFunc(slices.Clone(differences), func(made lake.Difference) bool {
		return slices.ContainsFunc(write.Restores, func(meant lake.Difference) bool {
			return meant.Field == made.Field && meant.After == made.Before
		})
	})
}

// supersede sees what a fresh read cannot: a field that was changed and changed back, or a partition
// that is another one of the same name.
func (w *Witness) supersede(event lake.Event, change lake.Change) {
	for _, write := range w.raced {
		race, scope := write.Race, change.Partition
		if scope.Table.Name == "" {
			scope.Table.Name = write.Partition.Table.Name
		}
		if race.Superseded != "" || !scope.Covers(write.Partition) && change.NewTable != write.Partition.Table {
			continue
		}
		if what := supersedes(change, race.Undone); event.Unreadable != nil {
			race.Superseded, w.edited = "a later event could not be read", true
		} else if what != "" {
			race.Superseded, w.edited = what, true
		}
	}
}

func supersedes(change lake.Change, undone []lake.Difference) (what string) {
	switch {
	case change.Kind == lake.Retagged:
		return ""
	case change.Kind != lake.Changed:
		return "it has been dropped or renamed since"
	case change.Alteration == nil || len(change.Alteration.Differences) == 0:
		if metastore.Supersedes(metastore.Files, undone) {
			return "it has been written since"
		}
		return ""
	}
	for _, later := range change.Alteration.Differences {
		restores := slices.ContainsFunc(undone, func(d lake.Difference) bool { return d.Field == later.Field && d.Before == later.After })
		if !restores && metastore.Supersedes(later.Field, undone) {
			return fmt.Sprintf("its %s has been changed since", later.Field)
		}
	}
	return ""
}

// Missed says that events up to an id may have been lost.
func (w *Witness) Missed(upTo int64) {
	for _, write := range w.raced {
		write.Race.Superseded, w.edited = "later events may have been missed", true
	}
	w.missed = &upTo
}

// Save stores what was seen.
func (w *Witness) Save(ctx context.Context, tx *store.Tx) error {
	if w.edited {
		if err := tx.PutCatalogWrites(ctx, w.raced...); err != nil {
			return err
		}
	}
	if w.missed != nil {
		// A write whose event was lost would claim a later one that looks the same, and have that change reverted.
		awaited, err := tx.AllAwaitedWrites(ctx)
		if err != nil {
			return err
		}
		for _, write := range awaited {
			if write.SinceEvent < *w.missed {
				w.done = append(w.done, write.ID)
			}
		}
	}
	return tx.DeleteCatalogWrites(ctx, w.done...)
}
