package alluxios

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/thermocline/thermocline/internal/alluxio"
)

type metrics struct {
	up, canLoad, proxies, mounts, capacity, used, cached *prometheus.GaugeVec
	skipped                                              *prometheus.CounterVec
}

func newMetrics(registerer prometheus.Registerer) *metrics {
	factory, labels := promauto.With(registerer), []string{"cluster"}
	gauge := func(name, help string) *prometheus.GaugeVec {
		return factory.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, labels)
	}
	return &metrics{
		up:       gauge("thermocline_alluxio_up", "1 if a master, a worker and a REST proxy work."),
		canLoad:  gauge("thermocline_alluxio_job_master_up", "1 if Alluxio is up, and a job master has workers."),
		proxies:  gauge("thermocline_alluxio_proxies", "REST proxies that passed the last probe."),
		mounts:   gauge("thermocline_alluxio_mounts", "Mounts that the last probe verified as read-only."),
		capacity: gauge("thermocline_alluxio_capacity_bytes", "What the live workers can hold."),
		used:     gauge("thermocline_alluxio_used_bytes", "What the live workers hold."),
		cached:   gauge("thermocline_alluxio_cached_ratio", "Mean share cached of a sample of the tagged locations."),
		skipped: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "thermocline_alluxio_skipped_loads_total", Help: "Loads of locations that Alluxio does not serve.",
		}, labels),
	}
}

// show takes nil for an Alluxio that is down.
func (m *metrics) show(cluster string, state *alluxio.State) {
	var up, canLoad int64
	if state == nil {
		state = &alluxio.State{}
	} else {
		up = 1
	}
	if state.CanLoad {
		canLoad = 1
	}
	for gauge, value := range map[*prometheus.GaugeVec]int64{
		m.up: up, m.canLoad: canLoad, m.proxies: int64(len(state.Proxies)), m.mounts: int64(len(state.Mounts)),
		m.capacity: state.CapacityBytes, m.used: state.UsedBytes,
	} {
		gauge.WithLabelValues(cluster).Set(float64(value))
	}
}
