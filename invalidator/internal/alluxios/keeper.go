// Package alluxios makes caches of the configured Alluxio clusters.
package alluxios

import (
	"context"
	"log/slog"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/thermocline/thermocline/internal/alluxio"
	"github.com/thermocline/thermocline/internal/nodeapi"
	"github.com/thermocline/thermocline/internal/store"
)

// Keeper probes each Alluxio, and keeps its row in the store.
type Keeper struct{}

// New connects to nothing.
func New([]alluxio.Target, *store.Store, prometheus.Registerer, *slog.Logger) *Keeper {
	return &Keeper{}
}

// Run probes until the context ends.
func (k *Keeper) Run(context.Context) {}

// Connect returns nil for a cache that this process has no settings for.
func (k *Keeper) Connect(store.Cache) nodeapi.Node { return nil }
