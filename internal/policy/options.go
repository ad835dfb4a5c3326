package policy

import (
	"cmp"
	"maps"
	"slices"

	"github.com/thermocline/thermocline/internal/lake"
)

// DefaultMinHeat is the plain rule's threshold.
const DefaultMinHeat = 10

// Options are what an operator has set. The maps are by cluster, and the key "" is for all the others.
type Options struct {
	// MinHeat is nil unless it was set.
	MinHeat      *float64
	Budgets      map[string]int64
	Modes        map[string]Mode
	Always       []Pattern
	Never        []Pattern
	Quotas       []Quota
	Remote       map[string][]lake.Location
	RemoteWeight float64
}

// Clusters returns those that the options name.
func (o Options) Clusters() []string {
	named := slices.Concat(slices.Collect(maps.Keys(o.Budgets)), slices.Collect(maps.Keys(o.Modes)), slices.Collect(maps.Keys(o.Remote)))
	return slices.DeleteFunc(named, func(cluster string) bool { return cluster == "" })
}

// For returns a cluster's settings. The budget that its cache nodes report, which may be NoBudget,
// counts unless the operator has set a budget or a threshold.
func (o Options) For(cluster string, reported int64) Settings {
	settings := Settings{
		Mode: cmp.Or(o.Modes[cluster], o.Modes[""], Publish), Budget: NoBudget,
		Always: o.Always, Never: o.Never, Quotas: o.Quotas, Remote: slices.Concat(o.Remote[""], o.Remote[cluster]),
	}
	if len(settings.Remote) > 0 {
		settings.RemoteWeight = o.RemoteWeight
	}
	if o.MinHeat == nil {
		settings.Budget = reported
	}
	for _, name := range []string{"", cluster} {
		if budget, isSet := o.Budgets[name]; isSet {
			settings.Budget = budget
		}
	}
	if o.MinHeat != nil {
		settings.MinHeat = *o.MinHeat
	} else if settings.Budget == NoBudget {
		settings.MinHeat = DefaultMinHeat
	}
	return settings
}
