package jobs

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/retry"
	"github.com/thermocline/thermocline/internal/store"
)

const (
	// everyTag is the location of a warm-up.
	everyTag lake.Location = "*"
	// warmUpStep is how many loads a warm-up queues at a time.
	warmUpStep = 128
)

// WarmUp is the job of loading all of a cache's tags. It comes after every other load, and on each turn
// queues the next few. So a thousand nodes that start together are a thousand rows, and not millions.
func WarmUp(cache string) store.Job {
	return store.Job{Cache: cache, Location: everyTag, Load: true, Priority: -1}
}

func isWarmUp(job store.Job) bool { return job.Location == everyTag }

// ranking is a cluster's tagged partitions, best first, as of a revision or later.
type ranking struct {
	revision   int64
	partitions []lake.Partition
}

// warmer takes the steps of all warm-ups in turn, so that evictions never queue behind many of them.
type warmer struct {
	store *store.Store

	mu       sync.Mutex
	rankings map[string]ranking
	// left holds what each warm-up has yet to queue. The next process to lead starts them again.
	left map[string]ranking
}

func newWarmer(db *store.Store) *warmer {
	return &warmer{store: db, rankings: map[string]ranking{}, left: map[string]ranking{}}
}

func (w *warmer) step(ctx context.Context, warmUp store.Job) error {
	cache, err := w.store.Cache(ctx, warmUp.Cache)
	if err != nil || cache.Name == "" {
		return err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	left := w.left[cache.Name]
	if left.revision != warmUp.Revision {
		partitions, err := w.rank(ctx, cache.Cluster, warmUp.Revision)
		if err != nil {
			return err
		}
		left = ranking{warmUp.Revision, partitions}
	}
	count, began := min(warmUpStep, len(left.partitions)), time.Now()
	next, rest := left.partitions[:count], left.partitions[count:]
	err = w.store.Update(ctx, func(tx *store.Tx) error {
		if err := queueLoads(ctx, tx, cache, next); err != nil || len(rest) > 0 {
			return err
		}
		return tx.DeleteJob(ctx, warmUp)
	})
	if err != nil {
		return err
	}
	if w.left[cache.Name] = (ranking{warmUp.Revision, rest}); len(rest) == 0 {
		delete(w.left, cache.Name)
	}
	retry.Sleep(ctx, time.Since(began)) // leaves the lock to others half of the time
	return nil
}

// rank covers the tags that settled before a revision. A later one has queued its own loads.
func (w *warmer) rank(ctx context.Context, cluster string, revision int64) ([]lake.Partition, error) {
	if known := w.rankings[cluster]; known.revision >= revision {
		return known.partitions, nil
	}
	latest, err := w.store.TagRevision(ctx)
	if err != nil {
		return nil, err
	}
	tags, err := w.store.Tags(ctx, cluster)
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(tags, func(a, b store.Tag) int { return cmp.Compare(b.Priority, a.Priority) })
	var partitions []lake.Partition
	seen := map[lake.Partition]bool{}
	for _, tag := range tags {
		if (tag.Preload || tag.Hudi != "") && !seen[tag.Partition] {
			seen[tag.Partition], partitions = true, append(partitions, tag.Partition)
		}
	}
	w.rankings[cluster] = ranking{latest, partitions}
	return partitions, nil
}

// queueLoads reads the tags again under the lock, or it could load what has just been untagged.
func queueLoads(ctx context.Context, tx *store.Tx, cache store.Cache, partitions []lake.Partition) error {
	if err := tx.LockJobs(ctx); err != nil {
		return err
	}
	tags, err := tx.PartitionTags(ctx, partitions)
	if err != nil {
		return err
	}
	var loads []store.Job
	for _, tag := range tags {
		if tag.LoadsInto(cache) && tag.State != store.ToRemove && tag.Location != "" && cmp.Or(cache.Cluster, tag.Cluster) == tag.Cluster {
			loads = append(loads, store.Job{Location: tag.Location, Load: true, Priority: tag.Priority})
		}
	}
	return tx.PutJobs(ctx, cache.Name, loads)
}
