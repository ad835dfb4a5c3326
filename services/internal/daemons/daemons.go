// Package daemons runs any mix of the daemons in one process.
package daemons

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/sync/errgroup"

	"github.com/thermocline/thermocline/cachenode"
	"github.com/thermocline/thermocline/gateway"
	"github.com/thermocline/thermocline/internal/lakeview"
	"github.com/thermocline/thermocline/internal/metastore"
	"github.com/thermocline/thermocline/internal/nodeapi"
	"github.com/thermocline/thermocline/internal/retry"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/invalidator"
	"github.com/thermocline/thermocline/lineage"
	"github.com/thermocline/thermocline/metaproxy"
	"github.com/thermocline/thermocline/services/internal/admin"
	"github.com/thermocline/thermocline/services/internal/operate"
	"github.com/thermocline/thermocline/services/internal/sdnotify"
	"github.com/thermocline/thermocline/skipping"
	"github.com/thermocline/thermocline/tagger"
)

const (
	// retention is five weeks, enough to see a weekly pattern recur.
	retention     = 35 * 24 * time.Hour
	pruneInterval = time.Hour
)

// Process holds the daemons' own settings, nil for one that does not run, and what they share.
type Process struct {
	Lineage     *lineage.Config
	Tagger      *tagger.Config
	Invalidator *invalidator.Config
	Cache       *cachenode.Config
	Metaproxy   *metaproxy.Config
	Gateway     *gateway.Config

	// Store is nil when no daemon needs one.
	Store   *store.Store
	Catalog metastore.Catalog
	Admin   net.Listener
	Now     func() time.Time
	Log     *slog.Logger

	// All that follows may be left out.
	AdminOptions admin.Options
	// Link carries the calls to other daemons.
	Link *nodeapi.Link
	// SelfURL is where the process reaches Admin.
	SelfURL string
	// Storage gives a plan the sizes that the catalog lacks.
	Storage *lakeview.Storage
	// Finder answers which files may match a condition.
	Finder *skipping.Finder
	// Doctor tries the process's dependencies.
	Doctor  func(context.Context) []operate.Finding
	Version string
	// DrainDelay is how long the process is unready, but serves, after the end.
	DrainDelay time.Duration
	Systemd    *sdnotify.Notifier
	// Reloads runs beside the daemons.
	Reloads func(context.Context, prometheus.Registerer)

	// gateway is made before the admin address, whose routes ask it.
	gateway *gateway.Gateway
}

