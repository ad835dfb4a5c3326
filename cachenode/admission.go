package cachenode

import (
	"context"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/live"
	"github.com/thermocline/thermocline/internal/nodeapi"
)

// rules are the static part of admission.
type rules struct {
	always, never []lake.Location
	reloaded      *live.Value[AdmitRules]
}

// decide goes by the deepest rule over a location. Of two at the same place, never wins.
func (r rules) decide(location lake.Location) (admitted, decided bool) {
	current := r.reloaded.Or(AdmitRules{Always: r.always, Never: r.never})
	always, never := deepest(current.Always, location), deepest(current.Never, location)
	return always > never, always+never > 0
}

func deepest(folders []lake.Location, location lake.Location) (length int) {
	for _, folder := range folders {
		if _, covers := folder.Rel(location); covers {
			length = max(length, len(folder))
		}
	}
	return length
}

func (n *node) admits(location lake.Location) bool {
	if admitted, decided := n.rules.decide(location); decided {
		return admitted
	}
	return n.admitAll || n.hot != nil && n.hot.Covers(location)
}

// cool drops a location that has left the hot set, unless a rule keeps it.
func (n *node) cool(location lake.Location) error {
	if kept, _ := n.rules.decide(location); kept {
		return nil
	}
	return n.drop(location)
}

// rulesReporter asks for every eviction once a reload has admitted something that is not tagged.
type rulesReporter struct {
	nodeapi.Controller
	reloaded *live.Value[AdmitRules]
}

func reportingRules(controller nodeapi.Controller, reloaded *live.Value[AdmitRules]) nodeapi.Controller {
	reporter := rulesReporter{controller, reloaded}
	if switcher, hasSwitches := controller.(nodeapi.Switcher); hasSwitches {
		return struct {
			rulesReporter
			nodeapi.Switcher
		}{reporter, switcher}
	}
	return reporter
}

func (r rulesReporter) Report(ctx context.Context, report nodeapi.Report) (nodeapi.HotSet, error) {
	report.AdmitsAll = report.AdmitsAll || len(r.reloaded.Or(AdmitRules{}).Always) > 0
	return r.Controller.Report(ctx, report)
}
