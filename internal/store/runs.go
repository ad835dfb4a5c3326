package store

import (
	"context"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/thermocline/thermocline/internal/lake"
)

// maxRunStateBytes bounds a run's list of writes. A longer one is reported at once, and not kept.
const maxRunStateBytes = 1 << 20

// runState is stored.
type runState struct {
	Ended  bool       `json:"ended"`
	Writes []runWrite `json:"writes"`
}

type runWrite struct {
	Database   string   `json:"database"`
	Table      string   `json:"table"`
	Partitions []string `json:"partitions"`
}

// RecordRun takes one of several events about the same query, in any order and any number of times.
// The query reads each partition that any of them names once. It counts at the time of the latest,
// so that once it is pruned all of them are refused. Its writes join ReportedWrites when it has
// ended. The outcome is Counted if the event added a read or a write.
func (tx *Tx) RecordRun(ctx context.Context, query lake.Query, ended bool) (Outcome, error) {
	queryKey := key(query.Cluster, query.ID)
	// This locks the row, which SELECT cannot do in every dialect.
	const lock = `UPDATE queries SET at_ms = at_ms WHERE query_key = ?`
	known, err := tx.exec(ctx, lock, queryKey)
	if err != nil {
		return 0, err
	}
	at, state, before := query.Time, runState{}, tableParts{}
	if known == 0 {
		switch outcomes, err := tx.Record(ctx, []lake.Query{{ID: query.ID, Cluster: query.Cluster, Time: at}}); {
		case err != nil:
			return 0, err
		case outcomes[0] == Duplicate:
			// Another transaction has just added the run, or else it was counted under another cluster.
			if known, err := tx.exec(ctx, lock, queryKey); known == 0 {
				return Duplicate, err
			}
			return tx.RecordRun(ctx, query, ended)
		case outcomes[0] == TooOld:
			return TooOld, nil
		}
	} else if at, state, err = tx.readRun(ctx, queryKey, before); err != nil {
		return 0, err
	}

	after, next := maps.Clone(before), state.with(query.Writes, ended)
	for _, scan := range query.Scans {
		after.add(scan)
	}
	if query.Time.Before(at) {
		query.Time = at
	}
	query.Scans = after.sorted()
	encoded, err := json.Marshal(next)
	if len(encoded) > maxRunStateBytes {
		encoded, err = json.Marshal(runState{Ended: next.Ended})
		next.Ended = true
	}
	if err != nil {
		return 0, err
	}
	if _, err := tx.exec(ctx, `UPDATE queries SET at_ms = ?, run_state = ? WHERE query_key = ?`, query.Time, encoded, queryKey); err != nil {
		return 0, err
	}
	if _, err := tx.exec(ctx, `DELETE FROM scans WHERE at_ms = ? AND query_key = ?`, at, queryKey); err != nil {
		return 0, err
	}
	if err := tx.insert(ctx, `INSERT INTO scans`, appendScanRows(nil, query)); err != nil {
		return 0, err
	}
	due := next.reportedSince(state)
	if len(due) == 0 && reflect.DeepEqual(before, after) && reflect.DeepEqual(state.Writes, next.Writes) {
		return Duplicate, nil
	}
	return Counted, tx.appendDated(ctx, ReportedWrites, dated(nil, query.Time, due))
}

func (tx *Tx) readRun(ctx context.Context, queryKey string, scans tableParts) (at time.Time, state runState, err error) {
	var encoded []byte
	err = tx.each(ctx, `SELECT at_ms, run_state FROM queries WHERE query_key = ?`, []any{queryKey}, []any{timeColumn{&at}, &encoded}, func() {})
	if err == nil && len(encoded) > 0 {
		err = tx.named(json.Unmarshal(encoded, &state))
	}
	if err != nil {
		return at, state, err
	}
	err = tx.scansWhere(ctx, `at_ms = ? AND query_key = ?`, []any{at, queryKey}, func(_ string, _ time.Time, scan lake.Scan) {
		if part, split := scans[scan.Table]; split && scan.Bytes != lake.UnknownBytes {
			scan.Bytes += part.Bytes
		}
		scans.add(scan)
	})
	return at, state, err
}

// tableParts gathers what the events of one run say about each table.
type tableParts map[lake.Table]lake.Scan

// add lets named partitions replace unknown ones: they are the same scan, told in more detail. Each
// event gives the bytes so far.
func (t tableParts) add(scan lake.Scan) {
	if known, ok := t[scan.Table]; ok {
		scan.Partitions, scan.Bytes = slices.Concat(known.Partitions, scan.Partitions), max(known.Bytes, scan.Bytes)
	}
	scan.Partitions = slices.Compact(slices.Sorted(slices.Values(scan.Partitions)))
	if len(scan.Partitions) > 1 {
		scan.Partitions = slices.DeleteFunc(scan.Partitions, func(name string) bool { return name == lake.UnknownPartitions })
	}
	t[scan.Table] = scan
}

func (t tableParts) sorted() []lake.Scan {
	return slices.SortedFunc(maps.Values(t), func(a, b lake.Scan) int { return compareTables(a.Table, b.Table) })
}

func compareTables(a, b lake.Table) int { return a.Partition("").Compare(b.Partition("")) }

// with adds an event's writes. Named partitions replace a whole table only if they come with the end
// of the run, as its last word. Otherwise the whole table stands, since to miss a write is worse
// than to report too much.
func (s runState) with(changes []lake.Change, ended bool) runState {
	names := map[lake.Table][]string{}
	for _, change := range changes {
		names[change.Partition.Table] = append(names[change.Partition.Table], change.Partition.Name)
	}
	for _, write := range s.Writes {
		table := lake.Table{Database: write.Database, Name: write.Table}
		switch {
		case ended && !s.Ended && names[table] != nil && slices.Contains(write.Partitions, lake.UnknownPartitions):
		case s.Ended && !ended && slices.Contains(names[table], lake.UnknownPartitions): // the same two events, the other way round
			names[table] = write.Partitions
		default:
			names[table] = append(names[table], write.Partitions...)
		}
	}
	next := runState{Ended: s.Ended || ended}
	for _, table := range slices.SortedFunc(maps.Keys(names), compareTables) {
		partitions := slices.Compact(slices.Sorted(slices.Values(names[table])))
		if slices.Contains(partitions, lake.UnknownPartitions) {
			partitions = []string{lake.UnknownPartitions}
		}
		next.Writes = append(next.Writes, runWrite{table.Database, table.Name, partitions})
	}
	return next
}

// reportedSince returns the writes that are due, and were not in an earlier state.
func (s runState) reportedSince(earlier runState) []lake.Change {
	reported := map[lake.Partition]bool{}
	for _, change := range earlier.due() {
		reported[change.Partition] = true
	}
	return slices.DeleteFunc(s.due(), func(change lake.Change) bool {
		return reported[change.Partition] || reported[change.Partition.Table.Partition(lake.UnknownPartitions)]
	})
}

func (s runState) due() (changes []lake.Change) {
	if !s.Ended {
		return nil
	}
	for _, write := range s.Writes {
		for _, name := range write.Partitions {
			changes = append(changes, lake.Change{Kind: lake.Changed, Partition: lake.Table{Database: write.Database, Name: write.Table}.Partition(name)})
		}
	}
	return changes
}
