package owners

import (
	"context"
	"fmt"
	"log/slog"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/cachenode/internal/bucket"
	"github.com/thermocline/thermocline/cachenode/internal/ring"
	"github.com/thermocline/thermocline/cachenode/internal/versions"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/origin"
	"github.com/thermocline/thermocline/internal/origin/origintest"
	"github.com/thermocline/thermocline/localcache"
)

func newCounter() prometheus.Counter {
	return prometheus.NewCounter(prometheus.CounterOpts{Name: "count"})
}

func TestAnOverloadedPrimaryLeavesAReadToTheSecondary(t *testing.T) {
	storage, failovers := origintest.Folder(t), newCounter()
	servers := []*httptest.Server{httptest.NewUnstartedServer(nil), httptest.NewUnstartedServer(nil)}
	var (
		rings   []*ring.Ring
		buckets []*bucket.Bucket
		running sync.WaitGroup
	)
	ctx, stop := context.WithCancel(t.Context())
	defer running.Wait()
	defer stop()
	for i, server := range servers {
		pages, err := localcache.Open(localcache.Options{Disks: []localcache.Disk{{Path: t.TempDir(), Capacity: 8 << 20}}})
		require.NoError(t, err)
		t.Cleanup(func() { assert.NoError(t, pages.Close()) })
		r, err := ring.New(ring.Options{
			ID: fmt.Sprint(i), Capacity: 1, Peers: []string{servers[1-i].Listener.Addr().String()},
			Timeout: time.Minute, Forget: func() {}, Log: slog.New(slog.DiscardHandler),
		})
		require.NoError(t, err)
		b := bucket.New(ctx, versions.NewTracker(ctx, storage, 0), Of(r, "lake", storage.Root()), bucket.Options{
			Pages: pages, Admits: func(lake.Location) bool { return true }, Fetched: newCounter(), Failovers: failovers,
		})
		Serve(r, map[string]*bucket.Bucket{"lake": b}, 0)
		server.Config.Handler = r.Wrap(nil)
		server.Start()
		t.Cleanup(server.Close)
		running.Go(func() { r.Run(ctx) })
		rings, buckets = append(rings, r), append(buckets, b)
	}
	rings[0].Join(ctx)
	rings[1].Join(ctx)

	storage.PutKeys("f")
	var primary int
	if rings[0].View().Owners(string(storage.Root().Join("f")), 0)[0].Peer != nil {
		primary = 1
	}
	stream, err := buckets[1-primary].Open(ctx, "f", func(origin.Object) bucket.Selection { return bucket.Selection{Length: 1} })
	require.NoError(t, err)
	require.NoError(t, stream.Close())
	part := bucket.Part{Object: stream.Object, Length: 1}
	assert.Equal(t, []bool{false, true}, []bool{buckets[primary].HoldsHere(part), buckets[1-primary].HoldsHere(part)})
	assert.EqualValues(t, 1, testutil.ToFloat64(failovers))
	assert.True(t, rings[1-primary].View().Peers()[0].Up(), "overloaded is not down")
}
