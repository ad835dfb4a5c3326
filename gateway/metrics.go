package gateway

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

func estimatesMetric(metrics promauto.Factory) *prometheus.CounterVec {
	estimates := metrics.NewCounterVec(prometheus.CounterOpts{
		Name: "thermocline_gateway_estimates_total", Help: "Estimates of remote bytes. After one that failed or was slow, load alone decides.",
	}, []string{"result"})
	for _, result := range []string{"done", "failed", "slow"} {
		estimates.WithLabelValues(result)
	}
	return estimates
}

func (g *Gateway) observe(metrics promauto.Factory) {
	if g.redis != nil {
		metrics.NewGaugeFunc(prometheus.GaugeOpts{Name: "thermocline_gateway_redis_up", Help: "1 while Redis answers."},
			func() float64 { return oneIf(g.redis.Up()) })
	}
	if g.config.Metrics == nil {
		return
	}
	describe := func(name, help string) *prometheus.Desc {
		return prometheus.NewDesc("thermocline_gateway_coordinator_"+name, help, []string{"cluster", "coordinator"}, nil)
	}
	up, draining := describe("up", "1 while the coordinator is healthy."), describe("draining", "1 while it is kept from new queries.")
	queries := describe("queries", "Its running and queued queries.")
	g.config.Metrics.MustRegister(prometheus.CollectorFunc(func(samples chan<- prometheus.Metric) {
		for _, c := range g.Coordinators() {
			for description, value := range map[*prometheus.Desc]float64{up: oneIf(c.Healthy), draining: oneIf(c.Draining), queries: float64(c.Load)} {
				samples <- prometheus.MustNewConstMetric(description, prometheus.GaugeValue, value, c.Cluster, c.URL)
			}
		}
	}))
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
