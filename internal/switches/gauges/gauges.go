// Package gauges defines the metrics that several daemons give of the switches. Those may share a
// process, so each has its name in a label.
package gauges

import "github.com/prometheus/client_golang/prometheus"

// Bypassed is thermocline_bypassed.
func Bypassed(daemon string, isOn func() bool) prometheus.Collector {
	return gauge("thermocline_bypassed", "1 while a bypass, of a cluster or of a table, is in force in this daemon.", daemon, isOn)
}

// Paused is thermocline_paused.
func Paused(daemon string, isOn func() bool) prometheus.Collector {
	return gauge("thermocline_paused", "1 while tagging and loads are paused for a cluster that this daemon serves.", daemon, isOn)
}

func gauge(name, help, daemon string, isOn func() bool) prometheus.Collector {
	return prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help, ConstLabels: prometheus.Labels{"daemon": daemon}}, func() float64 {
		if isOn() {
			return 1
		}
		return 0
	})
}
