package columns_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/columns"
	"github.com/thermocline/thermocline/internal/columns/columnstest"
)

// sample is the end of a file that testdata/orc.py wrote: one stripe, of six columns of 2 MiB.
func sample(t testing.TB, name string) endingIn {
	content, err := os.ReadFile(filepath.Join("testdata", name+".tail"))
	require.NoError(t, err)
	return endingIn{content[8:], int64(binary.LittleEndian.Uint64(content))}
}

var samples = []string{"flat-uncompressed", "flat-zlib", "flat-snappy", "flat-lz4", "flat-zstd", "nested-zlib", "acid-zlib", "hive-zlib"}

func pagesOf(t *testing.T, file endingIn, names ...string) []columns.Range {
	runs, err := columns.Pages(file, file.size, names)
	require.NoError(t, err)
	return runs
}

func TestORCColumnsInEveryCompressionAndShape(t *testing.T) {
	for _, name := range samples {
		file, hot := sample(t, name), "c3"
		if name == "hive-zlib" {
			assert.Equal(t, []columns.Range{{Length: file.size}}, pagesOf(t, file, hot), "Hive's names say nothing")
			hot = "_col3"
		}
		indexes, tail := columns.Range{Length: page}, columns.Range{Offset: 11 * page, Length: file.size - 11*page}
		assert.Equal(t, []columns.Range{indexes, {Offset: 6 * page, Length: 3 * page}, tail}, pagesOf(t, file, hot, "absent"), name)
	}
	assert.Equal(t, columns.Range{Offset: 2 * page, Length: 3 * page}, pagesOf(t, sample(t, "nested-zlib"), "C1")[1], "a whole subtree")
	acid := sample(t, "acid-zlib")
	assert.Equal(t, []columns.Range{{Length: acid.size}}, pagesOf(t, acid, "bucket", "row"), "the wrapper has no column of the table")
}

var proto, withPostscript = columnstest.Proto, columnstest.WithPostscript

var twoColumns = proto(4, proto(1, 12, 2, 1, 2, 2, 3, []byte("a"), 3, []byte("b")), 4, proto(1, 8), 4, proto(1, 8))

// oneStripe has 4 MiB that belong to no stripe, and then one with these streams.
func oneStripe(dataBytes int, streams, types []byte) endingIn {
	end := slices.Concat(streams, withPostscript(slices.Concat(proto(3, proto(1, 4*page, 3, dataBytes, 4, len(streams))), types), 0))
	return endingIn{end, int64(4*page + dataBytes + len(end))}
}

func twoStreams(first, second int) []byte {
	return proto(1, proto(2, 1, 3, first), 1, proto(2, 2, 3, second))
}

func TestAStripeIsWholeIfTinyOrInDoubt(t *testing.T) {
	assert.Equal(t, columns.Range{Offset: 4 * page, Length: page}, pagesOf(t, oneStripe(9*page, twoStreams(page, 8*page), twoColumns), "a")[0])
	for name, file := range map[string]endingIn{
		"tiny":              oneStripe(7*page, twoStreams(page, 6*page), twoColumns),
		"streams too short": oneStripe(9*page, twoStreams(page, 7*page), twoColumns),
		"streams too long":  oneStripe(9*page, twoStreams(page, -1), twoColumns),
		"an unknown column": oneStripe(9*page, proto(1, proto(2, 3, 3, 9*page)), twoColumns),
		"damaged":           oneStripe(9*page, []byte{0xff}, twoColumns),
	} {
		assert.Equal(t, []columns.Range{{Offset: 4 * page, Length: file.size - 4*page}}, pagesOf(t, file, "a"), name)
	}
}

func TestRangesThatAnEngineMergesAreHeldWithTheirGap(t *testing.T) {
	streams := slices.Concat(twoStreams(page, page), twoStreams(page, 6*page))
	assert.Equal(t, columns.Range{Offset: 4 * page, Length: 3 * page}, pagesOf(t, oneStripe(9*page, streams, twoColumns), "a")[0])
}

func chunks(compressed []byte, count int) []byte {
	return bytes.Repeat(append(binary.LittleEndian.AppendUint32(nil, uint32(len(compressed)<<1))[:3], compressed...), count)
}

