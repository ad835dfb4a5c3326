package metastore

import (
	"encoding/base64"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/thermocline/thermocline/internal/metastore/wire"
)

func TestDefinitionTellsTablesAndViewsApart(t *testing.T) {
	packed := base64.StdEncoding.EncodeToString([]byte(`{"originalSql":"SELECT\n 1","catalog":"hive","schema":"sales"}`))
	ofEngine := map[string]string{"presto_view": "true"}
	for name, c := range map[string]struct {
		kind, input, original, expanded string
		parameters                      map[string]string
		want                            Definition
	}{
		"a table":                   {kind: "MANAGED_TABLE", want: Definition{Relation: StoredTable}},
		"an Iceberg table":          {kind: "EXTERNAL_TABLE", parameters: map[string]string{"table_type": "ICEBERG"}, want: Definition{Relation: StoredTable, Format: Iceberg}},
		"symlinks":                  {kind: "EXTERNAL_TABLE", input: "org.apache.hadoop.hive.ql.io.SymlinkTextInputFormat", want: Definition{Relation: IndirectTable}},
		"projected partitions":      {kind: "EXTERNAL_TABLE", parameters: map[string]string{"projection.enabled": "TRUE"}, want: Definition{Relation: IndirectTable}},
		"a storage handler":         {kind: "EXTERNAL_TABLE", parameters: map[string]string{"storage_handler": "HBase"}, want: Definition{Relation: IndirectTable}},
		"Trino's view":              {kind: "VIRTUAL_VIEW", parameters: ofEngine, original: "/* Presto View: " + packed + " */", want: Definition{Relation: EngineView, SQL: "SELECT\n 1", Catalog: "hive", Schema: "sales"}},
		"Trino's materialized view": {kind: "VIRTUAL_VIEW", parameters: ofEngine, original: "/* Presto Materialized View: " + packed + " */"},
		"a view cut short":          {kind: "VIRTUAL_VIEW", parameters: ofEngine, original: "/* Presto View: " + packed[:len(packed)-3]},
		"Hive's view":               {kind: "VIRTUAL_VIEW", original: "select a", expanded: "select `a`", want: Definition{Relation: HiveView, SQL: "select `a`"}},
		"Hive's materialized view":  {kind: "MATERIALIZED_VIEW", expanded: "select `a`"},
	} {
		assert.Equal(t, c.want, definitionOf(wire.Struct{
			{ID: tableType, Value: c.kind}, {ID: tableViewOriginal, Value: c.original}, {ID: tableViewExpanded, Value: c.expanded},
			{ID: tableParameters, Value: wire.MapOf(c.parameters)}, {ID: tableStorage, Value: wire.Struct{{ID: storageInputFormat, Value: c.input}}},
		}), name)
	}
}
