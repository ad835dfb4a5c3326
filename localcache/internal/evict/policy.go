// Package evict decides which page leaves a full disk.
//
// The policy is CAR, "Clock with Adaptive Replacement" (Bansal and Modha), with weights. Pages
// read once and pages read again wait in separate queues, so a scan flushes only the first.
// The keys of evicted pages are remembered, and each that returns shifts space to the queue
// that lost it. A hit sets a bit and moves nothing, so it takes no lock.
//
// Plain CAR lets a scan take all the space that an earlier workload won for new pages. Here that
// claim is suspended while no new page is being reused.
package evict

import (
	"sync/atomic"

	"github.com/thermocline/thermocline/localcache/internal/list"
)

const (
	// New pages keep at least 1/recentFloorShare of the space, so read-ahead lasts until it is read.
	recentFloorShare = 16
	// A batch is spared up to 1/batchShare of the space. Beyond that it is a scan.
	batchShare = 4
	// A scan is under way once 1/scanShare of the space, and at least minScanItems, has been
	// added with no sign that new items get reused.
	scanShare    = 32
	minScanItems = 16
)

// Item is a pointer to a struct that embeds an Entry.
type Item[T any] interface {
	list.Element[T]
	PolicyEntry() *Entry[T]
	// PolicyKey is the same for an item that is evicted and added again.
	PolicyKey() uint64
}

type queue[T any, P list.Element[T]] struct {
	list.List[T, P]
	weight int64
}

type ghost struct {
	list.Link[ghost]
	key      uint64
	weight   uint32
	frequent bool
}

// Policy is empty as its zero value. Only Touch may be called without a lock.
type Policy[T any, P Item[T]] struct {
	recent, frequent         queue[T, P]
	lostRecent, lostFrequent queue[ghost, *ghost]
	ghosts                   map[uint64]*ghost
	recentTarget             int64

	firstReuse                        atomic.Bool // some new item has been reused since the last Add
	unrewardedWeight, unrewardedItems int64       // added since that last happened
}

// Touch records a read of an item's bytes from start up to end.
func (p *Policy[T, P]) Touch(entry *Entry[T], start, end int) {
	if entry.touch(start, end) {
		p.firstReuse.Store(true)
	}
}

func (p *Policy[T, P]) scanning() bool {
	return p.unrewardedItems >= minScanItems && p.unrewardedWeight >= p.held()/scanShare
}

// Remembers reports whether the key was evicted lately.
func (p *Policy[T, P]) Remembers(key uint64) bool { return p.ghosts[key] != nil }

// Add admits an item. reused says that it is known to be wanted more than once.
func (p *Policy[T, P]) Add(item *T, weight int, reused bool) {
	P(item).PolicyEntry().weight = uint32(weight)
	if g := p.ghosts[P(item).PolicyKey()]; g != nil {
		p.adapt(g)
		if !g.frequent {
			p.firstReuse.Store(true)
		}
		p.forget(g)
		reused = true
	}
	if p.firstReuse.Load() && p.firstReuse.Swap(false) { // a swap alone would be a fence in every Add
		p.unrewardedWeight, p.unrewardedItems = 0, 0
	} else if !reused {
		p.unrewardedWeight += int64(weight)
		p.unrewardedItems++
	}
	p.push(item, reused)
	p.trimGhosts()
}

// Remove takes an item out without remembering it.
func (p *Policy[T, P]) Remove(item *T) {
	entry := P(item).PolicyEntry()
	q := p.queueOf(entry.frequent())
	q.Remove(item)
	q.weight -= int64(entry.weight)
}

// Victim returns the item to evict, or nil if there is none, and remembers its key.
// The caller removes it. batch is the weight of new items that should not evict each other.
func (p *Policy[T, P]) Victim(batch int) *T {
	for p.held() > 0 {
		target := max(p.held()/recentFloorShare, min(int64(batch), p.held()/batchShare), 1)
		if !p.scanning() {
			target = max(target, p.recentTarget)
		}
		item := p.queueOf(p.recent.weight < target && p.frequent.weight > 0).Front()
		if !P(item).PolicyEntry().spendReuse() {
			p.remember(item)
			return item
		}
		p.Remove(item)
		p.push(item, true)
	}
	return nil
}

func (p *Policy[T, P]) held() int64 { return p.recent.weight + p.frequent.weight }

func (p *Policy[T, P]) queueOf(frequent bool) *queue[T, P] {
	if frequent {
		return &p.frequent
	}
	return &p.recent
}

func (p *Policy[T, P]) ghostsOf(frequent bool) *queue[ghost, *ghost] {
	if frequent {
		return &p.lostFrequent
	}
	return &p.lostRecent
}

func (p *Policy[T, P]) push(item *T, frequent bool) {
	entry := P(item).PolicyEntry()
	if frequent {
		entry.use.Or(frequentBit)
	}
	q := p.queueOf(frequent)
	q.Push(item)
	q.weight += int64(entry.weight)
}

// adapt moves the target further when the returning key comes from the shorter memory.
func (p *Policy[T, P]) adapt(g *ghost) {
	step := int64(g.weight) * max(1, p.ghostsOf(!g.frequent).weight/p.ghostsOf(g.frequent).weight)
	if g.frequent {
		step = -step
	}
	p.recentTarget = min(max(p.recentTarget+step, 0), p.held())
}

func (p *Policy[T, P]) remember(item *T) {
	entry := P(item).PolicyEntry()
	g := &ghost{key: P(item).PolicyKey(), weight: entry.weight, frequent: entry.frequent()}
	if twin := p.ghosts[g.key]; twin != nil {
		p.forget(twin)
	}
	if p.ghosts == nil {
		p.ghosts = map[uint64]*ghost{}
	}
	p.ghosts[g.key] = g
	q := p.ghostsOf(g.frequent)
	q.Push(g)
	q.weight += int64(g.weight)
}

func (p *Policy[T, P]) forget(g *ghost) {
	delete(p.ghosts, g.key)
	q := p.ghostsOf(g.frequent)
	q.Remove(g)
	q.weight -= int64(g.weight)
}

// trimGhosts remembers no more weight than is held.
func (p *Policy[T, P]) trimGhosts() {
	for p.lostRecent.weight > p.frequent.weight {
		p.forget(p.lostRecent.Front())
	}
	for p.lostRecent.weight+p.lostFrequent.weight > p.held() {
		p.forget(p.lostFrequent.Front())
	}
}
