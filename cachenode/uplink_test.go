package cachenode_test

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/await"
	"github.com/thermocline/thermocline/internal/columns/columnstest"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/lakeview"
	"github.com/thermocline/thermocline/internal/metastore"
	"github.com/thermocline/thermocline/internal/nodeapi"
	"github.com/thermocline/thermocline/internal/origin"
	"github.com/thermocline/thermocline/internal/origin/origintest"
	"github.com/thermocline/thermocline/internal/policy"
	sqlstore "github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/internal/store/storetest"
	"github.com/thermocline/thermocline/invalidator"
	"github.com/thermocline/thermocline/tagger"
)

func (c *controller) Count(context.Context, nodeapi.Traffic) error { return nil }

var orders = lake.NewTable("sales", "orders")

// loop is a real invalidator and tagger on a directory catalog. Their clocks stand still.
type loop struct {
	t          *testing.T
	root       string
	controller nodeapi.Client
	tagger     tagger.Config
	metrics    *prometheus.Registry
}

func newLoop(t *testing.T, files map[string][]byte) *loop {
	l := &loop{t: t, root: t.TempDir(), metrics: prometheus.NewRegistry()}
	for key, content := range files {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(l.root, key)), 0o750))
		require.NoError(t, os.WriteFile(filepath.Join(l.root, key), content, 0o600))
	}
	db, quiet := storetest.New(t), slog.New(slog.DiscardHandler)
	catalog, err := metastore.Open("file://"+l.root, db, metastore.Options{})
	require.NoError(t, err)
	now := func() time.Time { return time.Date(2026, 12, 1, 12, 30, 0, 0, time.UTC) }
	l.tagger = tagger.Config{
		Store: db, Catalog: catalog, Storage: lakeview.NewStorage(origin.Options{}), Options: &policy.Options{}, Now: now, Log: quiet,
	}

	mux, ready, ended := http.NewServeMux(), make(chan struct{}), make(chan error)
	server := httptest.NewServer(mux)
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		ended <- invalidator.Run(ctx, invalidator.Config{
			Store: db, Catalog: catalog, Admin: mux, Now: now, Metrics: l.metrics, Log: quiet, Ready: func() { close(ready) },
		})
	}()
	<-ready
	t.Cleanup(func() {
		cancel()
		assert.NoError(t, <-ended)
		server.Close()
	})
	// Files that the catalog has yet to list would be taken for a change, and evicted.
	await.That(t, func(c *assert.CollectT) {
		last, lastErr := catalog.LastEventID(ctx)
		position, err := db.Position(ctx, "invalidator/catalog")
		require.NoError(c, lastErr)
		require.NoError(c, err)
		assert.Equal(c, sqlstore.Position{At: last, Known: true}, position)
	})
	l.controller.URL = server.URL
	return l
}

// start runs so many nodes that name no cluster, as a ring if there are several, and waits until they have reported.
func (l *loop) start(size int) (nodes []*node) {
	var listeners []net.Listener
	var peers []string
	for range size {
		listeners = append(listeners, listen(l.t))
		peers = append(peers, listeners[len(peers)].Addr().String())
	}
	for i, listener := range listeners {
		config := admitAll(l.t, origintest.FolderAt(l.t, l.root))
		config.AdmitAll, config.Controller, config.TrafficInterval = false, l.controller, 10*time.Millisecond
		if config.Name, config.Listener = peers[i], listener; size > 1 {
			config.Peers, config.PeerTimeout, config.RingID = slices.Delete(slices.Clone(peers), i, i+1), patience, string(rune('a'+i))
		}
		nodes = append(nodes, start(l.t, config))
	}
	var ring string
	if size > 1 {
		ring = slices.Min(peers)
	}
	await.That(l.t, func(c *assert.CollectT) {
		caches, err := l.tagger.Store.Caches(l.t.Context())
		require.NoError(c, err)
		require.Len(c, caches, size)
		for i, cache := range caches {
			assert.Equal(c, ring, cache.Ring)
			assert.True(c, size == 1 || nodes[i].metric("ring_members") == size && nodes[i].metric("ring_settled") == 1)
		}
	})
	return nodes
}

// apply returns the plan's one step, once the nodes have loaded it.
func (l *loop) apply(nodes []*node) (_ policy.Step, budget int64) {
	outcome, err := l.tagger.Planner().Apply(l.t.Context())
	require.NoError(l.t, err)
	require.Len(l.t, outcome.Steps, 1)
	await.That(l.t, func(c *assert.CollectT) {
		for _, n := range nodes {
			assert.Positive(c, n.metric("loads_total"))
		}
	})
	step := outcome.Steps[0]
	return step, outcome.Request.Clusters[step.Cluster].Budget
}

func sumOf(nodes []*node, metric string) (sum int) {
	for _, n := range nodes {
		sum += n.metric(metric)
	}
	return sum
}

func inEachShape(t *testing.T, test func(t *testing.T, size int)) {
	t.Run("alone", func(t *testing.T) { test(t, 1) })
	t.Run("on a ring", func(t *testing.T) { test(t, 3) })
}

