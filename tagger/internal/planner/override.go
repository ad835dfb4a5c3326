package planner

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/lakeview"
	"github.com/thermocline/thermocline/internal/policy"
	"github.com/thermocline/thermocline/internal/store"
)

// Override records a pin or a ban, and acts on its target at once. A pin is refused as Apply is.
func (p Planner) Override(ctx context.Context, override lake.Override) (*Outcome, error) {
	var ban lake.Override
	if override.Ban {
		ban = override
	} else if err := p.checkSwitches(ctx); err != nil {
		return nil, err
	}
	if err := lakeview.Find(ctx, p.Catalog, override.Target); err != nil {
		return nil, err
	}
	// What a pin or a ban says needs no history.
	outcome, err := p.prepare(ctx, p.Now())
	if err != nil {
		return nil, err
	}
	request := &outcome.Request
	err = p.Store.Update(ctx, func(tx *store.Tx) (err error) {
		if err = tx.PutOverride(ctx, override); err == nil {
			request.Overrides, err = tx.Overrides(ctx)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	maps.DeleteFunc(request.Tags, func(key policy.Key, _ policy.Held) bool { return !override.Target.Covers(key.Partition) })
	if err := p.decide(outcome); err != nil {
		return nil, err
	}
	return p.carryOutWithin(ctx, outcome, override.Target, ban)
}

// Clear removes the pins and bans within a target, and hands it back to the policy at once. It returns
// what was removed.
func (p Planner) Clear(ctx context.Context, target lake.Partition, who string) (cleared []lake.Override, _ *Outcome, err error) {
	err = p.Store.Update(ctx, func(tx *store.Tx) (err error) {
		cleared, err = tx.ClearOverrides(ctx, p.Cluster, target)
		for i := 0; i < len(cleared) && err == nil; i++ {
			err = tx.Explain(ctx, store.Tag{Partition: cleared[i].Target, Cluster: cleared[i].Cluster},
				store.Decision{Time: p.Now(), Verb: store.Cleared, Reason: fmt.Sprintf("by %s; it had been %s", who, cleared[i])})
		}
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	if len(cleared) == 0 {
		if err := p.whyNothingToClear(ctx, target); err != nil {
			return nil, nil, err
		}
	}
	outcome, err := p.Plan(ctx)
	if err != nil {
		return cleared, nil, err
	}
	outcome, err = p.carryOutWithin(ctx, outcome, target, lake.Override{})
	return cleared, outcome, err
}

// whyNothingToClear fails for a wrong name, or when a wider override is the one to clear.
func (p Planner) whyNothingToClear(ctx context.Context, target lake.Partition) error {
	overrides, err := p.Store.Overrides(ctx)
	if err != nil {
		return err
	}
	for _, wider := range slices.Backward(overrides) {
		if wider.Covers(p.Cluster, target) && wider.Expires.After(p.Now()) {
			return fmt.Errorf("%s has no pin or ban of its own, but falls under a wider one (%s); clear that, or override it with pin or ban", target.Target(), wider)
		}
	}
	return lakeview.Find(ctx, p.Catalog, target)
}

func (p Planner) carryOutWithin(ctx context.Context, outcome *Outcome, target lake.Partition, ban lake.Override) (*Outcome, error) {
	outcome.Steps = slices.DeleteFunc(outcome.Steps, func(step policy.Step) bool { return !target.Covers(step.Partition) })
	if err := p.freeze(ctx, outcome, ban); err != nil {
		return nil, err
	}
	return outcome, p.carryOut(ctx, outcome, ban)
}
