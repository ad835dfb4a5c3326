package volume

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/localcache/internal/format"
)

func TestALayoutFitsItsCapacity(t *testing.T) {
	random, capacities := rand.New(rand.NewPCG(1, 0)), []int64{MinCapacity, MaxCapacity}
	for range 1000 {
		capacities = append(capacities, MinCapacity+random.Int64N(1<<(1+random.IntN(43))))
	}
	for _, capacity := range capacities {
		layout := LayoutFor(capacity)
		var data int64
		total := int64(headerCopies*format.HeaderSize + layout.IndexBlocks*format.IndexBlockSize)
		for file := range dataFiles {
			data += layout.dataLimit(file)
			total += (layout.dataLimit(file) + 4095) / 4096 * 4096
		}
		require.LessOrEqual(t, total+4096, capacity)
		require.Equal(t, int64(layout.Cells)*format.CellSize, data)
		require.True(t, 0 < layout.Cells && layout.Cells < 1<<32, capacity)
	}
}

func TestPiecesGiveEachCellItsOwnPlace(t *testing.T) {
	layout := Layout{Cells: 5*dataFiles*stripeCells/2 + 7}
	extents := []format.Extent{{Start: 1000, Count: uint32(layout.Cells) - 1000}, {Start: 0, Count: 1000}}
	var places []piece
	for p := range pieces(extents, 0, layout.Cells) {
		require.LessOrEqual(t, p.offset+int64(p.size), layout.dataLimit(p.file))
		for at := 0; at < p.size; at += format.CellSize {
			places = append(places, piece{p.file, p.offset + int64(at), format.CellSize})
		}
	}
	seen := map[piece]bool{}
	for cell, place := range places {
		for p := range pieces(extents, cell, 1) {
			require.Equal(t, place, p)
			seen[p] = true
		}
	}
	require.Len(t, seen, layout.Cells)
}
