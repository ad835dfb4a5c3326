package invalidator_test

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/await"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/metastore"
	"github.com/thermocline/thermocline/internal/nodeapi"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/internal/store/storetest"
	"github.com/thermocline/thermocline/internal/tags"
	"github.com/thermocline/thermocline/invalidator"
)

var (
	orders = lake.NewTable("sales", "orders")
	expiry = time.Date(2026, 12, 28, 0, 0, 0, 0, time.UTC)
	quiet  = slog.New(slog.DiscardHandler)
)

// world is an invalidator on a directory catalog with the partitions dt=1, tagged for bi, and dt=10.
type world struct {
	*testing.T
	root       string
	db         *store.Store
	catalog    metastore.Catalog
	controller nodeapi.Client
	stop       func()
	bi         *node
}

func newWorld(t *testing.T) *world {
	w := &world{T: t, root: t.TempDir(), db: storetest.New(t)}
	var err error
	w.catalog, err = metastore.Open("file://"+w.root, w.db, metastore.Options{})
	require.NoError(t, err)
	w.write("dt=1", "first")
	w.write("dt=10", "first")
	w.start()
	w.calm()
	w.bi = w.join("bi", false)
	w.tag("dt=1")
	w.expect(w.bi, "load dt=1")
	return w
}

func (w *world) start() {
	mux, ready, done := http.NewServeMux(), make(chan struct{}), make(chan error)
	server := httptest.NewServer(mux)
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		done <- invalidator.Run(ctx, invalidator.Config{
			Store: w.db, Catalog: w.catalog, Admin: mux, Now: time.Now, Metrics: prometheus.NewRegistry(), Log: quiet, Ready: func() { close(ready) },
			TimelinePeriod: 100 * time.Millisecond,
		})
	}()
	<-ready
	w.controller = nodeapi.Client{URL: server.URL}
	w.stop = sync.OnceFunc(func() {
		cancel()
		require.NoError(w, <-done)
		server.Close()
	})
	w.Cleanup(w.stop)
}

func (w *world) folder(name string) string { return filepath.Join(w.root, "sales.db", "orders", name) }

// write adds or replaces a partition's file in one step.
func (w *world) write(name, content string) {
	draft := filepath.Join(w.root, "draft")
	require.NoError(w, os.MkdirAll(draft, 0o750))
	require.NoError(w, os.WriteFile(filepath.Join(draft, "data"), []byte(content), 0o600))
	require.NoError(w, os.MkdirAll(w.folder(""), 0o750))
	if os.Rename(filepath.Join(draft, "data"), filepath.Join(w.folder(name), "data")) != nil {
		require.NoError(w, os.Rename(draft, w.folder(name)))
	}
}

// tag does what the tagger would.
func (w *world) tag(name string) {
	since, err := w.catalog.LastEventID(w.Context())
	require.NoError(w, err)
	storetest.Update(w, w.db, func(tx *store.Tx) error {
		return tx.PutTags(w.Context(), store.Tag{Partition: orders.Partition(name), Cluster: "bi", State: store.ToLoad, Expires: expiry, SinceEvent: since})
	})
	require.NoError(w, (&tags.Publisher{Store: w.db, Catalog: w.catalog, Now: time.Now, Log: quiet}).Finish(w.Context()))
}

func (w *world) tagsOf(name string) lake.Tags {
	partitions, err := w.catalog.Partitions(w.Context(), orders, []string{name})
	require.NoError(w, err)
	return partitions[name].Tags
}