func TestDamagedORCIsLoadedWholeInBoundedMemory(t *testing.T) {
	deflated := func(size int) []byte {
		var out bytes.Buffer
		writer, _ := flate.NewWriter(&out, flate.BestSpeed)
		_, err := writer.Write(make([]byte, size))
		require.NoError(t, errors.Join(err, writer.Close()))
		return out.Bytes()
	}
	streams, stripe := twoStreams(page, 8*page), proto(3, proto(3, page))
	ending := func(footer []byte, compression int) endingIn {
		return endingIn{withPostscript(footer, compression), 64 * page}
	}
	for name, file := range map[string]endingIn{
		"small":               oneStripe(page, twoStreams(1, page-1), twoColumns),
		"LZO":                 ending(slices.Concat(stripe, twoColumns), 3),
		"encrypted":           oneStripe(9*page, streams, slices.Concat(twoColumns, proto(10, proto(1, 1)))),
		"a cycle of types":    oneStripe(9*page, streams, proto(4, proto(1, 12, 2, 1, 3, []byte("a")), 4, proto(1, 10, 2, 0))),
		"no types":            oneStripe(9*page, streams, nil),
		"endless types":       ending(bytes.Repeat(proto(4, []byte{}), 4<<20), 0),
		"endless groups":      ending(bytes.Repeat([]byte{0x0b}, 8<<20), 0),
		"overlapping stripes": ending(slices.Concat(stripe, stripe, twoColumns), 0),
		"a stripe past 2^63":  ending(slices.Concat(proto(3, proto(1, -1, 2, -1, 3, -1, 4, -1)), twoColumns), 0),
		"a footer too long":   {append(proto(1, 1<<35, 8000, []byte("ORC")), 14), 1 << 40},
		"a chunk cut short":   ending(chunks(deflated(100), 1)[:5], 1),
		"a chunk too large":   ending(chunks(deflated(32<<20), 1), 1),
		"endless chunks":      ending(chunks(deflated(200<<10), 10_000), 1),
		"snappy claims 2 GiB": ending(chunks(append(binary.AppendUvarint(nil, 1<<31-1), snappy.Encode(nil, []byte("a"))[1:]...), 1), 2),
		"zstd of 32 MiB":      ending(chunks(zstd.EncodeTo(nil, make([]byte, 32<<20)), 1), 5),
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		assert.Equal(t, []columns.Range{{Length: file.size}}, pagesOf(t, file, "a"), name)
		runtime.ReadMemStats(&after)
		assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(128<<20), name)
	}
}

// failingAt fails the read that starts at an offset.
type failingAt struct {
	endingIn
	offset int64
}

func (f failingAt) ReadAt(p []byte, offset int64) (int, error) {
	if offset == f.offset {
		return 0, os.ErrDeadlineExceeded
	}
	return f.endingIn.ReadAt(p, offset)
}

func TestOnlyTheFootersOfStripesThatMatterAreRead(t *testing.T) {
	file := failingAt{oneStripe(9*page, twoStreams(page, 8*page), twoColumns), 13 * page}
	_, err := columns.Pages(file, file.size, []string{"a"})
	require.ErrorIs(t, err, os.ErrDeadlineExceeded)
	_, err = columns.PagesFor(file, file.size, []string{"a"}, func(columns.Range) bool { return false })
	assert.NoError(t, err)
}

func FuzzORC(f *testing.F) {
	for _, name := range samples {
		file := sample(f, name)
		f.Add(file.end, uint32(file.size))
	}
	f.Fuzz(func(t *testing.T, end []byte, size uint32) {
		file := endingIn{end, max(int64(size), int64(len(end)), 1)}
		requireSound(t, pagesOf(t, file, "c1", "c4"), file.size)
	})
}

func requireSound(t *testing.T, runs []columns.Range, size int64) {
	end := int64(-1)
	for _, run := range runs {
		require.True(t, run.Offset > end && run.Offset%page == 0 && run.Length > 0, "%v", runs)
		end = run.Offset + run.Length
	}
	require.Equal(t, size, end)
}
