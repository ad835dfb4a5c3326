package front

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/thermocline/thermocline/gateway/internal/hooks"
	"github.com/thermocline/thermocline/gateway/internal/routing"
)

// refused is the outcome of a statement that was not admitted.
const refused = "refused"

// Metrics count what the clients get.
type Metrics struct {
	queries, routed, faults *prometheus.CounterVec
	submit                  prometheus.Histogram
}

// NewMetrics registers them.
func NewMetrics(factory promauto.Factory) Metrics {
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return factory.NewCounterVec(prometheus.CounterOpts{Name: "thermocline_gateway_" + name, Help: help}, labels)
	}
	m := Metrics{
		queries: counter("queries_total", "Queries that ended here, by outcome. The cluster is empty for those that reached none.", "cluster", "outcome"),
		routed:  counter("routed_total", "Queries that a coordinator took, by what chose it.", "cluster", "by"),
		faults:  counter("coordinator_errors_total", "Clients' requests that a coordinator did not answer.", "cluster"),
		submit: factory.NewHistogram(prometheus.HistogramOpts{
			Name: "thermocline_gateway_submit_seconds", Help: "Time to answer a new statement: guards, routing, and the result cache or the coordinator.",
			Buckets: prometheus.ExponentialBuckets(0.001, 4, 8),
		}),
	}
	m.queries.WithLabelValues("", refused)
	m.queries.WithLabelValues("", string(hooks.Unsent))
	return m
}

// Announce starts a cluster's series at zero, so that a rate sees their first increase.
func (m Metrics) Announce(cluster string) {
	for _, outcome := range []hooks.Outcome{hooks.Finished, hooks.Failed, hooks.Cancelled, hooks.Stopped, hooks.Answered, hooks.Unsent} {
		m.queries.WithLabelValues(cluster, string(outcome))
	}
	for _, by := range []string{routing.ByRule, routing.ByData, routing.ByLoad, routing.ByTransaction, routing.ByQuery} {
		m.routed.WithLabelValues(cluster, by)
	}
	m.faults.WithLabelValues(cluster)
}
