package dashboard

import (
	"context"
	"sync"
	"time"
)

const (
	// patience is how long a page waits for slow work, before it shows what it has.
	patience = 400 * time.Millisecond
	// A result is kept for minRest, or restFactor times as long as it took. So however many pages are
	// open, each kind of work takes a tenth of a core.
	minRest, restFactor = 5 * time.Second, 9
	// A result that has outlived its rest by maxOverdue is not worth showing.
	maxOverdue  = time.Minute
	workTimeout = 10 * time.Minute
)

// slow holds the result of work that can take too long for a request. The work runs once at a time,
// only when a page asks, and outlives that request.
type slow[T any] struct {
	mu      sync.Mutex
	last    result[T]
	version any
	took    time.Duration
	// running is nil, or closed when the work in progress ends.
	running chan struct{}
}

type result[T any] struct {
	Value T
	Err   error
	// Made is zero before the first result.
	Made time.Time
	// Pending is set if there is no recent result for the version that was asked for.
	Pending bool
}

// Age is by the wall clock.
func (r result[T]) Age() time.Duration { return time.Since(r.Made) }

// get returns the latest result. It has the work done again if that is old, or of another version,
// which is any comparable value.
func (s *slow[T]) get(ctx context.Context, version any, work func(context.Context) (T, error)) result[T] {
	s.mu.Lock()
	if s.running == nil && (s.version != version || s.overdue() > 0) {
		s.running = make(chan struct{})
		go s.run(context.WithoutCancel(ctx), version, work)
	}
	running, worthWaiting := s.running, s.took < patience
	s.mu.Unlock()
	if running != nil && worthWaiting {
		select {
		case <-running:
		case <-time.After(patience):
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	latest := s.last
	latest.Pending = s.version != version || s.overdue() > maxOverdue
	return latest
}

func (s *slow[T]) overdue() time.Duration {
	return time.Since(s.last.Made.Add(max(minRest, restFactor*s.took)))
}

func (s *slow[T]) run(ctx context.Context, version any, work func(context.Context) (T, error)) {
	ctx, cancel := context.WithTimeout(ctx, workTimeout)
	defer cancel()
	began := time.Now()
	value, err := work(ctx)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.last, s.version, s.took = result[T]{Value: value, Err: err, Made: time.Now()}, version, time.Since(began)
	close(s.running)
	s.running = nil
}
