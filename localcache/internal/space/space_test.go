package space_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/localcache/internal/format"
	"github.com/thermocline/thermocline/localcache/internal/space"
)

// owners is the model: whether each cell is in use.
type owners []bool

func (o owners) anyUsed(extents []format.Extent) bool {
	return slices.ContainsFunc(extents, func(e format.Extent) bool {
		return int(e.End()) > len(o) || slices.Contains(o[e.Start:e.End()], true)
	})
}

func (o owners) set(extents []format.Extent, used bool) (cells int) {
	for _, e := range extents {
		for cell := e.Start; cell < e.End(); cell++ {
			o[cell] = used
			cells++
		}
	}
	return cells
}

func TestNoCellIsGivenTwiceOrLost(t *testing.T) {
	for seed := range uint64(30) {
		random := rand.New(rand.NewPCG(seed, 0))
		total := 1 + random.IntN(2000)
		model, claims, free := make(owners, total), space.NewClaims(total), total
		var held [][]format.Extent
		for range 50 {
			extents := []format.Extent{{Start: random.Uint32N(uint32(total)), Count: 1 + random.Uint32N(130)}}
			if claimed := claims.Claim(extents); assert.Equal(t, !model.anyUsed(extents), claimed) && claimed {
				held, free = append(held, extents), free-model.set(extents, true)
			}
		}
		allocator := claims.Allocator()
		release := func(i int) {
			allocator.Release(held[i])
			free += model.set(held[i], false)
			held = slices.Delete(held, i, i+1)
		}
		for range 300 {
			require.Equal(t, free, allocator.Free())
			want := 1 + random.IntN(100)
			if extents := allocator.Allocate(want); extents != nil {
				require.False(t, model.anyUsed(extents))
				require.Equal(t, want, model.set(extents, true))
				held, free = append(held, extents), free-want
			} else if len(held) > 0 {
				release(random.IntN(len(held)))
			}
		}
		for len(held) > 0 {
			release(0)
		}
		require.Equal(t, []format.Extent{{Count: uint32(total)}}, allocator.Allocate(total))
	}
}

func TestAClaimIsAllOrNothing(t *testing.T) {
	claims := space.NewClaims(100)
	assert.False(t, claims.Claim([]format.Extent{{Start: 0, Count: 10}, {Start: 9, Count: 2}}))
	assert.Equal(t, 100, claims.Allocator().Free())
}

func TestClaimsFarApartLeaveTheRestFree(t *testing.T) {
	const total, across = 1 << 20, 1<<16 - 100
	claims := space.NewClaims(total)
	require.True(t, claims.Claim([]format.Extent{{Start: across, Count: 200}, {Start: total - 1, Count: 1}}))
	assert.False(t, claims.Claim([]format.Extent{{Start: across + 199, Count: 1}}))
	assert.ElementsMatch(t, []format.Extent{{Start: 0, Count: across}, {Start: across + 200, Count: total - across - 201}},
		claims.Allocator().Allocate(total-201))
}

func TestAFullDiskDoesNotCrumble(t *testing.T) {
	const total, pageCells = 200_000, 256
	random, allocator := rand.New(rand.NewPCG(1, 0)), space.NewClaims(total).Allocator()
	var held [][]format.Extent
	var pages, extentsOfPages int
	for i := range 100_000 {
		want := []int{1, 1 + random.IntN(pageCells), pageCells}[i%3]
		extents := allocator.Allocate(want)
		for ; extents == nil; extents = allocator.Allocate(want) {
			victim := random.IntN(len(held))
			allocator.Release(held[victim])
			held[victim], held = held[len(held)-1], held[:len(held)-1]
		}
		held = append(held, extents)
		if want == pageCells && i > 80_000 {
			pages, extentsOfPages = pages+1, extentsOfPages+len(extents)
		}
	}
	mean := float64(extentsOfPages) / float64(pages)
	t.Logf("%.1f extents for a whole page, %.1f%% free", mean, 100*float64(allocator.Free())/total)
	assert.Less(t, mean, 5.0)
	assert.Less(t, allocator.Free(), total/25)
}
