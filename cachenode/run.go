package cachenode

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/thermocline/thermocline/cachenode/internal/bucket"
	"github.com/thermocline/thermocline/cachenode/internal/hitpath"
	"github.com/thermocline/thermocline/cachenode/internal/s3front"
	"github.com/thermocline/thermocline/internal/nodeapi"
	"github.com/thermocline/thermocline/localcache"
)

const (
	headerTimeout = 10 * time.Second
	idleTimeout   = 5 * time.Minute
	// stopGrace is how long the replies under way may take once the node is told to stop.
	stopGrace = 5 * time.Second
)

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

	node, err := newNode(lifetime, config, pages)
	if err != nil {
		return err
	}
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
	return serve(ctx, config, hitpath.New(front.ServeHit, handler, config.Listener.Addr(), idleTimeout))
}

func (n *node) front(config Config) *s3front.Front {
	metrics := n.metrics
	front := s3front.Options{
		Buckets: n.buckets, Forwarders: config.Forwarders, Keys: config.Keys, Log: config.Log,
		Gets: metrics.gets, Served: metrics.served, Faults: metrics.faults, Forwarded: metrics.forwarded, Denied: metrics.denied,
		Traffic: n.traffic,
	}
	if config.AccessLog != nil {
		front.AccessLog = slog.New(slog.NewJSONHandler(config.AccessLog, nil))
	}
	return s3front.New(front)
}

func serve(ctx context.Context, config Config, hits *hitpath.Server) error {
	server := &http.Server{
		Handler:           hits,
		ReadHeaderTimeout: headerTimeout,
		IdleTimeout:       idleTimeout,
		ErrorLog:          slog.NewLogLogger(config.Log.Handler(), slog.LevelWarn),
	}
	closeUnusedOnShutdown(server)
	defer func() { _ = server.Close() }()
	defer hits.Close()
	go func() { _ = server.Serve(hits.Returned()) }() // it ends only with the server
	listener := config.Listener
	if config.TLS != nil {
		listener = tls.NewListener(listener, config.TLS)
	}
	stopped := make(chan error, 1)
	go func() { stopped <- server.Serve(listener) }()
	if config.Ready != nil {
		config.Ready()
	}
	select {
	case err := <-stopped:
		return fmt.Errorf("serve S3 on %s: %w", config.Listener.Addr(), err)
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopGrace)
	defer cancel()
	hits.Drain()
	if errors.Join(server.Shutdown(grace), hits.Shutdown(grace)) != nil {
		config.Log.Warn("the connections that are still open are cut off", "after", stopGrace)
	}
	<-stopped
	return nil
}

// closeUnusedOnShutdown keeps a stop from waiting for the spare connections that clients dial.
func closeUnusedOnShutdown(server *http.Server) {
	var unused sync.Map
	server.ConnState = func(connection net.Conn, state http.ConnState) {
		if state == http.StateNew {
			unused.Store(connection, nil)
		} else {
			unused.Delete(connection)
		}
	}
	server.RegisterOnShutdown(func() {
		for connection := range unused.Range {
			_ = connection.(net.Conn).Close()
		}
	})
}
