package simulate

import (
	"container/list"
	"time"
)

// lru fills as it is read, and evicts by partition. It holds only as much of one as the largest read took,
// and a smaller read is taken to lie within that: the best case for a page cache.
type lru struct {
	outcome        *Outcome
	capacity, room int64
	// recent has the latest read in front. places and held are by partition.
	recent *list.List
	places []*list.Element
	held   []int64
}

func newLRU(partitions int, capacity int64, outcome *Outcome) *lru {
	return &lru{outcome: outcome, room: capacity, recent: list.New(), places: make([]*list.Element, partitions), held: make([]int64, partitions), capacity: capacity}
}

func (*lru) plan(_, _ time.Time) error { return nil }
func (*lru) appear(*partition)         {}

func (c *lru) read(p *partition, bytes int64) {
	needed, served := min(bytes, p.Bytes), bytes
	if needed > c.held[p.id] {
		served = c.held[p.id]
	}
	c.outcome.Served += served
	c.outcome.Fetched += bytes - served
	if needed > c.capacity {
		return
	}
	if c.places[p.id] == nil {
		c.places[p.id] = c.recent.PushFront(p)
	}
	c.recent.MoveToFront(c.places[p.id])
	growth := max(needed-c.held[p.id], 0)
	for c.room < growth {
		c.write(c.recent.Back().Value.(*partition))
	}
	c.held[p.id], c.room = c.held[p.id]+growth, c.room-growth
}

// write drops a partition.
func (c *lru) write(p *partition) {
	if c.places[p.id] != nil {
		c.recent.Remove(c.places[p.id])
		c.room, c.held[p.id], c.places[p.id] = c.room+c.held[p.id], 0, nil
	}
}
