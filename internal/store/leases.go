package store

import (
	"context"
	"crypto/rand"
	"log/slog"
	"time"

	"github.com/thermocline/thermocline/internal/retry"
)

// Lease takes or extends a lease, and reports false while another holder's has not ended. A time in
// the past gives it up.
func (tx *Tx) Lease(ctx context.Context, name, holder string, until time.Time) (bool, error) {
	taken, err := tx.exec(ctx, `UPDATE leases SET holder = ?, until_ms = ? WHERE name = ? AND (holder = ? OR until_ms < ?)`,
		holder, until, name, holder, time.Now())
	if err != nil || taken == 1 {
		return err == nil, err
	}
	if _, exists, err := tx.number(ctx, `SELECT until_ms FROM leases WHERE name = ?`, name); err != nil || exists {
		return false, err
	}
	err = tx.insert(ctx, `INSERT INTO leases`, [][]any{{name, holder, until}})
	return err == nil, err
}

// renewalsPerLease leaves room for a few renewals to fail or be slow.
const renewalsPerLease = 5

// Lead runs work whenever this process holds a lease, until the context ends. The work's context ends
// before the lease does, and the work must return then. The lease's length is the longest that a
// killed process keeps another from taking over.
func (s *Store) Lead(ctx context.Context, log *slog.Logger, name string, length time.Duration, work func(context.Context)) {
	holder, pause := rand.Text(), length/renewalsPerLease
	lease := func(ctx context.Context, until time.Time) (held bool) {
		err := s.Update(ctx, func(tx *Tx) (err error) {
			held, err = tx.Lease(ctx, name, holder, until)
			return err
		})
		if err != nil && ctx.Err() == nil {
			log.Warn("cannot take a lease", "lease", name, "error", err)
		}
		return held && err == nil
	}
	for waited := true; waited; waited = retry.Sleep(ctx, pause) {
		until := time.Now().Add(length)
		if !lease(ctx, until) {
			continue
		}
		term, end := context.WithCancel(ctx)
		lapse := time.AfterFunc(time.Until(until)-pause/2, end)
		ended := make(chan struct{})
		go func() {
			defer close(ended)
			work(term)
		}()
		for retry.Sleep(term, pause) {
			if until = time.Now().Add(length); lease(term, until) {
				lapse.Reset(time.Until(until) - pause/2)
			}
		}
		lapse.Stop()
		end()
		<-ended
	}
	// Also after an attempt that was interrupted, which may have taken the lease all the same.
	leaving, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	lease(leaving, time.Time{})
}
