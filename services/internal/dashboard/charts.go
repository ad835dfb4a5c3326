package dashboard

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/thermocline/thermocline/internal/store"
)

// period is a choice of how far back the charts look.
type period struct {
	Name, Label string
	step        time.Duration
	steps       int
	// A label stands at each multiple of tick.
	tick   time.Duration
	layout string
}

var periods = []period{
	{"1h", "hour", time.Minute, 60, 15 * time.Minute, "15:04"},
	{"24h", "24 hours", 15 * time.Minute, 96, 6 * time.Hour, "15:04"},
	{"7d", "7 days", 2 * time.Hour, 84, day, "Mon"},
	{"30d", "30 days", 8 * time.Hour, 90, 7 * day, "2 Jan"},
}

// start makes the present step the last.
func (p period) start(now time.Time) time.Time {
	return now.UTC().Truncate(p.step).Add(-time.Duration(p.steps-1) * p.step)
}

// traffic is what the caches did in a period.
type traffic struct {
	store.Totals
	HitRatio, Bytes chart
}

// Gets counts all that were answered with a file.
func (t traffic) Gets() int64 { return gets(t.Totals) }

// Saved is what clients got and no origin sent. Loads count against it.
func (t traffic) Saved() int64 { return max(t.ServedBytes-t.FetchedBytes, 0) }

func gets(t store.Totals) int64 { return t.Hits + t.Misses + t.Bypasses }

// chart is drawn in a box that is one unit wide for each step, and 100 high.
type chart struct {
	Title       string
	Top, Middle string
	Shapes      []shape
	Ticks       []tick
	// Tips has the text of each step.
	Tips []string
}

type shape struct{ Class, Path string }

type tick struct{ X, Label string }

func newTraffic(p period, now time.Time, steps []store.Totals) (t traffic) {
	from, top := p.start(now), int64(2)
	for _, s := range steps {
		t.Totals, top = t.Plus(s), max(top, s.ServedBytes, s.FetchedBytes)
	}
	top = roundUp(top)
	t.HitRatio = chart{Title: "Hit ratio", Top: "100%", Middle: "50%", Ticks: p.ticks(from)}
	t.Bytes = chart{Title: "Bytes saved", Top: size(top), Middle: size(top / 2), Ticks: t.HitRatio.Ticks}
	var saved, fetched strings.Builder
	ratios := make([]float64, len(steps))
	for i, s := range steps {
		when := from.Add(time.Duration(i) * p.step).Format("Mon 2 Jan 15:04 UTC")
		ratios[i] = 100 * float64(s.Hits) / float64(gets(s))
		t.HitRatio.Tips = append(t.HitRatio.Tips, fmt.Sprintf("%s\n%s of %s", when, percent(s.Hits, gets(s)), plural(gets(s), "GET")))
		t.Bytes.Tips = append(t.Bytes.Tips, fmt.Sprintf("%s\n%s served, %s fetched", when, size(s.ServedBytes), size(s.FetchedBytes)))
		low, high := 100*float64(s.FetchedBytes)/float64(top), 100*float64(s.ServedBytes)/float64(top)
		fetched.WriteString(bar(i, 0, low))
		saved.WriteString(bar(i, low, high))
	}
	t.HitRatio.Shapes = curve(ratios)
	t.Bytes.Shapes = []shape{{"fetched", fetched.String()}, {"saved", saved.String()}}
	return t
}

// roundUp returns a round number of KiB, MiB and so on, whose half is round too.
func roundUp(bytes int64) int64 {
	for unit := int64(1); unit < 1<<60; unit <<= 10 {
		for _, multiple := range []int64{2, 4, 6, 10, 20, 30, 40, 60, 100, 200, 300, 400, 600, 1024} {
			if multiple*unit >= bytes {
				return multiple * unit
			}
		}
	}
	return bytes
}

func bar(step int, low, high float64) string {
	if high <= low {
		return ""
	}
	return fmt.Sprintf("M%d.12 %.1fh.76V%.1fh-.76z", step, 100-high, 100-low)
}

// curve breaks where a value is NaN, since no reads are not the same as no hits.
func curve(values []float64) []shape {
	var line, area, stretch strings.Builder
	for i, value := range values {
		if math.IsNaN(value) {
			continue
		}
		if stretch.Len() == 0 {
			fmt.Fprintf(&stretch, "M%d %.1f", i, 100-value)
		}
		fmt.Fprintf(&stretch, "L%d.5 %.1f", i, 100-value)
		if i+1 == len(values) || math.IsNaN(values[i+1]) {
			fmt.Fprintf(&line, "%sH%d", &stretch, i+1)
			fmt.Fprintf(&area, "%sH%dV100H%sz", &stretch, i+1, strings.Fields(stretch.String())[0][1:])
			stretch.Reset()
		}
	}
	return []shape{{"area", area.String()}, {"line", line.String()}}
}

func (p period) ticks(from time.Time) (ticks []tick) {
	length := time.Duration(p.steps) * p.step
	for at := from.Truncate(p.tick); at.Sub(from) < length; at = at.Add(p.tick) {
		// One at the very edge would be cut off.
		if x := 100 * float64(at.Sub(from)) / float64(length); x > 3 && x < 97 {
			ticks = append(ticks, tick{fmt.Sprintf("%.1f%%", x), at.Format(p.layout)})
		}
	}
	return ticks
}

// gauge is the width of a bar.
type gauge string

func newGauge(used, room int64) gauge {
	return gauge(fmt.Sprintf("%.1f%%", 100*min(float64(max(used, 0))/float64(max(room, 1)), 1)))
}

// shades is how many colours a heat map has, besides that of no reads.
const shades = 6

type heatCell struct {
	Shade     int
	Text, Tip string
}

// cells shades a row by the logarithm of its reads, so that a hot partition does not bleach the rest.
func (f fortnight) cells(reads daily, peak int) []heatCell {
	cells := make([]heatCell, mapDays)
	for i, n := range reads {
		cells[i].Tip = f.date(i).Format("Mon 2 Jan: ") + plural(n, "read")
		if f.days[i] == nil {
			cells[i] = heatCell{Text: "…", Tip: "still being counted"}
		} else if n > 0 {
			cells[i].Shade, cells[i].Text = 1+int((shades-1)*math.Log(float64(n))/math.Log(float64(max(peak, 2)))+0.5), brief(n)
		}
	}
	return cells
}
