package switches_test

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/metastore"
	"github.com/thermocline/thermocline/internal/nodeapi"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/internal/store/storetest"
	"github.com/thermocline/thermocline/internal/switches"
	"github.com/thermocline/thermocline/internal/tags"
)

const home = lake.Location("s3://lake/sales.db/orders")

var (
	orders, everyTable = lake.NewTable("sales", "orders"), lake.Table{}
	noon               = time.Date(2026, 12, 1, 12, 0, 0, 0, time.UTC)
	errDown            = errors.New("the catalog is down")
)

// catalog has one table, whose partitions may lie anywhere.
type catalog struct {
	metastore.Catalog
	mu         sync.Mutex
	partitions map[string]metastore.Partition
	events     []lake.Event
	down       bool
}

func (c *catalog) lock() (unlock func(), err error) {
	if c.mu.Lock(); c.down {
		err = errDown
	}
	return c.mu.Unlock, err
}

func (c *catalog) setDown(down bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.down = down
}

func (c *catalog) add(name string, location lake.Location) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.partitions[name] = metastore.Partition{Location: location, Tags: lake.Tags{}, Bytes: 100}
	c.events = append(c.events, lake.Event{
		ID: int64(len(c.events) + 1), Time: noon, Table: orders, Changes: []lake.Change{{Kind: lake.Added, Partition: orders.Partition(name)}},
	})
}

func (c *catalog) clustersOf(name string) []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Sorted(maps.Keys(c.partitions[name].Tags))
}

func (c *catalog) Address() string { return "thrift://127.0.0.1:1" }

func (c *catalog) Databases(context.Context) ([]string, error) { return []string{orders.Database}, nil }

func (c *catalog) Tables(context.Context, string) ([]string, error) {
	unlock, err := c.lock()
	defer unlock()
	return []string{orders.Name}, err
}

func (c *catalog) PartitionNames(context.Context, lake.Table) ([]string, error) {
	unlock, err := c.lock()
	defer unlock()
	return slices.Sorted(maps.Keys(c.partitions)), err
}

func (c *catalog) Partitions(_ context.Context, _ lake.Table, names []string) (map[string]metastore.Partition, error) {
	unlock, err := c.lock()
	defer unlock()
	found := maps.Clone(c.partitions)
	maps.DeleteFunc(found, func(name string, _ metastore.Partition) bool { return !slices.Contains(names, name) })
	return found, err
}

func (c *catalog) EditTags(_ context.Context, partition lake.Partition, edit func(lake.Tags)) (metastore.Partition, error) {
	unlock, err := c.lock()
	defer unlock()
	if err == nil {
		edit(c.partitions[partition.Name].Tags)
	}
	return c.partitions[partition.Name], err
}

func (c *catalog) LastEventID(context.Context) (int64, error) {
	unlock, err := c.lock()
	defer unlock()
	return int64(len(c.events)), err
}

func (c *catalog) Events(_ context.Context, after int64, limit int) ([]lake.Event, error) {
	unlock, err := c.lock()
	defer unlock()
	rest := c.events[min(int(max(after, 0)), len(c.events)):]
	return slices.Clone(rest[:min(limit, len(rest))]), err
}

// world has a node for bi, one for adhoc, one for every cluster, and an Alluxio for bi.
type world struct {
	*testing.T
	switches.Board
	catalog *catalog
	herald  *switches.Herald
}

func newWorld(t *testing.T, address string) *world {
	db := storetest.Open(t, address)
	w := &world{T: t, catalog: &catalog{partitions: map[string]metastore.Partition{}}, herald: &switches.Herald{Store: db}}
	w.Board = switches.Board{Store: db, Catalog: w.catalog, Now: func() time.Time { return noon }, Log: slog.New(slog.DiscardHandler)}
	w.catalog.add("dt=1", home+"/dt=1")
	w.catalog.add("dt=2", "s3://lake/elsewhere/2")
	w.catalog.add("dt=3", "s3://other/3")
	w.update(func(tx *store.Tx) (err error) {
		for _, cache := range []store.Cache{{Name: "bi-1", Cluster: "bi"}, {Name: "adhoc-1", Cluster: "adhoc"}, {Name: "shared"}, {Name: "alluxio/bi", Cluster: "bi", Kind: store.AlluxioCache}} {
			err = errors.Join(err, tx.PutCache(t.Context(), cache))
		}
		return err
	})
	return w
}

func (w *world) update(change func(*store.Tx) error) { storetest.Update(w.T, w.Store, change) }

func (w *world) intend(cluster, name string) {
	w.update(func(tx *store.Tx) error {
		return tx.PutTags(w.Context(), store.Tag{Partition: orders.Partition(name), Cluster: cluster, State: store.ToLoad, Expires: lake.Never})
	})
}

func (w *world) publish() {
	require.NoError(w.T, (&tags.Publisher{Store: w.Store, Catalog: w.Catalog, Now: w.Now, Log: w.Board.Log}).Finish(w.Context()))
}

func (w *world) tag(cluster, name string) {
	w.intend(cluster, name)
	w.publish()
}

// told is what a node that has just started hears, without the revision.
func (w *world) told(t require.TestingT, cluster string) nodeapi.Switches {
	told, err := w.herald.Switches(w.Context(), nodeapi.Receipt{Node: "new", Cluster: cluster, Revision: -1})
	require.NoError(t, err)
	told.Revision = 0
	return told
}

func (w *world) takeUp(node, cluster string) {
	receipt := nodeapi.Receipt{Node: node, Cluster: cluster, Revision: -1}
	for range 2 {
		told, err := w.herald.Switches(w.Context(), receipt)
		require.NoError(w.T, err)
		receipt.Revision = told.Revision
	}
}

// keep runs the invalidator's part until the test ends.
func (w *world) keep() *prometheus.Registry {
	metrics := prometheus.NewRegistry()
	var running sync.WaitGroup
	running.Go(func() { w.Keep(w.Context(), metrics) })
	w.Cleanup(running.Wait)
	return metrics
}

func (w *world) must(status switches.Status, err error) switches.Status {
	w.Helper()
	require.NoError(w.T, err)
	return status
}
