package dashboard

import (
	"context"
	"maps"
	"sync"
	"time"
	"unique"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/lakeview"
	"github.com/thermocline/thermocline/internal/policy"
	"github.com/thermocline/thermocline/internal/store"
)

const (
	day = 24 * time.Hour
	// mapDays is the width of a heat map. Its days are those of UTC, and the last is today.
	mapDays = 14
)

// readCounts holds the reads of each partition on each day. The store keeps reads by time alone, so
// that counting a query is cheap, and finding one table's there would mean reading them all.
type readCounts struct {
	refresh slow[struct{}]
	mu      sync.Mutex
	// days is keyed by seconds since 1970. Its values never change.
	days map[int64]*dayCounts
}

type dayCounts struct {
	// rows is the store's count, or -1 if the day was not over.
	rows     int64
	clusters []string
	tables   map[lake.Table][]clusterCounts
}

type clusterCounts struct {
	cluster    string
	reads      int
	partitions []partitionCount
}

type partitionCount struct {
	name  unique.Handle[string]
	reads int
}

// fortnight is the days of a heat map, oldest first. One that has not been counted yet is nil.
type fortnight struct {
	first time.Time
	days  [mapDays]*dayCounts
}

// daily is a row of a heat map.
type daily [mapDays]int

func (d daily) total() (total int) {
	for _, reads := range d {
		total += reads
	}
	return total
}

func (c *readCounts) get(ctx context.Context, db store.Reader, now time.Time) (fortnight, error) {
	f := fortnight{first: now.UTC().Truncate(day).Add(-(mapDays - 1) * day)}
	refreshed := c.refresh.get(ctx, f.first.Unix(), func(ctx context.Context) (struct{}, error) { return struct{}{}, c.count(ctx, db, f.first) })
	c.mu.Lock()
	defer c.mu.Unlock()
	for i := range f.days {
		f.days[i] = c.days[f.date(i).Unix()]
	}
	return f, refreshed.Err
}

// count reads today, and then each earlier day that has changed, as it does when old events are ingested.
func (c *readCounts) count(ctx context.Context, db store.Reader, first time.Time) (err error) {
	c.mu.Lock()
	if c.days == nil {
		c.days = map[int64]*dayCounts{}
	}
	maps.DeleteFunc(c.days, func(start int64, _ *dayCounts) bool { return start < first.Unix() })
	known := maps.Clone(c.days)
	c.mu.Unlock()
	for i := mapDays - 1; i >= 0; i-- {
		start, rows := first.Add(time.Duration(i)*day), int64(-1)
		if i < mapDays-1 {
			if rows, err = db.CountReadRows(ctx, start, start.Add(day)); err != nil {
				return err
			}
			if old := known[start.Unix()]; old != nil && old.rows == rows {
				continue
			}
		}
		history, err := lakeview.History(ctx, db, "", start.Add(day), day)
		if err != nil {
			return err
		}
		counts := countDay(history, start.Add(day))
		counts.rows = rows
		c.mu.Lock()
		c.days[start.Unix()] = counts
		c.mu.Unlock()
	}
	return nil
}

func countDay(history *policy.History, end time.Time) *dayCounts {
	tables, clusters := map[lake.Table][]clusterCounts{}, history.Clusters()
	for _, table := range history.Tables() {
		for _, cluster := range clusters {
			byName := history.Daily(cluster, table, end, 1)
			counts := clusterCounts{cluster: cluster, partitions: make([]partitionCount, 0, len(byName))}
			for name, reads := range byName {
				counts.reads, counts.partitions = counts.reads+reads[0], append(counts.partitions, partitionCount{unique.Make(name), reads[0]})
			}
			if counts.reads > 0 {
				tables[table] = append(tables[table], counts)
			}
		}
	}
	return &dayCounts{clusters: clusters, tables: tables}
}

// clusters returns, with repeats, those that have read in the days counted so far.
func (c *readCounts) clusters() (clusters []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, counts := range c.days {
		clusters = append(clusters, counts.clusters...)
	}
	return clusters
}

func (f fortnight) date(i int) time.Time { return f.first.Add(time.Duration(i) * day) }

// counted is how many days are known.
func (f fortnight) counted() (days int) {
	for _, counts := range f.days {
		if counts != nil {
			days++
		}
	}
	return days
}

// tables returns the reads of every table by a cluster, or by all for an empty name.
func (f fortnight) tables(cluster string) map[lake.Table]*daily {
	tables := map[lake.Table]*daily{}
	for i, counts := range f.days {
		if counts == nil {
			continue
		}
		for table, clusters := range counts.tables {
			for _, c := range clusters {
				if cluster == "" || c.cluster == cluster {
					if tables[table] == nil {
						tables[table] = &daily{}
					}
					tables[table][i] += c.reads
				}
			}
		}
	}
	return tables
}

// each visits the counts of a table's partitions.
func (f fortnight) each(cluster string, table lake.Table, visit func(day int, cluster string, count partitionCount)) {
	for i, counts := range f.days {
		if counts == nil {
			continue
		}
		for _, c := range counts.tables[table] {
			if cluster == "" || c.cluster == cluster {
				for _, count := range c.partitions {
					visit(i, c.cluster, count)
				}
			}
		}
	}
}
