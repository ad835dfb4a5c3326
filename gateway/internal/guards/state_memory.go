package guards

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// The pools that were used longest ago are forgotten first.
const (
	maxPools   = 50_000
	maxMembers = 200_000
)

type member struct {
	name   string
	leaves time.Time
}

// memory is the state of a gateway that runs alone. It never fails.
type memory struct {
	maxMarks int

	mu sync.Mutex
	// pools have their members in the order in which they leave.
	pools   *simplelru.LRU[string, []member]
	members int
	marks   map[Guard]map[string]Mark
}

func newMemory(maxMarks int) *memory {
	m := &memory{maxMarks: maxMarks, marks: map[Guard]map[string]Mark{Memory: {}, Scan: {}, Slow: {}}}
	m.pools, _ = simplelru.NewLRU(maxPools, func(_ string, pool []member) { m.members -= len(pool) }) // the size is valid
	return m
}

// edit replaces a pool's members. It needs mu.
func (m *memory) edit(name string, change func([]member) []member) []member {
	before, _ := m.pools.Peek(name)
	pool := change(before)
	if len(pool) == 0 {
		m.pools.Remove(name)
		return nil
	}
	m.members += len(pool) - len(before)
	for m.pools.Add(name, pool); m.members > maxMembers; {
		m.pools.RemoveOldest()
	}
	return pool
}

func (c claim) isHeldBy(m member) bool { return m.name == c.member }

// firstAfter is the place of the first member that is still there at that time.
func firstAfter(pool []member, at time.Time) int {
	i, _ := slices.BinarySearchFunc(pool, at.Add(1), func(m member, at time.Time) int { return m.leaves.Compare(at) })
	return i
}

func (c claim) grantIn(pool []member, now time.Time) []member {
	pool, leaves := slices.DeleteFunc(pool, c.isHeldBy), now.Add(c.lasts)
	return slices.Insert(pool, firstAfter(pool, leaves), member{c.member, leaves})
}

func (m *memory) take(_ context.Context, now time.Time, claims []claim, commit bool) ([]time.Time, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	room := make([]time.Time, len(claims))
	for i, c := range claims {
		pool := m.edit(c.pool, func(pool []member) []member { return pool[firstAfter(pool, now):] })
		if len(pool) >= c.limit && !slices.ContainsFunc(pool, c.isHeldBy) {
			room[i], commit = pool[len(pool)-c.limit].leaves, commit && c.soft
		}
	}
	if !commit {
		return room, nil
	}
	for _, c := range claims {
		m.edit(c.pool, func(pool []member) []member {
			pool = c.grantIn(pool, now)
			return pool[max(len(pool)-c.limit, 0):]
		})
	}
	return room, nil
}

func (m *memory) renew(_ context.Context, now time.Time, held claim) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.edit(held.pool, func(pool []member) []member {
		if slices.ContainsFunc(pool, held.isHeldBy) {
			return held.grantIn(pool, now)
		}
		return pool
	})
	return nil
}

func (m *memory) leave(_ context.Context, held claim) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.edit(held.pool, func(pool []member) []member { return slices.DeleteFunc(pool, held.isHeldBy) })
	return nil
}

func (m *memory) put(_ context.Context, _ time.Time, mark Mark) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	marks := m.marks[mark.Guard]
	if marks[mark.key().id] = mark; len(marks) > m.maxMarks {
		soonest := mark
		for _, other := range marks {
			if other.Until.Before(soonest.Until) {
				soonest = other
			}
		}
		delete(marks, soonest.key().id)
	}
	return nil
}

func (m *memory) get(_ context.Context, now time.Time, keys []markKey) (found []Mark, _ error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, key := range keys {
		if mark := m.marks[key.guard][key.id]; mark.Until.After(now) {
			found = append(found, mark)
		}
	}
	return found, nil
}

func (m *memory) list(_ context.Context, now time.Time) (all []Mark, _ error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, marks := range m.marks {
		maps.DeleteFunc(marks, func(_ string, mark Mark) bool { return !mark.Until.After(now) })
		all = slices.AppendSeq(all, maps.Values(marks))
	}
	return all, nil
}

func (m *memory) remove(_ context.Context, key markKey) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.marks[key.guard], key.id)
	return nil
}
