package metaproxy

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/internal/switches"
	"github.com/thermocline/thermocline/internal/switches/gauges"
)

// bypasses returns a test for the tables whose caching is switched off for a cluster.
type bypasses func(cluster string) func(lake.Table) bool

// watchSwitches follows the store, if there is one.
func (c Config) watchSwitches(ctx context.Context, group *errgroup.Group) bypasses {
	watcher := &switches.Watcher{Store: c.Store}
	if c.Metrics != nil {
		c.Metrics.MustRegister(gauges.Bypassed("metaproxy", func() bool {
			return slices.ContainsFunc(c.Listeners, func(l Listener) bool { return watcher.Current().Has(store.Bypass, l.Cluster) })
		}))
	}
	if c.Store != nil {
		group.Go(func() error {
			watcher.Run(ctx, c.Log)
			return nil
		})
	}
	return func(cluster string) func(lake.Table) bool {
		return func(table lake.Table) bool { return c.Store != nil && watcher.Bypasses(cluster, table) }
	}
}
