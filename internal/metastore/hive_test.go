//go:build e2e

package metastore

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/lab"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/metastore/transport"
	"github.com/thermocline/thermocline/internal/metastore/wire"
)

// hiveOwner changes the real metastore as an engine would.
type hiveOwner struct {
	t    *testing.T
	hive hive
	name string
	root string
}

func fields(idsAndValues ...any) (s wire.Struct) {
	for i := 0; i < len(idsAndValues); i += 2 {
		s = append(s, wire.Field{ID: int16(idsAndValues[i].(int)), Value: idsAndValues[i+1]})
	}
	return s
}

func (o hiveOwner) call(name string, args ...any) {
	_, err := o.hive.call(context.Background(), method{name: name}, args...)
	require.NoError(o.t, err)
}

func (o hiveOwner) database() string { return o.name }

func (o hiveOwner) storage(partition lake.Partition) wire.Struct {
	return fields(
		1, wire.ListOf(fields(1, "v", 2, "int")),
		storageLocation, strings.TrimSuffix(o.root+"/"+partition.Table.Name+"/"+partition.Name, "/"),
		storageInputFormat, "org.apache.hadoop.mapred.TextInputFormat", 4, "org.apache.hadoop.mapred.TextOutputFormat",
		6, int32(4), 7, fields(2, "org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe", 3, wire.MapOf(map[string]string{"field.delim": "|"})),
		8, wire.ListOf("v"), 10, wire.MapOf(map[string]string{"of": "storage"}),
	)
}

func (o hiveOwner) create(table lake.Table, format Format, keys ...string) {
	var columns []wire.Struct
	for _, key := range keys {
		columns = append(columns, fields(1, key, 2, "string"))
	}
	parameters := map[Format]map[string]string{
		Plain: {}, Iceberg: {"table_type": "ICEBERG"}, Delta: {"spark.sql.sources.provider": "DELTA"}, Hudi: {"spark.sql.sources.provider": "hudi"},
	}[format]
	parameters["EXTERNAL"], parameters["DO_NOT_UPDATE_STATS"] = "TRUE", "true"
	o.call("create_table", fields(tableName, table.Name, tableDatabase, table.Database, 3, "owner", 6, int32(77), tableStorage, o.storage(table.Partition("")),
		tablePartitionKeys, wire.ListOf(columns...), tableParameters, wire.MapOf(parameters), 12, "EXTERNAL_TABLE"))
}

func (o hiveOwner) read(partition lake.Partition) object {
	objects, _, err := o.hive.objects(context.Background(), partition.Table, []string{partition.Name})
	require.NoError(o.t, err)
	return objects[partition.Name]
}

func (o hiveOwner) alter(partition lake.Partition, edit func(parameters map[string]string)) {
	current, alter := o.read(partition), alterPartition
	if partition.Name == lake.Unpartitioned {
		alter = alterTable
	}
	parameters := wire.StringMap(current.fields, current.parameters)
	edit(parameters)
	o.call(alter.name, partition.Table.Database, partition.Table.Name, current.fields.With(current.parameters, wire.MapOf(parameters)), keepStatistics)
}

func (o hiveOwner) write(partition lake.Partition, bytes int) {
	if o.read(partition).fields != nil {
		o.alter(partition, func(parameters map[string]string) {
			parameters["totalSize"], parameters["numFiles"] = fmt.Sprint(bytes), "1"
		})
		return
	}
	_, values, err := lake.SplitPartitionName(partition.Name)
	require.NoError(o.t, err)
	o.call("add_partition", fields(partitionValues, wire.ListOf(values...), 2, partition.Table.Database, 3, partition.Table.Name, 5, int32(55),
		partitionStorage, o.storage(partition), partitionParameters, wire.MapOf(map[string]string{"totalSize": fmt.Sprint(bytes), "numFiles": "1"})))
}

func (o hiveOwner) drop(partition lake.Partition) {
	o.call("drop_partition_by_name", partition.Table.Database, partition.Table.Name, partition.Name, false)
}

func (o hiveOwner) dropTable(table lake.Table) {
	o.call("drop_table", table.Database, table.Name, false)
}

