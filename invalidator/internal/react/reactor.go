// Package react turns changes in the lake into evictions and unsettled tags.
//
// It needs only the store. An event just says where to look: the publisher then reads the catalog as
// it is by that time, so a late, repeated or reordered event leads to the same end.
package react

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/thermocline/thermocline/internal/changes"
	"github.com/thermocline/thermocline/internal/jobs"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/metastore"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/internal/tags"
)

const (
	catalogSource = "catalog"
	writesSource  = "writes"
	locateTimeout = 2 * time.Second
)

// Reactor follows the catalog's log and the writes that queries reported.
type Reactor struct {
	store   *store.Store
	catalog metastore.Catalog
	now     func() time.Time
	log     *slog.Logger

	events, unreadable, gaps *prometheus.CounterVec
	behind                   *prometheus.GaugeVec
}

// New registers the reactor's metrics.
func New(db *store.Store, catalog metastore.Catalog, now func() time.Time, metrics prometheus.Registerer, log *slog.Logger) *Reactor {
	bySource := []string{"source"}
	counter := func(name, help string) *prometheus.CounterVec {
		return promauto.With(metrics).NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, bySource)
	}
	return &Reactor{
		store: db, catalog: catalog, now: now, log: log,
		events:     counter("thermocline_invalidator_events_total", "Events applied."),
		unreadable: counter("thermocline_invalidator_unreadable_events_total", "Events that could not be read, and invalidated their table."),
		gaps:       counter("thermocline_invalidator_gaps_total", "Times that events may have been missed, so that every tag was checked."),
		behind: promauto.With(metrics).NewGaugeVec(prometheus.GaugeOpts{
			Name: "thermocline_invalidator_events_behind", Help: "Events still to be applied.",
		}, bySource),
	}
}

// FollowCatalog applies the catalog's new events.
func (r *Reactor) FollowCatalog(ctx context.Context) error {
	if err := tags.CheckCatalog(ctx, r.store.Reader, r.catalog.Address()); err != nil {
		return err
	}
	return r.follow(ctx, catalogSource, r.catalog, r.oldestTag)
}

// FollowWrites applies the newly reported writes.
func (r *Reactor) FollowWrites(ctx context.Context) error {
	return r.follow(ctx, writesSource, r.store.Log(store.ReportedWrites), nil)
}

// oldestTag starts a first run where the oldest tag was set, so that partitions added since are seen.
func (r *Reactor) oldestTag(ctx context.Context, newest int64) (int64, error) {
	all, err := r.store.Tags(ctx, "")
	for _, tag := range all {
		newest = min(newest, tag.SinceEvent)
	}
	return newest, err
}

func (r *Reactor) follow(ctx context.Context, name string, source changes.Source, begin func(context.Context, int64) (int64, error)) error {
	follower := changes.Follower{Store: r.store, Source: source, Reader: "invalidator/" + name, Begin: begin}
	for {
		batch, err := follower.Next(ctx)
		if err != nil {
			return err
		}
		if batch == nil {
			r.behind.WithLabelValues(name).Set(0)
			return nil
		}
		untagged, err := r.evictUntagged(ctx, batch.Events)
		if err != nil {
			return err
		}
		applied, err := follower.Commit(ctx, batch, func(tx *store.Tx) error {
			return newEdit(tx, r.now(), untagged).apply(ctx, batch, name == catalogSource)
		})
		if err != nil {
			return err
		}
		if applied {
			r.report(name, batch)
		}
	}
}

func (r *Reactor) report(source string, batch *changes.Batch) {
	if batch.Gap != "" {
		r.log.Info("checking every tag", "source", source, "because", batch.Gap)
		r.gaps.WithLabelValues(source).Inc()
	}
	for _, event := range batch.Events {
		if event.Unreadable != nil {
			r.log.Warn("cannot read an event, so its table is invalidated", "source", source, "event", event.ID, "error", event.Unreadable)
			r.unreadable.WithLabelValues(source).Inc()
		}
	}
	r.events.WithLabelValues(source).Add(float64(len(batch.Events)))
	r.behind.WithLabelValues(source).Set(float64(batch.Behind))
}

// evictUntagged returns the evictions for the caches that admit everything, if there are any.
func (r *Reactor) evictUntagged(ctx context.Context, events []lake.Event) (requests []jobs.Request, err error) {
	caches, err := r.store.Caches(ctx)
	if !slices.ContainsFunc(caches, func(cache store.Cache) bool { return cache.AdmitsAll }) {
		return nil, err
	}
	unlocated := map[lake.Table][]string{}
	for _, event := range events {
		for _, change := range event.Changes {
			switch partition := change.Partition; {
			case change.Kind == lake.Retagged || change.Kind == lake.Added:
			case change.Location != "":
				requests = append(requests, jobs.Request{Location: change.Location, Evict: true})
			case change.Kind == lake.Changed:
				unlocated[partition.Table] = append(unlocated[partition.Table], partition.Name)
			}
		}
	}
	// Such a cache still learns of the change from a listing, or within its max-age, so a catalog
	// that does not answer may not hold up the tagged partitions for long.
	ctx, cancel := context.WithTimeout(ctx, locateTimeout)
	defer cancel()
	for table, names := range unlocated {
		partitions, err := r.locate(ctx, table, names)
		if err != nil {
			r.log.Warn("cannot find where a changed table lies", "table", table.String(), "error", err)
		}
		for _, partition := range partitions {
			requests = append(requests, jobs.Request{Location: partition.Location, Evict: true})
		}
	}
	return requests, nil
}

func (r *Reactor) locate(ctx context.Context, table lake.Table, names []string) (_ map[string]metastore.Partition, err error) {
	if slices.Contains(names, lake.UnknownPartitions) {
		if names, err = r.catalog.PartitionNames(ctx, table); err != nil {
			return nil, err
		}
	}
	return r.catalog.Partitions(ctx, table, names)
}
