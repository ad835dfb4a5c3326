package localcache_test

import (
	"context"
	"io"
	"os"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/localcache"
	"github.com/thermocline/thermocline/localcache/internal/faultfs"
)

// startRead reads a first byte in the background, and returns once that read is waiting.
func startRead(ctx context.Context, c *localcache.Cache, o *origin) <-chan error {
	result := make(chan error, 1)
	go func() {
		_, err := c.ReadAt(ctx, o.File, o, make([]byte, 1), 0)
		result <- err
	}()
	synctest.Wait()
	return result
}

func TestSharedFills(t *testing.T) {
	bubble(t, "a herd makes one read, though its leader leaves", func(t *testing.T) {
		c, o := openInMemory(t), newOrigin("f", pageSize)
		release := o.hold()
		ctx, cancel := context.WithCancel(t.Context())
		leader := startRead(ctx, c, o)
		var herd sync.WaitGroup
		for range 499 {
			herd.Go(func() { o.check(t, c, 100, 100) })
		}
		synctest.Wait()
		cancel()
		assert.ErrorIs(t, <-leader, context.Canceled)
		release()
		herd.Wait()
		assert.Equal(t, int64(1), o.reads.Load())
	})
	bubble(t, "a source that is closed fails only its own caller", func(t *testing.T) {
		c, closed := openInMemory(t), newOrigin("f", pageSize)
		closed.before = func(int64) error { time.Sleep(time.Second); return os.ErrClosed }
		leader := startRead(t.Context(), c, closed)
		other := closed.another()
		var herd sync.WaitGroup
		for range 20 {
			herd.Go(func() { other.check(t, c, 0, 100) })
		}
		herd.Wait()
		assert.ErrorIs(t, <-leader, os.ErrClosed)
		assert.Equal(t, int64(1), other.reads.Load())
	})
	bubble(t, "a dead origin does not make callers fail one by one", func(t *testing.T) {
		c, o, began := openInMemory(t), newOrigin("f", pageSize), time.Now()
		o.before = func(int64) error { time.Sleep(time.Second); return assert.AnError }
		var results []<-chan error
		for range 50 {
			results = append(results, startRead(t.Context(), c, o))
		}
		for _, result := range results {
			assert.ErrorIs(t, <-result, assert.AnError)
		}
		assert.Equal(t, 3*time.Second, time.Since(began))
	})
	bubble(t, "a fetch that never ends does not block the page for good, nor Close", func(t *testing.T) {
		c, stuck := openInMemory(t), newOrigin("f", pageSize)
		defer stuck.hold()()
		leader := startRead(t.Context(), c, stuck)
		time.Sleep(time.Minute)
		assert.Equal(t, stuck.Size, stuck.another().fetched(t, c))
		require.NoError(t, c.Close())
		assert.ErrorIs(t, <-leader, localcache.ErrClosed)
	})
	bubble(t, "a fill outlives its cancelled caller", func(t *testing.T) {
		c, o := openInMemory(t), newOrigin("f", pageSize)
		release := o.hold()
		ctx, cancel := context.WithCancel(t.Context())
		result := startRead(ctx, c, o)
		cancel()
		assert.ErrorIs(t, <-result, context.Canceled)
		release()
		synctest.Wait()
		assert.True(t, o.held(c))
	})
}

func TestNeighbouringMissesAreFetchedTogetherAndInParallel(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		settings := options(64*mib, "a")
		settings.PageSize = mib
		c, o := openOn(t, faultfs.New(1), settings), newOrigin("f", 9*mib)
		o.check(t, c, 4*mib, 1)
		o.before = func(int64) error { time.Sleep(time.Second); return nil }
		began := time.Now()
		assert.Equal(t, int64(8*mib), o.fetched(t, c))
		assert.Equal(t, int64(1+4), o.reads.Load())
		assert.Equal(t, time.Second, time.Since(began))
	})
}

func TestReadAhead(t *testing.T) {
	const pages = 200
	start := func(t *testing.T) (*localcache.Cache, *origin) {
		settings := options(64*mib, "a")
		settings.ReadAhead = 16 * pageSize
		return openOn(t, faultfs.New(1), settings), newOrigin("f", pages*pageSize)
	}
	stream := func(t *testing.T, c *localcache.Cache, o *origin, from, to int64) {
		for offset := from * pageSize; offset < to*pageSize; offset += pageSize / 4 {
			o.check(t, c, offset, pageSize/4)
			synctest.Wait()
		}
	}
	bubble(t, "hides the origin from two streams in one file", func(t *testing.T) {
		c, o := start(t)
		for page := range int64(pages / 2) {
			stream(t, c, o, page, page+1)
			stream(t, c, o, pages/2+page, pages/2+page+1)
		}
		assert.Equal(t, int64(2*2), c.Stats().Misses)
		assert.Equal(t, o.Size, o.bytes.Load())
		assert.Less(t, o.reads.Load(), int64(pages/4))
	})
	bubble(t, "wastes less than was read", func(t *testing.T) {
		c, o := start(t)
		stream(t, c, o, 0, 1)
		assert.Equal(t, int64(pageSize), o.bytes.Load())
		stream(t, c, o, 1, 4)
		assert.Less(t, o.bytes.Load(), int64(2*4*pageSize))
	})
	bubble(t, "leaves random readers alone", func(t *testing.T) {
		c, o := start(t)
		for _, page := range seeded(1).Perm(pages)[:50] {
			o.check(t, c, int64(page)*pageSize+1, pageSize-2)
		}
		synctest.Wait()
		assert.Equal(t, int64(50*pageSize), o.bytes.Load())
	})
	bubble(t, "from a source that was closed costs only a miss", func(t *testing.T) {
		c, o := start(t)
		o.before = func(offset int64) error {
			if offset >= 2*pageSize {
				return io.ErrClosedPipe
			}
			return nil
		}
		stream(t, c, o, 0, 2)
		assert.Equal(t, int64(3), o.reads.Load())
		assert.Equal(t, o.Size-2*pageSize, o.another().fetched(t, c))
	})
}
