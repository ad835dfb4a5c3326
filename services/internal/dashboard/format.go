package dashboard

import (
	"fmt"
	"math"
	"reflect"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/thermocline/thermocline/internal/lake"
)

const noValue = "–"

func size(bytes int64) string {
	if bytes < 0 {
		return "unknown"
	}
	return humanize.IBytes(uint64(bytes))
}

func count[N int | int64](n N) string { return humanize.Comma(int64(n)) }

// wholeNumber lets a template pass any kind of integer.
func wholeNumber(n any) int64 { return reflect.Indirect(reflect.ValueOf(n)).Int() }

// plural takes a noun that adds an s.
func plural[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return count(n) + " " + noun
}

// brief fits a count into a cell of a heat map.
func brief(n int) string {
	if n < 1000 {
		return fmt.Sprint(n)
	}
	value, prefix := humanize.ComputeSI(float64(n))
	if value < 10 {
		return humanize.FtoaWithDigits(value, 1) + prefix
	}
	return fmt.Sprint(int(value), prefix)
}

// percent rounds down, so that 100% means all.
func percent(part, whole int64) string {
	if whole <= 0 {
		return noValue
	}
	return humanize.FtoaWithDigits(math.Floor(1000*float64(part)/float64(whole))/10, 1) + "%"
}

func span(d time.Duration) string {
	switch {
	case d < time.Second:
		return "under 1 s"
	case d < 2*time.Minute:
		return fmt.Sprintf("%d s", d/time.Second)
	case d < 2*time.Hour:
		return fmt.Sprintf("%d min", d/time.Minute)
	case d < 2*day:
		return fmt.Sprintf("%d h", d/time.Hour)
	}
	return fmt.Sprintf("%d days", d/day)
}

func relative(at, now time.Time) string {
	switch {
	case at.IsZero() || !at.Before(lake.Never):
		return "never"
	case now.Sub(at).Abs() < time.Second:
		return "just now"
	case at.After(now):
		return "in " + span(at.Sub(now))
	}
	return span(now.Sub(at)) + " ago"
}

func partitionLabel(name string) string {
	switch name {
	case lake.Unpartitioned:
		return "(the whole table)"
	case lake.UnknownPartitions:
		return "(scans that name no partition)"
	}
	return name
}

// withoutChart drops the bars that a why draws for a terminal, since the page has a heat map.
func withoutChart(line string) string { return strings.TrimLeft(line, "·▁▂▃▄▅▆▇█ ") }

// tone is the colour of a node's, a disk's, a stage's or a job's state.
func tone(state string) string {
	switch state {
	case "up", "healthy", "ok":
		return "good"
	case "unsettled", "full", "warning", "retrying", "draining", "slowed":
		return "warn"
	case "down", "failed", "parked", "refused":
		return "bad"
	}
	return ""
}

// matcher ignores letter case, and wants every word of a search.
func matcher(search string) func(string) bool {
	words := strings.Fields(strings.ToLower(search))
	return func(text string) bool {
		for _, word := range words {
			if !strings.Contains(strings.ToLower(text), word) {
				return false
			}
		}
		return true
	}
}
