package dashboard

import (
	"maps"
	"strings"
	"sync"
	"time"
	"weak"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/thermocline/thermocline/internal/store"
)

const sampleInterval = 15 * time.Second

// readings are this process's counters and gauges, by name without "thermocline_". A name alone has the
// sum over its labels, and NAME/VALUE the part with that label value.
type readings map[string]float64

func gather(metrics prometheus.Gatherer) readings {
	families, _ := metrics.Gather() // after an error it returns what it could, and /metrics reports the rest
	all := readings{}
	for _, family := range families {
		name, ours := strings.CutPrefix(family.GetName(), "thermocline_")
		if !ours {
			continue
		}
		for _, metric := range family.GetMetric() {
			value := metric.GetCounter().GetValue() + metric.GetGauge().GetValue()
			all[name] += value
			for _, label := range metric.GetLabel() {
				all[name+"/"+label.GetValue()] += value
			}
		}
	}
	return all
}

func (r readings) has(name string) bool { _, has := r[name]; return has }

// Of returns a reading as a whole number.
func (r readings) Of(name string) int64 { return int64(r[name]) }

// IsNode reports whether a cache node runs in this process.
func (r readings) IsNode() bool { return r.has("cache_capacity_bytes") }

// recorder keeps a day of this node's own traffic, so that it has a history without a store.
type recorder struct {
	metrics prometheus.Gatherer
	now     func() time.Time

	mu      sync.Mutex
	last    readings
	minutes map[time.Time]store.Totals
}

// keepSampling goes on until the recorder is garbage, since a mux has no end that could stop it.
func keepSampling(target weak.Pointer[recorder]) {
	time.AfterFunc(sampleInterval, func() {
		if r := target.Value(); r != nil {
			r.sample()
			keepSampling(target)
		}
	})
}

func (r *recorder) sample() readings {
	r.mu.Lock()
	defer r.mu.Unlock()
	present, minute := gather(r.metrics), r.now().UTC().Truncate(time.Minute)
	grown := func(name string) int64 { return max(present.Of(name)-r.last.Of(name), 0) }
	r.minutes[minute] = r.minutes[minute].Plus(store.Totals{
		Hits: grown("cache_gets_total/hit"), Misses: grown("cache_gets_total/miss"), Bypasses: grown("cache_gets_total/bypass"),
		ServedBytes: grown("cache_served_bytes_total"), FetchedBytes: grown("cache_fetched_bytes_total"),
	})
	maps.DeleteFunc(r.minutes, func(at time.Time, _ store.Totals) bool { return minute.Sub(at) > day })
	r.last = present
	return present
}

func (r *recorder) overTime(p period, now time.Time) []store.Totals {
	r.mu.Lock()
	defer r.mu.Unlock()
	from, sums := p.start(now), make([]store.Totals, p.steps)
	for at, totals := range r.minutes {
		if i := int(at.Sub(from) / p.step); !at.Before(from) && i < p.steps {
			sums[i] = sums[i].Plus(totals)
		}
	}
	return sums
}
