package react

import (
	"context"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/policy"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/internal/tags"
)

// rules is what the last plan went by.
type rules struct {
	clusters  map[string]policy.Settings
	overrides []lake.Override
	switches  store.Switches
}

// lenders holds each cluster's tag that lends the latest expiry in a table, and is good up to an event.
type lenders struct {
	byCluster map[string]store.Tag
	until     int64
}

func (e *edit) readRules(ctx context.Context) error {
	if e.rules != nil {
		return nil
	}
	applied, err := tags.ReadApplied(ctx, e.tx.Reader)
	if err != nil {
		return err
	}
	e.rules = &rules{clusters: applied.Clusters}
	if e.rules.switches, err = e.tx.Switches(ctx); err != nil {
		return err
	}
	e.rules.overrides, err = e.tx.Overrides(ctx)
	return err
}

// lendersAt looks only at the tags that were set before an event.
func (e *edit) lendersAt(ctx context.Context, eventID int64, table lake.Table) (map[string]store.Tag, error) {
	if known := e.lenders[table]; known != nil && eventID <= known.until {
		return known.byCluster, nil
	}
	siblings, err := e.on(ctx, table.Partition(lake.UnknownPartitions))
	found := &lenders{byCluster: map[string]store.Tag{}, until: math.MaxInt64}
	for _, sibling := range siblings {
		lender := *sibling
		lender.Expires = policy.Held{Expires: lender.Expires, Pinned: lender.Pinned}.Lends(e.now)
		if lender.SinceEvent >= eventID {
			found.until = min(found.until, lender.SinceEvent)
		} else if lender.State != store.ToRemove && lender.Expires.After(found.byCluster[lender.Cluster].Expires) {
			found.byCluster[lender.Cluster] = lender
		}
	}
	e.lenders[table] = found
	return found.byCluster, err
}

// welcome does for a new partition what the policy says, for each cluster.
func (e *edit) welcome(ctx context.Context, eventID int64, partition lake.Partition) error {
	if err := e.readRules(ctx); err != nil {
		return err
	}
	lenders, err := e.lendersAt(ctx, eventID, partition.Table)
	if err != nil {
		return err
	}
	for _, cluster := range slices.Concat(slices.Collect(maps.Keys(lenders)), slices.Collect(maps.Keys(e.rules.clusters))) {
		if e.rules.switches.Freezes(cluster) {
			continue
		}
		settings, planned := e.rules.clusters[cluster]
		if !planned {
			settings.Budget = policy.NoBudget
		}
		lender := lenders[cluster]
		welcome := settings.Welcome(policy.Key{Cluster: cluster, Partition: partition}, e.rules.overrides, lender.Expires, e.now)
		if welcome.Replan {
			e.grown[partition.Table] = true
		}
		if welcome.Tag.Expires.IsZero() {
			continue
		}
		tag := store.Tag{
			Cluster: cluster, Expires: welcome.Tag.Expires, Pinned: welcome.Tag.Pinned, Local: settings.Mode == policy.Local,
			Priority: lender.Priority, SinceEvent: lender.SinceEvent,
		}
		if tag.Pinned {
			tag.SinceEvent = eventID
		}
		if err := e.add(ctx, partition, tag, welcome.Reason); err != nil {
			return err
		}
	}
	return nil
}

// add puts a tag on a partition, unless it has one for that cluster.
func (e *edit) add(ctx context.Context, partition lake.Partition, tag store.Tag, reason string) error {
	tag.Partition, tag.State, tag.Reason, tag.Location, tag.HeldUntil = partition, max(tag.State, store.ToLoad), reason, "", time.Time{}
	if inserted, err := e.insert(ctx, &tag); !inserted {
		return err
	}
	verb := store.Tagged
	if tag.State == store.ToRemove {
		verb = store.Untagged
	}
	return e.tx.Explain(ctx, tag, store.Decision{Time: e.now, Verb: verb, Reason: reason})
}
