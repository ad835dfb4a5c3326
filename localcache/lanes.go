package localcache

import (
	"runtime"
	"sync"
	"sync/atomic"
)

// maxLanes bounds the cost of locking for writing, which takes every lane.
const maxLanes = 8

// lane is what a hit writes to. Readers on different processors keep to different lanes, because
// passing a cache line between them costs as much as checking a block.
type lane struct {
	sync.RWMutex
	number int
	hits   atomic.Int64
	_      [88]byte
}

// lanedLock is a readers-writer lock that can be held for reading through any one lane.
type lanedLock struct {
	lanes []lane
	near  sync.Pool // of *lane: a pool gives each processor back what it put in
}

func newLanedLock() *lanedLock {
	l := &lanedLock{lanes: make([]lane, min(runtime.GOMAXPROCS(0), maxLanes))}
	for i := range l.lanes {
		l.lanes[i].number = i
	}
	var turn atomic.Uint32
	l.near.New = func() any { return &l.lanes[turn.Add(1)%uint32(len(l.lanes))] }
	return l
}

// lane returns this processor's lane. Others may be using it too.
func (l *lanedLock) lane() *lane {
	near := l.near.Get()
	l.near.Put(near)
	return near.(*lane)
}

func (l *lanedLock) RLock()   { l.lanes[0].RLock() }
func (l *lanedLock) RUnlock() { l.lanes[0].RUnlock() }

func (l *lanedLock) Lock() {
	for i := range l.lanes {
		l.lanes[i].Lock()
	}
}

func (l *lanedLock) Unlock() {
	for i := range l.lanes {
		l.lanes[i].Unlock()
	}
}

// countHits moves this processor to another lane if it finds that it shares this one.
func (l *lanedLock) countHits(on *lane, hits int64) {
	if old := on.hits.Load(); !on.hits.CompareAndSwap(old, old+hits) {
		on.hits.Add(hits)
		l.near.Get()
	}
}

func (l *lanedLock) hits() (total int64) {
	for i := range l.lanes {
		total += l.lanes[i].hits.Load()
	}
	return total
}
