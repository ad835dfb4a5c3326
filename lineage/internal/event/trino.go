package event

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/thermocline/thermocline/internal/lake"
)

const trinoUnpartitioned = "<UNPARTITIONED>"

// trinoEvent is the part of Trino's QueryCompletedEvent that we use.
type trinoEvent struct {
	Metadata *struct {
		QueryID    string `json:"queryId"`
		QueryState string `json:"queryState"`
	} `json:"metadata"`
	Context struct {
		QueryType string `json:"queryType"`
	} `json:"context"`
	Statistics struct {
		CompletedSplits int64 `json:"completedSplits"`
	} `json:"statistics"`
	IO *struct {
		Inputs []trinoInput `json:"inputs"`
		Output *trinoOutput `json:"output"`
	} `json:"ioMetadata"`
	CreateTime string `json:"createTime"`
	EndTime    string `json:"endTime"`
}

type trinoInput struct {
	Schema  string        `json:"schema"`
	Table   string        `json:"table"`
	Columns []trinoColumn `json:"columns"`
	Bytes   *int64        `json:"physicalInputBytes"`
	// Info has a shape of each connector's own choosing.
	Info json.RawMessage `json:"connectorInfo"`
}

// connectorInfo holds the fields by which the lake connectors are known.
type connectorInfo struct {
	PartitionIDs []string `json:"partitionIds"` // Hive
	Truncated    bool     `json:"truncated"`    // Hive, before 2022
	Partitioned  *bool    `json:"partitioned"`  // Hive, Delta, older Iceberg
	SnapshotID   *int64   `json:"snapshotId"`   // Iceberg
	BasePath     string   `json:"basePath"`     // Hudi
}

// trinoColumn is a name in older versions, and an object with a name in newer ones.
type trinoColumn struct{ Name string }

func (c *trinoColumn) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		return json.Unmarshal(data, &c.Name)
	}
	return json.Unmarshal(data, (*struct{ Name string })(c))
}

type trinoOutput struct {
	Schema string `json:"schema"`
	Table  string `json:"table"`
	// Written is, for Hive, a JSON array of partition names inside a string.
	Written string `json:"connectorOutputMetadata"`
}

func (e trinoEvent) query() (query lake.Query, err error) {
	if e.Metadata == nil || e.Metadata.QueryID == "" {
		return query, errors.New(`"metadata.queryId" is missing`)
	}
	query.ID = e.Metadata.QueryID
	if e.IO == nil {
		if e.EndTime != "" {
			return query, errors.New(`"ioMetadata" is missing: the listener must not exclude it`)
		}
		return query, nil // the event for a query that has only been created
	}
	if query.Time, err = parseTime("endTime", cmp.Or(e.EndTime, e.CreateTime)); err != nil {
		return query, err
	}
	// A task that fails reports no bytes, though it has read some. Its splits show that it ran.
	ran := e.Metadata.QueryState != "FAILED" || e.Statistics.CompletedSplits > 0
	for i, input := range e.IO.Inputs {
		scan, err := input.scan()
		if err != nil {
			return query, fmt.Errorf("ioMetadata.inputs[%d]: %w", i, err)
		}
		if len(scan.Partitions) > 0 && (ran || scan.Bytes > 0) && (e.Context.QueryType != "EXPLAIN" || scan.Bytes > 0) {
			query.Scans = append(query.Scans, scan)
		}
	}
	if e.IO.Output != nil && e.Context.QueryType != "ANALYZE" && e.Context.QueryType != "EXPLAIN" {
		if query.Writes, err = e.IO.Output.writes(); err != nil {
			return query, fmt.Errorf("ioMetadata.output: %w", err)
		}
	}
	return query, nil
}

// scan has no partitions if the input is no read of the lake.
func (input trinoInput) scan() (scan lake.Scan, err error) {
	var info connectorInfo
	if json.Unmarshal(input.Info, &info) != nil || strings.Contains(input.Table, "$") ||
		info.PartitionIDs == nil && info.Partitioned == nil && info.SnapshotID == nil && info.BasePath == "" {
		return scan, nil //nolint:nilerr // another connector's table, or a system table
	}
	if scan.Table, err = newTable(input.Schema, input.Table); err != nil {
		return scan, err
	}
	for _, column := range input.Columns {
		scan.Columns = append(scan.Columns, column.Name)
	}
	if scan.Bytes = lake.UnknownBytes; input.Bytes != nil && *input.Bytes >= 0 {
		scan.Bytes = *input.Bytes
	}
	switch {
	case slices.Contains(info.PartitionIDs, trinoUnpartitioned), info.PartitionIDs != nil && info.Partitioned != nil && !*info.Partitioned:
		scan.Partitions = []string{lake.Unpartitioned}
	case len(info.PartitionIDs) > 0 && !info.Truncated:
		scan.Partitions, err = partitionNames(info.PartitionIDs)
	case scan.Bytes != 0:
		// Trino lists nothing for a scan with no filter, for too many partitions, and for table formats.
		scan.Partitions = []string{lake.UnknownPartitions}
	}
	return scan, err
}

func (output trinoOutput) writes() ([]lake.Change, error) {
	table, err := newTable(output.Schema, output.Table)
	if err != nil {
		return nil, err
	}
	// The list is absent after a DELETE, cut when it is long, and something else for other connectors.
	var names []string
	if json.Unmarshal([]byte(output.Written), &names) != nil {
		names = nil
	}
	names, _ = partitionNames(names)
	return writes(table, names), nil
}
