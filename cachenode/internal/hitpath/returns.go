package hitpath

import (
	"errors"
	"net"
	"sync"
)

// returns is a listener that accepts what is put into it.
type returns struct {
	address net.Addr
	sockets chan net.Conn
	closed  chan struct{}
	once    sync.Once
}

func newReturns(address net.Addr) *returns {
	return &returns{address: address, sockets: make(chan net.Conn), closed: make(chan struct{})}
}

func (r *returns) put(socket net.Conn) (accepted bool) {
	select {
	case r.sockets <- socket:
		return true
	case <-r.closed:
		return false
	}
}

func (r *returns) Accept() (net.Conn, error) {
	select {
	case socket := <-r.sockets:
		return socket, nil
	case <-r.closed:
		return nil, net.ErrClosed
	}
}

func (r *returns) Close() error {
	r.once.Do(func() { close(r.closed) })
	return nil
}

func (r *returns) Addr() net.Addr { return r.address }

// replayed is a connection that first gives again what was read from it and not answered.
type replayed struct {
	net.Conn
	unread []byte
}

func (r *replayed) Read(p []byte) (int, error) {
	if len(r.unread) == 0 {
		return r.Conn.Read(p)
	}
	n := copy(p, r.unread)
	if r.unread = r.unread[n:]; len(r.unread) == 0 {
		r.unread = nil
	}
	return n, nil
}

// CloseWrite lets net/http get a refusal to a client that is still sending.
func (r *replayed) CloseWrite() error {
	if socket, ok := r.Conn.(interface{ CloseWrite() error }); ok {
		return socket.CloseWrite()
	}
	return errors.ErrUnsupported
}
