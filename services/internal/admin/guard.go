package admin

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/thermocline/thermocline/internal/httpserve"
	"github.com/thermocline/thermocline/internal/nodeapi"
)

const eventsPath = "/v1/events"

type callerKey struct{}

type caller struct {
	name     string
	mayWrite bool
}

// MayWrite reports whether the request of this context has an admin token, or came to an open address.
func MayWrite(ctx context.Context) bool {
	who, _ := ctx.Value(callerKey{}).(caller)
	return who.mayWrite
}

// Caller names the sender of a request for the record, as "admin-2@10.0.0.7" for the second admin token,
// or "anonymous@127.0.0.1". It is empty outside a request.
func Caller(ctx context.Context) string {
	who, _ := ctx.Value(callerKey{}).(caller)
	return who.name
}

// kind sorts requests by who may make them.
type kind int

const (
	probe kind = iota
	signIn
	scrape
	event
	daemonCall
	daemonRead
	read
	write
	profile
)

// rolesOf has the roles, besides admin, that may make each kind of request.
var rolesOf = map[kind][]role{
	scrape: {readRole}, read: {readRole}, event: {eventsRole}, daemonCall: {daemonRole}, daemonRead: {readRole, daemonRole},
}

func isRead(r *http.Request) bool { return r.Method == http.MethodGet || r.Method == http.MethodHead }

// classify grants more than the default only by the route that the mux chose, or by an exact path.
func classify(r *http.Request, handler http.Handler, route string) kind {
	switch path := r.URL.EscapedPath(); {
	case route == healthRoute || route == readinessRoute:
		return probe
	case route == "GET "+loginPath || route == "POST "+loginPath || route == "POST "+logoutPath || path == stylePath && isRead(r):
		return signIn
	case route == metricsRoute:
		return scrape
	case strings.HasPrefix(route, "GET "+profilesPath):
		return profile
	case path == eventsPath && (r.Method == http.MethodPost || r.Method == http.MethodPut):
		return event
	case nodeapi.IsCall(r, handler) && isRead(r):
		return daemonRead
	case nodeapi.IsCall(r, handler):
		return daemonCall
	case isRead(r):
		return read
	}
	return write
}

// ServeHTTP is the guard around the mux.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("X-Frame-Options", "DENY")
	header.Set("Referrer-Policy", "same-origin")
	header.Set("Cache-Control", "no-store")

	handler, route := s.Mux.Handler(r)
	kind := classify(r, handler, route)
	limitBodyTime(w, r)
	if kind == probe {
		handler.ServeHTTP(w, r)
		return
	}
	tokens := s.Tokens.Or(nil)
	isOpen := len(tokens) == 0
	if !s.admitBrowser(w, r, isOpen) {
		return
	}
	held := tokens.heldBy(r)
	if held.role == nobody && !isOpen && kind != signIn {
		s.challenge(w, r)
		return
	}
	// A starting daemon may yet add the route. Trino retries a 503, and drops an event that gets 404.
	if route == "" && s.refuseWhileStarting(w) || !s.permit(w, kind, held, isOpen) {
		return
	}
	if kind != event && kind != daemonCall && kind != scrape {
		leave, entered := s.enter(w, r, held.role)
		if !entered {
			return
		}
		defer leave()
	}
	s.Mux.ServeHTTP(w, r.WithContext(withCaller(r, held, isOpen)))
}

// admitBrowser turns away what another site's page has a browser send. With tokens, a page that rebinds its
// name gains nothing, since it has no cookie. Beyond loopback the names that engines use are not known, so
// there only a browser's writes are held to the known ones.
func (s *Server) admitBrowser(w http.ResponseWriter, r *http.Request, isOpen bool) bool {
	checksHost := isOpen && (!s.exposed || !isRead(r) && r.Header.Get("Origin") != "")
	switch {
	case s.origins.Check(r) != nil:
		s.refuse(w, http.StatusForbidden, "cross_origin", "a page from another site may change nothing here")
	case checksHost && !httpserve.IsOwnHost(r.Host, s.Hosts):
		s.refuse(w, http.StatusForbidden, "host", "this address has no tokens, so call it localhost or by its IP address, or set --admin-token-file")
	default:
		return true
	}
	return false
}

// heldBy returns the zero token for a request without a valid one.
func (tokens Tokens) heldBy(r *http.Request) token {
	if scheme, text, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return tokens.find(strings.TrimSpace(text))
	}
	if isPage(r) {
		return tokens.ofSession(r)
	}
	return token{}
}

func (s *Server) challenge(w http.ResponseWriter, r *http.Request) {
	if isPage(r) && strings.Contains(r.Header.Get("Accept"), "text/html") {
		sendToLogin(w, r)
		return
	}
	w.Header().Set("WWW-Authenticate", `Bearer realm="thermocline"`)
	reason := "this address needs a token, as Authorization: Bearer TOKEN"
	if r.Header.Get("Authorization") != "" {
		reason = "the token is not one that this address accepts"
	}
	s.refuse(w, http.StatusUnauthorized, "no_token", reason)
}

func (s *Server) permit(w http.ResponseWriter, kind kind, held token, isOpen bool) bool {
	switch {
	case isOpen && kind == profile:
		s.refuse(w, http.StatusForbidden, "role", "profiles need an admin token: set --admin-token-file")
	case isOpen || kind == signIn || held.role == adminRole || slices.Contains(rolesOf[kind], held.role):
		return true
	default:
		var needed string
		for _, role := range rolesOf[kind] {
			needed += string(role) + " or "
		}
		s.refuse(w, http.StatusForbidden, "role", fmt.Sprintf("this needs a token of the role %sadmin, and the one given has the role %s", needed, held.role))
	}
	return false
}

func withCaller(r *http.Request, held token, isOpen bool) context.Context {
	ctx, name := r.Context(), "anonymous"
	if held.role != nobody {
		ctx, name = nodeapi.WithAuthentication(ctx), fmt.Sprintf("%s-%d", held.role, held.number)
	}
	host, _, _ := net.SplitHostPort(r.RemoteAddr)
	return context.WithValue(ctx, callerKey{}, caller{name: name + "@" + host, mayWrite: isOpen || held.role == adminRole})
}

func newRefusals() *prometheus.CounterVec {
	refusals := prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "thermocline_admin_refused_total", Help: "Requests that the admin address turned away.",
	}, []string{"reason"})
	for _, reason := range []string{"no_token", "role", "cross_origin", "host", "rate", "size"} {
		refusals.WithLabelValues(reason)
	}
	return refusals
}

func (s *Server) refuse(w http.ResponseWriter, status int, reason, message string) {
	s.refusals.WithLabelValues(reason).Inc()
	http.Error(w, message, status)
}
