//go:build e2e

package react_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/metastore/hivetest"
	"github.com/thermocline/thermocline/internal/metastore/wire"
	"github.com/thermocline/thermocline/internal/store"
)

var fields = hivetest.Fields

func TestEveryEventOfAPartition(t *testing.T) {
	onEachHive(t, func(t *testing.T, address string, major int) {
		const one, ten, added, renamed = "z=1/a=a%2Fb", "z=10/a=a%2Fb", "z=2/a=x", "z=3/a=x"
		r := newRig(t, address)
		w, table := r.other, r.other.Create("t", "z", "a")
		w.Add(table, one, ten, "z=cold/a=x")
		r.intend(store.ToLoad, table.Partition(one), table.Partition(ten))
		r.expect("load t/"+one, "load t/"+ten)

		t.Log("add")
		w.Add(table, added)
		r.expect("load t/" + added)

		t.Log("insert")
		w.Call("fire_listener_event", fields(1, true, 2, fields(1, insertion(major)), 3, table.Database, 4, table.Name, 5, w.Values(one)))
		r.expect("refresh+load t/" + one)

		t.Log("alter several")
		var entries []wire.Struct
		for _, name := range []string{one, ten, "z=cold/a=x"} {
			entry := w.Read(table.Partition(name))
			hivetest.Append(3)(&entry)
			entries = append(entries, entry.Struct())
		}
		w.Call("alter_partitions_with_environment_context", table.Database, table.Name, wire.ListOf(entries...), hivetest.KeepStatistics())
		r.expect("refresh+load t/"+one, "refresh+load t/"+ten)

		if major > 2 {
			t.Log("truncate")
			w.Call("truncate_table", table.Database, table.Name, wire.ListOf(ten))
			r.expect("refresh+load t/" + ten)
		}

		t.Log("move")
		w.Alter(table.Partition(ten), func(e *hivetest.Entry) { e.Location = "file://" + w.Root + "/elsewhere" })
		r.expect("evict t/"+ten, "load elsewhere")

		t.Log("rename")
		w.Call("rename_partition", table.Database, table.Name, w.Values(added), w.Read(table.Partition(added)).Struct().With(1, w.Values(renamed)))
		r.expect("evict+load t/" + added) // an external table's files stay

		t.Log("drop")
		w.Call("drop_partition_by_name", table.Database, table.Name, one, false)
		r.expect("evict t/" + one)
		assert.Equal(t, []string{"t/" + ten, "t/" + renamed}, r.tagged())
		assert.Zero(t, r.count("unreadable_events_total", "catalog"))
	})
}

// insertion names no files. Hive 3 gave the struct's fields other ids.
func insertion(major int) wire.Struct {
	if major == 2 {
		return fields(1, wire.ListOf[string]())
	}
	return fields(1, true, 2, wire.ListOf[string]())
}

func TestEveryEventOfATable(t *testing.T) {
	onEachHive(t, func(t *testing.T, address string, major int) {
		r := newRig(t, address)
		w, parts, flat := r.other, r.other.Create("parts", "p"), r.other.Create("flat").Partition(lake.Unpartitioned)
		w.Add(parts, "p=1")
		r.intend(store.ToLoad, parts.Partition("p=1"), flat)
		r.expect("load parts/p=1", "load flat")

		t.Log("a comment")
		w.Alter(parts.Partition(""), func(e *hivetest.Entry) { e.Parameters["comment"] = "new" })
		r.expect()

		t.Log("insert")
		w.Call("fire_listener_event", fields(1, true, 2, fields(1, insertion(major)), 3, w.Database, 4, "flat"))
		r.expect("refresh+load flat")

		if major > 2 {
			t.Log("truncate")
			w.Call("truncate_table", w.Database, "flat")
			r.expect("refresh+load flat")
		}

		t.Log("relocate")
		w.Alter(flat, func(e *hivetest.Entry) { e.Location = "file://" + w.Root + "/elsewhere" })
		w.Alter(parts.Partition(""), func(e *hivetest.Entry) { e.Location += "2" })
		r.expect("evict flat", "load elsewhere", "refresh+load parts/p=1")

		t.Log("rename")
		w.Alter(parts.Partition(""), func(e *hivetest.Entry) { e.Fields = e.Fields.With(1, "renamed") })
		r.expect("evict+load parts/p=1")
		assert.Equal(t, []string{"flat", "renamed/p=1"}, r.tagged())

		t.Log("drop")
		w.Call("drop_table", w.Database, "flat", false)
		r.expect("evict elsewhere")
		w.Call("drop_database", w.Database, false, true)
		r.expect("evict parts/p=1")
		assert.Empty(t, r.tagged())
		assert.Zero(t, r.count("unreadable_events_total", "catalog"))
	})
}

func TestAnotherCatalogsEventsCauseNothing(t *testing.T) {
	onEachHive(t, func(t *testing.T, address string, major int) {
		if major == 2 {
			t.Skip("it has one catalog")
		}
		r := newRig(t, address)
		w, flat := r.other, r.other.Create("flat").Partition(lake.Unpartitioned)
		r.intend(store.ToLoad, flat)
		r.expect("load flat")

		catalog := "c" + w.Database
		database := "@" + catalog + "#" + w.Database
		w.Call("create_catalog", fields(1, fields(1, catalog, 3, "file://"+t.TempDir())))
		w.Call("create_database", fields(1, w.Database, 3, "file://"+t.TempDir(), 8, catalog))
		w.Call("create_table", w.NewTable("flat").With(17, catalog))
		w.Call("alter_table", database, "flat", w.NewTable("renamed").With(17, catalog))
		w.Call("drop_database", database, false, true)
		w.Call("drop_catalog", fields(1, catalog))
		r.expect()
		assert.Equal(t, []string{"flat"}, r.tagged())
	})
}
