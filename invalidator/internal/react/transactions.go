package react

import (
	"context"
	"slices"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/store"
)

func hasTransactions(event lake.Event) bool {
	t := event.Transactions
	return len(t.Writing)+len(t.Committed)+len(t.Aborted) > 0
}

// withCommits returns the events with each ACID commit made a change of the tables that it wrote to.
func withCommits(ctx context.Context, tx *store.Tx, events []lake.Event) ([]lake.Event, error) {
	if !slices.ContainsFunc(events, hasTransactions) {
		return events, nil
	}
	stored, err := tx.OpenTransactions(ctx)
	if err != nil {
		return nil, err
	}
	var ended []int64
	begun := map[int64][]lake.Table{}
	events = slices.Clone(events)
	for i, event := range events {
		for _, id := range event.Transactions.Writing {
			begun[id] = append(begun[id], event.Table)
		}
		for _, id := range event.Transactions.Committed {
			for _, table := range slices.Concat(stored[id], begun[id]) {
				events[i].Changes = append(events[i].Changes, lake.Change{Kind: lake.Changed, Partition: table.Partition(lake.UnknownPartitions)})
			}
		}
		for _, id := range slices.Concat(event.Transactions.Committed, event.Transactions.Aborted) {
			if delete(begun, id); stored[id] != nil {
				ended = append(ended, id)
			}
		}
	}
	return events, tx.UpdateTransactions(ctx, begun, ended)
}
