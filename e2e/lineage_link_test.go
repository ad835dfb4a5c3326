//go:build e2e

package e2e

import (
	"bytes"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

type linkState int

const (
	linkOpen linkState = iota
	// linkStalled holds statements back, and linkCut drops the connection of each.
	linkStalled
	linkCut
)

// commitPacket is COMMIT in the MySQL protocol.
var commitPacket = []byte("\x07\x00\x00\x00\x03COMMIT")

// storeLink is a TCP proxy in front of MariaDB, so that a test can fail the store for its own processes alone.
type storeLink struct {
	address string

	changed *sync.Cond
	state   linkState
	trap    *commitTrap
}

type commitTrap struct {
	hold   bool
	sprung atomic.Bool
}

func newStoreLink(t *testing.T, server string) *storeLink {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	link := &storeLink{address: listener.Addr().String(), changed: sync.NewCond(&sync.Mutex{})}
	t.Cleanup(func() {
		link.set(linkCut)
		require.NoError(t, listener.Close())
	})
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go link.relay(client, server)
		}
	}()
	return link
}

func (l *storeLink) set(state linkState) {
	l.changed.L.Lock()
	defer l.changed.L.Unlock()
	l.state = state
	l.changed.Broadcast()
}

// atNextCommit holds the next COMMIT back until its client has gone. Without hold, it hangs up on the
// client and lets the COMMIT through.
func (l *storeLink) atNextCommit(hold bool) (sprung *atomic.Bool) {
	l.changed.L.Lock()
	defer l.changed.L.Unlock()
	l.trap = &commitTrap{hold: hold}
	return &l.trap.sprung
}

func (l *storeLink) admit(packet []byte) (open bool, trap *commitTrap) {
	l.changed.L.Lock()
	defer l.changed.L.Unlock()
	for l.state == linkStalled {
		l.changed.Wait()
	}
	if bytes.Equal(packet, commitPacket) {
		trap, l.trap = l.trap, nil
	}
	return l.state == linkOpen, trap
}

func (l *storeLink) relay(client net.Conn, address string) {
	defer func() { _ = client.Close() }()
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer func() { _ = server.Close() }()
	answered := make(chan struct{})
	go func() {
		defer close(answered)
		_, _ = io.Copy(client, server)
	}()
	for buffer := make([]byte, 64<<10); ; {
		n, err := client.Read(buffer)
		open, trap := l.admit(buffer[:n])
		switch {
		case err != nil || !open:
			return
		case trap == nil:
			_, _ = server.Write(buffer[:n]) // the client learns of a failure when it gets no answer
		case trap.hold:
			trap.sprung.Store(true)
			_, _ = io.Copy(io.Discard, client)
			return
		default:
			_ = client.Close()
			_, _ = server.Write(buffer[:n])
			<-answered
			trap.sprung.Store(true)
			return
		}
	}
}
