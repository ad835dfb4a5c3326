//go:build e2e

package metastore

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/metastore/wire"
)

// These are the changes that only a metastore has, so the conformance suite leaves them out.
func TestHiveEventsOfEveryVersion(t *testing.T) {
	onEveryHive(t, func(t *testing.T, open func(*testing.T) (Catalog, owner)) {
		catalog, anyOwner := open(t)
		o := anyOwner.(hiveOwner)
		s := &suite{T: t, owner: o, catalog: catalog, table: lake.NewTable(o.name, "orders")}
		logged := func(kind lake.ChangeKind, names ...string) {
			t.Helper()
			var got []string
			for _, change := range s.changes() {
				assert.Equal(t, kind, change.Kind)
				got = append(got, change.Partition.Name)
			}
			assert.ElementsMatch(t, names, got)
		}
		s.create(s.table, Plain, "dt")
		var batch []wire.Struct
		for _, name := range []string{"dt=1", "dt=2"} {
			s.write(s.table.Partition(name), 1)
			batch = append(batch, o.read(s.table.Partition(name)).fields.With(partitionParameters, wire.MapOf(map[string]string{"totalSize": "2"})))
		}
		s.changes()

		o.call("alter_partitions_with_environment_context", o.name, "orders", wire.ListOf(batch...), keepStatistics)
		logged(lake.Changed, "dt=1", "dt=2")

		insert := fields(1, fields(2, wire.ListOf[string]()))
		if isHive2(t) {
			insert = fields(1, fields(1, wire.ListOf[string]()))
		}
		o.call("fire_listener_event", fields(1, true, 2, insert, 3, o.name, 4, "orders", 5, wire.ListOf("1")))
		logged(lake.Changed, "dt=1")

		if !isHive2(t) {
			o.call("truncate_table", o.name, "orders", wire.ListOf("dt=2"))
			logged(lake.Changed, "dt=2", "dt=2") // Hive logs a truncation twice.
		}

		o.call("rename_partition", o.name, "orders", wire.ListOf("2"), o.read(s.table.Partition("dt=2")).fields.With(partitionValues, wire.ListOf("3")))
		kinds := map[string]lake.ChangeKind{}
		for _, change := range s.changes() {
			kinds[change.Partition.Name] = change.Kind
		}
		assert.Equal(t, map[string]lake.ChangeKind{"dt=2": lake.Dropped, "dt=3": lake.Added}, kinds)

		table, err := o.hive.table(t.Context(), s.table)
		require.NoError(t, err)
		o.call("alter_table", o.name, "orders", table.With(tableName, "renamed"))
		assert.Equal(t, lake.NewTable(o.name, "renamed"), s.logged(lake.Renamed, lake.UnknownPartitions).NewTable)
	})
}

// isHive2 goes by the name that onEveryHive gives the test. That version has no call to truncate.
func isHive2(t *testing.T) bool { return strings.HasSuffix(t.Name(), "Hive_2") }
