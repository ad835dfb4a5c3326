package store

import (
	"context"
	"time"
)

// Totals count what cache nodes did, whatever the partition.
type Totals struct {
	// Hits, Misses and Bypasses count GETs.
	Hits, Misses, Bypasses int64
	// ServedBytes went to clients. FetchedBytes came from origins, for loads too.
	ServedBytes, FetchedBytes int64
}

// Plus returns the sum.
func (t Totals) Plus(other Totals) Totals {
	return Totals{t.Hits + other.Hits, t.Misses + other.Misses, t.Bypasses + other.Bypasses, t.ServedBytes + other.ServedBytes, t.FetchedBytes + other.FetchedBytes}
}

// addTotals needs the lock of trafficCounter.
func (tx *Tx) addTotals(ctx context.Context, at time.Time, reports []TrafficReport) error {
	sums := map[string]Totals{}
	for _, report := range reports {
		if report.Totals != (Totals{}) {
			sums[report.Cluster] = sums[report.Cluster].Plus(report.Totals)
		}
	}
	for cluster, t := range sums {
		for _, step := range []time.Duration{time.Minute, time.Hour} {
			row := []any{t.Hits, t.Misses, t.Bypasses, t.ServedBytes, t.FetchedBytes, step.Milliseconds(), at.Truncate(step), cluster}
			matched, err := tx.exec(ctx, `UPDATE traffic_totals SET hits = hits + ?, misses = misses + ?, bypasses = bypasses + ?,
				served_bytes = served_bytes + ?, fetched_bytes = fetched_bytes + ? WHERE step_ms = ? AND at_ms = ? AND cluster_name = ?`, row...)
			if err == nil && matched == 0 {
				err = tx.insert(ctx, `INSERT INTO traffic_totals (hits, misses, bypasses, served_bytes, fetched_bytes, step_ms, at_ms, cluster_name)`, [][]any{row})
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// TotalsOverTime sums the reports in each of so many steps, which are whole minutes, from a multiple of
// the step. An empty cluster means all, and the nodes that name none are always included.
func (r Reader) TotalsOverTime(ctx context.Context, cluster string, from time.Time, step time.Duration, steps int) ([]Totals, error) {
	stored := time.Minute
	if step%time.Hour == 0 {
		stored = time.Hour
	}
	condition, args := `step_ms = ? AND at_ms >= ? AND at_ms < ?`, []any{stored.Milliseconds(), from, from.Add(time.Duration(steps) * step)}
	if cluster != "" {
		condition, args = condition+` AND (cluster_name = ? OR LENGTH(cluster_name) = 0)`, append(args, cluster)
	}
	var (
		at time.Time
		t  Totals
	)
	sums := make([]Totals, steps)
	return sums, r.each(ctx, `SELECT at_ms, hits, misses, bypasses, served_bytes, fetched_bytes FROM traffic_totals WHERE `+condition, args,
		[]any{timeColumn{&at}, &t.Hits, &t.Misses, &t.Bypasses, &t.ServedBytes, &t.FetchedBytes}, func() {
			i := at.Sub(from) / step
			sums[i] = sums[i].Plus(t)
		})
}

// CountReadRows counts the rows of scans and traffic in a span of time, from the indexes alone. Once
// the span is over, the count changes whenever its reads do.
func (r Reader) CountReadRows(ctx context.Context, from, to time.Time) (int64, error) {
	rows, _, err := r.number(ctx, `SELECT (SELECT COUNT(*) FROM scans WHERE at_ms >= ? AND at_ms < ?) + (SELECT COUNT(*) FROM traffic WHERE at_ms >= ? AND at_ms < ?)`,
		from, to, from, to)
	return rows, err
}
