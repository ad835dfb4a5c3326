// Package relay carries calls from engines to the metastore, and its replies back.
package relay

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/metastore/transport"
	"github.com/thermocline/thermocline/internal/retry"
	"github.com/thermocline/thermocline/metaproxy/internal/feed"
	"github.com/thermocline/thermocline/metaproxy/internal/message"
	"github.com/thermocline/thermocline/metaproxy/internal/mounts"
	"github.com/thermocline/thermocline/metaproxy/internal/replies"
	"github.com/thermocline/thermocline/metaproxy/internal/routes"
)

const (
	drainTimeout = 20 * time.Second
	acceptPause  = 100 * time.Millisecond
)

// Options are shared by all listeners.
type Options struct {
	Dialer *transport.Dialer
	// Framed is the metastore's transport. Each client chooses its own.
	Framed  bool
	Mounts  mounts.Table
	Replies *replies.Cache
	Feed    *feed.Feed
	// TLS, if set, secures the listeners.
	TLS            *tls.Config
	Limits         message.Limits
	MaxConnections int
	// IdleTimeout ends a connection between calls, and CallTimeout a read that the metastore does not answer.
	IdleTimeout, CallTimeout time.Duration
	Metrics                  Metrics
	Log                      *slog.Logger
}

// Server serves any number of listeners.
type Server struct {
	Options
	pool  pool
	seats *semaphore.Weighted
	// warnings keeps an outage, or a port scan, from flooding the log.
	warnings *rate.Limiter
}

// New returns a server that has connected to nothing.
func New(options Options) *Server {
	return &Server{Options: options, seats: semaphore.NewWeighted(int64(options.MaxConnections)), warnings: rate.NewLimiter(1, 20)}
}

// Close drops the idle connections to the metastore.
func (s *Server) Close() { s.pool.clear() }

// Serve works until the context ends, and then finishes the calls under way. With no router, it rewrites
// no reply. It keeps and serves none about a table for which bypasses is true.
func (s *Server) Serve(ctx context.Context, listener net.Listener, router *routes.Router, bypasses func(lake.Table) bool) error {
	calls, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer abandon()
	var sessions sync.WaitGroup
	defer sessions.Wait()
	defer context.AfterFunc(ctx, func() {
		_ = listener.Close()
		time.AfterFunc(drainTimeout, abandon)
	})()
	for {
		conn, err := listener.Accept()
		switch {
		case err != nil && ctx.Err() != nil:
			return nil
		case errors.Is(err, net.ErrClosed):
			abandon()
			return err
		case err != nil:
			s.warn("cannot accept a connection", "error", err)
			retry.Sleep(ctx, acceptPause)
		case !s.seats.TryAcquire(1):
			s.Metrics.rejected.WithLabelValues("connections").Inc()
			s.warn("turned a client away, since the limit of connections is reached", "client", conn.RemoteAddr(), "limit", s.MaxConnections)
			_ = conn.Close()
		default:
			sessions.Go(func() {
				defer s.seats.Release(1)
				s.Metrics.connections.Inc()
				defer s.Metrics.connections.Dec()
				if s.TLS != nil {
					conn = tls.Server(conn, s.TLS)
				}
				(&session{Server: s, router: router, bypasses: bypasses, client: message.NewStream(conn, s.Limits), serving: ctx}).run(calls)
			})
		}
	}
}

func (s *Server) warn(text string, args ...any) {
	if s.warnings.Allow() {
		s.Log.Warn(text, args...)
	}
}
