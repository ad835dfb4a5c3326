package forecast

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/thermocline/thermocline/internal/lake"
)

const (
	day = 24 * time.Hour
	// Fewer dates than this show no pattern by age.
	minDates = 3
)

// Calendar places a table's partitions in time, so that each has an age on any day.
type Calendar struct {
	// slots number the partitions' periods, and kinds what is left of their names: "city=Oslo".
	slots, kinds []int32
	dated        []bool
	period       func(time.Time) int32
	// members counts the partitions of each kind and slot.
	members map[place]int32
}

type place struct{ kind, slot int32 }

// NewCalendar dates partitions by their names, or else by their creation times, which may be zero.
func NewCalendar(names []string, created []time.Time) *Calendar {
	dates, rests, byName := make([]time.Time, len(names)), make([]string, len(names)), 0
	for i, name := range names {
		if dates[i], rests[i] = dateOf(name); !dates[i].IsZero() {
			byName++
		}
	}
	if byName <= len(names)/2 {
		clear(rests)
		copy(dates, created)
	}
	c := &Calendar{
		slots: make([]int32, len(names)), kinds: make([]int32, len(names)), dated: make([]bool, len(names)),
		period: periodOf(dates), members: map[place]int32{},
	}
	kinds := map[string]int32{}
	for i, rest := range rests {
		if _, known := kinds[rest]; !known {
			kinds[rest] = int32(len(kinds))
		}
		c.kinds[i] = kinds[rest]
	}
	if len(kinds) > len(names)/2 { // such as batch ids, which do not come again
		clear(c.kinds)
	}
	for i, date := range dates {
		if c.period != nil && !date.IsZero() {
			c.slots[i], c.dated[i] = c.period(date), true
			c.members[place{c.kinds[i], c.slots[i]}]++
		}
	}
	return c
}

// Date returns the day in a partition's name, or zero.
func Date(name string) time.Time {
	date, _ := dateOf(name)
	return date
}

// periodOf numbers days, weeks or months, whichever lies between the dates. It is nil for too few.
func periodOf(dates []time.Time) func(time.Time) int32 {
	dayOf := func(t time.Time) int32 { return int32(t.Unix() / int64(day/time.Second)) }
	var days, gaps []int32
	for _, date := range dates {
		if !date.IsZero() {
			days = append(days, dayOf(date))
		}
	}
	slices.Sort(days)
	if days = slices.Compact(days); len(days) < minDates {
		return nil
	}
	for i := range days[1:] {
		gaps = append(gaps, days[i+1]-days[i])
	}
	slices.Sort(gaps)
	switch gap, weekday := gaps[len(gaps)/2], days[len(days)-1]%week; {
	case gap >= 28:
		return func(t time.Time) int32 { return int32(t.UTC().Year()*12 + int(t.UTC().Month())) }
	case gap == week:
		return func(t time.Time) int32 { return (dayOf(t) - weekday) / week }
	default:
		return dayOf
	}
}

var (
	// A day, or a month alone, and whatever follows it, such as an hour.
	datePattern = regexp.MustCompile(`^((?:19|20)\d\d)(?:[-/_.](\d\d?)(?:[-/_.](\d\d?)(\D.*)?)?|(\d\d)(?:(\d\d)(.*))?)$`)
	yearKeys    = []string{"year", "yyyy", "yr", "y"}
	monthKeys   = []string{"month", "mm", "mon", "mo", "m"}
	dayKeys     = []string{"day", "dd", "dy", "d"}
)

// dateOf returns the first date in a partition's name, and the rest of the name. It is zero for none.
func dateOf(name string) (date time.Time, rest string) {
	keys, values, err := lake.SplitPartitionName(name)
	if err != nil {
		return date, name
	}
	var year, month, dayOfMonth int
	for i, key := range keys {
		key = key[strings.LastIndexByte(key, '_')+1:] // as in event_year
		number, _ := strconv.Atoi(values[i])
		var parts []string
		if month == 0 {
			parts = datePattern.FindStringSubmatch(values[i])
		}
		switch {
		case parts != nil:
			year, _ = strconv.Atoi(parts[1])
			month, _ = strconv.Atoi(parts[2] + parts[5])
			dayOfMonth, _ = strconv.Atoi(parts[3] + parts[6])
			rest += parts[4] + parts[7]
		case year == 0 && number >= 1900 && number < 2100 && slices.Contains(yearKeys, key):
			year = number
		case month == 0 && number > 0 && slices.Contains(monthKeys, key):
			month = number
		case dayOfMonth == 0 && number > 0 && slices.Contains(dayKeys, key):
			dayOfMonth = number
		default:
			rest += fmt.Sprintf("/%q", values[i])
		}
	}
	date = time.Date(year, time.Month(month), max(dayOfMonth, 1), 0, 0, 0, 0, time.UTC)
	if year == 0 || date.Year() != year || int(date.Month()) != month {
		return time.Time{}, name
	}
	return date, rest
}
