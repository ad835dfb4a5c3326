// Package policy decides what is worth caching. It is pure: reads, tags and the time go in, and a
// plan comes out.
package policy

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/thermocline/thermocline/internal/lake"
)

const (
	day        = 24 * time.Hour
	windowDays = 7
	// Window is how far back heat looks.
	Window = windowDays * day
)

// Key is what heat and tags belong to.
type Key struct {
	Cluster   string
	Partition lake.Partition
}

// Compare orders keys by cluster and partition.
func (k Key) Compare(other Key) int {
	return cmp.Or(cmp.Compare(k.Cluster, other.Cluster), k.Partition.Compare(other.Partition))
}

// Usage is how a cluster read a partition in the window.
type Usage struct {
	Key
	Accesses int
	lastRead time.Time
	// daily counts accesses by UTC day, today first. The window touches eight days.
	daily [windowDays + 1]int32
}

// Heat is the mean number of accesses a day.
func (u *Usage) Heat() float64 { return heatOf(u.Accesses) }

func heatOf(accesses int) float64 { return float64(accesses) / windowDays }

// Heat holds the usage of every partition in the window before one instant.
type Heat struct {
	now   time.Time
	usage map[Key]*Usage
}

// NewHeat returns an empty window that ends just before now.
func NewHeat(now time.Time) *Heat { return &Heat{now: now, usage: map[Key]*Usage{}} }

// Add counts a scan, if it lies in the window.
func (h *Heat) Add(cluster string, at time.Time, scan lake.Scan) {
	if at.Before(h.now.Add(-Window)) || !at.Before(h.now) {
		return
	}
	daysAgo := h.now.Truncate(day).Sub(at.Truncate(day)) / day
	for _, name := range scan.Partitions {
		key := Key{Cluster: cluster, Partition: scan.Table.Partition(name)}
		usage := h.usage[key]
		if usage == nil {
			key.Partition.Name = strings.Clone(name) // or it would keep the scan's whole list alive
			usage = &Usage{Key: key}
			h.usage[key] = usage
		}
		usage.Accesses++
		usage.daily[daysAgo]++
		if at.After(usage.lastRead) {
			usage.lastRead = at
		}
	}
}

// Hottest returns every partition that was read, hottest first.
func (h *Heat) Hottest() []*Usage {
	all := make([]*Usage, 0, len(h.usage))
	for _, usage := range h.usage {
		all = append(all, usage)
	}
	slices.SortFunc(all, func(a, b *Usage) int {
		if a.Accesses != b.Accesses {
			return b.Accesses - a.Accesses
		}
		return a.Compare(b.Key)
	})
	return all
}
