// Package hitpath answers runs of cache hits on a connection without net/http's cost for each request.
//
// A connection starts with net/http. After a hit it is taken over, and it goes back, with every
// unanswered byte, at the first request that is anything else. So this package never refuses a
// request, reads a body or waits for half a head: all that stays with net/http.
package hitpath

import (
	"bytes"
	"context"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/thermocline/thermocline/cachenode/internal/hangup"
)

// maxHeadBytes holds any SDK's GET. A longer head goes to net/http.
const maxHeadBytes = 4 << 10

// Hits answers a GET, with a Content-Length or a 304, or returns false and leaves both arguments
// untouched. It must keep neither.
type Hits func(http.ResponseWriter, *http.Request) bool

// Server is an http.Handler. The http.Server that calls it must also serve Returned.
type Server struct {
	hits        Hits
	others      http.Handler
	idleTimeout time.Duration
	returned    *returns

	// draining ends the waits for a request, and lifetime the replies too.
	draining, lifetime context.Context
	drain, end         context.CancelFunc
	// mu orders additions to taken before the wait for it.
	mu    sync.Mutex
	taken sync.WaitGroup
}

// New returns a server that passes on to others whatever hits declines.
func New(hits Hits, others http.Handler, address net.Addr, idleTimeout time.Duration) *Server {
	s := &Server{hits: hits, others: others, idleTimeout: idleTimeout, returned: newReturns(address)}
	s.lifetime, s.end = context.WithCancel(context.Background())
	s.draining, s.drain = context.WithCancel(s.lifetime)
	return s
}

// Returned yields the connections that go back to net/http.
func (s *Server) Returned() net.Listener { return s.returned }

// Drain closes the idle connections, and each of the others after its reply. It does not wait.
func (s *Server) Drain() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.drain()
}

// Shutdown drains, and waits for the replies under way. If ctx ends first, they are cut off.
func (s *Server) Shutdown(ctx context.Context) error {
	s.Drain()
	keep := context.AfterFunc(ctx, s.Close)
	if s.taken.Wait(); !keep() {
		return ctx.Err()
	}
	return nil
}

// Close cuts off the connections that net/http does not hold.
func (s *Server) Close() { s.end() }

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodGet || r.ContentLength != 0 || !s.hits(w, r) {
		s.others.ServeHTTP(w, r)
		return
	}
	if r.Close || !r.ProtoAtLeast(1, 1) || !s.enter() {
		return
	}
	defer s.taken.Done()
	control := http.NewResponseController(w)
	if control.Flush() != nil {
		return
	}
	socket, buffered, err := control.Hijack()
	if err != nil {
		return
	}
	ahead, _ := buffered.Peek(buffered.Reader.Buffered())
	if wrapped, ok := socket.(*replayed); ok {
		socket, ahead = wrapped.Conn, append(bytes.Clone(ahead), wrapped.unread...)
	}
	s.take(socket, ahead, r.RemoteAddr)
}

func (s *Server) enter() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.draining.Err() != nil {
		return false
	}
	s.taken.Add(1)
	return true
}

// take runs on net/http's goroutine, which recovers a handler's panic as it always does.
func (s *Server) take(socket net.Conn, ahead []byte, remote string) {
	isReturned := false
	defer func() {
		if !isReturned {
			_ = socket.Close()
		}
	}()
	if unread := s.answer(socket, ahead, remote); len(unread) > 0 {
		isReturned = s.returned.put(&replayed{Conn: socket, unread: unread})
	}
}

// answer serves hits. It returns the bytes from the first other request on, or none to hang up.
func (s *Server) answer(socket net.Conn, unread []byte, remote string) []byte {
	defer context.AfterFunc(s.draining, func() { _ = socket.SetReadDeadline(time.Unix(1, 0)) })()
	defer context.AfterFunc(s.lifetime, func() { _ = socket.Close() })()
	watch, cancel := hangup.New(s.lifetime, socket)
	defer cancel()
	var (
		buffer  = make([]byte, maxHeadBytes)
		heads   = newParser(watch, remote)
		w       = &reply{wire: newWire(socket), header: http.Header{}}
		renewed time.Time
	)
	for {
		// Moving a deadline costs enough to be done only now and then.
		if time.Since(renewed) > s.idleTimeout/100 {
			renewed = time.Now()
			_ = socket.SetReadDeadline(renewed.Add(s.idleTimeout))
		}
		// This follows the renewal, which may have undone the deadline that a drain has set.
		if s.draining.Err() != nil {
			return nil
		}
		// While it answers, net/http reads one byte ahead, which is no sign of a head cut short.
		if len(unread) <= 1 {
			kept := copy(buffer, unread)
			if unread = buffer[:kept+w.wire.receive(buffer[kept:])]; len(unread) == kept {
				return nil
			}
		}
		request, length := heads.parse(unread)
		watch.Begin()
		isHit := request != nil && s.hits(w, request)
		if early, looked := watch.End(); looked {
			unread, renewed = slices.Concat(unread, early), time.Time{}
		}
		if !isHit {
			_ = socket.SetReadDeadline(time.Time{})
			return unread
		}
		if !w.finish() {
			return nil
		}
		unread = unread[length:]
	}
}
