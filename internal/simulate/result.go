package simulate

import (
	"slices"
	"time"
)

// kneeShare of the most that the plan serves with any budget is what it serves at the knee.
const kneeShare = 0.9

// Result is one cluster's replay.
type Result struct {
	Cluster    string
	WarmUpDays int
	// Bytes count from From up to To.
	From, To time.Time
	// Read is what the queries read, and so what the origin gives without a cache.
	Read int64
	// Unplanned is the part of Read that lay in partitions newer than the last plan.
	Unplanned int64
	// Points are by rising budget.
	Points []Point
}

// Point is what each strategy does with one budget.
type Point struct {
	Budget   int64
	Outcomes []Outcome
}

// Outcome counts the bytes that one cache moved.
type Outcome struct {
	Strategy Strategy
	// Served went from the cache to queries.
	Served int64
	// Fetched came from the origin: the misses, and the Preloaded bytes.
	Fetched, Preloaded int64
}

// Of returns a strategy's outcome.
func (p Point) Of(strategy Strategy) Outcome { return p.Outcomes[slices.Index(Strategies, strategy)] }

// Share relates bytes to all that was read.
func (r Result) Share(bytes int64) float64 { return float64(bytes) / float64(r.Read) }

// Knee returns the smallest budget past which more disk gives the plan little.
func (r Result) Knee() Point {
	var most int64
	for _, point := range r.Points {
		most = max(most, point.Of(Plan).Served)
	}
	return r.Points[slices.IndexFunc(r.Points, func(p Point) bool { return float64(p.Of(Plan).Served) >= kneeShare*float64(most) })]
}
