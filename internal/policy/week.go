package policy

import (
	"slices"
	"time"
)

// week is a partition's reads in the window.
type week struct {
	// daily is by UTC day, today first. The window touches eight days.
	daily    [windowDays + 1]float32
	lastRead int64
}

func (w *week) add(now time.Time, r record, accesses float64) {
	dayMillis := day.Milliseconds()
	w.daily[now.UnixMilli()/dayMillis-r.at/dayMillis] += float32(accesses)
	w.lastRead = max(w.lastRead, r.at)
}

func (w week) plus(other week) week {
	for i, accesses := range other.daily {
		w.daily[i] += accesses
	}
	w.lastRead = max(w.lastRead, other.lastRead)
	return w
}

func (w week) accesses() (sum float64) {
	for _, accesses := range w.daily {
		sum += float64(accesses)
	}
	return sum
}

func (w week) heat() float64 { return w.accesses() / windowDays }

func (w week) activeDays() (days int) {
	for _, accesses := range w.daily {
		if accesses > 0 {
			days++
		}
	}
	return min(days, windowDays)
}

// expiry is when a hot partition would stop being hot if nobody read it again, so that no tag lapses
// only to be set again. A habit earns more: a day after the last read for each day with a read.
func (w week) expiry(now time.Time, minHeat float64) time.Time {
	// The newest accesses that suffice end on some day, and cool when that day leaves the window.
	dayEnd, accesses := now.Truncate(day).Add(day), 0.0
	for _, daily := range w.daily[:windowDays] {
		if accesses += float64(daily); accesses > 0 && accesses/windowDays >= minHeat {
			break
		}
		dayEnd = dayEnd.Add(-day)
	}
	lastRead := time.UnixMilli(w.lastRead).Truncate(time.Second).Add(time.Second)
	cools := slices.MinFunc([]time.Time{dayEnd, lastRead}, time.Time.Compare).Add(Window)
	habit := lastRead.Add(time.Duration(w.activeDays()) * day)
	return slices.MaxFunc([]time.Time{cools, habit}, time.Time.Compare).UTC()
}
