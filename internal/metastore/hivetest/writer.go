// Package hivetest lets tests act on a real Hive Metastore as its other users do, come between a
// client and it, and start one whose log they may damage.
package hivetest

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"net"
	"strings"
	"testing"

	"github.com/apache/thrift/lib/go/thrift"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/metastore/wire"
)

const (
	columns  = 10
	location = 2
)

// Writer is an engine with a database of its own, whose files are under Root. It is for one goroutine.
type Writer struct {
	Database, Root string

	t      testing.TB
	client *thrift.TStandardClient
}

// Fields makes a struct of ids and values in turn.
func Fields(idsAndValues ...any) (s wire.Struct) {
	for i := 0; i < len(idsAndValues); i += 2 {
		id, _ := idsAndValues[i].(int)
		s = append(s, wire.Field{ID: int16(id), Value: idsAndValues[i+1]})
	}
	return s
}

// NewWriter creates the database, and drops it after the test.
func NewWriter(t testing.TB, address string) *Writer {
	socket, err := net.Dial("tcp", strings.TrimPrefix(address, "thrift://"))
	require.NoError(t, err)
	protocol := thrift.NewTBinaryProtocolConf(thrift.NewTBufferedTransport(thrift.NewStreamTransportRW(socket), 1<<16), nil)
	w := &Writer{Database: "t_" + strings.ToLower(rand.Text()), t: t, client: thrift.NewTStandardClient(protocol, protocol)}
	w.Root = t.TempDir() + "/" + w.Database + ".db"
	w.Call("create_database", Fields(1, w.Database, 3, "file://"+w.Root))
	t.Cleanup(func() {
		_, _ = w.Try("drop_database", w.Database, false, true) // the test may have
		_ = socket.Close()
	})
	return w
}

// Try sends the arguments as fields 1, 2 and so on, and returns the result struct.
func (w *Writer) Try(method string, args ...any) (result wire.Struct, err error) {
	var request wire.Struct
	for i, arg := range args {
		request = append(request, Fields(i+1, arg)...)
	}
	if _, err = w.client.Call(context.Background(), method, &request, &result); err == nil && len(result) > 0 && result[0].ID != 0 {
		err = fmt.Errorf("%s: %v", method, result[0].Value)
	}
	return result, err
}

// Call must succeed, and returns the result if that is a struct.
func (w *Writer) Call(method string, args ...any) wire.Struct {
	w.t.Helper()
	result, err := w.Try(method, args...)
	require.NoError(w.t, err)
	return wire.Get[wire.Struct](result, 0)
}

// Folder is where a partition is first put.
func (w *Writer) Folder(partition lake.Partition) string {
	return strings.TrimSuffix(w.Root+"/"+partition.Table.Name+"/"+partition.Name, "/")
}

func (w *Writer) storage(partition lake.Partition) wire.Struct {
	var all []wire.Struct
	for i := range columns {
		all = append(all, Fields(1, fmt.Sprint("column_", i), 2, "string"))
	}
	const parquet = "org.apache.hadoop.hive.ql.io.parquet."
	return Fields(1, wire.ListOf(all...), location, "file://"+w.Folder(partition), 3, parquet+"MapredParquetInputFormat", 4, parquet+"MapredParquetOutputFormat",
		6, int32(-1), 7, Fields(2, parquet+"serde.ParquetHiveSerDe", 3, wire.MapOf(map[string]string{"serialization.format": "1", "of": "serde"})))
}

// Statistics are those of a partition with so many files.
func Statistics(files int) map[string]string {
	return map[string]string{"numFiles": fmt.Sprint(files), "totalSize": fmt.Sprint(files * 1000), "numRows": fmt.Sprint(files * 10)}
}

// NewTable describes an external table.
func (w *Writer) NewTable(name string, keys ...string) wire.Struct {
	var keyColumns []wire.Struct
	for _, key := range keys {
		keyColumns = append(keyColumns, Fields(1, key, 2, "string"))
	}
	parameters := Statistics(1)
	parameters["EXTERNAL"], parameters["DO_NOT_UPDATE_STATS"] = "TRUE", "true"
	return Fields(1, name, 2, w.Database, 3, "owner", 7, w.storage(lake.NewTable(w.Database, name).Partition("")),
		8, wire.ListOf(keyColumns...), 9, wire.MapOf(parameters), 12, "EXTERNAL_TABLE")
}

// Create makes such a table.
func (w *Writer) Create(name string, keys ...string) lake.Table {
	w.Call("create_table", w.NewTable(name, keys...))
	return lake.NewTable(w.Database, name)
}

// Values are those of a partition's name.
func (w *Writer) Values(name string) wire.List {
	_, values, err := lake.SplitPartitionName(name)
	require.NoError(w.t, err)
	return wire.ListOf(values...)
}

// Add makes partitions of one file, in one call.
func (w *Writer) Add(table lake.Table, names ...string) {
	var partitions []wire.Struct
	for _, name := range names {
		partitions = append(partitions, Fields(1, w.Values(name), 2, table.Database, 3, table.Name, 6, w.storage(table.Partition(name)), 7, wire.MapOf(Statistics(1))))
	}
	w.Call("add_partitions", wire.ListOf(partitions...))
}

// Entry is a partition, or a table, opened for editing.
type Entry struct {
	Parameters map[string]string
	Location   string
	// Storage and Fields hold the rest.
	Storage, Fields wire.Struct

	storageID, parametersID int16
}

// Struct is the entry as it is sent.
func (e Entry) Struct() wire.Struct {
	return e.Fields.With(e.storageID, e.Storage.With(location, e.Location)).With(e.parametersID, wire.MapOf(e.Parameters))
}

// Read returns the table itself for lake.Unpartitioned.
func (w *Writer) Read(partition lake.Partition) Entry {
	e, table := Entry{storageID: 6, parametersID: 7}, partition.Table
	if partition.Name == lake.Unpartitioned {
		e = Entry{storageID: 7, parametersID: 9, Fields: wire.Get[wire.Struct](w.Call("get_table_req", Fields(1, table.Database, 2, table.Name)), 1)}
	} else {
		e.Fields = w.Call("get_partition_by_name", table.Database, table.Name, partition.Name)
	}
	e.Storage, e.Parameters = wire.Get[wire.Struct](e.Fields, e.storageID), wire.StringMap(e.Fields, e.parametersID)
	e.Location = wire.Get[string](e.Storage, location)
	return e
}

// KeepStatistics is the context in which the metastore stores the statistics that it is sent.
func KeepStatistics() wire.Struct {
	return Fields(1, wire.MapOf(map[string]string{"DO_NOT_UPDATE_STATS": "true"}))
}

// Alter reads an entry and writes it back edited.
func (w *Writer) Alter(partition lake.Partition, edit func(*Entry)) {
	w.t.Helper()
	entry, method := w.Read(partition), "alter_partition_with_environment_context"
	if edit(&entry); partition.Name == lake.Unpartitioned {
		method = "alter_table_with_environment_context"
	}
	w.Call(method, partition.Table.Database, partition.Table.Name, entry.Struct(), KeepStatistics())
}

// Append is an edit that leaves so many files.
func Append(files int) func(*Entry) {
	return func(e *Entry) { maps.Copy(e.Parameters, Statistics(files)) }
}
