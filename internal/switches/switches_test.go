package switches_test

import (
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/await"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/nodeapi"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/internal/store/storetest"
	"github.com/thermocline/thermocline/internal/switches"
)

func TestSwitches(t *testing.T) { runScenarios(t, storetest.SQLite) }

func runScenarios(t *testing.T, newStore func(testing.TB) string) {
	for name, scenario := range map[string]func(*testing.T, *world){
		"a bypass reaches its cluster's nodes and the shared ones": bypassOfACluster,
		"a table is bypassed wherever it lies":                     bypassOfATable,
		"a table is bypassed while the catalog is down":            bypassWithoutTheCatalog,
		"a wrong request turns nothing":                            wrongRequests,
		"a pause holds back new tags and no removal":               pauseAndPublisher,
		"a leave spares the other clusters":                        leaveOfOneCluster,
		"a leave that was cut short is finished":                   leaveCutShort,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			scenario(t, newWorld(t, newStore(t)))
		})
	}
}

func bypassOfACluster(t *testing.T, w *world) {
	ctx := t.Context()
	on := w.must(w.BypassOn(ctx, "bi", everyTable, "ann"))
	assert.True(t, on.Changed)
	assert.Equal(t, []string{"bi-1", "shared"}, on.Waiting)
	for cluster, want := range map[string]bool{"bi": true, "": true, "adhoc": false} {
		assert.Equal(t, nodeapi.Switches{BypassAll: want}, w.told(t, cluster), cluster)
	}

	w.takeUp("bi-1", "bi")
	again := w.must(w.BypassOn(ctx, "bi", everyTable, "bob"))
	assert.Equal(t, switches.Status{Switch: on.Switch, Waiting: []string{"shared"}}, again)
	assert.Equal(t, "cluster bi is bypassed, by ann at 2026-12-01T12:00:00Z", switches.Describe(again.Switch))
	assert.Equal(t, []string{"shared"}, w.must(w.Await(ctx, again, time.Millisecond)).Waiting)
	w.takeUp("shared", "")
	assert.Empty(t, w.must(w.Await(ctx, again, time.Hour)).Waiting)

	off := w.must(w.BypassOff(ctx, "bi", everyTable, "bob"))
	assert.Equal(t, []any{false, "bob", []string{"bi-1", "shared"}}, []any{off.On, off.Who, off.Waiting})
	assert.Zero(t, w.told(t, "bi"))
	assert.False(t, w.must(w.BypassOff(ctx, "bi", everyTable, "bob")).Changed)
	for cluster, want := range map[string]int{"": 1, "bi": 1, "adhoc": 0} {
		listed, err := w.List(ctx, cluster)
		require.NoError(t, err)
		assert.Len(t, listed, want, cluster)
	}
}

func bypassOfATable(t *testing.T, w *world) {
	metrics := w.keep()
	w.must(w.BypassOn(t.Context(), "bi", lake.Table{Database: "Sales", Name: "ORDERS"}, "ann"))
	want := []lake.Location{"s3://lake/elsewhere/2", home, "s3://other/3"}
	assert.Equal(t, nodeapi.Switches{Bypassed: want}, w.told(t, "bi"))
	assert.Zero(t, w.told(t, "adhoc"))

	// The second comes after the keeper's first look, so only its event can show it.
	for _, name := range []string{"4", "5"} {
		w.catalog.add("dt=0"+name, home.Join("dt=0"+name))
		want = append(want, "s3://other/"+lake.Location(name))
		w.catalog.add("dt="+name, want[len(want)-1])
		await.That(t, func(c *assert.CollectT) { assert.Equal(c, want, w.told(c, "").Bypassed) })
	}
	assert.NoError(t, testutil.GatherAndCompare(metrics, strings.NewReader(`
# HELP thermocline_bypassed 1 while a bypass, of a cluster or of a table, is in force in this daemon.
# TYPE thermocline_bypassed gauge
thermocline_bypassed{daemon="invalidator"} 1
`), "thermocline_bypassed"))

	w.must(w.BypassOff(t.Context(), "bi", orders, "ann"))
	assert.Zero(t, w.told(t, "bi"))
}

func bypassWithoutTheCatalog(t *testing.T, w *world) {
	w.tag("adhoc", "dt=2")
	w.catalog.setDown(true)
	status, err := w.BypassOn(t.Context(), "bi", orders, "ann")
	require.ErrorIs(t, err, errDown)
	assert.True(t, status.On)
	assert.Equal(t, []lake.Location{"s3://lake/elsewhere/2"}, w.told(t, "bi").Bypassed)

	w.keep()
	w.catalog.setDown(false)
	await.That(t, func(c *assert.CollectT) { assert.Len(c, w.told(c, "bi").Bypassed, 3) })
}

