package jobs

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/zeebo/xxh3"

	"github.com/thermocline/thermocline/internal/nodeapi"
	"github.com/thermocline/thermocline/internal/retry"
	"github.com/thermocline/thermocline/internal/store"
)

const (
	// New jobs show in one counter, which is read often. Postponed ones take a look at every cache.
	pollInterval  = 25 * time.Millisecond
	scanInterval  = 500 * time.Millisecond
	countInterval = 5 * time.Second
	leaseLength   = 5 * time.Second
	// Loads give way to a cache's evictions for this long, so that steady changes do not starve them.
	longestYield = 2 * time.Second
)

// Runner carries the jobs to the caches. Several may share a store: a cache takes calls from one at
// a time, since a late eviction by one would undo a load by another.
type Runner struct {
	Store *store.Store
	// Connect returns the client of a cache, or nil for an Alluxio that is left to another process.
	Connect func(store.Cache) nodeapi.Node
	Metrics prometheus.Registerer
	Log     *slog.Logger

	// firstRetry is zero but in tests.
	firstRetry time.Duration
	finished   *prometheus.CounterVec
	delay      prometheus.Histogram
}

// Run works until the context ends.
func (r *Runner) Run(ctx context.Context) {
	metrics := promauto.With(r.Metrics)
	r.finished = metrics.NewCounterVec(prometheus.CounterOpts{
		Name: "thermocline_jobs_total", Help: "Attempts at loads and evictions.",
	}, []string{"kind", "result"})
	r.delay = metrics.NewHistogram(prometheus.HistogramOpts{
		Name: "thermocline_jobs_eviction_seconds", Help: "Time from when an eviction was due until the cache had done it.",
	})
	waiting := metrics.NewGauge(prometheus.GaugeOpts{Name: "thermocline_jobs_waiting", Help: "Jobs in the queue, parked ones included."})
	parked := metrics.NewGauge(prometheus.GaugeOpts{Name: "thermocline_jobs_parked", Help: "Jobs that keep failing."})

	var parts sync.WaitGroup
	defer parts.Wait()
	lead := func(lease string, isMine func(string, store.CacheKind) bool) {
		parts.Go(func() {
			r.Store.Lead(ctx, r.Log, lease, leaseLength, func(ctx context.Context) { r.dispatch(ctx, isMine) })
		})
	}
	lead("jobs/nodes", func(_ string, kind store.CacheKind) bool { return kind == store.NodeCache })
	parts.Go(func() {
		retry.Every(ctx, r.Log, "count the jobs", countInterval, func(ctx context.Context) error {
			start := time.Now()
			all, stuck, err := r.Store.CountJobs(ctx)
			if err == nil {
				waiting.Set(float64(all))
				parked.Set(float64(stuck))
				retry.Sleep(ctx, 10*time.Since(start)) // this reads the whole queue
			}
			return err
		})
	})
	// Each Alluxio has a lease of its own, since not every process need have its settings.
	led := map[string]bool{}
	retry.Every(ctx, r.Log, "read the caches", scanInterval, func(ctx context.Context) error {
		caches, err := r.Store.Caches(ctx)
		for _, cache := range caches {
			if cache.Kind != store.NodeCache && !led[cache.Name] && r.Connect(cache) != nil {
				led[cache.Name] = true
				lead(fmt.Sprintf("jobs/%x", xxh3.HashString(cache.Name)), func(name string, kind store.CacheKind) bool {
					return name == cache.Name && kind != store.NodeCache
				})
			}
		}
		return err
	})
}

// dispatch gives a turn to each lane that has work and is free. So a dead cache delays no other, and
// a long load delays no eviction.
func (r *Runner) dispatch(ctx context.Context, isMine func(string, store.CacheKind) bool) {
	var (
		turns    sync.WaitGroup
		revision int64
		scanned  time.Time
		workers  = map[string]*worker{}
		outcomes = &recorder{store: r.Store}
		warmUps  = newWarmer(r.Store)
		freed    = make(chan struct{}, 1)
	)
	defer outcomes.close()
	defer turns.Wait()
	retry.Every(ctx, r.Log, "read the job queue", pollInterval, func(ctx context.Context) error {
		latest, err := r.Store.TagRevision(ctx)
		if err != nil {
			return err
		}
		select {
		case <-freed:
		default:
			if latest == revision && time.Since(scanned) < scanInterval {
				return nil
			}
		}
		now := time.Now()
		due, err := r.Store.DueLanes(ctx, now)
		if err != nil {
			return err
		}
		// Read after the lanes, so that no load which was queued during a pause slips through.
		paused, err := r.Store.PausedCaches(ctx)
		if err != nil {
			return err
		}
		for cache, w := range workers {
			w.pause(paused[cache])
		}
		revision, scanned = latest, now
		for name, kind := range due {
			if !isMine(name.Cache, kind) {
				continue
			}
			w := workers[name.Cache]
			if w == nil {
				w = &worker{Runner: r, cache: name.Cache, outcomes: outcomes, warmUps: warmUps}
				w.pause(paused[name.Cache])
				workers[name.Cache] = w
			}
			_, evicts := due[store.Lane{Cache: name.Cache, Evictions: true}]
			if turn := w.claim(name.Evictions, evicts, now); turn != nil {
				turns.Go(func() {
					turn(ctx)
					select {
					case freed <- struct{}{}:
					default:
					}
				})
			}
		}
		return nil
	})
}
