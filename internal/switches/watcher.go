package switches

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/retry"
	"github.com/thermocline/thermocline/internal/store"
)

const watchInterval = 250 * time.Millisecond

// Watcher holds the switches in memory, for a daemon that asks on every call. While the store is
// down, the last that it read stay in force.
type Watcher struct {
	Store *store.Store

	revision int64
	current  atomic.Pointer[store.Switches]
}

// Run follows the store until the context ends. After a failure it asks again as soon as ever, so that
// an outage adds nothing to the time that a switch takes.
func (w *Watcher) Run(ctx context.Context, log *slog.Logger) {
	for failing := false; ; {
		err := w.Poll(ctx)
		if err != nil && !failing && ctx.Err() == nil {
			log.Warn("cannot read the switches", "error", err)
		}
		if failing = err != nil; !retry.Sleep(ctx, watchInterval) {
			return
		}
	}
}

// Poll reads one row while nothing changes. It is for one goroutine at a time.
func (w *Watcher) Poll(ctx context.Context) error {
	revision, err := w.Store.SwitchRevision(ctx)
	if err != nil || revision == w.revision && w.current.Load() != nil {
		return err
	}
	all, err := w.Store.Switches(ctx)
	if err == nil {
		w.revision = revision
		w.current.Store(&all)
	}
	return err
}

// Current is empty until the store has answered.
func (w *Watcher) Current() store.Switches {
	if all := w.current.Load(); all != nil {
		return *all
	}
	return nil
}

// Bypasses is true until the store has answered, so that no restart lifts a bypass.
func (w *Watcher) Bypasses(cluster string, table lake.Table) bool {
	all := w.current.Load()
	return all == nil || all.Bypasses(cluster, table)
}
