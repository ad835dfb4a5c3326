package localcache_test

import (
	"fmt"
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/localcache/internal/faultfs"
)

func TestPeekGivesOnePageAndFetchesNothing(t *testing.T) {
	c, o, p := openInMemory(t), newOrigin("f", 2*pageSize+9), make([]byte, 2*pageSize)
	o.check(t, c, pageSize, pageSize+9)
	before := c.Stats()
	for offset, want := range map[int64]int64{0: 0, pageSize: pageSize, pageSize + 5: pageSize - 5, 2 * pageSize: 9} {
		n, err := c.Peek(t.Context(), o.File, p, offset)
		require.NoError(t, err)
		assert.Equal(t, o.content(offset, want), p[:n], offset)
	}
	_, err := c.Peek(t.Context(), o.File, p, o.Size)
	assert.ErrorIs(t, err, io.EOF)
	assert.Equal(t, []int64{before.Hits, before.Misses}, []int64{c.Stats().Hits, c.Stats().Misses})
}

// Two reads would let the file outlast the scan.
func TestPeekSavesNoPageFromEviction(t *testing.T) {
	const capacity = 4 * mib
	c, once := openOn(t, faultfs.New(1), options(capacity, "a")), newOrigin("once", capacity/2)
	once.fetched(t, c)
	for offset := int64(0); offset < 3*once.Size; offset += pageSize {
		n, err := c.Peek(t.Context(), once.File, make([]byte, pageSize), offset%once.Size)
		require.NoError(t, err)
		require.EqualValues(t, pageSize, n)
	}
	for i := range 3 {
		newOrigin(fmt.Sprint("cold/", i), capacity).fetched(t, c)
	}
	assert.Zero(t, c.Usage("once"))
}
