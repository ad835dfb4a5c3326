package metaproxy

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/sync/errgroup"

	"github.com/thermocline/thermocline/internal/metastore"
	"github.com/thermocline/thermocline/internal/metastore/transport"
	"github.com/thermocline/thermocline/internal/retry"
	"github.com/thermocline/thermocline/metaproxy/internal/feed"
	"github.com/thermocline/thermocline/metaproxy/internal/message"
	"github.com/thermocline/thermocline/metaproxy/internal/relay"
	"github.com/thermocline/thermocline/metaproxy/internal/replies"
	"github.com/thermocline/thermocline/metaproxy/internal/routes"
)

// Run serves until the context ends, and then finishes the calls under way.
func Run(ctx context.Context, config Config) error {
	for _, listener := range config.Listeners {
		defer func() { _ = listener.Close() }()
	}
	if err := config.Check(); err != nil {
		return err
	}
	if config.Store == nil && len(config.Readable) > 0 {
		return errors.New("a metastore proxy that rewrites needs the store")
	}
	if config.Now == nil {
		config.Now = time.Now
	}
	config.Log = cmp.Or(config.Log, slog.New(slog.DiscardHandler))
	dialer, err := transport.NewDialer(config.Metastore, config.Options.Transport)
	if err != nil {
		return err
	}
	catalog, err := metastore.Open(config.Metastore, nil, config.Options)
	if err != nil {
		return err
	}
	defer func() { _ = catalog.Close() }()
	changes := feed.New(catalog)
	kept, err := replies.New(config.ReplyBytes, config.ReplyAge, changes.Current)
	if err != nil {
		return err
	}
	defer kept.Close()
	changes.Replies = kept
	metrics := promauto.With(config.Metrics)
	server := relay.New(relay.Options{
		Dialer: dialer, Framed: config.Options.Transport.Framed, Mounts: config.Mounts, Replies: kept, Feed: changes,
		TLS: config.TLS, Limits: message.NewLimits(config.MaxMessageBytes), MaxConnections: config.MaxConnections,
		IdleTimeout: config.IdleTimeout, CallTimeout: cmp.Or(config.Options.Transport.CallTimeout, time.Minute),
		Metrics: relay.NewMetrics(metrics), Log: config.Log,
	})
	defer server.Close()
	observe(metrics, changes, kept)

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		retry.Every(ctx, config.Log, "read the notification log", feed.Interval, changes.Poll)
		return nil
	})
	bypasses := config.watchSwitches(ctx, group)
	routers := config.route(ctx, group, changes, bypasses, metrics)
	group.Go(func() error { config.followReloads(ctx, routers); return nil })
	for _, listener := range config.Listeners {
		config.Log.Info("taking metastore calls", "address", listener.Addr(), "cluster", listener.Cluster, "rewrites", routers[listener.Cluster] != nil)
		group.Go(func() error {
			return server.Serve(ctx, listener.Listener, routers[listener.Cluster], bypasses(listener.Cluster))
		})
	}
	if config.Ready != nil {
		config.Ready()
	}
	return group.Wait()
}

// route starts a router for each cluster that has something readable.
func (c Config) route(ctx context.Context, group *errgroup.Group, changes *feed.Feed, bypasses bypasses, metrics promauto.Factory) map[string]*routes.Router {
	outcomes := metrics.NewCounterVec(prometheus.CounterOpts{
		Name: "thermocline_metaproxy_locations_total", Help: "Tagged locations in replies: rewritten, or else why not.",
	}, []string{"cluster", "outcome"})
	var (
		migrating sync.Mutex
		migrated  bool
	)
	migrate := func() (err error) {
		migrating.Lock()
		defer migrating.Unlock()
		if !migrated {
			err = c.Store.Migrate(ctx)
			migrated = err == nil
		}
		return err
	}
	routers := map[string]*routes.Router{}
	for cluster, readable := range c.Readable {
		labels := prometheus.Labels{"cluster": cluster}
		client := &http.Client{
			Transport:     &http.Transport{TLSClientConfig: &tls.Config{RootCAs: c.CacheAuthorities}, IdleConnTimeout: time.Minute},
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		}
		router := routes.New(routes.Options{
			Cluster: cluster, Readable: readable, Mounts: c.Mounts, VouchAge: c.VouchAge, Store: c.Store, ChangedSince: changes.ChangedSince,
			Bypasses: bypasses(cluster), Client: client, Now: c.Now, Outcomes: outcomes.MustCurryWith(labels), Log: c.Log.With("cluster", cluster),
		})
		routers[cluster] = router
		metrics.NewGaugeFunc(prometheus.GaugeOpts{
			Name: "thermocline_metaproxy_mounts_up", Help: "The cluster's mounts whose caches answered when last asked.", ConstLabels: labels,
		}, func() float64 { return float64(router.Up()) })
		group.Go(func() error {
			defer client.CloseIdleConnections()
			defer router.Wait()
			retry.Every(ctx, router.Log, "read the caches' state", routes.Interval, func(ctx context.Context) error {
				if err := migrate(); err != nil {
					return err
				}
				return router.Refresh(ctx)
			})
			return nil
		})
	}
	return routers
}

func (c Config) followReloads(ctx context.Context, routers map[string]*routes.Router) {
	for ctx.Err() == nil {
		changed := c.ReloadedReadable.Changed()
		for cluster, router := range routers {
			router.SetReadable(c.ReloadedReadable.Or(c.Readable)[cluster])
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

func observe(metrics promauto.Factory, changes *feed.Feed, kept *replies.Cache) {
	gauge := func(name, help string, value func() float64) {
		metrics.NewGaugeFunc(prometheus.GaugeOpts{Name: "thermocline_metaproxy_" + name, Help: help}, value)
	}
	started := time.Now()
	gauge("feed_lag_seconds", "Time since the notification log was last read to its end.",
		func() float64 { return min(changes.Lag(), time.Since(started)).Seconds() })
	gauge("reply_cache_bytes", "Size of the replies that are kept.", func() float64 { return float64(kept.Bytes()) })
	gauge("reply_cache_on", "1 while replies are served from memory.", func() float64 {
		if kept.On() {
			return 1
		}
		return 0
	})
}
