package metaproxy_test

import (
	"context"
	"errors"
	"fmt"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/await"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/metastore/wire"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/metaproxy"
)

// The locations of the table orders.
var (
	rewritten = []string{onNodes + hotFolder, warehouse + coldFolder}
	plain     = []string{warehouse + hotFolder, warehouse + coldFolder}
)

type routing struct {
	node            *httptest.Server
	stopInvalidator func()
}

// startRouting returns once the tagged partition of orders goes to a node.
func startRouting(t *testing.T) (*scripted, *proxy, routing) {
	s := newScripted(t, false)
	p := startProxy(t, s.address)
	r := routing{node: p.addCache("node", store.NodeCache, nodeMount), stopInvalidator: p.invalidate()}
	p.awaitLocations(rewritten...)
	return s, p, r
}

func (p *proxy) awaitLocations(want ...string) {
	p.t.Helper()
	engine := connect(p.t, p.bi)
	defer func() { _ = engine.Close() }()
	await.That(p.t, func(c *assert.CollectT) { assert.Equal(c, want, engine.locations(c, "orders")) })
}

// awaitOutcome wants plain locations, for that reason.
func (p *proxy) awaitOutcome(outcome string) {
	p.t.Helper()
	engine := connect(p.t, p.bi)
	await.That(p.t, func(c *assert.CollectT) {
		before := p.metric("locations_total", outcome)
		assert.Equal(c, plain, engine.locations(c, "orders"))
		assert.Greater(c, p.metric("locations_total", outcome), before, outcome)
	})
}

func TestOnlyTheLocationOfWhatIsTaggedIsRewritten(t *testing.T) {
	t.Parallel()
	s, p, _ := startRouting(t)
	const folder = warehouse + "/sales.db/orders/"
	stored := []wire.Struct{
		partition("orders", "a", folder+"p=a%2Fb é/", map[string]string{"cache_tag": "adhoc,bi", "cache_ttl": "adhoc=never,bi=2999-01-01T00:00:00Z"}),
		partition("orders", "expired", folder+"b", map[string]string{"cache_tag": "bi", "cache_ttl": "bi=2020-01-01T00:00:00Z"}),
		partition("orders", "no expiry", folder+"c", map[string]string{"cache_tag": "bi"}),
		partition("orders", "another cluster", folder+"d", map[string]string{"cache_tag": "bi2", "cache_ttl": "bi2=never"}),
		partition("orders", "not readable", warehouse+"/sales.db2/e", forBI),
		partition("orders", "climbs out", folder+"../../hr.db/f", forBI),
		partition("orders", "no exact way back", "HDFS://nn/warehouse/sales.db/g", forBI),
	}
	s.with(func() { s.partitions["mixed"], s.tables["whole"] = stored, table("whole", forBI) })
	want := append([]wire.Struct{stored[0]}, stored[1:]...)
	want[0] = append(wire.Struct{}, stored[0]...)
	want[0][3].Value = wire.Struct{{ID: 2, Value: onNodes + "/sales.db/orders/p=a%2Fb é/"}, {ID: 99, Value: int64(7)}}
	bi := connect(t, p.bi)
	await.That(t, func(c *assert.CollectT) {
		assert.Equal(c, want, bi.partitions(c, "mixed"))
		assert.Equal(c, onNodes+"/sales.db/whole", locationIn(bi.table(c, "whole"), 7))
	})
	assert.Equal(t, warehouse+"/sales.db/orders", locationIn(bi.table(t, "orders"), 7), "engines put new partitions under a table's location")
	assert.Equal(t, stored, connect(t, p.plain).partitions(t, "mixed"))
	assert.Equal(t, stored, connect(t, p.adhoc).partitions(t, "mixed"), "the node is another cluster's")
}

