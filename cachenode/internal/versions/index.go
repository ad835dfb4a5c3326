package versions

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"sort"
	"time"

	"github.com/thermocline/thermocline/internal/origin"
)

const maxBlockEntries = 512

type entry struct {
	object origin.Object
	// asked is when the question went out, so the version held at that time or later.
	asked time.Time
}

// index keeps entries in key order, so that a listing touches only the keys that it covers.
// It is a sorted list cut into blocks, none of them empty, which keeps an insertion short.
type index struct {
	blocks [][]entry
	count  int
}

// seek returns the place of the first entry at or after key. Past the last entry, that is the
// end of the last block.
func (x *index) seek(key string) (block, at int, found bool) {
	if len(x.blocks) == 0 {
		return 0, 0, false
	}
	block = sort.Search(len(x.blocks)-1, func(i int) bool {
		return x.blocks[i][len(x.blocks[i])-1].object.Key >= key
	})
	at, found = slices.BinarySearchFunc(x.blocks[block], key, func(e entry, key string) int {
		return cmp.Compare(e.object.Key, key)
	})
	return block, at, found
}

func (x *index) get(key string) (entry, bool) {
	if block, at, found := x.seek(key); found {
		return x.blocks[block][at], true
	}
	return entry{}, false
}

func (x *index) put(e entry) {
	block, at, found := x.seek(e.object.Key)
	if found {
		x.blocks[block][at] = e
		return
	}
	if len(x.blocks) == 0 {
		x.blocks = [][]entry{nil}
	}
	x.count++
	grown := slices.Insert(x.blocks[block], at, e)
	x.blocks[block] = grown
	if half := len(grown) / 2; len(grown) > maxBlockEntries {
		x.blocks = slices.Replace(x.blocks, block, block+1, slices.Clone(grown[:half]), slices.Clone(grown[half:]))
	}
}

func (x *index) delete(key string) { x.deleteIn(key, key, func(string) bool { return true }) }

// deleteIn removes the entries from first to last, both included, whose keys are doomed.
func (x *index) deleteIn(first, last string, doomed func(key string) bool) {
	block, _, _ := x.seek(first)
	for block < len(x.blocks) && x.blocks[block][0].object.Key <= last {
		before := len(x.blocks[block])
		kept := slices.DeleteFunc(x.blocks[block], func(e entry) bool {
			return first <= e.object.Key && e.object.Key <= last && doomed(e.object.Key)
		})
		x.count -= before - len(kept)
		switch {
		case len(kept) == 0:
			x.blocks = slices.Delete(x.blocks, block, block+1)
			continue
		case len(kept) < cap(kept)/4:
			kept = slices.Clone(kept)
		}
		x.blocks[block] = kept
		block++
	}
}

// trim drops blocks at random until limit entries are left. A lost entry costs one Stat.
func (x *index) trim(limit int) {
	for x.count > limit {
		block := rand.IntN(len(x.blocks))
		x.count -= len(x.blocks[block])
		x.blocks = slices.Delete(x.blocks, block, block+1)
	}
}
