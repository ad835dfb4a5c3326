package policy

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/thermocline/thermocline/internal/forecast"
	"github.com/thermocline/thermocline/internal/lake"
)

const (
	// So many of a table's most read partitions, and of its last by name, are described before any is
	// chosen. The others are taken to be of their mean size until then.
	sampleSize = 32
	// Where the names hold no dates, the creation times of more are needed.
	undatedSampleSize = 2500
)

// tableView is a table as the history and the catalog know it together. Partitions are numbered as in
// the history, and those that were never read follow.
type tableView struct {
	name    lake.Table
	history *tableHistory
	names   []string
	ids     map[string]int32
	exists  []bool
	// whole is the number of UnknownPartitions, or -1.
	whole int32

	facts map[int32]Facts
	// created also has the partitions that were looked up for that alone.
	created    []time.Time
	meanBytes  float64
	totalBytes float64
	// sample is the location of the most read partition.
	sample   lake.Location
	asRead   bool
	calendar *forecast.Calendar
}

// assess finds each cluster's candidates in one table.
func (h *History) assess(name lake.Table, request *Request, clusters map[string]*clusterState, tagged []Key, catalog Catalog) (all []*assessment, err error) {
	view := &tableView{name: name, history: cmp.Or(h.tables[name], &tableHistory{})}
	for _, cluster := range clusters {
		if a := newAssessment(view, cluster, request, tagged); a.matters() {
			all = append(all, a)
		}
	}
	if len(all) == 0 {
		return nil, nil
	}
	err = view.load(request.Now, catalog)
	for _, a := range all {
		if err == nil {
			a.run(catalog)
		} else if errors.Is(err, ErrUnreadable) {
			a.keepAll()
		}
	}
	if errors.Is(err, ErrUnreadable) {
		err = nil
	}
	return all, err
}

func (v *tableView) load(now time.Time, catalog Catalog) error {
	existing, err := catalog.Names(v.name)
	if err != nil {
		return err
	}
	read := v.history.partitions
	v.names, v.exists = slices.Clone(read.texts), make([]bool, len(read.texts))
	v.ids = make(map[string]int32, len(existing))
	for _, name := range existing {
		id, wasRead := read.ids[name]
		if !wasRead {
			id, v.names, v.exists = int32(len(v.names)), append(v.names, name), append(v.exists, false)
		}
		v.ids[name], v.exists[id] = id, true
	}
	v.whole = int32(slices.Index(read.texts, lake.UnknownPartitions))
	v.facts, v.created = map[int32]Facts{}, make([]time.Time, len(v.names))
	if len(existing) == 0 {
		return nil
	}

	pick := v.sampler(now, existing)
	sample := pick(sampleSize)
	if len(existing) > len(sample) && forecast.Date(existing[len(existing)/2]).IsZero() {
		if err := v.glance(catalog, pick(undatedSampleSize)); err != nil {
			return err
		}
	}
	described, err := catalog.Describe(v.name, sample)
	v.sample, v.asRead = described[sample[0]].Location, described[sample[0]].AsRead
	for name, facts := range described {
		v.facts[v.ids[name]], v.created[v.ids[name]] = facts, facts.Created
	}
	var bytes, sized int64
	for _, facts := range v.facts {
		if facts.Bytes >= 0 {
			bytes, sized = bytes+facts.Bytes, sized+1
		}
	}
	v.meanBytes = float64(bytes) / float64(max(sized, 1))
	v.totalBytes = v.meanBytes * float64(len(existing))
	return err
}

// glance learns creation times, and the sizes that cost no listing.
func (v *tableView) glance(catalog Catalog, names []string) error {
	describe := catalog.Describe
	if lister, lists := catalog.(Lister); lists {
		describe = lister.Glance
	}
	described, err := describe(v.name, names)
	for name, facts := range described {
		if v.created[v.ids[name]] = facts.Created; facts.Bytes > 0 {
			v.facts[v.ids[name]] = facts
		}
	}
	return err
}

// sampler returns what picks so many of the most read partitions and of the last, with the most read first.
func (v *tableView) sampler(now time.Time, existing []string) func(size int) []string {
	accesses := make([]int32, len(v.names))
	for _, log := range v.history.logs {
		log.each(now, Lookback, func(r record, partitions []int32) {
			for _, id := range partitions {
				accesses[id] += r.accesses
			}
		})
	}
	// Longer names come later, so that batch=10 follows batch=9.
	last := slices.SortedStableFunc(slices.Values(existing), func(a, b string) int { return len(a) - len(b) })
	mostRead := slices.Clone(last)
	slices.Reverse(mostRead)
	slices.SortStableFunc(mostRead, func(a, b string) int { return int(accesses[v.ids[b]] - accesses[v.ids[a]]) })
	return func(size int) []string {
		if len(existing) <= 2*size {
			return mostRead
		}
		others := slices.Concat(mostRead[1:size], last[len(last)-size:])
		slices.Sort(others)
		return slices.Concat(mostRead[:1], slices.DeleteFunc(slices.Compact(others), func(name string) bool { return name == mostRead[0] }))
	}
}

// bytesOf is zero when nothing is known of the table's sizes.
func (v *tableView) bytesOf(id int32) float64 {
	if facts, described := v.facts[id]; described && facts.Bytes >= 0 {
		return float64(facts.Bytes)
	}
	return v.meanBytes
}

func (v *tableView) forecast(past *forecast.Past) []forecast.Forecast {
	if v.calendar == nil {
		v.calendar = forecast.NewCalendar(v.names, v.created)
	}
	return v.calendar.Forecast(past)
}
