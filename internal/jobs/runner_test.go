package jobs

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/await"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/nodeapi"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/internal/store/storetest"
)

const table = "s3://lake/t"

// world is a store whose caches record their calls as "CACHE VERB PATH".
type world struct {
	*testing.T
	db *store.Store

	mu     sync.Mutex
	calls  []string
	answer func(ctx context.Context, call string) error
}

func newWorld(t *testing.T, address string, caches ...string) *world {
	w := &world{T: t, db: storetest.Open(t, address)}
	storetest.Update(t, w.db, func(tx *store.Tx) (err error) {
		for _, name := range caches {
			cache := store.Cache{Name: name, Cluster: "bi"}
			if name == "alluxio" {
				cache.Kind = store.AlluxioCache
			}
			err = errors.Join(err, tx.PutCache(t.Context(), cache))
		}
		return err
	})
	return w
}

func (w *world) run(knowsAlluxio bool) (stop func()) {
	runner := &Runner{
		Store: w.db, Metrics: prometheus.NewRegistry(), Log: slog.New(slog.DiscardHandler), firstRetry: time.Microsecond,
		Connect: func(cache store.Cache) nodeapi.Node {
			switch {
			case cache.Kind == store.NodeCache:
				return refresher{plain{w, cache.Name}}
			case knowsAlluxio:
				return plain{w, cache.Name}
			}
			return nil
		},
	}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { runner.Run(ctx) })
	stop = func() { cancel(); running.Wait() }
	w.Cleanup(stop)
	return stop
}

type plain struct {
	*world
	name string
}

func (p plain) take(ctx context.Context, verb string, location lake.Location) error {
	call := fmt.Sprint(p.name, " ", verb, " ", strings.TrimPrefix(string(location), "s3://lake/"))
	p.mu.Lock()
	p.calls = append(p.calls, call)
	answer := p.answer
	p.mu.Unlock()
	if answer == nil {
		return nil
	}
	return answer(ctx, call)
}

func (p plain) Load(ctx context.Context, location lake.Location) (nodeapi.Loaded, error) {
	return nodeapi.Loaded{}, p.take(ctx, "load", location)
}

func (p plain) Evict(ctx context.Context, location lake.Location) error {
	return p.take(ctx, "evict", location)
}

type refresher struct{ plain }

func (r refresher) Refresh(ctx context.Context, location lake.Location) error {
	return r.take(ctx, "refresh", location)
}

func (w *world) answerWith(answer func(context.Context, string) error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.answer = answer
}

func (w *world) seen() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.calls)
}

func (w *world) ask(requests ...Request) {
	for i := range requests {
		requests[i].Cluster = "bi"
	}
	storetest.Update(w, w.db, func(tx *store.Tx) error { return Enqueue(w.Context(), tx, requests) })
}

func (w *world) jobs(t require.TestingT, filter store.JobFilter) []store.Job {
	jobs, err := w.db.Jobs(w.Context(), filter, 1000)
	require.NoError(t, err)
	return jobs
}

func (w *world) awaitCall(call string) {
	w.Helper()
	await.That(w, func(c *assert.CollectT) { assert.Contains(c, w.seen(), call) })
}

// drained returns all the calls, once no job is left.
func (w *world) drained() []string {
	w.Helper()
	await.That(w, func(c *assert.CollectT) { assert.Empty(c, w.jobs(c, store.JobFilter{})) })
	return w.seen()
}

func loads(count int) (requests []Request) {
	for i := range count {
		requests = append(requests, Request{Location: lake.Location(fmt.Sprint(table, "/dt=", i)), Load: true})
	}
	return requests
}

