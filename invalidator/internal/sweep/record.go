package sweep

import (
	"context"
	"slices"
	"time"

	"github.com/thermocline/thermocline/internal/alluxio"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/store"
)

const (
	listingsPerCommit = 100
	// maxFeedLag is the nodes' default max-age.
	maxFeedLag = 30 * time.Second
)

// The results of listings, as the metric spells them.
const (
	first   = "first"
	same    = "same"
	changed = "changed"
)

// record stores listings together with what follows from them, so a kill loses no change.
func (s *sweep) record(ctx context.Context, results []result) error {
	var verdicts map[lake.Location]string
	err := s.Store.Update(ctx, func(tx *store.Tx) error {
		if err := tx.LockJobs(ctx); err != nil {
			return err
		}
		tags, err := tagsAt(ctx, tx, results)
		if err != nil {
			return err
		}
		if verdicts, err = compare(ctx, tx, results, tags); err != nil {
			return err
		}
		return s.vouch(ctx, tx, results, tags, verdicts)
	})
	if err != nil {
		return err
	}
	for location, verdict := range verdicts {
		s.listings.WithLabelValues(verdict).Inc()
		if verdict == changed {
			s.Log.Info("the sweep found a change", "location", location)
		}
	}
	return nil
}

// tagsAt reads the tags afresh, since one may have gone or moved during its listing.
func tagsAt(ctx context.Context, tx *store.Tx, results []result) (map[lake.Location][]store.Tag, error) {
	var partitions []lake.Partition
	for _, r := range results {
		partitions = append(partitions, r.partitions...)
	}
	slices.SortFunc(partitions, lake.Partition.Compare)
	tags, err := tx.PartitionTags(ctx, slices.Compact(partitions))
	byLocation := map[lake.Location][]store.Tag{}
	for _, tag := range tags {
		if isSwept(tag) {
			byLocation[tag.Location] = append(byLocation[tag.Location], tag)
		}
	}
	return byLocation, err
}

// compare stores the listings and logs those that differ. It gives no verdict on one that is not wanted
// any more, or that a later listing has overtaken.
func compare(ctx context.Context, tx *store.Tx, results []result, tags map[lake.Location][]store.Tag) (map[lake.Location]string, error) {
	locations := make([]lake.Location, len(results))
	for i, r := range results {
		locations[i] = r.Location
	}
	stored, err := tx.Listings(ctx, locations)
	if err != nil {
		return nil, err
	}
	var (
		verdicts = map[lake.Location]string{}
		listings []store.Listing
		differ   []lake.Location
		changes  []lake.Change
	)
	for _, r := range results {
		last, known := stored[r.Location]
		switch {
		case len(tags[r.Location]) == 0 || r.Began.Before(last.Began):
			continue
		case !known:
			verdicts[r.Location] = first
		case last.Fingerprint == r.Fingerprint:
			verdicts[r.Location] = same
		default:
			verdicts[r.Location], differ = changed, append(differ, r.Location)
			for _, partition := range r.partitions {
				changes = append(changes, lake.Change{Kind: lake.Changed, Partition: partition, Location: r.Location})
			}
		}
		listings = append(listings, r.Listing)
	}
	if err := tx.ForgetListings(ctx, differ); err != nil {
		return nil, err
	}
	if err := tx.PutListings(ctx, listings); err != nil {
		return nil, err
	}
	return verdicts, tx.AppendChanges(ctx, store.ReportedWrites, changes)
}

// vouch rests on this. An Alluxio is emptied of a location after a listing is first stored, so all that
// it holds there, by a load or by a read, was taken in later. While listings stay the same, the origin
// has not changed since before that, and the copy equals it.
func (s *sweep) vouch(ctx context.Context, tx *store.Tx, results []result, tags map[lake.Location][]store.Tag, verdicts map[lake.Location]string) error {
	alluxios, err := alluxiosIn(ctx, tx.Reader)
	if err != nil || len(alluxios) == 0 {
		return err
	}
	// While a feed lags, the location itself may no longer be the partition's.
	caughtUp, err := tx.CaughtUp(ctx)
	if err != nil || time.Since(caughtUp) > maxFeedLag {
		return err
	}
	for _, r := range results {
		// Storage that this process cannot see may well look empty.
		if verdicts[r.Location] == "" || r.files == 0 {
			continue
		}
		for _, cache := range alluxios {
			at := slices.IndexFunc(tags[r.Location], func(tag store.Tag) bool { return serves(cache, tag) })
			if at < 0 {
				continue
			}
			if r.unnamable != "" {
				if verdicts[r.Location] != same {
					s.Log.Warn("a location is not read from Alluxio, which would hide one of its files", "cache", cache.Name, "location", r.Location, "file", r.unnamable)
				}
				continue
			}
			reload := store.Job{Location: r.Location, Load: true, Priority: tags[r.Location][at].Priority}
			if err := tx.Vouch(ctx, cache, reload, r.Began); err != nil {
				return err
			}
		}
	}
	return nil
}

func alluxiosIn(ctx context.Context, db store.Reader) ([]store.Cache, error) {
	caches, err := db.Caches(ctx)
	return slices.DeleteFunc(caches, func(cache store.Cache) bool { return cache.Kind != store.AlluxioCache }), err
}

// serves asks for an address, since an eviction elsewhere succeeds with nothing done.
func serves(cache store.Cache, tag store.Tag) bool {
	_, err := alluxio.Address(cache.Mounts, tag.Location)
	return err == nil && (cache.Cluster == "" || cache.Cluster == tag.Cluster)
}
