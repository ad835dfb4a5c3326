// Package jobs is the queue of loads and evictions. Jobs are rows in the store, so they outlive a
// crash, and they are idempotent, so one that was cut short is simply run again.
package jobs

import (
	"context"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/store"
)

// Request asks a cluster's caches to evict a location, to load it, or both in that order.
type Request struct {
	// Cluster is empty to address the caches of any cluster that also hold untagged data.
	Cluster  string
	Location lake.Location
	Evict    bool
	// Refresh, with Evict, lets the cache keep the files that did not change.
	Refresh bool
	Load    bool
	// Priority orders the loads, highest first.
	Priority float64
	// OthersKeep spares the caches that serve every cluster, since another cluster still has a tag there.
	OthersKeep bool
	// NodesOnly spares an Alluxio, which would load a table's dead files too.
	NodesOnly bool
}

func (r Request) addresses(cache store.Cache) bool {
	switch {
	case r.Location == "" || r.NodesOnly && cache.Kind == store.AlluxioCache:
		return false
	case r.Cluster == "":
		return cache.AdmitsAll
	case cache.Cluster == "":
		return !r.OthersKeep
	default:
		return r.Cluster == cache.Cluster
	}
}

// Enqueue makes a job of each request for every cache that it addresses. A cache that has not
// reported yet needs none: it is given its loads when it does.
func Enqueue(ctx context.Context, tx *store.Tx, requests []Request) error {
	if len(requests) == 0 {
		return nil
	}
	if err := tx.LockTags(ctx); err != nil {
		return err
	}
	caches, err := tx.Caches(ctx)
	if err != nil {
		return err
	}
	var jobs []store.Job
	for _, cache := range caches {
		for _, r := range requests {
			if r.addresses(cache) {
				jobs = append(jobs, store.Job{Cache: cache.Name, Location: r.Location, Evict: r.Evict, Refresh: r.Refresh, Load: r.Load, Priority: r.Priority})
			}
		}
	}
	return tx.QueueJobs(ctx, jobs)
}
