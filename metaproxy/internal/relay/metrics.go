package relay

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// Metrics are a Server's.
type Metrics struct {
	calls, rejected            *prometheus.CounterVec
	seconds                    *prometheus.HistogramVec
	turnedBack, dialed, sealed prometheus.Counter
	connections                prometheus.Gauge
}

// NewMetrics registers them.
func NewMetrics(with promauto.Factory) Metrics {
	counter := func(name, help string) prometheus.CounterOpts {
		return prometheus.CounterOpts{Name: "thermocline_metaproxy_" + name, Help: help}
	}
	return Metrics{
		calls: with.NewCounterVec(counter("calls_total", "Calls, by method and result: forwarded, cached, refused or failed."), []string{"method", "result"}),
		rejected: with.NewCounterVec(counter("rejected_connections_total", "Connections ended by the proxy, by reason: connections, limit or malformed."),
			[]string{"reason"}),
		seconds: with.NewHistogramVec(prometheus.HistogramOpts{
			Name: "thermocline_metaproxy_call_seconds", Help: "Time from a whole call to its reply, by result.",
			Buckets: prometheus.ExponentialBuckets(0.0001, 4, 11),
		}, []string{"result"}),
		turnedBack:  with.NewCounter(counter("turned_back_total", "Cache locations in calls that were replaced by their origins.")),
		dialed:      with.NewCounter(counter("metastore_connections_total", "Connections made to the metastore for clients.")),
		sealed:      with.NewCounter(counter("sealed_connections_total", "SASL connections that were signed or encrypted, and so relayed unread.")),
		connections: with.NewGauge(prometheus.GaugeOpts{Name: "thermocline_metaproxy_connections", Help: "Clients' open connections."}),
	}
}
