package engines

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/bench/internal/link"
)

type series struct {
	megabits       int
	query, variant string
}

// sample is one query, as its client and the link saw it.
type sample struct {
	took  time.Duration
	bytes int64
}

type results struct {
	order   []series
	samples map[series][]sample
}

func (r *results) add(s series, one sample) {
	if r.samples == nil {
		r.samples = map[series][]sample{}
	}
	if r.samples[s] == nil {
		r.order = append(r.order, s)
	}
	r.samples[s] = append(r.samples[s], one)
	slices.SortFunc(r.samples[s], func(a, b sample) int { return cmp.Compare(a.took, b.took) })
}

func (r *results) median(s series) sample { return r.samples[s][len(r.samples[s])/2] }

// report prints the table itself, because a benchmark's log is cut at ten lines.
func (r *results) report(b *testing.B, engine string) {
	b.ReportMetric(0, "ns/op")
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprintf(table, "\n%s, %v to the first byte\n", engine, link.FirstByteDelay)
	fmt.Fprintln(table, "Mbit/s\tquery\tvariant\tmedian ms\tleast\tmost\tMB on the link\tspeed-up\t")
	for _, s := range r.order {
		all, median, baseline := r.samples[s], r.median(s), r.median(series{s.megabits, s.query, noCache.name})
		fmt.Fprintf(table, "%d\t%s\t%s\t%d\t%d\t%d\t%.1f\t%.2f\t\n", s.megabits, s.query, s.variant, median.took.Milliseconds(),
			all[0].took.Milliseconds(), all[len(all)-1].took.Milliseconds(), float64(median.bytes)/1e6, baseline.took.Seconds()/median.took.Seconds())
		b.ReportMetric(float64(median.took.Milliseconds()), fmt.Sprintf("%s-%dMbit-%s-ms", s.query, s.megabits, s.variant))
	}
	require.NoError(b, table.Flush())
}
