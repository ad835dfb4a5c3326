package policy_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/policy"
)

// byDay gives a table 60 daily partitions, and four weeks in which reads(daysAgo) says how often each
// age was read. Days start at midnight.
func (s *scene) byDay(table string, reads func(daysAgo int) map[int]int) {
	s.now = s.now.Truncate(day)
	for age := 1; age <= 60; age++ {
		s.create(gib, s.dated(table, age))
	}
	for daysAgo := 1; daysAgo <= 28; daysAgo++ {
		for age, count := range reads(daysAgo) {
			s.scan(count, daysAgo, gib, s.dated(table, daysAgo+age))
		}
	}
}

func TestTheForecastSeesWhatAMeanCannot(t *testing.T) {
	always := func(reads map[int]int) func(int) map[int]int { return func(int) map[int]int { return reads } }
	stretch := func(from, to, count int) map[int]int {
		reads := map[int]int{}
		for age := from; age <= to; age++ {
			reads[age] = count
		}
		return reads
	}
	for name, c := range map[string]struct {
		reads func(daysAgo int) map[int]int
		// ages should win the places that the budget has, against a rival read 20 times a day.
		ages   []int
		reason string
	}{
		"yesterday, never read before": {always(map[int]int{1: 100}), []int{1}, "read at age 1"},
		"the last seven days":          {always(stretch(1, 7, 50)), []int{1, 2, 3, 4, 5, 6, 7}, "read at age"},
		"the same day last week":       {always(map[int]int{1: 60, 8: 60}), []int{1, 8}, "read at age"},
		"hot whatever their age": {func(daysAgo int) map[int]int { return map[int]int{40 - daysAgo: 50, 41 - daysAgo: 50} },
			[]int{40, 41}, "day after day"},
		"a weekly report is due": {func(daysAgo int) map[int]int { return stretch(1, 3, map[int]int{0: 90}[daysAgo%7]) },
			[]int{1, 2, 3}, "on this weekday"},
		"a weekly report ran yesterday": {reads: func(daysAgo int) map[int]int { return stretch(1, 3, map[int]int{1: 300}[daysAgo%7]) }},
		"a backfill ran yesterday":      {reads: func(daysAgo int) map[int]int { return stretch(1, 40, map[int]int{1: 200}[daysAgo]) }},
		"a backfill ran a week ago":     {reads: func(daysAgo int) map[int]int { return stretch(1, 40, map[int]int{7: 200}[daysAgo]) }},
		"it turned hot overnight": {func(daysAgo int) map[int]int { return map[int]int{1: map[int]int{1: 100}[daysAgo]} },
			[]int{1}, "began in the last day"},
		"it turned cold": {reads: func(daysAgo int) map[int]int { return map[int]int{1: 300 * min(daysAgo/3, 1)} }},
		"the weekend is over": {func(daysAgo int) map[int]int { return map[int]int{1: 60 - map[int]int{2: 58, 3: 58}[daysAgo%7]} },
			[]int{1}, "read at age 1"},
	} {
		t.Run(name, func(t *testing.T) {
			s := withBudget(t, int64(len(c.ages)+1)*gib)
			s.byDay("t", c.reads)
			s.daily("rival", every(20, 28)...)
			s.daily("weak", every(10, 28)...)
			var want []string
			for _, age := range c.ages {
				want = append(want, "tag "+s.dated("t", age))
			}
			got := s.actions()
			assert.ElementsMatch(t, want, got[:len(got)-1])
			assert.Equal(t, "tag rival", got[len(got)-1])
			assert.Contains(t, s.plan().Steps[0].Reason, c.reason)
		})
	}
}

func TestWeekendsDiffer(t *testing.T) {
	for _, c := range []struct {
		date int
		want string
	}{{4, "tag office"}, {5, "tag machines"}, {7, "tag office"}} { // Friday, Saturday, Monday
		s := withBudget(t, gib)
		s.now = time.Date(2026, 12, c.date, 0, 0, 0, 0, time.UTC)
		s.daily("machines", every(30, 14)...)
		office := every(100, 14)
		for i := range office {
			if weekday := s.now.AddDate(0, 0, -1-i).Weekday(); weekday == time.Saturday || weekday == time.Sunday {
				office[i] = 5
			}
		}
		s.daily("office", office...)
		assert.Equal(t, []string{c.want}, s.actions())
	}
}

func TestAgeComesFromCreationWhereNamesHaveNoDate(t *testing.T) {
	s := withBudget(t, gib)
	for batch := range 20 {
		name := fmt.Sprint("t/batch=", 100-batch)
		s.create(gib, name)
		facts := s.facts[partition(name).Table]
		facts[partition(name).Name] = policy.Facts{Bytes: gib, Created: s.now.Add(-time.Duration(batch)*day - time.Minute)}
		if batch > 0 {
			s.scan(50, batch, gib, name)
		}
	}
	assert.Equal(t, []string{"tag t/batch=100"}, s.actions())
}

