package commands

import (
	"github.com/thermocline/thermocline/gateway"
	"github.com/thermocline/thermocline/internal/live"
)

// guardGateway gives it the settings of its guards and its estimates, now and at each reload.
func (s *server) guardGateway(g *gateway.Config) error {
	if s.given["remote"] != nil && s.Catalog == "" {
		return usagef("--remote needs --catalog, which tells where each table is")
	}
	g.Guards, g.Estimate = new(live.Value[gateway.GuardSettings]), new(live.Value[gateway.EstimateSettings])
	return s.loadAndReload(func(next *server) (func(), error) {
		return func() {
			g.Guards.Set(next.guards.GuardSettings)
			g.Estimate.Set(gateway.EstimateSettings{Remote: next.tagger.Remote, Catalogs: next.estimate.Catalogs})
		}, nil
	})
}
