package event

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/thermocline/thermocline/internal/lake"
)

const trinoUnpartitioned = "<UNPARTITIONED>"

// trinoEvent is the part of QueryCompletedEvent that we use. PrestoDB's has the same outline.
type trinoEvent struct {
	Metadata *struct {
		QueryID    string `json:"queryId"`
		QueryState string `json:"queryState"`
	} `json:"metadata"`
	Context struct {
		QueryType string `json:"queryType"`
	} `json:"context"`
	PrestoQueryType string `json:"queryType"`
	Statistics      struct {
		CompletedSplits whole `json:"completedSplits"`
		TotalBytes      whole `json:"totalBytes"`
	} `json:"statistics"`
	IO *struct {
		Inputs []trinoInput `json:"inputs"`
		Output *trinoOutput `json:"output"`
	} `json:"ioMetadata"`
	CreateTime jsontext.Value `json:"createTime"`
	EndTime    jsontext.Value `json:"endTime"`
}

type trinoInput struct {
	trinoTable
	// Columns are names in older versions, and objects with a name in newer ones.
	Columns []any  `json:"columns"`
	Bytes   *whole `json:"physicalInputBytes"`
	// Info has a shape of each connector's own choosing.
	Info jsontext.Value `json:"connectorInfo"`
}

type trinoOutput struct {
	trinoTable
	// Written is, for Hive, a JSON array of partition names inside a string.
	Written string `json:"connectorOutputMetadata"`
}

func (e trinoEvent) query(catalogs Catalogs) (query lake.Query, err error) {
	if e.Metadata == nil || e.Metadata.QueryID == "" {
		return query, errors.New(`"metadata.queryId" is missing`)
	}
	query.ID = e.Metadata.QueryID
	if e.IO == nil {
		if isSet(e.EndTime) {
			return query, errors.New(`"ioMetadata" is missing: the listener must not exclude it`)
		}
		return query, nil // the event for a query that has only been created
	}
	if !isSet(e.EndTime) {
		e.EndTime = e.CreateTime
	}
	if query.Time, err = parseInstant("endTime", e.EndTime); err != nil {
		return query, err
	}
	kind := cmp.Or(e.Context.QueryType, e.PrestoQueryType)
	// Where EXPLAIN ANALYZE has the type EXPLAIN too, the query's bytes tell them apart.
	onlyPlanned := kind == "EXPLAIN" && e.Statistics.TotalBytes == 0
	// A task that fails reports no bytes, though it has read some. Its splits show that it ran.
	ran := !onlyPlanned && (e.Metadata.QueryState != "FAILED" || e.Statistics.CompletedSplits > 0 || e.Statistics.TotalBytes > 0)
	for i, input := range e.IO.Inputs {
		scan, err := input.scan(catalogs)
		if err != nil {
			return query, fmt.Errorf("ioMetadata.inputs[%d]: %w", i, err)
		}
		if len(scan.Partitions) > 0 && (ran || scan.Bytes > 0) {
			query.Scans = append(query.Scans, scan)
		}
	}
	if e.IO.Output != nil && kind != "ANALYZE" && !onlyPlanned {
		if query.Writes, err = e.IO.Output.writes(catalogs, e.IO.Inputs); err != nil {
			return query, fmt.Errorf("ioMetadata.output: %w", err)
		}
	}
	return query, nil
}

// scan has no partitions if the input is no read of the lake.
func (input trinoInput) scan(catalogs Catalogs) (scan lake.Scan, err error) {
	info, ofLake := lakeInfo(input.Info)
	if input.isSystem(ofLake) || !input.inLake(catalogs, ofLake) {
		return scan, nil
	}
	if scan.Table, err = newTable(input.Schema, input.Table); err != nil {
		return scan, err
	}
	for _, column := range input.Columns {
		if object, ok := column.(map[string]any); ok {
			column = object["name"]
		}
		name, _ := column.(string)
		scan.Columns = append(scan.Columns, name)
	}
	scan.Bytes = input.Bytes.orUnknown()
	truncated, wholeList := info.Truncated != nil && *info.Truncated, info.Truncated != nil && !*info.Truncated
	switch {
	case slices.Contains(info.PartitionIDs, trinoUnpartitioned), info.PartitionIDs != nil && info.Partitioned != nil && !*info.Partitioned:
		scan.Partitions = []string{lake.Unpartitioned}
	case len(info.PartitionIDs) > 0 && !truncated:
		scan.Partitions, err = partitionNames(info.PartitionIDs)
	case scan.Bytes > 0, scan.Bytes == lake.UnknownBytes && !wholeList:
		// Trino lists nothing for a scan with no filter, for too many partitions, and for table formats.
		// PrestoDB gives no bytes, but its empty list does mean that no partition matched.
		scan.Partitions = []string{lake.UnknownPartitions}
	}
	return scan, err
}

func (output trinoOutput) writes(catalogs Catalogs, inputs []trinoInput) ([]lake.Change, error) {
	// The list is absent after a DELETE, cut when it is long, and something else for other connectors.
	var names []string
	ofLake := decode([]byte(output.Written), &names) == nil && names != nil
	if !ofLake {
		names = nil
	}
	// An output says little about its connector. A scan in the same catalog may say more.
	for _, input := range inputs {
		if strings.EqualFold(input.Catalog, output.Catalog) {
			_, scanOfLake := lakeInfo(input.Info)
			ofLake, output.Connector = ofLake || scanOfLake, cmp.Or(output.Connector, input.Connector)
		}
	}
	if !output.inLake(catalogs, ofLake) {
		return nil, nil
	}
	table, err := newTable(output.Schema, output.Table)
	if err != nil {
		return nil, err
	}
	names, _ = partitionNames(names) // Iceberg lists files, which leaves the whole table
	return writes(table, names), nil
}
