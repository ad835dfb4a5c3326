package localcache_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/localcache"
	"github.com/thermocline/thermocline/localcache/internal/faultfs"
)

// lakeFile is an origin that ends as a Parquet file does.
type lakeFile struct {
	localcache.File
	bytes []byte
}

func newLakeFile(path, version string, footerLength int) *lakeFile {
	o := newVersion(path, 256*kib, version)
	content := binary.LittleEndian.AppendUint32(o.content(0, o.Size-8), uint32(footerLength))
	return &lakeFile{File: o.File, bytes: append(content, "PAR1"...)}
}

// readTail reads the file's last bytes, and reports whether they came from a footer in memory.
func (f *lakeFile) readTail(t *testing.T, c *localcache.Cache, length int) bool {
	t.Helper()
	before, got := c.Stats().FooterHits, make([]byte, length)
	_, err := c.ReadAt(t.Context(), f.File, bytes.NewReader(f.bytes), got, f.Size-int64(length))
	require.NoError(t, err)
	require.True(t, bytes.HasSuffix(f.bytes, got))
	return c.Stats().FooterHits > before
}

func TestFooters(t *testing.T) {
	start := func(t *testing.T, budget int64) *localcache.Cache {
		settings := options(4*mib, "a")
		settings.FooterBudget = budget
		return openOn(t, faultfs.New(1), settings)
	}
	bubble(t, "are served from memory, even once their pages are gone", func(t *testing.T) {
		c := start(t, 0)
		f := newLakeFile("t/f", "v1", 1000)
		assert.False(t, f.readTail(t, c, 64*kib))
		newOrigin("other", 10*mib).fetched(t, c)
		require.Zero(t, c.Usage("t"))
		assert.True(t, f.readTail(t, c, 8))
		assert.True(t, f.readTail(t, c, 48*kib))
		assert.False(t, f.readTail(t, c, 64*kib+1))
	})
	bubble(t, "are kept whole once a long one has been read", func(t *testing.T) {
		c := start(t, 0)
		f := newLakeFile("f", "v1", 100*kib)
		assert.False(t, f.readTail(t, c, 8))
		assert.False(t, f.readTail(t, c, 100*kib+8))
		assert.True(t, f.readTail(t, c, 100*kib+8))
	})
	bubble(t, "go with their version, an invalidation or their expiry", func(t *testing.T) {
		c := start(t, 0)
		newLakeFile("t/f", "v1", 1000).readTail(t, c, 64*kib)
		f := newLakeFile("t/f", "v2", 1000)
		f.Expires = time.Now().Add(time.Minute)
		for _, end := range []func(){
			func() { require.NoError(t, c.Invalidate("t")); f.bytes[f.Size-100]++ },
			func() { time.Sleep(time.Minute) },
		} {
			assert.False(t, f.readTail(t, c, 64*kib))
			assert.True(t, f.readTail(t, c, 64*kib))
			end()
		}
		assert.False(t, f.readTail(t, c, 64*kib))
		time.Sleep(time.Minute)
		assert.Zero(t, c.Remembered())
	})
	bubble(t, "stay within their budget", func(t *testing.T) {
		c := start(t, 300*kib)
		for i := range 20 {
			newLakeFile(fmt.Sprint("t/", i), "v1", 1000).readTail(t, c, 64*kib)
		}
		newOrigin("other", 10*mib).fetched(t, c)
		require.NoError(t, c.Invalidate("other"))
		synctest.Wait()
		assert.Equal(t, 4+1, c.Remembered(), "four files of 64 KiB and their folder")
	})
	for name, test := range map[string]struct {
		budget int64
		length int
	}{"can be turned off": {-1, 1000}, "are not kept if they claim to be longer than the file": {0, mib}} {
		bubble(t, name, func(t *testing.T) {
			c := start(t, test.budget)
			f := newLakeFile("f", "v1", test.length)
			f.readTail(t, c, int(f.Size))
			assert.False(t, f.readTail(t, c, 8))
		})
	}
}
