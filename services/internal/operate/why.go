package operate

import (
	"context"
	"maps"
	"slices"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/services/internal/config"
	"github.com/thermocline/thermocline/services/internal/why"
)

// WhyRequest asks about a table or a partition. Without settings, it goes by those of the last plan applied.
type WhyRequest struct {
	PlanScope
	// Target is DB.TABLE[/PARTITION].
	Target string `json:"target"`
	config.PolicyText
	Paging
	Freshness
}

// Explanation lists the target's partitions, best first for each cluster, and says the same in words.
type Explanation struct {
	Page[Answer]
	Stories []why.Story `json:"stories"`
	Logged
}

// Answer is about one partition and cluster.
type Answer struct {
	Key
	Tagged bool `json:"tagged"`
	// Expires is the tag's present expiry, or empty.
	Expires string `json:"expires"`
	// Action is that of the next plan: tag, keep, untag or skip.
	Action   string  `json:"action"`
	Bytes    Bytes   `json:"bytes"`
	Heat     float64 `json:"heat"`
	Forecast float64 `json:"forecast"`
	// Rank is 0 for one that did not compete. The budget holds those up to Cut.
	Rank   int    `json:"rank"`
	Cut    int    `json:"cut"`
	Reason string `json:"reason"`
	// Daily has the accesses on each of the last 14 days, oldest first. It is empty if there were none.
	Daily []int `json:"daily,omitempty"`
}

// Why implements Operator. It takes as long as a plan.
func (l *Local) Why(ctx context.Context, request WhyRequest) (Explanation, error) {
	plans, warnings, err := l.planning(ctx, request.PlanScope)
	if err != nil {
		return Explanation{}, err
	}
	target, err := lake.ParseTarget(request.Target)
	if err != nil {
		return Explanation{}, mark(Invalid, err)
	}
	if options, _, err := request.Parse(); err != nil {
		return Explanation{}, mark(Invalid, err)
	} else if request.Chooses() {
		plans.Options = &options
	}
	if request.Cursor == "" {
		if err := find(ctx, plans.Catalog, target); err != nil {
			return Explanation{}, err
		}
	}
	planner := plans.Planner()
	planner.Progress = l.Progress
	return serve(ctx, &l.snapshots, query[Explanation, Answer]{
		Paging: request.Paging, Freshness: request.Freshness, same: []any{request.Scope, target, request.PolicyText}, gate: planning,
		make: func() (Explanation, error) {
			outcome, err := planner.Explain(ctx, target)
			if err != nil {
				return Explanation{}, warnings.explain(err)
			}
			return explanationOf(ctx, *warnings.kept, why.Inquiry{
				Store: plans.Store.Reader, Catalog: plans.Catalog, Plan: outcome.Plan, Request: outcome.Request, History: outcome.History, Tags: outcome.Tags,
			})
		},
	})
}

func explanationOf(ctx context.Context, logged Logged, inquiry why.Inquiry) (Explanation, error) {
	explanation := Explanation{Stories: []why.Story{}, Logged: logged}
	for _, cluster := range slices.Sorted(maps.Keys(inquiry.Plan.Clusters)) {
		answers := inquiry.Answers(cluster)
		story, err := inquiry.Tell(ctx, cluster, answers)
		if err != nil {
			return explanation, err
		}
		explanation.Stories = append(explanation.Stories, story)
		for _, a := range answers {
			explanation.Items = append(explanation.Items, Answer{
				Key: keyOf(cluster, a.Partition), Tagged: a.Tagged, Expires: a.Until, Action: string(a.Action), Bytes: Bytes(a.Bytes),
				Heat: a.Heat, Forecast: a.Forecast, Rank: a.Rank, Cut: inquiry.Plan.Clusters[cluster].Chosen, Reason: a.Reason, Daily: a.Daily,
			})
		}
	}
	return explanation, nil
}
