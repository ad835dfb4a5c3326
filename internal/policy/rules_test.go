package policy_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/policy"
)

func TestPatterns(t *testing.T) {
	subject := lake.NewTable("sales", "orders").Partition("dt=2026-12-01/city=Oslo")
	for text, want := range map[string]bool{
		"sales": true, "SALES.Orders": true, "*.orders": true, "sales.ord*": true, "sales.orders/DT=2026-12-*": true,
		"sales.orders/*/city=Oslo": true, "sales.orders/": true,
		"sale": false, "sales.order": false, "sales.orders/dt=2026-12-0": false, "sales.orders/*/city=oslo": false, "sales.orders/*/*/*": false,
	} {
		pattern, err := policy.ParsePattern(text)
		require.NoError(t, err)
		assert.Equal(t, want, pattern.Matches(subject), text)
	}
	for _, text := range []string{"", "sales.", ".orders", "sales.["} {
		_, err := policy.ParsePattern(text)
		assert.Error(t, err, text)
	}
}

func FuzzPattern(f *testing.F) {
	f.Add("sales.ord*/DT=?")
	f.Fuzz(func(t *testing.T, text string) {
		if pattern, err := policy.ParsePattern(text); err == nil {
			again, err := policy.ParsePattern(string(pattern))
			require.NoError(t, err)
			require.Equal(t, pattern.Matches(partition("t/p=1")), again.Matches(partition("t/p=1")))
		}
	})
}

func threeHotPartitions(s *scene) *scene {
	s.daily("a/p=1", every(50, 7)...)
	s.daily("a/p=2", every(40, 7)...)
	s.daily("b", every(30, 7)...)
	s.create(gib, "unread/p=1")
	return s
}

func TestRules(t *testing.T) {
	for _, s := range []*scene{threeHotPartitions(newScene(t)), threeHotPartitions(withBudget(t, 10*gib))} {
		s.settings.Quotas = []policy.Quota{{Pattern: "d.a", Bytes: gib}}
		assert.Equal(t, []string{"tag a/p=1", "tag b"}, s.actions())
		s.apply()
		s.settings.Never, s.settings.Always = []policy.Pattern{"d.a/p=1"}, []policy.Pattern{"d.unread", "d.a/p=1"}
		assert.Equal(t, []string{"tag unread/p=1", "tag a/p=2", "keep b", "untag a/p=1"}, s.actions())
	}
}

func TestPinsAndBans(t *testing.T) {
	s := threeHotPartitions(withBudget(t, 2*gib))
	s.apply()
	s.override("unread/*", false, s.now.Add(time.Hour))
	assert.Equal(t, []string{"tag unread/p=1", "keep a/p=1", "untag a/p=2"}, s.actions(), "a pin takes its room first")
	s.apply()

	s.override("a/*", true, time.Time{})
	s.override("a/p=2", false, time.Time{})
	assert.Equal(t, []string{"tag a/p=2", "keep unread/p=1", "untag a/p=1"}, s.actions(), "the newest override decides")
	s.apply()
	assert.Equal(t, lake.Never, s.tags[policy.Key{Cluster: "bi", Partition: partition("a/p=2")}].Expires)

	s.now, s.overrides = s.now.Add(time.Hour), s.overrides[:1]
	assert.Equal(t, []string{"tag a/p=1", "keep a/p=2", "untag unread/p=1"}, s.actions(), "one pin has ended, and one was cleared")
	s.apply()
	assert.Equal(t, s.now.Add(7*day), s.tags[policy.Key{Cluster: "bi", Partition: partition("a/p=2")}].Expires)
}

func TestATableThatIsCachedAsReadIsChargedNoMoreThanItsQuota(t *testing.T) {
	const budget = 100 * gib
	for name, c := range map[string]struct {
		sizes  [2]int64
		quota  int64
		pinned bool
		want   [2]int64
	}{
		"they fit whole":            {sizes: [2]int64{40 * gib, gib}, want: [2]int64{40 * gib, gib}},
		"larger than the budget":    {sizes: [2]int64{900 * gib, gib}, want: [2]int64{15 * gib, gib}},
		"and pinned":                {sizes: [2]int64{900 * gib, gib}, pinned: true, want: [2]int64{15 * gib, gib}},
		"they share a quota":        {sizes: [2]int64{4 * gib, 900 * gib}, quota: 10 * gib, want: [2]int64{4 * gib, 6 * gib}},
		"which the first has taken": {sizes: [2]int64{900 * gib, gib}, quota: 10 * gib, pinned: true, want: [2]int64{10 * gib, 0}},
		"of unknown size":           {sizes: [2]int64{gib, lake.UnknownBytes}, quota: 10 * gib, want: [2]int64{gib, 9 * gib}},
	} {
		t.Run(name, func(t *testing.T) {
			s := withBudget(t, budget)
			for i, table := range []string{"ice1", "ice2"} {
				s.facts[partition(table).Table] = map[string]policy.Facts{lake.Unpartitioned: {Bytes: c.sizes[i], AsRead: true}}
				s.daily(table, every(50-10*i, 7)...)
			}
			s.daily("plain", every(20, 7)...)
			if c.quota > 0 {
				s.settings.Quotas = []policy.Quota{{Pattern: "d.ice*", Bytes: c.quota}}
			}
			if c.pinned {
				s.settings.Always = []policy.Pattern{"d.ice1"}
			}
			require.Equal(t, []string{"tag ice1", "tag ice2", "tag plain"}, s.actions())
			plan := s.plan()
			assert.Equal(t, c.want, [2]int64{plan.Steps[0].Bytes, plan.Steps[1].Bytes})
			assert.Equal(t, c.want[0]+c.want[1]+gib, plan.Clusters["bi"].Bytes)
		})
	}
}
