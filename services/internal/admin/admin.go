// Package admin is a process's admin address: its health, its metrics, its daemons' routes, and the
// guard around them all.
package admin

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"net/http/pprof"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/thermocline/thermocline/internal/httpserve"
	"github.com/thermocline/thermocline/internal/live"
)

const (
	idleTimeout = 2 * time.Minute

	healthRoute    = "GET /healthz"
	readinessRoute = "GET /readyz"
	metricsRoute   = "GET /metrics"
	profilesPath   = "/debug/pprof/"
)

// Options may all be left out.
type Options struct {
	// Tokens is nil or empty for an address that is open.
	Tokens *live.Value[Tokens]
	// Hosts are the names, besides localhost, by which an open address may be called.
	Hosts []string
	TLS   *tls.Config
	// DrainTimeout is how long the requests in flight may take after the end.
	DrainTimeout time.Duration
}

// Server serves /healthz, /readyz, /metrics, profiles and the sign-in form, and whatever is added to Mux.
type Server struct {
	Options
	Mux     *http.ServeMux
	Metrics *prometheus.Registry

	// exposed is set if other machines reach the address.
	exposed  bool
	origins  *http.CrossOriginProtection
	lanes    map[role]*lane
	refusals *prometheus.CounterVec

	mu       sync.Mutex
	starting map[string]bool
	stopping bool
}

// New returns a server that is open and ready, until given Options or told to Await something.
func New() *Server {
	s := &Server{
		Mux: http.NewServeMux(), Metrics: prometheus.NewRegistry(),
		origins: http.NewCrossOriginProtection(), lanes: newLanes(), refusals: newRefusals(), starting: map[string]bool{},
	}
	s.Metrics.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), s.refusals)
	s.Mux.Handle(metricsRoute, promhttp.HandlerFor(s.Metrics, promhttp.HandlerOpts{MaxRequestsInFlight: maxScrapes}))
	s.Mux.HandleFunc(healthRoute, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	s.Mux.HandleFunc(readinessRoute, s.serveReadiness)
	s.Mux.HandleFunc("GET "+loginPath, s.serveLoginForm)
	s.Mux.HandleFunc("POST "+loginPath, s.signIn)
	s.Mux.HandleFunc("POST "+logoutPath, s.signOut)
	// There is no cmdline, since the command line may hold the store's password.
	s.Mux.HandleFunc("GET "+profilesPath, pprof.Index)
	s.Mux.HandleFunc("GET "+profilesPath+"profile", pprof.Profile)
	s.Mux.HandleFunc("GET "+profilesPath+"trace", pprof.Trace)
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

// Stopping makes the process unready for good. It still serves.
func (s *Server) Stopping() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stopping = true
}

func (s *Server) serveReadiness(w http.ResponseWriter, _ *http.Request) {
	s.mu.Lock()
	stopping := s.stopping
	s.mu.Unlock()
	if stopping {
		http.Error(w, "stopping", http.StatusServiceUnavailable)
	} else if !s.refuseWhileStarting(w) {
		fmt.Fprintln(w, "ready")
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

// Serve works until the context ends, and then lets the requests in flight finish.
func (s *Server) Serve(ctx context.Context, listener net.Listener, log *slog.Logger) error {
	s.exposed = !httpserve.IsLoopback(listener)
	return httpserve.Server{
		Handler: s, Listener: listener, TLS: s.TLS, MaxHeaderBytes: maxHeaderBytes, IdleTimeout: idleTimeout, DrainTimeout: s.DrainTimeout, Log: log,
	}.Run(ctx)
}
