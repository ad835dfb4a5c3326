package switches

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/thermocline/thermocline/internal/changes"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/retry"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/internal/switches/gauges"
	"github.com/thermocline/thermocline/internal/tags"
)

const keepInterval = 500 * time.Millisecond

// Keep is the invalidator's part. It follows bypassed tables as they grow and move, and finishes what
// a killed command began, until the context ends. Any number may run on one store.
func (b Board) Keep(ctx context.Context, metrics prometheus.Registerer) {
	k := &keeper{Board: b, watcher: Watcher{Store: b.Store}}
	if metrics != nil {
		metrics.MustRegister(
			gauges.Bypassed("invalidator", func() bool { return k.watcher.Current().Has(store.Bypass, "") }),
			gauges.Paused("invalidator", func() bool { return k.watcher.Current().Has(store.Pause, "") }))
	}
	var parts sync.WaitGroup
	defer parts.Wait()
	parts.Go(func() { k.watcher.Run(ctx, b.Log) })
	parts.Go(func() { retry.Every(ctx, b.Log, "hold the tags to the switches", keepInterval, k.followTags) })
	retry.Every(ctx, b.Log, "find where the bypassed tables lie", keepInterval, k.followCatalog)
}

type keeper struct {
	Board
	watcher Watcher

	// seen is what followTags last went by.
	seen         store.Switches
	seenRevision int64

	// tail is nil while no table is bypassed. owed has the partitions of each that are still to be
	// located, or nil for all.
	tail *changes.Tail
	owed map[store.Switch]map[string]bool
}

func isTableBypass(s store.Switch) bool {
	return s.On && s.Kind == store.Bypass && s.Table != lake.Table{}
}

func isLeave(s store.Switch) bool { return s.On && s.Kind == store.Leave }

// followTags needs only the store, so a catalog that hangs does not hold it up.
func (k *keeper) followTags(ctx context.Context) error {
	all := k.watcher.Current()
	if !slices.ContainsFunc(all, isTableBypass) && !slices.ContainsFunc(all, isLeave) {
		return nil
	}
	revision, err := k.Store.TagRevision(ctx)
	if err != nil || revision == k.seenRevision && slices.Equal(all, k.seen) {
		return err
	}
	for _, s := range all {
		if isTableBypass(s) {
			err = errors.Join(err, k.locateTags(ctx, s))
		} else if isLeave(s) {
			err = errors.Join(err, k.untag(ctx, s))
		}
	}
	if err == nil {
		k.seen, k.seenRevision = all, revision
	}
	return err
}

func (k *keeper) followCatalog(ctx context.Context) error {
	if k.takeInSwitches(); len(k.owed) == 0 {
		k.tail = nil
		return nil
	}
	if err := tags.CheckCatalog(ctx, k.Store.Reader, k.Catalog.Address()); err != nil {
		return err
	}
	if k.tail == nil {
		k.tail = &changes.Tail{Source: k.Catalog}
	}
	// Without its log, the catalog can still say where a table lies now.
	err := k.tail.Poll(ctx, k.takeInEvents)
	for bypass, names := range k.owed {
		if names != nil && len(names) == 0 {
			continue
		}
		if failure := k.locate(ctx, bypass, names); failure != nil {
			err = errors.Join(err, failure)
		} else {
			k.owed[bypass] = map[string]bool{}
		}
	}
	return err
}

// takeInSwitches owes all partitions for a bypass that is new, or was turned off and on.
func (k *keeper) takeInSwitches() {
	owed := map[store.Switch]map[string]bool{}
	for _, s := range k.watcher.Current() {
		if s.Revision = 0; isTableBypass(s) {
			owed[s] = k.owed[s]
		}
	}
	k.owed = owed
}

func (k *keeper) takeInEvents(batch *changes.Batch) {
	for _, bypass := range slices.Collect(maps.Keys(k.owed)) {
		if batch.Gap != "" {
			k.owed[bypass] = nil
		}
		for _, event := range batch.Events {
			for _, change := range event.Changes {
				switch partition := change.Partition; {
				case change.Kind == lake.Renamed && change.NewTable == bypass.Table:
					k.owed[bypass] = nil
				case partition.Table != bypass.Table || change.Kind != lake.Added && change.Kind != lake.Changed:
				case partition.Name == lake.UnknownPartitions:
					k.owed[bypass] = nil
				case k.owed[bypass] != nil:
					k.owed[bypass][partition.Name] = true
				}
			}
		}
	}
}
