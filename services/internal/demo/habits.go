package demo

import (
	"math"
	"math/rand/v2"
	"time"

	"github.com/thermocline/thermocline/internal/lake"
)

const (
	// lakeDays of each table exist, and queries reach back over historyDays.
	lakeDays, historyDays = 40, 14
	queriesPerMinute      = 6
	analysts              = "adhoc"
)

// habit is how one cluster reads one table.
type habit struct {
	cluster string
	table   lake.Table
	share   float64
	// A query reads span days. The newest is yesterday, or older by a mean of reach days. No span
	// means no partitions.
	span  int
	reach float64
}

var (
	refunds   = lake.NewTable("sales", "refunds")
	pageViews = lake.NewTable("web", "page_views")
	sessions  = lake.NewTable("web", "sessions")
	clicks    = lake.NewTable("ads", "clicks")
	ledger    = lake.NewTable("finance", "ledger")
	features  = lake.NewTable("ml", "features")
	audit     = lake.NewTable("ops", "audit_log")

	// rowsOf sizes a table's partitions. All have the columns of orders.
	rowsOf = map[lake.Table]int{
		orders: 16_000, customers: 30_000, refunds: 4_000, pageViews: 24_000, sessions: 8_000,
		clicks: 12_000, ledger: 6_000, features: 10_000, audit: 3_000,
	}
	// The shares add up to one.
	habits = []habit{
		{cluster, orders, 0.22, 1, 0.5},
		{cluster, orders, 0.06, 7, 0},
		{cluster, customers, 0.12, 0, 0},
		{cluster, pageViews, 0.17, 1, 1.2},
		{cluster, sessions, 0.08, 2, 1},
		{cluster, refunds, 0.05, 1, 2},
		{cluster, ledger, 0.02, 1, 4},
		{cluster, clicks, 0.06, 1, 1.5},
		{analysts, orders, 0.06, 1, 4},
		{analysts, features, 0.10, 3, 1.5},
		{analysts, pageViews, 0.05, 1, 3},
		{analysts, audit, 0.01, 1, 6},
	}
)

// query is one habit's reading of the days from newest back.
type query struct {
	habit
	at     time.Time
	newest int
}

// nextQuery returns the one after a time. The afternoon is the busiest, and weekends are quieter.
// From turn on, those who read clicks look into a past campaign.
func nextQuery(random *rand.Rand, after, turn time.Time) query {
	hour := after.Sub(after.Truncate(day)).Hours()
	rate := queriesPerMinute * (1 + 0.45*math.Cos((hour-14)/24*2*math.Pi))
	if weekday := after.UTC().Weekday(); weekday == time.Saturday || weekday == time.Sunday {
		rate *= 0.8
	}
	q, lot := query{at: after.Add(time.Duration((0.5 + random.Float64()) / rate * float64(time.Minute)))}, random.Float64()
	for _, q.habit = range habits {
		if lot -= q.share; lot < 0 {
			break
		}
	}
	q.newest = min(1+int(random.ExpFloat64()*q.reach), lakeDays-historyDays-q.span)
	if q.table == clicks && q.at.After(turn) {
		q.span, q.newest = 3, 12
	}
	return q
}

// partitions are those that the query would read at a time.
func (q query) partitions(at time.Time) (partitions []lake.Partition) {
	if q.span == 0 {
		return []lake.Partition{q.table.Partition(lake.Unpartitioned)}
	}
	for i := range q.span {
		partitions = append(partitions, dated(q.table, at, q.newest+i))
	}
	return partitions
}

func (q query) names() (names []string) {
	for _, partition := range q.partitions(q.at) {
		names = append(names, partition.Name)
	}
	return names
}

func (q query) id() string { return q.at.Format(time.RFC3339Nano) }
