package dashboard

import (
	"context"
	"slices"

	"github.com/thermocline/thermocline/internal/policy"
	"github.com/thermocline/thermocline/services/internal/operate"
)

type planView struct {
	result[operate.Plan]
	Clusters []operate.ClusterPlan
	Steps    []operate.Step
	Pager    pager
}

func (d *dashboard) plan(p *page) (any, error) {
	v := planView{result: await(p, d.plans.get(p.Context(), d.edits.Load(), func(ctx context.Context) (operate.Plan, error) {
		return d.operator.Plan(ctx, operate.PlanRequest{Paging: operate.Paging{Limit: operate.All}})
	}))}
	v.Clusters = slices.DeleteFunc(slices.Clone(v.Value.Clusters), func(c operate.ClusterPlan) bool { return !p.covers(c.Cluster) })
	search, shown := p.Param("q"), p.Param("show")
	matches := matcher(search)
	var steps []*operate.Step
	for i := range v.Value.Items {
		step := &v.Value.Items[i]
		isShown := shown == "all" || shown == step.Action || shown == "" && step.Action != string(policy.Keep)
		if isShown && p.covers(step.Cluster) && (search == "" || matches(step.Lake().String())) {
			steps = append(steps, step)
		}
	}
	steps, v.Pager = paginate(p, steps)
	for _, step := range steps {
		v.Steps = append(v.Steps, *step)
	}
	return v, v.Err
}
