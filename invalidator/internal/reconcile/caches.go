package reconcile

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/thermocline/thermocline/internal/jobs"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/retry"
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
	all, err := r.Store.Tags(ctx, "")
	if err != nil {
		return err
	}
	slices.SortStableFunc(all, func(a, b store.Tag) int { return cmp.Compare(b.Priority, a.Priority) })
	var partitions []lake.Partition
	seen := map[lake.Partition]bool{}
	for _, tag := range all {
		if !seen[tag.Partition] {
			seen[tag.Partition], partitions = true, append(partitions, tag.Partition)
		}
	}
	for chunk := range slices.Chunk(partitions, max(jobsPerCommit/len(caches), 1)) {
		start := time.Now()
		if err := r.Store.Update(ctx, func(tx *store.Tx) error { return reload(ctx, tx, chunk) }); err != nil {
			return err
		}
		retry.Sleep(ctx, time.Since(start)) // leaves the lock to others half of the time
	}
	return nil
}

// reload reads the tags again under the lock, or it could load what has just been untagged.
func reload(ctx context.Context, tx *store.Tx, partitions []lake.Partition) error {
	if err := tx.LockJobs(ctx); err != nil {
		return err
	}
	tags, err := tx.PartitionTags(ctx, partitions)
	if err != nil {
		return err
	}
	var loads []jobs.Request
	for _, tag := range tags {
		// The publisher loads one that is ToLoad.
		if tag.Preload && tag.State < store.ToLoad {
			loads = append(loads, jobs.Request{Cluster: tag.Cluster, Location: tag.Location, Load: true, Priority: tag.Priority})
		}
	}
	return jobs.Enqueue(ctx, tx, loads)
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
