package store

import (
	"context"
	"time"
)

// The feeds of changes. The names are stored.
const (
	CatalogFeed = "catalog"
	WritesFeed  = "writes"
)

const (
	caughtUpCounter   = "caught-up/"
	requestedCounter  = "reconciliation/requested"
	reconciledCounter = "reconciliation/done"
	reconciledAt      = "reconciliation/done-at"
)

// NoteCaughtUp records that every change which a feed held at a time has been applied. An earlier
// time than the stored one changes nothing.
func (tx *Tx) NoteCaughtUp(ctx context.Context, feed string, at time.Time) error {
	return tx.raise(ctx, caughtUpCounter+feed, at.UnixMilli())
}

// CaughtUp returns the time up to which both feeds have been applied, or zero if one never has.
func (r Reader) CaughtUp(ctx context.Context) (time.Time, error) {
	var (
		feeds int
		at    time.Time
	)
	err := r.each(ctx, `SELECT COUNT(*), MIN(n) FROM counters WHERE name IN (?, ?)`,
		[]any{caughtUpCounter + CatalogFeed, caughtUpCounter + WritesFeed}, []any{&feeds, timeColumn{&at}}, func() {})
	if err != nil || feeds < 2 {
		return time.Time{}, err
	}
	return at, nil
}

// Reconciliation says whether one is owed.
type Reconciliation struct {
	// Requested counts the requests, and Done those that a finished reconciliation had seen at its start.
	Requested, Done int64
	// Reason is that of the latest request.
	Reason string
	// Finished is zero before the first.
	Finished time.Time
}

// RequestReconciliation asks for a full reconciliation that starts after this transaction.
func (tx *Tx) RequestReconciliation(ctx context.Context, reason string) error {
	if _, err := tx.add(ctx, requestedCounter, 1); err != nil {
		return err
	}
	return tx.insert(ctx, `REPLACE INTO reconciliation`, [][]any{{0, reason}})
}

// Reconciliation reads the requests, and how far they have been met.
func (r Reader) Reconciliation(ctx context.Context) (state Reconciliation, err error) {
	var (
		name  string
		value int64
	)
	err = r.each(ctx, `SELECT name, n FROM counters WHERE name IN (?, ?, ?)`,
		[]any{requestedCounter, reconciledCounter, reconciledAt}, []any{&name, &value}, func() {
			switch name {
			case requestedCounter:
				state.Requested = value
			case reconciledCounter:
				state.Done = value
			default:
				state.Finished = time.UnixMilli(value).UTC()
			}
		})
	if err != nil {
		return state, err
	}
	err = r.each(ctx, `SELECT reason FROM reconciliation`, nil, []any{&state.Reason}, func() {})
	return state, err
}

// NoteReconciled records the end of a reconciliation that began when there had been so many requests.
func (tx *Tx) NoteReconciled(ctx context.Context, requested int64, at time.Time) error {
	if err := tx.raise(ctx, reconciledCounter, requested); err != nil {
		return err
	}
	return tx.raise(ctx, reconciledAt, at.UnixMilli())
}
