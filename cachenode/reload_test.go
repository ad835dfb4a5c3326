package cachenode

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/live"
	"github.com/thermocline/thermocline/internal/nodeapi"
)

type lastReport struct {
	nodeapi.Client
	report nodeapi.Report
}

func (l *lastReport) Report(_ context.Context, report nodeapi.Report) (nodeapi.HotSet, error) {
	l.report = report
	return nodeapi.HotSet{}, nil
}

func TestAReloadedAlwaysRuleAsksForEveryEviction(t *testing.T) {
	last, reloaded := &lastReport{}, new(live.Value[AdmitRules])
	controller := reportingRules(last, reloaded)
	assert.Implements(t, (*nodeapi.Switcher)(nil), controller)
	for _, always := range [][]lake.Location{nil, {"s3://lake/t"}} {
		reloaded.Set(AdmitRules{Always: always})
		_, err := controller.Report(t.Context(), nodeapi.Report{})
		require.NoError(t, err)
		assert.Equal(t, always != nil, last.report.AdmitsAll)
	}
}
