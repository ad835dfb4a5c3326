package gateway

import (
	"slices"

	"github.com/thermocline/thermocline/gateway/internal/estimate"
)

// EstimateSettings say which storage is in another data centre, and which of the engines' catalogs are the lake.
type EstimateSettings = estimate.Settings

func (g *Gateway) addEstimate() {
	// This is no error, since the tagger shares the setting and may have more clusters.
	for cluster := range g.config.Estimate.Or(EstimateSettings{}).Remote {
		if cluster != "" && !slices.ContainsFunc(g.config.Routes.Backends, func(b Backend) bool { return b.Cluster == cluster }) {
			g.config.Log.Warn("storage is named as remote for a cluster that has no backend, so it steers no query", "cluster", cluster)
		}
	}
	if g.config.Catalog == nil {
		return
	}
	estimator := estimate.New(estimate.Config{
		Settings: func() EstimateSettings { return g.config.Estimate.Or(EstimateSettings{}) },
		Catalog:  g.config.Catalog, Store: g.config.Store, Storage: g.config.Storage, Now: g.config.Now,
	})
	g.router.Estimator, g.background = estimator, append(g.background, estimator.Run)
}
