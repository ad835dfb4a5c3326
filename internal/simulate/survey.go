package simulate

import (
	"cmp"
	"errors"
	"maps"
	"math/bits"
	"slices"

	"github.com/thermocline/thermocline/internal/policy"
)

const (
	describeBatch = 1000
	// remainder stands for the part of a table that is scanned, and that no event names.
	remainder = "unnamed=partitions"
)

// ErrNoSizes means that there is nothing to measure a cache against.
var ErrNoSizes = errors.New("no partition's size is known")

// Source is where a partition's size comes from.
type Source int

const (
	// Unsized partitions are left out of the replay.
	Unsized Source = iota
	// Described ones have the catalog's size.
	Described
	// ReadAlone ones have the bytes of the largest scan of them alone.
	ReadAlone
	// Apportioned ones have a share of a scan of several.
	Apportioned
	// LikeSiblings ones have the mean size of their table's others.
	LikeSiblings
)

// Lake is a log with the size and the birth of each partition. It is safe for concurrent use.
type Lake struct {
	log *Log
	// Sources counts the partitions by where their sizes come from.
	Sources map[Source]int
	// births are in the order of their announcements.
	births []*partition
}

// Survey ends the log. The catalog may be nil; what it lacks is estimated from the events. Progress is
// told after each table that the catalog describes.
func (l *Log) Survey(catalog policy.Catalog, progress func(done, total int)) (*Lake, error) {
	tables := l.sortedTables()
	for i := 0; i < len(tables) && catalog != nil; i++ {
		if err := l.describe(tables[i], catalog); err != nil && !errors.Is(err, policy.ErrUnreadable) {
			return nil, err
		}
		progress(i+1, len(tables))
	}
	l.sizeByScans()
	for _, t := range tables {
		t.partitions = slices.Collect(maps.Values(t.byName))
		t.sizeBySiblings()
		t.date()
	}
	l.sizeRemainders()

	surveyed := &Lake{log: l, Sources: map[Source]int{}}
	for _, t := range tables {
		t.partitions = t.partitions[:0]
		for _, name := range slices.Sorted(maps.Keys(t.byName)) {
			p := t.byName[name]
			if surveyed.Sources[p.source]++; p.Bytes > 0 {
				t.partitions = append(t.partitions, p)
			}
		}
		surveyed.births = append(surveyed.births, t.partitions...)
	}
	if len(surveyed.births) == 0 {
		return nil, ErrNoSizes
	}
	slices.SortStableFunc(surveyed.births, func(a, b *partition) int { return a.announced().Compare(b.announced()) })
	// Two queries that write a partition at one instant cost one load.
	slices.SortFunc(l.writes, func(a, b write) int { return cmp.Or(a.at.Compare(b.at), a.target.Compare(b.target)) })
	l.writes = slices.CompactFunc(l.writes, func(a, b write) bool { return a.at.Equal(b.at) && a.target == b.target })
	return surveyed, nil
}

func (l *Log) describe(t *table, catalog policy.Catalog) error {
	names, err := catalog.Names(t.name)
	if err != nil {
		return err
	}
	for batch := range slices.Chunk(names, describeBatch) {
		described, err := catalog.Describe(t.name, batch)
		if err != nil {
			return err
		}
		for _, name := range batch {
			if facts, exists := described[name]; exists {
				p := l.partition(t, name)
				if p.Facts, p.Bytes = facts, 0; facts.Bytes > 0 {
					p.Bytes, p.source = facts.Bytes, Described
				}
			}
		}
	}
	return nil
}

// sizeByScans takes the largest of the estimates, since a query seldom reads every column.
func (l *Log) sizeByScans() {
	scans := slices.DeleteFunc(slices.Clone(l.reads), func(r read) bool { return r.bytes <= 0 || len(r.named) == 0 })
	// The fewer partitions a scan names, the more it tells of each. Of equals, the largest goes first.
	slices.SortStableFunc(scans, func(a, b read) int { return cmp.Or(len(a.named)-len(b.named), cmp.Compare(b.bytes, a.bytes)) })
	for _, r := range scans {
		var described, estimated, unsized int64
		for _, p := range r.named {
			switch p.source {
			case Unsized:
				unsized++
			case Described:
				described += p.Bytes
			default:
				estimated += p.Bytes
			}
		}
		left := r.bytes - described - estimated
		for _, p := range r.named {
			switch {
			case len(r.named) == 1 && p.source == Unsized:
				p.Bytes, p.source = r.bytes, ReadAlone
			case p.source == Unsized && left > 0:
				p.Bytes, p.source = max(left/unsized, 1), Apportioned
			case p.source == Unsized: // the scan took only a part of the others, and so of this one
				p.Bytes, p.source = (described+estimated)/(int64(len(r.named))-unsized), Apportioned
			case p.source != Described && unsized == 0 && left > 0: // together they are larger than was thought
				p.Bytes += scale(p.Bytes, left, estimated)
			}
		}
	}
}

func (t *table) sizeBySiblings() {
	var total, sized int64
	for _, p := range t.partitions {
		total, sized = total+p.Bytes, sized+min(p.Bytes, 1)
	}
	for _, p := range t.partitions {
		if p.source == Unsized && sized > 0 {
			p.Bytes, p.source = total/sized, LikeSiblings
		}
	}
}

// sizeRemainders keeps a few small partitions from seeming to serve the scans of a large table.
func (l *Log) sizeRemainders() {
	for _, r := range l.reads {
		if len(r.named) > 0 {
			continue
		}
		left, described := r.bytes, false
		for _, p := range r.table.partitions {
			if p.existsAt(r.at) {
				left, described = left-p.Bytes, described || p.source == Described
			}
		}
		if left > 0 && !described {
			p := l.partition(r.table, remainder)
			p.Bytes, p.source, p.Created = max(p.Bytes, left), Apportioned, r.table.firstRead.Add(-lead)
		}
	}
}

// scale returns value × part ÷ whole without overflow, for a value no greater than the whole.
func scale(value, part, whole int64) int64 {
	high, low := bits.Mul64(uint64(value), uint64(part))
	quotient, _ := bits.Div64(high, low, uint64(whole))
	return int64(quotient)
}