func wrongRequests(t *testing.T, w *world) {
	ctx := t.Context()
	refused := func(target error, text string) func(switches.Status, error) {
		return func(_ switches.Status, err error) {
			assert.ErrorIs(t, err, target)
			assert.ErrorContains(t, err, text)
		}
	}
	refused(switches.ErrInvalid, "the nearest are sales.orders")(w.BypassOn(ctx, "bi", lake.NewTable("sales", "order"), "ann"))
	refused(switches.ErrInvalid, "is not DB.TABLE")(w.BypassOn(ctx, "bi", lake.NewTable("sales", ""), "ann"))
	refused(switches.ErrInvalid, "cluster name")(w.Pause(ctx, "a,b", "ann"))
	refused(switches.ErrInvalid, "who")(w.Pause(ctx, "", ""))
	refused(switches.ErrInvalid, "name the cluster")(w.Leave(ctx, "", "ann"))
	listed, err := w.List(ctx, "")
	require.NoError(t, err)
	assert.Empty(t, listed)

	w.must(w.Pause(ctx, "", "ann"))
	w.must(w.BypassOn(ctx, "bi", orders, "ann"))
	refused(switches.ErrInForce, "every cluster is paused, by ann")(w.Resume(ctx, "bi", "bob"))
	refused(switches.ErrInForce, "sales.orders in cluster bi is bypassed")(w.BypassOff(ctx, "bi", everyTable, "bob"))
	refused(switches.ErrInForce, "sales.orders in cluster bi is bypassed")(w.BypassOff(ctx, "", orders, "bob"))
}

func pauseAndPublisher(t *testing.T, w *world) {
	ctx := t.Context()
	w.tag("bi", "dt=1")
	w.intend("bi", "dt=2")
	w.intend("adhoc", "dt=3")
	w.update(func(tx *store.Tx) error {
		return tx.PutTags(ctx, store.Tag{Partition: orders.Partition("dt=1"), Cluster: "bi", State: store.ToRemove, Location: home + "/dt=1"})
	})
	assert.Empty(t, w.must(w.Pause(ctx, "bi", "ann")).Waiting)
	w.publish()
	assert.Equal(t, [][]string{nil, nil, {"adhoc"}}, [][]string{w.catalog.clustersOf("dt=1"), w.catalog.clustersOf("dt=2"), w.catalog.clustersOf("dt=3")})
	paused, err := w.Store.PausedCaches(ctx)
	require.NoError(t, err)
	assert.Equal(t, map[string]bool{"bi-1": true, "alluxio/bi": true, "shared": true}, paused)

	w.must(w.Resume(ctx, "bi", "ann"))
	w.publish()
	assert.Equal(t, []string{"bi"}, w.catalog.clustersOf("dt=2"))
	paused, err = w.Store.PausedCaches(ctx)
	require.NoError(t, err)
	assert.Empty(t, paused)
}

func leaveOfOneCluster(t *testing.T, w *world) {
	ctx := t.Context()
	w.tag("bi", "dt=1")
	w.tag("bi", "dt=2")
	w.tag("adhoc", "dt=1")
	pin := lake.Override{Cluster: "bi", Target: orders.Partition("dt=2"), Expires: lake.Never, Who: "ann", When: noon}
	w.update(func(tx *store.Tx) error { return tx.PutOverride(ctx, pin) })
	before, err := w.Preview(ctx, "bi")
	require.NoError(t, err)
	assert.Len(t, before.Caches, 3)
	assert.Equal(t, switches.Footprint{Cluster: "bi", Tags: 2, Bytes: 200, Caches: before.Caches, Pins: []lake.Override{pin}}, before)
	assert.Equal(t, []string{"adhoc", "bi"}, w.catalog.clustersOf("dt=1"))

	w.must(w.Pause(ctx, "", "ann"))
	for _, isFirst := range []bool{true, false} {
		left := w.must(w.Leave(ctx, "bi", "ann"))
		assert.Equal(t, []any{isFirst, []string{"bi-1"}}, []any{left.Changed, left.Waiting})
		assert.Equal(t, [][]string{{"adhoc"}, nil}, [][]string{w.catalog.clustersOf("dt=1"), w.catalog.clustersOf("dt=2")})
	}
	for cache, want := range map[string][]lake.Location{
		"bi-1": {home + "/dt=1", "s3://lake/elsewhere/2"}, "alluxio/bi": {home + "/dt=1", "s3://lake/elsewhere/2"}, "shared": {"s3://lake/elsewhere/2"}, "adhoc-1": nil,
	} {
		owed, err := w.Store.CacheEvictions(ctx, cache)
		require.NoError(t, err)
		assert.ElementsMatch(t, want, owed, cache)
	}
	after, err := w.Preview(ctx, "bi")
	require.NoError(t, err)
	assert.Equal(t, switches.Footprint{Cluster: "bi", Caches: before.Caches, Evictions: 5, Pins: before.Pins}, after)
	assert.Equal(t, []bool{true, false, false}, []bool{w.told(t, "bi").Left, w.told(t, "").Left, w.told(t, "adhoc").Left})

	w.must(w.Rejoin(ctx, "bi", "ann"))
	assert.Zero(t, w.told(t, "bi"))
}

func leaveCutShort(t *testing.T, w *world) {
	w.tag("bi", "dt=1")
	// This is all that a command has done if it is killed after its first commit.
	w.update(func(tx *store.Tx) error {
		_, err := tx.PutSwitch(t.Context(), store.Switch{Kind: store.Leave, Cluster: "bi", On: true, Who: "ann", When: noon})
		return err
	})
	w.keep()
	await.That(t, func(c *assert.CollectT) {
		w.publish()
		assert.Empty(c, w.catalog.clustersOf("dt=1"))
	})
	decisions, err := w.Store.Decisions(t.Context(), "bi", orders.Partition("dt=1"))
	require.NoError(t, err)
	assert.Equal(t, []store.Decision{{Time: noon, Verb: store.Untagged, Reason: "cluster bi has left, by ann at 2026-12-01T12:00:00Z"}}, decisions)
}
