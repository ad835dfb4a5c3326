//go:build e2e && linux

package chaos

import (
	"bytes"
	"encoding/binary"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/netip"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

type linkState string

const (
	open linkState = "open"
	// cut breaks every connection, new ones too.
	cut linkState = "cut"
	// silent loses what is sent, and tells neither end.
	silent linkState = "silent"
	slow   linkState = "slow"

	// slowDelay is added to each piece, in each direction.
	slowDelay = 150 * time.Millisecond
)

// relay passes TCP connections to its servers in turn, and skips one that refuses. In front of a
// server of the lab it is a link that can fail, and in front of ours a load balancer.
type relay struct {
	address string
	// harmed counts the connections that were broken, and the pieces that were lost or delayed.
	harmed atomic.Int64

	mu      sync.Mutex
	state   linkState
	servers []string
	turn    int
	// streams says of each connection whether it has lost bytes, and so can carry no more.
	streams map[net.Conn]bool
	// A Kafka broker names itself in its replies, and clients would go there directly.
	advertised, own []byte
}

func newRelay(b *testing.B, servers ...string) *relay {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(b, err)
	r := &relay{address: listener.Addr().String(), state: open, servers: servers, streams: map[net.Conn]bool{}}
	b.Cleanup(func() {
		_ = listener.Close()
		r.set(cut)
	})
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go r.serve(client)
		}
	}()
	return r
}

func newKafkaRelay(b *testing.B, broker string) *relay {
	spell := func(address string) []byte {
		parsed := netip.MustParseAddrPort(address)
		return binary.BigEndian.AppendUint32([]byte(parsed.Addr().String()), uint32(parsed.Port()))
	}
	r := newRelay(b, broker)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.advertised, r.own = spell(broker), spell(r.address)
	return r
}

// balanceRequests gives each request a connection of its own to a relay, or a client would keep to one server.
func balanceRequests(b *testing.B, r *relay) (address string) {
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: r.address})
	proxy.Transport = &http.Transport{DisableKeepAlives: true, DisableCompression: true}
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	server := httptest.NewServer(proxy)
	b.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func (r *relay) set(state linkState) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.state = state
	for connection, hasLost := range r.streams {
		if state == cut || hasLost {
			r.harmed.Add(1)
			_ = connection.Close()
		}
	}
}

func (r *relay) serve(client net.Conn) {
	defer func() { _ = client.Close() }()
	r.mu.Lock()
	r.turn++
	turn := r.turn
	r.mu.Unlock()
	for i := range r.servers {
		server, err := net.Dial("tcp", r.servers[(turn+i)%len(r.servers)])
		if err != nil {
			continue
		}
		defer func() { _ = server.Close() }()
		if r.enrol(client, server) {
			var requests sync.WaitGroup
			requests.Go(func() { r.carry(client, server) })
			r.carry(server, client)
			requests.Wait()
			r.forget(client, server)
		}
		return
	}
}

func (r *relay) enrol(client, server net.Conn) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.state == cut {
		r.harmed.Add(1)
		return false
	}
	r.streams[client], r.streams[server] = false, false
	return true
}

func (r *relay) forget(client, server net.Conn) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.streams, client)
	delete(r.streams, server)
}

func (r *relay) carry(from, to net.Conn) {
	for buffer := make([]byte, 256<<10); ; {
		n, err := from.Read(buffer)
		r.mu.Lock()
		state, piece := r.state, buffer[:n]
		if state == silent { // even a hang-up is lost, so a server keeps the locks of a client that gave up
			r.streams[from], r.streams[to] = true, true
		}
		if r.advertised != nil {
			piece = bytes.ReplaceAll(piece, r.advertised, r.own)
		}
		r.mu.Unlock()
		if state != open && n > 0 {
			r.harmed.Add(1)
		}
		switch state {
		case silent:
			if err != nil {
				return
			}
			continue
		case slow:
			time.Sleep(slowDelay)
		}
		if _, unsent := to.Write(piece); err != nil || unsent != nil {
			_, _ = from.Close(), to.Close()
			return
		}
	}
}
