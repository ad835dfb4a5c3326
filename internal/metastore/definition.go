package metastore

import (
	"context"
	"encoding/base64"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/metastore/wire"
)

// Relation is what a name in the catalog stands for.
type Relation int

const (
	// OtherRelation is none of those below, such as a materialized view.
	OtherRelation Relation = iota
	// StoredTable has its rows at the locations that the catalog names.
	StoredTable
	// IndirectTable finds its rows by means that the catalog does not record: symlink files, partition
	// projection or a storage handler.
	IndirectTable
	// EngineView is in the SQL of Trino or Presto, and HiveView in that of Hive or Spark.
	EngineView
	HiveView
)

// Definition describes a table or a view.
type Definition struct {
	Relation Relation
	Format   Format
	// SQL is a view's. An engine's view has the Catalog and the Schema of the tables in it that name none.
	SQL, Catalog, Schema string
}

func (h hive) Definition(ctx context.Context, name lake.Table) (Definition, error) {
	table, err := h.table(ctx, name)
	if err != nil {
		return Definition{}, err
	}
	if table == nil {
		return Definition{}, fmt.Errorf("%s: %w", name, ErrNotFound)
	}
	return definitionOf(table), nil
}

func definitionOf(table wire.Struct) Definition {
	switch wire.Get[string](table, tableType) {
	case "VIRTUAL_VIEW":
		return definitionOfView(table)
	case "MANAGED_TABLE", "EXTERNAL_TABLE":
		parameters := wire.StringMap(table, tableParameters)
		definition := Definition{Relation: StoredTable, Format: formatOfTable(table)}
		if strings.Contains(wire.Get[string](wire.Get[wire.Struct](table, tableStorage), storageInputFormat), "Symlink") ||
			strings.EqualFold(parameters["projection.enabled"], "true") || parameters["storage_handler"] != "" {
			definition.Relation = IndirectTable
		}
		return definition
	}
	return Definition{}
}

// definitionOfView unpacks what the engines store: Base64 of JSON, in a comment.
func definitionOfView(view wire.Struct) Definition {
	original := wire.Get[string](view, tableViewOriginal)
	if !strings.EqualFold(wire.StringMap(view, tableParameters)["presto_view"], "true") {
		if expanded := wire.Get[string](view, tableViewExpanded); expanded != "" {
			return Definition{Relation: HiveView, SQL: expanded}
		}
		return Definition{}
	}
	encoded, isView := strings.CutPrefix(original, "/* Presto View: ")
	text, err := base64.StdEncoding.DecodeString(strings.TrimSuffix(encoded, " */"))
	if sql := gjson.GetBytes(text, "originalSql").Str; isView && err == nil && sql != "" {
		return Definition{Relation: EngineView, SQL: sql, Catalog: gjson.GetBytes(text, "catalog").Str, Schema: gjson.GetBytes(text, "schema").Str}
	}
	return Definition{}
}
