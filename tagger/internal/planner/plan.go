// Package planner puts the store, the catalog and storage around the pure policy.
package planner

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/lakeview"
	"github.com/thermocline/thermocline/internal/metastore"
	"github.com/thermocline/thermocline/internal/policy"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/internal/tags"
)

// capacityShare is the part of the nodes' disks that a plan fills. The rest takes new partitions and
// rewrites until the next plan.
const capacityShare = 0.85

// Planner plans for one cluster, or for all if Cluster is empty.
type Planner struct {
	Store   *store.Store
	Catalog metastore.Catalog
	Storage *lakeview.Storage
	Cluster string
	// Options is nil to go by the settings of the last plan that was applied.
	Options *policy.Options
	// KeepModes leaves each cluster in the mode that it was last in, unless the options name one.
	KeepModes bool
	Now       func() time.Time
	Log       *slog.Logger
	// Progress may be nil.
	Progress func(done, total int)
	// Fence, if set, runs first in each transaction that changes tags, and may refuse it.
	Fence func(context.Context, *store.Tx) error
}

// Outcome is a plan with what it was made from.
type Outcome struct {
	policy.Plan
	Request policy.Request
	History *policy.History
	// Tags are as they were before the plan.
	Tags map[policy.Key]store.Tag
	// Applied is what the plan before went by.
	Applied tags.Applied
	// Took is how long it took to make.
	Took time.Duration
	view *lakeview.View
	// mode is that of the clusters that the plan does not cover.
	mode policy.Mode
}

// Plan changes nothing.
func (p Planner) Plan(ctx context.Context) (*Outcome, error) { return p.Explain(ctx, lake.Partition{}) }

// Explain is Plan, with a step for every partition of the target.
func (p Planner) Explain(ctx context.Context, target lake.Partition) (*Outcome, error) {
	start, now := time.Now(), p.Now()
	outcome, err := p.prepare(ctx, now)
	if err != nil {
		return nil, err
	}
	outcome.Request.Explain = target
	if outcome.History, err = lakeview.History(ctx, p.Store.Reader, p.Cluster, now, outcome.Request.Span()); err != nil {
		return nil, err
	}
	if err := p.decide(outcome); err != nil {
		return nil, err
	}
	for cluster, summary := range outcome.Clusters {
		if summary.Missing > 0 {
			p.Log.Warn("some partitions that are read are not in the catalog", "cluster", cluster, "count", summary.Missing, "example", summary.MissingExample.String())
		}
		if budget := outcome.Request.Clusters[cluster].Budget; budget != policy.NoBudget && summary.Bytes > budget {
			p.Log.Warn("the pins exceed the budget", "cluster", cluster, "bytes", summary.Bytes, "budget", budget)
		}
	}
	p.warnOfSlips(ctx, outcome.History)
	outcome.Took = time.Since(start)
	return outcome, nil
}

// warnOfSlips names the settings that are about nothing, since a mistyped "never" protects nothing.
func (p Planner) warnOfSlips(ctx context.Context, history *policy.History) {
	if p.Options == nil {
		return
	}
	known := history.Clusters()
	for _, cluster := range p.Options.Clusters() {
		if p.Cluster == "" && len(known) > 0 && !slices.Contains(known, cluster) {
			p.Log.Warn("a setting names a cluster that has no reads", "cluster", cluster, "known", known)
		}
	}
	patterns := slices.Concat(p.Options.Always, p.Options.Never)
	for _, quota := range p.Options.Quotas {
		patterns = append(patterns, quota.Pattern)
	}
	read := history.Tables()
	for _, pattern := range patterns {
		if slices.ContainsFunc(read, pattern.Touches) {
			continue
		}
		why := errors.New("no such table has been read")
		if table, isLiteral := pattern.Table(); isLiteral {
			why = lakeview.Find(ctx, p.Catalog, table.Partition(lake.UnknownPartitions))
		}
		if why != nil {
			p.Log.Warn("a rule matches nothing", "pattern", pattern, "because", why)
		}
	}
}

