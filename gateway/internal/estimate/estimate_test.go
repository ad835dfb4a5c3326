package estimate

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/gateway/internal/hooks"
	"github.com/thermocline/thermocline/gateway/internal/protocol"
	"github.com/thermocline/thermocline/internal/await"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/lakeview"
	"github.com/thermocline/thermocline/internal/metastore"
	"github.com/thermocline/thermocline/internal/origin"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/internal/store/storetest"
	"github.com/thermocline/thermocline/internal/switches"
)

var noon = time.Date(2026, time.December, 3, 12, 0, 0, 0, time.UTC)

// scripted is a catalog with the one database sales. Its calls can be counted, held up and failed.
type scripted struct {
	metastore.Catalog
	calls atomic.Int64

	mu      sync.Mutex
	tables  map[string]map[string]metastore.Partition
	views   map[string]string
	held    chan struct{}
	failure error
}

func (s *scripted) change(edit func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	edit()
}

func (s *scripted) table(ctx context.Context, table lake.Table) (partitions map[string]metastore.Partition, err error) {
	s.calls.Add(1)
	var held chan struct{}
	s.change(func() { partitions, held, err = maps.Clone(s.tables[table.Name]), s.held, s.failure })
	if held != nil {
		select {
		case <-held:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return partitions, err
}

func (s *scripted) PartitionNames(ctx context.Context, table lake.Table) ([]string, error) {
	partitions, err := s.table(ctx, table)
	return slices.Sorted(maps.Keys(partitions)), err
}

func (s *scripted) Partitions(ctx context.Context, table lake.Table, names []string) (map[string]metastore.Partition, error) {
	partitions, err := s.table(ctx, table)
	maps.DeleteFunc(partitions, func(name string, _ metastore.Partition) bool { return !slices.Contains(names, name) })
	return partitions, err
}

func (s *scripted) Definition(_ context.Context, table lake.Table) (metastore.Definition, error) {
	if sql, isView := s.views[table.Name]; isView {
		return metastore.Definition{Relation: metastore.EngineView, SQL: sql, Catalog: "hive", Schema: "sales"}, nil
	}
	return metastore.Definition{}, metastore.ErrNotFound
}

type world struct {
	*scripted
	*Estimator
	t       *testing.T
	elapsed atomic.Int64
}

// newWorld has a cluster in each of two data centres. The last day of orders is in the west.
func newWorld(t *testing.T, edit func(*Config, *Settings)) *world {
	w := &world{t: t, scripted: &scripted{
		tables: map[string]map[string]metastore.Partition{
			"orders": {
				"dt=2026-12-01": {Location: "hdfs://east/orders/1", Bytes: 1},
				"dt=2026-12-02": {Location: "hdfs://east/orders/2", Bytes: 20, Tags: lake.Tags{"west": noon.Add(time.Hour)}},
				"dt=2026-12-03": {Location: "hdfs://west/orders/3", Bytes: 300},
			},
			"cities": {lake.Unpartitioned: {Location: "hdfs://east/cities", Bytes: 4000}},
		},
		views: map[string]string{
			"recent": "select dt as day, * from orders where dt > '2026-12-01'", "nested": "select day from recent", "endless": "table endless",
		},
	}}
	settings := Settings{Remote: map[string][]lake.Location{"east": {"hdfs://west"}, "west": {"hdfs://east"}}}
	config := Config{
		Settings: func() Settings { return settings }, Catalog: w.scripted,
		Now: func() time.Time { return noon.Add(time.Duration(w.elapsed.Load())) },
	}
	if edit != nil {
		edit(&config, &settings)
	}
	w.Estimator = New(config)
	t.Cleanup(w.known.close)
	return w
}

func (w *world) try(ctx context.Context, sql string) (hooks.Estimate, error) {
	statement, err := protocol.NewStatement(sql, http.Header{"X-Trino-Catalog": {"hive"}, "X-Trino-Schema": {"Sales"}})
	require.NoError(w.t, err)
	return w.Estimate(ctx, statement, []string{"east", "west"})
}

// remote is the bytes of the east and of the west.
func (w *world) remote(sql string) [2]int64 {
	estimate, err := w.try(w.t.Context(), sql)
	require.NoError(w.t, err, sql)
	return [2]int64{estimate.RemoteBytes["east"], estimate.RemoteBytes["west"]}
}

func TestRemoteBytesFollowPartitionsLocationsTagsAndViews(t *testing.T) {
	w := newWorld(t, nil)
	for sql, want := range map[string][2]int64{
		"table orders": {300, 1},
		"select * from orders where dt = current_date":                                          {300, 0},
		"select * from orders where dt = '2026-12-02'":                                          {0, 0},
		"select * from sales.orders o join hive.sales.cities on true where o.dt < '2026-12-02'": {0, 4001},
		"table recent": {300, 0},
		"select * from nested where day < '2026-12-03'":                            {0, 0},
		"execute immediate 'select * from orders where dt = ?' using '2026-12-01'": {0, 1},
	} {
		assert.Equal(t, want, w.remote(sql), sql)
	}
	w.elapsed.Add(int64(2 * time.Hour))
	assert.Equal(t, [2]int64{300, 21}, w.remote("table orders"), "the tag has expired")
}

func TestTheBasisSaysWhatWasCounted(t *testing.T) {
	w := newWorld(t, func(_ *Config, s *Settings) { s.Catalogs = []string{"Hive"} })
	estimate, err := w.try(t.Context(), "select * from recent, cities, missing, postgres.sales.orders")
	require.NoError(t, err)
	assert.Equal(t, []string{
		"hive.sales.recent: a view",
		"sales.orders: 2 of 3 partitions, 320 B; east: 300 B remote; west: 0 B remote, and 20 B more that is tagged there",
		"sales.cities: the whole table, 3.9 KiB; east: 0 B remote; west: 3.9 KiB remote",
		"hive.sales.missing: the catalog has no data under this name",
		"postgres.sales.orders: not in the lake",
	}, estimate.Basis)

	estimate, err = w.try(t.Context(), "select 1")
	require.NoError(t, err)
	assert.Nil(t, estimate.RemoteBytes)
	_, err = w.try(t.Context(), "table endless")
	assert.ErrorContains(t, err, "more than 256 tables")
}

func TestWithNothingRemoteTheCatalogIsNotAsked(t *testing.T) {
	w := newWorld(t, func(_ *Config, s *Settings) { s.Remote = nil })
	assert.Zero(t, w.remote("table orders"))
	assert.Zero(t, w.calls.Load())
}

func TestTheStoresTagsCountUnlessBypassed(t *testing.T) {
	db, orders := storetest.Open(t, storetest.SQLite(t)), lake.NewTable("sales", "orders")
	require.NoError(t, db.Update(t.Context(), func(tx *store.Tx) error {
		return errors.Join(tx.LockTags(t.Context()), tx.PutTags(t.Context(),
			store.Tag{Partition: orders.Partition("dt=2026-12-03"), Cluster: "east", Expires: lake.Never, Local: true},
			store.Tag{Partition: orders.Partition("dt=2026-12-01"), Cluster: "west", Expires: lake.Never, State: store.ToRemove}))
	}))
	withStore := func(c *Config, _ *Settings) { c.Store = db }
	assert.Equal(t, [2]int64{0, 1}, newWorld(t, withStore).remote("table orders"))

	_, err := switches.Board{Store: db, Now: time.Now, Log: slog.New(slog.DiscardHandler)}.BypassOn(t.Context(), "west", lake.Table{}, "ann")
	require.NoError(t, err)
	assert.Equal(t, [2]int64{0, 21}, newWorld(t, withStore).remote("table orders"))
}

func TestAMissingSizeIsListedOrTakenAsTheMean(t *testing.T) {
	folder := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(folder, "rows"), make([]byte, 70), 0o600))
	w := newWorld(t, func(c *Config, s *Settings) {
		c.Storage, s.Remote = lakeview.NewStorage(origin.Options{}), map[string][]lake.Location{"": {"file://", "unreadable://"}}
	})
	w.tables["fresh"] = map[string]metastore.Partition{
		"n=1": {Location: lake.Location("file://" + folder), Bytes: lake.UnknownBytes},
		"n=2": {Location: "unreadable:///a", Bytes: 10},
		"n=3": {Location: "unreadable:///b", Bytes: lake.UnknownBytes},
	}
	assert.Equal(t, [2]int64{120, 120}, w.remote("table fresh"))
}

