// Package forecast predicts how often each partition of a table is read in the coming day.
//
// A read is taken to have one of two causes: the partition's age, as when a dashboard reads
// yesterday, or the partition itself, as when Black Friday stays hot. The past reads are divided
// between the two, which gives each partition two series of days: its own, and that of the partitions
// that had the age which it is about to have. Each series is continued, and the two are added.
package forecast

import (
	"math"
	"slices"
	"time"
)

const (
	// Days is how far back a forecast looks: four of each weekday.
	Days = 4 * week
	// Up to this age, a partition is presumed to be read for being new.
	youngAge = 8
	// A one-off that covers this many old periods, or undated partitions, is a backfill.
	backfillPeriods, backfillUndated = 8, 40
	splitRounds                      = 40
	// With fewer known days than this, no day can be told to be odd.
	fewDays = 3
	// With fewer reads a day than this, a table shows no rhythm.
	busyDay = 5
)

// Read is a number of reads of a partition on one day, where day 1 is the last 24 hours.
type Read struct {
	Partition int32
	Day       int32
	Count     float64
}

// Past is what is known of the days before a forecast.
type Past struct {
	Now time.Time
	// Known is false for a day on which no events came in at all, which is not the same as no reads.
	Known [Days + 1]bool
	// Reads has at most one entry for each partition and day.
	Reads []Read
	// Burst is set when the last day's reads came within a few hours, and have stopped.
	Burst bool
}

// Cause is what a forecast mostly rests on.
type Cause int

const (
	// Itself means that this very partition has been read day after day.
	Itself Cause = iota
	// Age means that the table's partitions are read at this age.
	Age
	// Weekday means that such reads come on this day of the week.
	Weekday
	// Surge means that such reads began within the last day.
	Surge
)

// Forecast is for one partition.
type Forecast struct {
	Reads float64
	Cause Cause
	// Age counts the table's periods, usually days. It has a meaning only with the cause Age.
	Age int32
}

// table is the state of one forecast.
type table struct {
	*Calendar
	past *Past
	// slotOn is the period in which each day mostly lies.
	slotOn [Days + 1]int32
}

// cell is the partitions of one kind at one age.
type cell struct{ kind, age int32 }

// Forecast returns one entry for each of the calendar's partitions.
func (c *Calendar) Forecast(past *Past) []Forecast {
	t := table{Calendar: c, past: past}
	for d := range t.slotOn {
		if c.period != nil {
			t.slotOn[d] = c.period(past.Now.Add(day/2 - time.Duration(d)*day))
		}
	}
	own, aged := t.split()
	usual := t.rhythm()
	knownDays := 0
	for _, known := range past.Known {
		if known {
			knownDays++
		}
	}
	predict := func(x *series) outlook {
		if x == nil {
			return outlook{}
		} else if knownDays < fewDays {
			return outlook{steady: x.mean()}
		}
		return x.predict(&usual)
	}

	byCell := make(map[cell]outlook, len(aged))
	for at, x := range aged {
		byCell[at] = predict(x)
	}
	forecasts := make([]Forecast, len(c.slots))
	steady, weekly := make([]float64, len(forecasts)), make([]float64, len(forecasts))
	surges, lastWeeks := make([]float64, len(forecasts)), make([]float64, len(forecasts))
	for p := range forecasts {
		mine, ofAge := predict(own[p]), outlook{}
		if at := t.cellOf(int32(p), 0); c.dated[p] {
			ofAge, forecasts[p].Age = byCell[at], at.age
		}
		if ofAge.steady > mine.steady {
			forecasts[p].Cause = Age
		}
		steady[p], weekly[p] = mine.steady+ofAge.steady, mine.weekly+ofAge.weekly
		surges[p], lastWeeks[p] = mine.surge+ofAge.surge, mine.lastWeek+ofAge.lastWeek
	}
	t.dropBackfill(surges)
	t.dropBackfill(lastWeeks)
	// A table that turned hot yesterday more often stays so than not, unless the reads came in one go.
	trust := 0.8
	if past.Burst {
		trust = 0.05
	}
	for p := range forecasts {
		recurring, surge := weekly[p]+lastWeeks[p], trust*surges[p]
		forecasts[p].Reads = steady[p] + recurring + surge
		if surge > max(steady[p], recurring) {
			forecasts[p].Cause = Surge
		} else if recurring > steady[p] {
			forecasts[p].Cause = Weekday
		}
	}
	return forecasts
}

func (t *table) cellOf(partition, day int32) cell {
	return cell{kind: t.kinds[partition], age: t.slotOn[day] - t.slots[partition]}
}

// membersOf counts the partitions that were in a cell on a day.
func (t *table) membersOf(at cell, day int32) float64 {
	return float64(t.members[place{at.kind, t.slotOn[day] - at.age}])
}

