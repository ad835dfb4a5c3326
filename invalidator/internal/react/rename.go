package react

import (
	"context"
	"fmt"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/store"
)

// renameTable follows a table, whose partitions carry their parameters along.
func (e *edit) renameTable(ctx context.Context, eventID int64, from, to lake.Table) error {
	delete(e.lenders, from)
	delete(e.lenders, to)
	return e.follow(ctx, eventID, from.Partition(lake.UnknownPartitions), to.Partition)
}

func (e *edit) renamePartition(ctx context.Context, eventID int64, from, to lake.Partition) error {
	return e.follow(ctx, eventID, from, func(string) lake.Partition { return to })
}

func (e *edit) follow(ctx context.Context, eventID int64, scope lake.Partition, renamed func(name string) lake.Partition) error {
	moved, err := e.on(ctx, scope)
	if err != nil {
		return err
	}
	// Those that were taken for dropped before this event came are in fact under the new name.
	vanished, err := e.tx.TakeVanished(ctx, scope)
	if err != nil {
		return err
	}
	var leaving []store.Tag
	for _, tag := range moved {
		if tag.SinceEvent >= eventID {
			continue // it is on what has had this name since
		}
		e.evict(tag, false)
		if err := e.remove(ctx, tag); err != nil {
			return err
		}
		if err := e.tx.Explain(ctx, *tag, store.Decision{Time: e.now, Verb: store.Untagged, Reason: fmt.Sprint("it is now ", renamed(tag.Partition.Name))}); err != nil {
			return err
		}
		leaving = append(leaving, *tag)
	}
	for _, tag := range append(leaving, vanished...) {
		if err := e.add(ctx, renamed(tag.Partition.Name), tag, fmt.Sprint("was tagged as ", tag.Partition)); err != nil {
			return err
		}
	}
	return nil
}
