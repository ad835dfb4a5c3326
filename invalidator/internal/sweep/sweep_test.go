package sweep

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/await"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/origin"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/internal/store/storetest"
)

const hot = lake.Location("s3://lake/t/dt=1")

var (
	orders    = lake.NewTable("sales", "orders")
	lakeMount = lake.Mount{Origin: "s3://lake", Address: "alluxio://master/lake"}
)

// world has an Alluxio for bi, the tag on hot, and a bucket whose pages hold one file each.
type world struct {
	*testing.T
	*sweep

	mu    sync.Mutex
	files map[string]origin.Object
	// failAfter fails the page that follows this key.
	failAfter string
}

func newWorld(t *testing.T, address string) *world {
	w := &world{T: t, files: map[string]origin.Object{}}
	w.sweep = newSweep(Config{
		Store: storetest.Open(t, address), Period: time.Hour, Pace: 10_000, Log: slog.New(slog.DiscardHandler),
		Open: func(_ context.Context, root lake.Location) (origin.Lister, error) {
			switch root {
			case "s3://lake":
				return w, nil
			case "s3://hung":
				return hung{}, nil
			}
			return nil, errors.New("no credentials")
		},
	}, newGauges(prometheus.NewRegistry()))
	t.Cleanup(w.listers.Wait)
	w.put("t/dt=1/a", 1, "v1")
	w.tag("dt=1", hot, true)
	w.mount(lakeMount)
	w.update(func(tx *store.Tx) error {
		return errors.Join(tx.NoteCaughtUp(t.Context(), store.CatalogFeed, lake.Never), tx.NoteCaughtUp(t.Context(), store.WritesFeed, lake.Never))
	})
	return w
}

type hung struct{}

func (hung) List(ctx context.Context, _ origin.Query) (origin.Page, error) {
	<-ctx.Done()
	return origin.Page{}, ctx.Err()
}

func (w *world) List(_ context.Context, query origin.Query) (origin.Page, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.failAfter != "" && query.After == w.failAfter {
		return origin.Page{}, errors.New("slow down")
	}
	for _, key := range slices.Sorted(maps.Keys(w.files)) {
		if strings.HasPrefix(key, query.Prefix) && key > query.After {
			return origin.Page{Objects: []origin.Object{w.files[key]}, Next: &origin.Cursor{After: key}}, nil
		}
	}
	return origin.Page{}, nil
}

func (w *world) put(key string, size int64, version string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.files[key] = origin.Object{Key: key, Size: size, Version: version}
}

func (w *world) update(change func(*store.Tx) error) { storetest.Update(w.T, w.Store, change) }

func (w *world) mount(mounts ...lake.Mount) {
	w.update(func(tx *store.Tx) error {
		return tx.PutCache(w.Context(), store.Cache{Name: "alluxio", Kind: store.AlluxioCache, Cluster: "bi", Mounts: mounts})
	})
}

func (w *world) tag(name string, location lake.Location, preload bool) {
	w.update(func(tx *store.Tx) error {
		return tx.PutTags(w.Context(), store.Tag{Partition: orders.Partition(name), Cluster: "bi", Location: location, Preload: preload})
	})
}

func (w *world) list() result {
	r := list(w.Context(), w, hot)
	r.partitions = []lake.Partition{orders.Partition("dt=1")}
	return r
}

// look lists hot and stores the result. It returns when the listing began, as the store keeps it.
func (w *world) look() time.Time {
	r := w.list()
	require.NoError(w, r.err)
	require.NoError(w, w.record(w.Context(), []result{r}))
	return time.UnixMilli(r.Began.UnixMilli()).UTC()
}

func (w *world) changes() int {
	last, err := w.Store.Log(store.ReportedWrites).LastEventID(w.Context())
	require.NoError(w, err)
	return int(last)
}

func (w *world) evictions() []store.Job {
	due, err := w.Store.DueJobs(w.Context(), store.Lane{Cache: "alluxio", Evictions: true}, lake.Never, 100)
	require.NoError(w, err)
	return due
}

func (w *world) finish(jobs []store.Job) {
	require.Len(w, jobs, 1)
	w.update(func(tx *store.Tx) error { return tx.FinishJob(w.Context(), jobs...) })
}

func (w *world) vouched() time.Time {
	vouched, err := w.Store.Vouched(w.Context(), "bi")
	require.NoError(w, err)
	return vouched[hot]
}

func (w *world) stepUntil(check func(*assert.CollectT)) {
	w.Helper()
	await.That(w.T, func(c *assert.CollectT) {
		w.replan = time.Time{}
		require.NoError(c, w.step(w.Context()))
		check(c)
	})
}

