package tags_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/metastore"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/internal/store/storetest"
	"github.com/thermocline/thermocline/internal/tags"
)

var (
	orders = lake.NewTable("sales", "orders")
	expiry = time.Date(2026, 12, 28, 0, 0, 0, 0, time.UTC)
)

// world is a store with three caches, and a catalog whose calls the test can intercept.
type world struct {
	*testing.T
	db *store.Store

	mu     sync.Mutex
	tags   map[string]lake.Tags
	calls  int
	format metastore.Format
	before func(name string) error
}

func newWorld(t *testing.T) *world {
	w := &world{T: t, db: storetest.New(t), tags: map[string]lake.Tags{}, before: func(string) error { return nil }}
	for name, cluster := range map[string]string{"bi": "bi", "adhoc": "adhoc", "shared": ""} {
		storetest.Update(t, w.db, func(tx *store.Tx) error { return tx.PutCache(t.Context(), store.Cache{Name: name, Cluster: cluster}) })
	}
	return w
}

func (w *world) Address() string { return "thrift://test:1" }

func (w *world) EditTags(_ context.Context, partition lake.Partition, edit func(lake.Tags)) (metastore.Partition, error) {
	if err := w.before(partition.Name); err != nil {
		return metastore.Partition{}, err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.calls++
	edited := lake.Tags{}
	maps.Copy(edited, w.tags[partition.Name])
	edit(edited)
	w.tags[partition.Name] = edited
	return metastore.Partition{Location: lake.Location("s3://lake/" + partition.Name), Format: w.format}, nil
}

func (w *world) publisher() *tags.Publisher {
	return &tags.Publisher{Store: w.db, Catalog: w, Now: time.Now, Log: slog.New(slog.DiscardHandler)}
}

func (w *world) intend(cluster, name string, state store.TagState) {
	storetest.Update(w, w.db, func(tx *store.Tx) error {
		tag := store.Tag{Partition: orders.Partition(name), Cluster: cluster, Expires: expiry}
		existing, err := tx.PartitionTags(w.Context(), []lake.Partition{tag.Partition})
		for _, other := range existing {
			if other.Cluster == cluster {
				tag = other
			}
		}
		tag.State = state
		return errors.Join(err, tx.PutTags(w.Context(), tag))
	})
}

// takeJobs empties the queue.
func (w *world) takeJobs() (taken []string) {
	backlog, err := w.db.Backlog(w.Context())
	require.NoError(w, err)
	for lane := range backlog {
		due, err := w.db.DueJobs(w.Context(), lane, lake.Never, 1000)
		require.NoError(w, err)
		for _, job := range due {
			taken = append(taken, fmt.Sprintf("%s: evict=%t load=%t %s", job.Cache, job.Evict, job.Load, job.Location))
			storetest.Update(w, w.db, func(tx *store.Tx) error { return tx.FinishJob(w.Context(), job) })
		}
	}
	return taken
}

func (w *world) stored() []store.Tag {
	stored, err := w.db.Tags(w.Context(), "")
	require.NoError(w, err)
	return stored
}

func TestATagsLife(t *testing.T) {
	w := newWorld(t)
	w.tags["dt=1"] = lake.Tags{"theirs": {}}
	step := func(cluster string, state store.TagState, wantTags string, wantJobs ...string) {
		t.Helper()
		w.intend(cluster, "dt=1", state)
		require.NoError(t, w.publisher().Finish(t.Context()))
		tag, _ := w.tags["dt=1"].Parameters()
		assert.Equal(t, wantTags, tag)
		assert.ElementsMatch(t, wantJobs, w.takeJobs())
	}
	const load, evict = ": evict=false load=true s3://lake/dt=1", ": evict=true load=false s3://lake/dt=1"
	step("bi", store.ToLoad, "bi,theirs", "bi"+load, "shared"+load)
	step("bi", store.ToWrite, "bi,theirs")
	step("adhoc", store.ToLoad, "adhoc,bi,theirs", "adhoc"+load, "shared"+load)
	step("bi", store.ToRemove, "adhoc,theirs", "bi"+evict)
	step("adhoc", store.ToRemove, "theirs", "adhoc"+evict, "shared"+evict)
	assert.Empty(t, w.stored())
}

func TestNothingIsEvictedBeforeItIsUntagged(t *testing.T) {
	w := newWorld(t)
	w.intend("bi", "dt=1", store.ToLoad)
	require.NoError(t, w.publisher().Finish(t.Context()))
	w.takeJobs()

	down := errors.New("connection refused")
	w.before = func(string) error { return down }
	w.intend("bi", "dt=1", store.ToRemove)
	require.ErrorIs(t, w.publisher().Finish(t.Context()), down)
	assert.Empty(t, w.takeJobs())
	assert.Len(t, w.stored(), 1)

	w.before = func(string) error { return nil }
	left, err := w.publisher().Pass(t.Context())
	require.NoError(t, err)
	assert.Zero(t, left, "the failed pass gave its claim up")
	assert.Len(t, w.takeJobs(), 2)
}

func TestARefusalHoldsUpNoOtherPartition(t *testing.T) {
	w := newWorld(t)
	w.before = func(name string) error {
		return map[string]error{"dt=1": metastore.ErrRefused, "dt=2": metastore.ErrNotFound}[name]
	}
	for _, name := range []string{"dt=1", "dt=2", "dt=3"} {
		w.intend("bi", name, store.ToLoad)
	}
	require.ErrorContains(t, w.publisher().Finish(t.Context()), "tags not written: 1, the first on sales.orders/dt=1: refused")
	stored := w.stored()
	require.Len(t, stored, 2)
	assert.Equal(t, []store.TagState{store.ToLoad, store.Settled}, []store.TagState{stored[0].State, stored[1].State})
	decisions, err := w.db.Decisions(t.Context(), "bi", orders.Partition("dt=2"))
	require.NoError(t, err)
	assert.Equal(t, "no longer in the catalog", decisions[0].Reason)
}

func TestAChangeOfMindDuringTheWriteWins(t *testing.T) {
	w := newWorld(t)
	w.intend("bi", "dt=1", store.ToLoad)
	w.before = func(string) error {
		if w.calls == 0 {
			w.intend("bi", "dt=1", store.ToRemove)
		}
		return nil
	}
	publisher := w.publisher()
	for range 2 {
		_, err := publisher.Pass(t.Context())
		require.NoError(t, err)
	}
	assert.Empty(t, w.tags["dt=1"])
	assert.Empty(t, w.stored())
	assert.Empty(t, w.takeJobs())
}

func TestAKilledPublishersClaimLapses(t *testing.T) {
	w := newWorld(t)
	w.intend("bi", "dt=1", store.ToLoad)
	for _, c := range []struct {
		until time.Duration
		left  int
	}{{time.Hour, 1}, {-time.Second, 0}} {
		storetest.Update(t, w.db, func(tx *store.Tx) error {
			return tx.HoldTags(t.Context(), []lake.Partition{orders.Partition("dt=1")}, time.Now().Add(c.until))
		})
		left, err := w.publisher().Pass(t.Context())
		require.NoError(t, err)
		assert.Equal(t, c.left, left)
		assert.Equal(t, 1-c.left, w.calls)
	}
}

func TestRacingPublishersWriteEachPartitionOnce(t *testing.T) {
	w := newWorld(t)
	for i := range 100 {
		w.intend("bi", fmt.Sprint("dt=", i), store.ToLoad)
	}
	var publishers errgroup.Group
	for range 3 {
		publishers.Go(func() error { return w.publisher().Finish(t.Context()) })
	}
	require.NoError(t, publishers.Wait())
	assert.Equal(t, 100, w.calls)
	assert.Len(t, w.tags, 100)
}

func TestTableFormatsAreNotLoadedByListing(t *testing.T) {
	w := newWorld(t)
	w.format = metastore.Iceberg
	w.intend("bi", lake.Unpartitioned, store.ToLoad)
	require.NoError(t, w.publisher().Finish(t.Context()))
	assert.NotEmpty(t, w.stored()[0].Location, "it is still admitted")
	assert.Empty(t, w.takeJobs())
}
