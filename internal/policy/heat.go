package policy

import (
	"slices"
	"strings"
	"time"

	"github.com/thermocline/thermocline/internal/lake"
)

// hotColumnShare is the share of a table's scans that makes a column hot.
const hotColumnShare = 0.05

// Usage is how often a cluster read a partition in the window.
type Usage struct {
	Key
	Accesses int
}

// Heat is the mean number of accesses a day.
func (u Usage) Heat() float64 { return float64(u.Accesses) / windowDays }

// Hottest returns every partition that was read in the window before now, hottest first.
func (h *History) Hottest(now time.Time) (all []Usage) {
	for cluster := range h.clusters {
		source := h.source(cluster, now)
		for name, table := range h.tables {
			accesses := map[int32]int{}
			table.logs[source].each(now, Window, func(r record, partitions []int32) {
				for _, id := range partitions {
					accesses[id] += int(r.accesses)
				}
			})
			for id, count := range accesses {
				if count > 0 {
					all = append(all, Usage{Key{cluster, name.Partition(table.partitions.texts[id])}, count})
				}
			}
		}
	}
	slices.SortFunc(all, func(a, b Usage) int {
		if a.Accesses != b.Accesses {
			return b.Accesses - a.Accesses
		}
		return a.Compare(b.Key)
	})
	return all
}

// Daily returns, by name, the accesses of a table's partitions on each of so many days before now,
// oldest first.
func (h *History) Daily(cluster string, name lake.Table, now time.Time, days int) map[string][]int {
	daily := map[string][]int{}
	if table := h.tables[name]; table != nil {
		table.logs[h.source(cluster, now)].each(now, time.Duration(days)*day, func(r record, partitions []int32) {
			for _, id := range partitions {
				partition := table.partitions.texts[id]
				if daily[partition] == nil {
					daily[partition] = make([]int, days)
				}
				daily[partition][days-int(r.dayBefore(now))] += int(r.accesses)
			}
		})
	}
	return daily
}

// hotColumns returns, sorted, the columns that a cluster's queries commonly read of a table. It
// returns none unless most of those queries name theirs.
func (t *tableHistory) hotColumns(cluster string, now time.Time) (hot []string) {
	bySet, scans := map[int32]float64{}, 0.0
	t.logs[logKey{cluster: cluster}].each(now, Window, func(r record, _ []int32) { bySet[r.columnSet]++; scans++ })
	byColumn := map[string]float64{}
	for set, count := range bySet {
		for column := range strings.SplitSeq(t.columnSets.texts[set], "\n") {
			byColumn[column] += count
		}
	}
	if byColumn[""] > scans/2 {
		return nil
	}
	for column, count := range byColumn {
		if column != "" && count >= hotColumnShare*scans {
			hot = append(hot, column)
		}
	}
	slices.Sort(hot)
	return hot
}
