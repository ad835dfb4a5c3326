package forecast

import (
	"math"
	"slices"
)

const (
	week = 7
	// A day on which a table has less than this share of its usual reads says nothing of its level.
	faintDay = 0.1
)

// series holds reads by day: index 1 is the last 24 hours, and 0 the day to come. NaN is unknown.
type series [Days + 1]float64

// rhythm is what a whole table says of each day.
type rhythm struct {
	// share is the day's usual part of a working day's reads.
	share [Days + 1]float64
	// dormant marks the days from before the table turned hot, which say nothing of its habits now.
	dormant [Days + 1]bool
}

// outlook is what one series says of the day to come.
type outlook struct {
	// steady rests on several days, and weekly on the same weekday of several weeks.
	steady, weekly float64
	// surge was seen only in the last day, and lastWeek only seven days ago. Either may be a one-off.
	surge, lastWeek float64
}

// noise is how far a day's reads stray from their level by chance.
func noise(level float64) float64 { return 0.35*level + 2*math.Sqrt(level) + 1 }

// predict goes by medians and not by means, so that one odd day changes nothing and two do.
func (x series) predict(usual *rhythm) (result outlook) {
	var levels series
	for day := range levels {
		if levels[day] = x[day] / usual.share[day]; day == 0 || usual.share[day] < faintDay {
			levels[day] = math.NaN()
		}
	}
	for day := 1; day <= Days; day++ {
		if level := around(day, &levels); usual.share[day] < faintDay && x[day] > level+noise(level) {
			levels[day] = x[day] // unless it outdoes even the working days
		}
	}
	share, dips := 1.0, [week]bool{}
	var peaks [week]float64
	for weekday := range week {
		habit := x.habit(weekday, &levels, usual)
		peaks[weekday], dips[weekday] = habit.extra, habit.share < 1
		if weekday == 0 {
			result.weekly, result.lastWeek, share = habit.extra, habit.once, habit.share
		}
	}
	// The days that differ every week are no guide to the others.
	var buffer [Days]float64
	recent, lastDay := buffer[:0], math.NaN()
	for day := 1; day <= Days; day++ {
		level := levels[day]
		if math.IsNaN(level) || dips[day%week] {
			continue
		}
		if peak := peaks[day%week] / max(usual.share[day], faintDay); peak > 0 {
			if level < peak+noise(peak)+2*around(day, &levels) {
				continue
			}
			level -= peak
		}
		if recent = append(recent, level); day == 1 {
			lastDay = level
		}
	}
	level := levelOf(recent)
	result.steady = level * usual.share[0] * share
	if lastDay > level+noise(level) {
		// A few odd reads on a quiet weekend are not to be multiplied up to a working day's.
		result.surge = min(lastDay-level, 2*x[1]) * usual.share[0] * share
	}
	return result
}

// levelOf takes the median of the last three days, and refines it with the earlier days that agree.
func levelOf(recent []float64) float64 {
	if len(recent) == 0 {
		return 0
	}
	var last [3]float64
	typical := lowMedian(last[:copy(last[:], recent)])
	sum, weights, weight := 0.0, 0.0, 1.0
	for _, level := range recent[:min(len(recent), 2*week)] {
		if math.Abs(level-typical) <= noise(typical) {
			sum, weights = sum+weight*level, weights+weight
		}
		weight *= 0.8
	}
	// Reads that come on some days and not on others average out, once the two largest days are left aside.
	var buffer [week + 2]float64
	lastDays, spread := buffer[:copy(buffer[:], recent)], 0.0
	slices.Sort(lastDays)
	for _, level := range lastDays[:max(len(lastDays)-2, 0)] {
		spread += level / float64(len(lastDays)-2)
	}
	spread = min(spread, slices.Max(recent[:min(len(recent), 2)]))
	level := sum / weights
	return level + 0.3*max(spread-level, 0)
}

// habit is how one weekday differs from the days around it.
type habit struct {
	// extra reads come every week, and once came only in the last. share is below 1 for a quiet weekday.
	extra, once, share float64
}

func (x *series) habit(weekday int, levels *series, usual *rhythm) habit {
	var extraBuffer, shareBuffer [3]float64
	extras, shares := extraBuffer[:0], shareBuffer[:0]
	for day := (weekday+week-1)%week + 1; day <= Days && len(extras) < cap(extras); day += week {
		if math.IsNaN(x[day]) || usual.dormant[day] {
			continue
		}
		expected, extra, share := around(day, levels)*usual.share[day], 0.0, 1.0
		if x[day] > expected+noise(expected) {
			extra = x[day] - expected
		} else if x[day] < expected-noise(x[day]) {
			share = x[day] / expected
		}
		extras, shares = append(extras, extra), append(shares, share)
	}
	switch len(extras) {
	case 0:
		return habit{share: 1}
	case 1: // with no other week to contradict it, it is as likely a habit as not
		return habit{once: extras[0] / 2, share: 1}
	}
	latest := extras[0]
	slices.Sort(shares)
	result := habit{extra: lowMedian(extras), share: shares[len(shares)/2]}
	if result.extra == 0 {
		result.once = latest / 20
	} else if latest == 0 { // it has probably ended
		result.extra /= 5
	}
	return result
}

// around is the level of the week that surrounds a day, without that day.
func around(day int, levels *series) float64 {
	var buffer [week]float64
	near := buffer[:0]
	for distance := 1; distance < week && len(near) < week-2; distance++ {
		for _, other := range [...]int{day - distance, day + distance} {
			if other >= 1 && other <= Days && !math.IsNaN(levels[other]) {
				near = append(near, levels[other])
			}
		}
	}
	if len(near) == 0 {
		return 0
	}
	slices.Sort(near)
	return near[len(near)/2]
}

// lowMedian reorders the values, and takes the lower of two in the middle.
func lowMedian(values []float64) float64 {
	slices.Sort(values)
	return values[(len(values)-1)/2]
}
