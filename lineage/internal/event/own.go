package event

import (
	"errors"
	"fmt"

	"github.com/thermocline/thermocline/internal/lake"
)

// ownEvent is proto/event.schema.json.
type ownEvent struct {
	ID      string     `json:"id"`
	Time    string     `json:"time"`
	Cluster string     `json:"cluster"`
	Reads   []ownTable `json:"reads"`
	Writes  []ownTable `json:"writes"`
}

type ownTable struct {
	Database   string   `json:"database"`
	Table      string   `json:"table"`
	Partitions []string `json:"partitions"`
	Columns    []string `json:"columns"`
	Bytes      *whole   `json:"bytes"`
}

func parseOwn(data []byte) (query lake.Query, err error) {
	var e ownEvent
	if err := decode(data, &e); err != nil {
		return query, err
	}
	if e.ID == "" {
		return query, errors.New(`"id" is missing`)
	}
	if e.Reads == nil && e.Writes == nil {
		return query, errors.New(`"reads" is missing`)
	}
	query = lake.Query{ID: e.ID, Cluster: e.Cluster}
	if query.Time, err = parseTime("time", e.Time); err != nil {
		return query, err
	}
	for i, read := range e.Reads {
		scan, err := read.scan()
		if err != nil {
			return query, fmt.Errorf("reads[%d]: %w", i, err)
		}
		query.Scans = append(query.Scans, scan)
	}
	for i, write := range e.Writes {
		scan, err := write.scan()
		if err != nil {
			return query, fmt.Errorf("writes[%d]: %w", i, err)
		}
		if write.Partitions == nil {
			scan.Partitions = nil
		}
		query.Writes = append(query.Writes, writes(scan.Table, scan.Partitions)...)
	}
	return query, nil
}

func (t ownTable) scan() (scan lake.Scan, err error) {
	scan = lake.Scan{Bytes: t.Bytes.orUnknown(), Columns: t.Columns}
	if scan.Table, err = newTable(t.Database, t.Table); err != nil {
		return scan, err
	}
	if t.Bytes != nil && *t.Bytes < 0 {
		return scan, errors.New(`"bytes" is negative`)
	}
	switch {
	case t.Partitions == nil:
		scan.Partitions = []string{lake.Unpartitioned}
	case len(t.Partitions) == 0:
		scan.Partitions = []string{lake.UnknownPartitions}
	default:
		scan.Partitions, err = partitionNames(t.Partitions)
	}
	return scan, err
}