func (w *world) counted(result string) int {
	return int(testutil.ToFloat64(w.listings.WithLabelValues(result)))
}

func TestWhatCountsAsAChange(t *testing.T) {
	w := newWorld(t, storetest.SQLite(t))
	w.look()
	w.put("t/dt=1/_SUCCESS", 0, "v1")
	w.put("t/dt=1/.staging/part", 1, "v1")
	w.put("t/dt=10/a", 1, "v1")
	w.look()
	assert.Zero(t, w.changes())
	for i, change := range []func(){
		func() { w.put("t/dt=1/a", 1, "v2") },
		func() { w.put("t/dt=1/a", 2, "v2") },
		func() { delete(w.files, "t/dt=1/a"); w.put("t/dt=1/b", 2, "v2") },
		func() { w.put("t/dt=1/deep/c", 0, "v1") },
		func() { clear(w.files) },
	} {
		change()
		w.look()
		w.look()
		assert.Equal(t, i+1, w.changes())
	}
	events, err := w.Store.Log(store.ReportedWrites).Events(t.Context(), 0, 1)
	require.NoError(t, err)
	assert.Equal(t, []lake.Change{{Kind: lake.Changed, Partition: orders.Partition("dt=1"), Location: hot}}, events[0].Changes)
}

func TestVouching(t *testing.T) { testVouching(t, storetest.SQLite(t)) }

func testVouching(t *testing.T, address string) {
	w := newWorld(t, address)
	w.update(func(tx *store.Tx) error {
		return tx.PutJobs(t.Context(), "alluxio", []store.Job{{Location: hot, Evict: true}})
	})
	early := w.evictions()
	w.look()
	w.finish(early)
	listed := w.look()
	assert.Zero(t, w.vouched(), "an eviction from before the first listing may have been followed by an old import")
	assert.True(t, w.evictions()[0].Load)
	w.finish(w.evictions())
	assert.Equal(t, listed, w.vouched())

	_, revision, err := w.Store.VouchedSince(t.Context(), "bi", 0)
	require.NoError(t, err)
	news, _, err := w.Store.VouchedSince(t.Context(), "bi", revision)
	require.NoError(t, err)
	assert.Empty(t, news)
	listed = w.look()
	assert.Empty(t, w.evictions(), "an unchanged location stays warm")
	news, _, err = w.Store.VouchedSince(t.Context(), "bi", revision)
	require.NoError(t, err)
	assert.Equal(t, map[lake.Location]time.Time{hot: listed}, news)
	others, err := w.Store.Vouched(t.Context(), "adhoc")
	require.NoError(t, err)
	assert.Empty(t, others)

	w.put("t/dt=1/b", 1, "v1")
	w.look()
	listed = w.look()
	assert.Zero(t, w.vouched(), "the copy may be from before the change")
	w.finish(w.evictions())
	assert.Equal(t, listed, w.vouched())

	w.update(func(tx *store.Tx) error { return tx.ForgetListings(t.Context(), []lake.Location{hot}) })
	for i, want := range []map[lake.Location]time.Time{{hot: {}}, {}} {
		w.update(func(tx *store.Tx) error {
			return tx.PruneWithdrawals(t.Context(), time.Now().Add(time.Duration(2*i)*store.WithdrawalsKept))
		})
		news, _, err = w.Store.VouchedSince(t.Context(), "bi", revision)
		require.NoError(t, err)
		assert.Equal(t, want, news)
	}
	listed = w.look()
	w.finish(w.evictions())
	assert.Equal(t, listed, w.vouched())

	w.update(func(tx *store.Tx) error { return tx.DeleteCache(t.Context(), "alluxio") })
	assert.Zero(t, w.vouched())
}

func TestAVouchIsWithdrawn(t *testing.T) {
	for name, end := range map[string]func(*world){
		"when the files change":                  func(w *world) { w.put("t/dt=1/b", 1, "v1"); w.look() },
		"when a file appears that Alluxio hides": func(w *world) { w.put("t/dt=1/b?c", 1, "v1"); w.look() },
		"when the tag goes": func(w *world) {
			w.tag("dt=1", "", true)
			require.NoError(w, w.plan(w.Context()))
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, storetest.SQLite(t))
			w.put("t/dt=1/_not data?", 1, "v1")
			listed := w.look()
			w.finish(w.evictions())
			known, revision, err := w.Store.VouchedSince(t.Context(), "bi", 0)
			require.NoError(t, err)
			require.Equal(t, listed, known[hot])

			end(w)
			news, _, err := w.Store.VouchedSince(t.Context(), "bi", revision)
			require.NoError(t, err)
			maps.Copy(known, news)
			assert.Zero(t, known[hot], "a proxy would go on using it")
		})
	}
}