// scenarios run on SQLite, and on MariaDB in the lab.
var scenarios = map[string]func(*testing.T, string){
	"a warm-up loads its cluster's tags, best first, and keeps the queue short": warmUpScenario,
	"a burst makes one reload, and evictions go first": func(t *testing.T, address string) {
		w := newWorld(t, address, "a")
		w.ask(Request{Location: table + "/dt=10", Load: true, Priority: 9})
		for range 20 {
			w.ask(Request{Location: table + "/dt=1", Evict: true, Refresh: true})
			w.ask(Request{Location: table + "/dt=1", Load: true})
		}
		w.run(false)
		calls := w.drained()
		assert.Equal(t, "a refresh t/dt=1", calls[0])
		assert.ElementsMatch(t, []string{"a load t/dt=1", "a load t/dt=10"}, calls[1:])
	},
	"a slow job holds up no later one of its kind": func(t *testing.T, address string) {
		w, release := newWorld(t, address, "a"), make(chan struct{})
		w.answerWith(func(ctx context.Context, call string) error {
			if strings.Contains(call, "slow") {
				select {
				case <-release:
				case <-ctx.Done():
				}
			}
			return ctx.Err()
		})
		w.ask(Request{Location: table + "/slow-load", Load: true})
		w.run(false)
		w.awaitCall("a load t/slow-load")
		w.ask(Request{Location: table + "/slow-eviction", Evict: true})
		w.awaitCall("a evict t/slow-eviction")
		w.ask(Request{Location: table + "/1", Evict: true, Load: true})
		w.awaitCall("a load t/1")
		close(release)
		assert.Equal(t, []string{"a load t/slow-load", "a evict t/slow-eviction", "a evict t/1", "a load t/1"}, w.drained())
	},
	"an eviction wins over a refresh, which Alluxio does not have": func(t *testing.T, address string) {
		w := newWorld(t, address, "a", "alluxio")
		w.ask(Request{Location: table + "/1", Evict: true}, Request{Location: table + "/2", Evict: true, Refresh: true})
		w.ask(Request{Location: table + "/1", Evict: true, Refresh: true}, Request{Location: table + "/2", Evict: true})
		w.ask(Request{Location: table + "/3", Evict: true, Refresh: true})
		w.run(true)
		assert.ElementsMatch(t, []string{
			"a evict t/1", "a evict t/2", "a refresh t/3", "alluxio evict t/1", "alluxio evict t/2", "alluxio evict t/3",
		}, w.drained())
	},
	"an eviction cancels the long loads that it overlaps, and no other": func(t *testing.T, address string) {
		w := newWorld(t, address, "a")
		release := make(chan struct{})
		w.answerWith(func(ctx context.Context, _ string) error {
			select {
			case <-ctx.Done():
			case <-release:
			}
			return ctx.Err()
		})
		w.ask(Request{Location: table + "/dt=1", Load: true}, Request{Location: table + "/dt=1/hr=1", Load: true}, Request{Location: table + "/dt=10", Load: true})
		w.run(false)
		await.That(t, func(c *assert.CollectT) { assert.Len(c, w.seen(), 3) })
		w.answerWith(nil)
		w.ask(Request{Location: table + "/dt=1", Evict: true})
		w.awaitCall("a evict t/dt=1")
		close(release)
		assert.Equal(t, []string{"a evict t/dt=1", "a load t/dt=1/hr=1"}, w.drained()[3:])
	},
	"a job that keeps failing is parked, and holds back only the loads under it": func(t *testing.T, address string) {
		w := newWorld(t, address, "a")
		w.answerWith(func(_ context.Context, call string) error {
			if call == "a evict t" {
				return errors.New("permission denied")
			}
			return nil
		})
		w.ask(append(loads(2*loadsPerTurn), Request{Location: table, Evict: true}, Request{Location: table + "2", Load: true, Priority: -1})...)
		w.run(false)
		await.That(t, func(c *assert.CollectT) { assert.Len(c, w.jobs(c, store.JobFilter{Parked: true}), 1) })
		w.awaitCall("a load t2")
		assert.Len(t, w.seen(), parkAfter+1)
		assert.Equal(t, "permission denied", w.jobs(t, store.JobFilter{Failed: true})[0].LastError)
		pending, err := w.db.PendingEvictions(t.Context(), "bi")
		require.NoError(t, err)
		assert.Equal(t, map[string][]lake.Location{"a": {table}}, pending)
		all, parked, err := w.db.CountJobs(t.Context())
		require.NoError(t, err)
		assert.EqualValues(t, 1, parked)
		assert.Greater(t, all, int64(2*loadsPerTurn))

		before, err := w.db.EvictionRevision(t.Context())
		require.NoError(t, err)
		w.answerWith(nil)
		storetest.Update(t, w.db, func(tx *store.Tx) error {
			return tx.RetryJobs(t.Context(), store.JobFilter{Failed: true, Cluster: "bi"})
		})
		calls := w.drained()[parkAfter+1:]
		assert.Equal(t, "a evict t", calls[0])
		assert.Len(t, calls, 1+2*loadsPerTurn)
		after, err := w.db.EvictionRevision(t.Context())
		require.NoError(t, err)
		assert.NotEqual(t, before, after)
	},
	"caches that are dead or hang delay no other, and have no attempt counted": func(t *testing.T, address string) {
		w := newWorld(t, address, "dead", "hung", "well")
		release := make(chan struct{})
		w.answerWith(func(_ context.Context, call string) error {
			if strings.HasPrefix(call, "dead") {
				return &net.OpError{Op: "dial", Err: errors.New("connection refused")}
			} else if strings.HasPrefix(call, "hung") {
				<-release
			}
			return nil
		})
		w.ask(Request{Location: table, Evict: true, Load: true})
		w.run(false)
		w.awaitCall("well load t")
		await.That(t, func(c *assert.CollectT) { assert.Len(c, w.jobs(c, store.JobFilter{Failed: true, Cache: "dead"}), 1) })
		assert.Zero(t, w.jobs(t, store.JobFilter{Cache: "dead"})[0].Attempts)
		w.answerWith(nil)
		close(release)
		assert.Subset(t, w.drained(), []string{"dead load t", "hung load t"})
	},
	"what was parked while a cache refused everything runs once it is back": func(t *testing.T, address string) {
		w := newWorld(t, address, "a")
		w.answerWith(func(context.Context, string) error { return errors.New("no master") })
		w.ask(loads(3)...)
		w.run(false)
		await.That(t, func(c *assert.CollectT) { assert.GreaterOrEqual(c, len(w.seen()), downAfter) })
		storetest.Update(t, w.db, func(tx *store.Tx) (err error) { // spares the test the cache's rests
			for _, job := range w.jobs(t, store.JobFilter{}) {
				job.Attempts, job.Parked, job.Due = parkAfter, true, time.Now().Add(parkedRetry)
				err = errors.Join(err, tx.RescheduleJob(t.Context(), job))
			}
			return err
		})
		w.answerWith(nil)
		w.ask(Request{Location: table + "2", Load: true})
		w.drained()
	},
	"two runners make each call once, and one takes over from the other": func(t *testing.T, address string) {
		w := newWorld(t, address, "a", "b", "alluxio")
		stop := w.run(false)
		w.ask(Request{Location: table, Evict: true})
		w.awaitCall("a evict t")
		w.run(true)
		w.ask(loads(50)...)
		assert.Len(t, w.drained(), 3*51)
		stop()
		w.ask(Request{Location: table, Evict: true})
		assert.Len(t, w.drained(), 3*52)
	},
	"a cluster of 400": func(t *testing.T, address string) {
		var names []string
		for i := range 400 {
			names = append(names, fmt.Sprint("n", i))
		}
		w := newWorld(t, address, names...)
		w.ask(Request{Location: table, Evict: true, Load: true})
		w.run(false)
		calls := w.drained()
		assert.Len(t, calls, 800)
		for _, name := range names {
			assert.Less(t, slices.Index(calls, name+" evict t"), slices.Index(calls, name+" load t"))
		}
	},
}

func runScenarios(t *testing.T, newAddress func(testing.TB) string) {
	for name, scenario := range scenarios {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			scenario(t, newAddress(t))
		})
	}
}

func TestRunner(t *testing.T) { runScenarios(t, storetest.SQLite) }
