package homes

import (
	"context"
	"sync"
	"time"
)

// roundTimeout ends a round that no single caller can cancel.
const roundTimeout = time.Minute

// rounds lets a crowd share work. Unlike with singleflight, a caller never gets the result of work
// that began before it came: it waits for the next round.
type rounds[Key comparable, Result any] struct {
	lifetime context.Context

	mu sync.Mutex
	// next has the keys that are being worked on, each with the round that callers wait for, if any do.
	next map[Key]*round[Result]
}

type round[Result any] struct {
	work   func(context.Context) (Result, error)
	done   chan struct{}
	result Result
	err    error
}

func newRounds[Key comparable, Result any](lifetime context.Context) *rounds[Key, Result] {
	return &rounds[Key, Result]{lifetime: lifetime, next: map[Key]*round[Result]{}}
}

// join starts a round at once if the key is idle, and else a pause after the last has ended.
func (r *rounds[Key, Result]) join(ctx context.Context, key Key, pause time.Duration, work func(context.Context) (Result, error)) (none Result, _ error) {
	r.mu.Lock()
	joined, isBusy := r.next[key]
	if joined == nil {
		joined = &round[Result]{work: work, done: make(chan struct{})}
		r.next[key] = joined
	}
	if !isBusy {
		go r.run(key, pause)
	}
	r.mu.Unlock()
	select {
	case <-joined.done:
		return joined.result, joined.err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}

func (r *rounds[Key, Result]) run(key Key, pause time.Duration) {
	for current := r.take(key); current != nil; current = r.take(key) {
		ctx, cancel := context.WithTimeout(r.lifetime, roundTimeout)
		current.result, current.err = current.work(ctx)
		cancel()
		close(current.done)
		select {
		case <-time.After(pause):
		case <-r.lifetime.Done():
		}
	}
}

func (r *rounds[Key, Result]) take(key Key) *round[Result] {
	r.mu.Lock()
	defer r.mu.Unlock()
	waiting := r.next[key]
	if r.next[key] = nil; waiting == nil {
		delete(r.next, key)
	}
	return waiting
}
