// Package routes decides, as each reply goes out, which of its locations a cluster reads from a cache.
package routes

import (
	"context"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/thermocline/thermocline/internal/alluxio"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/metaproxy/internal/message"
	"github.com/thermocline/thermocline/metaproxy/internal/methods"
	"github.com/thermocline/thermocline/metaproxy/internal/mounts"
)

const (
	// maxViewAge is how long the store may be silent. After it, an eviction may be owed unseen.
	maxViewAge = 2 * time.Second
	// maxInvalidatorLag applies to Alluxio, which unlike our nodes never looks at the origin again.
	maxInvalidatorLag = 5 * time.Second
	// clockSkew is allowed between this machine and the invalidator's.
	clockSkew = 500 * time.Millisecond
)

// Outcome says what became of a tagged location. The values are those of a metric's label.
type Outcome string

const (
	rewritten   Outcome = "rewritten"
	bypassed    Outcome = "bypassed"
	expired     Outcome = "expired"
	undeclared  Outcome = "not_readable"
	storeSilent Outcome = "store_down"
	noCache     Outcome = "no_cache"
	noWayBack   Outcome = "no_mount"
	changed     Outcome = "changed"
	evicting    Outcome = "eviction_pending"
	unvouched   Outcome = "not_vouched"
	notPlain    Outcome = "table_format"
	managed     Outcome = "managed_table"
	cacheDown   Outcome = "cache_down"
)

// Store is the part of the store that says what the caches hold.
type Store interface {
	Caches(ctx context.Context) ([]store.Cache, error)
	CaughtUp(ctx context.Context) (time.Time, error)
	EvictionRevision(ctx context.Context) (int64, error)
	PendingEvictions(ctx context.Context, cluster string) (map[string][]lake.Location, error)
	VouchedSince(ctx context.Context, cluster string, revision int64) (map[lake.Location]time.Time, int64, error)
}

// Options describe one cluster's router.
type Options struct {
	Cluster string
	// Readable are the prefixes that all of the cluster's users may read.
	Readable []lake.Location
	Mounts   mounts.Table
	VouchAge time.Duration
	Store    Store
	// ChangedSince returns a test for what may have changed at or after a time.
	ChangedSince func(time.Time) func(*methods.Object) bool
	// Bypasses says whether an operator has switched a table's caching off.
	Bypasses func(lake.Table) bool
	// Client asks the caches whether they answer.
	Client *http.Client
	// Now is the clock of the tags' expiries.
	Now func() time.Time
	// Outcomes has the one label "outcome".
	Outcomes *prometheus.CounterVec
	Log      *slog.Logger
}

// Router is safe for concurrent use.
type Router struct {
	Options
	polled  polled
	surveys sync.WaitGroup

	mu      sync.RWMutex
	view    *view
	vouched map[lake.Location]time.Time
}

// New returns a router that rewrites nothing until it has been refreshed.
func New(options Options) *Router {
	return &Router{Options: options, view: &view{}, vouched: map[lake.Location]time.Time{}}
}

// Wait returns when the surveys have ended, which they do with the context of Refresh.
func (r *Router) Wait() { r.surveys.Wait() }

// Up counts the mounts whose caches answered when last asked.
func (r *Router) Up() (up int) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	for _, route := range r.view.routes {
		if route.health.isUp() {
			up++
		}
	}
	return up
}

// candidate is a location that only its table's format, or the health of its caches, can still keep plain.
type candidate struct {
	object  *methods.Object
	route   *route
	address string
}

// Answers are those that the caches gave for one reply, which may be rewritten in several parts.
type Answers map[*health]bool

