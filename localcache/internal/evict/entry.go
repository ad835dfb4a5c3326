package evict

import (
	"sync/atomic"

	"github.com/thermocline/thermocline/localcache/internal/list"
)

// An entry's use is one word: the range of bytes read so far, whether any was read again since
// the policy last looked, and whether the entry is in the frequent queue.
const (
	boundBits   = 31
	boundMask   = 1<<boundBits - 1
	reusedBit   = 1 << (2 * boundBits)
	frequentBit = reusedBit << 1
)

// Entry is embedded in whatever the policy orders.
type Entry[T any] struct {
	list.Link[T]
	use    atomic.Uint64
	weight uint32
}

// PolicyEntry gives a Policy access to the embedded Entry.
func (e *Entry[T]) PolicyEntry() *Entry[T] { return e }

// Reused reports whether the entry has been wanted more than once.
func (e *Entry[T]) Reused() bool { return e.use.Load()&(reusedBit|frequentBit) != 0 }

func (e *Entry[T]) frequent() bool { return e.use.Load()&frequentBit != 0 }

// touch records a read of the bytes from start up to end, and reports whether it is the entry's
// first reuse. A scan takes a page in many pieces, so only a read that returns to bytes already
// passed is one. Racing calls may lose a touch, which is harmless.
func (e *Entry[T]) touch(start, end int) bool {
	use := e.use.Load()
	if use&reusedBit != 0 {
		return false
	}
	low, high := int(use>>boundBits&boundMask), int(use&boundMask)
	if start < high && end > low {
		return e.use.Or(reusedBit)&(reusedBit|frequentBit) == 0
	}
	if high > 0 {
		start, end = min(low, start), max(high, end)
	}
	e.use.CompareAndSwap(use, use&frequentBit|uint64(start)<<boundBits|uint64(end))
	return false
}

// spendReuse clears the mark of reuse, and reports whether there was one.
func (e *Entry[T]) spendReuse() bool { return e.use.And(^uint64(reusedBit))&reusedBit != 0 }
