package react

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/policy"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/internal/tags"
)

// besidePin is how long a new partition is tagged if its only tagged siblings are pinned one by one.
const besidePin = 24 * time.Hour

// rules is what the last plan went by.
type rules struct {
	clusters  map[string]policy.Settings
	overrides []lake.Override
}

// models holds each cluster's tag with the latest expiry in a table, and is good up to an event.
type models struct {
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
	e.rules.overrides, err = e.tx.Overrides(ctx)
	return err
}

// modelsAt looks only at the tags that were set before an event.
func (e *edit) modelsAt(ctx context.Context, eventID int64, table lake.Table) (map[string]store.Tag, error) {
	if known := e.models[table]; known != nil && eventID <= known.until {
		return known.byCluster, nil
	}
	siblings, err := e.tagsOn(ctx, table.Partition(lake.UnknownPartitions))
	found := &models{byCluster: map[string]store.Tag{}, until: math.MaxInt64}
	for _, sibling := range siblings {
		model := *sibling
		if model.Pinned {
			model.Pinned, model.Expires = false, e.now.Add(besidePin).Truncate(time.Second)
		}
		if model.SinceEvent >= eventID {
			found.until = min(found.until, model.SinceEvent)
		} else if model.State != store.ToRemove && model.Expires.After(found.byCluster[model.Cluster].Expires) {
			found.byCluster[model.Cluster] = model
		}
	}
	e.models[table] = found
	return found.byCluster, err
}

// inherit tags a new partition that a pin or a rule covers, and one whose table a cluster had a tag in.
// That gets the table's latest expiry, so a table that nobody reads any more does not stay hot by growing.
func (e *edit) inherit(ctx context.Context, eventID int64, partition lake.Partition) error {
	models, err := e.modelsAt(ctx, eventID, partition.Table)
	if err := cmp.Or(err, e.readRules(ctx)); err != nil {
		return err
	}
	for _, cluster := range slices.Concat(slices.Collect(maps.Keys(models)), slices.Collect(maps.Keys(e.rules.clusters))) {
		settings := e.rules.clusters[cluster]
		verdict := settings.Judge(policy.Key{Cluster: cluster, Partition: partition}, e.rules.overrides, e.now)
		model, hasModel := models[cluster]
		reason := "new in a table that has tagged partitions"
		if verdict.Pinned {
			model.Cluster, model.Pinned, model.Expires, model.SinceEvent, reason = cluster, true, verdict.Expires, eventID, verdict.Reason
		}
		if model.Local = settings.Mode == policy.Local; (hasModel || verdict.Pinned) && !verdict.Banned && settings.Mode != policy.Observe {
			if err := e.add(ctx, partition, model, reason); err != nil {
				return err
			}
		}
	}
	return nil
}

// rename follows a table, whose partitions carry their parameters along.
func (e *edit) rename(ctx context.Context, eventID int64, from, to lake.Table) error {
	delete(e.models, from)
	delete(e.models, to)
	moved, err := e.tagsOn(ctx, from.Partition(lake.UnknownPartitions))
	if err != nil {
		return err
	}
	for _, tag := range moved {
		old := tag.Partition
		if tag.SinceEvent >= eventID {
			continue // it is on the table that has had this name since
		}
		e.evict(tag)
		delete(e.dirty, tag)
		e.tables[from][old.Name] = slices.DeleteFunc(e.tables[from][old.Name], func(other *store.Tag) bool { return other == tag })
		err := cmp.Or(
			e.tx.DeleteTag(ctx, *tag),
			e.tx.Explain(ctx, *tag, store.Decision{Time: e.now, Verb: store.Untagged, Reason: fmt.Sprint("its table is now ", to)}),
			e.add(ctx, to.Partition(old.Name), *tag, fmt.Sprint("was tagged as ", old)),
		)
		if err != nil {
			return err
		}
	}
	// Those that were taken for dropped before this event came are in fact under the new name.
	vanished, err := e.tx.TakeVanished(ctx, from)
	for i := 0; i < len(vanished) && err == nil; i++ {
		err = e.add(ctx, to.Partition(vanished[i].Partition.Name), vanished[i], fmt.Sprint("was tagged as ", vanished[i].Partition))
	}
	return err
}

// add tags a partition after a model, unless it has a tag for that cluster.
func (e *edit) add(ctx context.Context, partition lake.Partition, model store.Tag, reason string) error {
	byName, err := e.table(ctx, partition.Table)
	if err != nil || slices.ContainsFunc(byName[partition.Name], func(tag *store.Tag) bool { return tag.Cluster == model.Cluster }) {
		return err
	}
	tag := &model
	tag.Partition, tag.State, tag.Reason, tag.Location, tag.HeldUntil = partition, max(model.State, store.ToLoad), reason, "", time.Time{}
	byName[partition.Name], e.dirty[tag] = append(byName[partition.Name], tag), true
	verb := store.Tagged
	if tag.State == store.ToRemove {
		verb = store.Untagged
	}
	return e.tx.Explain(ctx, *tag, store.Decision{Time: e.now, Verb: verb, Reason: reason})
}
