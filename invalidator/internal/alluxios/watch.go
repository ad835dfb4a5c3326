package alluxios

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/thermocline/thermocline/internal/alluxio"
	"github.com/thermocline/thermocline/internal/store"
)

// measuredLocations bounds the listings that one measurement costs the master.
const measuredLocations = 32

// watch follows one Alluxio.
type watch struct {
	name    string
	target  alluxio.Target
	client  *alluxio.Client
	store   *store.Store
	metrics *metrics
	log     *slog.Logger

	// warned are the last probe's warnings, which are not logged again.
	warned []string
	failed bool
}

// probe leaves the row of an unhealthy Alluxio to grow old, so that its jobs are kept.
func (w *watch) probe(ctx context.Context) error {
	state, err := w.client.Probe(ctx)
	w.metrics.show(w.target.Cluster, state)
	if err != nil {
		w.failed = true
		return err
	}
	for _, warning := range state.Warnings {
		if !slices.Contains(w.warned, warning) {
			w.log.Warn(warning)
		}
	}
	w.warned = state.Warnings

	row := store.Cache{
		Name: w.name, Kind: store.AlluxioCache, Cluster: w.target.Cluster, Boot: state.Boot, URL: string(w.target.Address),
		CapacityBytes: state.CapacityBytes, UsedBytes: state.UsedBytes, Seen: time.Now(), Endpoint: state.Proxies[0], Mounts: state.Mounts,
	}
	var isNew bool
	err = w.store.Update(ctx, func(tx *store.Tx) error {
		known, err := tx.Cache(ctx, w.name)
		if err != nil {
			return err
		}
		if isNew = known.Boot != row.Boot || !slices.Equal(known.Mounts, row.Mounts); isNew {
			if err := queueLoads(ctx, tx, known, row); err != nil {
				return err
			}
		}
		if isNew || w.failed {
			if err := tx.HastenJobs(ctx, w.name); err != nil {
				return err
			}
		}
		return tx.PutCache(ctx, row)
	})
	if w.failed = err != nil; isNew && err == nil {
		w.log.Info("an Alluxio has started or changed", "version", state.Version, "mounts", state.Mounts)
	}
	return err
}

// queueLoads loads every tag again after a restart. Where the row did not offer a location before,
// its evictions were skipped, so it is evicted first.
func queueLoads(ctx context.Context, tx *store.Tx, known, row store.Cache) error {
	// Under the lock, a tag settles either before this read, or after the row is there.
	if err := tx.LockTags(ctx); err != nil {
		return err
	}
	tags, err := tx.Tags(ctx, row.Cluster)
	if err != nil {
		return err
	}
	var jobs []store.Job
	for _, tag := range tags {
		before, _ := alluxio.Address(known.Mounts, tag.Location)
		now, err := alluxio.Address(row.Mounts, tag.Location)
		if err == nil && tag.Preload && tag.State != store.ToRemove && (now != before || known.Boot != row.Boot) {
			jobs = append(jobs, store.Job{Location: tag.Location, Evict: now != before, Load: true, Priority: tag.Priority})
		}
	}
	return tx.PutJobs(ctx, row.Name, jobs)
}

// measure shows when Alluxio has pushed out what was loaded. It reloads nothing, which would push out more.
func (w *watch) measure(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, measureInterval)
	defer cancel()
	row, err := w.store.Cache(ctx, w.name)
	if err != nil || time.Since(row.Seen) > measureInterval {
		return err
	}
	tags, err := w.store.Tags(ctx, w.target.Cluster)
	if err != nil {
		return err
	}
	tags = slices.DeleteFunc(tags, func(tag store.Tag) bool {
		_, err := alluxio.Address(row.Mounts, tag.Location)
		return err != nil || !tag.Preload || tag.State == store.ToRemove
	})
	rand.Shuffle(len(tags), func(i, j int) { tags[i], tags[j] = tags[j], tags[i] })
	tags = tags[:min(len(tags), measuredLocations)]
	var sum float64
	for _, tag := range tags {
		share, err := w.client.Cached(ctx, tag.Location)
		if err != nil {
			return err
		}
		if share.Files > 0 { // Otherwise Alluxio does not know the location.
			sum += share.Ratio()
		}
	}
	if len(tags) == 0 {
		w.metrics.cached.DeleteLabelValues(w.target.Cluster)
	} else {
		w.metrics.cached.WithLabelValues(w.target.Cluster).Set(sum / float64(len(tags)))
	}
	return nil
}