// Run works until the context ends or a daemon fails, which stops the others.
func (p Process) Run(signalled context.Context) error {
	server := admin.New()
	server.Options = p.AdminOptions
	promauto.With(server.Metrics).NewGauge(prometheus.GaugeOpts{
		Name: "thermocline_build_info", Help: "Always 1. The labels name the release.",
		ConstLabels: prometheus.Labels{"version": p.Version, "goversion": runtime.Version()},
	}).Set(1)
	var gatewayReady func()
	if p.Gateway != nil {
		c := *p.Gateway
		c.Store, c.Catalog, c.Storage, c.Now, c.Metrics, c.Log = p.Store, p.Catalog, p.Storage, p.Now, server.Metrics, p.Log.With("daemon", "gateway")
		c.Ready = func() { gatewayReady() }
		var err error
		if p.gateway, err = gateway.New(c); err != nil {
			return fmt.Errorf("gateway: %w", err)
		}
	}
	p.mount(server)
	ctx, stop := context.WithCancel(context.WithoutCancel(signalled))
	defer stop()
	group, ctx := errgroup.WithContext(ctx)
	migrate := sync.OnceValue(func() error { return p.migrate(ctx) })

	// The process itself counts as starting until all its daemons have been launched.
	var starting atomic.Int32
	starting.Add(1)
	started := func() {
		if starting.Add(-1) == 0 {
			p.Systemd.Ready()
		}
	}
	start := func(name string, needsStore bool, run func(log *slog.Logger, ready func()) error) {
		log, ready := p.Log.With("daemon", name), server.Await(name)
		starting.Add(1)
		group.Go(func() (err error) {
			if needsStore {
				err = migrate()
			}
			if err == nil {
				err = run(log, func() { ready(); log.Info("ready"); started() })
			}
			if err == nil || ctx.Err() != nil && errors.Is(err, context.Cause(ctx)) {
				return nil
			}
			return fmt.Errorf("%s: %w", name, err)
		})
	}

	if c := p.Lineage; c != nil {
		start("lineage", true, func(log *slog.Logger, ready func()) error {
			c.Store, c.Now, c.Admin, c.Metrics, c.Log, c.Ready = p.Store, p.Now, server.Mux, server.Metrics, log, ready
			return lineage.Run(ctx, *c)
		})
	}
	if c := p.Tagger; c != nil {
		start("tagger", true, func(log *slog.Logger, ready func()) error {
			c.Store, c.Catalog, c.Now, c.Metrics, c.Log = p.Store, p.Catalog, p.Now, server.Metrics, log
			ready()
			return tagger.Run(ctx, *c)
		})
	}
	if c := p.Invalidator; c != nil {
		start("invalidator", true, func(log *slog.Logger, ready func()) error {
			c.Store, c.Catalog, c.Now, c.Admin, c.Metrics, c.Log, c.Ready = p.Store, p.Catalog, p.Now, server.Mux, server.Metrics, log, ready
			c.Link = p.Link
			return invalidator.Run(ctx, *c)
		})
	}
	if c := p.Cache; c != nil {
		start("cache", false, func(log *slog.Logger, ready func()) error {
			c.Admin, c.Metrics, c.Log, c.Ready = server.Mux, server.Metrics, log, ready
			return cachenode.Run(ctx, *c)
		})
	}
	if c := p.Metaproxy; c != nil {
		// Engines must reach their metastore while the store is down, so this does not wait for it.
		start("metaproxy", false, func(log *slog.Logger, ready func()) error {
			c.Store, c.Now, c.Metrics, c.Log, c.Ready = p.Store, p.Now, server.Metrics, log, ready
			return metaproxy.Run(ctx, *c)
		})
	}
	if p.gateway != nil {
		start("gateway", false, func(_ *slog.Logger, ready func()) error {
			gatewayReady = ready
			return p.gateway.Run(ctx)
		})
	}
	if p.Lineage != nil || p.Tagger != nil || p.Invalidator != nil {
		group.Go(func() error {
			if migrate() == nil {
				retry.Every(ctx, p.Log, "prune the store", pruneInterval, p.prune)
			}
			return nil
		})
	}
	if p.Reloads != nil {
		group.Go(func() error { p.Reloads(ctx, server.Metrics); return nil })
	}
	p.Log.Info("listening", "admin", p.adminURL(), "version", p.Version)
	group.Go(func() error { return server.Serve(ctx, p.Admin, p.Log) })
	started()

	select {
	case <-signalled.Done():
	case <-ctx.Done():
	}
	server.Stopping()
	p.Systemd.Stopping()
	p.Log.Info("stopping", "drain_delay", p.DrainDelay)
	retry.Sleep(ctx, p.DrainDelay)
	stop()
	return group.Wait()
}

func (p Process) adminURL() string {
	if p.AdminOptions.TLS != nil {
		return "https://" + p.Admin.Addr().String()
	}
	return "http://" + p.Admin.Addr().String()
}

func (p Process) migrate(ctx context.Context) error {
	return retry.Until(ctx, p.Log, "open the store", func() error {
		err := p.Store.Migrate(ctx)
		if store.IsUnusable(err) {
			return retry.Permanent(err)
		}
		return err
	})
}

// prune goes by the earlier of the two clocks, so that a trial with --at loses nothing.
func (p Process) prune(ctx context.Context) error {
	now := time.Now()
	if p.Now().Before(now) {
		now = p.Now()
	}
	return p.Store.Prune(ctx, now.Add(-retention))
}
