// Package sdnotify tells systemd the state of the process.
package sdnotify

import (
	"fmt"
	"log/slog"
	"net"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const sendTimeout = time.Second

// Notifier is safe for concurrent use. One that is nil, or has no Socket, says nothing.
type Notifier struct {
	// Socket is $NOTIFY_SOCKET.
	Socket string
	Log    *slog.Logger

	mu              sync.Mutex
	ready, stopping bool
}

// Ready says that every daemon has started.
func (n *Notifier) Ready() {
	n.tell("READY=1", func() bool { n.ready = !n.stopping; return n.ready })
}

// Reloading says that a reload has begun, and the returned function that it has ended. Neither is said
// before Ready, since systemd would take the end for the start.
func (n *Notifier) Reloading() (ended func()) {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // every system has that clock
	isReady := func() bool { return n.ready }
	n.tell(fmt.Sprintf("RELOADING=1\nMONOTONIC_USEC=%d", now.Nano()/1e3), isReady)
	return func() { n.tell("READY=1", isReady) }
}

// Stopping says that the process drains.
func (n *Notifier) Stopping() {
	n.tell("STOPPING=1", func() bool { n.ready, n.stopping = false, true; return true })
}

func (n *Notifier) tell(state string, applies func() bool) {
	if n == nil || n.Socket == "" {
		return
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if !applies() {
		return
	}
	socket, err := net.Dial("unixgram", n.Socket)
	if err == nil {
		defer func() { _ = socket.Close() }()
		_ = socket.SetWriteDeadline(time.Now().Add(sendTimeout))
		_, err = socket.Write([]byte(state))
	}
	if err != nil {
		n.Log.Warn("cannot notify systemd", "error", err)
	}
}
