// Package synthetic generates seeded lakes and query logs, to test and measure the planner.
package synthetic

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/policy"
)

const (
	day = 24 * time.Hour
	// depth is how many daily partitions a table has before the first day of queries.
	depth = 60
	// Cluster runs all the queries.
	Cluster = "bi"
)

// Workload is a lake and the queries on it. Every query reads its partitions whole.
type Workload struct {
	Start time.Time
	// Partitions holds all that ever exist, by table and name.
	Partitions map[lake.Table]map[string]policy.Facts
	// Queries are oldest first.
	Queries []lake.Query
	// DayBytes is one day's partitions of every table, on average.
	DayBytes int64
}

// Shape says what to generate.
type Shape struct {
	Seed         uint64
	Tables, Days int
	// Noise is the standard deviation of the logarithm of a table's reads from day to day.
	Noise float64
	// Foreseeable keeps the last day free of what no earlier day hints at: a backfill, or a table's turning.
	Foreseeable bool
}

type generator struct {
	Shape
	*rand.Rand
	workload *Workload
}

// table is one table's partitions, by day since the start.
type table struct {
	name  lake.Table
	onDay func(day int) []string
	// rate is the queries of a habit on a working day.
	rate float64
}

// habit gives a day's queries: how many in proportion to the table's rate, and the days that they read.
type habit func(today int) (share float64, days []int)

// Generate mixes dashboards on yesterday, on the last seven days and on the same day last week; partitions
// that stay hot; analysts; weekends; weekly reports; backfills; and tables that turn hot or cold overnight.
// Sizes and rates are heavy-tailed.
func Generate(shape Shape) *Workload {
	random := rand.New(rand.NewPCG(shape.Seed, 0))
	start := time.Date(2026, time.October, 1+random.IntN(7), 0, 0, 0, 0, time.UTC)
	g := generator{Shape: shape, Rand: random, workload: &Workload{Start: start, Partitions: map[lake.Table]map[string]policy.Facts{}}}
	for i := range shape.Tables {
		g.addTable(lake.NewTable(fmt.Sprint("db", i%4), fmt.Sprint("t", i)))
	}
	slices.SortStableFunc(g.workload.Queries, func(a, b lake.Query) int { return a.Time.Compare(b.Time) })
	return g.workload
}

func (g generator) logNormal(median, sigma float64) float64 {
	return median * math.Exp(sigma*g.NormFloat64())
}

func (g generator) maySurprise(today int) bool { return !g.Foreseeable || today < g.Days-1 }

func (g generator) chance(p float64) bool { return g.Float64() < p }

func (g generator) date(day int) time.Time { return g.workload.Start.AddDate(0, 0, day) }

func span(from, to int) (days []int) {
	for day := from; day <= to; day++ {
		days = append(days, day)
	}
	return days
}

func (g generator) addTable(name lake.Table) {
	t := table{name: name, rate: min(g.logNormal(25, 1.1), 400), onDay: g.naming()}
	size, facts := g.logNormal(1<<30, 1.4), map[string]policy.Facts{}
	for day := -depth; day < g.Days; day++ {
		for _, partition := range t.onDay(day) {
			if _, exists := facts[partition]; !exists {
				facts[partition] = policy.Facts{
					Bytes: int64(g.logNormal(size, 0.25)) / int64(len(t.onDay(day))), Created: g.date(day + 1),
					Location: lake.Location("s3://lake/" + name.Database + ".db").Join(name.Name).Join(partition),
				}
			}
		}
	}
	g.workload.Partitions[name], g.workload.DayBytes = facts, g.workload.DayBytes+int64(size)

	habits, life := g.habits(), g.life()
	weekend := []float64{0.1, 0.3, 0.3, 0.6, 1, 1.5}[g.IntN(6)]
	for today := range g.Days {
		level := t.rate * life(today) * g.logNormal(1, g.Noise)
		if weekday := g.date(today).Weekday(); weekday == time.Saturday || weekday == time.Sunday {
			level *= weekend
		}
		for _, habit := range habits {
			share, _ := habit(today)
			for range g.poisson(level * share) {
				_, days := habit(today)
				g.query(t, g.date(today).Add(time.Duration(g.Int64N(int64(day)))), days)
			}
		}
		if g.chance(0.02) && g.maySurprise(today) {
			g.backfill(t, today)
		}
	}
}

// naming picks one of the usual ways to partition a table.
func (g generator) naming() func(day int) []string {
	dated := func(layout string, rests ...string) func(int) []string {
		names := map[int][]string{}
		return func(day int) []string {
			for _, rest := range rests[len(names[day]):] {
				names[day] = append(names[day], g.date(day).Format(layout)+rest)
			}
			return names[day]
		}
	}
	return []func(int) []string{
		dated("dt=2006-01-02", ""), dated("dt=2006-01-02", ""), dated("ds=20060102", ""), dated("year=2006/month=1/day=2", ""),
		dated("dt=2006-01-02", "/region=east", "/region=west", "/region=north"), dated("hour=2006-01-02", "-00", "-12"),
		func(day int) []string { return []string{fmt.Sprint("batch=", 7*(day+depth)+3)} },
		func(int) []string { return []string{lake.Unpartitioned} },
	}[g.IntN(8)]
}

