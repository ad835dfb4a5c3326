package evict

import (
	"sync/atomic"

	"github.com/thermocline/thermocline/localcache/internal/list"
)

// An entry's use is one word: the range of bytes read so far, and whether any was read again.
const (
	boundBits = 31
	boundMask = 1<<boundBits - 1
	reusedBit = 1 << (2 * boundBits)
)

// Entry is embedded in whatever the policy orders.
type Entry[T any] struct {
	list.Link[T]
	use      atomic.Uint64
	weight   uint32
	frequent bool
}

// PolicyEntry gives a Policy access to the embedded Entry.
func (e *Entry[T]) PolicyEntry() *Entry[T] { return e }

// Touch records a read of the bytes from start up to end. It needs no lock.
//
// A scan takes a page in many pieces, so only a read that returns to bytes already passed
// counts as reuse. Racing calls may lose a touch, which is harmless.
func (e *Entry[T]) Touch(start, end int) {
	use := e.use.Load()
	if use&reusedBit != 0 {
		return
	}
	low, high := int(use>>boundBits), int(use&boundMask)
	switch {
	case high == 0:
		e.use.Store(uint64(start)<<boundBits | uint64(end))
	case start < high && end > low:
		e.use.Store(use | reusedBit)
	default:
		e.use.Store(uint64(min(low, start))<<boundBits | uint64(max(high, end)))
	}
}

// Reused reports whether the entry has been wanted more than once.
func (e *Entry[T]) Reused() bool { return e.frequent || e.use.Load()&reusedBit != 0 }

// spendReuse clears the mark of reuse, and reports whether there was one.
func (e *Entry[T]) spendReuse() bool { return e.use.And(^uint64(reusedBit))&reusedBit != 0 }
