package invalidator

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/jobs"
	"github.com/thermocline/thermocline/internal/lab"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/nodeapi"
	"github.com/thermocline/thermocline/internal/retry"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/internal/store/storetest"
)

const (
	fleetNodes, fleetCluster = 1000, 400
	fleetBurst               = 100
	// fleetWaiting loads are queued for each of the cluster's nodes, and never end.
	fleetWaiting = 500
)

// idleNode evicts at once, and loads for ever.
type idleNode struct{ evictions *atomic.Int64 }

func (n idleNode) Evict(context.Context, lake.Location) error {
	n.evictions.Add(1)
	return nil
}

func (idleNode) Load(ctx context.Context, _ lake.Location) (nodeapi.Loaded, error) {
	<-ctx.Done()
	return nodeapi.Loaded{}, ctx.Err()
}

// BenchmarkFleet times the queue, in MariaDB, and its runner with 1,000 synthetic nodes. Changes go to
// a cluster of 400 that is busy with 200,000 loads: first one at a time, and then in a burst.
func BenchmarkFleet(b *testing.B) {
	if !lab.Answers(b, "mariadb") {
		b.Skip("the lab's MariaDB is down: run make lab")
	}
	db := storetest.Open(b, storetest.MySQL(b, lab.Setting(b, "STORE")))
	ctx, cancel := context.WithCancel(b.Context())
	storetest.Update(b, db, func(tx *store.Tx) (err error) {
		for i := range fleetNodes {
			err = errors.Join(err, tx.PutCache(ctx, store.Cache{Name: fmt.Sprint("node-", i), Cluster: fmt.Sprint("c", i/fleetCluster)}))
		}
		return err
	})
	locations := 0
	enqueue := func(count int, evict bool) {
		requests := make([]jobs.Request, count)
		for i := range requests {
			locations++
			requests[i] = jobs.Request{Cluster: "c0", Location: lake.Location(fmt.Sprint("s3://lake/sales.db/orders/dt=", locations)), Evict: evict, Load: !evict}
		}
		storetest.Update(b, db, func(tx *store.Tx) error { return jobs.Enqueue(ctx, tx, requests) })
	}
	start := time.Now()
	for range fleetWaiting / 10 {
		enqueue(10, false)
	}
	queued := fleetWaiting * fleetCluster / time.Since(start).Seconds()

	var (
		evictions atomic.Int64
		running   sync.WaitGroup
	)
	runner := &jobs.Runner{
		Store: db, Metrics: prometheus.NewRegistry(), Log: slog.New(slog.DiscardHandler),
		Connect: func(store.Cache) nodeapi.Node { return idleNode{&evictions} },
	}
	running.Go(func() { runner.Run(ctx) })
	defer running.Wait()
	defer cancel()
	// evict returns the time until the last node was called, and until all was recorded.
	evict := func(count int) (called, recorded time.Duration) {
		start, want := time.Now(), evictions.Load()+int64(count*fleetCluster)
		enqueue(count, true)
		for evictions.Load() < want {
			retry.Sleep(ctx, time.Millisecond)
		}
		for called = time.Since(start); ; retry.Sleep(ctx, 50*time.Millisecond) {
			pending, err := db.PendingEvictions(ctx, "c0")
			require.NoError(b, err)
			if len(pending) == 0 {
				return called, time.Since(start)
			}
		}
	}
	evict(1) // by its end the loads have started
	for b.Loop() {
		var single []time.Duration
		for range 20 {
			called, _ := evict(1)
			single = append(single, called)
		}
		called, recorded := evict(fleetBurst)
		b.ReportMetric(queued, "queued-jobs/s")
		b.ReportMetric(percentile(single, 50), "one-change-p50-ms")
		b.ReportMetric(percentile(single, 100), "one-change-max-ms")
		b.ReportMetric(float64(called.Milliseconds()), "burst-ms")
		b.ReportMetric(fleetBurst/recorded.Seconds(), "changes/s")
	}
}
