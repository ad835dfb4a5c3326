package localcache_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/localcache"
	"github.com/thermocline/thermocline/localcache/internal/faultfs"
)

func TestExpiry(t *testing.T) {
	expiring := func(t *testing.T, c *localcache.Cache, path string, after time.Duration) *origin {
		o := newOrigin(path, 2*pageSize)
		o.Expires = time.Now().Add(after)
		o.fetched(t, c)
		return o
	}
	bubble(t, "ends hits at once, and frees the pages unasked", func(t *testing.T) {
		c := openInMemory(t)
		o := expiring(t, c, "f", 1500*time.Millisecond)
		time.Sleep(1500*time.Millisecond - 1)
		assert.True(t, o.held(c))
		time.Sleep(time.Nanosecond)
		assert.False(t, o.held(c))
		time.Sleep(time.Second)
		assert.Zero(t, c.Remembered())
		assert.Equal(t, o.Size, o.fetched(t, c))
		assert.Zero(t, c.Stats().Pages, "a page that has expired already is not stored")
	})
	bubble(t, "frees each page in its turn", func(t *testing.T) {
		c := openInMemory(t)
		for i := range 5 {
			expiring(t, c, strings.Repeat("x", 3000+i/2)+"/"+strings.Repeat("y", i), time.Duration(5-i)*time.Minute)
		}
		time.Sleep(2 * time.Second)
		for left := int64(4); left >= 0; left-- {
			time.Sleep(time.Minute)
			assert.Equal(t, 2*left, c.Stats().Pages)
		}
	})
	bubble(t, "holds over a restart, with usage and purge by table", func(t *testing.T) {
		fs := faultfs.New(1)
		c := openOn(t, fs, options(mib, "a"))
		short, long := expiring(t, c, "db/short/f", time.Hour), expiring(t, c, "db/long/f", 3*time.Hour)
		purged := expiring(t, c, "db/purged/f", 3*time.Hour)
		require.NoError(t, c.Close())
		time.Sleep(2 * time.Hour)

		c = openOn(t, fs, options(mib, "a"))
		assert.False(t, short.held(c))
		assert.Zero(t, long.fetched(t, c))
		assert.Equal(t, long.Size+purged.Size, c.Usage("db"))
		require.NoError(t, c.Invalidate("db/purged"))
		assert.Equal(t, long.Size, c.Usage("db"))
		time.Sleep(time.Hour)
		assert.False(t, long.held(c))
	})
	bubble(t, "is moved by Load and not by ReadAt", func(t *testing.T) {
		fs := faultfs.New(1)
		c := openOn(t, fs, options(mib, "a"))
		read, loaded := expiring(t, c, "read", time.Minute), expiring(t, c, "loaded", time.Minute)
		require.NoError(t, c.Flush())
		read.Expires, loaded.Expires = time.Now().Add(time.Hour), time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)
		read.fetched(t, c)
		loaded.load(t, c)
		time.Sleep(2 * time.Minute)
		c = openOn(t, fs.Killed(), options(mib, "a"))
		assert.False(t, read.held(c))
		assert.True(t, loaded.held(c))
		assert.Equal(t, loaded.Size, loaded.bytes.Load())
	})
}
