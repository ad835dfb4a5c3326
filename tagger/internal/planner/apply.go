package planner

import (
	"context"
	"slices"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/policy"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/internal/tags"
)

const stepsPerTransaction = 200

// Apply records a plan in the store, and then publishes it. The outcome holds also if only some writes
// were refused. It fails with switches.ErrInForce if every cluster of the planner's is paused or has left.
func (p Planner) Apply(ctx context.Context) (*Outcome, error) {
	if err := p.checkSwitches(ctx); err != nil {
		return nil, err
	}
	outcome, err := p.Plan(ctx)
	if err == nil {
		err = p.freeze(ctx, outcome, lake.Override{})
	}
	if err != nil {
		return nil, err
	}
	for cluster := range outcome.Request.Clusters {
		hot := map[lake.Table][]string{}
		for key, columns := range outcome.HotColumns {
			if key.Cluster == cluster {
				hot[key.Partition.Table] = columns
			}
		}
		if err := p.update(ctx, func(tx *store.Tx) error { return tx.SetHotColumns(ctx, cluster, hot) }); err != nil {
			return nil, err
		}
	}
	return outcome, p.carryOut(ctx, outcome, lake.Override{})
}

func (p Planner) update(ctx context.Context, change func(*store.Tx) error) error {
	return p.Store.Update(ctx, func(tx *store.Tx) error {
		if p.Fence != nil {
			if err := p.Fence(ctx, tx); err != nil {
				return err
			}
		}
		return change(tx)
	})
}

// carryOut takes the ban that it acts for, or the zero value.
func (p Planner) carryOut(ctx context.Context, outcome *Outcome, ban lake.Override) (err error) {
	applied := tags.Applied{Catalog: p.Catalog.Address(), Clusters: outcome.Request.Clusters, Mode: outcome.mode}
	if err := p.update(ctx, func(tx *store.Tx) error {
		for cluster := range applied.Clusters {
			if err := tx.SetCharges(ctx, cluster, outcome.charges(cluster)); err != nil {
				return err
			}
		}
		return applied.Write(ctx, tx)
	}); err != nil {
		return err
	}
	steps := slices.DeleteFunc(slices.Clone(outcome.Steps), func(step policy.Step) bool {
		return applied.Clusters[step.Cluster].Mode == policy.Observe
	})
	var since int64
	if slices.ContainsFunc(steps, func(step policy.Step) bool { return step.Action == policy.Tag }) {
		if since, err = p.Catalog.LastEventID(ctx); err != nil {
			return err
		}
	}
	for chunk := range slices.Chunk(steps, stepsPerTransaction) {
		if err := p.update(ctx, func(tx *store.Tx) error { return p.intend(ctx, tx, outcome, chunk, since, ban) }); err != nil {
			return err
		}
	}
	publisher := tags.Publisher{Store: p.Store, Catalog: p.Catalog, Now: p.Now, Log: p.Log}
	return publisher.Finish(ctx)
}

// intend sets each step against the tag as it now is, since another process may have changed it.
func (p Planner) intend(ctx context.Context, tx *store.Tx, outcome *Outcome, steps []policy.Step, since int64, ban lake.Override) error {
	if err := tx.LockTags(ctx); err != nil {
		return err
	}
	partitions := make([]lake.Partition, len(steps))
	for i, step := range steps {
		partitions[i] = step.Partition
	}
	rows, err := tx.PartitionTags(ctx, partitions)
	if err != nil {
		return err
	}
	overrides, err := tx.Overrides(ctx)
	if err != nil {
		return err
	}
	switches, err := tx.Switches(ctx)
	if err != nil {
		return err
	}
	current := map[policy.Key]store.Tag{}
	for _, tag := range rows {
		current[keyOf(tag)] = tag
	}
	var changed []store.Tag
	for _, step := range steps {
		if isFrozen(switches, step, ban) {
			continue // a switch was turned since the plan was made
		}
		settings, request := outcome.Request.Clusters[step.Cluster], outcome.Request
		if !slices.Equal(overrides, request.Overrides) && settings.Judge(step.Key, overrides, request.Now) != settings.Judge(step.Key, request.Overrides, request.Now) {
			continue // an operator has acted on it since the plan was made
		}
		tag, exists := current[step.Key]
		live, local := exists && tag.State != store.ToRemove, settings.Mode == policy.Local
		asPlanned := live && tag.Expires.Equal(outcome.Tags[step.Key].Expires)
		decision := store.Decision{Time: p.Now(), Reason: step.Reason}
		switch {
		case step.Action == policy.Tag && !live:
			tag.Partition, tag.Cluster, tag.SinceEvent = step.Partition, step.Cluster, since
			tag.State, decision.Verb = store.ToLoad, store.Tagged
		case step.Gone && asPlanned:
			// The publisher looks again, and lets the tag follow if its table was only renamed.
			tag.State = max(tag.State, store.ToWrite)
			changed = append(changed, tag)
			continue
		case step.Action == policy.Untag && asPlanned:
			tag.State, decision.Verb = store.ToRemove, store.Untagged
		case step.Action != policy.Keep || !asPlanned:
			continue
		case !step.Expires.Equal(tag.Expires) || step.Pinned != tag.Pinned:
			tag.State, decision.Verb = max(tag.State, store.ToWrite), store.Renewed
		case tag.Local != local || tag.State == store.Settled && outcome.hasDrifted(tag):
			tag.State, tag.Local = max(tag.State, store.ToWrite), local
			changed = append(changed, tag)
			continue
		default:
			continue
		}
		tag.Expires, tag.Reason, tag.Pinned, tag.Local, tag.Priority = step.Expires, step.Reason, step.Pinned, local, step.Score
		changed = append(changed, tag)
		if err := tx.Explain(ctx, tag, decision); err != nil {
			return err
		}
		p.Log.Info(decision.Verb, "cluster", tag.Cluster, "partition", tag.Partition.String(), "reason", step.Reason)
	}
	return tx.PutTags(ctx, changed...)
}

// charges returns what the plan counts for the tables that are cached as they are read.
func (o *Outcome) charges(cluster string) map[string]int64 {
	charges := map[string]int64{}
	for _, step := range o.Steps {
		seen, described := o.view.Seen(step.Partition)
		if step.Cluster == cluster && step.Action != policy.Untag && described && !seen.Format.Preloadable() {
			charges[step.Partition.String()] = step.Bytes
		}
	}
	return charges
}

// hasDrifted reports whether the catalog, as the plan saw it, disagrees with a tag.
func (o *Outcome) hasDrifted(tag store.Tag) bool {
	seen, described := o.view.Seen(tag.Partition)
	return described && (seen.Location != tag.Location || seen.Format.HoldsTags() && tag.Lapses(seen.Tags))
}
