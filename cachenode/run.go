package cachenode

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/thermocline/thermocline/cachenode/internal/bucket"
	"github.com/thermocline/thermocline/cachenode/internal/hitpath"
	"github.com/thermocline/thermocline/cachenode/internal/s3front"
	"github.com/thermocline/thermocline/internal/httpserve"
	"github.com/thermocline/thermocline/internal/nodeapi"
	"github.com/thermocline/thermocline/localcache"
)

const idleTimeout = 5 * time.Minute

// Run serves until ctx ends. It then lets the replies under way finish, closes the cache and returns nil.
func Run(ctx context.Context, config Config) (err error) {
	if config.Listener != nil {
		defer func() { _ = config.Listener.Close() }()
	}
	if err := config.validate(); err != nil {
		return err
	}
	config.Log = cmp.Or(config.Log, slog.New(slog.DiscardHandler))

	pages, err := localcache.Open(localcache.Options{
		Disks:     config.Disks,
		PageSize:  bucket.PageSize,
		ReadAhead: -1, // buckets do their own, since they know where a range ends
		Logger:    config.Log,
	})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, pages.Close()) }()

	// The replies that finish after ctx still need their fills.
	lifetime, end := context.WithCancel(context.WithoutCancel(ctx))
	var background sync.WaitGroup
	defer background.Wait()
	defer end()

	if config.Controller != nil && config.ReloadedRules != nil {
		config.Controller = reportingRules(config.Controller, config.ReloadedRules)
	}
	node, err := newNode(lifetime, config, pages)
	if err != nil {
		return err
	}
	node.rules.reloaded = config.ReloadedRules
	metrics := node.metrics
	if config.Metrics != nil {
		if err := config.Metrics.Register(metrics); err != nil {
			return fmt.Errorf("register the cache node's metrics: %w", err)
		}
		defer config.Metrics.Unregister(metrics)
	}
	if config.Admin != nil {
		nodeapi.HandleNode(config.Admin, node)
		nodeapi.HandleRing(config.Admin, node)
		nodeapi.HandleFileLoads(config.Admin, node.loadFiles)
	}
	if node.hot != nil {
		background.Go(func() { node.hot.Run(lifetime) })
	}
	front := node.front(config)
	var handler http.Handler = front
	if node.ring != nil {
		background.Go(func() { node.ring.Run(lifetime) })
		handler = node.ring.Wrap(handler)
	}
	serveHit := front.ServeHit
	if config.Keys == nil {
		serveHit, handler = config.keepOutWebPages(serveHit, handler)
	}
	hits := hitpath.New(serveHit, handler, config.Listener.Addr(), idleTimeout)
	if config.Ready != nil {
		config.Ready()
	}
	return httpserve.Server{
		Handler: hits, Lender: hits, Listener: config.Listener, TLS: config.TLS, IdleTimeout: idleTimeout, DrainTimeout: config.DrainTimeout, Log: config.Log,
	}.Run(ctx)
}

func (n *node) front(config Config) *s3front.Front {
	metrics := n.metrics
	front := s3front.Options{
		Buckets: n.buckets, Forwarders: config.Forwarders, Keys: config.Keys, ReloadedKeys: config.ReloadedKeys, Log: config.Log,
		Gets: metrics.gets, Served: metrics.served, Fetched: metrics.fetched, Faults: metrics.faults, Forwarded: metrics.forwarded, Denied: metrics.denied,
		Traffic: n.traffic,
	}
	if config.AccessLog != nil {
		front.AccessLog = slog.New(slog.NewJSONHandler(config.AccessLog, nil))
	}
	return s3front.New(front)
}
