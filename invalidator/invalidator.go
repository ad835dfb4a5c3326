// Package invalidator keeps tags and caches right as the lake changes. It turns changes into jobs,
// runs the jobs, looks for the changes that nobody reports, gives the cache nodes their hot
// sets, and stores their traffic.
package invalidator

import (
	"context"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/thermocline/thermocline/internal/alluxio"
	"github.com/thermocline/thermocline/internal/jobs"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/metastore"
	"github.com/thermocline/thermocline/internal/nodeapi"
	"github.com/thermocline/thermocline/internal/origin"
	"github.com/thermocline/thermocline/internal/retry"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/internal/switches"
	"github.com/thermocline/thermocline/internal/tags"
	"github.com/thermocline/thermocline/invalidator/internal/alluxios"
	"github.com/thermocline/thermocline/invalidator/internal/locate"
	"github.com/thermocline/thermocline/invalidator/internal/meter"
	"github.com/thermocline/thermocline/invalidator/internal/react"
	"github.com/thermocline/thermocline/invalidator/internal/reconcile"
	"github.com/thermocline/thermocline/invalidator/internal/registry"
	"github.com/thermocline/thermocline/invalidator/internal/sweep"
	"github.com/thermocline/thermocline/invalidator/internal/timelines"
)

const (
	followInterval  = 100 * time.Millisecond
	publishInterval = 100 * time.Millisecond
	forgetInterval  = time.Hour
)

// Config is what an invalidator needs.
type Config struct {
	Store   *store.Store
	Catalog metastore.Catalog
	Alluxio []alluxio.Target
	// Storage says how the lake's files are reached.
	Storage origin.Options
	// SweepPeriod is the time between two listings of a tagged location, and zero for no sweep.
	SweepPeriod time.Duration
	// SweepPace bounds the pages that the sweep lists in a second.
	SweepPace float64
	// TimelinePeriod is the time between two looks at a tagged Hudi table's timeline, and zero for none.
	TimelinePeriod time.Duration
	// ReconcilePeriod is zero to reconcile only when events may have been missed.
	ReconcilePeriod time.Duration
	// Link carries the calls to the nodes. It may be nil.
	Link *nodeapi.Link
	// Admin is where the nodes report.
	Admin   *http.ServeMux
	Now     func() time.Time
	Metrics prometheus.Registerer
	Log     *slog.Logger
	// Ready is called once nodes can report.
	Ready func()
}

type controller struct {
	*registry.Registry
	*meter.Meter
	trust *trust
}

func (c controller) Report(ctx context.Context, report nodeapi.Report) (nodeapi.HotSet, error) {
	if err := c.trust.learn(ctx, report); err != nil {
		return nodeapi.HotSet{}, err
	}
	return c.Registry.Report(ctx, report)
}

// Run works until the context ends. Its parts meet only in the store, so a metastore that hangs
// delays no eviction that a query event asks for.
func Run(ctx context.Context, config Config) error {
	nodes := registry.New(config.Store, config.Log)
	locator := locate.New(config.Store, config.Catalog, config.Log)
	traffic := meter.New(config.Store, locator, config.Now, config.Metrics)
	trusted, link := &trust{store: config.Store}, config.Link.OnlyFor(config.Store.IsAuthenticatedURL)
	nodeapi.HandleController(config.Admin, controller{nodes, traffic, trusted})
	nodeapi.HandleSwitcher(config.Admin, &switches.Herald{Store: config.Store})
	reactor := react.New(config.Store, config.Catalog, config.Now, config.Metrics, config.Log)
	publisher := &tags.Publisher{Store: config.Store, Catalog: config.Catalog, Now: config.Now, Log: config.Log}
	keeper := alluxios.New(config.Alluxio, config.Store, config.Metrics, config.Log)
	runner := &jobs.Runner{
		Store: config.Store, Metrics: config.Metrics, Log: config.Log,
		Connect: func(cache store.Cache) nodeapi.Node {
			if cache.Kind == store.AlluxioCache {
				return keeper.Connect(cache)
			}
			return nodeapi.Client{URL: cache.URL, Link: link}
		},
	}

	var parts sync.WaitGroup
	every := func(action string, interval time.Duration, step func(context.Context) error) {
		parts.Go(func() { retry.Every(ctx, config.Log, action, interval, step) })
	}
	every("follow the catalog", followInterval, reactor.FollowCatalog)
	every("follow the reported writes", followInterval, reactor.FollowWrites)
	every("publish tags", publishInterval, func(ctx context.Context) error {
		_, err := publisher.Pass(ctx)
		return err
	})
	every("forget silent caches", forgetInterval, nodes.ForgetSilent)
	every("forget the URLs of silent caches", forgetInterval, trusted.age)
	parts.Go(func() { runner.Run(ctx) })
	parts.Go(func() { keeper.Run(ctx) })
	parts.Go(func() { locator.Run(ctx) })
	parts.Go(func() {
		switches.Board{Store: config.Store, Catalog: config.Catalog, Now: config.Now, Log: config.Log}.Keep(ctx, config.Metrics)
	})
	parts.Go(func() { traffic.Run(ctx) })
	parts.Go(func() {
		reconcile.Run(ctx, reconcile.Config{
			Store: config.Store, Catalog: config.Catalog, Period: config.ReconcilePeriod, Now: config.Now, Metrics: config.Metrics, Log: config.Log,
		})
	})
	if config.SweepPeriod > 0 {
		parts.Go(func() {
			sweep.Run(ctx, sweep.Config{
				Store: config.Store, Period: config.SweepPeriod, Pace: config.SweepPace, Metrics: config.Metrics, Log: config.Log,
				Open: func(ctx context.Context, root lake.Location) (origin.Lister, error) {
					return origin.Open(ctx, string(root)+"/", config.Storage)
				},
			})
		})
	}
	if config.TimelinePeriod > 0 {
		parts.Go(func() {
			timelines.Run(ctx, timelines.Config{
				Store: config.Store, Period: config.TimelinePeriod, Metrics: config.Metrics, Log: config.Log,
				Open: func(ctx context.Context, root lake.Location) (origin.Origin, error) {
					return origin.Open(ctx, string(root)+"/", config.Storage)
				},
			})
		})
	}
	config.Ready()
	parts.Wait()
	return nil
}
