package store

import (
	"context"
	"database/sql"
	"slices"
	"strings"
	"time"

	"github.com/thermocline/thermocline/internal/lake"
)

// This file holds what only an operator asks for.

// PutOverrides is PutOverride for each in turn, without reading the table each time.
func (tx *Tx) PutOverrides(ctx context.Context, added []lake.Override) error {
	if err := tx.LockTags(ctx); err != nil {
		return err
	}
	all, err := tx.Overrides(ctx)
	if err != nil {
		return err
	}
	for _, newer := range added {
		all = append(slices.DeleteFunc(all, func(o lake.Override) bool { return newer.Covers(o.Cluster, o.Target) }), newer)
	}
	// Their order is that of their revisions, so each needs its own.
	if tx.revision, err = tx.add(ctx, revisionCounter, int64(len(all))); err != nil {
		return err
	}
	rows := make([][]any, len(all))
	for i, o := range all {
		rows[i] = []any{
			partitionKey(o.Target), o.Cluster, o.Target.Table.Database, o.Target.Table.Name, o.Target.Name, o.Ban, o.Expires, o.Who, o.When,
			tx.revision - int64(len(all)-i),
		}
	}
	if _, err := tx.exec(ctx, `DELETE FROM overrides`); err != nil {
		return err
	}
	return tx.insert(ctx, `INSERT INTO overrides`, rows)
}

// JobPlace is a job's place in the order of Jobs. Its names are bytes, which JSON keeps as they are.
type JobPlace struct {
	Parked, Evict   bool
	Cache, Location []byte
}

// Place returns the job's place.
func (j Job) Place() JobPlace {
	return JobPlace{Parked: j.Parked, Evict: j.Evict, Cache: []byte(j.Cache), Location: []byte(j.Location)}
}

// JobsAfter is Jobs, from after a place, or from the start if that is nil.
func (r Reader) JobsAfter(ctx context.Context, filter JobFilter, after *JobPlace, limit int) ([]Job, error) {
	if after == nil {
		return r.Jobs(ctx, filter, limit)
	}
	where, args := filter.where()
	return r.readJobs(ctx, where+` AND (1 - parked, 1 - must_evict, cache_name, location) > (?, ?, ?, ?)
		ORDER BY parked DESC, must_evict DESC, cache_name, location LIMIT ?`,
		append(args, !after.Parked, !after.Evict, string(after.Cache), string(after.Location), limit)...)
}

// JobSums counts jobs. The Parked are among the Failed.
type JobSums struct {
	All, Failed, Parked int
	FirstDue            time.Time
}

// SumJobs counts the jobs that a filter chooses.
func (r Reader) SumJobs(ctx context.Context, filter JobFilter) (sums JobSums, err error) {
	where, args := filter.where()
	err = r.each(ctx, `SELECT COUNT(*), COALESCE(SUM(LENGTH(last_error) > 0 OR parked = 1), 0), COALESCE(SUM(parked), 0), MIN(due_ms) FROM jobs`+where,
		args, []any{&sums.All, &sums.Failed, &sums.Parked, timeColumn{&sums.FirstDue}}, func() {})
	return sums, err
}

// Pulse is what the daemons have noted of their progress.
type Pulse struct {
	// NewestQuery is zero if there is none.
	NewestQuery time.Time
	// Positions and Ends are by reader, and CaughtUp by feed.
	Positions map[string]int64
	Ends      map[string]LogEnd
	CaughtUp  map[string]time.Time
	// TaggerLease is when the last tagger's lease ends, and zero if there never was one.
	TaggerLease   time.Time
	UnsettledTags int64
}

// Pulse counts the tags and taggers of one cluster, or of all for an empty name.
func (r Reader) Pulse(ctx context.Context, cluster string) (Pulse, error) {
	pulse := Pulse{Positions: map[string]int64{}, Ends: map[string]LogEnd{}, CaughtUp: map[string]time.Time{}}
	var (
		name          string
		value         int64
		newest, lease sql.NullInt64
	)
	err := r.each(ctx, `SELECT name, n FROM counters WHERE name >= ? AND name < ? OR name >= ? AND name < ? OR name IN (?, ?)`,
		[]any{"position/", "position0", "end-seen/", "end0", caughtUpCounter + CatalogFeed, caughtUpCounter + WritesFeed}, []any{&name, &value}, func() {
			switch kind, of, _ := strings.Cut(name, "/"); kind + "/" {
			case caughtUpCounter:
				pulse.CaughtUp[of] = time.UnixMilli(value).UTC()
			case "position/":
				pulse.Positions[of] = value
			case "end/":
				pulse.Ends[of] = LogEnd{At: value, Seen: pulse.Ends[of].Seen}
			case "end-seen/":
				pulse.Ends[of] = LogEnd{At: pulse.Ends[of].At, Seen: time.UnixMilli(value).UTC()}
			}
		})
	if err != nil {
		return pulse, err
	}
	err = r.each(ctx, `SELECT (SELECT MAX(at_ms) FROM queries),
		(SELECT MAX(until_ms) FROM leases WHERE name IN (?, ?) OR ? AND name > ? AND name < ?),
		(SELECT COUNT(*) FROM tags WHERE state > ? AND (? OR cluster_name = ?))`,
		[]any{"tagger/", "tagger/" + cluster, cluster == "", "tagger/", "tagger0", int(Settled), cluster == "", cluster},
		[]any{&newest, &lease, &pulse.UnsettledTags}, func() {})
	if newest.Valid {
		pulse.NewestQuery = time.UnixMilli(newest.Int64).UTC()
	}
	if lease.Valid {
		pulse.TaggerLease = time.UnixMilli(lease.Int64).UTC()
	}
	return pulse, err
}
