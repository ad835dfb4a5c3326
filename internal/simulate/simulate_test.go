package simulate

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/policy"
	"github.com/thermocline/thermocline/internal/synthetic"
)

// at counts days from Monday, 1 June 2026.
func at(days int, hours float64) time.Time {
	return time.Date(2026, time.June, 1+days, 0, 0, 0, 0, time.UTC).Add(time.Duration(hours * float64(time.Hour)))
}

func dated(days int) string { return at(days, 0).Format("dt=2006-01-02") }

func named(name string) lake.Table { return lake.NewTable("db", name) }

func (l *Log) scan(when time.Time, table string, bytes int64, partitions ...string) {
	l.AddRead("bi", when, lake.Scan{Table: named(table), Partitions: partitions, Bytes: bytes})
}

// hourly reads one table of 100 bytes an hour from 01:00, for each letter of each day.
func hourly(days ...string) *Log {
	log := NewLog()
	for today, tables := range days {
		for hour, table := range strings.Split(tables, "") {
			log.scan(at(today, float64(hour+1)), table, 100, lake.Unpartitioned)
		}
	}
	return log
}

func surveyed(t *testing.T, log *Log, catalog policy.Catalog) *Lake {
	result, err := log.Survey(catalog, func(int, int) {})
	require.NoError(t, err)
	return result
}

func replayed(t *testing.T, log *Log, catalog policy.Catalog, budgets ...int64) Result {
	result, err := surveyed(t, log, catalog).Replay(t.Context(), Settings{Cluster: "bi", Budgets: budgets, Every: day})
	require.NoError(t, err)
	return result
}

// catalogOf describes the table "a" as it is long after the log.
func catalogOf(partitions map[string]policy.Facts) policy.Catalog {
	return (&synthetic.Workload{Partitions: map[lake.Table]map[string]policy.Facts{named("a"): partitions}}).At(at(1000, 0))
}

func TestOnlyLRUAndHindsightFollowASurprise(t *testing.T) {
	log := hourly("aaab", "aaab", "aaab", "abbbbb")
	log.AddRead("adhoc", at(3, 23), lake.Scan{Table: named("b"), Partitions: []string{""}, Bytes: 100})
	result := replayed(t, log, nil, 100)
	assert.Equal(t, []any{2, at(2, 0), int64(1000)}, []any{result.WarmUpDays, result.From, result.Read})
	assert.Equal(t, []Outcome{{Plan, 400, 600, 0}, {LRU, 600, 400, 0}, {Mean, 400, 600, 0}, {Hindsight, 800, 300, 100}}, result.Points[0].Outcomes)
}

func TestAWriteHasACachedPartitionFetchedAgain(t *testing.T) {
	for _, name := range []string{lake.Unpartitioned, lake.UnknownPartitions} {
		log := hourly("aaab", "aaab", "aaab", "abbbbb")
		log.AddWrite(at(2, 2.5), named("a").Partition(name))
		log.AddWrite(at(2, 0.5), named("unread").Partition(name))
		log.AddWrite(at(2, 3.5), named("b").Partition(name)) // no cache holds it then
		assert.Equal(t, []Outcome{{Plan, 400, 700, 100}, {LRU, 500, 500, 0}, {Mean, 400, 700, 100}, {Hindsight, 800, 400, 200}},
			replayed(t, log, nil, 100).Points[0].Outcomes)
	}
}

// dashboard reads one partition ten times a day from noon, for ten days.
func dashboard(partition func(today int) string) *Log {
	log := NewLog()
	for today := range 10 {
		for hour := range 10 {
			log.scan(at(today, float64(12+hour)), "a", 100, partition(today))
		}
	}
	return log
}

func TestThePlanPreloadsYesterday(t *testing.T) {
	result := replayed(t, dashboard(func(today int) string { return dated(today - 1) }), nil, 100)
	assert.Equal(t, []Outcome{{Plan, 5000, 500, 500}, {LRU, 4500, 500, 0}, {Mean, 0, 5500, 500}, {Hindsight, 5000, 500, 500}}, result.Points[0].Outcomes)
}

func TestAPartitionWithNoDateIsNotLoadedBeforeItsFirstRead(t *testing.T) {
	batch := func(today int) string { return "batch=" + strings.Repeat("x", today+1) }
	result := replayed(t, dashboard(batch), nil, 1000)
	assert.Equal(t, Outcome{Plan, 0, 5000, 0}, result.Points[0].Of(Plan), "no daily plan knows it while it is hot")
	assert.Contains(t, result.Scope(), "100% lay in partitions newer than the last plan")
}

