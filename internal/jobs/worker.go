package jobs

import (
	"cmp"
	"context"
	"errors"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/nodeapi"
	"github.com/thermocline/thermocline/internal/store"
)

const (
	evictionsPerTurn = 256
	loadsPerTurn     = 32
	parallelJobs     = 4
	evictTimeout     = time.Minute
	loadTimeout      = time.Hour
	// An eviction waits this long for the loads that it has cancelled.
	cancelGrace = 250 * time.Millisecond
	// A load that an eviction holds back steps aside for this long, so that it holds back no others.
	heldPause = time.Second

	firstRetry  = time.Second
	parkAfter   = 8
	parkedRetry = 15 * time.Minute

	// So many failures in a row are taken for the cache's fault, not the jobs'.
	downAfter   = 16
	firstRest   = 250 * time.Millisecond
	longestRest = 5 * time.Second
	hastenPause = time.Minute
)

// worker runs one cache's jobs, in a lane for evictions and one for loads.
type worker struct {
	*Runner
	cache    string
	outcomes *recorder

	evictions, loads lane
	// yielding is since when the loads have given way. Only the dispatcher uses it.
	yielding time.Time

	mu sync.Mutex
	// loading holds the loads of the present turn, started or not.
	loading []*task
}

// lane belongs to whoever has set busy.
type lane struct {
	busy     atomic.Bool
	failures atomic.Int64 // in a row
	wasDown  bool
	rest     time.Duration
	resume   time.Time
	hastened time.Time
}

type task struct {
	store.Job
	ctx    context.Context
	cancel context.CancelFunc
	// calling is held during the call to the cache.
	calling chan struct{}
}

// claim returns a lane's next turn, or nil if it must wait.
func (w *worker) claim(evictions, evictionsDue bool, now time.Time) func(context.Context) {
	l, take := &w.loads, w.takeLoads
	if evictions {
		l, take = &w.evictions, w.takeEvictions
	}
	if l.busy.Load() || now.Before(l.resume) {
		return nil
	}
	if !evictions {
		if w.yielding = cmp.Or(w.yielding, now); evictionsDue && now.Sub(w.yielding) < longestYield {
			return nil
		}
		w.yielding = time.Time{}
	}
	l.busy.Store(true)
	return func(ctx context.Context) {
		defer l.busy.Store(false)
		if err := w.turn(ctx, l, take); err == nil {
			l.rest = 0
		} else if ctx.Err() == nil {
			if l.rest < longestRest { // a cache that stays down is not logged for ever
				w.Log.Warn("cannot run a cache's jobs", "cache", w.cache, "error", err)
			}
			l.rest = min(max(2*l.rest, firstRest), longestRest)
			l.resume = time.Now().Add(l.rest)
		}
	}
}

