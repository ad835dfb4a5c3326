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

const day = 24 * time.Hour

var (
	now = time.Date(2026, 12, 8, 12, 0, 0, 0, time.UTC)
	key = policy.Key{Cluster: "bi", Partition: lake.NewTable("sales", "orders").Partition("dt=1")}
)

func heatAt(now time.Time, reads []time.Time) *policy.Heat {
	heat := policy.NewHeat(now)
	for _, at := range reads {
		heat.Add(key.Cluster, at, lake.Scan{Table: key.Partition.Table, Partitions: []string{key.Partition.Name}})
	}
	return heat
}

// daily returns so many reads an hour before now, and at that time on earlier days.
func daily(counts ...int) (reads []time.Time) {
	for daysAgo, count := range counts {
		for range count {
			reads = append(reads, now.Add(-time.Hour-time.Duration(daysAgo)*day))
		}
	}
	return reads
}

func TestWindowIsTheSevenDaysBeforeNow(t *testing.T) {
	hottest := heatAt(now, []time.Time{now.Add(-7*day - time.Millisecond), now.Add(-7 * day), now.Add(-time.Millisecond), now}).Hottest()
	require.Len(t, hottest, 1)
	assert.Equal(t, 2, hottest[0].Accesses)
	assert.InDelta(t, 2.0/7, hottest[0].Heat(), 0)
}

func TestPlan(t *testing.T) {
	lastRead := now.Add(-time.Hour + time.Second)
	for name, c := range map[string]struct {
		reads   []time.Time
		tagged  time.Time
		action  policy.Action
		expires time.Time
		reason  string
	}{
		"just below":            {reads: daily(69)},
		"just hot":              {reads: daily(70), action: policy.Tag, expires: lastRead.Add(7 * day), reason: "heat 10.00 reaches 10: 70 reads on 1 day"},
		"an old burst":          {reads: daily(0, 0, 0, 0, 0, 70), action: policy.Tag, expires: lastRead.Add(2 * day), reason: "70 reads"},
		"an old burst's tail":   {reads: daily(1, 0, 0, 0, 0, 69), action: policy.Tag, expires: now.Add(2*day + 12*time.Hour), reason: "on 2 days"},
		"a daily habit":         {reads: daily(10, 10, 10, 10, 10, 10, 10), action: policy.Tag, expires: lastRead.Add(7 * day), reason: "on 7 days"},
		"hot with time left":    {reads: daily(70), tagged: now.Add(4 * day), action: policy.Keep, expires: now.Add(4 * day), reason: "reaches"},
		"hot and running out":   {reads: daily(70), tagged: now.Add(3 * day), action: policy.Keep, expires: lastRead.Add(7 * day), reason: "renewed"},
		"hot though expired":    {reads: daily(70), tagged: now.Add(-day), action: policy.Keep, expires: lastRead.Add(7 * day), reason: "renewed"},
		"cool with time left":   {reads: daily(7), tagged: now.Add(time.Second), action: policy.Keep, expires: now.Add(time.Second), reason: "heat 1.00 is below 10"},
		"cool and expired":      {reads: daily(7), tagged: now, action: policy.Untag, expires: now, reason: "expired"},
		"unread with time left": {tagged: now.Add(day), action: policy.Keep, expires: now.Add(day), reason: "not read"},
		"unread and expired":    {tagged: now.Add(-day), action: policy.Untag, expires: now.Add(-day), reason: "expired; not read"},
	} {
		t.Run(name, func(t *testing.T) {
			tagged := map[policy.Key]time.Time{}
			if !c.tagged.IsZero() {
				tagged[key] = c.tagged
			}
			steps := heatAt(now, c.reads).Plan(10, tagged)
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
		reads := make([]time.Time, 1+random.IntN(60))
		for i := range reads {
			reads[i] = now.Add(-time.Duration(1 + random.Int64N(int64(8*day))))
		}
		minHeat := random.Float64() * 5
		for _, step := range heatAt(now, reads).Plan(minHeat, nil) {
			tagged++
			require.True(t, step.Expires.After(now))
			require.False(t, step.Expires.After(now.Add(7*day)))
			require.Empty(t, heatAt(step.Expires, reads).Plan(minHeat, nil), "it would be tagged again at once")
		}
	}
	assert.Greater(t, tagged, 100)
}
