package routes

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/store"
)

const (
	// Interval is the pause between two calls of Refresh.
	Interval      = 250 * time.Millisecond
	cachesRefresh = 2 * time.Second
)

// memberAges are four or five times the pause between a cache's stored reports. Only those show that
// an Alluxio has workers, and that its mounts are still read-only.
var memberAges = map[store.CacheKind]time.Duration{store.NodeCache: time.Minute, store.AlluxioCache: 15 * time.Second}

// view is what the store said of a cluster's caches. It is never changed.
type view struct {
	read time.Time
	// caughtUp is the time up to which every change has its eviction in pending, or behind it.
	caughtUp time.Time
	routes   []*route
}

// route is one mount, and the caches of one kind that have it.
type route struct {
	routeKey
	health  *health
	pending map[lake.Location]bool
	// mounts are all those of an Alluxio.
	mounts []lake.Mount
}

type routeKey struct {
	kind  store.CacheKind
	mount lake.Mount
}

// owesEviction looks at the location and at each folder above it.
func (r *route) owesEviction(location lake.Location) bool {
	for end := len(location); end > 0 && len(r.pending) > 0; end = strings.LastIndexByte(string(location[:end]), '/') {
		if r.pending[location[:end]] {
			return true
		}
	}
	return false
}

// polled is what Refresh keeps between its calls.
type polled struct {
	caches                          []store.Cache
	cachesRead                      time.Time
	pending                         map[string][]lake.Location
	evictionRevision, vouchRevision int64
	healths                         map[routeKey]*health
}

// Refresh reads the store. It is for one goroutine at a time. While nothing changes, it reads three rows.
func (r *Router) Refresh(ctx context.Context) error {
	// In this order, an eviction is in what is read if its change is older than caughtUp, or than a vouch.
	next := &view{read: time.Now()}
	caughtUp, err := r.Store.CaughtUp(ctx)
	if err != nil {
		return err
	}
	if next.read.Sub(r.view.read) > store.WithdrawalsKept/2 { // only this goroutine replaces the view
		r.polled.vouchRevision = 0
	}
	vouched, vouchRevision, err := r.Store.VouchedSince(ctx, r.Cluster, r.polled.vouchRevision)
	if err != nil {
		return err
	}
	readsCaches := time.Since(r.polled.cachesRead) > cachesRefresh
	if readsCaches {
		caches, err := r.Store.Caches(ctx)
		if err != nil {
			return err
		}
		r.polled.caches, r.polled.cachesRead = caches, time.Now()
	}
	revision, err := r.Store.EvictionRevision(ctx)
	if err != nil {
		return err
	}
	if r.polled.pending == nil || revision != r.polled.evictionRevision {
		pending, err := r.Store.PendingEvictions(ctx, r.Cluster)
		if err != nil {
			return err
		}
		r.polled.pending, r.polled.evictionRevision = pending, revision
	}
	next.caughtUp, next.routes = caughtUp, r.group(ctx)

	r.mu.Lock()
	defer r.mu.Unlock()
	if r.polled.vouchRevision == 0 {
		clear(r.vouched)
	}
	r.view, r.polled.vouchRevision = next, vouchRevision
	maps.Copy(r.vouched, vouched)
	if readsCaches && len(vouched) > 0 {
		maps.DeleteFunc(r.vouched, func(_ lake.Location, at time.Time) bool { return time.Since(at) > r.VouchAge })
	}
	return nil
}

// group leaves out the caches that have gone silent, or their evictions would hold back the others.
func (r *Router) group(ctx context.Context) []*route {
	routes, endpoints := map[routeKey]*route{}, map[routeKey][]string{}
	for _, cache := range r.polled.caches {
		if cache.Cluster != "" && cache.Cluster != r.Cluster || cache.Endpoint == "" || time.Since(cache.Seen) > memberAges[cache.Kind] {
			continue
		}
		for _, mount := range cache.Mounts {
			if mount.Address == mount.Origin {
				continue
			}
			key := routeKey{cache.Kind, mount}
			if routes[key] == nil {
				routes[key] = &route{routeKey: key, pending: map[lake.Location]bool{}, mounts: cache.Mounts}
			}
			for _, location := range r.polled.pending[cache.Name] {
				routes[key].pending[location] = true
			}
			endpoints[key] = append(endpoints[key], cache.Endpoint)
		}
	}
	healths := map[routeKey]*health{}
	for key, route := range routes {
		if route.health = r.polled.healths[key]; route.health == nil {
			route.health = &health{kind: key.kind, client: r.Client, log: r.Log.With("address", key.mount.Address, "origin", key.mount.Origin)}
		}
		healths[key] = route.health
		route.health.watch(ctx, endpoints[key], &r.surveys)
	}
	r.polled.healths = healths
	return slices.SortedFunc(maps.Values(routes), func(a, b *route) int {
		return cmp.Or(len(b.mount.Origin)-len(a.mount.Origin), int(a.kind-b.kind), cmp.Compare(a.mount.Address, b.mount.Address))
	})
}
