package store

import (
	"context"
	"time"

	"github.com/thermocline/thermocline/internal/lake"
)

const ofCluster = `cache_name IN (SELECT cache_name FROM caches WHERE cluster_name IN (?, ?))`

// Lane is a cache's evictions, or its loads.
type Lane struct {
	Cache     string
	Evictions bool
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

// CountJobs returns how many jobs there are, and how many of them are parked.
func (r Reader) CountJobs(ctx context.Context) (all, parked int64, err error) {
	err = r.each(ctx, `SELECT COUNT(*), COALESCE(SUM(parked), 0) FROM jobs`, nil, []any{&all, &parked}, func() {})
	return all, parked, err
}

// DueLanes returns the lanes that have a job due. Its cost does not grow with the queue.
func (r Reader) DueLanes(ctx context.Context, now time.Time) (map[Lane]CacheKind, error) {
	const first = `COALESCE((SELECT due_ms FROM jobs WHERE jobs.cache_name = caches.cache_name AND must_evict = ? ORDER BY due_ms LIMIT 1) <= ?, 0)`
	var (
		cache            string
		kind             CacheKind
		evictions, loads bool
	)
	lanes := map[Lane]CacheKind{}
	err := r.each(ctx, `SELECT cache_name, kind, `+first+`, `+first+` FROM caches`, []any{true, now, false, now},
		[]any{&cache, &kind, &evictions, &loads}, func() {
			if evictions {
				lanes[Lane{Cache: cache, Evictions: true}] = kind
			}
			if loads {
				lanes[Lane{Cache: cache}] = kind
			}
		})
	return lanes, err
}

// DueJobs returns the first jobs of a lane that are due at a time: the oldest evictions, or the loads
// of the highest priority.
func (r Reader) DueJobs(ctx context.Context, lane Lane, now time.Time, limit int) ([]Job, error) {
	order := `due_ms + 0 <= ? ORDER BY priority DESC`
	if lane.Evictions {
		order = `due_ms <= ? ORDER BY due_ms`
	}
	return r.readJobs(ctx, `WHERE cache_name = ? AND must_evict = ? AND `+order+` LIMIT ?`, lane.Cache, lane.Evictions, now, limit)
}

// JobFilter chooses jobs. Its zero value chooses all.
type JobFilter struct {
	// Cluster also chooses the caches that serve every cluster.
	Cluster string
	Cache   string
	// Failed chooses the jobs that have an error, and Parked those that are parked.
	Failed, Parked bool
}

func (f JobFilter) where() (where string, args []any) {
	where = ` WHERE 1 = 1`
	if f.Cluster != "" {
		where, args = where+` AND `+ofCluster, append(args, f.Cluster, "")
	}
	if f.Cache != "" {
		where, args = where+` AND cache_name = ?`, append(args, f.Cache)
	}
	if f.Failed {
		where += ` AND LENGTH(last_error) > 0`
	}
	if f.Parked {
		where += ` AND parked = 1`
	}
	return where, args
}

// Jobs returns the first jobs that a filter chooses: parked ones, then evictions, then by cache and location.
func (r Reader) Jobs(ctx context.Context, filter JobFilter, limit int) ([]Job, error) {
	where, args := filter.where()
	return r.readJobs(ctx, where+` ORDER BY parked DESC, must_evict DESC, cache_name, location LIMIT ?`, append(args, limit)...)
}

func (r Reader) readJobs(ctx context.Context, tail string, args ...any) (jobs []Job, err error) {
	var j Job
	err = r.each(ctx, `SELECT cache_name, location, must_evict, may_keep, must_load, priority, revision, attempts, parked, due_ms, last_error FROM jobs `+tail, args,
		[]any{&j.Cache, &j.Location, &j.Evict, &j.Refresh, &j.Load, &j.Priority, &j.Revision, &j.Attempts, &j.Parked, timeColumn{&j.Due}, &j.LastError},
		func() { jobs = append(jobs, j) })
	return jobs, err
}

// EvictionRevision differs whenever the result of PendingEvictions may. Read it first.
func (r Reader) EvictionRevision(ctx context.Context) (int64, error) {
	revision, _, err := r.counter(ctx, evictionCounter)
	return revision, err
}

// PendingEvictions returns, by the name of each cache that serves a cluster, the locations for which
// it is owed an eviction or a refresh, parked ones included. Each stands for all that lies under it.
func (r Reader) PendingEvictions(ctx context.Context, cluster string) (map[string][]lake.Location, error) {
	return r.pendingEvictions(ctx, ofCluster, cluster, "")
}

// CacheEvictions is PendingEvictions for one cache.
func (r Reader) CacheEvictions(ctx context.Context, cache string) ([]lake.Location, error) {
	pending, err := r.pendingEvictions(ctx, `cache_name = ?`, cache)
	return pending[cache], err
}

func (r Reader) pendingEvictions(ctx context.Context, condition string, args ...any) (map[string][]lake.Location, error) {
	var (
		cache    string
		location lake.Location
	)
	pending := map[string][]lake.Location{}
	err := r.each(ctx, `SELECT cache_name, location FROM jobs WHERE must_evict = 1 AND `+condition, args,
		[]any{&cache, &location}, func() { pending[cache] = append(pending[cache], location) })
	return pending, err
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

// Loaded returns, by cluster, the locations that a cache has loaded since one last evicted them.
func (r Reader) Loaded(ctx context.Context) (map[string][]lake.Location, error) {
	var (
		cluster  string
		location lake.Location
	)
	loaded := map[string][]lake.Location{}
	err := r.each(ctx, `SELECT cluster_name, location FROM finished_jobs l WHERE is_eviction = 0 AND NOT EXISTS (SELECT 1 FROM finished_jobs e
		WHERE e.location_key = l.location_key AND e.cluster_name = l.cluster_name AND e.is_eviction = 1 AND e.at_ms >= l.at_ms)`,
		nil, []any{&cluster, &location}, func() { loaded[cluster] = append(loaded[cluster], location) })
	return loaded, err
}
