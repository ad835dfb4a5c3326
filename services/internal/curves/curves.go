// Package curves draws the results of a simulation on one HTML page that needs no other file.
package curves

import (
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"math"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/thermocline/thermocline/internal/simulate"
)

// The plot's place in a drawing of 540 by 340.
const (
	left, right = 64.0, 524.0
	top, bottom = 22.0, 292.0
	// inset keeps the first and last marks off the plot's edges, and labelGap the budgets' labels apart.
	inset, labelGap = 18.0, 52.0
)

//go:embed page.html
var source string

var names = map[simulate.Strategy]string{simulate.Plan: "Our plan", simulate.LRU: "LRU", simulate.Mean: "Seven-day mean", simulate.Hindsight: "Hindsight"}

var page = template.Must(template.New("page").Funcs(template.FuncMap{
	"size": size, "percent": percent, "charts": charts, "name": func(s simulate.Strategy) string { return names[s] },
}).Parse(source))

// Write takes a sentence on how the sizes were found, and each cluster's result.
func Write(out io.Writer, sizing string, results []simulate.Result) error {
	return page.Execute(out, map[string]any{"Sizing": sizing, "Results": results, "Strategies": simulate.Strategies})
}

func size(bytes int64) string      { return humanize.IBytes(uint64(bytes)) }
func percent(share float64) string { return fmt.Sprintf("%.1f%%", 100*share) }

type chart struct {
	Title, Note     string
	Budgets, Levels []mark
	Lines           []line
	Knee            mark
	// Uncached is the level of having no cache, where that is not zero.
	Uncached                 *mark
	Left, Right, Top, Bottom float64
}

type line struct {
	Strategy simulate.Strategy
	Marks    []mark
}

type mark struct {
	X, Y  float64
	Label string
}

func charts(result simulate.Result) []chart {
	served := draw(result, float64(result.Read), 5, func(o simulate.Outcome) int64 { return o.Served },
		func(bytes float64) string { return fmt.Sprintf("%.0f%%", 100*bytes/float64(result.Read)) })
	served.Title, served.Note = "Served from cache", "share of the bytes read; higher is better"

	most := result.Read
	for _, point := range result.Points {
		for _, outcome := range point.Outcomes {
			most = max(most, outcome.Fetched)
		}
	}
	step := roundStep(float64(most) / 5)
	steps := math.Floor(float64(most)/step) + 1
	fetched := draw(result, steps*step, int(steps), func(o simulate.Outcome) int64 { return o.Fetched },
		func(bytes float64) string { return size(int64(bytes)) })
	fetched.Title, fetched.Note = "Fetched from the origin", "misses and preloads; lower is better"
	fetched.Uncached = &mark{Y: height(float64(result.Read) / (steps * step)), Label: "no cache: " + size(result.Read)}
	return []chart{served, fetched}
}

// roundStep rounds up to 1, 2 or 5 times a power of ten, in a binary unit.
func roundStep(bytes float64) float64 {
	for unit := 1.0; ; unit *= 1024 {
		for _, count := range []float64{1, 2, 5, 10, 20, 50, 100, 200, 512} {
			if count*unit >= bytes {
				return count * unit
			}
		}
	}
}

func tenths(x float64) float64     { return math.Round(10*x) / 10 }
func height(share float64) float64 { return tenths(bottom - share*(bottom-top)) }

// draw puts the budgets on a logarithmic axis.
func draw(result simulate.Result, ceiling float64, steps int, bytes func(simulate.Outcome) int64, label func(float64) string) chart {
	first, last := float64(result.Points[0].Budget), float64(result.Points[len(result.Points)-1].Budget)
	across := func(budget int64) float64 {
		if first == last {
			return (left + right) / 2
		}
		return tenths(left + inset + (right-left-2*inset)*math.Log(float64(budget)/first)/math.Log(last/first))
	}
	c := chart{Left: left, Right: right, Top: top, Bottom: bottom}
	if len(result.Points) > 1 && result.Knee().Of(simulate.Plan).Served > 0 {
		c.Knee = mark{X: across(result.Knee().Budget), Label: "knee"}
	}
	for i := range steps + 1 {
		share := float64(i) / float64(steps)
		c.Levels = append(c.Levels, mark{Y: height(share), Label: label(math.Round(share * ceiling))})
	}
	for _, point := range result.Points {
		if x := across(point.Budget); len(c.Budgets) == 0 || x-c.Budgets[len(c.Budgets)-1].X >= labelGap {
			c.Budgets = append(c.Budgets, mark{X: x, Label: size(point.Budget)})
		}
	}
	for _, strategy := range slices.Backward(simulate.Strategies) { // so that the plan is drawn on top
		curve := line{Strategy: strategy}
		for _, point := range result.Points {
			value := bytes(point.Of(strategy))
			curve.Marks = append(curve.Marks, mark{
				X: across(point.Budget), Y: height(float64(value) / ceiling),
				Label: fmt.Sprintf("%s with %s: %s, %s of the bytes read", names[strategy], size(point.Budget), size(value), percent(result.Share(value))),
			})
		}
		c.Lines = append(c.Lines, curve)
	}
	return c
}