// turn runs some of a lane's jobs, and returns once their outcomes are stored. It stops with an error
// if the cache seems to be down.
func (w *worker) turn(ctx context.Context, l *lane, take func(context.Context) ([]*task, error)) error {
	cache, err := w.Store.Cache(ctx, w.cache)
	if err != nil || cache.Name == "" {
		return err
	}
	node := w.Connect(cache)
	if node == nil {
		return errors.New("this process has no settings for it")
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	tasks, err := take(ctx)
	if err != nil {
		return err
	}
	var (
		calls errgroup.Group
		down  atomic.Bool
	)
	calls.SetLimit(parallelJobs)
	receipts := make([]*batch, len(tasks))
	for i, t := range tasks {
		calls.Go(func() error {
			if down.Load() {
				return nil
			}
			failure := w.call(node, t)
			if failure == nil {
				l.failures.Store(0)
				receipts[i] = w.outcomes.finish(t.Job)
				return nil
			}
			if t.ctx.Err() != nil {
				return nil // the job stays due
			}
			receipts[i] = w.outcomes.reschedule(w.failed(t.Job, failure))
			if l.failures.Add(1) < downAfter && !isUnreachable(failure) {
				return nil
			}
			down.Store(true)
			return failure
		})
	}
	err = calls.Wait()
	for _, receipt := range slices.Compact(receipts) {
		err = errors.Join(err, receipt.wait())
	}
	l.wasDown = l.wasDown || down.Load()
	if err != nil || !l.wasDown || l.failures.Load() > 0 || time.Since(l.hastened) < hastenPause {
		return err
	}
	// The cache is back, so what failed meanwhile need not wait out its pause.
	l.wasDown, l.hastened = false, time.Now()
	return w.Store.Update(ctx, func(tx *store.Tx) error { return tx.HastenJobs(ctx, w.cache) })
}

// takeEvictions first cancels the loads that the evictions would undo, or be undone by.
func (w *worker) takeEvictions(ctx context.Context) ([]*task, error) {
	due, err := w.Store.DueJobs(ctx, store.Lane{Cache: w.cache, Evictions: true}, time.Now(), evictionsPerTurn)
	if err != nil {
		return nil, err
	}
	var cancelled []*task
	w.mu.Lock()
	for _, load := range w.loading {
		if slices.ContainsFunc(due, func(job store.Job) bool { return overlap(job.Location, load.Location) }) {
			load.cancel()
			cancelled = append(cancelled, load)
		}
	}
	w.mu.Unlock()
	grace, cancel := context.WithTimeout(ctx, cancelGrace)
	defer cancel()
	for _, load := range cancelled {
		select {
		case load.calling <- struct{}{}:
			<-load.calling
		case <-grace.Done():
		}
	}
	return newTasks(ctx, due), nil
}

// takeLoads leaves out the loads at, above or below a location that is owed an eviction. An eviction
// that it does not see is yet to be taken, and will find these loads.
func (w *worker) takeLoads(ctx context.Context) ([]*task, error) {
	w.mu.Lock()
	due, err := w.Store.DueJobs(ctx, store.Lane{Cache: w.cache}, time.Now(), loadsPerTurn)
	tasks := newTasks(ctx, due)
	w.loading = tasks
	w.mu.Unlock()
	if err != nil || len(due) == 0 {
		return nil, err
	}
	owed, err := w.Store.CacheEvictions(ctx, w.cache)
	if err != nil {
		return nil, err
	}
	var (
		free    []*task
		receipt *batch
	)
	for _, t := range tasks {
		if slices.ContainsFunc(owed, func(location lake.Location) bool { return overlap(location, t.Location) }) {
			held := t.Job
			held.Due = time.Now().Add(heldPause)
			receipt = w.outcomes.reschedule(held)
		} else {
			free = append(free, t)
		}
	}
	return free, receipt.wait()
}

func newTasks(ctx context.Context, jobs []store.Job) []*task {
	tasks := make([]*task, len(jobs))
	for i, job := range jobs {
		t := &task{Job: job, calling: make(chan struct{}, 1)}
		t.ctx, t.cancel = context.WithCancel(ctx) // the turn's end cancels them all
		tasks[i] = t
	}
	return tasks
}

func overlap(a, b lake.Location) bool {
	if len(a) > len(b) {
		a, b = b, a
	}
	_, within := a.Rel(b)
	return within
}

// call does a job's eviction, or else its load.
func (w *worker) call(node nodeapi.Node, t *task) error {
	t.calling <- struct{}{}
	defer func() { <-t.calling }()
	if err := t.ctx.Err(); err != nil {
		return err
	}
	kind, do, result := "load", w.load, "done"
	if t.Evict {
		kind, do = "evict", w.evict
	}
	err := do(t.ctx, node, t.Job)
	if err != nil && t.ctx.Err() != nil {
		result = "cancelled"
	} else if err != nil {
		result = "failed"
	}
	w.finished.WithLabelValues(kind, result).Inc()
	return err
}

func (w *worker) evict(ctx context.Context, node nodeapi.Node, job store.Job) error {
	ctx, cancel := context.WithTimeout(ctx, evictTimeout)
	defer cancel()
	evict := node.Evict
	if refresher, ok := node.(nodeapi.Refresher); ok && job.Refresh {
		evict = refresher.Refresh
	}
	err := evict(ctx, job.Location)
	if err == nil {
		w.delay.Observe(time.Since(job.Due).Seconds())
		w.Log.Info("evicted", "cache", job.Cache, "location", job.Location)
	}
	return err
}

func (w *worker) load(ctx context.Context, node nodeapi.Node, job store.Job) error {
	ctx, cancel := context.WithTimeout(ctx, loadTimeout)
	defer cancel()
	loaded, err := node.Load(ctx, job.Location)
	if err == nil {
		w.Log.Info("loaded", "cache", job.Cache, "location", job.Location, "files", loaded.Files, "bytes", loaded.Bytes)
	}
	return err
}

// failed returns a job as it is after a failure. One that never reached the cache is no attempt.
func (w *worker) failed(job store.Job, failure error) store.Job {
	job.LastError = failure.Error()
	if isUnreachable(failure) {
		return job
	}
	pause := parkedRetry
	if job.Attempts++; job.Attempts < parkAfter {
		pause = cmp.Or(w.firstRetry, firstRetry) << (job.Attempts - 1)
		w.Log.Warn("a job failed", "cache", job.Cache, "location", job.Location, "error", failure, "retry_in", pause)
	} else if !job.Parked {
		job.Parked = true
		w.Log.Error(`a job keeps failing, and is parked; see "thermocline jobs list"`, "cache", job.Cache, "location", job.Location, "error", failure)
	}
	job.Due = time.Now().Add(pause)
	return job
}

func isUnreachable(err error) bool {
	failure, ok := errors.AsType[*net.OpError](err)
	return ok && failure.Op == "dial"
}
