package backend

import (
	"container/list"
	"context"
	"crypto/rand"
	"slices"
	"sync"
	"time"
)

// itemOverhead is about what the map and the list take for a value.
const itemOverhead = 200

// Memory is a Backend in this process, which never fails. When full, it forgets what was used longest ago.
type Memory struct {
	capacity int64

	mu     sync.Mutex
	used   int64
	items  map[string]*list.Element
	recent list.List

	epoch    string
	clock    Instant
	marks    map[Slot]Instant
	receipts map[string]int64
}

type item struct {
	key     string
	value   []byte
	expires time.Time
}

func (i item) size() int64 { return int64(len(i.key) + cap(i.value) + itemOverhead) }

// NewMemory holds at most capacity bytes.
func NewMemory(capacity int64) *Memory {
	return &Memory{capacity: capacity, items: map[string]*list.Element{}, receipts: map[string]int64{}}
}

func (m *Memory) Get(_ context.Context, key string) ([]byte, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	found, ok := m.take(key)
	if ok {
		m.add(found)
	}
	return slices.Clip(found.value), nil
}

func (m *Memory) Put(_ context.Context, key string, value []byte, life time.Duration) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.take(key)
	m.add(item{key, slices.Clip(value), time.Now().Add(life)})
	return nil
}

func (m *Memory) Append(_ context.Context, key string, more []byte, limit int64) (bool, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	found, ok := m.take(key)
	if !ok || int64(len(found.value)+len(more)) > limit {
		return false, nil
	}
	found.value = append(found.value, more...)
	return m.add(found), nil
}

func (m *Memory) Delete(_ context.Context, key string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.take(key)
	return nil
}

// take removes an item, and returns it unless it has expired.
func (m *Memory) take(key string) (item, bool) {
	element, ok := m.items[key]
	if !ok {
		return item{}, false
	}
	found, _ := m.recent.Remove(element).(item)
	delete(m.items, key)
	if m.used -= found.size(); time.Now().After(found.expires) {
		return item{}, false
	}
	return found, true
}

func (m *Memory) add(added item) bool {
	if added.size() > m.capacity {
		return false
	}
	for back := m.recent.Back(); back != nil; back = m.recent.Back() {
		oldest, _ := back.Value.(item)
		if m.used+added.size() <= m.capacity && time.Now().Before(oldest.expires) {
			break
		}
		m.take(oldest.key)
	}
	m.items[added.key], m.used = m.recent.PushFront(added), m.used+added.size()
	return true
}

func (m *Memory) Exchange(_ context.Context, request Request) (State, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.clock = max(m.clock+1, Instant(time.Since(started).Microseconds()))
	if request.Reset || m.epoch == "" || m.receipts[request.Owner] < request.Expected {
		m.epoch, m.marks = rand.Text(), map[Slot]Instant{Everything: m.clock}
	}
	m.receipts[request.Owner] = max(m.receipts[request.Owner], request.Receipt)
	for _, slot := range request.Mark {
		m.marks[slot] = m.clock
	}
	state := State{Epoch: m.epoch, Now: m.clock, Changed: m.marks[Everything]}
	for _, slot := range request.Read {
		state.Changed = max(state.Changed, m.marks[slot])
	}
	return state, nil
}

// started makes the clock monotonic.
var started = time.Now()
