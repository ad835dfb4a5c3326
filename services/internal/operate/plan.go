package operate

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/lakeview"
	"github.com/thermocline/thermocline/internal/metastore"
	"github.com/thermocline/thermocline/internal/policy"
	"github.com/thermocline/thermocline/internal/tags"
	"github.com/thermocline/thermocline/services/internal/config"
	"github.com/thermocline/thermocline/tagger"
)

// PlanScope is the Scope of a request that needs the catalog.
type PlanScope struct {
	Scope
	// Catalog, if set, must be the process's own. It is never connected to.
	Catalog string `json:"catalog,omitempty"`
}

// PlanRequest asks for a plan. Without settings, it goes by those of the process's tagger, and else by
// those of the last plan that was applied.
type PlanRequest struct {
	PlanScope
	config.PolicyText
	// Defaults takes the default settings in the place of the last plan's.
	Defaults bool `json:"defaults,omitempty"`
	Filter
	// Action is tag, keep or untag, "change" for all but keep, or empty for all.
	Action string `json:"action,omitempty"`
	Paging
	Freshness
}

// Plan has each cluster's steps together, best first. Whichever operation made it, Operator.Plan
// serves its later pages.
type Plan struct {
	Page[Step]
	At       time.Time     `json:"at"`
	Clusters []ClusterPlan `json:"clusters"`
	// Cleared is what a Clear removed.
	Cleared []Override `json:"cleared,omitempty"`
	Logged
}

// Step is what a plan does about a partition.
type Step struct {
	Key
	Action string `json:"action"`
	Bytes  Bytes  `json:"bytes"`
	// Expires is a time, or "never".
	Expires string `json:"expires"`
	Reason  string `json:"reason"`
}

// ClusterPlan sums up one cluster's steps.
type ClusterPlan struct {
	Cluster string      `json:"cluster"`
	Mode    policy.Mode `json:"mode"`
	Bytes   Bytes       `json:"bytes"`
	// Budget is negative if there is none.
	Budget Bytes `json:"budget"`
	Tag    int   `json:"tag"`
	Keep   int   `json:"keep"`
	Untag  int   `json:"untag"`
	// Settings are spelt as flags. LastSettings are those of the last plan applied, if there was one.
	Settings     string `json:"settings"`
	LastSettings string `json:"last_settings,omitempty"`
}

func planOf(made policy.Plan, request policy.Request, last tags.Applied, log recorder) Plan {
	plan := Plan{At: request.Now, Clusters: []ClusterPlan{}, Logged: *log.kept}
	plan.Items = make([]Step, len(made.Steps))
	counts := map[[2]string]int{}
	for i, step := range made.Steps {
		plan.Items[i] = Step{
			Key: keyOf(step.Cluster, step.Partition), Action: string(step.Action), Bytes: Bytes(step.Bytes),
			Expires: lake.FormatExpiry(step.Expires), Reason: step.Reason,
		}
		counts[[2]string{step.Cluster, string(step.Action)}]++
	}
	for _, cluster := range slices.Sorted(maps.Keys(request.Clusters)) {
		settings := request.Clusters[cluster]
		count := func(action policy.Action) int { return counts[[2]string{cluster, string(action)}] }
		summary := ClusterPlan{
			Cluster: cluster, Mode: settings.Mode, Bytes: Bytes(made.Clusters[cluster].Bytes), Budget: Bytes(settings.Budget),
			Tag: count(policy.Tag), Keep: count(policy.Keep), Untag: count(policy.Untag), Settings: settings.String(),
		}
		if before, wasApplied := last.Clusters[cluster]; wasApplied {
			summary.LastSettings = before.String()
		}
		plan.Clusters = append(plan.Clusters, summary)
	}
	return plan
}