// Rewrite returns the edits for a reply's tagged objects. It asks isPlain, and then the caches, only
// about what is otherwise ready to be rewritten, and once for each.
func (r *Router) Rewrite(ctx context.Context, tagged []methods.Object, up Answers, isPlain func(*methods.Object) bool) (edits []message.Edit) {
	outcomes := map[Outcome]int{}
	candidates := r.candidates(tagged, outcomes)
	var judged, done *methods.Object
	plain := false
	for i, c := range candidates {
		if c.object == done {
			continue
		}
		if judged == nil || c.object.IsTable || c.object.Table != judged.Table || c.object.Catalog != judged.Catalog {
			judged, plain = c.object, isPlain(c.object)
		}
		if _, asked := up[c.route.health]; plain && !asked {
			up[c.route.health] = c.route.health.up(ctx)
		}
		switch {
		case !plain:
			outcomes[notPlain]++
		case up[c.route.health]:
			outcomes[rewritten]++
			edits = append(edits, message.Edit{Old: c.object.Location, New: c.address})
		case i+1 < len(candidates) && candidates[i+1].object == c.object:
			continue
		default:
			outcomes[cacheDown]++
		}
		done = c.object
	}
	for outcome, count := range outcomes {
		r.Outcomes.WithLabelValues(string(outcome)).Add(float64(count))
	}
	return edits
}

// candidates are in the order of the objects, and for each in the order of preference.
func (r *Router) candidates(tagged []methods.Object, outcomes map[Outcome]int) (candidates []candidate) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	var (
		now, hasChanged = r.Now(), r.ChangedSince(r.view.caughtUp.Add(-clockSkew))
		storeAnswers    = time.Since(r.view.read) < maxViewAge
		tag, ttl        string
		expires         time.Time
		isOurs          bool
	)
	for i := range tagged {
		object := &tagged[i]
		if string(object.Tag) != tag || string(object.TTL) != ttl {
			tag, ttl = string(object.Tag), string(object.TTL)
			expires, isOurs = lake.ParseTags(tag, ttl)[r.Cluster]
		}
		if !isOurs {
			continue
		}
		text := string(object.Location.Text())
		location, _ := lake.ParseLocation(text)
		switch {
		case !expires.After(now):
			outcomes[expired]++
		case !slices.ContainsFunc(r.Readable, func(prefix lake.Location) bool { _, under := prefix.Rel(location); return under }):
			outcomes[undeclared]++
		case !storeAnswers:
			outcomes[storeSilent]++
		case r.Bypasses(object.Table):
			outcomes[bypassed]++
		case hasChanged(object):
			outcomes[changed]++
		default:
			before, hindrance := len(candidates), noCache
			for _, route := range r.view.routes {
				if address, outcome := r.address(route, object, text, location); outcome == rewritten {
					candidates = append(candidates, candidate{object, route, address})
				} else if hindrance == noCache {
					hindrance = outcome
				}
			}
			if len(candidates) == before {
				outcomes[hindrance]++
			}
		}
	}
	return candidates
}

func (r *Router) address(route *route, object *methods.Object, text string, location lake.Location) (string, Outcome) {
	if _, under := route.mount.Origin.Rel(location); !under {
		return "", noCache
	}
	address, ok := r.Mounts.Forward(text, route.mount)
	switch {
	case !ok:
		return "", noWayBack
	case object.IsManaged && route.kind == store.NodeCache:
		// Trino's S3 client reports any failed DELETE as done, and the engine's key may be read-only.
		return "", managed
	case route.owesEviction(location):
		return "", evicting
	case route.kind != store.AlluxioCache:
		return address, rewritten
	case !isKeptAt(route.mounts, location, address):
		return "", noCache
	case time.Since(r.view.caughtUp) > maxInvalidatorLag, time.Since(r.vouched[location]) > r.VouchAge:
		return "", unvouched
	}
	return address, rewritten
}

// isKeptAt reports whether an address is the copy that the invalidator evicts. Nested mounts can hold others.
func isKeptAt(mounts []lake.Mount, location lake.Location, address string) bool {
	kept, err := alluxio.Address(mounts, location)
	return err == nil && string(kept) == strings.TrimRight(address, "/")
}
