package event

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/thermocline/thermocline/internal/lake"
)

const (
	// A write of more partitions than this is taken as one of the whole table.
	maxWrittenPartitions = 1000
	maxColumns           = 400
)

func newTable(database, name string) (lake.Table, error) {
	table := lake.NewTable(database, name)
	if database == "" || name == "" || max(len(table.Database), len(table.Name)) > lake.MaxNameLen {
		return table, fmt.Errorf("a database and a table are needed, of at most %d bytes each: got %.60q and %.60q", lake.MaxNameLen, database, name)
	}
	return table, checkText(table.String())
}

// checkText finds the mark that the JSON decoder leaves for bytes that are not UTF-8.
func checkText(name string) error {
	if strings.ContainsRune(name, utf8.RuneError) {
		return fmt.Errorf("the name %.100q is not UTF-8", name)
	}
	return nil
}

// partitionNames spells the names as the metastore does.
func partitionNames(names []string) ([]string, error) {
	canonical := make([]string, len(names))
	for i, name := range names {
		var err error
		if name != lake.Unpartitioned && name != lake.UnknownPartitions {
			name, err = lake.CanonicalPartitionName(name)
		}
		if err = cmp.Or(err, checkText(name)); err != nil {
			return nil, err
		}
		canonical[i] = name
	}
	return canonical, nil
}

// writes takes no names to mean the whole table.
func writes(table lake.Table, names []string) (changes []lake.Change) {
	if len(names) == 0 || len(names) > maxWrittenPartitions {
		names = []string{lake.UnknownPartitions}
	}
	for _, name := range distinct(names) {
		changes = append(changes, lake.Change{Kind: lake.Changed, Partition: table.Partition(name)})
	}
	return changes
}

// mergeScans leaves at most one scan of named partitions and one of unknown ones for each table, so
// that a self-join is one access.
func mergeScans(scans []lake.Scan) (merged []lake.Scan) {
	type kind struct {
		table   lake.Table
		unknown bool
	}
	index := map[kind]int{}
	for _, scan := range scans {
		k := kind{scan.Table, slices.Contains(scan.Partitions, lake.UnknownPartitions)}
		if k.unknown {
			scan.Partitions = []string{lake.UnknownPartitions}
		}
		i, seen := index[k]
		if !seen {
			index[k], merged = len(merged), append(merged, scan)
			continue
		}
		into := &merged[i]
		into.Partitions, into.Columns = append(into.Partitions, scan.Partitions...), append(into.Columns, scan.Columns...)
		if sum := into.Bytes + scan.Bytes; min(into.Bytes, scan.Bytes, sum) >= 0 {
			into.Bytes = sum
		} else {
			into.Bytes = lake.UnknownBytes
		}
	}
	for i := range merged {
		merged[i].Partitions, merged[i].Columns = distinct(merged[i].Partitions), storableColumns(merged[i].Columns)
	}
	return merged
}

// storableColumns gives up on a list that is too long or odd to keep: the scan then names no columns.
func storableColumns(columns []string) []string {
	for i, column := range columns {
		if column == "" || len(column) > lake.MaxNameLen || strings.Contains(column, "\n") {
			return nil
		}
		columns[i] = strings.ToLower(column)
	}
	if columns = distinct(columns); len(columns) == 0 || len(columns) > maxColumns {
		return nil
	}
	return columns
}

func distinct(names []string) []string {
	slices.Sort(names)
	return slices.Compact(names)
}