func TestANewPartitionInheritsATagIfThereIsRoom(t *testing.T) {
	for budget, want := range map[int64]Outcome{200: {Plan, 400, 200, 100}, 199: {Plan, 200, 300, 0}} {
		log := NewLog()
		for today := range 4 {
			log.scan(at(today, 1), "a", 100, "k=steady")
		}
		for hour := range 3 {
			log.scan(at(3, float64(2+hour)), "a", 100, "k=new")
		}
		assert.Equal(t, want, replayed(t, log, nil, budget).Points[0].Of(Plan), "its first read misses either way")
	}
}

func TestScansOfAWholeTableAreSpreadBySize(t *testing.T) {
	log := NewLog()
	for today := range 4 {
		log.scan(at(today, 1), "a", 200, lake.UnknownPartitions)
	}
	result := replayed(t, log, catalogOf(map[string]policy.Facts{
		"k=small": {Bytes: 100, Created: at(-9, 0)}, "k=large": {Bytes: 300, Created: at(-9, 0)}, "k=later": {Bytes: 50, Created: at(9, 0)},
	}), 100, 400)
	assert.Equal(t, []Outcome{{Plan, 100, 300, 0}, {LRU, 100, 300, 0}, {Mean, 100, 300, 0}, {Hindsight, 100, 300, 0}}, result.Points[0].Outcomes)
	assert.Equal(t, Outcome{Plan, 400, 0, 0}, result.Points[1].Of(Plan))
}

func TestSizesFromTheEvents(t *testing.T) {
	log := NewLog()
	log.scan(at(0, 1), "a", 150, "k=1", "k=2")
	log.scan(at(0, 2), "a", 10, "k=1")
	log.scan(at(0, 3), "a", 100, "k=1")
	log.scan(at(0, 4), "a", 60, "k=3", "k=4")
	log.scan(at(0, 5), "a", 120, "k=3", "k=4")
	log.scan(at(0, 6), "a", 4, "k=1", "k=5") // one column of each
	log.scan(at(0, 7), "a", lake.UnknownBytes, "k=6")
	log.scan(at(0, 8), "a", 1000, lake.UnknownPartitions)
	log.scan(at(0, 9), "b", lake.UnknownBytes, "k=7")
	assert.Equal(t, "Sizes of partitions: 1 from scans of one partition; 5 apportioned from scans of several; 1 as their table's mean; 1 unknown, and left out.",
		surveyed(t, log, nil).Sizing())
	sizes := map[string]int64{}
	for _, p := range log.partitions {
		sizes[p.Name] = p.Bytes
	}
	assert.Equal(t, map[string]int64{"k=1": 100, "k=2": 50, "k=3": 60, "k=4": 60, "k=5": 100, "k=6": 74, remainder: 556, "k=7": 0}, sizes)
}

func TestWhenPartitionsExistFrom(t *testing.T) {
	firstRead := at(5, 12)
	want := map[string]time.Time{
		"dt=2026-06-03": at(2, 0), "year=2026/month=6/day=4/hour=07": at(3, 7), "hour=2026-06-02-13": at(1, 13), "month=2026-05": at(-31, 0),
		"dt=2026-07-01": firstRead.Add(-lead), "k=dropped": firstRead.Add(-lead), "k=rewritten": firstRead.Add(-lead),
		"dt=2026-06-01": at(1, 2), "dt=2026-06-02": at(1, 0),
	}
	log := NewLog()
	for name := range want {
		log.scan(firstRead, "a", 100, name)
	}
	sources := surveyed(t, log, catalogOf(map[string]policy.Facts{
		"dt=2026-06-01": {Bytes: 7, Created: at(1, 2)}, "dt=2026-06-02": {Bytes: 7, Created: at(20, 0)}, "k=rewritten": {Bytes: 7, Created: at(20, 0)},
	})).Sources
	assert.Equal(t, map[Source]int{Described: 3, ReadAlone: 6}, sources)
	for _, p := range log.partitions {
		assert.Equal(t, want[p.Name], p.Created, p.Name)
	}
	names, err := catalogAt{log, at(1, 1)}.Names(named("a"))
	require.NoError(t, err)
	assert.Equal(t, []string{"dt=2026-06-02", "month=2026-05"}, names)
}

