package store

import (
	"context"
	"time"

	"github.com/thermocline/thermocline/internal/lake"
)

// RetryJob is RetryJobs for one job, which may be done by now.
func (tx *Tx) RetryJob(ctx context.Context, cache string, location lake.Location) error {
	_, err := tx.exec(ctx, `UPDATE jobs SET attempts = 0, parked = 0, last_error = '', due_ms = ? WHERE cache_name = ? AND location_key = ?`,
		time.Now(), cache, key(string(location)))
	return err
}
