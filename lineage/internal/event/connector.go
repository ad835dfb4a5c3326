package event

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// lakeConnectors are the connectors of Trino and PrestoDB that keep their tables in a metastore.
var lakeConnectors = []string{"hive", "hive_hadoop2", "iceberg", "delta", "delta_lake", "hudi", "lakehouse"}

// trinoTable names a table in an input or an output.
type trinoTable struct {
	// Connector has been in the events since Trino 475.
	Connector string `json:"connectorName"`
	Catalog   string `json:"catalogName"`
	Schema    string `json:"schema"`
	Table     string `json:"table"`
}

// inLake goes by the best evidence there is: the operator's list, the connector's name, details
// that only a lake connector gives, and last a catalog that is named after such a connector.
func (t trinoTable) inLake(catalogs Catalogs, hasLakeDetails bool) bool {
	switch {
	case len(catalogs) > 0:
		return catalogs.has(t.Catalog)
	case t.Connector != "":
		return isLakeConnector(t.Connector)
	default:
		return hasLakeDetails || isLakeConnector(t.Catalog)
	}
}

func isLakeConnector(name string) bool {
	return slices.Contains(lakeConnectors, strings.ReplaceAll(strings.ToLower(name), "-", "_"))
}

// isSystem knows the tables that an engine makes up inside a lake catalog.
func (t trinoTable) isSystem(hasLakeDetails bool) bool {
	return strings.Contains(t.Table, "$") || t.Schema == "information_schema" || t.Schema == "system" && !hasLakeDetails
}

// connectorInfo holds the fields by which the lake connectors are known.
type connectorInfo struct {
	PartitionIDs []string `json:"partitionIds"` // Hive
	Truncated    *bool    `json:"truncated"`    // Hive in PrestoDB, and in Trino before 2022
	Partitioned  *bool    `json:"partitioned"`  // Hive, Delta, older Iceberg
	SnapshotID   present  `json:"snapshotId"`   // Iceberg
	BasePath     present  `json:"basePath"`     // Hudi
}

func lakeInfo(value jsontext.Value) (info connectorInfo, ofLake bool) {
	if !isSet(value) || decode(value, &info) != nil {
		return connectorInfo{}, false
	}
	return info, info.PartitionIDs != nil || info.Partitioned != nil || bool(info.SnapshotID || info.BasePath)
}
