package methods

import (
	"bytes"
	"context"
	"iter"

	"github.com/apache/thrift/lib/go/thrift"
	"github.com/zeebo/xxh3"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/metastore"
	"github.com/thermocline/thermocline/internal/metastore/wire"
	"github.com/thermocline/thermocline/metaproxy/internal/message"
)

// shape holds the field ids of a Table or a Partition; -1 is for a field that it lacks.
type shape struct{ values, database, table, storage, keys, parameters, catalog int16 }

var (
	tableShape     = &shape{values: -1, database: 2, table: 1, storage: 7, keys: 8, parameters: 9, catalog: 17}
	partitionShape = &shape{values: 1, database: 2, table: 3, storage: 6, keys: -1, parameters: 7, catalog: 9}
)

const storageLocation, storageInputFormat, tableType = 2, 3, 12

// Object is a table or partition in a reply.
type Object struct {
	Catalog string
	Table   lake.Table
	// Key stands for the partition among all tables, or for the table. See KeyOf.
	Key uint64
	// Location is absent for a table that has partition keys, since its data lies in its partitions.
	Location message.Value
	Tag, TTL []byte
	DDLTime  []byte
	// IsTable is set for a table, and IsPlain if that consists of the files in its folders.
	IsTable, IsPlain bool
	// IsManaged is set for a table whose files an engine deletes by itself when it is emptied.
	IsManaged bool
}

// Objects returns the tables or partitions in a reply, in order. They refer to its bytes.
func (m *Method) Objects(reply message.Message) []Object {
	if m.result.shape == nil || !reply.Succeeded() {
		return nil
	}
	return m.ObjectsOf(reply.Body().Field(m.result.path...).Items)
}

// ReturnsPartitions reports whether the result is partitions, with nothing around them.
func (m *Method) ReturnsPartitions() bool {
	return m.result.shape == partitionShape && len(m.result.path) == 1
}

// ObjectsOf is Objects for some items of a result.
func (m *Method) ObjectsOf(items iter.Seq[message.Value]) (objects []Object) {
	var (
		shape                   = m.result.shape
		last                    Object
		lastDatabase, lastTable []byte
	)
	for item := range items {
		var (
			object                   Object
			catalog, database, table []byte
			values                   message.Value
			partitioned              bool
		)
		for id, field := range item.Fields {
			switch id {
			case shape.values:
				values = field
			case shape.catalog:
				catalog = field.Text()
			case shape.database:
				database = field.Text()
			case shape.table:
				table = field.Text()
			case shape.storage:
				object.Location = field.Field(storageLocation)
			case shape.parameters:
				object.readParameters(field)
			case shape.keys:
				for range field.Items {
					partitioned = true
				}
			}
		}
		if object.Catalog, object.Table = last.Catalog, last.Table; string(catalog) != last.Catalog || !bytes.Equal(database, lastDatabase) || !bytes.Equal(table, lastTable) {
			object.Catalog, object.Table = string(catalog), tableNamed(database, table)
		}
		object.Key = TableKey(object.Table)
		for value := range values.Items {
			object.Key = xxh3.HashSeed(value.Text(), object.Key)
		}
		if shape == tableShape {
			object.IsTable, object.IsPlain = true, isPlain(item)
			object.IsManaged = string(item.Field(tableType).Text()) == "MANAGED_TABLE"
		}
		if partitioned {
			object.Location = message.Value{}
		}
		objects, last, lastDatabase, lastTable = append(objects, object), object, database, table
	}
	return objects
}

func (o *Object) readParameters(parameters message.Value) {
	for key, value := range parameters.Entries {
		switch string(key.Text()) {
		case lake.TagParameter:
			o.Tag = value.Text()
		case lake.TTLParameter:
			o.TTL = value.Text()
		case "transient_lastDdlTime":
			o.DDLTime = value.Text()
		}
	}
}

// TableKey is the Key of a table.
func TableKey(table lake.Table) uint64 {
	return xxh3.HashStringSeed(table.Name, xxh3.HashString(table.Database))
}

// KeyOf is the Key of a partition, or of its table if the name is not that of one partition.
func KeyOf(partition lake.Partition) uint64 {
	key := TableKey(partition.Table)
	_, values, _ := lake.SplitPartitionName(partition.Name)
	for _, value := range values {
		key = xxh3.HashStringSeed(value, key)
	}
	return key
}

// isPlain decodes only the fields that decide: the columns are most of a wide table.
func isPlain(table message.Value) bool {
	parameters := map[string]string{}
	for key, value := range table.Field(tableShape.parameters).Entries {
		parameters[string(key.Text())] = string(value.Text())
	}
	inputFormat := table.Field(tableShape.storage, storageInputFormat).Text()
	format := metastore.FormatOfTable(wire.Struct{
		{ID: tableShape.parameters, Value: wire.MapOf(parameters)},
		{ID: tableShape.storage, Value: wire.Struct{{ID: storageInputFormat, Value: string(inputFormat)}}},
	})
	// A storage handler, or a file of links, says for itself where the data is.
	return format == metastore.Plain && parameters["storage_handler"] == "" &&
		!bytes.Contains(inputFormat, []byte("Symlink")) && !bytes.Contains(table.Field(tableType).Text(), []byte("VIEW"))
}

// GetTable is a call for a table, which Hive 2.3 and later answer. The catalog is empty for the default one.
func GetTable(catalog string, table lake.Table) message.Message {
	const insertOnlyTables = int32(2)
	request := wire.Struct{
		{ID: 1, Value: table.Database}, {ID: 2, Value: table.Name},
		{ID: 3, Value: wire.Struct{{ID: 1, Value: wire.List{Type: thrift.I32, Items: []any{insertOnlyTables}}}}},
	}
	if catalog != "" {
		request = request.With(4, catalog)
	}
	return Encode(thrift.CALL, "get_table_req", wire.Struct{{ID: 1, Value: request}})
}

// Encode makes a message of a tree.
func Encode(kind thrift.TMessageType, name string, body wire.Struct) message.Message {
	buffer := thrift.NewTMemoryBuffer()
	_ = body.Write(context.Background(), thrift.NewTBinaryProtocolConf(buffer, nil)) // memory does not fail
	return message.New(kind, name, 0, buffer.Bytes())
}
