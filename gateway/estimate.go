package gateway

import "github.com/thermocline/thermocline/gateway/internal/estimate"

// EstimateSettings say which storage is in another data centre, and which of the engines' catalogs are the lake.
type EstimateSettings = estimate.Settings

func (g *Gateway) addEstimate() {
	if g.config.Catalog == nil {
		return
	}
	estimator := estimate.New(estimate.Config{
		Settings: func() EstimateSettings { return g.config.Estimate.Or(EstimateSettings{}) },
		Catalog:  g.config.Catalog, Store: g.config.Store, Storage: g.config.Storage, Now: g.config.Now,
	})
	g.router.Estimator, g.background = estimator, append(g.background, estimator.Run)
}
