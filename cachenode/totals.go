package cachenode

import (
	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"

	"github.com/thermocline/thermocline/cachenode/internal/bucket"
	"github.com/thermocline/thermocline/internal/nodeapi"
)

// totals reads the metrics, so that the traffic reports cost a GET nothing more.
func (m *metrics) totals() nodeapi.Totals {
	read := func(counter prometheus.Counter) int64 {
		var sample dto.Metric
		_ = counter.Write(&sample) // a counter's cannot fail
		return int64(sample.GetCounter().GetValue())
	}
	return nodeapi.Totals{
		Hits: read(m.gets[bucket.Hit]), Misses: read(m.gets[bucket.Miss]), Bypasses: read(m.gets[bucket.Bypass]),
		ServedBytes: read(m.served), FetchedBytes: read(m.fetched),
	}
}
