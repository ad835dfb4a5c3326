// Package simulate replays a log of queries through the production planner, and through the caches
// that it is compared with. It is pure: reads, writes and sizes go in, and counts of bytes come out.
package simulate

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/policy"
)

const day = 24 * time.Hour

// Log holds the reads and writes to replay.
type Log struct {
	history *policy.History
	// reads are oldest first.
	reads      []read
	writes     []write
	tables     map[lake.Table]*table
	partitions []*partition
}

type read struct {
	at      time.Time
	cluster string
	table   *table
	// named is empty for a scan whose partitions the event does not give.
	named []*partition
	bytes int64
}

type write struct {
	at     time.Time
	target lake.Partition
}

type table struct {
	name   lake.Table
	byName map[string]*partition
	// partitions has those with a size, by name, once the log has been surveyed.
	partitions []*partition
	firstRead  time.Time
}

type partition struct {
	lake.Partition
	// id is its index in the log's partitions.
	id int
	// firstRead is zero if no event names it.
	firstRead time.Time
	// Facts.Created is when it is taken to exist from, and Facts.Bytes is 0 while the size is unknown.
	policy.Facts
	source Source
	// guessed is set if Created was derived from firstRead.
	guessed bool
}

// NewLog returns an empty log.
func NewLog() *Log { return &Log{history: policy.NewHistory(), tables: map[lake.Table]*table{}} }

// AddRead takes a scan. Scans must come oldest first.
func (l *Log) AddRead(cluster string, at time.Time, scan lake.Scan) {
	l.history.Add(cluster, at, scan)
	t := l.tables[scan.Table]
	if t == nil {
		t = &table{name: scan.Table, byName: map[string]*partition{}, firstRead: at}
		l.tables[scan.Table] = t
	}
	r := read{at: at, cluster: cluster, table: t, bytes: scan.Bytes}
	for _, name := range scan.Partitions {
		if name != lake.UnknownPartitions {
			p := l.partition(t, name)
			if r.named = append(r.named, p); p.firstRead.IsZero() {
				p.firstRead = at
			}
		}
	}
	l.reads = append(l.reads, r)
}

// AddWrite takes a reported write, in any order. The name lake.UnknownPartitions means the whole table.
func (l *Log) AddWrite(at time.Time, target lake.Partition) {
	l.writes = append(l.writes, write{at, target})
}

// Clusters returns those that have read anything, sorted.
func (l *Log) Clusters() []string { return l.history.Clusters() }

func (l *Log) partition(t *table, name string) *partition {
	if t.byName[name] == nil {
		p := &partition{Partition: t.name.Partition(strings.Clone(name)), id: len(l.partitions)}
		t.byName[p.Name], l.partitions = p, append(l.partitions, p)
	}
	return t.byName[name]
}

func (l *Log) sortedTables() []*table {
	return slices.SortedFunc(maps.Values(l.tables), func(a, b *table) int { return strings.Compare(a.name.String(), b.name.String()) })
}

func (p *partition) existsAt(now time.Time) bool { return p.Bytes > 0 && !p.Created.After(now) }

// spread divides a read's bytes among its partitions by their sizes, to the byte. A read that gives no
// bytes takes them whole.
func (r read) spread(visit func(p *partition, bytes int64)) {
	among := r.named
	if len(among) == 0 {
		among = r.table.partitions
	}
	var total, passed, given int64
	for _, p := range among {
		if p.existsAt(r.at) {
			total += p.Bytes
		}
	}
	for _, p := range among {
		if !p.existsAt(r.at) {
			continue
		}
		passed += p.Bytes
		upTo := passed
		if r.bytes >= 0 {
			upTo = scale(passed, r.bytes, total)
		}
		if upTo > given {
			visit(p, upTo-given)
		}
		given = upTo
	}
}
