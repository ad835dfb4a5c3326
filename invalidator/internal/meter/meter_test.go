package meter_test

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/metastore"
	"github.com/thermocline/thermocline/internal/nodeapi"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/internal/store/storetest"
	"github.com/thermocline/thermocline/invalidator/internal/locate"
	"github.com/thermocline/thermocline/invalidator/internal/meter"
)

const orders = lake.Location("s3://lake/sales.db/orders")

var noon = time.Date(2026, 12, 1, 12, 0, 0, 0, time.UTC)

// catalog has every partition, where Hive would put it.
type catalog struct{ metastore.Catalog }

func (catalog) Partitions(_ context.Context, _ lake.Table, names []string) (map[string]metastore.Partition, error) {
	found := map[string]metastore.Partition{}
	for _, name := range names {
		found[name] = metastore.Partition{Location: orders.Join(name)}
	}
	return found, nil
}

func start(t testing.TB, db *store.Store) *meter.Meter {
	m := meter.New(db, locate.New(db, catalog{}, slog.New(slog.DiscardHandler)), func() time.Time { return noon }, prometheus.NewRegistry())
	var running sync.WaitGroup
	running.Go(func() { m.Run(t.Context()) })
	t.Cleanup(running.Wait)
	return m
}

func stored(t testing.TB, db *store.Store) (all []store.Served) {
	require.NoError(t, db.Traffic(t.Context(), "", noon, lake.Never, func(traffic store.Traffic) { all = append(all, traffic.Served) }))
	return all
}

func TestEachNodeCountsOnce(t *testing.T) {
	const nodes = 50
	db := storetest.New(t)
	m := start(t, db)
	var calls errgroup.Group
	for i := range 2 * nodes {
		calls.Go(func() error {
			return m.Count(t.Context(), nodeapi.Traffic{Boot: fmt.Sprint(i / 2), Sequence: 1, Totals: nodeapi.Totals{Hits: 2}, Folders: []nodeapi.FolderTraffic{
				{Location: orders.Join("dt=1/base_1"), Listings: 1, Bytes: 3}, {Location: orders.Join("dt=1/delta_2"), Listings: 1, Bytes: 4},
			}})
		})
	}
	require.NoError(t, calls.Wait())
	assert.Equal(t, []store.Served{{Listings: nodes, Bytes: 7 * nodes}}, stored(t, db))
	totals, err := db.TotalsOverTime(t.Context(), "", noon, time.Minute, 1)
	require.NoError(t, err)
	assert.Equal(t, []store.Totals{{Hits: 2 * nodes}}, totals)
}

func TestBadTrafficIsRefused(t *testing.T) {
	db := storetest.New(t)
	m := start(t, db)
	of := func(bytes int64) []nodeapi.FolderTraffic {
		return []nodeapi.FolderTraffic{{Location: orders.Join("dt=1"), Bytes: bytes}}
	}
	for name, traffic := range map[string]nodeapi.Traffic{
		"no boot":     {Sequence: 1, Folders: of(1)},
		"no sequence": {Boot: "b", Folders: of(1)},
		"bad cluster": {Boot: "b", Sequence: 1, Cluster: "a,b", Folders: of(1)},
		"negative":    {Boot: "b", Sequence: 1, Folders: of(-1)},
		"absurd":      {Boot: "b", Sequence: 1, Folders: of(1 << 62)},
		"bad totals":  {Boot: "b", Sequence: 1, Totals: nodeapi.Totals{Misses: -1}},
	} {
		assert.ErrorContains(t, m.Count(t.Context(), traffic), "invalid request", name)
	}
	assert.Empty(t, stored(t, db))
}
