package timelines

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/thermocline/thermocline/internal/hudi"
	"github.com/thermocline/thermocline/internal/store"
)

type metrics struct {
	results *prometheus.CounterVec
	states  *prometheus.GaugeVec
	oldest  prometheus.Gauge
}

func newMetrics(registry prometheus.Registerer) metrics {
	factory := promauto.With(registry)
	m := metrics{
		results: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "thermocline_hudi_polls_total", Help: "Looks at the timelines of tagged Hudi tables: same, changed, refused or failed.",
		}, []string{"result"}),
		states: factory.NewGaugeVec(prometheus.GaugeOpts{
			Name: "thermocline_hudi_tables",
			Help: "Tagged Hudi tables by where their files come from: metadata, storage, distrusted (storage, despite a metadata table), refused or failed.",
		}, []string{"state"}),
		oldest: factory.NewGauge(prometheus.GaugeOpts{
			Name: "thermocline_hudi_lag_seconds", Help: "Age of the oldest good look at a timeline: how long a commit may have gone unseen.",
		}),
	}
	for _, result := range []string{same, changed, refused, failed} {
		m.results.WithLabelValues(result)
	}
	m.describe(nil)
	return m
}

func (m metrics) describe(targets map[store.HudiTable]*target) {
	counts := map[string]float64{"metadata": 0, "storage": 0, "distrusted": 0, refused: 0, failed: 0}
	var oldest time.Duration
	for _, t := range targets {
		switch {
		case hudi.IsRefusal(t.fault):
			counts[refused]++
			continue
		case t.fault != nil:
			counts[failed]++
		case t.last == nil:
		case t.last.FromMetadata:
			counts["metadata"]++
		case t.last.Distrust != nil:
			counts["distrusted"]++
		default:
			counts["storage"]++
		}
		oldest = max(oldest, time.Since(t.fresh))
	}
	for state, count := range counts {
		m.states.WithLabelValues(state).Set(count)
	}
	m.oldest.Set(oldest.Seconds())
}