// openOwned makes a database of the test's own.
func openOwned(t *testing.T, address string, options Options) (Catalog, owner) {
	catalog, err := Open(address, nil, options)
	require.NoError(t, err)
	o := hiveOwner{t: t, hive: catalog.(hive), name: "t_" + strings.ToLower(rand.Text())}
	o.root = "file://" + t.TempDir() + "/" + o.name + ".db"
	o.call("create_database", fields(1, o.name, 3, o.root))
	t.Cleanup(func() { o.call("drop_database", o.name, false, true) })
	return catalog, o
}

// onEveryHive runs a test on each version of the metastore, side by side.
func onEveryHive(t *testing.T, test func(t *testing.T, open func(*testing.T) (Catalog, owner))) {
	lab.Up(t, "metastore3", "metastore4")
	for version, key := range map[string]string{"2": "METASTORE", "3": "METASTORE3", "4": "METASTORE4"} {
		t.Run("Hive "+version, func(t *testing.T) {
			t.Parallel()
			test(t, func(t *testing.T) (Catalog, owner) {
				return openOwned(t, lab.Setting(t, key), Options{Transport: transport.Options{User: "thermocline"}})
			})
		})
	}
}

func TestHiveConforms(t *testing.T) { onEveryHive(t, conform) }

// flatten lists a struct's values by path, whatever the order of its maps.
func flatten(into map[string]any, path string, value any) map[string]any {
	switch value := value.(type) {
	case wire.Struct:
		for _, field := range value {
			flatten(into, fmt.Sprint(path, ".", field.ID), field.Value)
		}
	case wire.List:
		for i, item := range value.Items {
			flatten(into, fmt.Sprint(path, "/", i), item)
		}
	case wire.Map:
		for i, key := range value.Keys {
			flatten(into, fmt.Sprint(path, "/", key), value.Values[i])
		}
	default:
		into[path] = value
	}
	return into
}

func TestHiveTagWriteChangesNothingElse(t *testing.T) { onEveryHive(t, tagWriteChangesNothingElse) }

func tagWriteChangesNothingElse(t *testing.T, open func(*testing.T) (Catalog, owner)) {
	catalog, anyOwner := open(t)
	o := anyOwner.(hiveOwner)
	for name, keys := range map[string][]string{"dt=1": {"dt"}, lake.Unpartitioned: nil} {
		partition := lake.NewTable(o.name, fmt.Sprint("keys", len(keys))).Partition(name)
		o.create(partition.Table, Plain, keys...)
		o.write(partition, 1)
		// Without file statistics, the metastore would list this file and rewrite them.
		require.NoError(t, os.WriteFile(strings.TrimPrefix(string(o.read(partition).location()), "file://")+"/data", []byte("1\n"), 0o600))
		o.alter(partition, func(parameters map[string]string) {
			clear(parameters)
			parameters["transient_lastDdlTime"], parameters["numRows"] = "1000000000", "10"
			parameters["COLUMN_STATS_ACCURATE"], parameters["vendor"] = `{"BASIC_STATS":"true"}`, "theirs"
		})
		before := o.read(partition)
		want := flatten(map[string]any{}, "", before.fields)
		want[fmt.Sprint(".", before.parameters, "/cache_tag")] = "bi"
		want[fmt.Sprint(".", before.parameters, "/cache_ttl")] = "bi=2026-12-28T00:00:00Z"

		_, err := catalog.EditTags(t.Context(), partition, func(tags lake.Tags) { tags["bi"] = expiry })
		require.NoError(t, err)
		assert.Equal(t, want, flatten(map[string]any{}, "", o.read(partition).fields))

		_, err = catalog.EditTags(t.Context(), partition, func(tags lake.Tags) { clear(tags) })
		require.NoError(t, err)
		assert.Equal(t, flatten(map[string]any{}, "", before.fields), flatten(map[string]any{}, "", o.read(partition).fields))
	}
}

func TestHiveFailsOverFromADeadServer(t *testing.T) {
	dead, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, dead.Close())
	catalog, err := Open("thrift://"+dead.Addr().String()+","+lab.Setting(t, "METASTORE"), nil, Options{})
	require.NoError(t, err)
	_, err = catalog.LastEventID(t.Context())
	require.NoError(t, err)

	require.NoError(t, catalog.(hive).idle[0].Close())
	_, err = catalog.LastEventID(t.Context())
	require.NoError(t, err, "a connection that died while idle is replaced")
	require.NoError(t, catalog.Close())
}
