// Package space hands out the cells of one disk.
//
// A page may lie in several extents, so any freed cell is of use to any page and nothing ever
// has to be moved or evicted for its neighbour's sake.
package space

import (
	"math/bits"

	"github.com/thermocline/thermocline/localcache/internal/format"
	"github.com/thermocline/thermocline/localcache/internal/list"
)

const (
	// Left alone, a full disk crumbles: each allocation splits a hole, and holes seldom meet.
	// So a page is held to fewExtents until 1/slackShare of the disk is free.
	fewExtents = 4
	slackShare = 32
	// maxExtents lets a 1 MiB page use any holes at all, and keeps its record small.
	maxExtents = 256
)

type hole struct {
	list.Link[hole]
	format.Extent
}

// Allocator tracks free cells. It is not safe for concurrent use.
type Allocator struct {
	total, free    int
	byStart, byEnd map[uint32]*hole
	bySize         [33]list.List[hole, *hole] // by the bit length of Count
}

// Free is the number of free cells.
func (a *Allocator) Free() int { return a.free }

// Allocate returns extents of that many cells in all, or nil if more must be released first.
func (a *Allocator) Allocate(cells int) []format.Extent {
	if cells > a.free {
		return nil
	}
	limit := fewExtents
	if a.free-cells >= a.total/slackShare {
		limit = maxExtents
	}
	var extents []format.Extent
	for need := uint32(cells); need > 0; {
		if len(extents) == limit {
			a.Release(extents)
			return nil
		}
		h := a.bestHole(need)
		taken := format.Extent{Start: h.Start, Count: min(need, h.Count)}
		a.unlink(h)
		if taken.Count < h.Count {
			h.Extent = format.Extent{Start: taken.End(), Count: h.Count - taken.Count}
			a.link(h)
		}
		extents, need = append(extents, taken), need-taken.Count
	}
	return extents
}

// bestHole returns a small hole that is large enough, or else one of the largest.
func (a *Allocator) bestHole(need uint32) *hole {
	var largest *hole
	for i := range a.bySize {
		if h := a.bySize[i].Front(); h != nil {
			if h.Count >= need {
				return h
			}
			largest = h
		}
	}
	return largest
}

// Release frees extents that are in use.
func (a *Allocator) Release(extents []format.Extent) {
	for _, e := range extents {
		if before := a.byEnd[e.Start]; before != nil {
			a.unlink(before)
			e = format.Extent{Start: before.Start, Count: before.Count + e.Count}
		}
		if after := a.byStart[e.End()]; after != nil {
			a.unlink(after)
			e.Count += after.Count
		}
		a.link(&hole{Extent: e})
	}
}

func (a *Allocator) link(h *hole) {
	a.byStart[h.Start], a.byEnd[h.End()] = h, h
	a.bySize[bits.Len32(h.Count)].Push(h)
	a.free += int(h.Count)
}

func (a *Allocator) unlink(h *hole) {
	delete(a.byStart, h.Start)
	delete(a.byEnd, h.End())
	a.bySize[bits.Len32(h.Count)].Remove(h)
	a.free -= int(h.Count)
}