func TestTablesThatKeepTheirOwnFileListsAreNeverRewritten(t *testing.T) {
	t.Parallel()
	s, p, _ := startRouting(t)
	withInput := func(name, format string) wire.Struct {
		return table(name, forBI).With(7, wire.Struct{{ID: 2, Value: warehouse + "/sales.db/" + name}, {ID: 3, Value: format}})
	}
	bi := connect(t, p.bi)
	for _, unusual := range []wire.Struct{
		table("acid", forBI, map[string]string{"transactional": "TRUE"}),
		table("iceberg", forBI, map[string]string{"table_type": "ICEBERG"}),
		table("delta", forBI, map[string]string{"spark.sql.sources.provider": "delta"}),
		table("hbase", forBI, map[string]string{"storage_handler": "org.apache.hadoop.hive.hbase.HBaseStorageHandler"}),
		withInput("hudi", "org.apache.hudi.hadoop.HoodieParquetInputFormat"),
		withInput("links", "org.apache.hadoop.hive.ql.io.SymlinkTextInputFormat"),
		table("view", forBI).With(12, "MATERIALIZED_VIEW"),
	} {
		name := wire.Get[string](unusual, 1)
		folder := warehouse + "/sales.db/" + name
		s.with(func() {
			s.tables[name], s.partitions[name] = unusual, []wire.Struct{partition(name, "1", folder+"/p=1", forBI)}
		})
		await.That(t, func(c *assert.CollectT) {
			before := p.metric("locations_total", "table_format")
			assert.Equal(t, []string{folder + "/p=1"}, bi.locations(c, name))
			assert.Equal(t, folder, locationIn(bi.table(c, name), 7))
			assert.Equal(c, before+2, p.metric("locations_total", "table_format"), name)
		})
	}
	assert.Zero(t, p.metric("calls_total", "get_table_req", "cached"), "an old Iceberg table could lose a commit")

	t.Log("A table that cannot be read may be of any format")
	s.with(func() { s.partitions["hidden"] = []wire.Struct{partition("hidden", "1", warehouse+hotFolder, forBI)} })
	assert.Equal(t, []string{warehouse + hotFolder}, bi.locations(t, "hidden"))
}

func TestHealthIsThatOfTheMoment(t *testing.T) {
	t.Parallel()
	_, p, r := startRouting(t)
	bi := connect(t, p.bi)
	r.node.Close()
	assert.Equal(t, plain, bi.locations(t, "orders"))
	p.awaitOutcome("cache_down")

	t.Log("Half of the nodes are enough, and fewer are not")
	second := p.addCache("second", store.NodeCache, nodeMount)
	p.awaitLocations(rewritten...)
	p.addCache("third", store.NodeCache, nodeMount).Close()
	second.Close()
	assert.Equal(t, plain, bi.locations(t, "orders"))
}

func TestAChangedPartitionStaysPlainUntilItIsEvicted(t *testing.T) {
	t.Parallel()
	s, p, r := startRouting(t)
	t.Log("A write through the proxy counts before any event or job exists")
	r.stopInvalidator()
	bi := connect(t, p.bi)
	s.setHook(func(call received) bool {
		if call.method == "alter_partition" {
			s.raise("orders", "hot")
		}
		return true
	})
	bi.call(t, "alter_partition", "sales", "orders", partition("orders", "hot", warehouse+hotFolder))
	for began := time.Now(); time.Since(began) < time.Second; {
		require.Equal(t, plain, bi.locations(t, "orders"))
	}
	p.awaitOutcome("changed")

	t.Log("The eviction of a folder above it is queued, and done")
	p.update(func(ctx context.Context, tx *store.Tx) error {
		return tx.PutJobs(ctx, "node", []store.Job{{Location: warehouse + "/sales.db/orders", Evict: true}})
	})
	stop := p.invalidate()
	p.awaitOutcome("eviction_pending")
	p.finishEvictions("node")
	p.awaitLocations(rewritten...)

	t.Log("An event holds back its own partition alone")
	stop()
	s.with(func() {
		s.partitions["orders"] = []wire.Struct{s.partitions["orders"][0], partition("orders", "cold", warehouse+coldFolder, forBI)}
	})
	s.raise("orders", "cold")
	await.That(t, func(c *assert.CollectT) {
		before := p.metric("locations_total", "changed")
		assert.Equal(c, rewritten, bi.locations(c, "orders"))
		assert.Equal(c, before+1, p.metric("locations_total", "changed"))
	})
}