// calm waits until both logs have been applied, no reconciliation is owed, every tag has settled and every job is done.
func (w *world) calm() {
	w.Helper()
	await.That(w, func(c *assert.CollectT) {
		revision, err := w.db.TagRevision(w.Context())
		require.NoError(c, err)
		for reader, last := range map[string]func(context.Context) (int64, error){
			"invalidator/catalog": w.catalog.LastEventID, "invalidator/writes": w.db.Log(store.ReportedWrites).LastEventID,
		} {
			newest, err := last(w.Context())
			require.NoError(c, err)
			position, err := w.db.Position(w.Context(), reader)
			require.NoError(c, err)
			require.Equal(c, store.Position{At: newest, Known: true}, position)
		}
		reconciliation, err := w.db.Reconciliation(w.Context())
		require.NoError(c, err)
		require.Equal(c, reconciliation.Requested, reconciliation.Done)
		unsettled, unsettledErr := w.db.UnsettledTags(w.Context())
		backlog, backlogErr := w.db.Backlog(w.Context())
		after, err := w.db.TagRevision(w.Context())
		require.NoError(c, errors.Join(unsettledErr, backlogErr, err))
		assert.Empty(c, unsettled)
		assert.Empty(c, backlog)
		assert.Equal(c, revision, after)
	})
}

// expect waits for the calls, and then for calm, so that it also sees one call too many.
func (w *world) expect(n *node, calls ...string) {
	w.Helper()
	await.That(w, func(c *assert.CollectT) { assert.GreaterOrEqual(c, len(n.seen(false)), len(calls)) })
	w.calm()
	assert.Equal(w, calls, n.seen(true))
}

// node records the calls that it takes.
type node struct {
	report nodeapi.Report
	mu     sync.Mutex
	calls  []string
	down   bool
}

func (w *world) join(cluster string, admitsAll bool) *node {
	n, mux := &node{}, http.NewServeMux()
	nodeapi.HandleNode(mux, n)
	server := httptest.NewServer(mux)
	w.Cleanup(server.Close)
	n.report = nodeapi.Report{Node: server.URL, Boot: "1", Cluster: cluster, URL: server.URL, AdmitsAll: admitsAll}
	w.hotSet(n)
	return n
}

func (w *world) hotSet(n *node) (names []string) {
	hotSet, err := w.controller.Report(w.Context(), n.report)
	require.NoError(w, err)
	for _, hot := range hotSet.Locations {
		names = append(names, filepath.Base(string(hot.Location)))
	}
	return names
}

func (n *node) take(verb string, location lake.Location) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.down {
		return errors.New("disk full")
	}
	n.calls = append(n.calls, verb+" "+filepath.Base(string(location)))
	return nil
}

func (n *node) Load(_ context.Context, location lake.Location) (nodeapi.Loaded, error) {
	return nodeapi.Loaded{}, n.take("load", location)
}
func (n *node) Evict(_ context.Context, location lake.Location) error {
	return n.take("evict", location)
}

func (n *node) setDown(down bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.down = down
}

func (n *node) seen(forget bool) []string {
	n.mu.Lock()
	defer n.mu.Unlock()
	calls := slices.Clone(n.calls)
	if forget {
		n.calls = nil
	}
	return calls
}

func TestAChangedPartitionIsEvictedAndLoadedAgain(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	adhoc, everything := w.join("adhoc", false), w.join("adhoc", true)
	w.write("dt=1", "second")
	w.expect(w.bi, "evict dt=1", "load dt=1")
	w.expect(everything, "evict dt=1")

	w.write("dt=10", "second")
	w.expect(everything, "evict dt=10")
	w.expect(w.bi)
	w.expect(adhoc)
}

func TestAReportedWriteIsAChange(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	everything := w.join("adhoc", true)
	for name, evicted := range map[string][]string{"dt=1": {"evict dt=1"}, lake.UnknownPartitions: {"evict dt=1", "evict dt=10"}} {
		write := lake.Query{ID: name, Cluster: "etl", Time: time.Now(), Writes: []lake.Change{{Kind: lake.Changed, Partition: orders.Partition(name)}}}
		storetest.Update(t, w.db, func(tx *store.Tx) error { _, err := tx.Record(t.Context(), []lake.Query{write}); return err })
		w.expect(w.bi, "evict dt=1", "load dt=1")
		assert.ElementsMatch(t, evicted, everything.seen(true))
	}
}

func TestNewAndDroppedPartitions(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.write("dt=2", "first")
	w.expect(w.bi, "load dt=2")
	assert.Equal(t, lake.Tags{"bi": expiry}, w.tagsOf("dt=2"))
	assert.Equal(t, []string{"dt=1", "dt=2"}, w.hotSet(w.bi))

	require.NoError(t, os.Rename(w.folder("dt=1"), filepath.Join(w.root, "trash")))
	await.That(t, func(c *assert.CollectT) { assert.Equal(c, []string{"dt=2"}, w.hotSet(w.bi)) })
	w.calm()
	assert.Equal(t, []string{"evict dt=1"}, slices.Compact(w.bi.seen(true)))
}

func TestOnlyPartitionsAddedAfterATagAreNew(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.stop()
	storetest.Update(t, w.db, func(tx *store.Tx) error {
		return tx.DeleteTag(t.Context(), store.Tag{Partition: orders.Partition("dt=1"), Cluster: "bi"})
	})
	w.write("dt=2", "before the tag")
	await.That(t, func(c *assert.CollectT) {
		_, err := w.catalog.LastEventID(t.Context())
		folders, foldersErr := w.db.AllFolders(t.Context(), "file://"+w.root)
		require.NoError(c, errors.Join(err, foldersErr))
		assert.Len(c, folders, 3)
	})
	w.tag("dt=10")
	w.write("dt=3", "after the tag")
	w.start()
	await.That(t, func(c *assert.CollectT) { assert.Contains(c, w.hotSet(w.bi), "dt=3") })
	w.calm()
	assert.ElementsMatch(t, []string{"load dt=10", "load dt=3"}, w.bi.seen(true))
	assert.Empty(t, w.tagsOf("dt=2"))
}

func TestAnErasedTagIsPutBackWithoutAReload(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	_, err := w.catalog.EditTags(t.Context(), orders.Partition("dt=1"), func(tags lake.Tags) { clear(tags) })
	require.NoError(t, err)
	w.expect(w.bi)
	assert.Equal(t, lake.Tags{"bi": expiry}, w.tagsOf("dt=1"))
}

func TestAnotherDeploymentsLaterExpiryIsLeftAlone(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	_, err := w.catalog.EditTags(t.Context(), orders.Partition("dt=1"), func(tags lake.Tags) { tags["bi"] = lake.Never })
	require.NoError(t, err)
	w.expect(w.bi)
	assert.Equal(t, lake.Tags{"bi": lake.Never}, w.tagsOf("dt=1"))
}

func TestJobsOutliveARestartAndADeadCacheDelaysNoOther(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	healthy := w.join("bi", false)
	w.expect(healthy, "load dt=1")
	w.bi.setDown(true)
	w.write("dt=1", "second")
	await.That(t, func(c *assert.CollectT) {
		assert.Equal(c, []string{"evict dt=1", "load dt=1"}, healthy.seen(false))
		due, err := w.db.DueJobs(t.Context(), store.Lane{Cache: w.bi.report.Node, Evictions: true}, lake.Never, 1)
		require.NoError(c, err)
		require.Len(c, due, 1)
		assert.Contains(c, due[0].LastError, "disk full")
	})
	w.stop()
	w.bi.setDown(false)
	w.start()
	w.expect(w.bi, "evict dt=1", "load dt=1")
}

func TestReports(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	assert.Equal(t, []string{"dt=1"}, w.hotSet(w.bi))
	assert.Empty(t, w.hotSet(w.join("adhoc", false)))
	assert.Equal(t, []string{"dt=1"}, w.hotSet(w.join("", false)))
	w.expect(w.bi)

	w.bi.report.Boot = "2"
	hotSet, err := w.controller.Report(t.Context(), w.bi.report)
	require.NoError(t, err)
	w.expect(w.bi, "load dt=1")
	w.bi.report.HotSetVersion = hotSet.Version
	assert.Empty(t, w.hotSet(w.bi), "an unchanged hot set is not sent again")

	for _, bad := range []nodeapi.Report{{}, {Node: "n", Boot: "1", URL: "nowhere"}, {Node: strings.Repeat("n", 300), Boot: "1", URL: w.bi.report.URL}} {
		_, err := w.controller.Report(t.Context(), bad)
		assert.ErrorContains(t, err, "400 Bad Request")
	}
}
