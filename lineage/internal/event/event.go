// Package event reads query events. It tells the formats apart by their fields.
package event

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/thermocline/thermocline/internal/lake"
)

const (
	// MaxSize is the largest event that is read, in bytes.
	MaxSize = 64 << 20
	// A write of more partitions than this is taken as one of the whole table.
	maxWrittenPartitions = 1000
	maxColumns           = 400
)

// ErrTooLarge is the refusal of an event past MaxSize.
var ErrTooLarge = errors.New("the event is larger than 64 MiB")

// document has the top-level fields of every format, so that the bytes are decoded once.
type document struct {
	ownEvent
	trinoEvent
	// The wrapper of Trino's Kafka listener.
	Payload  *trinoEvent       `json:"eventPayload"`
	Metadata map[string]string `json:"eventMetadata"`
}

// Parse reads one event. The cluster is for an event that names none. A query with no scans and no
// writes is a good event that does not touch the lake. Errors never quote the query's text.
func Parse(data []byte, cluster string) (query lake.Query, err error) {
	if len(data) > MaxSize {
		return query, ErrTooLarge
	}
	var doc document
	if err := json.Unmarshal(data, &doc); err != nil {
		return query, describeJSONError(err)
	}
	switch {
	case doc.Payload != nil:
		query, err = doc.Payload.query()
		for key, value := range doc.Metadata {
			if strings.EqualFold(key, "cluster") {
				query.Cluster = value
			}
		}
	case doc.trinoEvent.Metadata != nil:
		query, err = doc.trinoEvent.query()
	case doc.ID != "" || doc.Reads != nil || doc.Writes != nil:
		query, err = doc.ownEvent.query()
	default:
		err = errors.New(`not a query event: it has neither Trino's "metadata" nor our own "id" and "reads"`)
	}
	if err != nil {
		return lake.Query{}, err
	}
	if query.Cluster == "" {
		query.Cluster = cluster
	}
	query.Scans = mergeScans(query.Scans)
	return query, lake.CheckCluster(query.Cluster)
}

func describeJSONError(err error) error {
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("not JSON: %w, at byte %d", err, syntax.Offset)
	}
	mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err)
	if !ok {
		return err
	}
	wanted := map[reflect.Kind]string{
		reflect.String: "a string", reflect.Int64: "a whole number", reflect.Bool: "true or false", reflect.Slice: "an array",
	}[mismatch.Type.Kind()]
	if wanted == "" {
		wanted = "an object"
	}
	field := strings.NewReplacer("ownEvent.", "", "trinoEvent.", "").Replace(mismatch.Field)
	if field == "" {
		return fmt.Errorf("an event must be an object, not a JSON %.40s", mismatch.Value)
	}
	return fmt.Errorf("%q must be %s, not a JSON %.40s", field, wanted, mismatch.Value)
}

func parseTime(field, text string) (time.Time, error) {
	parsed, err := time.Parse(time.RFC3339, strings.ToUpper(text))
	if err != nil || parsed.Unix() <= 0 {
		return parsed, fmt.Errorf("%q must be a time with a zone, such as 2026-12-01T10:00:00Z, not %.40q", field, text)
	}
	return parsed.UTC(), nil
}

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
		err := checkText(name)
		if err == nil && name != lake.Unpartitioned && name != lake.UnknownPartitions {
			name, err = lake.CanonicalPartitionName(name)
		}
		if err != nil {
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
