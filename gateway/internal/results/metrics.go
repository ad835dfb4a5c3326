package results

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/internal/switches/gauges"
)

// verdict is what came of a lookup, or of a result that might have been stored. The metrics spell it so.
type verdict string

const (
	hit         verdict = "hit"
	miss        verdict = "miss"
	outdated    verdict = "outdated"
	unaccepted  verdict = "unaccepted"
	fresh       verdict = "fresh"
	lagging     verdict = "lagging"
	bypassed    verdict = "bypassed"
	uncacheable verdict = "uncacheable"
	unavailable verdict = "unavailable"

	stored     verdict = "stored"
	incomplete verdict = "incomplete"
	tooLarge   verdict = "too_large"
	spooled    verdict = "spooled"
	volatile   verdict = "volatile"
	restricted verdict = "restricted"
	unfollowed verdict = "unfollowed"
	unknown    verdict = "unknown"
)

type metrics struct {
	lookups, stores *prometheus.CounterVec
	servedBytes     prometheus.Counter
}

func newMetrics(c *Cache) metrics {
	const prefix = "thermocline_gateway_result_"
	with, started := promauto.With(c.Metrics), time.Now()
	counters := func(name, help string, verdicts ...verdict) *prometheus.CounterVec {
		counters := with.NewCounterVec(prometheus.CounterOpts{Name: prefix + name, Help: help}, []string{"result"})
		for _, v := range verdicts {
			counters.WithLabelValues(string(v))
		}
		return counters
	}
	for name, f := range map[string]*feed{"catalog": c.catalogFeed, "writes": c.storeFeed} {
		with.NewGaugeFunc(prometheus.GaugeOpts{
			Name: prefix + "feed_lag_seconds", ConstLabels: prometheus.Labels{"feed": name},
			Help: "Time since the result cache last read a feed of changes to its end.",
		}, func() float64 { return min(time.Since(started), time.Since(f.tail.CaughtUp())).Seconds() })
	}
	with.NewGaugeFunc(prometheus.GaugeOpts{
		Name: prefix + "cache_up", Help: "1 while hits are possible: the back end answers, and both feeds are current.",
	}, func() float64 {
		if c.ledger.sound.Load() && time.Since(c.heardUpTo()) < c.maxLag {
			return 1
		}
		return 0
	})
	if c.Metrics != nil {
		c.Metrics.MustRegister(gauges.Bypassed("gateway", func() bool { return c.switches.Current().Has(store.Bypass, "") }))
	}
	return metrics{
		lookups: counters("lookups_total", "Queries that the result cache saw, by result.",
			hit, miss, outdated, unaccepted, fresh, lagging, bypassed, uncacheable, unavailable),
		stores: counters("stores_total", "Results of misses, by whether they were stored or why not.",
			stored, incomplete, tooLarge, spooled, volatile, restricted, unfollowed, unknown, outdated, bypassed, unavailable),
		servedBytes: with.NewCounter(prometheus.CounterOpts{Name: prefix + "served_bytes_total", Help: "Bytes of rows sent from the result cache."}),
	}
}
