//go:build e2e && linux

package chaos

import (
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/thermocline/thermocline/bench/internal/child"
)

const (
	mib = 1 << 20
	// settledLife is the least in which a process can be expected to have stopped growing.
	settledLife = 10 * time.Minute
	// mostGrowth, with a gauge's slack, is how far its floor may rise.
	mostGrowth = 1.2
)

var gauges = [...]struct {
	name        string
	unit, slack float64
}{{"resident MiB", mib, 4}, {"heap MiB", mib, 1}, {"goroutines", 1, 10}, {"descriptors", 1, 10}}

type sample struct {
	age    time.Duration
	values [len(gauges)]float64
}

// memory holds the samples of each process.
type memory struct {
	mu      sync.Mutex
	samples map[*child.Process][]sample
}

func (r *run) watched() []*daemon { return r.daemons()[:len(r.daemons())-1] }

// measure fails for a daemon that is dead or frozen.
func measure(d *daemon) (*child.Process, sample, bool) {
	process := d.process.Load()
	metrics, err := child.Scrape(d.admin)
	usage, ended := process.Usage()
	s := sample{time.Since(process.Started), [...]float64{usage.Memory, metrics["go_memstats_heap_alloc_bytes"], metrics["go_goroutines"], metrics["process_open_fds"]}}
	for i, gauge := range gauges {
		s.values[i] /= gauge.unit
	}
	return process, s, err == nil && ended == nil
}

func (r *run) sampleMemory() {
	for _, d := range r.watched() {
		if process, s, ok := measure(d); ok {
			r.memory.mu.Lock()
			r.memory.samples[process] = append(r.memory.samples[process], s)
			r.memory.mu.Unlock()
		}
	}
}

// floor is the lowest of each gauge in a quarter of a life. Garbage and faults raise the peaks, and
// only a leak raises the floor.
func floor(samples []sample, quarter int) (lowest sample) {
	life := samples[len(samples)-1].age
	for i := range gauges {
		lowest.values[i] = math.Inf(1)
		for _, s := range samples {
			if life*time.Duration(quarter-1)/4 < s.age && s.age <= life*time.Duration(quarter)/4 {
				lowest.values[i] = min(lowest.values[i], s.values[i])
			}
		}
	}
	return lowest
}

func growth(name string, early, late sample) (findings []string) {
	for i, gauge := range gauges {
		if late.values[i] > mostGrowth*early.values[i]+gauge.slack {
			findings = append(findings, fmt.Sprintf("%s: %s rose from %.1f to %.1f", name, gauge.name, early.values[i], late.values[i]))
		}
	}
	return findings
}

// checkMemory compares the last quarter of each process's life with the second.
func (r *run) checkMemory() {
	rows := []string{"process\tminutes"}
	for _, gauge := range gauges {
		rows[0] += "\t" + gauge.name
	}
	for _, d := range r.watched() {
		samples := r.memory.samples[d.process.Load()]
		life, early, late := samples[len(samples)-1].age, floor(samples, 2), floor(samples, 4)
		row := fmt.Sprintf("%s\t%.1f", d.name, life.Minutes())
		for i := range gauges {
			row += fmt.Sprintf("\t%.3g to %.3g", early.values[i], late.values[i])
		}
		if life < settledLife {
			row += "\ttoo short to judge"
		} else {
			for _, finding := range growth(d.name, early, late) {
				r.violate("%s", finding)
			}
		}
		rows = append(rows, row)
	}
	table(rows)
}
