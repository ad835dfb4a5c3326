// Package alluxios makes caches of the configured Alluxio clusters.
package alluxios

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/thermocline/thermocline/internal/alluxio"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/nodeapi"
	"github.com/thermocline/thermocline/internal/retry"
	"github.com/thermocline/thermocline/internal/store"
)

const (
	probeInterval   = 3 * time.Second
	measureInterval = 30 * time.Second
)

// Keeper probes each Alluxio, and keeps its row in the store.
type Keeper struct {
	// watches are by the cache's name.
	watches map[string]*watch
}

// New connects to nothing.
func New(targets []alluxio.Target, db *store.Store, registerer prometheus.Registerer, log *slog.Logger) *Keeper {
	k, metrics := &Keeper{watches: map[string]*watch{}}, newMetrics(registerer)
	for _, target := range targets {
		name := "alluxio/" + target.Cluster
		k.watches[name] = &watch{name: name, target: target, client: alluxio.New(target), store: db, metrics: metrics, log: log.With("cache", name)}
	}
	return k
}

// Run probes until the context ends.
func (k *Keeper) Run(ctx context.Context) {
	var parts sync.WaitGroup
	for _, w := range k.watches {
		defer w.client.Close()
		parts.Go(func() { retry.Every(ctx, w.log, "use Alluxio", probeInterval, w.probe) })
		parts.Go(func() {
			for retry.Sleep(ctx, measureInterval) {
				if err := w.measure(ctx); err != nil && ctx.Err() == nil {
					w.log.Warn("cannot measure what Alluxio holds", "error", err)
				}
			}
		})
	}
	parts.Wait()
}

// Connect returns nil for a cache that this process has no settings for.
func (k *Keeper) Connect(cache store.Cache) nodeapi.Node {
	w := k.watches[cache.Name]
	if w == nil {
		return nil
	}
	return node{w, cache.Mounts}
}

// node is no nodeapi.Refresher, since only a delete is sure to work whatever state the origin is in.
type node struct {
	*watch
	// offered are the mounts in the cache's row.
	offered []lake.Mount
}

func (n node) Load(ctx context.Context, location lake.Location) (nodeapi.Loaded, error) {
	share, err := n.client.Load(ctx, location)
	if n.isNeverRouted(location, err) {
		n.metrics.skipped.WithLabelValues(n.target.Cluster).Inc()
		n.log.Warn("a tagged location is not loaded", "reason", err)
		return nodeapi.Loaded{}, nil
	}
	return nodeapi.Loaded{Files: share.Files, Bytes: share.CachedBytes}, err
}

func (n node) Evict(ctx context.Context, location lake.Location) error {
	if err := n.client.Evict(ctx, location); !n.isNeverRouted(location, err) {
		return err
	}
	return nil
}

// isNeverRouted lets a job end with nothing done only if the row agrees. Engines are routed by the
// row, and a location that it starts to offer is evicted then.
func (n node) isNeverRouted(location lake.Location, failure error) bool {
	_, err := alluxio.Address(n.offered, location)
	return err != nil && errors.Is(failure, alluxio.ErrNotServed)
}