func TestWithoutTheStoreNothingIsRewritten(t *testing.T) {
	t.Parallel()
	_, p, r := startRouting(t)
	r.stopInvalidator()
	require.NoError(t, p.store.Close())
	p.awaitOutcome("store_down")
}

// vouch plays the sweep, and the eviction that its first look asks for.
func (p *proxy) vouch(at time.Time) {
	p.update(func(ctx context.Context, tx *store.Tx) error {
		return tx.Vouch(ctx, store.Cache{Name: "alluxio", Cluster: "bi"}, store.Job{Location: warehouse + hotFolder}, at)
	})
	p.finishEvictions("alluxio")
}

func (p *proxy) finishEvictions(cache string) {
	jobs, err := p.store.DueJobs(p.t.Context(), store.Lane{Cache: cache, Evictions: true}, time.Now(), 10)
	require.NoError(p.t, err)
	for _, job := range jobs {
		p.update(func(ctx context.Context, tx *store.Tx) error { return tx.FinishJob(ctx, job) })
	}
}

func TestAlluxioNeedsAVouchAndALiveInvalidator(t *testing.T) {
	t.Parallel()
	p := startProxy(t, newScripted(t, false).address)
	p.addCache("alluxio", store.AlluxioCache, alluxioMount)
	stop, engine := p.invalidate(), connect(t, p.bi)
	p.awaitOutcome("not_vouched")
	p.vouch(time.Now().Add(-2 * time.Hour))
	for began := time.Now(); time.Since(began) < time.Second; {
		require.Equal(t, plain, engine.locations(t, "orders"), "the vouch is too old")
	}
	p.vouch(time.Now())
	p.awaitLocations(inAlluxio+hotFolder, warehouse+coldFolder)

	t.Log("The sweep sees other files, and vouches for them no more")
	p.update(func(ctx context.Context, tx *store.Tx) error {
		return tx.ForgetListings(ctx, []lake.Location{warehouse + hotFolder})
	})
	p.awaitOutcome("not_vouched")
	p.vouch(time.Now())
	p.awaitLocations(inAlluxio+hotFolder, warehouse+coldFolder)
	stop()
	p.awaitOutcome("not_vouched")
}

func TestAlluxioIsNotOfferedWhereItCannotBeKeptRight(t *testing.T) {
	t.Parallel()
	for name, spoil := range map[string]func(*store.Cache){
		"above a mount": func(c *store.Cache) {
			c.Mounts = append(c.Mounts, lake.Mount{Origin: "s3://other", Address: inAlluxio + hotFolder + "/inner"})
		},
		"behind a mount": func(c *store.Cache) {
			c.Mounts = append(c.Mounts, lake.Mount{Origin: "s3://other", Address: inAlluxio + "/sales.db"})
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := startProxy(t, newScripted(t, false).address)
			p.addCache("alluxio", store.AlluxioCache, alluxioMount)
			p.invalidate()
			p.vouch(time.Now())
			p.awaitLocations(inAlluxio+hotFolder, warehouse+coldFolder)
			p.update(func(ctx context.Context, tx *store.Tx) error {
				cache, err := tx.Cache(ctx, "alluxio")
				spoil(&cache)
				return errors.Join(err, tx.PutCache(ctx, cache))
			})
			p.awaitOutcome("no_cache")
		})
	}
}

func TestAnAlluxioMountMaySpellItsBucketAsTheMetastoreDoes(t *testing.T) {
	t.Parallel()
	s := newScripted(t, false)
	s.move("s3a://lake"+hotFolder, forBI)
	p := startProxy(t, s.address, func(c *metaproxy.Config) {
		c.Mounts, c.Readable = []lake.Mount{{Address: inAlluxio, Origin: "s3a://lake"}}, map[string][]lake.Location{"bi": {"s3://lake"}}
	})
	p.addCache("alluxio", store.AlluxioCache, lake.Mount{Address: inAlluxio, Origin: "s3://lake"})
	p.invalidate()
	p.update(func(ctx context.Context, tx *store.Tx) error {
		return tx.Vouch(ctx, store.Cache{Name: "alluxio", Cluster: "bi"}, store.Job{Location: "s3://lake" + hotFolder}, time.Now())
	})
	p.finishEvictions("alluxio")
	p.awaitLocations(inAlluxio + hotFolder)
	assert.Equal(t, fields("s3a://lake"+hotFolder), wire.Get[wire.Struct](connect(t, p.bi).call(t, "vendor_method", inAlluxio+hotFolder), 0))
}

