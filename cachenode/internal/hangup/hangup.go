// Package hangup notices that the other end of a connection has gone while its request is being
// answered. It looks only once the answer has waited for a while, so a quick one costs no goroutine.
package hangup

import (
	"context"
	"errors"
	"net"
	"os"
	"sync"
	"time"
)

const patience = 50 * time.Millisecond

// Watch is the context of a connection's requests, which come one at a time.
type Watch struct {
	context.Context
	socket net.Conn
	timer  *time.Timer
	looked chan []byte

	mu                   sync.Mutex
	isAnswering, isArmed bool
}

// New returns a context that ends with its parent, with cancel, or when the other end hangs up.
func New(parent context.Context, socket net.Conn) (w *Watch, cancel context.CancelFunc) {
	w = &Watch{socket: socket, looked: make(chan []byte, 1)}
	w.Context, cancel = context.WithCancel(parent)
	w.timer = time.AfterFunc(time.Hour, func() {
		next := make([]byte, 1)
		n, err := socket.Read(next)
		if err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
			cancel()
		}
		w.looked <- next[:n]
	})
	w.timer.Stop()
	return w, cancel
}

// Begin comes before an answer. Nothing else may read the connection until End.
func (w *Watch) Begin() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.isAnswering = true
}

// Done starts the clock, since only an answer that may wait asks for it.
func (w *Watch) Done() <-chan struct{} {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.isAnswering && !w.isArmed {
		w.isArmed = true
		w.timer.Reset(patience)
	}
	return w.Context.Done()
}

// End returns what the watch has read of the next request. If it looked, the connection is left
// with no read deadline.
func (w *Watch) End() (early []byte, looked bool) {
	w.mu.Lock()
	looked = w.isArmed && !w.timer.Stop()
	w.isAnswering, w.isArmed = false, false
	w.mu.Unlock()
	if looked {
		_ = w.socket.SetReadDeadline(time.Unix(1, 0))
		early = <-w.looked
		_ = w.socket.SetReadDeadline(time.Time{})
	}
	return early, looked
}
