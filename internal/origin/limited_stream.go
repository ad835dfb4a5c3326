package origin

import (
	"context"
	"io"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// turnCheck is how often a stream looks whether it should give way.
	turnCheck = 100 * time.Millisecond
	// turnIdleChecks ends a turn whose reader has kept the origin waiting for about a second.
	turnIdleChecks = 10
	// turnBytes ends a long turn. It is well above what closing a connection throws away.
	turnBytes = 32 << 20
)

// gatedStream reads in turns. To give way it closes its request, so that the limit holds at the
// origin, and the next Read opens the rest of the same version.
type gatedStream struct {
	from   gated
	object Object
	ctx    context.Context
	cancel context.CancelFunc

	// The rest belongs to Read.
	offset, end int64
	turn        *turn
}

// turn is one request to the origin, and its slot.
type turn struct {
	body    io.ReadCloser
	cancel  context.CancelFunc
	reading atomic.Bool
	bytes   atomic.Int64
	// gaveWay tells an error that ending the turn caused from the origin's own.
	gaveWay atomic.Bool
	// mu keeps Close from running beside a Read of body.
	mu    sync.Mutex
	ended chan struct{}
}

func (s *gatedStream) open() error {
	if err := s.from.enter(s.ctx); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(s.ctx)
	body, err := s.from.Origin.Read(ctx, s.object, s.offset, s.end-s.offset)
	if err != nil {
		cancel()
		s.from.gate.leave()
		return err
	}
	s.turn = &turn{body: body, cancel: cancel, ended: make(chan struct{})}
	go s.turn.hold(ctx, s.from.gate)
	return nil
}

func (s *gatedStream) Read(p []byte) (int, error) {
	for s.offset < s.end {
		if s.turn == nil {
			if err := s.open(); err != nil {
				return 0, err
			}
		}
		n, err := s.turn.read(p)
		if s.offset += int64(n); s.offset == s.end {
			s.turn.end()
			return n, nil
		}
		if err == nil || !s.turn.gaveWay.Load() {
			return n, s.explain(err)
		}
		<-s.turn.ended
		if s.turn = nil; n > 0 {
			return n, nil
		}
	}
	return 0, io.EOF
}

// explain names the context's end, if that is what closed the request.
func (s *gatedStream) explain(err error) error {
	if err != nil && s.ctx.Err() != nil {
		return s.ctx.Err()
	}
	return err
}

func (s *gatedStream) Close() error {
	s.cancel()
	return nil
}

func (t *turn) read(p []byte) (int, error) {
	t.reading.Store(true)
	defer t.reading.Store(false)
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.body == nil {
		return 0, io.ErrClosedPipe
	}
	n, err := t.body.Read(p)
	t.bytes.Add(int64(n))
	return n, err
}

func (t *turn) end() {
	t.cancel()
	<-t.ended
}

// hold keeps the slot until the context ends or the turn has to give way.
func (t *turn) hold(ctx context.Context, slots *gate) {
	defer close(t.ended)
	defer slots.leave()
	t.gaveWay.Store(t.watch(ctx, slots))
	t.cancel()
	t.mu.Lock()
	defer t.mu.Unlock()
	_ = t.body.Close()
	t.body = nil
}

func (t *turn) watch(ctx context.Context, slots *gate) (giveWay bool) {
	checks := time.NewTicker(turnCheck)
	defer checks.Stop()
	own, idle := priorityOf(ctx), 0
	for {
		select {
		case <-ctx.Done():
			return false
		case <-checks.C:
		}
		if !t.reading.Load() {
			idle++
		}
		next := slots.first()
		if next < own || (next == own && t.bytes.Load() >= turnBytes) || (next < priorities && idle >= turnIdleChecks) {
			return true
		}
	}
}
