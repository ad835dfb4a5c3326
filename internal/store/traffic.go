package store

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/thermocline/thermocline/internal/lake"
)

// trafficCounter is the lock under which sums are read and replaced. The dialects share no upsert.
const trafficCounter = "traffic"

// Served is what cache nodes saw of a partition.
type Served struct{ Listings, Bytes int64 }

// TrafficReport is what one node saw since its last report.
type TrafficReport struct {
	// Sender numbers its reports from 1, and sends the next only once the last is stored.
	Sender   string
	Sequence int64
	// Cluster is empty for a node that names none.
	Cluster    string
	Partitions map[lake.Partition]Served
	Totals     Totals
}

// Traffic is the sum of the reports on a partition for a cluster and an hour.
type Traffic struct {
	Hour      time.Time
	Cluster   string
	Partition lake.Partition
	Served
	// Minutes has bit N set if reads were reported in minute N.
	Minutes uint64
}

// AddTraffic counts at a time those reports that have not been counted.
func (tx *Tx) AddTraffic(ctx context.Context, at time.Time, reports []TrafficReport) error {
	if _, err := tx.add(ctx, trafficCounter, 1); err != nil {
		return err
	}
	reports, err := tx.markCounted(ctx, at, reports)
	if err != nil {
		return err
	}
	if err := tx.addTotals(ctx, at, reports); err != nil {
		return err
	}
	hour, sums := at.Truncate(time.Hour), map[string]Traffic{}
	for _, report := range reports {
		for partition, served := range report.Partitions {
			trafficKey := key(report.Cluster, partitionKey(partition))
			sum := sums[trafficKey].plus(Traffic{Served: served})
			if sum.Cluster, sum.Partition = report.Cluster, partition; served.Bytes > 0 {
				sum.Minutes = 1 << (at.Sub(hour) / time.Minute)
			}
			sums[trafficKey] = sum
		}
	}
	var rows [][]any
	for chunk := range slices.Chunk(slices.Sorted(maps.Keys(sums)), statementRows) {
		args := []any{hour}
		for _, trafficKey := range chunk {
			args = append(args, trafficKey)
		}
		var storedKey string
		var stored Traffic
		err := tx.each(ctx, `SELECT traffic_key, listings, minutes, bytes FROM traffic WHERE at_ms = ? AND traffic_key IN `+placeholders(len(chunk)),
			args, []any{&storedKey, &stored.Listings, &stored.Minutes, &stored.Bytes}, func() { sums[storedKey] = sums[storedKey].plus(stored) })
		if err != nil {
			return err
		}
		for _, trafficKey := range chunk {
			t := sums[trafficKey]
			rows = append(rows, []any{hour, trafficKey, t.Cluster, t.Partition.Table.Database, t.Partition.Table.Name, t.Partition.Name, t.Listings, t.Minutes, t.Bytes})
		}
	}
	return tx.insert(ctx, `REPLACE INTO traffic`, rows)
}

func (t Traffic) plus(other Traffic) Traffic {
	t.Listings, t.Bytes, t.Minutes = t.Listings+other.Listings, t.Bytes+other.Bytes, t.Minutes|other.Minutes
	return t
}

// markCounted returns the reports that are new.
func (tx *Tx) markCounted(ctx context.Context, at time.Time, reports []TrafficReport) (fresh []TrafficReport, err error) {
	var rows [][]any
	last := map[string]int64{}
	for chunk := range slices.Chunk(reports, statementRows) {
		var keys []any
		for _, report := range chunk {
			keys = append(keys, key(report.Sender))
		}
		var senderKey string
		var sequence int64
		err := tx.each(ctx, `SELECT sender_key, seq FROM traffic_senders WHERE sender_key IN `+placeholders(len(keys)),
			keys, []any{&senderKey, &sequence}, func() { last[senderKey] = max(last[senderKey], sequence) })
		if err != nil {
			return nil, err
		}
		for _, report := range chunk {
			if senderKey := key(report.Sender); report.Sequence > last[senderKey] {
				last[senderKey] = report.Sequence
				fresh, rows = append(fresh, report), append(rows, []any{senderKey, report.Sequence, at})
			}
		}
	}
	return fresh, tx.insert(ctx, `REPLACE INTO traffic_senders`, rows)
}

// Traffic visits, oldest first, the hours with reads that start from one time up to but not including
// another. An empty cluster means all, and the nodes that name none are always included.
func (r Reader) Traffic(ctx context.Context, cluster string, from, to time.Time, visit func(Traffic)) error {
	condition, args := `at_ms >= ? AND at_ms < ? AND bytes > 0`, []any{from, to}
	if cluster != "" {
		condition, args = condition+` AND (cluster_name = ? OR LENGTH(cluster_name) = 0)`, append(args, cluster)
	}
	var t Traffic
	return r.each(ctx, `SELECT at_ms, cluster_name, db_name, table_name, partition_name, listings, minutes, bytes FROM traffic WHERE `+condition+` ORDER BY at_ms`, args,
		[]any{timeColumn{&t.Hour}, &t.Cluster, &t.Partition.Table.Database, &t.Partition.Table.Name, &t.Partition.Name, &t.Listings, &t.Minutes, &t.Bytes},
		func() { visit(t) })
}

// HasUnnamedTraffic reports whether a node that names no cluster has reported in a span of time.
func (r Reader) HasUnnamedTraffic(ctx context.Context, from, to time.Time) (bool, error) {
	_, found, err := r.number(ctx, `SELECT at_ms FROM traffic WHERE at_ms >= ? AND at_ms < ? AND LENGTH(cluster_name) = 0 LIMIT 1`, from, to)
	return found, err
}

// ReadingClusters returns, sorted, the clusters that scans or traffic name in a span of time.
func (r Reader) ReadingClusters(ctx context.Context, from, to time.Time) (clusters []string, err error) {
	var cluster string
	err = r.each(ctx, `SELECT DISTINCT cluster_name FROM scans WHERE at_ms >= ? AND at_ms < ?
		UNION SELECT DISTINCT cluster_name FROM traffic WHERE at_ms >= ? AND at_ms < ? AND bytes > 0 AND LENGTH(cluster_name) > 0 ORDER BY 1`,
		[]any{from, to, from, to}, []any{&cluster}, func() { clusters = append(clusters, cluster) })
	return clusters, err
}
