//go:build e2e

package e2e

import (
	"crypto/rand"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/segmentio/kafka-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/await"
	"github.com/thermocline/thermocline/internal/lab"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/metastore"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/internal/store/storetest"
)

// loop is a deployment of four processes around the lab's Trino.
type loop struct {
	deployment
	orders, lineitem         lake.Table
	metastore                metastore.Catalog
	minio                    minio
	store                    *store.Store
	group                    string
	tagger, controller, node *process
}

const (
	hotYear, coldYear, newYear = 1995, 1996, 1997
	hotReads                   = 8
	ordersOfYear               = "SELECT orderkey, custkey, totalprice, comment, year(orderdate) y FROM tpch.tiny.orders WHERE year(orderdate) "
)

var taggerArgs = []string{"tagger", "--min-heat", "1", "--schedule", "@every 1s"}

func TestTheWholeLoop(t *testing.T) {
	l := newLoop(t)

	t.Log("Trino creates two partitioned TPC-H tables, reads one partition often and others once")
	lab.Query(t, fmt.Sprintf("CREATE TABLE %s WITH (partitioned_by = ARRAY['y']) AS %s IN (%d, %d)", l.orders, ordersOfYear, hotYear, coldYear))
	lab.Query(t, fmt.Sprintf("CREATE TABLE %s WITH (partitioned_by = ARRAY['returnflag']) AS SELECT orderkey, quantity, returnflag FROM tpch.tiny.lineitem", l.lineitem))
	l.awaitCalm()
	for range hotReads {
		l.sum("hive", hotYear)
	}
	l.sum("hive", coldYear)
	lab.Query(t, fmt.Sprintf("SELECT sum(quantity) FROM %s WHERE returnflag = 'R'", l.lineitem))

	t.Log("The events pass through Kafka into MariaDB")
	await.That(t, func(c *assert.CollectT) {
		accesses := map[any]any{}
		for _, row := range l.rows(c, "heat") {
			if row["table"] == l.orders.Name || row["table"] == l.lineitem.Name {
				accesses[row["partition"]] = row["accesses"]
			}
		}
		assert.Equal(c, map[any]any{"y=1995": float64(hotReads), "y=1996": 1.0, "returnflag=R": 1.0}, accesses)
	})

	t.Log("The hot partition alone is tagged in the metastore, and loaded")
	l.awaitJobs(1, 0)
	assert.Equal(t, []string{"y=1995"}, l.tagged(t))
	l.readWarm(hotYear)
	l.readCold(coldYear)
	l.awaitJobs(1, 0) // by now our own tag write has come back as an event

	t.Log("An overwrite raises no metastore event, and is noticed all the same")
	before, lastEvent := l.sum("hive", hotYear), l.lastEvent()
	lab.Query(t, fmt.Sprintf("INSERT INTO %s %s = %d AND custkey < 100", l.orders, ordersOfYear, hotYear), "hive.insert_existing_partitions_behavior=OVERWRITE")
	assert.NotEqual(t, before, l.sum("cached", hotYear), "even before any daemon has heard of it")
	assert.Empty(t, l.changesSince(lastEvent))
	l.awaitJobs(2, 1)
	l.readWarm(hotYear)

	t.Log("A partition added while the invalidator is dead is warm before its first read")
	l.controller.kill()
	lab.Query(t, fmt.Sprintf("INSERT INTO %s %s = %d", l.orders, ordersOfYear, newYear))
	l.controller = l.serve("invalidator", "--admin-listen", strings.TrimPrefix(l.controller.admin, "http://"))
	await.That(t, func(c *assert.CollectT) {
		assert.Equal(c, []string{"y=1995", "y=1997"}, l.tagged(c))
		assert.Regexp(c, `msg=loaded .*/y=1997`, l.controller.logged(c))
	})
	l.awaitCalm()
	l.readWarm(newYear)

	t.Log("After the TTL the tags and pages are gone, and every file is still there")
	files := l.minio.files()
	require.Positive(t, l.node.metric(t, "cache_pages"))
	l.tagger.stop()
	l.serve(append(taggerArgs, "--at", time.Now().Add(7*24*time.Hour+time.Minute).Format(time.RFC3339))...)
	await.That(t, func(c *assert.CollectT) {
		assert.Empty(c, l.tagged(c))
		assert.Empty(c, l.rows(c, "tag", "list"))
		assert.Zero(c, l.node.metric(c, "cache_pages"))
	})
	assert.Equal(t, files, l.minio.files())
	l.readCold(hotYear)
}

