package store

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/thermocline/thermocline/internal/lake"
)

const (
	vouchCounter = "vouch-revision"
	// WithdrawalsKept is how long VouchedSince reports that a vouch was withdrawn.
	WithdrawalsKept = time.Hour
)

// Listing is what the sweep keeps of a location's files.
type Listing struct {
	Location lake.Location
	// Fingerprint differs when a name, a size or a version does.
	Fingerprint int64
	// Began is when the origin was first asked.
	Began time.Time
}

// Listings returns the last listing of each of some locations, or of every one for nil.
func (r Reader) Listings(ctx context.Context, locations []lake.Location) (map[lake.Location]Listing, error) {
	var listing Listing
	listings := map[lake.Location]Listing{}
	read := func(where string, args []any) error {
		return r.each(ctx, `SELECT location, fingerprint, listed_ms FROM listings `+where, args,
			[]any{&listing.Location, &listing.Fingerprint, timeColumn{&listing.Began}}, func() { listings[listing.Location] = listing })
	}
	if locations == nil {
		return listings, read("", nil)
	}
	for chunk := range slices.Chunk(locations, statementRows) {
		if err := read(`WHERE location_key IN `+placeholders(len(chunk)), locationKeys(chunk)); err != nil {
			return nil, err
		}
	}
	return listings, nil
}

// PutListings adds or replaces listings.
func (tx *Tx) PutListings(ctx context.Context, listings []Listing) error {
	rows := make([][]any, len(listings))
	for i, l := range listings {
		rows[i] = []any{key(string(l.Location)), l.Location, l.Fingerprint, l.Began}
	}
	return tx.insert(ctx, `REPLACE INTO listings`, rows)
}

// ForgetListings deletes the listings of some locations, and withdraws all that was vouched for by them.
func (tx *Tx) ForgetListings(ctx context.Context, locations []lake.Location) error {
	if err := tx.LockJobs(ctx); err != nil {
		return err
	}
	for chunk := range slices.Chunk(locations, statementRows) {
		where, keys := `location_key IN `+placeholders(len(chunk)), locationKeys(chunk)
		if _, err := tx.exec(ctx, `DELETE FROM listings WHERE `+where, keys...); err != nil {
			return err
		}
		if err := tx.withdrawVouches(ctx, where, keys...); err != nil {
			return err
		}
	}
	return nil
}

func (tx *Tx) withdrawVouches(ctx context.Context, where string, args ...any) error {
	revision, err := tx.add(ctx, vouchCounter, 1)
	if err == nil {
		_, err = tx.exec(ctx, `UPDATE vouches SET is_cleared = -1, at_ms = ?, revision = ? WHERE `+where, append([]any{time.Now(), revision}, args...)...)
	}
	return err
}

// PruneWithdrawals deletes those that are older than WithdrawalsKept.
func (tx *Tx) PruneWithdrawals(ctx context.Context, now time.Time) error {
	if err := tx.LockJobs(ctx); err != nil {
		return err
	}
	_, err := tx.exec(ctx, `DELETE FROM vouches WHERE is_cleared = -1 AND at_ms < ?`, now.Add(-WithdrawalsKept))
	return err
}

// LockJobs keeps other transactions from changing tags, jobs and listings until this one ends. Unlike
// LockTags it leaves the tags' revision alone, so nobody reads them again.
func (tx *Tx) LockJobs(ctx context.Context) error {
	_, err := tx.add(ctx, revisionCounter, 0)
	return err
}

// Vouch records that the origin still matched a location's stored listing at a time. That says nothing
// of what a cache took in before the listing was first stored. So for a cache that has not been vouched
// for since then, the job given is queued as an eviction, and the time counts once that is done.
func (tx *Tx) Vouch(ctx context.Context, cache Cache, job Job, at time.Time) error {
	if err := tx.LockJobs(ctx); err != nil {
		return err
	}
	revision, err := tx.add(ctx, vouchCounter, 1)
	if err != nil {
		return err
	}
	locationKey := key(string(job.Location))
	known, err := tx.exec(ctx, `UPDATE vouches SET at_ms = ?, revision = ?, cluster_name = ? WHERE location_key = ? AND cache_name = ? AND is_cleared >= 0`,
		at, revision, cache.Cluster, locationKey, cache.Name)
	if err != nil || known > 0 {
		return err
	}
	job.Evict, job.Refresh = true, false
	if err := tx.PutJobs(ctx, cache.Name, []Job{job}); err != nil {
		return err
	}
	return tx.insert(ctx, `REPLACE INTO vouches`, [][]any{{locationKey, cache.Name, cache.Cluster, job.Location, at, false, revision}})
}

// noteCleared lets the vouches count whose evictions are no longer owed. Where the cache has lost its
// mount meanwhile, the eviction did nothing, and the vouch must begin again.
func (tx *Tx) noteCleared(ctx context.Context, cache string, locations []lake.Location) error {
	row, err := tx.Cache(ctx, cache)
	if err != nil {
		return err
	}
	for _, location := range locations {
		if !row.Mounted(location) {
			if err := tx.withdrawVouches(ctx, `location_key = ? AND cache_name = ?`, key(string(location)), cache); err != nil {
				return err
			}
		}
	}
	revision, err := tx.add(ctx, vouchCounter, 1)
	for chunk := range slices.Chunk(locations, statementRows) {
		if err == nil {
			_, err = tx.exec(ctx, `UPDATE vouches SET is_cleared = 1, revision = ? WHERE cache_name = ? AND is_cleared = 0 AND location_key IN `+placeholders(len(chunk))+
				` AND NOT EXISTS (SELECT 1 FROM jobs WHERE jobs.cache_name = vouches.cache_name AND jobs.location_key = vouches.location_key AND must_evict = 1)`,
				append([]any{revision, cache}, locationKeys(chunk)...)...)
		}
	}
	return err
}

// Vouched returns, for each location, the latest time at which the cluster's Alluxio copy is known to
// have equalled the origin. A change since then shows in PendingEvictions once it is known.
func (r Reader) Vouched(ctx context.Context, cluster string) (map[lake.Location]time.Time, error) {
	vouched, _, err := r.VouchedSince(ctx, cluster, 0)
	maps.DeleteFunc(vouched, func(_ lake.Location, at time.Time) bool { return at.IsZero() })
	return vouched, err
}

// VouchedSince returns the part of Vouched that is new since a revision, and the revision to pass
// next. A zero time withdraws an earlier one. Start with revision zero, and again after a pause of
// WithdrawalsKept. When nothing is new, it reads one row.
func (r Reader) VouchedSince(ctx context.Context, cluster string, revision int64) (vouched map[lake.Location]time.Time, next int64, err error) {
	if next, _, err = r.counter(ctx, vouchCounter); err != nil {
		return nil, revision, err
	}
	vouched = map[lake.Location]time.Time{}
	if next == revision {
		return vouched, next, nil
	}
	if next < revision { // the store has been replaced
		revision = 0
	}
	var (
		location lake.Location
		at       time.Time
		counts   bool
	)
	err = r.each(ctx, `SELECT location, at_ms, is_cleared = 1 FROM vouches WHERE cluster_name IN (?, ?) AND revision > ?`,
		[]any{cluster, "", revision}, []any{&location, timeColumn{&at}, &counts}, func() {
			if vouched[location] = at; !counts {
				vouched[location] = time.Time{}
			}
		})
	if err != nil {
		return nil, revision, err
	}
	return vouched, next, nil
}

func locationKeys(locations []lake.Location) []any {
	keys := make([]any, len(locations))
	for i, location := range locations {
		keys[i] = key(string(location))
	}
	return keys
}
