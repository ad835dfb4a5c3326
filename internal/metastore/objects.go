package metastore

import (
	"strconv"
	"strings"
	"time"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/metastore/wire"
)

// object is a Hive Table or Partition, which hold the same things under different field ids.
type object struct {
	fields                          wire.Struct
	createTime, storage, parameters int16
}

func tableObject(fields wire.Struct) object {
	return object{fields: fields, createTime: tableCreateTime, storage: tableStorage, parameters: tableParameters}
}

func partitionObject(fields wire.Struct) object {
	return object{fields: fields, createTime: partitionCreateTime, storage: partitionStorage, parameters: partitionParameters}
}

// location is empty for a view.
func (o object) location() lake.Location {
	location, _ := lake.ParseLocation(wire.Get[string](wire.Get[wire.Struct](o.fields, o.storage), storageLocation))
	return location
}

func (o object) tags() lake.Tags {
	parameters := wire.StringMap(o.fields, o.parameters)
	return lake.ParseTags(strings.Clone(parameters[lake.TagParameter]), strings.Clone(parameters[lake.TTLParameter]))
}

func (o object) otherParameters() map[string]string {
	parameters := wire.StringMap(o.fields, o.parameters)
	delete(parameters, lake.TagParameter)
	delete(parameters, lake.TTLParameter)
	return parameters
}

// withTags changes our two parameters and nothing else.
func (o object) withTags(tags lake.Tags) object {
	parameters := o.otherParameters()
	tag, ttl := tags.Parameters()
	if tag != "" {
		parameters[lake.TagParameter] = tag
	}
	if ttl != "" {
		parameters[lake.TTLParameter] = ttl
	}
	o.fields = o.fields.With(o.parameters, wire.MapOf(parameters))
	return o
}

// layout is what a table says of all its partitions.
type layout struct {
	format Format
	folder lake.Location
}

func (l layout) hudi() lake.Location {
	if l.format != Hudi {
		return ""
	}
	return l.folder
}

func (o object) describe(table layout) Partition {
	bytes, err := strconv.ParseInt(wire.StringMap(o.fields, o.parameters)["totalSize"], 10, 64)
	if err != nil || bytes < 0 {
		bytes = lake.UnknownBytes
	}
	created := time.Unix(int64(wire.Get[int32](o.fields, o.createTime)), 0).UTC()
	return Partition{Location: o.location(), Tags: o.tags(), Bytes: bytes, Created: created, Format: table.format, Hudi: table.hudi()}
}

func nameOfTable(table wire.Struct) lake.Table {
	return lake.NewTable(strings.Clone(wire.Get[string](table, tableDatabase)), strings.Clone(wire.Get[string](table, tableName)))
}

func keysOfTable(table wire.Struct) (keys []string) {
	for _, column := range wire.Items[wire.Struct](table, tablePartitionKeys) {
		keys = append(keys, wire.Get[string](column, fieldSchemaName))
	}
	return keys
}

// nameOfPartition fails if the partition does not have one value for each key.
func nameOfPartition(keys []string, partition wire.Struct) (name string, ok bool) {
	values := wire.Items[string](partition, partitionValues)
	if len(values) != len(keys) || len(keys) == 0 {
		return "", false
	}
	return lake.PartitionName(keys, values), true
}

func formatOfTable(table wire.Struct) Format {
	parameters := wire.StringMap(table, tableParameters)
	inputFormat := wire.Get[string](wire.Get[wire.Struct](table, tableStorage), storageInputFormat)
	signs := strings.ToLower(strings.Join([]string{
		parameters["table_type"], parameters["spark.sql.sources.provider"], parameters["storage_handler"], inputFormat,
	}, " "))
	switch {
	case strings.Contains(signs, "iceberg"):
		return Iceberg
	case strings.Contains(signs, "delta"):
		return Delta
	case strings.Contains(signs, "hudi"), strings.Contains(signs, "hoodie"):
		return Hudi
	case strings.EqualFold(parameters["transactional"], "true"):
		return Transactional
	default:
		return Plain
	}
}
