package store

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/thermocline/thermocline/internal/lake"
)

// maxNamesBytes bounds the names in one row of scans. TiDB's limit for a row is 6 MiB.
const maxNamesBytes = 512 << 10

// Outcome says what became of a query given to Record.
type Outcome int

const (
	// Counted means that the query was new.
	Counted Outcome = iota
	// Duplicate means that its cluster and id had been counted.
	Duplicate
	// TooOld means that queries of its time have been pruned, so it may have been counted.
	TooOld
)

// Record counts each query once, and adds the writes of the new ones to ReportedWrites.
func (tx *Tx) Record(ctx context.Context, queries []lake.Query) ([]Outcome, error) {
	ids := make([]any, len(queries))
	for i, query := range queries {
		ids[i] = key(query.ID)
	}
	counted := map[any]bool{} // both kinds of key
	for chunk := range slices.Chunk(ids, statementRows) {
		var queryKey, idKey string
		err := tx.each(ctx, `SELECT query_key, id_key FROM queries WHERE id_key IN `+placeholders(len(chunk)),
			chunk, []any{&queryKey, &idKey}, func() { counted[queryKey], counted[idKey] = true, true })
		if err != nil {
			return nil, err
		}
	}
	// Prune raises the mark before it deletes. Read in this order, a query is seen in one or the other.
	prunedBefore, _, err := tx.counter(ctx, prunedCounter)
	if err != nil {
		return nil, err
	}

	outcomes := make([]Outcome, len(queries))
	var queryRows, scanRows [][]any
	var writes []datedChange
	for i, query := range queries {
		// Two clusters may use one id. But where no cluster was named, it is the same query come another way.
		switch queryKey := key(query.Cluster, query.ID); {
		case counted[queryKey], counted[key(lake.DefaultCluster, query.ID)], query.Cluster == lake.DefaultCluster && counted[ids[i]]:
			outcomes[i] = Duplicate
		case query.Time.UnixMilli() < prunedBefore:
			outcomes[i] = TooOld
		default:
			counted[queryKey], counted[ids[i]] = true, true
			queryRows = append(queryRows, []any{queryKey, ids[i], query.Time})
			scanRows = appendScanRows(scanRows, query)
			writes = dated(writes, query.Time, query.Writes)
		}
	}
	if err := tx.insert(ctx, `INSERT INTO queries (query_key, id_key, at_ms)`, queryRows); err != nil {
		return nil, err
	}
	if err := tx.insert(ctx, `INSERT INTO scans`, scanRows); err != nil {
		return nil, err
	}
	return outcomes, tx.appendDated(ctx, ReportedWrites, writes)
}

func appendScanRows(rows [][]any, query lake.Query) [][]any {
	queryKey := key(query.Cluster, query.ID)
	for seq, scan := range splitScans(query.Scans) {
		rows = append(rows, []any{
			query.Time, queryKey, seq, query.Cluster, scan.Table.Database, scan.Table.Name,
			strings.Join(scan.Partitions, "\n"), strings.Join(scan.Columns, "\n"), scan.Bytes,
		})
	}
	return rows
}

// splitScans cuts a scan that is too long for a row. The parts share its bytes by their number of partitions.
func splitScans(scans []lake.Scan) []lake.Scan {
	var parts []lake.Scan
	for _, rest := range scans {
		for len(rest.Partitions) > 0 {
			count := 0
			for size := 0; count < len(rest.Partitions) && size < maxNamesBytes; count++ {
				size += len(rest.Partitions[count]) + 1
			}
			part := rest
			if count < len(rest.Partitions) && rest.Bytes != lake.UnknownBytes {
				part.Bytes = rest.Bytes / int64(len(rest.Partitions)) * int64(count)
				rest.Bytes -= part.Bytes
			}
			part.Partitions, rest.Partitions = rest.Partitions[:count], rest.Partitions[count:]
			parts = append(parts, part)
		}
	}
	return parts
}

// Scans visits, oldest first, the scans from one time up to but not including another. An empty
// cluster means all.
func (r Reader) Scans(ctx context.Context, cluster string, from, to time.Time, visit func(cluster string, at time.Time, scan lake.Scan)) error {
	condition, args := `at_ms >= ? AND at_ms < ?`, []any{from, to}
	if cluster != "" {
		condition, args = condition+` AND cluster_name = ?`, append(args, cluster)
	}
	return r.scansWhere(ctx, condition, args, visit)
}

func (r Reader) scansWhere(ctx context.Context, condition string, args []any, visit func(string, time.Time, lake.Scan)) error {
	statement := `SELECT at_ms, cluster_name, db_name, table_name, partition_names, column_names, bytes FROM scans WHERE ` + condition
	var (
		at                           time.Time
		scan                         lake.Scan
		cluster, partitions, columns string
	)
	targets := []any{timeColumn{&at}, &cluster, &scan.Table.Database, &scan.Table.Name, &partitions, &columns, &scan.Bytes}
	return r.each(ctx, statement+` ORDER BY at_ms`, args, targets, func() {
		scan.Partitions, scan.Columns = strings.Split(partitions, "\n"), nil
		if columns != "" {
			scan.Columns = strings.Split(columns, "\n")
		}
		visit(cluster, at, scan)
	})
}
