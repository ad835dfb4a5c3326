package store

import (
	"context"
	"time"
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
