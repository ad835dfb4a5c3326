package reconcile

import (
	"context"
	"slices"

	"github.com/thermocline/thermocline/internal/jobs"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/store"
)

// jobsPerCommit keeps the lock short, since evictions queue behind it.
const jobsPerCommit = 2000

// checkCaches evicts what is loaded and not tagged, and loads every tag again. Nothing tagged is
// evicted first: a load lists its location and replaces the files that differ, and the rest stay warm.
func (r *reconciler) checkCaches(ctx context.Context) error {
	caches, err := r.Store.Caches(ctx)
	if err != nil || len(caches) == 0 {
		return err
	}
	if err := r.evictLeftovers(ctx, caches); err != nil {
		return err
	}
	if hasTags, err := r.Store.HasTags(ctx); err != nil || !hasTags {
		return err
	}
	warmUps := make([]store.Job, len(caches))
	for i, cache := range caches {
		warmUps[i] = jobs.WarmUp(cache.Name)
	}
	return r.Store.Update(ctx, func(tx *store.Tx) error { return tx.QueueJobs(ctx, warmUps) })
}

// evictLeftovers covers a cache that was forgotten with evictions owed, and has come back. If a location
// is tagged while this runs, the loads that follow undo its eviction.
func (r *reconciler) evictLeftovers(ctx context.Context, caches []store.Cache) error {
	loaded, err := r.Store.Loaded(ctx)
	if err != nil {
		return err
	}
	for cluster, locations := range loaded {
		tags, err := r.Store.Tags(ctx, cluster)
		if err != nil {
			return err
		}
		tagged := make(map[lake.Location]bool, len(tags))
		for _, tag := range tags {
			tagged[tag.Location] = true
		}
		holders := slices.DeleteFunc(slices.Clone(caches), func(cache store.Cache) bool { return cache.Cluster != cluster })
		if len(holders) == 0 {
			continue
		}
		leftovers := slices.DeleteFunc(locations, func(location lake.Location) bool { return tagged[location] })
		for chunk := range slices.Chunk(leftovers, max(jobsPerCommit/len(holders), 1)) {
			var evictions []store.Job
			for _, cache := range holders {
				for _, location := range chunk {
					evictions = append(evictions, store.Job{Cache: cache.Name, Location: location, Evict: true})
				}
			}
			if err := r.Store.Update(ctx, func(tx *store.Tx) error { return tx.QueueJobs(ctx, evictions) }); err != nil {
				return err
			}
			r.findings.WithLabelValues("leftover").Add(float64(len(chunk)))
		}
	}
	return nil
}
