package policy_test

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/policy"
)

func (s *scene) readAt(name string, times ...time.Time) {
	s.create(gib, name)
	for _, at := range times {
		s.reads = append(s.reads, read{at: at, scan: lake.Scan{Table: partition(name).Table, Partitions: []string{partition(name).Name}}})
	}
}

func TestWindowIsTheSevenDaysBeforeNow(t *testing.T) {
	s := newScene(t)
	s.readAt("t/p=1", s.now.Add(-7*day-time.Millisecond), s.now.Add(-7*day), s.now.Add(-time.Millisecond), s.now)
	hottest := s.history().Hottest(s.now)
	require.Len(t, hottest, 1)
	assert.Equal(t, 2, hottest[0].Accesses)
	assert.InDelta(t, 2.0/7, hottest[0].Heat(), 0)
}

func TestThePlainRule(t *testing.T) {
	now := newScene(t).now
	lastRead := now.Add(-time.Hour + time.Second)
	for name, c := range map[string]struct {
		daily   []int
		tagged  time.Time
		action  policy.Action
		expires time.Time
		reason  string
	}{
		"just below":            {daily: []int{69}},
		"just hot":              {daily: []int{70}, action: policy.Tag, expires: lastRead.Add(7 * day), reason: "heat 10.00 reaches 10: 70 reads on 1 day"},
		"an old burst":          {daily: []int{0, 0, 0, 0, 0, 70}, action: policy.Tag, expires: lastRead.Add(2 * day), reason: "70 reads"},
		"an old burst's tail":   {daily: []int{1, 0, 0, 0, 0, 69}, action: policy.Tag, expires: now.Add(2*day + 12*time.Hour), reason: "on 2 days"},
		"a daily habit":         {daily: every(10, 7), action: policy.Tag, expires: lastRead.Add(7 * day), reason: "on 7 days"},
		"hot with time left":    {daily: []int{70}, tagged: now.Add(4 * day), action: policy.Keep, expires: now.Add(4 * day), reason: "reaches"},
		"hot and running out":   {daily: []int{70}, tagged: now.Add(3 * day), action: policy.Keep, expires: lastRead.Add(7 * day), reason: "renewed"},
		"hot though expired":    {daily: []int{70}, tagged: now.Add(-day), action: policy.Keep, expires: lastRead.Add(7 * day), reason: "renewed"},
		"cool with time left":   {daily: []int{7}, tagged: now.Add(time.Second), action: policy.Keep, expires: now.Add(time.Second), reason: "not expired yet; heat 1.00 is below 10"},
		"cool and expired":      {daily: []int{7}, tagged: now, action: policy.Untag, expires: now, reason: "expired"},
		"unread with time left": {tagged: now.Add(day), action: policy.Keep, expires: now.Add(day), reason: "not read"},
		"unread and expired":    {tagged: now.Add(-day), action: policy.Untag, expires: now.Add(-day), reason: "expired; not read"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			s.create(gib, "t/p=1")
			for daysAgo, count := range c.daily {
				for range count {
					s.readAt("t/p=1", now.Add(-time.Hour-time.Duration(daysAgo)*day))
				}
			}
			if !c.tagged.IsZero() {
				s.tag("t/p=1", policy.Held{Expires: c.tagged})
			}
			steps := s.plan().Steps
			if c.action == "" {
				assert.Empty(t, steps)
				return
			}
			require.Len(t, steps, 1)
			assert.Equal(t, c.action, steps[0].Action)
			assert.Equal(t, c.expires, steps[0].Expires)
			assert.Contains(t, steps[0].Reason, c.reason)
		})
	}
}

func TestATagOutlastsItsHeatButNotAWeek(t *testing.T) {
	random, tagged := rand.New(rand.NewPCG(1, 1)), 0
	for range 500 {
		s := newScene(t)
		s.settings.MinHeat = random.Float64() * 5
		for range 1 + random.IntN(60) {
			s.readAt("t/p=1", s.now.Add(-time.Duration(1+random.Int64N(int64(8*day)))))
		}
		for _, step := range s.plan().Steps {
			tagged++
			require.True(t, step.Expires.After(s.now))
			require.False(t, step.Expires.After(s.now.Add(7*day)))
			s.now = step.Expires
			require.Empty(t, s.plan().Steps, "it would be tagged again at once")
		}
	}
	assert.Greater(t, tagged, 100)
}

func TestScansThatNameNoPartitionsAreSpreadByTheirBytes(t *testing.T) {
	for _, s := range []*scene{newScene(t), withBudget(t, 1000*gib)} {
		s.create(gib, "small/p=1", "small/p=2", "iceberg")
		s.create(100*gib, "huge/p=1", "huge/p=2")
		for daysAgo := 1; daysAgo <= 7; daysAgo++ {
			s.scan(10, daysAgo, 2*gib, "small/*")
			s.scan(10, daysAgo, gib/2, "iceberg/*")
			s.scan(100, daysAgo, 1<<20, "huge/*")
		}
		assert.ElementsMatch(t, []string{"tag small/p=1", "tag small/p=2", "tag iceberg"}, s.actions())
		s.settings.MinHeat = 0
		assert.Len(t, s.actions(), 3, "not even with no threshold")
	}
}

func TestAccessesComeFromEventsOrNodesNeverBoth(t *testing.T) {
	s := newScene(t)
	s.create(gib, "t/p=1")
	s.reads = []read{{at: s.now.Add(-time.Hour), served: 70, scan: lake.Scan{Table: partition("t").Table, Partitions: []string{"p=1"}, Bytes: 70 * gib}}}
	assert.Equal(t, []string{"tag t/p=1"}, s.actions())
	s.daily("t/p=1", 60)
	assert.Equal(t, 60, s.history().Hottest(s.now)[0].Accesses)
	assert.Empty(t, s.actions())
}

func TestOptions(t *testing.T) {
	const reported = 100
	for _, c := range []struct {
		options  policy.Options
		reported int64
		minHeat  float64
		budget   int64
	}{
		{reported: policy.NoBudget, minHeat: 10, budget: policy.NoBudget},
		{reported: reported, budget: reported},
		{options: policy.Options{MinHeat: new(5.0)}, reported: reported, minHeat: 5, budget: policy.NoBudget},
		{options: policy.Options{Budgets: map[string]int64{"": 1, "other": 2}}, reported: reported, budget: 1},
		{options: policy.Options{MinHeat: new(5.0), Budgets: map[string]int64{"": 1, "bi": 0}}, minHeat: 5, budget: 0},
	} {
		assert.Equal(t, policy.Settings{Mode: policy.Publish, MinHeat: c.minHeat, Budget: c.budget}, c.options.For("bi", c.reported))
	}
}
