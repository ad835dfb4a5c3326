//go:build linux

package pagecache

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/stretchr/testify/require"
)

var (
	rounds    = flag.Int("rounds", 5, "timed rounds for each figure, of which the median is reported")
	roundTime = flag.Duration("round", 500*time.Millisecond, "the length of a round of reads")
)

// alternate runs the contenders in turn, so that a noisy moment is shared, and returns the median
// of each. A first round warms them up and is not counted.
func alternate(rounds int, contenders ...func() float64) (medians []float64) {
	results := make([][]float64, len(contenders))
	for range 1 + rounds {
		for i, contender := range contenders {
			results[i] = append(results[i], contender())
		}
	}
	for _, all := range results {
		medians = append(medians, slices.Sorted(slices.Values(all[1:]))[rounds/2])
	}
	return medians
}

// inParallel returns the seconds that the workers took.
func inParallel(b *testing.B, workers int, work func(worker int) error) float64 {
	errs, began := make([]error, workers), time.Now()
	var group sync.WaitGroup
	for i := range workers {
		group.Go(func() { errs[i] = work(i) })
	}
	group.Wait()
	seconds := time.Since(began).Seconds()
	for _, err := range errs {
		require.NoError(b, err)
	}
	return seconds
}

// readFunc fills p from an offset in the lake, whose files are laid end to end.
type readFunc func(p []byte, offset int64) error

// readRate returns reads a second over one round, which ends early if next runs out of offsets.
func readRate(b *testing.B, readers, length int, next func(*rand.Rand) (int64, bool), read readFunc) float64 {
	var over atomic.Bool
	var reads atomic.Int64
	buffers := make([][]byte, readers)
	for i := range buffers {
		buffers[i] = slices.Clone(content[:length])
	}
	defer time.AfterFunc(*roundTime, func() { over.Store(true) }).Stop()
	seconds := inParallel(b, readers, func(reader int) error {
		var count int64
		defer func() { reads.Add(count) }()
		for random := rand.New(threadRandom{}); !over.Load(); count++ {
			offset, ok := next(random)
			if !ok {
				break
			}
			if err := read(buffers[reader], offset); err != nil {
				return err
			}
		}
		return nil
	})
	return float64(reads.Load()) / seconds
}

// threadRandom has no state that two readers could find on one cache line.
type threadRandom struct{}

func (threadRandom) Uint64() uint64 { return rand.Uint64() }

func liveHeap() float64 {
	runtime.GC()
	runtime.GC() // pools take two cycles to empty
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

// table is printed when its benchmark ends. Its rows have a tab between cells.
type table struct {
	b    *testing.B
	rows []string
}

func newTable(b *testing.B, heading string) *table {
	t := &table{b: b, rows: []string{heading}}
	b.ReportMetric(0, "ns/op")
	b.Cleanup(func() {
		out := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', tabwriter.AlignRight)
		fmt.Fprintf(out, "\n%s\t\n\n", strings.Join(t.rows, "\t\n"))
		require.NoError(b, out.Flush())
	})
	return t
}

func (t *table) row(format string, cells ...any) {
	t.rows = append(t.rows, fmt.Sprintf(format, cells...))
}

func (t *table) metric(value float64, name, unit string) {
	t.b.ReportMetric(value, strings.NewReplacer(" ", "-", ",", "").Replace(name)+"-"+unit)
}

// against shows a ratio beside the least that it should be.
func against(ratio, target float64) string {
	if ratio < target {
		return fmt.Sprintf("%.2f (MISSES %g)", ratio, target)
	}
	return fmt.Sprintf("%.2f (meets %g)", ratio, target)
}

// skip prints its reason, which go test would show only with -v.
func skip(b *testing.B, format string, args ...any) {
	fmt.Printf("%s is skipped: %s\n", b.Name(), fmt.Sprintf(format, args...))
	b.SkipNow()
}
