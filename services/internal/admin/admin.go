// Package admin is a process's admin address: its health, its metrics, and its daemons' routes.
package admin

import (
	"context"
	"fmt"
	"maps"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

const (
	headerTimeout = 10 * time.Second
	idleTimeout   = 2 * time.Minute
	drainTimeout  = 5 * time.Second
)

// Server serves /healthz, /readyz and /metrics, and whatever is added to Mux.
type Server struct {
	Mux     *http.ServeMux
	Metrics *prometheus.Registry

	mu       sync.Mutex
	starting map[string]bool
}

// New returns a server that is ready, until told to Await something.
func New() *Server {
	s := &Server{Mux: http.NewServeMux(), Metrics: prometheus.NewRegistry(), starting: map[string]bool{}}
	s.Metrics.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	s.Mux.Handle("GET /metrics", promhttp.HandlerFor(s.Metrics, promhttp.HandlerOpts{}))
	s.Mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	s.Mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if !s.refuseWhileStarting(w) {
			fmt.Fprintln(w, "ready")
		}
	})
	return s
}

// Await keeps the process unready until the returned function is called.
func (s *Server) Await(daemon string) (ready func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.starting[daemon] = true
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.starting, daemon)
	}
}

func (s *Server) refuseWhileStarting(w http.ResponseWriter) bool {
	s.mu.Lock()
	starting := slices.Sorted(maps.Keys(s.starting))
	s.mu.Unlock()
	if len(starting) > 0 {
		http.Error(w, "still starting: "+strings.Join(starting, ", "), http.StatusServiceUnavailable)
	}
	return len(starting) > 0
}

// ServeHTTP answers 503 for a route that a starting daemon may yet add. Trino retries that, and drops
// an event that gets 404.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if _, route := s.Mux.Handler(r); route != "" || !s.refuseWhileStarting(w) {
		s.Mux.ServeHTTP(w, r)
	}
}

// Serve works until the context ends, and then gives the requests in flight a few seconds.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	server := &http.Server{Handler: s, ReadHeaderTimeout: headerTimeout, IdleTimeout: idleTimeout}
	defer func() { _ = server.Close() }()
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	draining, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTimeout)
	defer cancel()
	_ = server.Shutdown(draining) // Close ends what is left
	return nil
}
