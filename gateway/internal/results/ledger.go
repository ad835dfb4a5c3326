package results

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/zeebo/xxh3"

	"github.com/thermocline/thermocline/gateway/internal/results/backend"
	"github.com/thermocline/thermocline/internal/lake"
)

var errUnsound = errors.New("the back end may have missed a change")

// slotOf leaves the engine's catalog out, since several can be on one metastore. An empty table name
// stands for the database, and an empty database for everything. A collision costs a miss.
func slotOf(table lake.Table) backend.Slot {
	if table.Database == "" {
		return backend.Everything
	}
	return backend.Slot(xxh3.HashString(table.Database+"."+table.Name)%0xffff) + 1
}

// ledger is this gateway's hand in the back end's record of changes. Each gateway marks every change
// that it hears of, and trusts the record only while all its own marks are in it.
type ledger struct {
	backend backend.Backend
	owner   string

	// mu puts the marks in the order of their receipts.
	mu      sync.Mutex
	receipt atomic.Int64
	// sound is false from the start, and from any failure, until a new epoch has begun.
	sound atomic.Bool
}

// mark cannot fail: a mark that does not arrive ends the epoch.
func (l *ledger) mark(ctx context.Context, slots ...backend.Slot) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.sound.Load() && len(slots) > 0 {
		slots = slices.Compact(slices.Sorted(slices.Values(slots)))
		_ = l.send(context.WithoutCancel(ctx), backend.Request{Mark: slots}) // the next beat reports it
	}
}

// doubt ends the epoch.
func (l *ledger) doubt() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.sound.Store(false)
}

// beat begins a new epoch if one is due. Its receipts show when the back end has gone back to an earlier state.
func (l *ledger) beat(ctx context.Context) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.send(ctx, backend.Request{Reset: !l.sound.Load()})
}

func (l *ledger) send(ctx context.Context, request backend.Request) error {
	request.Owner, request.Expected, request.Receipt = l.owner, l.receipt.Load(), l.receipt.Load()+1
	_, err := l.backend.Exchange(ctx, request)
	if l.sound.Store(err == nil); err == nil {
		l.receipt.Store(request.Receipt)
	}
	return err
}

// read says when any of the tables, or its database, last changed.
func (l *ledger) read(ctx context.Context, tables []lake.Table) (backend.State, error) {
	if !l.sound.Load() {
		return backend.State{}, errUnsound
	}
	receipt := l.receipt.Load()
	request := backend.Request{Owner: l.owner, Expected: receipt, Receipt: receipt}
	for _, table := range tables {
		request.Read = append(request.Read, slotOf(table), slotOf(lake.Table{Database: table.Database}))
	}
	return l.backend.Exchange(ctx, request)
}