// split divides each read between its partition and its age, by fitting a Poisson rate to each with
// expectation maximisation. A cause that the other days contradict fades; where nothing tells the two
// apart, the first guess stands.
func (t *table) split() (own []*series, aged map[cell]*series) {
	type claim struct {
		cell           int
		members, byAge float64
	}
	reads, claims, cells := t.past.Reads, make([]claim, len(t.past.Reads)), map[cell]int{}
	for i, read := range reads {
		if at := t.cellOf(read.Partition, read.Day); t.dated[read.Partition] {
			if _, known := cells[at]; !known {
				cells[at] = len(cells)
			}
			claims[i] = claim{cell: cells[at], members: t.membersOf(at, read.Day), byAge: 0.2}
			if at.age <= youngAge {
				claims[i].byAge = 0.8
			}
		}
	}
	ageRates, ownRates := make([]float64, len(cells)), make([]float64, len(t.slots))
	for round := 0; round < splitRounds && len(cells) > 0; round++ {
		clear(ageRates)
		clear(ownRates)
		for i, read := range reads {
			if claim := claims[i]; claim.members > 0 {
				ageRates[claim.cell] += read.Count * claim.byAge / claim.members
				ownRates[read.Partition] += read.Count * (1 - claim.byAge)
			}
		}
		for i, read := range reads {
			if claim := &claims[i]; claim.members > 0 {
				claim.byAge = ageRates[claim.cell] / (ageRates[claim.cell] + ownRates[read.Partition])
			}
		}
	}

	own, aged = make([]*series, len(t.slots)), make(map[cell]*series, len(cells))
	for at := range cells {
		aged[at] = t.blank(func(day int32) bool { return t.membersOf(at, day) > 0 })
	}
	for i, read := range reads {
		if own[read.Partition] == nil {
			own[read.Partition] = t.blank(func(int32) bool { return true })
		}
		own[read.Partition][read.Day] += read.Count * (1 - claims[i].byAge)
		if claims[i].members > 0 {
			aged[t.cellOf(read.Partition, read.Day)][read.Day] += read.Count * claims[i].byAge / claims[i].members
		}
	}
	return own, aged
}

// blank returns a series of zeros on the days that are known.
func (t *table) blank(existed func(day int32) bool) *series {
	var x series
	for day := range x {
		if !t.past.Known[day] || !existed(int32(day)) {
			x[day] = math.NaN()
		}
	}
	return &x
}

func (x *series) mean() float64 {
	sum, days := 0.0, 0.0
	for _, reads := range x {
		if !math.IsNaN(reads) {
			sum, days = sum+reads, days+1
		}
	}
	return sum / max(days, 1)
}

// rhythm compares each day of the weekend with the working days around it. Other weekly patterns are
// found in each series, once they have recurred.
func (t *table) rhythm() (usual rhythm) {
	isWeekend := func(d int) bool {
		// A day here starts at any hour, so it counts if a good part of it lies in a weekend.
		return slices.ContainsFunc([]time.Duration{day / 4, 3 * day / 4}, func(into time.Duration) bool {
			weekday := t.past.Now.Add(into - time.Duration(d)*day).UTC().Weekday()
			return weekday == time.Saturday || weekday == time.Sunday
		})
	}
	totals := t.blank(func(int32) bool { return true })
	for _, read := range t.past.Reads {
		totals[read.Day] += read.Count
	}
	working := *totals
	for d := range working {
		if isWeekend(d) {
			working[d] = math.NaN()
		}
	}
	lately := around(0, &working)
	for d := week + 1; d <= Days; d++ {
		usual.dormant[d] = lately >= busyDay && max(totals[d], around(d, &working)) < lately/8
	}
	for weekday := range week {
		var shares []float64
		for d := weekday; d <= Days && isWeekend(weekday); d += week {
			if level := around(d, &working); level >= busyDay && !math.IsNaN(totals[d]) {
				shares = append(shares, totals[d]/level)
			}
		}
		share := 1.0
		if len(shares) > 0 {
			// One busy weekend may be the start of something, and not the custom.
			share = min(lowMedian(shares), float64(len(shares)))
		}
		for d := weekday; d <= Days; d += week {
			usual.share[d] = share
		}
	}
	return usual
}

// dropBackfill takes out of a one-off the part that looks like a job going through old data.
func (t *table) dropBackfill(oneOff []float64) {
	isOld := func(p int) bool { return !t.dated[p] || t.slotOn[0]-t.slots[p] > youngAge }
	var old []float64
	periods, undated := map[int32]bool{}, 0
	for p, reads := range oneOff {
		if reads > 0 && isOld(p) {
			if old = append(old, reads); t.dated[p] {
				periods[t.slots[p]] = true
			} else {
				undated++
			}
		}
	}
	floor := 0.0
	if len(periods) >= backfillPeriods || undated >= backfillUndated {
		slices.Sort(old)
		floor = old[len(old)*9/10]
		floor += noise(floor)
	}
	for p := range oneOff {
		if oneOff[p] = max(oneOff[p]-floor, 0); t.dated[p] && isOld(p) {
			oneOff[p] /= 2
		}
	}
}
