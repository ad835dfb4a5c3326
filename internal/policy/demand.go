package policy

import (
	"slices"
	"time"

	"github.com/thermocline/thermocline/internal/forecast"
)

const (
	// assumedBytes is what a scan is taken to have read if it names neither partitions nor bytes.
	assumedBytes = 1 << 30
	// A burst has this share of a day's reads within so many hours.
	burstShare, burstHours = 0.8, 3
)

// demand is a cluster's forecast for each partition of a table.
type demand struct {
	named []forecast.Forecast
	// depth is how much of what is held of a partition a typical read takes.
	depth float64
	// whole is the scans that name no partitions, each counted by the share of the table that it reads.
	whole forecast.Forecast
}

// wholeShare is how much of the table a scan read that named no partitions.
func (a *assessment) wholeShare(r record) float64 {
	bytes := float64(r.bytes)
	if bytes < 0 {
		bytes = assumedBytes
	}
	if a.totalBytes == 0 {
		return 0
	}
	return min(bytes/(a.totalBytes*a.heldShare), 1)
}

// namedShare is how much of its partitions a scan read. It is small after a dynamic filter or a LIMIT.
func (a *assessment) namedShare(r record, partitions []int32) float64 {
	listed := 0.0
	for _, id := range partitions {
		listed += a.bytesOf(id) * a.heldShare
	}
	if r.bytes < 0 || listed == 0 {
		return float64(r.accesses)
	}
	return min(float64(r.bytes)/listed, float64(max(r.accesses, 1)))
}

func (a *assessment) demand(from vantage) demand {
	now, source := from.at, a.cluster.source
	named, whole := forecast.Past{Now: now, Known: from.known}, forecast.Past{Now: now, Known: from.known}
	var (
		hours                  [24]float64
		reads                  dailyReads
		wholeReads, eventBytes [forecast.Days + 1]float64
		shares, accesses       float64
	)
	a.history.logs[source].each(now, Lookback, func(r record, partitions []int32) {
		day := r.dayBefore(now)
		eventBytes[day] += max(float64(r.bytes), 0)
		if day == 1 {
			hours[(now.UnixMilli()-r.at-1)/3_600_000] += float64(r.accesses * r.count)
		}
		if partitions[0] == a.whole {
			wholeReads[day] += a.wholeShare(r)
			return
		}
		share := a.namedShare(r, partitions)
		shares, accesses = shares+share*float64(r.count), accesses+float64(r.accesses*r.count)
		for _, id := range partitions {
			reads.add(id, day, share)
		}
	})
	result := demand{depth: 1}
	if shares > 0 && accesses > 0 {
		result.depth = shares / accesses
	}
	named.Reads = reads.all
	if !source.fromNodes {
		named.Reads = a.preferServedBytes(now, named.Reads, &wholeReads, &eventBytes)
	}
	// The forecast tells chance from change by the counts, so it is given typical reads.
	for i := range named.Reads {
		named.Reads[i].Count /= result.depth
	}
	for day, count := range wholeReads {
		if count > 0 {
			whole.Reads = append(whole.Reads, forecast.Read{Day: int32(day), Count: count})
		}
	}
	named.Burst = from.busyAllDay && isBurst(hours)
	whole.Burst = named.Burst
	result.named = a.forecast(&named)
	result.whole = forecast.NewCalendar([]string{""}, nil).Forecast(&whole)[0]
	return result
}

// preferServedBytes replaces what a day's events imply by what the cache nodes measured, on the days
// when most of the table's bytes went through them. Only nodes know the bytes of each partition.
func (a *assessment) preferServedBytes(now time.Time, reads []forecast.Read, wholeReads, eventBytes *[forecast.Days + 1]float64) []forecast.Read {
	var (
		served      dailyReads
		servedBytes [forecast.Days + 1]float64
	)
	a.history.logs[logKey{cluster: a.cluster.name, fromNodes: true}].each(now, Lookback, func(r record, partitions []int32) {
		if held := a.bytesOf(partitions[0]) * a.heldShare; held > 0 {
			servedBytes[r.dayBefore(now)] += float64(r.bytes)
			served.add(partitions[0], r.dayBefore(now), float64(r.bytes)/held)
		}
	})
	measured := func(day int32) bool { return eventBytes[day] > 0 && servedBytes[day] > eventBytes[day]/2 }
	for day := range wholeReads {
		if measured(int32(day)) {
			wholeReads[day] = 0
		}
	}
	return append(slices.DeleteFunc(reads, func(read forecast.Read) bool { return measured(read.Day) }),
		slices.DeleteFunc(served.all, func(read forecast.Read) bool { return !measured(read.Day) })...)
}

// isBurst takes the reads of each of the last 24 hours, newest first.
func isBurst(hours [24]float64) bool {
	total := 0.0
	for _, reads := range hours {
		total += reads
	}
	for first := 1; first+burstHours <= len(hours); first++ {
		within := 0.0
		for _, reads := range hours[first : first+burstHours] {
			within += reads
		}
		if within > burstShare*total {
			return true
		}
	}
	return false
}

// dailyReads sums reads by partition and day. They must come in the order of time.
type dailyReads struct {
	all []forecast.Read
	// latest holds, for each partition, one more than the index of its latest entry.
	latest []int32
}

func (d *dailyReads) add(partition, day int32, count float64) {
	if count == 0 {
		return
	}
	if missing := int(partition) + 1 - len(d.latest); missing > 0 {
		d.latest = append(d.latest, make([]int32, missing)...)
	}
	if at := d.latest[partition]; at == 0 || d.all[at-1].Day != day {
		d.all = append(d.all, forecast.Read{Partition: partition, Day: day})
		d.latest[partition] = int32(len(d.all))
	}
	d.all[d.latest[partition]-1].Count += count
}

// of returns a partition's expected reads with their main cause, and how many times its size they come to.
func (d demand) of(id int32) (expected forecast.Forecast, served float64) {
	named := d.named[id]
	expected = named
	if named.Reads < d.whole.Reads {
		expected = d.whole
	}
	expected.Reads = named.Reads + d.whole.Reads
	return expected, named.Reads*d.depth + d.whole.Reads
}
