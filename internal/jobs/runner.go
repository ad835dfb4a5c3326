package jobs

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/sync/errgroup"

	"github.com/thermocline/thermocline/internal/nodeapi"
	"github.com/thermocline/thermocline/internal/retry"
	"github.com/thermocline/thermocline/internal/store"
)

const (
	pollInterval = 100 * time.Millisecond
	jobsPerTurn  = 32
	parallelJobs = 4
	evictTimeout = time.Minute
	loadTimeout  = time.Hour
	firstRetry   = time.Second
	longestRetry = 5 * time.Minute
)

// Runner carries the jobs to the caches.
type Runner struct {
	Store *store.Store
	// Connect returns the client of a cache.
	Connect func(store.Cache) nodeapi.Node
	Metrics prometheus.Registerer
	Log     *slog.Logger

	finished *prometheus.CounterVec
}

// Run works until the context ends. Each cache has a lane for evictions and one for loads, so a dead
// cache delays no other, and a long load delays no eviction.
func (r *Runner) Run(ctx context.Context) {
	r.finished = promauto.With(r.Metrics).NewCounterVec(prometheus.CounterOpts{
		Name: "thermocline_jobs_total", Help: "Attempts at loads and evictions.",
	}, []string{"kind", "result"})
	waiting := promauto.With(r.Metrics).NewGauge(prometheus.GaugeOpts{
		Name: "thermocline_jobs_waiting", Help: "Jobs in the queue.",
	})
	var (
		workers sync.WaitGroup
		busy    sync.Map
	)
	defer workers.Wait()
	retry.Every(ctx, r.Log, "read the job queue", pollInterval, func(ctx context.Context) error {
		backlog, err := r.Store.Backlog(ctx)
		if err != nil {
			return err
		}
		total := 0
		for lane, count := range backlog {
			total += count
			if _, taken := busy.LoadOrStore(lane, true); taken {
				continue
			}
			workers.Go(func() {
				defer busy.Delete(lane)
				if err := r.drain(ctx, lane); err != nil && ctx.Err() == nil {
					r.Log.Warn("cannot run a job", "cache", lane.Cache, "error", err)
					retry.Sleep(ctx, firstRetry)
				}
			})
		}
		waiting.Set(float64(total))
		return nil
	})
}

// drain runs a lane's due jobs until there are none, or a turn has had a failure.
func (r *Runner) drain(ctx context.Context, lane store.Lane) error {
	for {
		due, err := r.Store.DueJobs(ctx, lane, time.Now(), jobsPerTurn)
		if err != nil || len(due) == 0 {
			return err
		}
		if !lane.Evictions {
			// An eviction of a folder above would undo these loads.
			evictions, err := r.Store.DueJobs(ctx, store.Lane{Cache: lane.Cache, Evictions: true}, time.Now(), 1)
			if err != nil || len(evictions) > 0 {
				return err
			}
		}
		cache, err := r.Store.Cache(ctx, lane.Cache)
		if err != nil {
			return err
		}
		node := r.Connect(cache)
		if node == nil {
			return nil
		}
		var turn errgroup.Group
		turn.SetLimit(parallelJobs)
		for _, job := range due {
			turn.Go(func() error { return r.attempt(ctx, node, job) })
		}
		if err := turn.Wait(); err != nil {
			return err
		}
	}
}

// attempt does a job's eviction, or else its load, and records the outcome.
func (r *Runner) attempt(ctx context.Context, node nodeapi.Node, job store.Job) error {
	kind, call := "load", r.load
	if job.Evict {
		kind, call = "evict", r.evict
	}
	failure := call(ctx, node, job)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if failure == nil {
		r.finished.WithLabelValues(kind, "done").Inc()
		return r.Store.Update(ctx, func(tx *store.Tx) error { return tx.FinishJob(ctx, job) })
	}
	r.finished.WithLabelValues(kind, "failed").Inc()
	until := time.Now().Add(min(firstRetry<<min(job.Attempts, 16), longestRetry))
	return errors.Join(failure, r.Store.Update(ctx, func(tx *store.Tx) error { return tx.PostponeJob(ctx, job, until, failure.Error()) }))
}

func (r *Runner) evict(ctx context.Context, node nodeapi.Node, job store.Job) error {
	ctx, cancel := context.WithTimeout(ctx, evictTimeout)
	defer cancel()
	evict := node.Evict
	if refresher, ok := node.(nodeapi.Refresher); ok && job.Refresh {
		evict = refresher.Refresh
	}
	err := evict(ctx, job.Location)
	if err == nil {
		r.Log.Info("evicted", "cache", job.Cache, "location", job.Location)
	}
	return err
}

func (r *Runner) load(ctx context.Context, node nodeapi.Node, job store.Job) error {
	ctx, cancel := context.WithTimeout(ctx, loadTimeout)
	defer cancel()
	loaded, err := node.Load(ctx, job.Location)
	if err == nil {
		r.Log.Info("loaded", "cache", job.Cache, "location", job.Location, "files", loaded.Files, "bytes", loaded.Bytes)
	}
	return err
}
