package store

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/thermocline/thermocline/internal/lake"
)

const (
	maxErrorLen = 2000
	sameJob     = ` WHERE cache_name = ? AND location_key = ? AND revision = ? AND must_evict = ?`
)

// Job is what a cache has still to do about a location: evict it, load it, or both in that order.
type Job struct {
	Cache    string
	Location lake.Location
	Evict    bool
	Load     bool
	// Priority orders the jobs that are due, highest first.
	Priority float64
	// Revision is that of the transaction that last asked for the first thing to be done.
	Revision  int64
	Attempts  int
	Due       time.Time
	LastError string
}

// Lane is a cache's evictions, or its loads.
type Lane struct {
	Cache     string
	Evictions bool
}

// PutJobs makes jobs of one cache due at once. A new job replaces the one for its location, except
// that an eviction which is still owed is kept.
func (tx *Tx) PutJobs(ctx context.Context, cache string, jobs []Job) error {
	if err := tx.LockTags(ctx); err != nil {
		return err
	}
	owed := map[string]int64{} // the revisions of the evictions
	for chunk := range slices.Chunk(jobs, statementRows) {
		args := []any{cache}
		for _, job := range chunk {
			args = append(args, key(string(job.Location)))
		}
		var (
			found    string
			revision int64
		)
		err := tx.each(ctx, `SELECT location_key, revision FROM jobs WHERE cache_name = ? AND must_evict = 1 AND location_key IN `+placeholders(len(chunk)),
			args, []any{&found, &revision}, func() { owed[found] = revision })
		if err != nil {
			return err
		}
	}
	now := time.Now()
	rows := make([][]any, len(jobs))
	for i, job := range jobs {
		locationKey := key(string(job.Location))
		if job.Evict {
			owed[locationKey] = tx.revision
		}
		rows[i] = []any{cache, locationKey, job.Location, owed[locationKey] != 0, job.Load, job.Priority, cmp.Or(owed[locationKey], tx.revision), 0, now, ""}
	}
	return tx.insert(ctx, `REPLACE INTO jobs`, rows)
}

// Backlog counts the jobs in each lane that has any, due or not.
func (r Reader) Backlog(ctx context.Context) (map[Lane]int, error) {
	var (
		lane  Lane
		count int
	)
	backlog := map[Lane]int{}
	err := r.each(ctx, `SELECT cache_name, must_evict, COUNT(*) FROM jobs GROUP BY cache_name, must_evict`,
		nil, []any{&lane.Cache, &lane.Evictions, &count}, func() { backlog[lane] = count })
	return backlog, err
}

// DueJobs returns the first jobs of a lane that are due at a time.
func (r Reader) DueJobs(ctx context.Context, lane Lane, now time.Time, limit int) (jobs []Job, err error) {
	job := Job{Cache: lane.Cache, Evict: lane.Evictions}
	err = r.each(ctx, `SELECT location, must_load, priority, revision, attempts, due_ms, last_error FROM jobs
		WHERE cache_name = ? AND must_evict = ? AND due_ms <= ? ORDER BY priority DESC, due_ms LIMIT ?`,
		[]any{lane.Cache, lane.Evictions, now, limit},
		[]any{&job.Location, &job.Load, &job.Priority, &job.Revision, &job.Attempts, timeColumn{&job.Due}, &job.LastError},
		func() { jobs = append(jobs, job) })
	return jobs, err
}

// FinishJob records that a job's eviction is done, or else its load. It does nothing if that has been
// asked for again since the job was read.
func (tx *Tx) FinishJob(ctx context.Context, job Job) error {
	// PutJobs reads before it writes, under this lock.
	if _, err := tx.add(ctx, revisionCounter, 0); err != nil {
		return err
	}
	done := `must_load = 0`
	if job.Evict {
		done = `must_evict = 0`
	}
	locationKey := key(string(job.Location))
	if _, err := tx.exec(ctx, `UPDATE jobs SET attempts = 0, last_error = '', `+done+sameJob, job.Cache, locationKey, job.Revision, job.Evict); err != nil {
		return err
	}
	if _, err := tx.exec(ctx, `DELETE FROM jobs WHERE cache_name = ? AND location_key = ? AND must_evict = 0 AND must_load = 0`, job.Cache, locationKey); err != nil {
		return err
	}
	cache, err := tx.Cache(ctx, job.Cache)
	if err != nil {
		return err
	}
	return tx.insert(ctx, `REPLACE INTO finished_jobs`, [][]any{{locationKey, cache.Cluster, job.Evict, time.Now()}})
}

// LastJobs returns when a cluster's caches last loaded a location and last evicted it; zero for never.
func (r Reader) LastJobs(ctx context.Context, cluster string, location lake.Location) (loaded, evicted time.Time, err error) {
	var (
		isEviction bool
		at         time.Time
	)
	err = r.each(ctx, `SELECT is_eviction, at_ms FROM finished_jobs WHERE location_key = ? AND cluster_name IN (?, ?) ORDER BY at_ms`,
		[]any{key(string(location)), cluster, ""}, []any{&isEviction, timeColumn{&at}}, func() {
			if isEviction {
				evicted = at
			} else {
				loaded = at
			}
		})
	return loaded, evicted, err
}

// PostponeJob records a failed attempt, on the same condition.
func (tx *Tx) PostponeJob(ctx context.Context, job Job, until time.Time, failure string) error {
	_, err := tx.exec(ctx, `UPDATE jobs SET attempts = attempts + 1, due_ms = ?, last_error = ?`+sameJob,
		until, failure[:min(len(failure), maxErrorLen)], job.Cache, key(string(job.Location)), job.Revision, job.Evict)
	return err
}
