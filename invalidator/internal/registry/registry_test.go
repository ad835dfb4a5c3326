package registry_test

import (
	"log/slog"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/nodeapi"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/internal/store/storetest"
	"github.com/thermocline/thermocline/invalidator/internal/registry"
)

func TestAChangeOfRingIsStoredAtOnce(t *testing.T) {
	db := storetest.New(t)
	nodes := registry.New(db, slog.New(slog.DiscardHandler))
	for _, ring := range []string{"", "a:1", "b:1"} {
		_, err := nodes.Report(t.Context(), nodeapi.Report{Node: "n", Boot: "b", URL: "http://127.0.0.1:1", Ring: ring})
		require.NoError(t, err)
		cache, err := db.Cache(t.Context(), "n")
		require.NoError(t, err)
		assert.Equal(t, ring, cache.Ring)
	}
}

func TestTheHotSetCarriesColumns(t *testing.T) {
	db, orders := storetest.New(t), lake.NewTable("sales", "orders")
	nodes := registry.New(db, slog.New(slog.DiscardHandler))
	hotSet := func(cluster, version string) nodeapi.HotSet {
		reply, err := nodes.Report(t.Context(), nodeapi.Report{Node: "n", Boot: "b", URL: "http://127.0.0.1:1", Cluster: cluster, HotSetVersion: version})
		require.NoError(t, err)
		return reply
	}
	setColumns := func(cluster string, columns ...string) {
		storetest.Update(t, db, func(tx *store.Tx) error {
			return tx.SetHotColumns(t.Context(), cluster, map[lake.Table][]string{orders: columns})
		})
	}
	tag := func(cluster, name string) store.Tag {
		return store.Tag{Partition: orders.Partition(name), Cluster: cluster, Location: lake.Location("s3://lake").Join(name), Preload: true}
	}
	storetest.Update(t, db, func(tx *store.Tx) error {
		return tx.PutTags(t.Context(), tag("bi", "dt=1"), tag("bi", "dt=2"), tag("adhoc", "dt=1"))
	})
	numbered := func(first, second int) []nodeapi.HotLocation {
		return []nodeapi.HotLocation{{Location: "s3://lake/dt=1", ColumnSet: first}, {Location: "s3://lake/dt=2", ColumnSet: second}}
	}
	before := hotSet("bi", "")
	assert.Equal(t, numbered(0, 0), before.Locations)

	setColumns("bi", "a", "b")
	after := hotSet("bi", before.Version)
	assert.Equal(t, numbered(1, 1), after.Locations)
	assert.Equal(t, [][]string{{"a", "b"}}, after.ColumnSets)
	assert.Equal(t, nodeapi.HotSet{Version: after.Version}, hotSet("bi", after.Version))
	assert.Equal(t, numbered(0, 1), hotSet("", "").Locations, "the columns of adhoc are unknown")

	setColumns("adhoc", "b", "c")
	shared := hotSet("", "")
	assert.Equal(t, numbered(1, 2), shared.Locations)
	assert.Equal(t, [][]string{{"a", "b", "c"}, {"a", "b"}}, shared.ColumnSets)
}
