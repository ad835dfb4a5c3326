package registry

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/thermocline/thermocline/internal/jobs"
	"github.com/thermocline/thermocline/internal/nodeapi"
	"github.com/thermocline/thermocline/internal/store"
)

// An unchanged report is stored only this often.
const seenInterval = 15 * time.Second

// roll stores the nodes. Those that report during one transaction share the next, so a thousand that
// start together do not queue for the store's lock.
type roll struct {
	store *store.Store
	log   *slog.Logger
	// writing is held during a transaction.
	writing sync.Mutex

	mu     sync.Mutex
	stored map[string]store.Cache
	open   *batch
}

type batch struct {
	caches map[string]store.Cache
	done   chan struct{}
	err    error
}

func (r *roll) register(ctx context.Context, report nodeapi.Report) error {
	b := r.add(store.Cache{
		Name: report.Node, Cluster: report.Cluster, Ring: report.Ring, Boot: report.Boot, URL: report.URL, AdmitsAll: report.AdmitsAll,
		CapacityBytes: report.CapacityBytes, UsedBytes: report.UsedBytes, Seen: time.Now(),
		Endpoint: report.Endpoint, Mounts: report.Mounts,
	})
	if b == nil {
		return nil
	}
	select {
	case <-b.done:
		return b.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// add returns nil if the store has nothing to learn.
func (r *roll) add(cache store.Cache) *batch {
	r.mu.Lock()
	defer r.mu.Unlock()
	known := r.stored[cache.Name]
	movesBudget := known.Ring != cache.Ring || known.CapacityBytes != cache.CapacityBytes
	if known.Boot == cache.Boot && !movesBudget && time.Since(known.Seen) < seenInterval {
		return nil
	}
	if r.open == nil {
		r.open = &batch{caches: map[string]store.Cache{}, done: make(chan struct{})}
		go r.write()
	}
	r.open.caches[cache.Name] = cache
	return r.open
}

func (r *roll) write() {
	r.writing.Lock()
	defer r.writing.Unlock()
	r.mu.Lock()
	b := r.open
	r.open = nil
	r.mu.Unlock()
	defer close(b.done)

	ctx, cancel := context.WithTimeout(context.Background(), sharedTimeout)
	defer cancel()
	var started []store.Cache
	b.err = r.store.Update(ctx, func(tx *store.Tx) (err error) {
		started, err = put(ctx, tx, b.caches)
		return err
	})
	if b.err != nil {
		return
	}
	for _, cache := range started {
		r.log.Info("a cache has started", "cache", cache.Name, "cluster", cache.Cluster, "url", cache.URL)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.Copy(r.stored, b.caches)
}

// put gives the nodes that have just started their clusters' loads, since they may have lost their disks.
func put(ctx context.Context, tx *store.Tx, caches map[string]store.Cache) (started []store.Cache, _ error) {
	known, err := tx.NamedCaches(ctx, slices.Collect(maps.Keys(caches)))
	if err != nil {
		return nil, err
	}
	boots := map[string]string{}
	for _, cache := range known {
		boots[cache.Name] = cache.Boot
	}
	for _, cache := range caches {
		if boots[cache.Name] != cache.Boot {
			started = append(started, cache)
		}
	}
	if err := warmUp(ctx, tx, started); err != nil {
		return nil, err
	}
	return started, tx.PutCache(ctx, slices.Collect(maps.Values(caches))...)
}

func warmUp(ctx context.Context, tx *store.Tx, started []store.Cache) error {
	if len(started) == 0 {
		return nil
	}
	// Under the lock, a tag settles either before the warm-up, or after the node is known.
	if err := tx.LockTags(ctx); err != nil {
		return err
	}
	hasTags, err := tx.HasTags(ctx)
	if err != nil {
		return err
	}
	var warmUps []store.Job
	for _, cache := range started {
		if err := tx.HastenJobs(ctx, cache.Name); err != nil {
			return err
		}
		if hasTags {
			warmUps = append(warmUps, jobs.WarmUp(cache.Name))
		}
	}
	return tx.QueueJobs(ctx, warmUps)
}

func (r *roll) forgetOld() {
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.stored, func(_ string, cache store.Cache) bool { return time.Since(cache.Seen) >= seenInterval })
}