func newLoop(t *testing.T) *loop {
	suffix, address := strings.ToLower(rand.Text()[:8]), storetest.MySQL(t, lab.Setting(t, "STORE"))
	l := &loop{
		orders: lake.NewTable("lab", "orders_"+suffix), lineitem: lake.NewTable("lab", "lineitem_"+suffix),
		deployment: deploy(t, "THERMOCLINE_CLUSTER=bi", "THERMOCLINE_CATALOG="+lab.Setting(t, "METASTORE"), "THERMOCLINE_STORE="+address),
		store:      storetest.Open(t, address), group: "loop-" + suffix,
	}
	t.Cleanup(func() {
		lab.Query(t, "DROP TABLE IF EXISTS "+l.orders.String())
		lab.Query(t, "DROP TABLE IF EXISTS "+l.lineitem.String())
	})
	var err error
	l.metastore, err = metastore.Open(lab.Setting(t, "METASTORE"), nil, metastore.Options{})
	require.NoError(t, err)
	l.minio = watchMinIO(t, "lab.db/"+l.orders.Name+"/")

	l.skipOldEvents()
	l.serve("lineage", "--kafka", lab.Setting(t, "KAFKA"), "--kafka-topic", lab.Setting(t, "KAFKA_TOPIC"), "--kafka-group", l.group)
	l.tagger, l.controller = l.serve(taggerArgs...), l.serve("invalidator")
	l.node = l.serve("cache", "--listen", lab.Setting(t, "CACHE_LISTEN"), "--disk", t.TempDir()+":256MiB", "--disk", t.TempDir()+":128MiB",
		"--origin", "lake=s3://lake", "--s3-endpoint", lab.Setting(t, "S3_ENDPOINT"), "--admit", "tagged", "--invalidator", l.controller.admin)
	await.That(t, func(c *assert.CollectT) { // the first start checks every tag, which would load one twice
		assert.Equal(c, 2, strings.Count(l.controller.logged(c), "this is the first start"))
		assert.Contains(c, l.controller.logged(c), "a cache has started")
	})
	return l
}

func (l *loop) sum(catalog string, year int) [][]any {
	return lab.Query(l.t, fmt.Sprintf("SELECT count(*), sum(custkey), max(totalprice), checksum(comment) FROM %s.%s WHERE y = %d", catalog, l.orders, year))
}

func (l *loop) readWarm(year int) {
	l.t.Helper()
	before, hits := l.minio.gets(), l.node.metric(l.t, `cache_gets_total{result="hit"}`)
	cached := l.sum("cached", year)
	assert.Equal(l.t, before, l.minio.gets(), "MinIO saw a GET")
	assert.Greater(l.t, l.node.metric(l.t, `cache_gets_total{result="hit"}`), hits)
	assert.Equal(l.t, l.sum("hive", year), cached)
}

func (l *loop) readCold(year int) {
	l.t.Helper()
	before, pages := l.minio.gets(), l.node.metric(l.t, "cache_pages")
	cached := l.sum("cached", year)
	assert.Greater(l.t, l.minio.gets(), before)
	assert.Equal(l.t, pages, l.node.metric(l.t, "cache_pages"), "an untagged partition was admitted")
	assert.Equal(l.t, l.sum("hive", year), cached)
}