func TestTheBudgetGoesToTheMostBytesServed(t *testing.T) {
	s := withBudget(t, 2*gib)
	s.create(gib, "filtered/p=1", "filtered/p=2", "filtered/p=3", "filtered/p=4")
	s.daily("whole", every(30, 7)...)
	s.daily("also", every(28, 7)...)
	for daysAgo := 1; daysAgo <= 7; daysAgo++ { // a dynamic filter lists four and reads one
		s.scan(100, daysAgo, gib, "filtered/p=1", "filtered/p=2", "filtered/p=3", "filtered/p=4")
	}
	assert.Equal(t, []string{"tag whole", "tag also"}, s.actions())

	for daysAgo := 1; daysAgo <= 7; daysAgo++ { // the nodes know which
		s.reads = append(s.reads, read{
			at: s.now.Add(-time.Duration(daysAgo)*day + time.Hour), served: 100,
			scan: lake.Scan{Table: partition("filtered").Table, Partitions: []string{"p=3"}, Bytes: 100 * gib},
		})
	}
	assert.Equal(t, []string{"tag filtered/p=3", "tag whole"}, s.actions())
}

func TestALargePartitionMayDisplaceASmallBetterOne(t *testing.T) {
	s := withBudget(t, 10*gib)
	s.create(10*gib, "large")
	s.daily("large", every(50, 7)...)
	s.daily("small", every(60, 7)...)
	assert.Equal(t, []string{"tag large"}, s.actions())
}

func TestOnlyHotColumnsCount(t *testing.T) {
	s := withBudget(t, gib)
	s.create(10*gib, "wide")
	s.scan(100, 1, gib, "wide")
	assert.Empty(t, s.actions())

	for i := range s.reads {
		s.reads[i].scan.Columns = map[bool][]string{true: {"a", "rare"}, false: {"a", "b"}}[i < 2]
	}
	s.heldShare = 0.1
	plan := s.plan()
	require.Len(t, plan.Steps, 1)
	assert.EqualValues(t, gib, plan.Steps[0].Bytes)
	assert.Equal(t, map[policy.Key][]string{{Cluster: "bi", Partition: partition("wide/*")}: {"a", "b"}}, plan.HotColumns)
}

func TestTagsDoNotFlap(t *testing.T) {
	s := withBudget(t, gib)
	end := s.now
	for i := range 21 {
		s.daily("a", append(make([]int, i), 100+8*(i%2))...)
		s.daily("b", append(make([]int, i), 108-8*(i%2))...)
	}
	s.now = end.Add(-7 * day)
	require.Equal(t, 1, s.apply())
	writes := 0
	for ; s.now.Before(end); s.now = s.now.Add(time.Hour) {
		writes += s.apply()
	}
	assert.Equal(t, 1, writes, "one renewal in a week of hourly plans")
}

func TestYesterdayStaysTaggedUntilTheDayEnds(t *testing.T) {
	s := withBudget(t, gib)
	s.byDay("t", func(int) map[int]int { return map[int]int{1: 96} })
	s.daily("rival", every(48, 28)...)
	midnight := s.now
	s.now = midnight.Add(-day)
	for s.apply(); s.now.Before(midnight); s.now = s.now.Add(time.Hour) {
		delete(s.facts[partition("t").Table], partition(s.dated("t", 0)).Name) // it lands at midnight
		require.Equal(t, []string{"keep " + s.dated("t", 1)}, s.actions(), s.now)
	}
}

func TestAWeekendsSurgeIsTakenAtItsSize(t *testing.T) {
	for name, c := range map[string]struct {
		saturday, sunday int
		want             string
	}{"it turned hot": {300, 300, "tag office"}, "a few odd reads": {0, 6, "tag machines"}} {
		s := withBudget(t, gib)
		s.now = time.Date(2026, 12, 7, 0, 0, 0, 0, time.UTC) // a Monday
		s.daily("machines", every(25, 28)...)
		office := slices.Repeat([]int{1, 1, 8, 8, 8, 8, 8}, 4)
		if office[0], office[1] = c.sunday, c.saturday; c.saturday > 0 {
			office[7], office[8], office[14], office[15], office[21], office[22] = 0, 0, 0, 0, 0, 0
		}
		s.daily("office", office...)
		assert.Equal(t, []string{c.want}, s.actions(), name)
	}
}

func TestSilenceUntagsNothingBeforeItsTime(t *testing.T) {
	s := withBudget(t, 2*gib)
	s.daily("a", every(50, 7)...)
	s.daily("b", every(40, 7)...)
	s.apply()
	both := []string{"keep a", "keep b"}

	s.now = s.now.Add(5 * day)
	assert.Equal(t, both, s.actions(), "no events for five days")
	s.reads = nil
	assert.Equal(t, both, s.actions(), "no events at all")

	s.now = s.now.Add(3 * day)
	s.broken = map[lake.Table]error{partition("a").Table: policy.ErrUnreadable}
	assert.Equal(t, []string{"keep a", "untag b"}, s.actions())
	s.broken[partition("b").Table] = errors.New("connection refused")
	_, err := s.try()
	require.ErrorContains(t, err, "connection refused")
}

func TestRemoteReadsComeFirst(t *testing.T) {
	s := withBudget(t, gib)
	s.daily("near", every(50, 7)...)
	s.daily("far", every(20, 7)...)
	s.settings.Remote, s.settings.RemoteWeight = []lake.Location{"s3://lake/far"}, 3
	assert.Equal(t, []string{"tag far"}, s.actions())
}

func TestAnUnknownSizeFitsNoBudget(t *testing.T) {
	s := withBudget(t, gib)
	s.create(lake.UnknownBytes, "t")
	s.daily("t", every(50, 7)...)
	assert.Empty(t, s.actions())
	s.settings.Budget = policy.NoBudget
	assert.Equal(t, []string{"tag t"}, s.actions())
}
