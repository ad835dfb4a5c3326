package store

import (
	"context"
	"slices"
	"time"

	"github.com/thermocline/thermocline/internal/lake"
)

const maxErrorLen = 2000

// Job is what a cache has still to do about a location: evict it, load it, or both in that order.
type Job struct {
	Cache    string
	Location lake.Location
	Evict    bool
	Load     bool
	// Revision is that of the transaction that last asked for the job.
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
	owed := map[string]bool{}
	for chunk := range slices.Chunk(jobs, statementRows) {
		args := []any{cache}
		for _, job := range chunk {
			args = append(args, key(string(job.Location)))
		}
		var found string
		err := tx.each(ctx, `SELECT location_key FROM jobs WHERE cache_name = ? AND must_evict = 1 AND location_key IN `+placeholders(len(chunk)),
			args, []any{&found}, func() { owed[found] = true })
		if err != nil {
			return err
		}
	}
	now := time.Now()
	rows := make([][]any, len(jobs))
	for i, job := range jobs {
		locationKey := key(string(job.Location))
		owed[locationKey] = owed[locationKey] || job.Evict
		rows[i] = []any{cache, locationKey, job.Location, owed[locationKey], job.Load, tx.revision, 0, now, ""}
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

// DueJobs returns the jobs of a lane that have been due longest at a time.
func (r Reader) DueJobs(ctx context.Context, lane Lane, now time.Time, limit int) (jobs []Job, err error) {
	job := Job{Cache: lane.Cache, Evict: lane.Evictions}
	err = r.each(ctx, `SELECT location, must_load, revision, attempts, due_ms, last_error FROM jobs
		WHERE cache_name = ? AND must_evict = ? AND due_ms <= ? ORDER BY due_ms LIMIT ?`,
		[]any{lane.Cache, lane.Evictions, now, limit},
		[]any{&job.Location, &job.Load, &job.Revision, &job.Attempts, timeColumn{&job.Due}, &job.LastError},
		func() { jobs = append(jobs, job) })
	return jobs, err
}

// UpdateJob stores a job's progress, and deletes it when nothing is left. It does nothing to a job
// that has been asked for again since it was read.
func (tx *Tx) UpdateJob(ctx context.Context, job Job) (err error) {
	const same = ` WHERE cache_name = ? AND location_key = ? AND revision = ?`
	locationKey := key(string(job.Location))
	if !job.Evict && !job.Load {
		_, err = tx.exec(ctx, `DELETE FROM jobs`+same, job.Cache, locationKey, job.Revision)
		return err
	}
	_, err = tx.exec(ctx, `UPDATE jobs SET must_evict = ?, attempts = ?, due_ms = ?, last_error = ?`+same,
		job.Evict, job.Attempts, job.Due, job.LastError[:min(len(job.LastError), maxErrorLen)], job.Cache, locationKey, job.Revision)
	return err
}
