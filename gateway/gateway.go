package gateway

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/klauspost/compress/gzhttp"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/sync/errgroup"

	"github.com/thermocline/thermocline/gateway/internal/fleet"
	"github.com/thermocline/thermocline/gateway/internal/front"
	"github.com/thermocline/thermocline/gateway/internal/guards"
	"github.com/thermocline/thermocline/gateway/internal/records"
	"github.com/thermocline/thermocline/gateway/internal/routing"
	"github.com/thermocline/thermocline/gateway/internal/shared"
	"github.com/thermocline/thermocline/internal/httpserve"
	"github.com/thermocline/thermocline/internal/retry"
)

const (
	// maxHeaderBytes leaves room for prepared statements, which travel in headers.
	maxHeaderBytes = 4 << 20
	// idleTimeout is above that of the usual load balancers, so that they close first.
	idleTimeout = 11 * time.Minute
	// A query is taken to have left this gateway after two of a coordinator's longest waits.
	activeWithin = 2 * time.Second
)

// Gateway is safe for concurrent use.
type Gateway struct {
	config    Config
	transport *http.Transport
	// redis is nil for a gateway that runs alone.
	redis  *shared.Redis
	fleet  *fleet.Fleet
	router *routing.Router
	front  *front.Front
	guards *guards.Guards
	// background runs until the last request has been answered. An error stops the gateway.
	background []func(context.Context) error
}

// New connects to nothing. Run releases what it holds.
func New(config Config) (_ *Gateway, err error) {
	if config.Now == nil {
		config.Now = time.Now
	}
	config.Log, config.DrainTimeout = cmp.Or(config.Log, slog.New(slog.DiscardHandler)), cmp.Or(config.DrainTimeout, 5*time.Second)
	if err := checkServerURL(config.URL); config.URL != "" && err != nil {
		return nil, fmt.Errorf("the gateway's URL: %w", err)
	}
	g := &Gateway{config: config}
	if err := g.connect(); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			g.disconnect()
		}
	}()
	metrics := promauto.With(config.Metrics)
	g.router = &routing.Router{
		Fleet: g.fleet, LoadWeight: config.LoadWeight, EstimateTimeout: cmp.Or(config.EstimateTimeout, 50*time.Millisecond), Estimates: estimatesMetric(metrics),
	}
	g.front = &front.Front{
		Fleet: g.fleet, Router: g.router, Records: &records.Records{Redis: g.redis},
		URL: config.URL, TrustedProxies: config.TrustedProxies, SendForwarded: config.Coordinators.Forwarded,
		Patience: cmp.Or(config.Coordinators.Patience, time.Minute), Now: config.Now, Metrics: front.NewMetrics(metrics), Log: config.Log,
	}
	if err := g.setRoutes(config.Routes); err != nil {
		return nil, err
	}
	if err := g.addResults(); err != nil {
		return nil, err
	}
	g.addGuards()
	g.addEstimate()
	g.observe(metrics)
	g.router.Affinity = g.front.Answerer != nil
	return g, nil
}

func (g *Gateway) connect() (err error) {
	if g.config.Redis != "" {
		if g.redis, err = shared.Open(g.config.Redis, g.config.RedisPassword, g.config.Log); err != nil {
			return fmt.Errorf("the address of Redis: %w", err)
		}
	}
	options := g.config.Coordinators
	g.transport = &http.Transport{
		DialContext: (&net.Dialer{Timeout: 3 * time.Second}).DialContext, TLSClientConfig: &tls.Config{RootCAs: options.Authorities},
		TLSHandshakeTimeout: 10 * time.Second, ResponseHeaderTimeout: time.Minute, DisableCompression: true,
		// A coordinator closes an idle connection after about three minutes.
		MaxIdleConnsPerHost: 256, IdleConnTimeout: time.Minute,
	}
	g.fleet = &fleet.Fleet{
		Transport: g.transport, Interval: cmp.Or(options.ProbeInterval, 2*time.Second), Redis: g.redis, Log: g.config.Log,
		Login: fleet.Login{User: cmp.Or(options.User, "thermocline"), Password: options.Password, Forwarded: options.Forwarded},
	}
	if options.Compressed {
		g.fleet.Transport = gzhttp.Transport(g.transport)
	}
	return nil
}

func (g *Gateway) disconnect() {
	g.transport.CloseIdleConnections()
	if g.redis != nil {
		_ = g.redis.Close() // nothing is buffered
	}
}

func (g *Gateway) setRoutes(routes Routes) error {
	backends, rules, err := routes.parse()
	if err != nil {
		return err
	}
	for _, backend := range backends {
		g.front.Metrics.Announce(backend.Cluster)
	}
	g.fleet.Set(backends)
	g.router.Rules.Set(rules)
	return nil
}

// Run serves until the context ends. It then refuses new statements, and lets the clients fetch their results.
func (g *Gateway) Run(signalled context.Context) error {
	defer g.disconnect()
	defer func() { _ = g.config.Listener.Close() }()
	handler, err := g.front.Handler()
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(context.WithoutCancel(signalled))
	defer stop()
	group, ctx := errgroup.WithContext(ctx)
	for _, work := range append(g.background, g.followReloads, g.migrate) {
		group.Go(func() error {
			if err := work(ctx); ctx.Err() == nil {
				return err
			}
			return nil
		})
	}
	g.fleet.Probe(signalled)
	group.Go(func() error { g.fleet.Watch(ctx); return nil })

	serving, stopServing := context.WithCancel(ctx)
	defer stopServing()
	group.Go(func() error {
		defer stop()
		return httpserve.Server{
			Handler: handler, Listener: g.config.Listener, TLS: g.config.TLS, MaxHeaderBytes: maxHeaderBytes, IdleTimeout: idleTimeout,
			DrainTimeout: g.config.DrainTimeout, Log: g.config.Log,
		}.Run(serving)
	})
	g.config.Log.Info("taking queries", "address", g.config.Listener.Addr())
	if g.config.Ready != nil {
		g.config.Ready()
	}
	select {
	case <-signalled.Done():
		g.awaitQueries(ctx)
	case <-ctx.Done():
	}
	stopServing()
	return group.Wait()
}

func (g *Gateway) awaitQueries(ctx context.Context) {
	g.front.Close()
	ctx, cancel := context.WithTimeout(ctx, g.config.DrainTimeout)
	defer cancel()
	for g.front.Records.Active(activeWithin) > 0 {
		if !retry.Sleep(ctx, 50*time.Millisecond) {
			g.config.Log.Warn("some queries still run; their clients can go on at another gateway", "queries", g.front.Records.Active(activeWithin))
			return
		}
	}
}

func (g *Gateway) followReloads(ctx context.Context) error {
	for {
		changed := g.config.ReloadedRoutes.Changed()
		if err := g.setRoutes(g.config.ReloadedRoutes.Or(g.config.Routes)); err != nil {
			return err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil
		}
	}
}

// migrate runs beside the queries, which must not depend on the store.
func (g *Gateway) migrate(ctx context.Context) error {
	if g.config.Store == nil {
		return nil
	}
	return retry.Until(ctx, g.config.Log, "open the store", func() error { return g.config.Store.Migrate(ctx) })
}
