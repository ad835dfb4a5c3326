// Package planner puts the store and the catalog around the pure policy.
package planner

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/metastore"
	"github.com/thermocline/thermocline/internal/policy"
	"github.com/thermocline/thermocline/internal/store"
)

// Planner plans for one cluster, or for all if Cluster is empty.
type Planner struct {
	Store   *store.Store
	Catalog metastore.Catalog
	Cluster string
	MinHeat float64
	Now     func() time.Time
	Log     *slog.Logger
}

// Step is a step of the policy's plan, checked against the catalog.
type Step struct {
	policy.Step
	// Bytes may be lake.UnknownBytes.
	Bytes int64
	// drifted is set when the catalog does not hold the tag that the store has settled.
	drifted bool
}

// Plan changes nothing.
func (p Planner) Plan(ctx context.Context) ([]Step, error) {
	now := p.Now()
	heat := policy.NewHeat(now)
	if err := p.Store.Scans(ctx, p.Cluster, now.Add(-policy.Window), now, heat.Add); err != nil {
		return nil, err
	}
	rows, err := p.Store.Tags(ctx, p.Cluster)
	if err != nil {
		return nil, err
	}
	tags, expiries := map[policy.Key]store.Tag{}, map[policy.Key]time.Time{}
	for _, tag := range rows {
		if tag.State != store.ToRemove {
			tags[keyOf(tag)], expiries[keyOf(tag)] = tag, tag.Expires
		}
	}
	wanted := heat.Plan(p.MinHeat, expiries)
	found, unreadable, err := p.describe(ctx, wanted)
	if err != nil {
		return nil, err
	}

	var (
		steps   []Step
		missing []lake.Partition
	)
	for _, want := range wanted {
		step, tag := Step{Step: want, Bytes: lake.UnknownBytes}, tags[want.Key]
		partition, exists := found[want.Partition]
		switch {
		case exists:
			step.Bytes = partition.Bytes
			step.drifted = partition.Location != tag.Location ||
				partition.Format.HoldsTags() && !partition.Tags[want.Cluster].Equal(tag.Expires)
		case want.Action == policy.Tag:
			missing = append(missing, want.Partition)
			continue
		case unreadable[want.Partition.Table]:
			step.Action, step.Expires, step.Reason = policy.Keep, tag.Expires, "the catalog cannot describe its table"
		default:
			step.Action, step.Reason = policy.Untag, "no longer in the catalog"
		}
		steps = append(steps, step)
	}
	if len(missing) > 0 {
		p.Log.Warn("some hot partitions are not in the catalog", "count", len(missing), "hottest", missing[0].String())
	}
	return steps, nil
}

func keyOf(tag store.Tag) policy.Key {
	return policy.Key{Cluster: tag.Cluster, Partition: tag.Partition}
}

// describe looks the steps' partitions up. One table that the catalog refuses holds up no other.
func (p Planner) describe(ctx context.Context, steps []policy.Step) (found map[lake.Partition]metastore.Partition, unreadable map[lake.Table]bool, err error) {
	byTable := map[lake.Table][]string{}
	for _, step := range steps {
		byTable[step.Partition.Table] = append(byTable[step.Partition.Table], step.Partition.Name)
	}
	if len(byTable) == 0 {
		// An empty plan should not hide a wrong address.
		byTable[lake.NewTable("default", "thermocline")] = nil
	}
	found, unreadable = map[lake.Partition]metastore.Partition{}, map[lake.Table]bool{}
	var refusal error
	for table, names := range byTable {
		slices.Sort(names)
		partitions, err := p.Catalog.Partitions(ctx, table, slices.Compact(names))
		if errors.Is(err, metastore.ErrRefused) {
			unreadable[table], refusal = true, err
		} else if err != nil {
			return nil, nil, err
		}
		for name, partition := range partitions {
			found[table.Partition(name)] = partition
		}
	}
	if len(unreadable) == len(byTable) {
		return nil, nil, refusal
	}
	if refusal != nil {
		p.Log.Warn("some tables are left as they are", "count", len(unreadable), "error", refusal)
	}
	return found, unreadable, nil
}