// planning returns what plans by the settings of the last plan that was applied.
func (l *Local) planning(ctx context.Context, scope PlanScope) (_ tagger.Config, _ recorder, err error) {
	log, warnings := l.record()
	plans := tagger.Config{
		Catalog: l.backends.Catalog, Storage: l.storage(), Cluster: scope.Cluster, Log: log,
		Now: func() time.Time { return l.now(scope.Scope) },
	}
	if plans.Store, err = l.open(scope.Scope); err != nil {
		return plans, warnings, err
	}
	return plans, warnings, l.checkCatalog(ctx, scope.Catalog)
}

func (l *Local) storage() *lakeview.Storage {
	if own := l.backends.Tagger; own != nil {
		return own.Storage
	}
	return l.backends.Storage
}

// checkCatalog fails unless there is a catalog, and it is the one that the caller means.
func (l *Local) checkCatalog(ctx context.Context, meant string) error {
	if l.backends.Catalog == nil {
		return Errorf(NotServed, "this needs a catalog: give --catalog, or ask a process that runs the tagger or the invalidator")
	}
	own := l.backends.Catalog.Address()
	if meant == "" || metastore.Identity(meant) == metastore.Identity(own) {
		return nil
	}
	if err := tags.CheckCatalog(ctx, l.backends.Store.Reader, meant); err != nil {
		return mark(Conflict, err)
	}
	return Errorf(Conflict, "this process works on the catalog %s, not on %s", own, meant)
}

// options returns nil for the settings of the last plan that was applied.
func (l *Local) options(request PlanRequest) (*policy.Options, error) {
	options, given, err := request.Parse()
	if own := l.backends.Tagger; !given && own != nil && (own.Cluster == "" || own.Cluster == request.Cluster) {
		return own.Reloaded.Or(own.Options), nil
	}
	if !given && !request.Defaults {
		return nil, nil
	}
	return &options, mark(Invalid, err)
}

// Plan implements Operator. It changes nothing.
func (l *Local) Plan(ctx context.Context, request PlanRequest) (Plan, error) {
	return l.plan(ctx, request, false)
}

// Apply implements Operator. It writes the plan's tags, and queues their loads and evictions.
func (l *Local) Apply(ctx context.Context, request PlanRequest) (Plan, error) {
	if request.Cursor != "" || request.MaxAgeSeconds != 0 || request.Filter != (Filter{}) || request.Action != "" {
		return Plan{}, Errorf(Invalid, "a plan is applied anew and whole, so it takes no cursor, age or filter")
	}
	defer l.snapshots.outdate()
	return l.plan(ctx, request, true)
}

func (l *Local) plan(ctx context.Context, request PlanRequest, apply bool) (Plan, error) {
	plans, warnings, err := l.planning(ctx, request.PlanScope)
	if err != nil {
		return Plan{}, err
	}
	if plans.Options, err = l.options(request); err != nil {
		return Plan{}, err
	}
	actions, isKnown := map[string][]string{"": {"tag", "keep", "untag"}, "change": {"tag", "untag"}, "tag": {"tag"}, "keep": {"keep"}, "untag": {"untag"}}[request.Action]
	if !isKnown {
		return Plan{}, Errorf(Invalid, "action: want tag, keep, untag or change")
	}
	planner, matches := plans.Planner(), request.matcher()
	planner.Progress = l.Progress
	run, same := planner.Plan, any([]any{request.Scope, request.PolicyText, request.Defaults})
	if apply {
		run, same = planner.Apply, nil
	}
	return serve(ctx, &l.snapshots, query[Plan, Step]{
		Paging: request.Paging, Freshness: request.Freshness, same: same, gate: planning,
		match: func(step Step) bool { return matches(step.Key) && slices.Contains(actions, step.Action) },
		make: func() (Plan, error) {
			outcome, err := run(ctx)
			if err != nil {
				return Plan{}, warnings.explain(err)
			}
			return planOf(outcome.Plan, outcome.Request, outcome.Applied, warnings), nil
		},
	})
}
