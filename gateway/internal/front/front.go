// Package front answers the clients, and passes their requests on to the coordinators.
//
// Every URL and transaction id that a client is given holds the id of its coordinator. That is looked up
// among the backends, so no request depends on shared state, and none can name a host.
package front

import (
	"cmp"
	"log/slog"
	"net/http"
	"net/netip"
	"path"
	"strings"
	"sync/atomic"
	"time"

	"github.com/klauspost/compress/gzhttp"
	"github.com/klauspost/compress/gzip"

	"github.com/thermocline/thermocline/gateway/internal/fleet"
	"github.com/thermocline/thermocline/gateway/internal/hooks"
	"github.com/thermocline/thermocline/gateway/internal/records"
	"github.com/thermocline/thermocline/gateway/internal/routing"
)

const (
	viaPath = "/via/"
	// A client that stalls for longer holds a page's memory no more.
	readTimeout  = time.Minute
	writeTimeout = 10 * time.Minute
)

// Front is safe for concurrent use, once its fields are set.
type Front struct {
	Fleet   *fleet.Fleet
	Router  *routing.Router
	Records *records.Records

	// Admitter and Answerer may be nil.
	Admitter hooks.Admitter
	Answerer hooks.Answerer
	Watchers []hooks.Watcher

	// URL is where the clients find the gateway. If it is empty, each request tells.
	URL string
	// TrustedProxies may send X-Forwarded headers, and SendForwarded gives the coordinators ours.
	TrustedProxies []netip.Prefix
	SendForwarded  bool
	// Patience is how long a coordinator may be silent before its queries fail.
	Patience time.Duration

	Now     func() time.Time
	Metrics Metrics
	Log     *slog.Logger

	closing atomic.Bool
}

// Close turns new statements away. The queries that have begun go on.
func (f *Front) Close() { f.closing.Store(true) }

// Handler passes on only what clients and browsers use, and nothing that a cluster's nodes say to each other.
func (f *Front) Handler() (http.Handler, error) {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/statement", f.submit)
	mux.HandleFunc("POST /v1/statement/{$}", f.submit)
	for pattern, serve := range map[string]func(http.ResponseWriter, *http.Request, *fleet.Coordinator, string){
		"GET /v1/statement/": f.poll, "DELETE /v1/statement/": f.cancel, "DELETE /v1/stage/": f.cancel,
		"GET /v1/spooled/": f.relay, "GET /oauth2/token/": f.awaitToken, "DELETE /oauth2/token/": f.relay,
		"GET /oauth2/token/initiate/": f.pinBrowser, "GET /ui/": f.pinBrowser,
	} {
		mux.HandleFunc(strings.Replace(pattern, " /", " "+viaPath+"{coordinator}/", 1), f.via(serve))
	}
	for _, pattern := range []string{"GET /v1/query/{id}", "DELETE /v1/query/{id}", "PUT /v1/query/{id}/killed", "PUT /v1/query/{id}/preempted"} {
		mux.HandleFunc(pattern, f.onQuery)
	}
	for _, pattern := range []string{"/ui/", "/oauth2/", "GET /v1/info", "GET /{$}"} {
		mux.HandleFunc(pattern, f.browse)
	}
	if f.Answerer != nil {
		mux.HandleFunc(hooks.AnswersPath, func(w http.ResponseWriter, r *http.Request) { f.Answerer.ServeAnswer(w, r, f.originOf(r).base()) })
	}
	compress, err := gzhttp.NewWrapper(gzhttp.CompressionLevel(gzip.BestSpeed), gzhttp.ContentTypes([]string{"application/json"}))
	if err != nil {
		return nil, err
	}
	return checked(compress(mux)), nil
}

// checked refuses a path that a coordinator could read as another, and bounds the time that a client may take.
func checked(next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if plain := cmp.Or(strings.TrimSuffix(r.URL.Path, "/"), "/"); path.Clean(plain) != plain || strings.ContainsAny(plain, `;\%`) {
			http.NotFound(w, r)
			return
		}
		// These fail only for a connection that is closed.
		control := http.NewResponseController(w)
		_ = control.SetWriteDeadline(time.Now().Add(writeTimeout))
		if r.ContentLength != 0 {
			_ = control.SetReadDeadline(time.Now().Add(readTimeout))
		}
		next.ServeHTTP(w, r)
	}
}

// via gives a handler the coordinator that the path names, and the path and query that are meant for it.
func (f *Front) via(serve func(http.ResponseWriter, *http.Request, *fleet.Coordinator, string)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		id := r.PathValue("coordinator")
		target, isPlain := strings.CutPrefix(r.URL.RequestURI(), viaPath+id)
		if c := f.Fleet.ByID(id); c != nil && isPlain {
			serve(w, r, c, target)
		} else {
			http.Error(w, "this gateway has no such coordinator; gateways that run side by side need the same --backend settings", http.StatusNotFound)
		}
	}
}
