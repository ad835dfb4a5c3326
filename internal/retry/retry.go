// Package retry is how a daemon outlasts the systems that it depends on.
package retry

import (
	"context"
	"log/slog"
	"time"

	"github.com/cenkalti/backoff/v5"
)

const (
	firstPause   = 250 * time.Millisecond
	longestPause = 10 * time.Second
)

// Permanent marks an error that Until returns at once.
func Permanent(err error) error { return backoff.Permanent(err) }

// Until repeats an attempt, with growing pauses, until it succeeds or the context ends. The action
// completes "cannot …" in the log.
func Until(ctx context.Context, log *slog.Logger, action string, attempt func() error) error {
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval, pauses.Multiplier, pauses.MaxInterval = firstPause, 2, longestPause
	failures := 0
	_, err := backoff.Retry(ctx, func() (struct{}, error) { return struct{}{}, attempt() },
		backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(0),
		backoff.WithNotify(func(err error, pause time.Duration) {
			failures++
			log.Warn("cannot "+action, "error", err, "retry_in", pause.Round(time.Millisecond))
		}))
	if err == nil && failures > 0 {
		log.Info("can "+action+" again", "failures", failures)
	}
	return err
}

// Every runs a step now and after each interval, under Until, until the context ends.
func Every(ctx context.Context, log *slog.Logger, action string, interval time.Duration, step func(context.Context) error) {
	for Until(ctx, log, action, func() error { return step(ctx) }) == nil && Sleep(ctx, interval) {
	}
}

// Sleep reports whether the time passed before the context ended.
func Sleep(ctx context.Context, duration time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(duration):
		return true
	}
}