// tagged reads the metastore itself.
func (l *loop) tagged(t require.TestingT) (tagged []string) {
	for _, table := range []lake.Table{l.orders, l.lineitem} {
		names, err := l.metastore.PartitionNames(l.t.Context(), table)
		require.NoError(t, err)
		partitions, err := l.metastore.Partitions(l.t.Context(), table, names)
		require.NoError(t, err)
		for _, name := range names {
			if !partitions[name].Tags["bi"].IsZero() {
				tagged = append(tagged, name)
			}
		}
	}
	return tagged
}

func (l *loop) lastEvent() int64 {
	last, err := l.metastore.LastEventID(l.t.Context())
	require.NoError(l.t, err)
	return last
}

func (l *loop) changesSince(id int64) (changes []lake.Change) {
	events, err := l.metastore.Events(l.t.Context(), id, 1000)
	require.NoError(l.t, err)
	for _, event := range events {
		for _, change := range event.Changes {
			if change.Partition.Table == l.orders {
				changes = append(changes, change)
			}
		}
	}
	return changes
}

// awaitJobs wants exactly so many loads and evictions of the orders, once all has been done.
func (l *loop) awaitJobs(loads, evictions int) {
	l.t.Helper()
	check := func(t require.TestingT) {
		log := l.controller.logged(t)
		count := func(verb string) int {
			return len(regexp.MustCompile(`msg=`+verb+` .*/`+l.orders.Name+`/`).FindAllString(log, -1))
		}
		assert.Equal(t, []int{loads, evictions}, []int{count("loaded"), count("evicted")})
	}
	await.That(l.t, func(c *assert.CollectT) { check(c) })
	l.awaitCalm()
	check(l.t)
}

// awaitCalm waits until every event so far has been counted and acted on.
func (l *loop) awaitCalm() {
	l.t.Helper()
	ctx, lastEvent, offsets := l.t.Context(), l.lastEvent(), l.topicEnds()
	await.That(l.t, func(c *assert.CollectT) {
		reached := func(reader string, at int64) {
			position, err := l.store.Position(ctx, reader)
			require.NoError(c, err)
			require.GreaterOrEqual(c, position.At, at, reader)
		}
		for reader, end := range offsets {
			reached(reader, end)
		}
		lastWrite, err := l.store.Log(store.ReportedWrites).LastEventID(ctx)
		require.NoError(c, err)
		reached("invalidator/writes", lastWrite)
		reached("invalidator/catalog", lastEvent)
		unsettled, err := l.store.UnsettledTags(ctx)
		require.NoError(c, err)
		require.Empty(c, unsettled)
		backlog, err := l.store.Backlog(ctx)
		require.NoError(c, err)
		require.Empty(c, backlog)
	})
}

// topicEnds returns where each partition of Trino's topic ends, by the name of its reader in the store.
func (l *loop) topicEnds() map[string]int64 {
	topic, ends := lab.Setting(l.t, "KAFKA_TOPIC"), map[string]int64{}
	client := kafka.Client{Addr: kafka.TCP(lab.Setting(l.t, "KAFKA"))}
	listed, err := client.ListOffsets(l.t.Context(), &kafka.ListOffsetsRequest{
		Topics: map[string][]kafka.OffsetRequest{topic: {kafka.LastOffsetOf(0), kafka.LastOffsetOf(1), kafka.LastOffsetOf(2)}},
	})
	require.NoError(l.t, err)
	for _, partition := range listed.Topics[topic] {
		require.NoError(l.t, partition.Error)
		ends[fmt.Sprintf("kafka/%s/%s/%d", l.group, topic, partition.Partition)] = partition.LastOffset
	}
	return ends
}

// skipOldEvents keeps other tests' queries from heating their tables.
func (l *loop) skipOldEvents() {
	for reader, end := range l.topicEnds() {
		storetest.Update(l.t, l.store, func(tx *store.Tx) error { return tx.Advance(l.t.Context(), reader, store.Position{}, end) })
	}
}
