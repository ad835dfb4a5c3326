package policy

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/thermocline/thermocline/internal/lake"
)

// Action is what a plan does about a partition.
type Action string

const (
	Tag   Action = "tag"
	Keep  Action = "keep"
	Untag Action = "untag"
)

// Step is one line of a plan.
type Step struct {
	Key
	Action Action
	// Expires is the tag's expiry after the step. A Keep with a later one than the tag has renews it.
	Expires time.Time
	Reason  string
}

// Plan applies the plain rule: a partition is tagged when its heat reaches minHeat, and untagged
// when its tag has expired and it is no longer hot. The hottest come first.
func (h *Heat) Plan(minHeat float64, tagged map[Key]time.Time) []Step {
	var steps []Step
	for _, usage := range h.Hottest() {
		expires, isTagged := tagged[usage.Key]
		switch {
		case usage.Heat() >= minHeat && usage.Partition.Name != lake.UnknownPartitions:
			steps = append(steps, h.hot(usage, minHeat, expires))
		case isTagged:
			steps = append(steps, h.cool(usage.Key, expires, fmt.Sprintf("heat %s is below %g", formatHeat(usage.Heat()), minHeat)))
		}
	}
	for _, key := range slices.SortedFunc(maps.Keys(tagged), Key.Compare) {
		if h.usage[key] == nil {
			steps = append(steps, h.cool(key, tagged[key], "not read in 7 days"))
		}
	}
	return steps
}

// hot takes a zero expiry for a partition that has no tag.
func (h *Heat) hot(usage *Usage, minHeat float64, expires time.Time) Step {
	deserved := h.expiry(usage, minHeat)
	step := Step{
		Key: usage.Key, Action: Keep, Expires: expires,
		Reason: fmt.Sprintf("heat %s reaches %g: %s on %s",
			formatHeat(usage.Heat()), minHeat, count(usage.Accesses, "read"), count(usage.activeDays(), "day")),
	}
	switch {
	case expires.IsZero():
		step.Action, step.Expires = Tag, deserved
	case expires.Sub(h.now) < deserved.Sub(h.now)/2:
		// Each renewal is a metastore write and an event, so it waits until half the time is used up.
		step.Expires, step.Reason = deserved, step.Reason+"; renewed"
	}
	return step
}

func (h *Heat) cool(key Key, expires time.Time, why string) Step {
	if expires.After(h.now) {
		return Step{Key: key, Action: Keep, Expires: expires, Reason: "not expired yet; " + why}
	}
	return Step{Key: key, Action: Untag, Expires: expires, Reason: "expired; " + why}
}

// expiry is when a hot partition would stop being hot if nobody read it again, so that no tag lapses
// only to be set again. A habit earns more: a day after the last read for each day with a read.
func (h *Heat) expiry(usage *Usage, minHeat float64) time.Time {
	// The newest accesses that suffice end on some day, and cool when that day leaves the window.
	dayEnd, accesses := h.now.Truncate(day).Add(day), 0
	for _, daily := range usage.daily {
		if accesses += int(daily); accesses > 0 && heatOf(accesses) >= minHeat {
			break
		}
		dayEnd = dayEnd.Add(-day)
	}
	lastRead := usage.lastRead.Truncate(time.Second).Add(time.Second)
	cools := slices.MinFunc([]time.Time{dayEnd, lastRead}, time.Time.Compare).Add(Window)
	habit := lastRead.Add(time.Duration(usage.activeDays()) * day)
	return slices.MaxFunc([]time.Time{cools, habit}, time.Time.Compare).UTC()
}

func (u *Usage) activeDays() (days int) {
	for _, accesses := range u.daily {
		if accesses > 0 {
			days++
		}
	}
	return min(days, windowDays)
}

func formatHeat(heat float64) string { return fmt.Sprintf("%.2f", heat) }

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
