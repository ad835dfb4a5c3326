package simulate

import (
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/thermocline/thermocline/internal/forecast"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/policy"
)

// lead is how long before its first read a partition is taken to exist, if nothing else tells.
const lead = time.Minute

// date settles when each partition exists from: its creation, else the date in its name, else its first read.
func (t *table) date() {
	// If all are newer than the table's first read, they were copied or rewritten since.
	credible := slices.ContainsFunc(t.partitions, func(p *partition) bool { return !p.Created.IsZero() && !p.Created.After(t.firstRead) })
	inTime := func(p *partition, at time.Time) bool {
		return !at.IsZero() && (p.firstRead.IsZero() || !at.After(p.firstRead))
	}
	undated := slices.DeleteFunc(slices.Clone(t.partitions), func(p *partition) bool { return credible && inTime(p, p.Created) })
	for _, p := range undated {
		switch date := timeInName(p.Name); {
		case inTime(p, date):
			p.Created = date
		case p.firstRead.IsZero():
			p.Created = t.firstRead.Add(-lead)
		default:
			p.Created, p.guessed = p.firstRead.Add(-lead), true
		}
	}
}

// announced is when a cache can hear that a partition is new. A guess must not foretell the read that it rests on.
func (p *partition) announced() time.Time {
	if p.guessed {
		return p.firstRead.Add(time.Nanosecond)
	}
	return p.Created
}

// hourPattern finds an hour that has a key of its own, or follows a date.
var hourPattern = regexp.MustCompile(`(?:^|[/_])(?:hour|hr|hh|h)=(\d\d?)(?:/|$)|=\d{4}-?\d\d-?\d\d[-_T ]?(\d\d)`)

// timeInName is zero for a name with no date.
func timeInName(name string) time.Time {
	date := forecast.Date(name)
	if parts := hourPattern.FindStringSubmatch(name); parts != nil && !date.IsZero() {
		hour, _ := strconv.Atoi(parts[1] + parts[2])
		date = date.Add(time.Duration(min(hour, 24)) * time.Hour)
	}
	return date
}

// catalogAt is the policy.Catalog of the partitions that exist at a time.
type catalogAt struct {
	log *Log
	now time.Time
}

func (c catalogAt) Names(name lake.Table) (names []string, _ error) {
	if t := c.log.tables[name]; t != nil {
		for _, p := range t.partitions {
			if p.existsAt(c.now) {
				names = append(names, p.Name)
			}
		}
	}
	return names, nil
}

func (c catalogAt) Describe(table lake.Table, names []string) (map[string]policy.Facts, error) {
	facts := make(map[string]policy.Facts, len(names))
	for _, name := range names {
		if p := c.log.tables[table].byName[name]; p != nil && p.existsAt(c.now) {
			facts[name] = p.Facts
		}
	}
	return facts, nil
}

func (catalogAt) HeldShare(string, lake.Table, lake.Location, []string) float64 { return 1 }
