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

// Apply records a plan in the store, and then publishes it.
func (p Planner) Apply(ctx context.Context) ([]Step, error) {
	steps, err := p.Plan(ctx)
	if err != nil {
		return nil, err
	}
	var since int64
	if slices.ContainsFunc(steps, func(step Step) bool { return step.Action == policy.Tag }) {
		if since, err = p.Catalog.LastEventID(ctx); err != nil {
			return nil, err
		}
	}
	for chunk := range slices.Chunk(steps, stepsPerTransaction) {
		if err := p.Store.Update(ctx, func(tx *store.Tx) error { return p.intend(ctx, tx, chunk, since) }); err != nil {
			return nil, err
		}
	}
	publisher := tags.Publisher{Store: p.Store, Catalog: p.Catalog, Now: p.Now, Log: p.Log}
	return steps, publisher.Finish(ctx)
}

// intend sets each step against the tag as it now is, since another process may have changed it.
func (p Planner) intend(ctx context.Context, tx *store.Tx, steps []Step, since int64) error {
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
	current := map[policy.Key]store.Tag{}
	for _, tag := range rows {
		current[keyOf(tag)] = tag
	}
	var changed []store.Tag
	for _, step := range steps {
		tag, exists := current[step.Key]
		live := exists && tag.State != store.ToRemove
		decision := store.Decision{Time: p.Now(), Reason: step.Reason}
		switch {
		case step.Action == policy.Tag && !live:
			tag.Partition, tag.Cluster, tag.SinceEvent = step.Partition, step.Cluster, since
			tag.State, decision.Verb = store.ToLoad, store.Tagged
		case !live:
			continue
		case step.Action == policy.Untag && tag.Expires.Equal(step.Expires):
			tag.State, decision.Verb = store.ToRemove, store.Untagged
		case step.Action == policy.Keep && step.Expires.After(tag.Expires):
			tag.State, decision.Verb = max(tag.State, store.ToWrite), store.Renewed
		case step.Action == policy.Keep && step.drifted && tag.State == store.Settled:
			tag.State = store.ToWrite
			changed = append(changed, tag)
			continue
		default:
			continue
		}
		tag.Expires, tag.Reason = step.Expires, step.Reason
		changed = append(changed, tag)
		if err := tx.Explain(ctx, tag, decision); err != nil {
			return err
		}
		p.Log.Info(decision.Verb, "cluster", tag.Cluster, "partition", tag.Partition.String(), "reason", step.Reason)
	}
	return tx.PutTags(ctx, changed...)
}