func TestNothingIsVouchedFor(t *testing.T) {
	for name, arrange := range map[string]func(*world){
		"in an empty location": func(w *world) { clear(w.files) },
		"outside the mounts":   func(w *world) { w.mount(lake.Mount{Origin: "s3://lake/t2", Address: lakeMount.Address}) },
		"above a mount": func(w *world) {
			w.mount(lakeMount, lake.Mount{Origin: "s3://other", Address: lakeMount.Address + "/t/dt=1/inner"})
		},
		"behind a mount": func(w *world) {
			w.mount(lakeMount, lake.Mount{Origin: "s3://other", Address: lakeMount.Address + "/t"})
		},
		"with a file that Alluxio hides":   func(w *world) { w.put("t/dt=1/b?c", 1, "v1") },
		"with a folder that Alluxio hides": func(w *world) { w.put(`t/dt=1/b\c/d`, 1, "v1") },
		"after the tag has moved":          func(w *world) { w.tag("dt=1", "s3://lake/elsewhere", true) },
		"while a feed lags": func(w *world) {
			caches, err := w.Store.Caches(w.Context())
			require.NoError(w, err)
			w.Store = storetest.New(w.T)
			w.tag("dt=1", hot, true)
			w.update(func(tx *store.Tx) error {
				return errors.Join(tx.PutCache(w.Context(), caches[0]), tx.NoteCaughtUp(w.Context(), store.WritesFeed, time.Now()),
					tx.NoteCaughtUp(w.Context(), store.CatalogFeed, time.Now().Add(-maxFeedLag-time.Second)))
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, storetest.SQLite(t))
			arrange(w)
			w.look()
			assert.Empty(t, w.evictions(), "every vouch begins with an eviction")
		})
	}
}

func TestAnEvictionWithoutItsMountVouchesForNothing(t *testing.T) {
	w := newWorld(t, storetest.SQLite(t))
	w.look()
	w.mount()
	w.finish(w.evictions())
	assert.Zero(t, w.vouched())
}

func TestAnOvertakenListingIsDropped(t *testing.T) {
	w := newWorld(t, storetest.SQLite(t))
	old := w.list()
	old.Began = old.Began.Add(-time.Second)
	w.put("t/dt=1/b", 1, "v1")
	w.look()
	require.NoError(t, w.record(t.Context(), []result{old}))
	w.look()
	assert.Zero(t, w.changes())
}

func TestAListingThatFailsHalfwayChangesNothing(t *testing.T) {
	w := newWorld(t, storetest.SQLite(t))
	w.put("t/dt=1/b", 1, "v1")
	listed := w.look()
	w.finish(w.evictions())
	w.failAfter, w.Period = "t/dt=1/a", time.Millisecond
	w.stepUntil(func(c *assert.CollectT) { assert.Greater(c, w.counted("failed"), 1) })
	assert.Zero(t, w.changes())
	assert.Equal(t, listed, w.vouched())
	assert.Equal(t, 1.0, testutil.ToFloat64(w.overdue))
}

func TestTheSweepFollowsTheTagsPastBrokenStorage(t *testing.T) {
	w := newWorld(t, storetest.SQLite(t))
	for i := range 2 * listersPerRoot {
		w.tag(fmt.Sprint("hung=", i), lake.Location(fmt.Sprint("s3://hung/", i)), true)
	}
	w.tag("dt=locked", "s3://locked/t", true)
	w.tag("dt=iceberg", "s3://lake/iceberg", false)
	stored := func(t require.TestingT) []lake.Location {
		listings, err := w.Store.Listings(w.Context(), nil)
		require.NoError(t, err)
		return slices.Collect(maps.Keys(listings))
	}
	w.stepUntil(func(c *assert.CollectT) {
		assert.Equal(c, []lake.Location{hot}, stored(c))
		assert.Equal(c, 1, w.counted("failed"))
	})
	assert.EqualValues(t, 2*listersPerRoot+2, testutil.ToFloat64(w.locations))

	w.put("t/dt=1/b", 1, "v1")
	w.tag("dt=1", hot, true) // as after a reported change, which does not wait for the period
	w.stepUntil(func(c *assert.CollectT) { assert.Equal(c, 1, w.counted(changed)) })

	w.update(func(tx *store.Tx) error {
		return tx.DeleteTag(t.Context(), store.Tag{Partition: orders.Partition("dt=1"), Cluster: "bi"})
	})
	w.stepUntil(func(c *assert.CollectT) { assert.Empty(c, stored(c)) })
}
