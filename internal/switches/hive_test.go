//go:build e2e

package switches_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/await"
	"github.com/thermocline/thermocline/internal/lab"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/metastore"
	"github.com/thermocline/thermocline/internal/metastore/hivetest"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/internal/store/storetest"
)

func TestBypassAndLeaveOnHive(t *testing.T) {
	ctx, address := t.Context(), lab.Setting(t, "METASTORE")
	engine, w := hivetest.NewWriter(t, address), newWorld(t, storetest.SQLite(t))
	hive, err := metastore.Open(address, nil, metastore.Options{})
	require.NoError(t, err)
	t.Cleanup(func() { _ = hive.Close() })
	w.Catalog = hive
	table, root := engine.Create("orders", "dt"), lake.Location("file://"+engine.Root)
	move := func(name, folder string) {
		engine.Alter(table.Partition(name), func(e *hivetest.Entry) { e.Location = string(root.Join(folder)) })
	}
	engine.Add(table, "dt=1", "dt=2", "dt=3")
	move("dt=1", "a")

	w.must(w.BypassOn(ctx, "bi", table, "ann"))
	assert.Equal(t, []lake.Location{root + "/a", root + "/orders"}, w.told(t, "bi").Bypassed)
	w.keep()
	// The second move comes after the keeper's first look, so only its event can show it.
	for _, folder := range []string{"b", "c"} {
		move("dt=2", folder)
		await.That(t, func(c *assert.CollectT) { assert.Contains(c, w.told(c, "bi").Bypassed, root.Join(folder)) })
	}

	tagged := table.Partition("dt=3")
	w.update(func(tx *store.Tx) error {
		return tx.PutTags(ctx,
			store.Tag{Partition: tagged, Cluster: "bi", State: store.ToLoad, Expires: lake.Never},
			store.Tag{Partition: tagged, Cluster: "adhoc", State: store.ToLoad, Expires: lake.Never})
	})
	w.publish()
	require.Equal(t, "adhoc,bi", engine.Read(tagged).Parameters[lake.TagParameter])
	w.must(w.Leave(ctx, "bi", "ann"))
	left := engine.Read(tagged).Parameters
	assert.Equal(t, []string{"adhoc", "adhoc=never"}, []string{left[lake.TagParameter], left[lake.TTLParameter]})
}