func TestRulesBindThePlanAlone(t *testing.T) {
	result, err := surveyed(t, hourly("aaab", "aaab", "aaab", "aaab"), nil).Replay(t.Context(),
		Settings{Cluster: "bi", Budgets: []int64{100}, Every: 7 * time.Hour, Rules: policy.Options{Never: []policy.Pattern{"db.a"}}})
	require.NoError(t, err)
	assert.Equal(t, []int64{200, 600}, []int64{result.Points[0].Of(Plan).Served, result.Points[0].Of(Mean).Served})
}

func TestTheKnee(t *testing.T) {
	log := func() *Log { return hourly("aaab", "aaab", "aaab", "aaab") }
	ladder := replayed(t, log(), nil)
	assert.Len(t, ladder.Points, ladderSteps)
	assert.Equal(t, "The knee is at 256 B: the plan serves 100% of the bytes read and fetches 0 B, where LRU serves 100% and fetches 0 B. With 512 B the plan serves 100%.", ladder.Advice())
	assert.Contains(t, replayed(t, log(), nil, 200, 100).Advice(), "The knee is at 200 B or beyond")
	assert.Contains(t, replayed(t, log(), nil, 99).Advice(), "serves nothing")
}

func TestRefusals(t *testing.T) {
	unsized := NewLog()
	unsized.scan(at(0, 0), "a", lake.UnknownBytes, "k=1")
	_, err := unsized.Survey(nil, nil)
	require.ErrorIs(t, err, ErrNoSizes)

	settings := Settings{Cluster: "bi", Every: day}
	_, err = surveyed(t, hourly("a", "", "", "", "a", "a"), nil).Replay(t.Context(), settings)
	require.ErrorIs(t, err, ErrTooShort)

	ended, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = surveyed(t, hourly("a", "a", "a", "a"), nil).Replay(ended, settings)
	require.ErrorIs(t, err, context.Canceled)
}

func TestSyntheticWorkload(t *testing.T) {
	workload := synthetic.Generate(synthetic.Shape{Seed: 3, Tables: 8, Days: 12, Noise: 0.15})
	for _, catalog := range []policy.Catalog{nil, workload.At(workload.Start.AddDate(1, 0, 0))} {
		log, read := NewLog(), int64(0)
		for _, query := range workload.Queries {
			if log.AddRead(query.Cluster, query.Time, query.Scans[0]); !query.Time.Before(workload.Start.AddDate(0, 0, 6)) {
				read += query.Scans[0].Bytes
			}
		}
		result := replayed(t, log, catalog, workload.DayBytes)
		point := result.Points[0]
		for _, outcome := range point.Outcomes {
			assert.Equal(t, read, outcome.Served+outcome.Fetched-outcome.Preloaded, "each byte comes from the cache or from the origin")
		}
		served := []int64{point.Of(Mean).Served, point.Of(Plan).Served, point.Of(Hindsight).Served}
		assert.True(t, slices.IsSorted(served), served)
		if catalog != nil {
			assert.Equal(t, servedByDailyPlans(t, workload, 6, 12), point.Of(Plan).Served)
		}
	}
}

// servedByDailyPlans is a plain replay, whose planner is never given a read from the future.
func servedByDailyPlans(t *testing.T, workload *synthetic.Workload, from, to int) (served int64) {
	history, tags, queries := policy.NewHistory(), map[policy.Key]policy.Held{}, workload.Queries
	for today := range to {
		now := workload.Start.AddDate(0, 0, today)
		if today >= from-1 {
			plan, err := history.Plan(policy.Request{Now: now, Tags: tags, Clusters: map[string]policy.Settings{"bi": {Budget: workload.DayBytes}}}, workload.At(now))
			require.NoError(t, err)
			for _, step := range plan.Steps {
				if delete(tags, step.Key); step.Action != policy.Untag {
					tags[step.Key] = policy.Held{Expires: step.Expires}
				}
			}
		}
		for ; len(queries) > 0 && queries[0].Time.Before(now.Add(day)); queries = queries[1:] {
			scan := queries[0].Scans[0]
			history.Add("bi", queries[0].Time, scan)
			for _, name := range scan.Partitions {
				if _, held := tags[policy.Key{Cluster: "bi", Partition: scan.Table.Partition(name)}]; held && today >= from {
					served += workload.Partitions[scan.Table][name].Bytes
				}
			}
		}
	}
	return served
}
