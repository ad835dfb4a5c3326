package localcache_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math"
	"sync"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/localcache"
	"github.com/thermocline/thermocline/localcache/internal/faultfs"
)

type readerAtFunc func(p []byte, offset int64) (int, error)

func (f readerAtFunc) ReadAt(p []byte, offset int64) (int, error) { return f(p, offset) }

func TestReadAtBehavesAsAReaderAt(t *testing.T) {
	for _, page := range []int64{1, 1000, 4 * kib, 10_000} {
		settings := options(8*mib, tempDir(t))
		settings.PageSize, settings.ReadAhead = page, 0
		c := openReal(t, settings)
		for _, size := range []int64{0, 1, page, page + 1, 2*page - 1} {
			o := newOrigin(fmt.Sprint(size), size)
			cached := readerAtFunc(func(p []byte, offset int64) (int, error) { return c.ReadAt(t.Context(), o.File, o, p, offset) })
			require.NoError(t, iotest.TestReader(io.NewSectionReader(cached, 0, size), o.content(0, size)))
			for _, offset := range []int64{0, size / 2, size, size + 1, math.MaxInt64} {
				o.check(t, c, offset, size+1)
				o.check(t, c, offset, 0)
			}
		}
	}
}

func TestAPageIsAHitOnTheVeryNextRead(t *testing.T) {
	c, o := openInMemory(t), newOrigin("f", 3*pageSize+5)
	o.check(t, c, pageSize+7, 1)
	assert.True(t, c.Contains(o.File, pageSize, pageSize))
	assert.False(t, c.Contains(o.File, pageSize, pageSize+1))
	assert.False(t, c.Contains(o.File, pageSize-1, 2))
	o.check(t, c, pageSize, pageSize)

	require.NoError(t, c.Load(t.Context(), o.File, o, 2*pageSize+1, math.MaxInt64))
	assert.True(t, c.Contains(o.File, pageSize, math.MaxInt64))
	o.check(t, c, pageSize, o.Size)
	assert.Equal(t, int64(2*pageSize+5), o.bytes.Load())
	assert.Equal(t, localcache.Stats{Hits: 4, Misses: 1, Pages: 3, UsedBytes: 2*pageSize + 5, CapacityBytes: 64 * mib}, c.Stats())
}

func TestReadCachedNeverFetches(t *testing.T) {
	c, o := openInMemory(t), newOrigin("f", 3*pageSize)
	got := make([]byte, pageSize+1)
	assert.False(t, c.ReadCached(t.Context(), o.File, got, 0))
	o.check(t, c, 0, 2*pageSize)
	assert.False(t, c.ReadCached(t.Context(), o.File, got, pageSize))
	assert.False(t, c.ReadCached(t.Context(), o.File, got, o.Size-1))
	assert.Zero(t, c.Stats().Hits)
	assert.True(t, c.ReadCached(t.Context(), o.File, got, 5))
	assert.Equal(t, o.content(5, pageSize+1), got)
	assert.Equal(t, int64(2), c.Stats().Hits)
}

func TestAHugeFileCostsOnlyThePagesRead(t *testing.T) {
	fs, o := faultfs.New(1), newOrigin("f", math.MaxInt64)
	c := openOn(t, fs, options(mib, "a"))
	o.check(t, c, o.Size-10, 20)
	require.NoError(t, c.Close())
	assert.True(t, openOn(t, fs, options(mib, "a")).Contains(o.File, o.Size-10, 20))
}

func TestBadCallsAreRefused(t *testing.T) {
	c, o, p := openInMemory(t), newOrigin("f", 10), make([]byte, 1)
	read := func(ctx context.Context, file localcache.File, source io.ReaderAt, offset int64) error {
		_, err := c.ReadAt(ctx, file, source, p, offset)
		return err
	}
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	assert.ErrorContains(t, read(t.Context(), o.File, o, -1), "offset -1")
	assert.ErrorContains(t, read(t.Context(), localcache.File{Size: -1}, o, 0), "size -1")
	assert.ErrorContains(t, read(t.Context(), o.File, nil, 0), "source is nil")
	assert.ErrorIs(t, read(cancelled, o.File, o, 0), context.Canceled)
	assert.ErrorContains(t, c.Load(t.Context(), o.File, o, 0, -1), "length -1")
	assert.False(t, c.Contains(o.File, -1, 5))
	assert.Zero(t, o.reads.Load())

	o.load(t, c)
	require.NoError(t, c.Close())
	require.NoError(t, c.Close())
	assert.ErrorIs(t, read(t.Context(), o.File, o, 0), localcache.ErrClosed)
	assert.ErrorIs(t, c.Load(t.Context(), o.File, o, 0, 1), localcache.ErrClosed)
	assert.ErrorIs(t, c.Invalidate("f"), localcache.ErrClosed)
	assert.False(t, o.held(c))
}

