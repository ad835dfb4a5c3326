package operate

import (
	"context"
	"slices"
	"time"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/metastore"
)

// The kinds of an Override.
const (
	Pin = "pin"
	Ban = "ban"
)

const (
	maxByBytes    = 1024
	maxTTLSeconds = 290 * 365 * 24 * 60 * 60
)

// Override is a pin or a ban.
type Override struct {
	Kind string `json:"kind"`
	// Cluster is empty for every cluster.
	Cluster string `json:"cluster"`
	// Target is DB.TABLE[/PARTITION].
	Target string `json:"target"`
	// Expires is a time, or "never".
	Expires string    `json:"expires"`
	By      string    `json:"by"`
	At      time.Time `json:"at,omitzero"`
}

func overrideOf(o lake.Override) Override {
	kind := Pin
	if o.Ban {
		kind = Ban
	}
	return Override{Kind: kind, Cluster: o.Cluster, Target: o.Target.Target(), Expires: lake.FormatExpiry(o.Expires), By: o.Who, At: o.When}
}

// String says who pinned or banned, and when.
func (o Override) String() string {
	target, _ := lake.ParseTarget(o.Target) // it only tells a table from a partition
	return lake.Override{Target: target, Ban: o.Kind == Ban, Who: o.By, When: o.At}.String()
}

// Overrides implements Operator. It lists the pins and bans that have not ended, oldest first.
func (l *Local) Overrides(ctx context.Context, request ListRequest) (Page[Override], error) {
	db, err := l.open(request.Scope)
	if err != nil {
		return Page[Override]{}, err
	}
	matches := request.matcher()
	return serve(ctx, &l.snapshots, query[Page[Override], Override]{
		Paging: request.Paging, Freshness: request.Freshness, same: []any{request.Scope, request.Filter},
		make: func() (list Page[Override], _ error) {
			all, err := db.Overrides(ctx)
			for _, o := range all {
				if o.Expires.After(l.now(request.Scope)) && matches(keyOf("", o.Target)) && (request.Cluster == "" || o.Covers(request.Cluster, o.Target)) {
					list.Items = append(list.Items, overrideOf(o))
				}
			}
			return list, err
		},
	})
}

// ClearRequest names what an operator acts on.
type ClearRequest struct {
	PlanScope
	// Target is DB.TABLE[/PARTITION].
	Target string `json:"target"`
	// By is who to record.
	By string `json:"by,omitempty"`
	// Limit is the size of the plan's first page.
	Limit int `json:"limit,omitempty"`
}

func (r ClearRequest) parse() (lake.Partition, error) {
	if len(r.By) > maxByBytes {
		return lake.Partition{}, Errorf(Invalid, "by: want at most %d bytes", maxByBytes)
	}
	target, err := lake.ParseTarget(r.Target)
	return target, mark(Invalid, err)
}

// OverrideRequest sets a pin or a ban.
type OverrideRequest struct {
	ClearRequest
	// Kind is Pin or Ban.
	Kind string `json:"kind"`
	// TTLSeconds is zero for ever.
	TTLSeconds int64 `json:"ttl_seconds,omitempty"`
}

// Override implements Operator. It acts on the target at once, and returns those steps.
func (l *Local) Override(ctx context.Context, request OverrideRequest) (Plan, error) {
	plans, warnings, err := l.planning(ctx, request.PlanScope)
	if err != nil {
		return Plan{}, err
	}
	override := lake.Override{Cluster: request.Cluster, Ban: request.Kind == Ban, Expires: lake.Never, Who: request.By, When: plans.Now()}
	switch override.Target, err = request.parse(); {
	case err != nil:
		return Plan{}, err
	case request.Kind != Pin && request.Kind != Ban:
		return Plan{}, Errorf(Invalid, "kind: want pin or ban")
	case request.TTLSeconds < 0 || request.TTLSeconds > maxTTLSeconds:
		return Plan{}, Errorf(Invalid, "the ttl must be between a second and 290 years")
	case request.TTLSeconds > 0:
		override.Expires = override.When.Add(time.Duration(request.TTLSeconds) * time.Second).Truncate(time.Second)
	}
	if err := find(ctx, plans.Catalog, override.Target); err != nil {
		return Plan{}, err
	}
	defer l.snapshots.outdate()
	// This reads no history, so a ban need not wait behind a plan.
	return serve(ctx, &l.snapshots, query[Plan, Step]{Paging: Paging{Limit: request.Limit}, make: func() (Plan, error) {
		outcome, err := plans.Planner().Override(ctx, override)
		if err != nil {
			return Plan{}, warnings.explain(err)
		}
		return planOf(outcome.Plan, outcome.Request, outcome.Applied, warnings), nil
	}})
}

// Clear implements Operator. It removes the pins and bans within the target, and lets the policy decide at once.
func (l *Local) Clear(ctx context.Context, request ClearRequest) (Plan, error) {
	plans, warnings, err := l.planning(ctx, request.PlanScope)
	if err != nil {
		return Plan{}, err
	}
	target, err := request.parse()
	if err != nil {
		return Plan{}, err
	}
	defer l.snapshots.outdate()
	return serve(ctx, &l.snapshots, query[Plan, Step]{Paging: Paging{Limit: request.Limit}, gate: planning, make: func() (Plan, error) {
		cleared, outcome, err := plans.Planner().Clear(ctx, target, request.By)
		if err != nil && len(cleared) > 0 {
			return Plan{}, warnings.explain(Errorf(Unavailable, "the pins and bans are cleared, but the tags wait for the next plan: %v", err))
		} else if err != nil {
			return Plan{}, warnings.explain(mark(l.whyNotCleared(ctx, plans.Catalog, request.Scope, target), err))
		}
		plan := planOf(outcome.Plan, outcome.Request, outcome.Applied, warnings)
		for _, o := range cleared {
			plan.Cleared = append(plan.Cleared, overrideOf(o))
		}
		return plan, nil
	}})
}

func (l *Local) whyNotCleared(ctx context.Context, catalog metastore.Catalog, scope Scope, target lake.Partition) Code {
	overrides, err := l.backends.Store.Overrides(ctx)
	if slices.ContainsFunc(overrides, func(o lake.Override) bool {
		return o.Covers(scope.Cluster, target) && (o.Cluster != scope.Cluster || o.Target != target) && o.Expires.After(l.now(scope))
	}) {
		return Conflict
	}
	if err == nil {
		if err := find(ctx, catalog, target); err != nil {
			return AsError(err).Code
		}
	}
	return Unavailable
}
