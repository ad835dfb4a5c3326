package hivetest

import (
	"bytes"
	"io"
	"net"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Relay passes connections on to a metastore, and can hold an alter on its way there.
type Relay struct {
	Address string
	holds   chan Hold
}

// Hold is one alter that is, or will be, kept from the metastore.
type Hold struct {
	// Caught is closed once the alter has been sent.
	Caught  chan struct{}
	verdict chan bool
	done    chan struct{}
}

// NewRelay listens on loopback until the test ends.
func NewRelay(t testing.TB, address string) *Relay {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	r := &Relay{Address: "thrift://" + listener.Addr().String(), holds: make(chan Hold, 1)}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go r.serve(client, strings.TrimPrefix(address, "thrift://"), t.Context().Done())
		}
	}()
	return r
}

// Hold catches the next alter.
func (r *Relay) Hold() Hold {
	hold := Hold{Caught: make(chan struct{}), verdict: make(chan bool), done: make(chan struct{})}
	r.holds <- hold
	return hold
}

// Release sends the alter on, even if its client has gone, and returns when the metastore has answered.
// The client hears that answer, or else loses its connection.
func (h Hold) Release(answer bool) {
	h.verdict <- answer
	<-h.done
}

func (r *Relay) serve(client net.Conn, address string, ended <-chan struct{}) {
	defer func() { _ = client.Close() }()
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer func() { _ = server.Close() }()
	type release struct {
		Hold
		answer bool
	}
	released := make(chan release, 1)
	go func() {
		defer func() { _ = client.Close() }()
		_, _ = io.Copy(writerFunc(func(reply []byte) (int, error) {
			select {
			case held := <-released:
				if close(held.done); !held.answer {
					return 0, net.ErrClosed
				}
			default:
			}
			return client.Write(reply)
		}), server)
	}()
	_, _ = io.Copy(writerFunc(func(request []byte) (int, error) {
		const nameAt = 8 // after the version and the name's length
		if len(request) < nameAt || !bytes.HasPrefix(request[nameAt:], []byte("alter_")) {
			return server.Write(request)
		}
		select {
		case hold := <-r.holds:
			close(hold.Caught)
			select {
			case answer := <-hold.verdict:
				released <- release{hold, answer}
				defer func() { <-hold.done }()
			case <-ended:
				return 0, net.ErrClosed
			}
		default:
		}
		return server.Write(request)
	}), client)
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }
