package reconcile

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/time/rate"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/metastore"
	"github.com/thermocline/thermocline/internal/policy"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/internal/store/storetest"
	"github.com/thermocline/thermocline/internal/tags"
)

var (
	orders = lake.NewTable("sales", "orders")
	today  = time.Date(2026, 12, 1, 0, 0, 0, 0, time.UTC)
	expiry = today.AddDate(0, 0, 7)
)

// faulty fails every read of partitions with err, if that is set.
type faulty struct {
	metastore.Catalog
	err error
}

func (f *faulty) Partitions(ctx context.Context, table lake.Table, names []string) (map[string]metastore.Partition, error) {
	if f.err != nil {
		return nil, f.err
	}
	return f.Catalog.Partitions(ctx, table, names)
}

// world has a directory catalog with the partitions dt=1 to dt=5, and a node of the cluster bi.
type world struct {
	*testing.T
	*reconciler
	root    string
	catalog *faulty
	now     time.Time
}

func newWorld(t *testing.T) *world {
	w, db := &world{T: t, root: t.TempDir(), now: today}, storetest.New(t)
	for _, name := range []string{"dt=1", "dt=2", "dt=3", "dt=4", "dt=5"} {
		require.NoError(t, os.MkdirAll(w.folder(name), 0o750))
	}
	catalog, err := metastore.Open("file://"+w.root, db, metastore.Options{})
	require.NoError(t, err)
	w.catalog = &faulty{Catalog: catalog}
	w.reconciler = newReconciler(Config{
		Store: db, Catalog: w.catalog, Now: func() time.Time { return w.now }, Metrics: prometheus.NewRegistry(), Log: slog.New(slog.DiscardHandler),
	})
	w.pace.SetLimit(rate.Inf)
	w.update(func(tx *store.Tx) error {
		applied := tags.Applied{Catalog: catalog.Address(), Clusters: map[string]policy.Settings{"bi": {}}}
		return errors.Join(applied.Write(t.Context(), tx), tx.PutCache(t.Context(), store.Cache{Name: "node", Cluster: "bi"}))
	})
	return w
}

func (w *world) folder(name string) string { return filepath.Join(w.root, "sales.db", "orders", name) }

func (w *world) update(change func(*store.Tx) error) { storetest.Update(w.T, w.Store, change) }

func (w *world) intend(names ...string) {
	for _, name := range names {
		w.update(func(tx *store.Tx) error {
			return tx.PutTags(w.Context(), store.Tag{Partition: orders.Partition(name), Cluster: "bi", State: store.ToLoad, Expires: expiry})
		})
	}
	w.settle()
}

func (w *world) writeInCatalog(name, cluster string, expires time.Time) {
	_, err := w.Catalog.EditTags(w.Context(), orders.Partition(name), func(tags lake.Tags) { tags[cluster] = expires })
	require.NoError(w, err)
}

func (w *world) inCatalog(name string) lake.Tags {
	found, err := w.catalog.Catalog.Partitions(w.Context(), orders, []string{name})
	require.NoError(w, err)
	return found[name].Tags
}

// settle publishes the tags, and returns and finishes the jobs' first steps.
func (w *world) settle() (calls []string) {
	require.NoError(w, (&tags.Publisher{Store: w.Store, Catalog: w.catalog.Catalog, Now: w.Now, Log: w.reconciler.Log}).Finish(w.Context()))
	jobs, err := w.Store.Jobs(w.Context(), store.JobFilter{}, 100)
	require.NoError(w, err)
	for _, job := range jobs {
		calls = append(calls, map[bool]string{true: "evict ", false: "load "}[job.Evict]+filepath.Base(string(job.Location)))
	}
	for _, job := range jobs {
		w.update(func(tx *store.Tx) error {
			if job.Location == "*" { // a warm-up, which the runner would turn into loads
				return tx.DeleteJob(w.Context(), job)
			}
			return tx.FinishJob(w.Context(), job)
		})
	}
	return calls
}

func (w *world) request() {
	w.update(func(tx *store.Tx) error { return tx.RequestReconciliation(w.Context(), "a gap") })
}

func (w *world) reconcile() []string {
	w.request()
	require.NoError(w, w.reconcileIfOwed(w.Context()))
	require.NoError(w, w.surveyIfOwed(w.Context()))
	return w.settle()
}

func TestEveryDifferenceIsMendedInOneRun(t *testing.T) {
	w := newWorld(t)
	w.intend("dt=1", "dt=2", "dt=3", "dt=4", "dt=5")
	w.writeInCatalog("dt=2", "bi", today)
	require.NoError(t, os.Remove(w.folder("dt=3")))
	w.update(func(tx *store.Tx) error {
		moved := store.Tag{Partition: orders.Partition("dt=4"), Cluster: "bi", Expires: expiry, Location: "file:///old", Preload: true}
		return errors.Join(tx.PutTags(t.Context(), moved), tx.DeleteTag(t.Context(), store.Tag{Partition: orders.Partition("dt=5"), Cluster: "bi"}))
	})
	assert.ElementsMatch(t, []string{"load *", "evict dt=3", "evict old", "evict dt=4", "evict dt=5"}, w.reconcile())
	assert.Equal(t, []string{"load dt=4"}, w.settle())
	assert.Equal(t, lake.Tags{"bi": expiry}, w.inCatalog("dt=2"))
	for kind, want := range map[string]float64{"lapsed": 1, "gone": 1, "moved": 1, "leftover": 2} {
		assert.Equal(t, want, testutil.ToFloat64(w.findings.WithLabelValues(kind)), kind)
	}
}

func TestAFailedCallRemovesNothing(t *testing.T) {
	w := newWorld(t)
	w.intend("dt=1")
	w.request()
	w.catalog.err = context.DeadlineExceeded
	require.ErrorContains(t, w.reconcileIfOwed(t.Context()), "a gap")
	assert.Empty(t, w.settle())

	w.catalog.err = metastore.ErrRefused
	require.NoError(t, w.reconcileIfOwed(t.Context()), "it is still owed")
	unsettled, err := w.Store.UnsettledTags(t.Context())
	require.NoError(t, err)
	assert.Empty(t, unsettled)
	assert.Equal(t, []string{"load *"}, w.settle())
}

func TestItRunsOnRequestAndOnItsSchedule(t *testing.T) {
	w := newWorld(t)
	w.intend("dt=1")
	assert.Equal(t, []string{"load *"}, w.reconcile())
	for period, want := range map[time.Duration][]string{0: nil, time.Hour: nil, time.Nanosecond: {"load *"}} {
		w.Period = period
		require.NoError(t, w.reconcileIfOwed(t.Context()))
		assert.Equal(t, want, w.settle(), period)
	}
}

func TestStrayTags(t *testing.T) {
	w := newWorld(t)
	w.intend("dt=1")
	w.update(func(tx *store.Tx) error {
		return tx.Explain(t.Context(), store.Tag{Partition: orders.Partition("dt=2"), Cluster: "bi"}, store.Decision{Time: today, Verb: store.Untagged})
	})
	yesterday := today.AddDate(0, 0, -1)
	w.writeInCatalog("dt=2", "bi", expiry)
	w.writeInCatalog("dt=3", "bi", yesterday)
	w.writeInCatalog("dt=3", "theirs", yesterday)
	w.writeInCatalog("dt=4", "bi", expiry)
	w.writeInCatalog("dt=5", "bi", lake.Never)

	assert.ElementsMatch(t, []string{"load *", "evict dt=2"}, w.reconcile(), "a new store removes only what it removed before")
	assert.Empty(t, w.inCatalog("dt=2"))
	assert.Equal(t, 3.0, testutil.ToFloat64(w.unknown))

	w.now = today.Add(newStoreGrace)
	assert.ElementsMatch(t, []string{"load *", "evict dt=3"}, w.reconcile())
	assert.Equal(t, lake.Tags{"theirs": yesterday}, w.inCatalog("dt=3"))
	for _, kept := range []string{"dt=1", "dt=4", "dt=5"} {
		assert.Contains(t, w.inCatalog(kept), "bi", kept)
	}
}
