// Package httpserve is what a process's HTTP listeners have in common.
package httpserve

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"sync"
	"time"
)

const (
	headerTimeout       = 10 * time.Second
	defaultDrainTimeout = 5 * time.Second
)

// Server serves one listener.
type Server struct {
	Handler  http.Handler
	Listener net.Listener
	// TLS is nil for plain HTTP.
	TLS *tls.Config
	// Lender is nil unless the handler takes connections over.
	Lender Lender
	// MaxHeaderBytes is 1 MiB if zero.
	MaxHeaderBytes int
	IdleTimeout    time.Duration
	// DrainTimeout is how long the requests in flight may take after the end: five seconds if zero.
	DrainTimeout time.Duration
	Log          *slog.Logger
}

// Lender serves some connections by itself, and gives back those that it cannot.
type Lender interface {
	Returned() net.Listener
	// Drain makes it give up idle connections, and Shutdown waits for the others.
	Drain()
	Shutdown(ctx context.Context) error
	Close()
}

// Run serves until the context ends, and then lets the requests in flight finish.
func (s Server) Run(ctx context.Context) error {
	server := &http.Server{
		Handler: s.Handler, MaxHeaderBytes: s.MaxHeaderBytes, ReadHeaderTimeout: headerTimeout, IdleTimeout: s.IdleTimeout,
		ErrorLog: slog.NewLogLogger(s.Log.Handler(), slog.LevelWarn),
	}
	closeUnusedOnShutdown(server)
	defer func() { _ = server.Close() }()
	if s.Lender != nil {
		defer s.Lender.Close()
		go func() { _ = server.Serve(s.Lender.Returned()) }() // it ends only with the server
	}
	listener := s.Listener
	if s.TLS != nil {
		listener = tls.NewListener(listener, s.TLS)
	}
	stopped := make(chan error, 1)
	go func() { stopped <- server.Serve(listener) }()
	select {
	case err := <-stopped:
		return fmt.Errorf("serve on %s: %w", s.Listener.Addr(), err)
	case <-ctx.Done():
	}
	s.drain(context.WithoutCancel(ctx), server)
	<-stopped
	return nil
}

func (s Server) drain(ctx context.Context, server *http.Server) {
	timeout := cmp.Or(s.DrainTimeout, defaultDrainTimeout)
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var err error
	if s.Lender == nil {
		err = server.Shutdown(ctx)
	} else {
		s.Lender.Drain()
		err = errors.Join(server.Shutdown(ctx), s.Lender.Shutdown(ctx))
	}
	if err != nil {
		s.Log.Warn("the connections that are still open are cut off", "address", s.Listener.Addr().String(), "after", timeout)
	}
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

// IsOwnHost reports whether a request's Host is an IP address, localhost or one of the given names. Any
// other may be a web page's own name, which its DNS has pointed here so that the browser lets it in.
func IsOwnHost(host string, names []string) bool {
	name := strings.TrimSuffix((&url.URL{Host: host}).Hostname(), ".")
	if _, err := netip.ParseAddr(name); err == nil || name == "" || strings.EqualFold(name, "localhost") {
		return true
	}
	for _, own := range names {
		if strings.EqualFold(name, own) {
			return true
		}
	}
	return false
}

// IsLoopback reports whether only this machine reaches a listener.
func IsLoopback(listener net.Listener) bool {
	address, isTCP := listener.Addr().(*net.TCPAddr)
	return isTCP && address.IP.IsLoopback()
}
