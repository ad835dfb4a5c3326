//go:build linux

package pagecache

import (
	"math/rand/v2"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

const shareOfLimit = 0.8

// hitKind is a kind of read. One of a page's length that stays in one page can only be aligned,
// so that length is measured both ways.
type hitKind struct {
	name      string
	length    int
	inOnePage bool
	target    float64
}

var hitKinds = []hitKind{
	{"4 KiB", 4 * kib, true, 8},
	{"64 KiB", 64 * kib, true, 2},
	{"1 MiB, one page", mib, true, 1.2},
	{"1 MiB, unaligned", mib, false, 1.2},
}

func (k hitKind) offset(random *rand.Rand) (int64, bool) {
	unit := int64(fileSize)
	if k.inOnePage {
		unit = pageSize
	}
	return random.Int64N(lakeSize/unit)*unit + random.Int64N(unit-int64(k.length)+1), true
}

// BenchmarkHits reads 2 GiB of pages on a RAM disk at random.
func BenchmarkHits(b *testing.B) {
	dir := scratch(b, ramDisk, 4*lakeSize)
	peer, files := startAlluxio(b), newLake(lakeSize/fileSize, fileSize)
	peer.fill(filepath.Join(dir, "alluxio"), files, false)
	files.fill(b, filepath.Join(dir, "ours"), byLoading)
	fillBare(b, dir)
	cache, plain := openCache(b, filepath.Join(dir, "ours"), capacity), openBare(b, dir)
	defer func() { require.NoError(b, cache.Close()) }()
	defer plain.close(b)

	// One pass takes the page faults out of the rounds, and the peer gets time for its JIT.
	ours, page := files.reader(cache), make([]byte, pageSize)
	for _, read := range []readFunc{ours, plain.readMapped, plain.pread} {
		requireContent(b, read)
		for offset := int64(0); offset < lakeSize; offset += pageSize {
			require.NoError(b, read(page, offset))
		}
	}
	peer.ask("hits", 4*kib, true, int64(4e9))

	report := newTable(b, "hits a second\tours\tAlluxio\tlimit\tbare pread\tours/Alluxio\tours/limit")
	for _, kind := range hitKinds {
		rateOf := func(read readFunc) func() float64 {
			return func() float64 { return readRate(b, threads, kind.length, kind.offset, read) }
		}
		rates := alternate(*rounds, rateOf(ours),
			func() float64 { return peer.ask("hits", kind.length, kind.inOnePage, roundTime.Nanoseconds()) },
			rateOf(plain.readMapped), rateOf(plain.pread))
		report.row("%s\t%.0f\t%.0f\t%.0f\t%.0f\t%s\t%s", kind.name, rates[0], rates[1], rates[2], rates[3],
			against(rates[0]/rates[1], kind.target), against(rates[0]/rates[2], shareOfLimit))
		report.metric(rates[0], kind.name, "hits/s")
		report.metric(rates[0]/rates[1], kind.name, "x-alluxio")
		report.metric(rates[0]/rates[2], kind.name, "x-limit")
	}
}
