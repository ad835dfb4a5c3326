//go:build e2e

package metaproxy_test

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/await"
	"github.com/thermocline/thermocline/internal/lab"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/metastore/wire"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/metaproxy"
)

// realLake is a proxy to a real metastore, with a node for a folder.
type realLake struct {
	*proxy
	database, folder string
}

func startRealLake(t *testing.T, address string, adjust ...func(*metaproxy.Config)) realLake {
	l := realLake{database: "proxy_" + strings.ToLower(rand.Text()[:8]), folder: "file:" + t.TempDir()}
	origin, err := lake.ParseLocation(l.folder)
	require.NoError(t, err)
	mount := lake.Mount{Origin: origin, Address: onNodes}
	l.proxy = startProxy(t, strings.TrimPrefix(address, "thrift://"), append(adjust, func(c *metaproxy.Config) {
		c.Mounts, c.Readable = []lake.Mount{mount}, map[string][]lake.Location{"bi": {origin}}
	})...)
	l.addCache("node", store.NodeCache, mount)
	l.invalidate()
	return l
}

// caller wants each call to succeed, and returns its result.
type caller func(t require.TestingT, method string, args ...any) any

func resultOf(t require.TestingT, result wire.Struct, err error) any {
	require.NoError(t, err)
	if len(result) == 0 {
		return nil
	}
	require.Zero(t, result[0].ID, "%v", result)
	return result[0].Value
}

func (c *client) caller(t require.TestingT, method string, args ...any) any {
	result, err := c.try(method, args...)
	return resultOf(t, result, err)
}

// create makes the table t with the tagged partition p=1, at a location that it gives.
func (l realLake) create(call caller, location string) {
	none := wire.MapOf(nil)
	storage := func(location string) wire.Struct {
		return fields(wire.ListOf(fields("n", "int")), location, "input", "output", false, int32(-1), fields("t", "serde", none))
	}
	call(l.t, "create_database", fields(l.database, "", l.folder, none))
	l.t.Cleanup(func() { call(l.t, "drop_database", l.database, false, true) })
	call(l.t, "create_table", fields("t", l.database, "ann", int32(0), int32(0), int32(0), storage(l.folder+"/t"),
		wire.ListOf(fields("p", "string")), wire.MapOf(map[string]string{"EXTERNAL": "TRUE"})).With(12, "EXTERNAL_TABLE"))
	call(l.t, "add_partition", fields(wire.ListOf("1"), l.database, "t", int32(0), int32(0), storage(location), wire.MapOf(forBI)))
}

func (l realLake) partition(t require.TestingT, call caller) wire.Struct {
	return call(t, "get_partition", l.database, "t", wire.ListOf("1")).(wire.Struct)
}

func TestEachHiveVersion(t *testing.T) {
	for _, server := range []string{"metastore", "metastore3", "metastore4"} {
		t.Run(server, func(t *testing.T) {
			t.Parallel()
			lab.Up(t, server)
			address := lab.Setting(t, strings.ToUpper(server))
			l := startRealLake(t, address)
			direct, engine := connect(t, strings.TrimPrefix(address, "thrift://")).caller, connect(t, l.bi).as(t, "ann").caller
			l.create(engine, onNodes+"/t/p=1")
			assert.Equal(t, l.folder+"/t/p=1", locationIn(l.partition(t, direct), 6))

			db, values, names, all, groups := l.database, wire.ListOf("1"), wire.ListOf("p=1"), int16(-1), wire.ListOf("staff")
			reads := map[string][]any{
				"get_partition": {db, "t", values}, "get_partition_by_name": {db, "t", "p=1"}, "get_partitions_by_names": {db, "t", names},
				"get_partitions": {db, "t", all}, "get_partitions_ps": {db, "t", values, all}, "get_partitions_by_filter": {db, "t", `p = "1"`, all},
				"get_partitions_ps_with_auth": {db, "t", values, all, "ann", groups},
			}
			if server == "metastore4" {
				reads["get_partition_req"], reads["get_partitions_req"] = []any{fields("hive", db, "t", values)}, []any{fields("hive", db, "t", all)}
				reads["get_partitions_by_names_req"] = []any{fields("@hive#"+db, "t", names)}
			}
			for method, args := range reads {
				await.That(t, func(c *assert.CollectT) {
					assert.Contains(c, fmt.Sprint(engine(c, method, args...)), onNodes+"/t/p=1", method)
				})
			}
			await.That(t, func(c *assert.CollectT) {
				before := l.hits()
				l.partition(c, engine)
				assert.Greater(c, l.hits(), before)
			})

			t.Log("Another writer's change drops the reply, and writing that back stores the real location")
			direct(t, "alter_partition", db, "t", l.partition(t, direct).With(5, int32(42)))
			var read wire.Struct
			await.That(t, func(c *assert.CollectT) {
				read = l.partition(c, engine)
				assert.EqualValues(c, 42, wire.Get[int32](read, 5))
				assert.Equal(c, onNodes+"/t/p=1", locationIn(read, 6))
			})
			engine(t, "alter_partition", db, "t", read)
			assert.Equal(t, l.folder+"/t/p=1", locationIn(l.partition(t, direct), 6))
		})
	}
}
