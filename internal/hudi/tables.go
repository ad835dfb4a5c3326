package hudi

import (
	"context"
	"sync"
	"time"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/origin"
)

// idleLifetime is how long a table is remembered after its last use.
const idleLifetime = 15 * time.Minute

// Tables keeps open the tables that are in use. The zero value is ready. A location must always be
// reached through the same origin.
type Tables struct {
	mu   sync.Mutex
	open map[lake.Location]idleTable
}

type idleTable struct {
	*Table
	forget *time.Timer
}

// Snapshot is Open and then Table.Snapshot.
func (t *Tables) Snapshot(ctx context.Context, storage origin.Origin, key string) (*Snapshot, error) {
	return t.table(storage, key).Snapshot(ctx)
}

func (t *Tables) table(storage origin.Origin, key string) *Table {
	location := storage.Root().Join(key)
	t.mu.Lock()
	defer t.mu.Unlock()
	if known, isOpen := t.open[location]; isOpen {
		known.forget.Reset(idleLifetime)
		return known.Table
	}
	if t.open == nil {
		t.open = map[lake.Location]idleTable{}
	}
	t.open[location] = idleTable{newTable(storage, key), time.AfterFunc(idleLifetime, func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		delete(t.open, location)
	})}
	return t.open[location].Table
}
