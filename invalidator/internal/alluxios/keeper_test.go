package alluxios

import (
	"log/slog"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/alluxio"
	"github.com/thermocline/thermocline/internal/alluxio/alluxiotest"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/internal/store/storetest"
)

func TestTheRowAndTheJobsFollowAnAlluxio(t *testing.T) {
	ctx, fake, db, registry := t.Context(), alluxiotest.NewFake(t), storetest.New(t), prometheus.NewRegistry()
	keeper := New([]alluxio.Target{fake.Target}, db, registry, slog.New(slog.DiscardHandler))
	w, table := keeper.watches["alluxio/bi"], fake.NewTable(t, "/lake")
	table.Put("p=1/f", "one")
	hot := table.Location("p=1")
	tag := func(cluster, name string, location lake.Location) store.Tag {
		return store.Tag{Partition: lake.NewTable("d", "t").Partition(name), Cluster: cluster, Location: location, Preload: true}
	}
	storetest.Update(t, db, func(tx *store.Tx) error {
		return tx.PutTags(ctx, tag("bi", "p=1", hot), tag("etl", "p=2", table.Location("p=2")), tag("bi", "p=3", "s3://elsewhere/p=3"))
	})
	row := func() store.Cache {
		cache, err := db.Cache(ctx, w.name)
		require.NoError(t, err)
		return cache
	}
	gauge := func(name string) float64 {
		families, err := registry.Gather()
		require.NoError(t, err)
		for _, family := range families {
			if family.GetName() == "thermocline_alluxio_"+name {
				return family.GetMetric()[0].GetGauge().GetValue()
			}
		}
		return -1
	}
	// probeAndWork does as the runner would, and returns what it did.
	probeAndWork := func() (done []string) {
		require.NoError(t, w.probe(ctx))
		for _, evictions := range []bool{true, false} {
			due, err := db.DueJobs(ctx, store.Lane{Cache: w.name, Evictions: evictions}, time.Now().Add(time.Hour), 10)
			require.NoError(t, err)
			for _, job := range due {
				require.Equal(t, hot, job.Location)
				if node := keeper.Connect(row()); evictions {
					done, err = append(done, "evict"), node.Evict(ctx, hot)
				} else {
					done = append(done, "load")
					_, err = node.Load(ctx, hot)
				}
				require.NoError(t, err)
				storetest.Update(t, db, func(tx *store.Tx) error { return tx.FinishJob(ctx, job) })
			}
		}
		return done
	}
	remount := func(readOnly bool) {
		fake.Change(func(s *alluxiotest.Settings) {
			s.Mounts["/lake"] = alluxiotest.Mount{UfsURI: s.Mounts["/lake"].UfsURI, ReadOnly: readOnly, MountID: s.Mounts["/lake"].MountID + 100}
		})
	}

	assert.Equal(t, []string{"evict", "load"}, probeAndWork(), "at first sight")
	assert.Empty(t, probeAndWork())
	first := row()
	assert.Equal(t, []any{store.AlluxioCache, "bi", fake.Target.Proxies[0], int64(1 << 30), int64(3)},
		[]any{first.Kind, first.Cluster, first.Endpoint, first.CapacityBytes, first.UsedBytes})
	require.NoError(t, w.measure(ctx))
	assert.Equal(t, []float64{1, 1, 2}, []float64{gauge("up"), gauge("cached_ratio"), gauge("mounts")})

	fake.Change(func(s *alluxiotest.Settings) { s.Down = true })
	assert.Error(t, w.probe(ctx))
	assert.Error(t, keeper.Connect(first).Evict(ctx, hot))
	assert.Equal(t, first, row(), "the row grows old")
	assert.Zero(t, gauge("up"))

	fake.Change(func(s *alluxiotest.Settings) { s.Down = false })
	fake.RestartWorker()
	require.NoError(t, w.measure(ctx))
	assert.Zero(t, gauge("cached_ratio"))
	assert.Equal(t, []string{"load"}, probeAndWork(), "after the loss of data")

	remount(false)
	assert.Empty(t, probeAndWork())
	assert.Len(t, row().Mounts, 1)
	assert.Error(t, keeper.Connect(first).Evict(ctx, hot), "engines may still be routed by the old row")
	assert.NoError(t, keeper.Connect(row()).Evict(ctx, hot))
	assert.Len(t, fake.Files(t, table.Path), 1, "a writable mount is not touched")

	remount(true)
	assert.Equal(t, []string{"evict", "load"}, probeAndWork(), "since evictions were skipped")
	assert.NoError(t, keeper.Connect(row()).Evict(ctx, table.Location("p=1?b")), "it is never offered, so its job must not be parked for good")
	assert.Len(t, fake.Files(t, table.Path), 1)
	assert.Nil(t, keeper.Connect(store.Cache{Name: "alluxio/etl"}))
}
