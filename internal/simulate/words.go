package simulate

import (
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// notableShare of the bytes read in partitions that no plan could know is worth a word.
const notableShare = 0.1

func size(bytes int64) string { return humanize.IBytes(uint64(bytes)) }

// Sizing says how the partitions' sizes were found.
func (l *Lake) Sizing() string {
	var parts []string
	for _, kind := range []struct {
		source Source
		words  string
	}{
		{Described, "from the catalog"}, {ReadAlone, "from scans of one partition"}, {Apportioned, "apportioned from scans of several"},
		{LikeSiblings, "as their table's mean"}, {Unsized, "unknown, and left out"},
	} {
		if count := l.Sources[kind.source]; count > 0 {
			parts = append(parts, humanize.Comma(int64(count))+" "+kind.words)
		}
	}
	return "Sizes of partitions: " + strings.Join(parts, "; ") + "."
}

// Scope says what was counted.
func (r Result) Scope() string {
	scope := fmt.Sprintf("Queries read %s from %s to %s, after a warm-up of %d days.",
		size(r.Read), r.From.Format(time.DateOnly), r.To.Add(-time.Millisecond).Format(time.DateOnly), r.WarmUpDays)
	if r.WarmUpDays < maxWarmUpDays {
		scope += " That is too few to learn what recurs weekly."
	}
	if r.Share(r.Unplanned) >= notableShare {
		scope += fmt.Sprintf(" %.0f%% lay in partitions newer than the last plan, so planning more often may serve more.", 100*r.Share(r.Unplanned))
	}
	return scope
}

// Advice names the knee of the plan's curve.
func (r Result) Advice() string {
	knee, last := r.Knee(), r.Points[len(r.Points)-1]
	if knee.Of(Plan).Served == 0 {
		return fmt.Sprintf("The plan serves nothing with up to %s: what is read again does not fit, is ruled out, or cannot be foreseen.", size(last.Budget))
	}
	percent := func(p Point, strategy Strategy) float64 { return 100 * r.Share(p.Of(strategy).Served) }
	figures := fmt.Sprintf("the plan serves %.0f%% of the bytes read and fetches %s, where LRU serves %.0f%% and fetches %s.",
		percent(knee, Plan), size(knee.Of(Plan).Fetched), percent(knee, LRU), size(knee.Of(LRU).Fetched))
	switch {
	case knee.Budget < last.Budget:
		return fmt.Sprintf("The knee is at %s: %s With %s the plan serves %.0f%%.", size(knee.Budget), figures, size(last.Budget), percent(last, Plan))
	case len(r.Points) == 1:
		return fmt.Sprintf("With %s %s Try several budgets to find the knee.", size(knee.Budget), figures)
	default:
		return fmt.Sprintf("The knee is at %s or beyond, since the curve still rises: there %s", size(knee.Budget), figures)
	}
}
