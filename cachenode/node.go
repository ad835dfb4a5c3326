package cachenode

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/thermocline/thermocline/cachenode/internal/bucket"
	"github.com/thermocline/thermocline/cachenode/internal/hotset"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/nodeapi"
	"github.com/thermocline/thermocline/localcache"
)

// node joins the buckets to the hot set, and takes the invalidator's calls.
type node struct {
	lifetime context.Context
	buckets  map[string]*bucket.Bucket
	admitAll bool
	// hot is nil without a controller.
	hot     *hotset.Follower
	metrics *metrics
}

func newNode(lifetime context.Context, config Config, pages *localcache.Cache, metrics *metrics) *node {
	n := &node{lifetime: lifetime, buckets: map[string]*bucket.Bucket{}, admitAll: config.AdmitAll, metrics: metrics}
	options := bucket.Options{Pages: pages, Admits: n.admits, MaxAge: config.MaxAge, Fetched: metrics.fetched}
	for name, o := range config.Origins {
		n.buckets[name] = bucket.New(lifetime, o, options)
	}
	if config.Controller == nil {
		return n
	}
	var dirs []string
	for _, disk := range config.Disks {
		dirs = append(dirs, disk.Path)
	}
	boot := rand.Text()
	describe := func() nodeapi.Report {
		stats := pages.Stats()
		return nodeapi.Report{
			Node: config.Name, Boot: boot, Cluster: config.Cluster, URL: config.AdminURL,
			AdmitsAll: config.AdmitAll, CapacityBytes: stats.CapacityBytes, UsedBytes: stats.UsedBytes,
		}
	}
	n.hot = hotset.NewFollower(hotset.Options{
		Controller: config.Controller, Describe: describe, Drop: n.drop, Dirs: dirs, Log: config.Log,
	})
	return n
}

func (n *node) admits(location lake.Location) bool { return n.admitAll || n.hot.Covers(location) }

// Load implements nodeapi.Node. A location that is no longer tagged needs no loading.
func (n *node) Load(ctx context.Context, location lake.Location) (total nodeapi.Loaded, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(n.lifetime, cancel)()

	if err := n.refresh(ctx); err != nil && !n.admits(location) {
		return total, fmt.Errorf("cannot tell whether %s is tagged: %w", location, err)
	}
	for _, b := range n.bucketsToLoad(location) {
		loaded, err := b.Load(ctx, location)
		if err != nil {
			return nodeapi.Loaded{}, fmt.Errorf("load %s: %w", location, err)
		}
		total.Files, total.Bytes = total.Files+loaded.Files, total.Bytes+loaded.Bytes
	}
	n.metrics.loads.Inc()
	return total, nil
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
	// The refresh keeps readers from storing an untagged location again. If it fails, the pages
	// must go all the same, and the next report that succeeds drops what came back.
	_ = n.refresh(ctx)
	if err := n.drop(location); err != nil {
		return fmt.Errorf("evict %s: %w", location, err)
	}
	n.metrics.evictCalls.Inc()
	return nil
}

func (n *node) refresh(ctx context.Context) error {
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
