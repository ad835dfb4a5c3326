// Package react turns changes in the lake into evictions and unsettled tags.
//
// It needs only the store. An event just says where to look: the publisher then reads the catalog as
// it is by that time, so a late, repeated or reordered event leads to the same end.
package react

import (
	"context"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/thermocline/thermocline/internal/changes"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/metastore"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/internal/tags"
)

const (
	// idleNotes is how often an idle feed records that it is caught up.
	idleNotes = time.Second
	// recent is how old a look at the log's end may be for a repair to rest on it.
	recent = time.Second
)

// Reactor follows the catalog's log and the writes that queries reported, each on one goroutine.
type Reactor struct {
	store    *store.Store
	catalog  metastore.Catalog
	repairer *tags.Repairer
	now      func() time.Time
	log      *slog.Logger

	catalogFeed, writesFeed *feed
	// catalogName is asked for when an event first names one.
	catalogName string
}

// feed is one of the two logs.
type feed struct {
	changes.Follower
	name string
	// noted is the last caughtUp that went into the store.
	noted    time.Time
	caughtUp atomic.Pointer[time.Time]

	events, late, unreadable, gaps prometheus.Counter
	behind                         prometheus.Gauge
}

// New registers the reactor's metrics.
func New(db *store.Store, catalog metastore.Catalog, now func() time.Time, metrics prometheus.Registerer, log *slog.Logger) *Reactor {
	r := &Reactor{
		store: db, catalog: catalog, repairer: tags.NewRepairer(db, catalog, now, metrics, log), now: now, log: log,
		catalogFeed: newFeed(db, store.CatalogFeed, catalog, metrics), writesFeed: newFeed(db, store.WritesFeed, db.Log(store.ReportedWrites), metrics),
	}
	// A first run starts where the oldest tag was set, so that partitions added since are seen.
	r.catalogFeed.Begin = db.OldestTagEvent
	return r
}

func newFeed(db *store.Store, name string, source changes.Source, metrics prometheus.Registerer) *feed {
	factory, labels := promauto.With(metrics), prometheus.Labels{"source": name}
	counter := func(name, help string) prometheus.Counter {
		return factory.NewCounter(prometheus.CounterOpts{Name: name, Help: help, ConstLabels: labels})
	}
	f := &feed{
		Follower: changes.Follower{Store: db, Source: source, Reader: "invalidator/" + name}, name: name,
		events:     counter("thermocline_invalidator_events_total", "Events applied."),
		late:       counter("thermocline_invalidator_late_events_total", "Events that appeared under an id already passed."),
		unreadable: counter("thermocline_invalidator_unreadable_events_total", "Events that could not be read, and invalidated their table."),
		gaps:       counter("thermocline_invalidator_gaps_total", "Times that events may have been missed, so that a reconciliation was asked for."),
		behind:     factory.NewGauge(prometheus.GaugeOpts{Name: "thermocline_invalidator_events_behind", Help: "Events still to be applied.", ConstLabels: labels}),
	}
	f.caughtUp.Store(new(time.Now()))
	factory.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "thermocline_invalidator_lag_seconds", Help: "Time since all events were last known to be applied, or else since the start.", ConstLabels: labels,
	}, func() float64 { return time.Since(*f.caughtUp.Load()).Seconds() })
	return f
}

// FollowCatalog applies the catalog's new events, and repairs what they show that our writes undid.
func (r *Reactor) FollowCatalog(ctx context.Context) (err error) {
	if err := tags.CheckCatalog(ctx, r.store.Reader, r.catalog.Address()); err != nil {
		return err
	}
	for more := true; more && err == nil; {
		if err = r.follow(ctx, r.catalogFeed); err == nil {
			more, err = r.repairer.Step(ctx)
		}
	}
	return err
}

// FollowWrites applies the newly reported writes.
func (r *Reactor) FollowWrites(ctx context.Context) error { return r.follow(ctx, r.writesFeed) }

// follow returns once it has applied all that there was a moment ago.
func (r *Reactor) follow(ctx context.Context, f *feed) error {
	for {
		start := time.Now()
		batch, err := f.Next(ctx)
		if err != nil {
			return err
		}
		if batch == nil {
			return f.idle(ctx, start)
		}
		applied, err := r.apply(ctx, f, batch)
		if err != nil {
			return err
		}
		if applied {
			if r.report(f, batch); batch.Behind == 0 {
				f.noted = batch.AsOf
				if f.caughtUp.Store(&batch.AsOf); time.Since(batch.AsOf) < recent {
					return nil
				}
			}
		}
	}
}

func (f *feed) idle(ctx context.Context, asOf time.Time) error {
	f.behind.Set(0)
	f.caughtUp.Store(&asOf)
	if asOf.Sub(f.noted) < idleNotes {
		return nil
	}
	f.noted = asOf
	return f.Store.Update(ctx, func(tx *store.Tx) error { return tx.NoteCaughtUp(ctx, f.name, asOf) })
}

func (r *Reactor) apply(ctx context.Context, f *feed, batch *changes.Batch) (applied bool, err error) {
	for i, event := range batch.Events {
		if ours, err := r.isOurs(ctx, event); err != nil {
			return false, err
		} else if !ours {
			batch.Events[i].Changes, batch.Events[i].Transactions.Writing, batch.Events[i].Unreadable = nil, nil, nil
		} else if event.Unreadable != nil && event.Table.Database == "" && batch.Gap == "" {
			batch.Gap = fmt.Sprintf("event %d cannot be read, and names no table", event.ID)
		}
	}
	untagged, err := r.evictUntagged(ctx, batch.Events)
	if err != nil {
		return false, err
	}
	return f.Commit(ctx, batch, func(tx *store.Tx) error {
		if err := newEdit(tx, r.now(), untagged).apply(ctx, batch, f == r.catalogFeed); err != nil || batch.Behind > 0 {
			return err
		}
		return tx.NoteCaughtUp(ctx, f.name, batch.AsOf)
	})
}

// isOurs is false for an event of another catalog within the same metastore.
func (r *Reactor) isOurs(ctx context.Context, event lake.Event) (_ bool, err error) {
	hive, isHive := r.catalog.(metastore.Hive)
	if !isHive || event.Catalog == "" {
		return true, nil
	}
	if r.catalogName == "" {
		name, err := hive.CatalogName(ctx)
		if err != nil {
			return false, err
		}
		r.catalogName = name
	}
	return event.Catalog == r.catalogName, nil
}

func (r *Reactor) report(f *feed, batch *changes.Batch) {
	if batch.Gap != "" {
		r.log.Info("changes may have been missed", "source", f.name, "because", batch.Gap)
		f.gaps.Inc()
	}
	for _, event := range batch.Events {
		if event.Unreadable != nil {
			r.log.Warn("cannot read an event, so its table is invalidated", "source", f.name, "event", event.ID, "error", event.Unreadable)
			f.unreadable.Inc()
		}
	}
	f.events.Add(float64(len(batch.Events)))
	f.late.Add(float64(batch.Late))
	f.behind.Set(float64(batch.Behind))
}
