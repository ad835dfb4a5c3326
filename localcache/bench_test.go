package localcache_test

import (
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/localcache"
)

func defaultOptions(b *testing.B, capacity int64) localcache.Options {
	return localcache.Options{Disks: []localcache.Disk{{Path: tempDir(b), Capacity: capacity}}}
}

func BenchmarkHit(b *testing.B) {
	const fileSize = 32 * mib
	c := openReal(b, defaultOptions(b, 1024*mib))
	var files []*origin
	for i := range 16 {
		files = append(files, newOrigin(smallLakeFile(i).Path, fileSize))
		files[i].load(b, c)
	}
	for _, length := range []int64{4 * kib, 64 * kib, mib} {
		b.Run(fmt.Sprint(length/kib, "KiB"), func(b *testing.B) {
			b.SetBytes(length)
			b.ReportAllocs()
			var readers atomic.Int64
			b.RunParallel(func(pb *testing.PB) {
				ctx, random, p := b.Context(), seeded(int(readers.Add(1))), make([]byte, length)
				for pb.Next() {
					o := files[random.IntN(len(files))]
					if _, err := c.ReadAt(ctx, o.File, o, p, random.Int64N(fileSize-length)); err != nil {
						b.Error(err)
					}
				}
			})
			require.Zero(b, c.Stats().Misses)
		})
	}
}

// BenchmarkFill reads new pages until each is on disk.
func BenchmarkFill(b *testing.B) {
	c := openReal(b, defaultOptions(b, 2048*mib))
	source := readerAtFunc(func(p []byte, _ int64) (int, error) { return len(p), nil })
	var files atomic.Int64
	b.SetBytes(mib)
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		p := make([]byte, mib)
		for pb.Next() {
			file := localcache.File{Path: fmt.Sprint(files.Add(1)), Size: mib}
			if _, err := c.ReadAt(b.Context(), file, source, p, 0); err != nil {
				b.Error(err)
			}
		}
	})
	require.NoError(b, c.Close())
	b.ReportMetric(float64(c.Stats().Skipped), "skipped")
}

func BenchmarkRestore(b *testing.B) {
	const files = 200_000
	settings := defaultOptions(b, 1024*mib)
	c := openReal(b, settings)
	for i := range files {
		smallLakeFile(i).load(b, c)
	}
	require.NoError(b, c.Close())
	before := heapInUse()
	for b.Loop() {
		var err error
		c, err = localcache.Open(settings)
		require.NoError(b, err)
		require.NoError(b, c.Close())
	}
	b.ReportMetric(float64(heapInUse()-before)/files, "heap-B/file")
	require.Equal(b, int64(files), c.Stats().Pages)
}
