//go:build linux

package pagecache

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// BenchmarkFill stores 2 GiB in an empty cache on a RAM disk. Ours reads each page from a source
// and, with ReadAt, hands it to the caller too. The target is against the peer's put alone.
func BenchmarkFill(b *testing.B) {
	dir := filepath.Join(scratch(b, ramDisk, 2*lakeSize), "cache")
	peer, files := startAlluxio(b), newLake(lakeSize/fileSize, fileSize)
	rateOf := func(fill func() (seconds float64)) func() float64 {
		return func() float64 {
			seconds := fill()
			require.NoError(b, os.RemoveAll(dir))
			return lakeSize / mib / seconds
		}
	}
	rates := alternate(*rounds,
		rateOf(func() float64 { return files.fill(b, dir, byReading) }),
		rateOf(func() float64 { return files.fill(b, dir, byLoading) }),
		rateOf(func() float64 { defer peer.ask("close"); return peer.fill(dir, files, false) }),
		rateOf(func() float64 { defer peer.ask("close"); return peer.fill(dir, files, true) }),
		rateOf(func() float64 { return fillBare(b, dir) }))

	report := newTable(b, "fill, MiB a second\tours\tAlluxio put\tput with copies\tbare write\tours/put\tours/put with copies")
	for i, name := range []string{"ReadAt", "Load"} {
		report.row("%s\t%.0f\t%.0f\t%.0f\t%.0f\t%s\t%.2f", name, rates[i], rates[2], rates[3], rates[4],
			against(rates[i]/rates[2], 1), rates[i]/rates[3])
		report.metric(rates[i], name, "MiB/s")
		report.metric(rates[i]/rates[2], name, "x-alluxio")
	}
}