func TestAWideScanIsScaledUpFromASample(t *testing.T) {
	w := newWorld(t, nil)
	w.tables["wide"] = map[string]metastore.Partition{}
	for n := range 3000 {
		// A regular sample would meet only one of the two places.
		w.tables["wide"][fmt.Sprintf("n=%04d", n)] = metastore.Partition{Location: []lake.Location{"hdfs://east/a", "hdfs://west/a"}[n%2], Bytes: 10}
	}
	remote := w.remote("table wide")
	assert.EqualValues(t, 30_000, remote[0]+remote[1])
	assert.InEpsilon(t, 15_000, remote[0], 0.15)
	assert.Equal(t, sampleSize, w.known.described.Len())
}

func TestWhatIsKnownIsUsedAtOnceAndRefreshedBesideTheQuery(t *testing.T) {
	w := newWorld(t, nil)
	assert.Equal(t, [2]int64{0, 4000}, w.remote("table cities"))
	w.change(func() { w.tables["cities"][""] = metastore.Partition{Location: "hdfs://west/cities", Bytes: 5} })
	assert.Equal(t, [2]int64{0, 4000}, w.remote("table cities"))
	assert.EqualValues(t, 2, w.calls.Load())

	held := make(chan struct{})
	w.change(func() { w.held = held })
	w.elapsed.Add(int64(freshFor))
	assert.Equal(t, [2]int64{0, 4000}, w.remote("table cities"), "it does not wait")
	close(held)
	await.That(t, func(c *assert.CollectT) { assert.Equal(c, [2]int64{5, 0}, w.remote("table cities")) })

	w.change(func() { w.failure = errors.New("the metastore is down") })
	w.elapsed.Add(int64(2 * usableFor))
	await.That(t, func(c *assert.CollectT) {
		_, err := w.try(t.Context(), "table cities")
		assert.ErrorContains(c, err, "hive.sales.cities: the metastore is down")
	})
}

func TestASlowCatalogHoldsNoQueryUpAndGetsFewCalls(t *testing.T) {
	w := newWorld(t, nil)
	w.held = make(chan struct{})
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	const join = "select * from orders, cities"
	_, err := w.try(ended, join)
	assert.ErrorIs(t, err, context.Canceled)
	await.That(t, func(c *assert.CollectT) { assert.EqualValues(c, 1, w.calls.Load()) })
	for n := range 3 * maxLoads {
		_, err := w.try(ended, fmt.Sprint("table t", n))
		assert.Error(t, err)
	}
	await.That(t, func(c *assert.CollectT) { assert.EqualValues(c, maxLoads, w.calls.Load()) })
	_, err = w.try(t.Context(), "table another")
	assert.ErrorIs(t, err, errBusy)

	close(w.held)
	await.That(t, func(c *assert.CollectT) {
		estimate, _ := w.try(ended, join)
		assert.EqualValues(c, 4001, estimate.RemoteBytes["west"], "it was finished in the background")
	})
}
