package planner

import (
	"context"
	"maps"
	"slices"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/policy"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/internal/switches"
	"github.com/thermocline/thermocline/internal/tags"
)

// checkSwitches fails with switches.ErrInForce if no cluster of the planner's may get a tag.
func (p Planner) checkSwitches(ctx context.Context) error {
	all, err := p.Store.Switches(ctx)
	if err != nil {
		return err
	}
	for _, s := range all {
		if s.On && s.Kind != store.Bypass && (s.Cluster == "" || s.Cluster == p.Cluster) {
			return switches.Refusal(s)
		}
	}
	return nil
}

// freeze takes the clusters that are paused or have left out of an outcome, but for what a ban removes.
func (p Planner) freeze(ctx context.Context, outcome *Outcome, ban lake.Override) error {
	all, err := p.Store.Switches(ctx)
	if err != nil {
		return err
	}
	held := map[string]bool{}
	outcome.Steps = slices.DeleteFunc(outcome.Steps, func(step policy.Step) bool {
		frozen := isFrozen(all, step, ban)
		held[step.Cluster] = held[step.Cluster] || frozen
		return frozen
	})
	for cluster := range outcome.Request.Clusters {
		if pause, isPaused := all.Find(store.Pause, cluster); isPaused && held[cluster] {
			p.Log.Warn("a cluster's tags stay as they are", "cluster", cluster, "because", switches.Describe(pause))
		}
		if all.Freezes(cluster) {
			delete(outcome.Request.Clusters, cluster)
			delete(outcome.Clusters, cluster)
		}
	}
	return nil
}

// withoutLeavers drops the clusters that have left, so that they have neither steps nor a share of the nodes.
func (p Planner) withoutLeavers(ctx context.Context, clusters []string, applied tags.Applied) ([]string, error) {
	all, err := p.Store.Switches(ctx)
	if leave, hasLeft := all.Find(store.Leave, p.Cluster); hasLeft {
		p.Log.Warn("there is nothing to plan", "because", switches.Describe(leave))
	}
	maps.DeleteFunc(applied.Clusters, func(cluster string, _ policy.Settings) bool { return all.Has(store.Leave, cluster) })
	return slices.DeleteFunc(clusters, func(cluster string) bool { return all.Has(store.Leave, cluster) }), err
}

// isFrozen lets a ban through, since it may be there to keep data out of the caches.
func isFrozen(all store.Switches, step policy.Step, ban lake.Override) bool {
	return all.Freezes(step.Cluster) && (step.Action != policy.Untag || !ban.Covers(step.Cluster, step.Partition))
}
