package rank_test

import (
	"bytes"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/thermocline/thermocline/skipping/internal/rank"
)

func TestCoordinatesKeepTheOrderOfAnyKeys(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		keys := rapid.SliceOf(rapid.SliceOfN(rapid.ByteRange(0, 3), 0, 4))
		bits := rapid.IntRange(1, 16).Draw(t, "bits")
		scale, asked := rank.New(keys.Draw(t, "sample"), bits), keys.Draw(t, "asked")
		slices.SortFunc(asked, bytes.Compare)
		var last uint32
		for _, key := range asked {
			require.GreaterOrEqual(t, scale.Of(key), last)
			last = scale.Of(key)
		}
		require.Less(t, last, uint32(1)<<bits)
	})
}

func TestSkewedStringsWithALongPrefixFillTheGridEvenly(t *testing.T) {
	var sample [][]byte
	for i := range 1600 {
		sample = append(sample, fmt.Appendf(nil, "https://example.com/products/%012d", i*i*i))
	}
	scale, rows := rank.New(sample, 4), make([]int, 16)
	for _, key := range sample {
		rows[scale.Of(key)]++
	}
	assert.Equal(t, slices.Repeat([]int{100}, 16), rows)
}

func TestACommonValueLeavesRoomForTheRareOnes(t *testing.T) {
	sample := slices.Repeat([][]byte{{0}}, 10_000)
	for i := range byte(8) {
		sample = append(sample, []byte{1 + i})
	}
	scale := rank.New(sample, 4)
	for i := range byte(8) {
		assert.EqualValues(t, 8+i, scale.Of([]byte{1 + i}))
	}
}