func (p Planner) decide(outcome *Outcome) (err error) {
	if outcome.Plan, err = outcome.History.Plan(outcome.Request, outcome.view); err != nil {
		return err
	}
	return outcome.view.Finish()
}

// prepare reads all but the history from the store.
func (p Planner) prepare(ctx context.Context, now time.Time) (*Outcome, error) {
	if err := tags.CheckCatalog(ctx, p.Store.Reader, p.Catalog.Address()); err != nil {
		return nil, err
	}
	rows, rowsErr := p.Store.Tags(ctx, p.Cluster)
	overrides, overridesErr := p.Store.Overrides(ctx)
	caches, cachesErr := p.Store.Caches(ctx)
	applied, appliedErr := tags.ReadApplied(ctx, p.Store.Reader)
	readers, readersErr := lakeview.Clusters(ctx, p.Store.Reader, p.Cluster, now)
	if err := cmp.Or(rowsErr, overridesErr, cachesErr, appliedErr, readersErr); err != nil {
		return nil, err
	}
	outcome := &Outcome{
		History: policy.NewHistory(), Tags: map[policy.Key]store.Tag{},
		Request: policy.Request{Now: now, Clusters: map[string]policy.Settings{}, Tags: map[policy.Key]policy.Held{}, Overrides: overrides, Progress: p.Progress},
	}
	options := *cmp.Or(p.Options, &policy.Options{})
	keepModes := p.KeepModes && len(options.Modes) == 0
	if outcome.Applied, outcome.mode = applied, options.Modes[""]; keepModes || p.Cluster != "" {
		outcome.mode = applied.Mode
	}
	clusters := slices.Concat(readers, options.Clusters())
	watched := map[lake.Partition]bool{}
	for _, tag := range rows {
		if outcome.Tags[keyOf(tag)] = tag; tag.State != store.ToRemove {
			outcome.Request.Tags[keyOf(tag)], watched[tag.Partition] = policy.Held{Expires: tag.Expires, Pinned: tag.Pinned}, true
		}
		clusters = append(clusters, tag.Cluster)
	}
	for _, override := range overrides {
		clusters = append(clusters, override.Cluster)
	}
	for _, cache := range caches {
		clusters = append(clusters, cache.Cluster)
	}
	clusters, err := p.withoutLeavers(ctx, p.clustersOf(clusters, applied), applied)
	if err != nil {
		return nil, err
	}
	withNodes := map[string]bool{}
	for _, cluster := range clusters {
		reported := reportedBudget(caches, cluster, max(len(clusters), len(applied.Clusters)))
		settings := options.For(cluster, reported)
		if last, wasApplied := applied.Clusters[cluster]; wasApplied && p.Options == nil {
			settings = last
		} else if keepModes {
			settings.Mode = cmp.Or(last.Mode, applied.Mode, settings.Mode)
		}
		outcome.Request.Clusters[cluster], withNodes[cluster] = settings, reported != policy.NoBudget
	}
	outcome.view = lakeview.New(ctx, lakeview.Config{Catalog: p.Catalog, Storage: p.Storage, Log: p.Log, Watched: watched, WithNodes: withNodes})
	return outcome, nil
}

// clustersOf makes a set of the names that have come up.
func (p Planner) clustersOf(names []string, applied tags.Applied) []string {
	if p.Cluster != "" {
		return []string{p.Cluster}
	}
	if p.Options == nil {
		for cluster := range applied.Clusters {
			names = append(names, cluster)
		}
	}
	slices.Sort(names)
	if names = slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "" }); len(names) == 0 {
		return []string{lake.DefaultCluster}
	}
	return names
}

// reportedBudget is what the smallest copy of a cluster's cache can hold.
func reportedBudget(caches []store.Cache, cluster string, clusters int) int64 {
	smallest := int64(policy.NoBudget)
	for _, held := range store.Copies(caches, cluster, clusters) {
		if budget := int64(capacityShare * float64(held.CapacityBytes)); budget > 0 && (smallest < 0 || budget < smallest) {
			smallest = budget
		}
	}
	return smallest
}

func keyOf(tag store.Tag) policy.Key {
	return policy.Key{Cluster: tag.Cluster, Partition: tag.Partition}
}
