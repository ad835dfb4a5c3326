// Package hangup notices that the other end of a connection has gone while its request is being
// answered. It starts to look only once the answer is slow, so a quick one costs no goroutine.
package hangup

import (
	"context"
	"errors"
	"net"
	"os"
	"time"
)

const patience = 50 * time.Millisecond

// Watch serves one connection, one request at a time.
type Watch struct {
	socket net.Conn
	timer  *time.Timer
	looked chan []byte
}

// New returns a watch that calls gone when the other end hangs up.
func New(socket net.Conn, gone context.CancelFunc) *Watch {
	w := &Watch{socket: socket, looked: make(chan []byte, 1)}
	w.timer = time.AfterFunc(time.Hour, func() {
		next := make([]byte, 1)
		n, err := socket.Read(next)
		if err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
			gone()
		}
		w.looked <- next[:n]
	})
	w.timer.Stop()
	return w
}

// Begin comes before an answer. Nothing else may read the connection until End.
func (w *Watch) Begin() { w.timer.Reset(patience) }

// End returns what the watch has read of the next request. If it looked, the connection is left
// with no read deadline.
func (w *Watch) End() (early []byte, looked bool) {
	if w.timer.Stop() {
		return nil, false
	}
	_ = w.socket.SetReadDeadline(time.Unix(1, 0))
	early = <-w.looked
	_ = w.socket.SetReadDeadline(time.Time{})
	return early, true
}
