package space

import (
	"iter"
	"math/bits"

	"github.com/thermocline/thermocline/localcache/internal/format"
)

// Claims collects the cells in use while an index is restored, in any order.
type Claims struct {
	total uint32
	used  []uint64 // a bit for each cell, up to the highest claimed
}

// NewClaims starts with all of a disk's cells free.
func NewClaims(total int) *Claims { return &Claims{total: uint32(total)} }

// Claim takes all of the extents, or none if one is taken already or lies past the disk's end.
func (c *Claims) Claim(extents []format.Extent) bool {
	for i, e := range extents {
		if !c.isFree(e) {
			c.Release(extents[:i])
			return false
		}
		if missing := int(e.End()/64) + 1 - len(c.used); missing > 0 {
			c.used = append(c.used, make([]uint64, missing)...)
		}
		for word, mask := range masks(e) {
			c.used[word] |= mask
		}
	}
	return true
}

func (c *Claims) isFree(e format.Extent) bool {
	if e.End() > c.total {
		return false
	}
	for word, mask := range masks(e) {
		if word < len(c.used) && c.used[word]&mask != 0 {
			return false
		}
	}
	return true
}

// Release undoes a Claim.
func (c *Claims) Release(extents []format.Extent) {
	for _, e := range extents {
		for word, mask := range masks(e) {
			c.used[word] &^= mask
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
	for i, word := range c.used {
		for word != 0 {
			first := bits.TrailingZeros64(word)
			end := first + bits.TrailingZeros64(^(word >> first))
			endHole(uint32(i*64 + first))
			holeStart = uint32(i*64 + end)
			word = word >> end << end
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
