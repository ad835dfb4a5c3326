package volume

import (
	"iter"

	"github.com/thermocline/thermocline/localcache/internal/format"
)

const (
	// MinCapacity leaves room for the header, some index and some cells.
	MinCapacity = 64 << 10
	// MaxCapacity keeps cell numbers within 32 bits.
	MaxCapacity = 16 << 40

	// Buffered writes to one file take turns in the kernel, so cells are striped over several.
	dataFiles = 4
	// stripeCells cells are a whole number of 4 KiB pages.
	stripeCells = 512

	indexShare    = 32
	maxIndexBytes = 4 << 30
	// The file system's own needs: the folder, each file's last block, and its extent trees.
	fixedOverhead = (1+dataFiles)*4096 + headerCopies*format.HeaderSize
	overheadShare = 256
)

// Layout divides a disk's capacity. No file grows past its part, which bounds the whole.
type Layout struct {
	IndexBlocks int
	Cells       int
}

// LayoutFor divides a capacity from MinCapacity to MaxCapacity.
func LayoutFor(capacity int64) Layout {
	blocks := 1 + min(capacity/indexShare, maxIndexBytes)/format.IndexBlockSize
	data := capacity - blocks*format.IndexBlockSize - fixedOverhead - capacity/overheadShare
	return Layout{IndexBlocks: int(blocks), Cells: int(data / format.CellSize)}
}

// dataLimit is the largest size of one data file.
func (l Layout) dataLimit(file int) int64 {
	const round = dataFiles * stripeCells
	rest := min(max(l.Cells%round-file*stripeCells, 0), stripeCells)
	return int64(l.Cells/round*stripeCells+rest) * format.CellSize
}

// piece is a run of cells that are neighbours in one data file.
type piece struct {
	file   int
	offset int64
	size   int
}

// pieces yields where count cells of a page lie, from its cell first on.
func pieces(extents []format.Extent, first, count int) iter.Seq[piece] {
	return func(yield func(piece) bool) {
		for _, e := range extents {
			cell, end := int(e.Start)+first, int(e.End())
			first = max(0, first-int(e.Count))
			for cell < end && count > 0 {
				stripe, within := cell/stripeCells, cell%stripeCells
				n := min(count, end-cell, stripeCells-within)
				offset := int64(stripe/dataFiles*stripeCells+within) * format.CellSize
				if !yield(piece{file: stripe % dataFiles, offset: offset, size: n * format.CellSize}) {
					return
				}
				cell, count = cell+n, count-n
			}
		}
	}
}
