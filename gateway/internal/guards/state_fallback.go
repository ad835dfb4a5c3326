package guards

import (
	"context"
	"time"
)

// fallback goes by this gateway's own memory while the shared state fails. Only list and remove, which
// are an operator's, report that.
type fallback struct {
	shared state
	// own has the counts of an outage, and the marks that are yet to be shared.
	own    *memory
	failed func(error)
}

func (f fallback) fails(err error) bool {
	if err != nil {
		f.failed(err)
	}
	return err != nil
}

func (f fallback) take(ctx context.Context, now time.Time, claims []claim, commit bool) ([]time.Time, error) {
	if room, err := f.shared.take(ctx, now, claims, commit); !f.fails(err) {
		return room, nil
	}
	return f.own.take(ctx, now, claims, commit)
}

func (f fallback) renew(ctx context.Context, now time.Time, held claim) error {
	f.fails(f.shared.renew(ctx, now, held))
	return f.own.renew(ctx, now, held)
}

func (f fallback) leave(ctx context.Context, held claim) error {
	f.fails(f.shared.leave(ctx, held))
	return f.own.leave(ctx, held)
}

func (f fallback) put(ctx context.Context, now time.Time, mark Mark) error {
	if f.fails(f.shared.put(ctx, now, mark)) {
		return f.own.put(ctx, now, mark)
	}
	return nil
}

func (f fallback) get(ctx context.Context, now time.Time, keys []markKey) ([]Mark, error) {
	marks, err := f.shared.get(ctx, now, keys)
	f.fails(err)
	unshared, err := f.own.get(ctx, now, keys)
	return append(marks, unshared...), err
}

// share hands over the marks that were made in an outage.
func (f fallback) share(ctx context.Context, now time.Time) error {
	unshared, _ := f.own.list(ctx, now)
	for _, mark := range unshared {
		if err := f.shared.put(ctx, now, mark); err != nil {
			return err
		}
		_ = f.own.remove(ctx, mark.key())
	}
	return nil
}

// list returns the unshared marks even with an error.
func (f fallback) list(ctx context.Context, now time.Time) ([]Mark, error) {
	err := f.share(ctx, now)
	if err != nil {
		unshared, _ := f.own.list(ctx, now)
		return unshared, err
	}
	return f.shared.list(ctx, now)
}

func (f fallback) remove(ctx context.Context, key markKey) error {
	_ = f.own.remove(ctx, key)
	return f.shared.remove(ctx, key)
}