func TestWrongOptionsAreRefusedByName(t *testing.T) {
	for want, spoil := range map[string]func(*localcache.Options){
		"no Disks":                   func(o *localcache.Options) { o.Disks = nil },
		"Path is given for Disks[1]": func(o *localcache.Options) { o.Disks[1].Path = "" },
		"b: Capacity is 0":           func(o *localcache.Options) { o.Disks[1].Capacity = 0 },
		"a: Capacity":                func(o *localcache.Options) { o.PageSize = 2 * mib },
		"a/ is given twice":          func(o *localcache.Options) { o.Disks[1].Path = "a/" },
		"PageSize is -1":             func(o *localcache.Options) { o.PageSize = -1 },
		"VolumePolicy 7":             func(o *localcache.Options) { o.VolumePolicy = 7 },
		"DiskTimeout":                func(o *localcache.Options) { o.DiskTimeout = -1 },
	} {
		settings := options(mib, "a", "b")
		spoil(&settings)
		_, err := localcache.OpenOn(settings, faultfs.New(1))
		assert.ErrorContains(t, err, want)
	}
}

func TestABrokenSourceStoresNothing(t *testing.T) {
	o := newOrigin("f", 2*pageSize)
	for want, source := range map[string]io.ReaderAt{
		"unexpected EOF": bytes.NewReader(o.content(0, pageSize+1)),
		"closed pipe":    readerAtFunc(func(p []byte, _ int64) (int, error) { return len(p), io.ErrClosedPipe }),
		"panicked: gone": readerAtFunc(func([]byte, int64) (int, error) { panic("gone") }),
	} {
		c := openInMemory(t)
		n, err := c.ReadAt(t.Context(), o.File, source, make([]byte, o.Size), 0)
		assert.Zero(t, n)
		assert.ErrorContains(t, err, want)
		assert.NotErrorIs(t, err, io.EOF)
		assert.ErrorContains(t, c.Load(t.Context(), o.File, source, 0, o.Size), want)
		assert.Zero(t, c.Remembered())
		assert.Equal(t, o.Size, o.fetched(t, c))
	}
}

func TestAHitAllocatesNothing(t *testing.T) {
	if raceDetector {
		t.Skip("the race detector makes sync.Pool drop what it is given")
	}
	for name, c := range map[string]*localcache.Cache{
		"mapped": openReal(t, localcache.Options{Disks: []localcache.Disk{{Path: tempDir(t), Capacity: 64 * mib}}}),
		"read":   openInMemory(t),
	} {
		o, ctx := newOrigin("f", 8*mib), t.Context()
		require.NoError(t, c.Load(ctx, o.File, o, 0, 4*mib))
		for _, length := range []int{1, 4 * kib, 64 * kib, mib} {
			p := make([]byte, length)
			assert.Zero(t, testing.AllocsPerRun(50, func() {
				if _, err := c.ReadAt(ctx, o.File, o, p, 12345); err != nil {
					t.Error(err)
				}
			}), "%s, %d bytes", name, length)
		}
		assert.Zero(t, c.Stats().Misses)
	}
}

func TestAHitOpensNothing(t *testing.T) {
	fs, o := faultfs.New(1), newOrigin("f", 4*pageSize)
	c := openOn(t, fs, options(mib, "a"))
	o.load(t, c)
	fs.Inject(failWith(assert.AnError, func(op faultfs.Op) bool { return op.Kind == faultfs.Open }))
	assert.Zero(t, o.fetched(t, c))
}

func TestReadersRacingEvictionAndInvalidationGetTheRightBytes(t *testing.T) {
	const files, fileSize = 40, 512 * kib
	settings := options(files*fileSize/20/2, tempDir(t), tempDir(t))
	settings.ReadAhead = 0
	c := openReal(t, settings)
	var readers, invalidator sync.WaitGroup
	for reader := range 64 {
		readers.Go(func() {
			random := seeded(reader)
			for range 60 {
				o := newOrigin(fmt.Sprint("t/", min(random.IntN(files), random.IntN(4))), fileSize)
				if random.IntN(2) == 0 {
					o = newOrigin(fmt.Sprint("t/", random.IntN(files)), fileSize)
				}
				o.check(t, c, random.Int64N(fileSize), random.Int64N(3*pageSize))
			}
		})
	}
	ctx, stop := context.WithCancel(t.Context())
	invalidator.Go(func() {
		for i := 0; ctx.Err() == nil; i++ {
			assert.NoError(t, c.Invalidate(fmt.Sprint("t/", i%files)))
		}
	})
	readers.Wait()
	stop()
	invalidator.Wait()
	assert.Positive(t, c.Stats().Evictions)
	assert.Zero(t, c.Stats().Corruptions, "losing a race is not damage")
}

func TestCloseUnderLoadFailsReadsCleanly(t *testing.T) {
	c, o := openReal(t, options(mib, tempDir(t))), newOrigin("f", 2*mib)
	var warm, readers sync.WaitGroup
	for reader := range 8 {
		warm.Add(1)
		readers.Go(func() {
			random, got := seeded(reader), make([]byte, pageSize)
			for i := 0; ; i++ {
				if i == 50 {
					warm.Done()
				}
				offset := random.Int64N(o.Size - pageSize)
				n, err := c.ReadAt(t.Context(), o.File, o, got, offset)
				assert.True(t, bytes.Equal(o.content(offset, int64(n)), got[:n]))
				if err != nil && assert.ErrorIs(t, err, localcache.ErrClosed) {
					return
				}
			}
		})
	}
	warm.Wait()
	require.NoError(t, c.Close())
	readers.Wait()
}
