package policy_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/policy"
)

func TestOnlyAForecastNeedsMoreThanAWeek(t *testing.T) {
	plain := map[string]policy.Settings{"bi": {Budget: policy.NoBudget}}
	assert.Equal(t, policy.Window, policy.Request{Clusters: plain}.Span())
	assert.Equal(t, policy.Lookback, policy.Request{Clusters: plain, Explain: lake.NewTable("a", "t").Partition("p=1")}.Span())
	assert.Equal(t, policy.Lookback, policy.Request{Clusters: map[string]policy.Settings{"bi": plain["bi"], "adhoc": {Budget: 1}}}.Span())
}