func (g generator) habits() (habits []habit) {
	always := func(share float64, days func(today int) []int) habit {
		return func(today int) (float64, []int) { return share, days(today) }
	}
	fixedDay, fixedWidth, reportDay, reportDays := -20-g.IntN(30), g.IntN(2)*g.IntN(5), g.IntN(7), []int{7, 7, 14, 30}[g.IntN(4)]
	reportShare := g.logNormal(2, 0.6)
	for _, choice := range []struct {
		chance float64
		habit  habit
	}{
		{0.65, always(g.logNormal(1, 0.4), func(today int) []int { return []int{today - 1} })},
		{0.35, always(g.logNormal(0.5, 0.5), func(today int) []int { return span(today-7, today-1) })},
		{0.25, always(g.logNormal(0.7, 0.5), func(today int) []int { return []int{today - 1, today - 8} })},
		{0.20, always(g.logNormal(0.9, 0.6), func(int) []int { return span(fixedDay, fixedDay+fixedWidth) })},
		{0.80, always(g.logNormal(0.4, 0.5), func(today int) []int { return []int{today - 1 - min(int(g.ExpFloat64()*6), depth-1)} })},
		{0.20, func(today int) (float64, []int) {
			if today%7 != reportDay {
				return 0, nil
			}
			return reportShare, span(today-reportDays, today-1)
		}},
	} {
		if g.chance(choice.chance) {
			habits = append(habits, choice.habit)
		}
	}
	return habits
}

// life scales a table's reads by day. Some tables turn hot overnight, and some cold.
func (g generator) life() func(today int) float64 {
	turn, before, after := g.IntN(g.Days), 1.0, 1.0
	if g.chance(0.15) {
		before, after = 0.05*float64(g.IntN(2)), 3
	} else if g.chance(0.08) {
		after = 0
	}
	return func(today int) float64 {
		if today < turn || !g.maySurprise(turn) {
			return before
		}
		return after
	}
}

// backfill reads a stretch of partitions many times each, in an hour or throughout the day.
func (g generator) backfill(t table, today int) {
	newest, passes := today-1-g.IntN(20), 10+g.IntN(90)
	length := []time.Duration{time.Hour, day}[g.IntN(2)]
	start := g.date(today).Add(time.Duration(g.Float64() * float64(day-length)))
	for _, old := range span(newest-15-g.IntN(20), newest) {
		if t.onDay(old)[0] == lake.Unpartitioned {
			return
		}
		for range passes {
			g.query(t, start.Add(time.Duration(g.Int64N(int64(length)))), []int{old})
		}
	}
}

func (g generator) query(t table, at time.Time, days []int) {
	scan := lake.Scan{Table: t.name}
	for _, day := range days {
		scan.Partitions = append(scan.Partitions, t.onDay(day)...)
	}
	scan.Partitions = slices.Compact(scan.Partitions)
	for _, name := range scan.Partitions {
		scan.Bytes += g.workload.Partitions[t.name][name].Bytes
	}
	id := fmt.Sprint("q", len(g.workload.Queries))
	g.workload.Queries = append(g.workload.Queries, lake.Query{ID: id, Cluster: Cluster, Time: at, Scans: []lake.Scan{scan}})
}

func (g generator) poisson(mean float64) (count int) {
	for wait := g.ExpFloat64(); wait < mean; wait += g.ExpFloat64() {
		count++
	}
	return count
}

// History holds all the queries.
func (w *Workload) History() *policy.History {
	history := policy.NewHistory()
	for _, query := range w.Queries {
		history.Add(query.Cluster, query.Time, query.Scans[0])
	}
	return history
}

// At returns the catalog as it is at a time.
func (w *Workload) At(now time.Time) policy.Catalog { return catalog{w, now} }

type catalog struct {
	*Workload
	now time.Time
}

func (c catalog) Names(table lake.Table) ([]string, error) {
	existing, err := c.Describe(table, slices.Collect(maps.Keys(c.Partitions[table])))
	return slices.Sorted(maps.Keys(existing)), err
}

func (c catalog) Describe(table lake.Table, names []string) (map[string]policy.Facts, error) {
	found := map[string]policy.Facts{}
	for _, name := range names {
		if facts, exists := c.Partitions[table][name]; exists && !facts.Created.After(c.now) {
			found[name] = facts
		}
	}
	return found, nil
}

func (catalog) HeldShare(string, lake.Table, lake.Location, []string) float64 { return 1 }
