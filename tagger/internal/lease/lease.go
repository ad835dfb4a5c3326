// Package lease lets one of several processes act.
package lease

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"time"

	"github.com/thermocline/thermocline/internal/retry"
	"github.com/thermocline/thermocline/internal/store"
)

const (
	// length is also how long a killed holder keeps the others waiting.
	length        = 10 * time.Second
	renewInterval = 2 * time.Second
)

var errLost = errors.New("another tagger holds the lease")

// Lease is one process's claim to a name.
type Lease struct {
	store        *store.Store
	name, holder string
	log          *slog.Logger
}

// New holds nothing yet.
func New(db *store.Store, name string, log *slog.Logger) *Lease {
	return &Lease{store: db, name: name, holder: rand.Text(), log: log}
}

// Fence extends the lease inside a transaction, or fails it. So a holder that stalled changes nothing.
func (l *Lease) Fence(ctx context.Context, tx *store.Tx) error {
	held, err := tx.Lease(ctx, l.name, l.holder, time.Now().Add(length))
	if err == nil && !held {
		return errLost
	}
	return err
}

// take outlasts a store that is down, and reports whether the lease is ours.
func (l *Lease) take(ctx context.Context) (held bool) {
	_ = retry.Until(ctx, l.log, "renew the lease", func() error {
		err := l.store.Update(ctx, func(tx *store.Tx) error { return l.Fence(ctx, tx) })
		if held = err == nil; errors.Is(err, errLost) {
			return nil
		}
		return err
	})
	return held
}

// Run calls lead whenever this process gets the lease, with a context that ends when it is lost.
func (l *Lease) Run(ctx context.Context, lead func(context.Context)) {
	for waiting := false; ctx.Err() == nil; retry.Sleep(ctx, renewInterval) {
		if l.take(ctx) {
			waiting = false
			l.hold(ctx, lead)
		} else if !waiting && ctx.Err() == nil {
			waiting = true
			l.log.Info("standing by", "because", errLost)
		}
	}
}

func (l *Lease) hold(ctx context.Context, lead func(context.Context)) {
	leading, stop := context.WithCancel(ctx)
	renewed := make(chan struct{})
	go func() {
		defer close(renewed)
		defer stop()
		for retry.Sleep(leading, renewInterval) && l.take(leading) {
		}
	}()
	lead(leading)
	stop()
	<-renewed

	// Giving it up spares the next holder the wait, which is all that a failure here costs.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), renewInterval)
	defer cancel()
	_ = l.store.Update(ctx, func(tx *store.Tx) error {
		_, err := tx.Lease(ctx, l.name, l.holder, time.Unix(0, 0))
		return err
	})
}
