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

	// A job that outlasts the others of its turn by this long is joined by new ones.
	slowJob = 500 * time.Millisecond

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
	warmUps  *warmer

	evictions, loads lane
	// yielding is since when the loads have given way. Only the dispatcher uses it.
	yielding time.Time
	paused   atomic.Bool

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
	// ended is closed once receipt is set, or never will be.
	ended   chan struct{}
	receipt *batch
}

// taker returns a lane's next tasks, none of them for the location of one that is running.
type taker func(ctx context.Context, running []*task) ([]*task, error)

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
		if w.paused.Load() {
			return nil
		}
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
func (w *worker) turn(ctx context.Context, l *lane, take taker) error {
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
	var (
		calls   errgroup.Group
		down    atomic.Bool
		running []*task
	)
	calls.SetLimit(parallelJobs)
	for more := true; more; more = len(running) > 0 && err == nil && !down.Load() {
		var tasks []*task
		if tasks, err = take(ctx, running); err != nil {
			break
		}
		for _, t := range tasks {
			calls.Go(func() error { return w.run(node, l, t, &down) })
		}
		patience, stop := context.WithTimeout(ctx, slowJob)
		running, err = settle(append(running, tasks...), patience.Done())
		stop()
	}
	failure := calls.Wait()
	_, unstored := settle(running, nil)
	err = errors.Join(failure, cmp.Or(err, unstored))
	l.wasDown = l.wasDown || down.Load()
	if err != nil || !l.wasDown || l.failures.Load() > 0 || time.Since(l.hastened) < hastenPause {
		return err
	}
	// The cache is back, so what failed meanwhile need not wait out its pause.
	l.wasDown, l.hastened = false, time.Now()
	return w.Store.Update(ctx, func(tx *store.Tx) error { return tx.HastenJobs(ctx, w.cache) })
}

// run does a task, and fails if that shows the cache to be down.
func (w *worker) run(node nodeapi.Node, l *lane, t *task, down *atomic.Bool) error {
	defer close(t.ended)
	defer t.cancel()
	if down.Load() {
		return nil
	}
	failure := w.call(node, t)
	if failure == nil {
		l.failures.Store(0)
		t.receipt = w.outcomes.finish(t.Job)
		return nil
	}
	if t.ctx.Err() != nil {
		return nil // the job stays due
	}
	t.receipt = w.outcomes.reschedule(w.failed(t.Job, failure))
	if l.failures.Add(1) < downAfter && !isUnreachable(failure) {
		return nil
	}
	down.Store(true)
	return failure
}

// settle waits for the tasks' outcomes to be stored, and returns those that have not ended when patience does.
func settle(tasks []*task, patience <-chan struct{}) (running []*task, err error) {
	for _, t := range tasks {
		select {
		case <-t.ended:
		case <-patience:
		}
		select {
		case <-t.ended:
			err = cmp.Or(err, t.receipt.wait())
		default:
			running = append(running, t)
		}
	}
	return running, err
}

func (w *worker) due(ctx context.Context, evictions bool, limit int, running []*task) ([]store.Job, error) {
	if !evictions && w.paused.Load() {
		return nil, nil
	}
	due, err := w.Store.DueJobs(ctx, store.Lane{Cache: w.cache, Evictions: evictions}, time.Now(), limit)
	return slices.DeleteFunc(due, func(job store.Job) bool {
		return slices.ContainsFunc(running, func(t *task) bool { return t.Location == job.Location })
	}), err
}

// takeEvictions first cancels the loads that the evictions would undo, or be undone by.
func (w *worker) takeEvictions(ctx context.Context, running []*task) ([]*task, error) {
	due, err := w.due(ctx, true, evictionsPerTurn, running)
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
func (w *worker) takeLoads(ctx context.Context, running []*task) ([]*task, error) {
	w.mu.Lock()
	due, err := w.due(ctx, false, loadsPerTurn, running)
	tasks := newTasks(ctx, slices.DeleteFunc(slices.Clone(due), isWarmUp))
	w.loading = slices.Concat(running, tasks)
	w.mu.Unlock()
	if err != nil || len(due) == 0 {
		return nil, err
	}
	if len(tasks) == 0 {
		return nil, w.warmUps.step(ctx, due[0])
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
			t.cancel()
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
		t := &task{Job: job, calling: make(chan struct{}, 1), ended: make(chan struct{})}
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
