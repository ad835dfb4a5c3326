// Package policy decides what is worth caching. It is pure: reads, sizes, pins and the time go in,
// and a plan comes out. So the simulator runs the very code that the tagger does.
package policy

import (
	"cmp"
	"maps"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/thermocline/thermocline/internal/forecast"
	"github.com/thermocline/thermocline/internal/lake"
)

const (
	day        = 24 * time.Hour
	windowDays = 7
	// Window is how far back heat looks, and Lookback how far a forecast does.
	Window   = windowDays * day
	Lookback = forecast.Days * day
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

// History holds reads compactly. Whatever is asked of it sees only the reads before the time given.
type History struct {
	tables map[lake.Table]*tableHistory
	// eventTimes holds, for each cluster, the times of its query events in milliseconds.
	eventTimes map[string][]int64
	clusters   map[string]bool
}

type tableHistory struct {
	partitions, columnSets interned
	// logs has each cluster's query events, and apart from them what its cache nodes reported.
	logs map[logKey]*readLog
}

type logKey struct {
	cluster   string
	fromNodes bool
}

// readLog is in the order of time. Each record's partitions lie in one shared slice.
type readLog struct {
	records    []record
	partitions []int32
}

type record struct {
	at           int64
	bytes        float32
	first, count int32
	columnSet    int32
	accesses     int32
}

type interned struct {
	ids   map[string]int32
	texts []string
}

func (in *interned) id(text string) int32 {
	id, known := in.ids[text]
	if !known {
		if in.ids == nil {
			in.ids = map[string]int32{}
		}
		text = strings.Clone(text) // or it would keep a scan's whole list alive
		id, in.texts = int32(len(in.texts)), append(in.texts, text)
		in.ids[text] = id
	}
	return id
}

// NewHistory returns an empty history.
func NewHistory() *History {
	return &History{tables: map[lake.Table]*tableHistory{}, eventTimes: map[string][]int64{}, clusters: map[string]bool{}}
}

// Add takes a scan from a query event. Scans must come oldest first.
func (h *History) Add(cluster string, at time.Time, scan lake.Scan) {
	h.add(logKey{cluster: cluster}, at, scan, 1)
	// One time for each minute is enough to tell when a cluster's events flowed.
	if times := h.eventTimes[cluster]; len(times) == 0 || at.UnixMilli()-times[len(times)-1] >= time.Minute.Milliseconds() {
		h.eventTimes[cluster] = append(times, at.UnixMilli())
	}
}

// AddServed takes what cache nodes served of a partition, to so many queries. It must come oldest first.
func (h *History) AddServed(cluster string, at time.Time, partition lake.Partition, accesses int, bytes int64) {
	h.add(logKey{cluster: cluster, fromNodes: true}, at, lake.Scan{Table: partition.Table, Partitions: []string{partition.Name}, Bytes: bytes}, accesses)
}

func (h *History) add(key logKey, at time.Time, scan lake.Scan, accesses int) {
	table := h.tables[scan.Table]
	if table == nil {
		table = &tableHistory{logs: map[logKey]*readLog{}}
		h.tables[scan.Table] = table
	}
	log := table.logs[key]
	if log == nil {
		log = &readLog{}
		table.logs[key], h.clusters[key.cluster] = log, true
	}
	log.records = append(log.records, record{
		at: at.UnixMilli(), bytes: float32(scan.Bytes), first: int32(len(log.partitions)), count: int32(len(scan.Partitions)),
		columnSet: table.columnSets.id(strings.Join(scan.Columns, "\n")), accesses: int32(accesses),
	})
	for _, name := range scan.Partitions {
		log.partitions = append(log.partitions, table.partitions.id(name))
	}
}

// Clusters returns those that have read anything.
func (h *History) Clusters() []string { return slices.Sorted(maps.Keys(h.clusters)) }

// Tables returns those that have been read.
func (h *History) Tables() []lake.Table { return slices.Collect(maps.Keys(h.tables)) }

// source says where a cluster's accesses come from: its events if it had any in the window, and else
// its nodes. Both see the same queries, so they are never added.
func (h *History) source(cluster string, now time.Time) logKey {
	times := h.eventTimes[cluster]
	first, _ := slices.BinarySearch(times, now.Add(-Window-time.Minute).UnixMilli())
	return logKey{cluster: cluster, fromNodes: first == len(times) || times[first] >= now.UnixMilli()}
}

// each visits the records in a span of time before now. The log may be nil.
func (l *readLog) each(now time.Time, span time.Duration, visit func(r record, partitions []int32)) {
	if l == nil {
		return
	}
	from, to := now.Add(-span).UnixMilli(), now.UnixMilli()
	for _, r := range l.records[sort.Search(len(l.records), func(i int) bool { return l.records[i].at >= from }):] {
		if r.at >= to {
			return
		}
		visit(r, l.partitions[r.first:r.first+r.count])
	}
}

// dayBefore is 1 for the 24 hours before now.
func (r record) dayBefore(now time.Time) int32 {
	return int32((now.UnixMilli()-r.at-1)/day.Milliseconds()) + 1
}
