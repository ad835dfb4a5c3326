package cachenode

import (
	"cmp"
	"context"
	"crypto/rand"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/thermocline/thermocline/cachenode/internal/bucket"
	"github.com/thermocline/thermocline/cachenode/internal/hotset"
	"github.com/thermocline/thermocline/cachenode/internal/orders"
	"github.com/thermocline/thermocline/cachenode/internal/traffic"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/nodeapi"
)

const defaultTrafficInterval = time.Minute

// uplink is the node's calls to the controller. Traffic goes apart from the reports, so that a slow
// catalog delays no hot set.
type uplink struct {
	*hotset.Follower
	sender *traffic.Sender
	// orders is nil if the controller has no switches.
	orders *orders.Follower
}

// Run calls until ctx ends.
func (u *uplink) Run(ctx context.Context) {
	var sending sync.WaitGroup
	defer sending.Wait()
	sending.Go(func() { u.sender.Run(ctx) })
	sending.Go(func() { u.keepShares(ctx) })
	if u.orders != nil {
		sending.Go(func() { u.orders.Run(ctx) })
	}
	u.Follower.Run(ctx)
}

func (n *node) follow(config Config) {
	var dirs []string
	for _, disk := range config.Disks {
		dirs = append(dirs, disk.Path)
	}
	roots := map[string]lake.Location{}
	var mounts []lake.Mount
	for _, name := range slices.Sorted(maps.Keys(config.Origins)) {
		roots[name] = config.Origins[name].Root()
		mounts = append(mounts, lake.Mount{Origin: roots[name], Address: lake.Location("s3://" + name)})
	}
	boot, counter := rand.Text(), traffic.NewCounter(roots, n.metrics.uncounted)
	describe := func() nodeapi.Report {
		stats := n.pages.Stats()
		return nodeapi.Report{
			Node: config.Name, Boot: boot, Cluster: config.Cluster, Ring: n.ringName(config.Peers), URL: config.AdminURL,
			Endpoint: config.Endpoint, Mounts: mounts,
			AdmitsAll: config.AdmitAll || len(config.AdmitAlways) > 0, CapacityBytes: stats.CapacityBytes, UsedBytes: stats.UsedBytes,
		}
	}
	n.traffic, n.hot = counter, &uplink{
		Follower: hotset.NewFollower(hotset.Options{Controller: config.Controller, Describe: describe, Drop: n.cool, Limit: n.limit, Dirs: dirs, Log: config.Log}),
		sender: &traffic.Sender{
			Counter: counter, Totals: n.metrics.totals, Count: config.Controller.Count, Boot: boot, Cluster: config.Cluster,
			Interval: cmp.Or(config.TrafficInterval, defaultTrafficInterval), Log: config.Log,
		},
	}
	n.metrics.gauge("hot_set_age_seconds", "Time since the invalidator last answered a report, or since the start.",
		func() float64 { return n.hot.Age().Seconds() })
	if switcher, hasSwitches := config.Controller.(nodeapi.Switcher); hasSwitches {
		n.orders = orders.NewFollower(orders.Options{
			Switcher: switcher, Node: config.Name, Cluster: config.Cluster, Dirs: dirs, Log: config.Log,
			DropAll: func() error { return n.pages.Invalidate("") },
		})
		n.hot.orders = n.orders
	}
}

// ringName is the ring's lowest address. It comes from the settings and not from who answers, since a
// node that named a ring of its own, even briefly, would shrink the plan to its disks.
func (n *node) ringName(peers []string) string {
	if len(peers) == 0 {
		return ""
	}
	lowest := slices.Min(peers)
	_, notLiteral := netip.ParseAddrPort(lowest)
	own, err := netip.ParseAddrPort(n.self.Address)
	if notLiteral == nil && err == nil && !own.Addr().IsUnspecified() && n.leavesItselfOut() {
		return min(lowest, n.self.Address)
	}
	return lowest
}

// leavesItselfOut reports whether every peer has answered, and none as this node.
func (n *node) leavesItselfOut() bool {
	return len(n.ring.View().Members) > 1 && len(n.ring.Unknown()) == 0 && n.ring.Address() == ""
}

// hotSet is empty without a controller.
func (n *node) hotSet() bucket.Hot {
	if n.hot == nil {
		return nothingHot{}
	}
	return n.hot
}

type nothingHot struct{}

func (nothingHot) Covers(lake.Location) bool                  { return false }
func (nothingHot) Columns(lake.Location) []string             { return nil }
func (nothingHot) Hudi(lake.Location) (_, _ lake.Location)    { return "", "" }
func (nothingHot) AsRead(lake.Location) (lake.Location, bool) { return "", false }
