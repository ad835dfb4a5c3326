package cachenode

import (
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/thermocline/thermocline/cachenode/internal/bucket"
	"github.com/thermocline/thermocline/cachenode/internal/ring"
	"github.com/thermocline/thermocline/localcache"
)

const metricPrefix = "thermocline_cache_"

// metrics is one collector, so it is registered and removed as a whole.
type metrics struct {
	gets                                       map[bucket.Result]prometheus.Counter
	loads, evictCalls, served, fetched, faults prometheus.Counter
	forwarded, denied, failovers, untold       prometheus.Counter
	uncounted, differing                       prometheus.Counter

	collectors []prometheus.Collector
}

func newMetrics(pages *localcache.Cache) *metrics {
	m := &metrics{gets: map[bucket.Result]prometheus.Counter{}}
	for _, result := range []bucket.Result{bucket.Hit, bucket.Miss, bucket.Bypass} {
		m.gets[result] = m.counter("gets_total", "GETs answered with a file, by their X-Cache header.",
			prometheus.Labels{"result": string(result)})
	}
	m.loads = m.counter("loads_total", "Load calls that succeeded.", nil)
	m.evictCalls = m.counter("evict_calls_total", "Evict and refresh calls that succeeded.", nil)
	m.served = m.counter("served_bytes_total", "Bytes of files sent to clients.", nil)
	m.fetched = m.counter("fetched_bytes_total", "Bytes of files read from origins, for misses, bypasses and loads.", nil)
	m.faults = m.counter("origin_faults_total", "Requests that ended in 503 or a broken connection.", nil)
	m.forwarded = m.counter("forwarded_total", "Writes and other requests passed on to an S3 origin.", nil)
	m.denied = m.counter("denied_total", "Requests answered with 403.", nil)
	m.uncounted = m.counter("traffic_dropped_total", "Reads and listings left out of the traffic reports, for want of room.", nil)
	m.differing = m.counter("differing_pages_total", "Pages that a verification found to differ from the origin's under the same version.", nil)
	m.failovers = m.counter("ring_failovers_total", "Times that a read went on to the next owner, or to the origin.", nil)
	m.untold = m.counter("ring_untold_total", "Notices of a listing, a HEAD or a write that a peer did not get in time.", nil)

	m.gauge("pages", "Pages on the disks.", func() float64 { return float64(pages.Stats().Pages) })
	m.gauge("used_bytes", "Bytes of the disks in use.", func() float64 { return float64(pages.Stats().UsedBytes) })
	m.gauge("capacity_bytes", "Bytes that the disks may hold.", func() float64 { return float64(pages.Stats().CapacityBytes) })
	m.total("page_evictions_total", "Pages dropped to make room.", func() float64 { return float64(pages.Stats().Evictions) })
	m.total("page_corruptions_total", "Pages that failed their checksum.", func() float64 { return float64(pages.Stats().Corruptions) })
	for _, state := range []localcache.DiskState{localcache.DiskHealthy, localcache.DiskFull, localcache.DiskFailed} {
		options := prometheus.GaugeOpts{Name: metricPrefix + "disks", Help: "Disks, by state.", ConstLabels: prometheus.Labels{"state": string(state)}}
		m.collectors = append(m.collectors, prometheus.NewGaugeFunc(options, func() float64 {
			return float64(len(slices.DeleteFunc(pages.Disks(), func(disk localcache.DiskStatus) bool { return disk.State != state })))
		}))
	}
	return m
}

func (m *metrics) watch(r *ring.Ring) {
	m.gauge("ring_members", "Nodes that have a share, this one included.", func() float64 { return float64(len(r.View().Members)) })
	m.gauge("ring_peers_down", "Peers that do not answer.", func() float64 {
		return float64(len(r.Unknown()) + len(slices.DeleteFunc(r.View().Peers(), (*ring.Peer).Up)))
	})
	m.gauge("ring_settled", "1 while the node serves remembered versions, 0 while it asks the origin on every read.", func() float64 {
		if r.Trusted() {
			return 1
		}
		return 0
	})
}

func (m *metrics) counter(name, help string, labels prometheus.Labels) prometheus.Counter {
	counter := prometheus.NewCounter(prometheus.CounterOpts{Name: metricPrefix + name, Help: help, ConstLabels: labels})
	m.collectors = append(m.collectors, counter)
	return counter
}

func (m *metrics) gauge(name, help string, read func() float64) {
	m.collectors = append(m.collectors, prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: metricPrefix + name, Help: help}, read))
}

func (m *metrics) total(name, help string, read func() float64) {
	m.collectors = append(m.collectors, prometheus.NewCounterFunc(prometheus.CounterOpts{Name: metricPrefix + name, Help: help}, read))
}

func (m *metrics) Describe(descriptions chan<- *prometheus.Desc) {
	for _, collector := range m.collectors {
		collector.Describe(descriptions)
	}
}

func (m *metrics) Collect(samples chan<- prometheus.Metric) {
	for _, collector := range m.collectors {
		collector.Collect(samples)
	}
}
