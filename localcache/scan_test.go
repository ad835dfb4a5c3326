package localcache_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/localcache"
	"github.com/thermocline/thermocline/localcache/internal/faultfs"
)

func TestAHotTableOutlastsAScanOfFiveTimesTheCapacity(t *testing.T) {
	const capacity = 4 * mib
	readTwice := func(t *testing.T, c *localcache.Cache, o *origin) { o.fetched(t, c); o.fetched(t, c) }
	for name, test := range map[string]struct {
		heat    func(*testing.T, *localcache.Cache, *origin)
		piece   int64
		restart bool
	}{
		"scanned in parts of pages": {heat: readTwice, piece: 5000},
		"scanned in long reads":     {heat: readTwice, piece: 512 * kib},
		"after a restart":           {heat: readTwice, piece: pageSize, restart: true},
		"loaded and not yet read":   {heat: func(t *testing.T, c *localcache.Cache, o *origin) { o.load(t, c) }, piece: pageSize},
		"read and then loaded":      {heat: func(t *testing.T, c *localcache.Cache, o *origin) { o.fetched(t, c); o.load(t, c) }, piece: pageSize},
		"read with ReadCached": {piece: pageSize, heat: func(t *testing.T, c *localcache.Cache, o *origin) {
			o.fetched(t, c)
			countHeld(t, c, []*origin{o})
		}},
	} {
		t.Run(name, func(t *testing.T) {
			fs, settings := faultfs.New(1), options(capacity/2, "a", "b")
			settings.ReadAhead = 0
			c, hot := openOn(t, fs, settings), newOrigin("hot", capacity*7/10)
			test.heat(t, c, hot)
			if test.restart {
				require.NoError(t, c.Close())
				c = openOn(t, fs, settings)
			}
			for i := range 5 {
				cold := newOrigin(fmt.Sprint("cold/", i), capacity)
				for offset := int64(0); offset < cold.Size; offset += test.piece {
					cold.check(t, c, offset, test.piece)
				}
			}
			assert.GreaterOrEqual(t, c.Usage("hot"), hot.Size*95/100)
		})
	}
}

func TestNewPagesFindRoomInACacheFullOfHotOnes(t *testing.T) {
	c := openOn(t, faultfs.New(1), options(mib, "a"))
	countHeld(t, c, loadFiles(t, c, "hot", 100))
	read, loaded := newOrigin("read", 10*pageSize), newOrigin("loaded", 30*pageSize)
	read.fetched(t, c)
	assert.True(t, read.held(c), "the pages of one read do not evict each other")
	loaded.load(t, c)
	assert.True(t, loaded.held(c))
}
