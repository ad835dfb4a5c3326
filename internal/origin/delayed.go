package origin

import (
	"context"
	"io"
	"time"
)

// Delayed adds a first-byte delay to each call, so that nearby storage stands in for a distant one.
func Delayed(o Origin, delay time.Duration) Origin { return delayed{o, delay} }

type delayed struct {
	Origin
	delay time.Duration
}

func (d delayed) Stat(ctx context.Context, key string) (Object, error) {
	if err := sleep(ctx, d.delay); err != nil {
		return Object{}, err
	}
	return d.Origin.Stat(ctx, key)
}

func (d delayed) Read(ctx context.Context, object Object, offset, length int64) (io.ReadCloser, error) {
	if err := sleep(ctx, d.delay); err != nil {
		return nil, err
	}
	return d.Origin.Read(ctx, object, offset, length)
}

func (d delayed) List(ctx context.Context, query Query) (Page, error) {
	if err := sleep(ctx, d.delay); err != nil {
		return Page{}, err
	}
	return d.Origin.List(ctx, query)
}

func sleep(ctx context.Context, duration time.Duration) error {
	if duration > 0 {
		select {
		case <-time.After(duration):
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}
