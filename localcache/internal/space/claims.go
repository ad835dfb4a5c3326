package space

import (
	"iter"
	"math/bits"

	"github.com/thermocline/thermocline/localcache/internal/format"
)

// Claims collects the cells in use while an index is restored, in any order.
type Claims struct {
	total uint32
	used  []*[chunkWords]uint64 // a bit for each cell; a chunk is nil until it is needed
}

// The bitmap of a large disk has hundreds of megabytes, so it is never copied to grow.
const (
	chunkWords = 512
	chunkCells = chunkWords * 64
)

// NewClaims starts with all of a disk's cells free.
func NewClaims(total int) *Claims {
	return &Claims{total: uint32(total), used: make([]*[chunkWords]uint64, total/chunkCells+1)}
}

func (c *Claims) word(number int) *uint64 {
	chunk := &c.used[number/chunkWords]
	if *chunk == nil {
		*chunk = new([chunkWords]uint64)
	}
	return &(*chunk)[number%chunkWords]
}

// Claim takes all of the extents, or none if one is taken already or lies past the disk's end.
func (c *Claims) Claim(extents []format.Extent) bool {
	for i, e := range extents {
		if !c.isFree(e) {
			c.Release(extents[:i])
			return false
		}
		for word, mask := range masks(e) {
			*c.word(word) |= mask
		}
	}
	return true
}

func (c *Claims) isFree(e format.Extent) bool {
	if e.End() > c.total {
		return false
	}
	for word, mask := range masks(e) {
		if *c.word(word)&mask != 0 {
			return false
		}
	}
	return true
}

// Release undoes a Claim.
func (c *Claims) Release(extents []format.Extent) {
	for _, e := range extents {
		for word, mask := range masks(e) {
			*c.word(word) &^= mask
		}
	}
}

// Allocator returns an allocator of the unclaimed cells.
func (c *Claims) Allocator() *Allocator {
	a := &Allocator{total: int(c.total), byStart: map[uint32]*hole{}, byEnd: map[uint32]*hole{}}
	var holeStart uint32
	endHole := func(end uint32) {
		if end > holeStart {
			a.link(&hole{Extent: format.Extent{Start: holeStart, Count: end - holeStart}})
		}
	}
	for number, chunk := range c.used {
		if chunk == nil {
			continue
		}
		for i, word := range chunk {
			for base := number*chunkCells + i*64; word != 0; {
				first := bits.TrailingZeros64(word)
				end := first + bits.TrailingZeros64(^(word >> first))
				endHole(uint32(base + first))
				holeStart = uint32(base + end)
				word = word >> end << end
			}
		}
	}
	endHole(c.total)
	return a
}

// masks yields the words of the bitmap that an extent touches, each with the extent's bits.
func masks(e format.Extent) iter.Seq2[int, uint64] {
	return func(yield func(int, uint64) bool) {
		for cell := e.Start; cell < e.End(); {
			n := min(64-cell%64, e.End()-cell)
			if !yield(int(cell/64), ^uint64(0)>>(64-n)<<(cell%64)) {
				return
			}
			cell += n
		}
	}
}
