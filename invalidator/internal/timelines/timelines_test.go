package timelines

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/hudi/huditest"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/origin"
	"github.com/thermocline/thermocline/internal/origin/origintest"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/internal/store/storetest"
)

var trips = lake.NewTable("sales", "trips")

// world is a table whose folder 2026/01 is the tagged partition dt=1, and a follower that is stepped by hand.
type world struct {
	*testing.T
	origintest.Storage
	*huditest.Table
	db       *store.Store
	follower *follower
	down     atomic.Bool
	seen     int64
}

func newWorld(t *testing.T, db *store.Store, version int) *world {
	w := &world{T: t, Storage: origintest.Folder(t), db: db}
	w.Table = huditest.New(t, w.Storage, "trips", version)
	storetest.Update(t, db, func(tx *store.Tx) error { return tx.PutTags(t.Context(), w.tag("bi"), w.tag("adhoc")) })
	w.restart()
	return w
}

func (w *world) tag(cluster string) store.Tag {
	return store.Tag{Partition: trips.Partition("dt=1"), Cluster: cluster, Location: w.Root().Join("trips/2026/01"), Hudi: w.Root().Join("trips")}
}

func (w *world) restart() {
	w.follower = &follower{
		Config: Config{Store: w.db, Log: slog.New(slog.DiscardHandler), Open: func(ctx context.Context, root lake.Location) (origin.Origin, error) {
			storage, err := origin.Open(ctx, string(root)+"/", origin.Options{})
			return failing{storage, &w.down}, err
		}},
		metrics: newMetrics(prometheus.NewRegistry()), origins: map[lake.Location]origin.Origin{},
	}
}

type failing struct {
	origin.Origin
	down *atomic.Bool
}

func (f failing) List(ctx context.Context, query origin.Query) (origin.Page, error) {
	if f.down.Load() {
		return origin.Page{}, errors.New("the storage is down")
	}
	return f.Origin.List(ctx, query)
}

// expect polls once, and checks the partitions of the changes that this logs.
func (w *world) expect(names ...string) {
	w.Helper()
	w.follower.replan = time.Time{}
	for _, t := range w.follower.targets {
		t.due = time.Time{}
	}
	require.NoError(w, w.follower.step(w.Context()))
	w.follower.pollers.Wait()
	require.NoError(w, w.follower.collect(w.Context()))
	w.follower.describe(w.follower.targets)
	events, err := w.db.Log(store.ReportedWrites).Events(w.Context(), w.seen, 100)
	require.NoError(w, err)
	var logged []string
	for _, event := range events {
		change := event.Changes[0]
		assert.Equal(w, lake.Changed, change.Kind)
		assert.Equal(w, trips, change.Partition.Table)
		w.seen, logged = event.ID, append(logged, change.Partition.Name)
	}
	assert.Equal(w, names, logged)
}

func (w *world) followed() time.Time {
	at, err := w.db.TimelineFollowed(w.Context(), trips)
	require.NoError(w, err)
	return at
}

func (w *world) tables(state string) float64 {
	return testutil.ToFloat64(w.follower.states.WithLabelValues(state))
}

func TestChangesAreLogged(t *testing.T) { testChangesAreLogged(t, storetest.New(t)) }

func testChangesAreLogged(t *testing.T, db *store.Store) {
	w := newWorld(t, db, 9)
	assert.Zero(t, w.followed())
	w.expect(lake.UnknownPartitions)
	w.expect()
	assert.Equal(t, 1.0, w.tables("storage"))

	slow := w.Begin("commit")
	old := slow.Base("2026/01", "a", []byte("1"))
	quick := w.Begin("commit")
	quick.Base("2026/02", "b", []byte("1"))
	w.expect()
	quick.Complete()
	w.expect("2026/02")
	slow.Complete()
	began := time.Now().Truncate(time.Millisecond)
	w.expect("dt=1")
	assert.False(t, w.followed().Before(began))

	update := w.Begin("commit")
	update.Base("2026/01", "a", []byte("2"))
	update.Complete()
	w.expect("dt=1")
	w.Clean(old)
	w.expect("dt=1")
	slow.Archive()
	w.expect()

	drop := w.Begin("replacecommit")
	drop.Replace("2026/02", "b")
	drop.Complete()
	w.expect("2026/02")
	drop.RollBack()
	w.expect("2026/02")

	storetest.Update(t, db, func(tx *store.Tx) error {
		return errors.Join(tx.DeleteTag(t.Context(), w.tag("bi")), tx.DeleteTag(t.Context(), w.tag("adhoc")))
	})
	w.expect()
	assert.Zero(t, w.followed())
	assert.Zero(t, w.tables("storage"))
}

func TestACommitThatChangesNoListingIsLogged(t *testing.T) {
	w := newWorld(t, storetest.New(t), 6)
	first := w.Begin("deltacommit")
	first.Base("2026/01", "a", []byte("1"))
	first.Complete()
	second := w.Begin("deltacommit")
	second.Log("2026/01", "a", []byte("2"))
	w.expect(lake.UnknownPartitions)
	second.Complete()
	w.expect("dt=1")
}

func TestNoCommitIsLostToARestartOrAnOutage(t *testing.T) {
	w := newWorld(t, storetest.New(t), 8)
	commit := func() {
		write := w.Begin("commit")
		write.Base("2026/01", "a", []byte("1"))
		write.Complete()
	}
	commit()
	w.expect(lake.UnknownPartitions)
	w.restart()
	w.expect()
	w.restart()
	commit()
	w.expect(lake.UnknownPartitions)

	before := w.followed()
	w.down.Store(true)
	commit()
	w.expect()
	assert.Equal(t, before, w.followed())
	assert.Equal(t, 1.0, w.tables(failed))
	w.down.Store(false)
	w.expect("dt=1")
	assert.Zero(t, w.tables(failed))

	huditest.New(t, w.Storage, "trips", 10)
	w.expect(lake.UnknownPartitions)
	w.expect()
	assert.Zero(t, w.followed())
	assert.Equal(t, 1.0, w.tables(refused))
}
