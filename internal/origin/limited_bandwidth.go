package origin

import (
	"context"
	"io"
	"math"
	"time"

	"golang.org/x/time/rate"
)

// stepsPerSecond divides a second's bytes into the pieces that streams pay for.
const stepsPerSecond = 20

// bandwidth is a bucket of two steps. Queries may drain it, while preloads draw only on its upper
// half, and so get what the queries leave.
type bandwidth struct {
	bucket *rate.Limiter
	step   int
	// preloads lets one preload at a time watch the bucket.
	preloads gate
}

func newBandwidth(bytesPerSecond int64) *bandwidth {
	step := int(min(max(bytesPerSecond/stepsPerSecond, 1), math.MaxInt32/2))
	return &bandwidth{bucket: rate.NewLimiter(rate.Limit(bytesPerSecond), 2*step), step: step, preloads: gate{free: 1}}
}

// pay waits until n bytes, at most a step, are within the limit.
func (b *bandwidth) pay(ctx context.Context, n int) error {
	if priorityOf(ctx) == forPreload {
		if err := b.preloads.enter(ctx); err != nil {
			return err
		}
		defer b.preloads.leave()
		if err := b.awaitSpare(ctx, n); err != nil {
			return err
		}
	}
	// The bytes have crossed the link, so a caller who gives up gets no refund.
	return sleep(ctx, b.bucket.ReserveN(time.Now(), n).Delay())
}

func (b *bandwidth) awaitSpare(ctx context.Context, n int) error {
	for patience := b.timeFor(float64(n) * preloadShare); patience > 0; {
		wait := min(patience, b.timeFor(float64(b.step)-b.bucket.Tokens()))
		if wait <= 0 {
			break
		}
		if err := sleep(ctx, wait); err != nil {
			return err
		}
		patience -= wait
	}
	return nil
}

func (b *bandwidth) timeFor(bytes float64) time.Duration {
	return time.Duration(bytes / float64(b.bucket.Limit()) * float64(time.Second))
}

// throttled paces the streams of an origin.
type throttled struct {
	Origin
	bandwidth *bandwidth
}

func (t throttled) Read(ctx context.Context, object Object, offset, length int64) (io.ReadCloser, error) {
	body, err := t.Origin.Read(ctx, object, offset, length)
	if err != nil {
		return nil, err
	}
	return &throttledBody{ReadCloser: body, ctx: ctx, bandwidth: t.bandwidth}, nil
}

type throttledBody struct {
	io.ReadCloser
	ctx       context.Context
	bandwidth *bandwidth
}

func (b *throttledBody) Read(p []byte) (int, error) {
	if err := b.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := b.ReadCloser.Read(p[:min(len(p), b.bandwidth.step)])
	if n > 0 {
		if err := b.bandwidth.pay(b.ctx, n); err != nil {
			return n, err
		}
	}
	return n, err
}