func TestTrafficAloneGetsAPartitionLoaded(t *testing.T) {
	const hot, cold, queries = "sales.db/orders/dt=1/", "sales.db/orders/dt=10/", 12
	content := randomBytes(1, 1000)
	inEachShape(t, func(t *testing.T, size int) {
		l := newLoop(t, map[string][]byte{hot + "a": content, cold + "a": content, "scratch/a": content})
		nodes := l.start(size)
		for i := range queries {
			nodes[i%size].list(hot)
			nodes[i%size].list(cold)
			for _, n := range nodes {
				n.expect(hot+"a", content, "bypass")
			}
		}
		nodes[0].expect("scratch/a", content, "bypass")

		db, now, served := l.tagger.Store, l.tagger.Now(), queries*size*len(content)
		await.That(t, func(c *assert.CollectT) {
			history, err := lakeview.History(t.Context(), db.Reader, "", now, policy.Window)
			require.NoError(c, err)
			assert.Equal(c, []policy.Usage{{Key: policy.Key{Cluster: lake.DefaultCluster, Partition: orders.Partition("dt=1")}, Accesses: queries}}, history.Hottest(now))
			assert.Equal(c, map[string]int{"mapped": served, "unmapped": len(content)}, l.reportedBytes())
			totals, err := db.TotalsOverTime(t.Context(), "", now.Truncate(time.Hour).Add(-24*time.Hour), 48*time.Hour, 1)
			require.NoError(c, err)
			bytes := int64(served + len(content))
			assert.Equal(c, sqlstore.Totals{Bypasses: int64(queries*size + 1), ServedBytes: bytes, FetchedBytes: bytes}, totals[0])
		})

		step, _ := l.apply(nodes)
		assert.Equal(t, orders.Partition("dt=1"), step.Partition)
		assert.Equal(t, 1, sumOf(nodes, "pages"))
		nodes[0].expect(hot+"a", content, "hit")
	})
}

func (l *loop) reportedBytes() map[string]int {
	families, err := l.metrics.Gather()
	require.NoError(l.t, err)
	bytes := map[string]int{}
	for _, family := range families {
		for _, sample := range family.GetMetric() {
			if family.GetName() == "thermocline_invalidator_traffic_bytes_total" {
				bytes[sample.GetLabel()[0].GetValue()] = int(sample.GetCounter().GetValue())
			}
		}
	}
	return bytes
}

func TestALoadHoldsTheHotColumnsAsPlanned(t *testing.T) {
	// Each column lies across three pages, and the footer is in the file's short last one.
	t.Run("Parquet", func(t *testing.T) {
		checkHotColumns(t, columnstest.Wide(t, 20, 2*page), 6, "bytes=6400000-8500000", "bytes=32100000-34000000")
	})
	// Each stream lies across two pages. The first stripe's footer has one, and the guess at the tail another.
	t.Run("ORC", func(t *testing.T) {
		checkHotColumns(t, columnstest.WideORC(2, 20, page), 10, "bytes=3200000-4200000", "bytes=36800000-37800000")
	})
}

func checkHotColumns(t *testing.T, wide []byte, fullPages int, hotSpans ...string) {
	const key = "sales.db/orders/dt=1/000000_0"
	inEachShape(t, func(t *testing.T, size int) {
		l := newLoop(t, map[string][]byte{key: wide})
		nodes := l.start(size)
		storetest.Update(t, l.tagger.Store, func(tx *sqlstore.Tx) error {
			scan := lake.Scan{Table: orders, Partitions: []string{"dt=1"}, Bytes: lake.UnknownBytes, Columns: []string{"c03", "C15"}}
			var queries []lake.Query
			for hour := range 72 {
				at := l.tagger.Now().Add(-time.Duration(hour+1) * time.Hour)
				queries = append(queries, lake.Query{ID: at.String(), Cluster: "bi", Time: at, Scans: []lake.Scan{scan}})
			}
			_, err := tx.Record(t.Context(), queries)
			return err
		})
		step, budget := l.apply(nodes)
		assert.InEpsilon(t, 0.85*float64(sumOf(nodes, "capacity_bytes")), budget, 0.001, "the disks of a ring add up")

		held, fetched := fullPages*page+len(wide)%page, sumOf(nodes, "fetched_bytes_total")
		t.Logf("of %d bytes, the plan counts %d and the load fetches %d", len(wide), step.Bytes, fetched)
		assert.InDelta(t, held, step.Bytes, 1)
		assert.Equal(t, fullPages+1, sumOf(nodes, "pages"))
		assert.InDelta(t, held, fetched, float64((size-1)*2*(len(wide)%page)), "only footers are fetched twice")

		for span, want := range map[string]string{"bytes=-8": "hit", hotSpans[0]: "hit", hotSpans[1]: "hit", "bytes=0-9": "miss"} {
			assert.Equal(t, want, nodes[0].get(key, "Range", span).cache(), span)
		}
		requireBytes(t, wide, nodes[0].get(key))
	})
}