// The proxy's own question reaches only the master, which still answers when it has no worker.
func TestAnAlluxioThatFailsItsProbesIsSoonLeftOut(t *testing.T) {
	t.Parallel()
	p := startProxy(t, newScripted(t, false).address)
	p.addCache("alluxio", store.AlluxioCache, alluxioMount)
	p.addCache("node", store.NodeCache, nodeMount)
	p.awaitMetric("mounts_up", 2)
	p.update(func(ctx context.Context, tx *store.Tx) error {
		caches, err := tx.Caches(ctx)
		seen := time.Now().Add(-20 * time.Second)
		for _, cache := range caches {
			cache.Seen = seen
			err = errors.Join(err, tx.PutCache(ctx, cache))
		}
		return err
	})
	p.awaitMetric("mounts_up", 1)
}

func TestAManagedTableWithoutPartitionsIsNotSentToNodes(t *testing.T) {
	t.Parallel()
	s, mount := newScripted(t, false), lake.Mount{Origin: "s3://lake", Address: "s3://alias"}
	p := startProxy(t, s.address, func(c *metaproxy.Config) {
		c.Mounts, c.Readable = []lake.Mount{mount}, map[string][]lake.Location{"bi": {mount.Origin}}
	})
	p.addCache("node", store.NodeCache, mount)
	p.invalidate()
	s.with(func() {
		s.tables["external"] = table("external", forBI).With(7, wire.Struct{{ID: 2, Value: "s3://lake/external"}})
		s.tables["managed"] = table("managed", forBI).With(7, wire.Struct{{ID: 2, Value: "s3://lake/managed"}}).With(12, "MANAGED_TABLE")
	})
	bi := connect(t, p.bi)
	await.That(t, func(c *assert.CollectT) {
		assert.Equal(c, "s3://alias/external", locationIn(bi.table(c, "external"), 7))
	})
	assert.Equal(t, "s3://lake/managed", locationIn(bi.table(t, "managed"), 7))
	assert.Positive(t, p.metric("locations_total", "managed_table"))
}

func TestCacheLocationsAreTurnedBackWithNoStoreAndNoCache(t *testing.T) {
	t.Parallel()
	s := newScripted(t, false)
	p := startProxy(t, s.address, func(c *metaproxy.Config) {
		c.Store, c.Readable = nil, nil
		c.Mounts = append(c.Mounts, lake.Mount{Address: "s3://alias", Origin: "s3://lake"})
	})
	nested := func(location string) []any {
		return []any{location, wire.ListOf(partition("orders", "v", location, map[string]string{"path": location})), fields(wire.ListOf(location))}
	}
	for _, address := range []string{p.bi, p.plain} {
		c := connect(t, address)
		for sent, stored := range map[string]string{
			onNodes + hotFolder: warehouse + hotFolder, inAlluxio + "/t/.staging/": warehouse + "/t/.staging/",
			"s3a://alias/t": "s3a://lake/t", "s3://lake/t": "s3://lake/t", "s3://hotter/t": "s3://hotter/t",
		} {
			assert.Equal(t, fields(nested(stored)...), wire.Get[wire.Struct](c.call(t, "vendor_method", nested(sent)...), 0))
		}
		for _, unsure := range []string{"alluxio://other:19998/lake/t", "alluxio://master:19998/tmp/t", onNodes + "/../t"} {
			_, err := c.try("add_partition", partition("orders", "v", unsure))
			assert.ErrorContains(t, err, fmt.Sprintf("%q looks like a cache's location", unsure))
		}
		assert.Empty(t, s.received("add_partition"))
		values := []any{"sales", "orders", wire.ListOf(onNodes + "/a user's value")}
		assert.Equal(t, fields(values...), wire.Get[wire.Struct](c.call(t, "drop_partition", values...), 0))
	}
}
