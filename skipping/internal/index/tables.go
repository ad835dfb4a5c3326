package index

import (
	"context"
	"slices"
	"sync"
)

// maxTables bounds those that hold next to nothing.
const maxTables = 10_000

// Tables remembers the tables that were last asked about, within a bound on memory.
type Tables struct {
	maxBytes int64

	mu sync.Mutex
	// kept has the last used at its end.
	kept []*keptTable
}

type keptTable struct {
	Table
	name string
	turn chan struct{}
	// held is the table's size when it was last released. Tables.mu guards it.
	held int64
}

// NewTables returns an empty set.
func NewTables(maxBytes int64) *Tables { return &Tables{maxBytes: maxBytes} }

// Take waits for a table to be free, so that callers who come together read its footers once.
func (t *Tables) Take(ctx context.Context, name string) (_ *Table, release func(), _ error) {
	kept := t.use(name)
	select {
	case kept.turn <- struct{}{}:
	case <-ctx.Done():
		return nil, nil, ctx.Err()
	}
	return &kept.Table, func() {
		t.trim(kept)
		<-kept.turn
	}, nil
}

func (t *Tables) use(name string) *keptTable {
	t.mu.Lock()
	defer t.mu.Unlock()
	kept := &keptTable{name: name, turn: make(chan struct{}, 1)}
	if at := slices.IndexFunc(t.kept, func(k *keptTable) bool { return k.name == name }); at >= 0 {
		kept = t.kept[at]
		t.kept = slices.Delete(t.kept, at, at+1)
	}
	t.kept = append(t.kept, kept)
	return kept
}

func (t *Tables) trim(released *keptTable) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if released.held = released.Bytes(); released.held > t.maxBytes {
		t.kept = slices.DeleteFunc(t.kept, func(k *keptTable) bool { return k == released })
	}
	var total int64
	for i, kept := range slices.Backward(t.kept) {
		if total += kept.held; total > t.maxBytes || len(t.kept)-i > maxTables {
			t.kept = slices.Delete(t.kept, 0, i+1)
			return
		}
	}
}
