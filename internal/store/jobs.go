package store

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/thermocline/thermocline/internal/lake"
)

const (
	maxErrorLen     = 2000
	evictionCounter = "eviction-revision"
	sameJob         = ` WHERE cache_name = ? AND location_key = ? AND revision = ? AND must_evict = ?`
)

// Job is what a cache has still to do about a location: evict it, load it, or both in that order.
type Job struct {
	Cache    string
	Location lake.Location
	Evict    bool
	// Refresh lets the eviction keep the files that did not change.
	Refresh bool
	Load    bool
	// Priority orders the loads that are due, highest first.
	Priority float64
	// Revision is that of the transaction that last asked for the first thing to be done.
	Revision int64
	Attempts int
	// Parked is set once the job has failed so often that it wants an operator.
	Parked    bool
	Due       time.Time
	LastError string
}

// PutJobs is QueueJobs for one cache.
func (tx *Tx) PutJobs(ctx context.Context, cache string, jobs []Job) error {
	jobs = slices.Clone(jobs)
	for i := range jobs {
		jobs[i].Cache = cache
	}
	return tx.QueueJobs(ctx, jobs)
}

// QueueJobs makes jobs due at once. A new job replaces its cache's job for the location, except that
// an eviction which is still owed is kept, and is never softened into a refresh.
func (tx *Tx) QueueJobs(ctx context.Context, jobs []Job) error {
	if err := tx.LockTags(ctx); err != nil {
		return err
	}
	type place struct {
		cache    string
		location lake.Location
	}
	type eviction struct {
		revision int64
		refresh  bool
	}
	owed := map[place]eviction{}
	for _, block := range blocks(jobs) {
		var (
			at    place
			found eviction
		)
		err := tx.each(ctx, `SELECT cache_name, location, revision, may_keep FROM jobs WHERE must_evict + 0 = 1 AND `+block.condition,
			block.args, []any{&at.cache, &at.location, &found.revision, &found.refresh}, func() { owed[at] = found })
		if err != nil {
			return err
		}
	}
	now, evicts := time.Now(), false
	var rows [][]any
	rowOf := make(map[place]int, len(jobs))
	for _, job := range jobs {
		at := place{job.Cache, job.Location}
		e, isOwed := owed[at]
		if job.Evict {
			e = eviction{revision: tx.revision, refresh: job.Refresh && (e.refresh || !isOwed)}
			owed[at], isOwed, evicts = e, true, true
		}
		row := []any{job.Cache, key(string(job.Location)), job.Location, isOwed, job.Load, job.Priority, cmp.Or(e.revision, tx.revision), 0, now, "", e.refresh, false}
		if i, repeated := rowOf[at]; repeated {
			rows[i] = row
		} else {
			rowOf[at], rows = len(rows), append(rows, row)
		}
	}
	if evicts {
		if _, err := tx.add(ctx, evictionCounter, 1); err != nil {
			return err
		}
	}
	return tx.insert(ctx, `REPLACE INTO jobs`, rows)
}

// block selects some rows of jobs by their primary key. Its statements say "must_evict + 0", or a
// planner may prefer to scan a cache's whole lane.
type block struct {
	condition string
	args      []any
}

// blocks covers exactly the jobs' rows. One location for 400 caches takes as few statements as 400
// locations for one.
func blocks(jobs []Job) (all []block) {
	byCache, byLocation := map[string][]any{}, map[string][]any{}
	for _, job := range jobs {
		locationKey := key(string(job.Location))
		byCache[job.Cache] = append(byCache[job.Cache], locationKey)
		byLocation[locationKey] = append(byLocation[locationKey], job.Cache)
	}
	groups, condition := byCache, `cache_name = ? AND location_key IN `
	if len(byLocation) < len(byCache) {
		groups, condition = byLocation, `location_key = ? AND cache_name IN `
	}
	for one, many := range groups {
		for chunk := range slices.Chunk(many, statementRows) {
			all = append(all, block{condition + placeholders(len(chunk)), append([]any{one}, chunk...)})
		}
	}
	return all
}

