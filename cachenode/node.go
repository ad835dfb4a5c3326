package cachenode

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/thermocline/thermocline/cachenode/internal/bucket"
	"github.com/thermocline/thermocline/cachenode/internal/orders"
	"github.com/thermocline/thermocline/cachenode/internal/ring"
	"github.com/thermocline/thermocline/cachenode/internal/s3front"
	"github.com/thermocline/thermocline/cachenode/internal/versions"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/nodeapi"
	"github.com/thermocline/thermocline/internal/switches/gauges"
	"github.com/thermocline/thermocline/localcache"
)

// node joins the buckets to the hot set and the ring, and takes the invalidator's calls.
type node struct {
	lifetime context.Context
	self     nodeapi.Member
	pages    *localcache.Cache
	buckets  map[string]*bucket.Bucket
	admitAll bool
	rules    rules
	// hot and traffic are nil without a controller, and ring without peers.
	hot     *uplink
	traffic s3front.Traffic
	ring    *ring.Ring
	// orders has every switch off without a controller.
	orders *orders.Follower
	// verifying is held by the comparison with the origin that is under way.
	verifying chan struct{}
	metrics   *metrics
	log       *slog.Logger
}

func newNode(lifetime context.Context, config Config, pages *localcache.Cache) (*node, error) {
	n := &node{
		lifetime: lifetime, pages: pages, buckets: map[string]*bucket.Bucket{}, metrics: newMetrics(pages), log: config.Log,
		self:     nodeapi.Member{Node: config.Name, Address: config.Listener.Addr().String()},
		admitAll: config.AdmitAll, rules: rules{always: config.AdmitAlways, never: config.AdmitNever},
		orders: &orders.Follower{}, verifying: make(chan struct{}, 1),
	}
	if config.Controller != nil {
		n.follow(config)
	}
	n.metrics.collectors = append(n.metrics.collectors, gauges.Bypassed("cache", n.orders.BypassesAny))
	options := bucket.Options{
		Pages: pages, Admits: n.mayStore, Bypasses: n.orders.Bypasses,
		AdmitsEncrypted: config.AdmitEncrypted, Fetched: n.metrics.fetched, Failovers: n.metrics.failovers,
	}
	if len(config.Peers) > 0 {
		if err := n.join(config, options); err != nil {
			return nil, err
		}
	} else {
		for name, o := range config.Origins {
			n.buckets[name] = bucket.New(lifetime, versions.NewTracker(lifetime, o, config.MaxAge), nil, options)
		}
	}
	if config.Admin != nil {
		nodeapi.HandleVerifier(config.Admin, n)
	}
	if n.hot != nil {
		n.hot.Enforce() // the saved quotas, before the first read
	}
	return n, nil
}

// mayStore is admission, which a cluster's leave overrules.
func (n *node) mayStore(location lake.Location) bool {
	return !n.orders.HasLeft() && n.admits(location)
}

// Load implements nodeapi.Node. A location that is no longer tagged needs no loading.
func (n *node) Load(ctx context.Context, location lake.Location) (nodeapi.Loaded, error) {
	var tally bucket.Tally
	if err := n.load(ctx, location, &tally); err != nil {
		return nodeapi.Loaded{}, err
	}
	return tally.Loaded(), nil
}

func (n *node) load(ctx context.Context, location lake.Location, tally *bucket.Tally) error {
	return n.loadWith(ctx, location, func(ctx context.Context, b *bucket.Bucket) error { return b.Load(ctx, location, n.hotSet(), tally) })
}

// loadWith runs a load in each bucket that has a part of a location.
func (n *node) loadWith(ctx context.Context, location lake.Location, load func(context.Context, *bucket.Bucket) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(n.lifetime, cancel)()

	if n.orders.HasLeft() {
		return fmt.Errorf("load %s: this node's cluster has left", location)
	}
	if err := n.report(ctx); err != nil && !n.admits(location) {
		return fmt.Errorf("cannot tell whether %s is tagged: %w", location, err)
	}
	for _, b := range n.bucketsToLoad(location) {
		if err := load(ctx, b); err != nil {
			return fmt.Errorf("load %s: %w", location, err)
		}
	}
	n.metrics.loads.Inc()
	return nil
}

// bucketsToLoad prefers a single bucket, since those whose origins overlap share their pages.
func (n *node) bucketsToLoad(location lake.Location) (all []*bucket.Bucket) {
	for _, b := range n.buckets {
		if b.Holds(location) {
			return []*bucket.Bucket{b}
		}
		all = append(all, b)
	}
	return all
}

// Evict implements nodeapi.Node.
func (n *node) Evict(ctx context.Context, location lake.Location) error {
	// The report keeps readers from storing an untagged location again. If it fails, the pages
	// must go all the same, and the next report that succeeds drops what came back.
	_ = n.report(ctx)
	if err := n.drop(location); err != nil {
		return fmt.Errorf("evict %s: %w", location, err)
	}
	n.metrics.evictCalls.Inc()
	return nil
}

// report brings the hot set up to date.
func (n *node) report(ctx context.Context) error {
	if n.hot == nil {
		return nil
	}
	// A node that has stopped must not report itself alive.
	if err := n.lifetime.Err(); err != nil {
		return err
	}
	return n.hot.Refresh(ctx)
}

func (n *node) drop(location lake.Location) (err error) {
	for _, b := range n.buckets {
		err = errors.Join(err, b.Evict(location))
	}
	return err
}
