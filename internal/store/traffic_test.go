package store_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/internal/store/storetest"
)

func TestSQLiteSumsTraffic(t *testing.T) { checkTraffic(t, storetest.SQLite(t)) }

func checkTraffic(t *testing.T, address string) {
	db, twin, ctx := storetest.Open(t, address), storetest.Open(t, address), t.Context()
	first := orders.Partition("dt=0")
	report := func(sender string, sequence int64, cluster string, partitions int, served store.Served) store.TrafficReport {
		r := store.TrafficReport{Sender: sender, Sequence: sequence, Cluster: cluster, Partitions: map[lake.Partition]store.Served{}}
		r.Totals = store.Totals{Hits: 1, Misses: 2, Bypasses: 3, ServedBytes: 1 << 40, FetchedBytes: 5}
		for i := range partitions {
			r.Partitions[orders.Partition(fmt.Sprint("dt=", i))] = served
		}
		return r
	}
	add := func(db *store.Store, after time.Duration, reports ...store.TrafficReport) error {
		return db.Update(ctx, func(tx *store.Tx) error { return tx.AddTraffic(ctx, noon.Add(after), reports) })
	}
	read := func(cluster string) (ofFirst []store.Traffic, bytes int64) {
		require.NoError(t, db.Traffic(ctx, cluster, noon, lake.Never, func(traffic store.Traffic) {
			if bytes += traffic.Bytes; traffic.Partition == first {
				ofFirst = append(ofFirst, traffic)
			}
		}))
		return ofFirst, bytes
	}

	// Two invalidators each get every report, and twice.
	var racers errgroup.Group
	for i := range 8 {
		r := report(fmt.Sprint("node-", i/2), 1, "bi", 250, store.Served{Listings: 1, Bytes: 1 << 40})
		racers.Go(func() error { return add([]*store.Store{db, twin}[i%2], 0, r, r) })
	}
	require.NoError(t, racers.Wait())
	require.NoError(t, add(db, 59*time.Minute, report("node-0", 2, "bi", 1, store.Served{Bytes: 1})))
	require.NoError(t, add(db, 30*time.Minute, report("node-1", 2, "bi", 1, store.Served{Listings: 1})))
	require.NoError(t, add(db, 2*time.Hour, report("node-0", 1, "bi", 1, store.Served{Bytes: 1}), report("crawled", 1, "etl", 1, store.Served{Listings: 9})))
	unnamed, err := db.HasUnnamedTraffic(ctx, noon, lake.Never)
	require.NoError(t, err)
	assert.False(t, unnamed)
	require.NoError(t, add(db, time.Hour, report("any", 1, "", 1, store.Served{Bytes: 2})))

	want := []store.Traffic{
		{Hour: noon, Cluster: "bi", Partition: first, Served: store.Served{Listings: 5, Bytes: 4<<40 + 1}, Minutes: 1<<59 | 1},
		{Hour: noon.Add(time.Hour), Partition: first, Served: store.Served{Bytes: 2}, Minutes: 1},
	}
	all, bytes := read("")
	assert.Equal(t, want, all)
	assert.Equal(t, int64(1000<<40+3), bytes)
	ofOther, _ := read("other")
	assert.Equal(t, want[1:], ofOther)

	times := func(n int64) store.Totals {
		return store.Totals{Hits: n, Misses: 2 * n, Bypasses: 3 * n, ServedBytes: n << 40, FetchedBytes: 5 * n}
	}
	history := func(cluster string, step time.Duration, steps int) []store.Totals {
		totals, err := db.TotalsOverTime(ctx, cluster, noon, step, steps)
		require.NoError(t, err)
		return totals
	}
	assert.Equal(t, []store.Totals{times(6), times(1), times(1), {}}, history("", time.Hour, 4))
	assert.Equal(t, []store.Totals{times(4), {}, times(1), times(1)}, history("", 15*time.Minute, 4))
	assert.Equal(t, []store.Totals{times(1), times(1)}, history("etl", 2*time.Hour, 2), "nodes that name no cluster serve each")
	rows, err := db.CountReadRows(ctx, noon, noon.Add(time.Hour))
	require.NoError(t, err)
	assert.Equal(t, int64(250), rows)

	record(t, db, lake.Query{ID: "q", Cluster: "adhoc", Time: noon, Scans: query("", noon, "dt=1").Scans})
	clusters, err := db.ReadingClusters(ctx, noon, lake.Never)
	require.NoError(t, err)
	assert.Equal(t, []string{"adhoc", "bi"}, clusters)
	unnamed, err = db.HasUnnamedTraffic(ctx, noon, lake.Never)
	require.NoError(t, err)
	assert.True(t, unnamed)

	require.NoError(t, db.Prune(ctx, noon.Add(time.Hour)))
	all, _ = read("")
	assert.Equal(t, want[1:], all)
	assert.Equal(t, []store.Totals{{}, times(1)}, history("", time.Hour, 2))
}