// FinishJob records, for each job, that its eviction is done, or else its load. It leaves a job for
// which that has been asked again since it was read.
func (tx *Tx) FinishJob(ctx context.Context, jobs ...Job) error {
	// QueueJobs reads before it writes, under this lock.
	if err := tx.LockJobs(ctx); err != nil {
		return err
	}
	type step struct {
		revision int64
		evict    bool
	}
	steps := map[step][]Job{}
	for _, job := range jobs {
		at := step{job.Revision, job.Evict}
		steps[at] = append(steps[at], job)
	}
	for at, alike := range steps {
		statements := []string{`DELETE FROM jobs WHERE must_evict + 0 = 0`}
		if at.evict {
			statements = []string{
				`DELETE FROM jobs WHERE must_evict + 0 = 1 AND must_load = 0`,
				`UPDATE jobs SET must_evict = 0, may_keep = 0, attempts = 0, parked = 0, last_error = '' WHERE must_evict + 0 = 1`,
			}
		}
		for _, block := range blocks(alike) {
			for _, statement := range statements {
				if _, err := tx.exec(ctx, statement+` AND revision = ? AND `+block.condition, append([]any{at.revision}, block.args...)...); err != nil {
					return err
				}
			}
		}
	}
	return tx.noteFinished(ctx, jobs)
}

func (tx *Tx) noteFinished(ctx context.Context, jobs []Job) error {
	var c Cache
	caches := map[string]Cache{}
	err := tx.each(ctx, `SELECT cache_name, cluster_name, kind FROM caches`, nil, []any{&c.Name, &c.Cluster, &c.Kind}, func() { caches[c.Name] = c })
	if err != nil {
		return err
	}
	var rows [][]any
	seen, cleared, evicts := map[[3]any]bool{}, map[string][]lake.Location{}, false
	for _, job := range jobs {
		cache := caches[job.Cache]
		if row := [3]any{key(string(job.Location)), cache.Cluster, job.Evict}; !seen[row] {
			seen[row], rows = true, append(rows, append(row[:], time.Now(), job.Location))
		}
		if job.Evict && cache.Kind == AlluxioCache {
			cleared[job.Cache] = append(cleared[job.Cache], job.Location)
		}
		evicts = evicts || job.Evict
	}
	for cache, locations := range cleared {
		if err := tx.noteCleared(ctx, cache, locations); err != nil {
			return err
		}
	}
	if evicts {
		if _, err := tx.add(ctx, evictionCounter, 1); err != nil {
			return err
		}
	}
	return tx.insert(ctx, `REPLACE INTO finished_jobs`, rows)
}

// DeleteJob is FinishJob for a job that was no call to the cache.
func (tx *Tx) DeleteJob(ctx context.Context, job Job) error {
	_, err := tx.exec(ctx, `DELETE FROM jobs`+sameJob, job.Cache, key(string(job.Location)), job.Revision, job.Evict)
	return err
}

// PostponeJob records a failed attempt, on the same condition as FinishJob.
func (tx *Tx) PostponeJob(ctx context.Context, job Job, until time.Time, failure string) error {
	job.Attempts, job.Due, job.LastError = job.Attempts+1, until, failure
	return tx.RescheduleJob(ctx, job)
}

// RescheduleJob stores a job's Attempts, Parked, Due and LastError, on the same condition as FinishJob.
func (tx *Tx) RescheduleJob(ctx context.Context, job Job) error {
	_, err := tx.exec(ctx, `UPDATE jobs SET attempts = ?, parked = ?, due_ms = ?, last_error = ?`+sameJob,
		job.Attempts, job.Parked, job.Due, job.LastError[:min(len(job.LastError), maxErrorLen)], job.Cache, key(string(job.Location)), job.Revision, job.Evict)
	return err
}

// HastenJobs makes a cache's postponed jobs due. Their attempts still count.
func (tx *Tx) HastenJobs(ctx context.Context, cache string) error {
	now := time.Now()
	_, err := tx.exec(ctx, `UPDATE jobs SET due_ms = ? WHERE cache_name = ? AND must_evict IN (0, 1) AND due_ms > ?`, now, cache, now)
	return err
}

// RetryJobs makes the jobs that a filter chooses due, as if they had never failed.
func (tx *Tx) RetryJobs(ctx context.Context, filter JobFilter) error {
	where, args := filter.where()
	_, err := tx.exec(ctx, `UPDATE jobs SET attempts = 0, parked = 0, last_error = '', due_ms = ?`+where, append([]any{time.Now()}, args...)...)
	return err
}
