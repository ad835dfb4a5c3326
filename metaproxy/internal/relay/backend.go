package relay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/apache/thrift/lib/go/thrift"

	"github.com/thermocline/thermocline/metaproxy/internal/message"
)

const (
	// Each idle connection holds one of the metastore's threads.
	maxIdle    = 32
	maxIdleAge = 30 * time.Second
	justNow    = 100 * time.Millisecond
)

var errLost = errors.New("the connection was lost, and with it the caller's login or settings")

// link is a connection to the metastore, whose user is fixed.
type link struct {
	*message.Stream
	// caller is the arguments of its set_ugi, and greeting the reply to that. Both are empty without one.
	caller   string
	greeting message.Message
	// answered is when it last did.
	answered time.Time
	// marked is set once the metastore may keep more for it than its user.
	marked bool
	// failed turns new links to the next server.
	failed func()
}

// pool holds idle links, oldest first.
type pool struct {
	mu    sync.Mutex
	links []*link
}

func (p *pool) take(caller string) *link {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.links) > 0 && time.Since(p.links[0].answered) > maxIdleAge {
		p.dropOldest()
	}
	for i, l := range slices.Backward(p.links) {
		if l.caller == caller {
			p.links = slices.Delete(p.links, i, i+1)
			return l
		}
	}
	return nil
}

func (p *pool) put(l *link) {
	l.Release()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.links = append(p.links, l); len(p.links) > maxIdle {
		p.dropOldest()
	}
}

func (p *pool) dropOldest() {
	p.links[0].Discard()
	p.links = slices.Delete(p.links, 0, 1)
}

func (p *pool) clear() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.links) > 0 {
		p.dropOldest()
	}
}

// dial makes the session a new link, under its caller's name.
func (s *session) dial(ctx context.Context) error {
	var accept func(context.Context, net.Conn) error
	if s.Dialer.Servers() > 1 && !s.bound {
		accept = s.answers
	}
	conn, failed, err := s.Dialer.DialRaw(ctx, accept)
	if err != nil {
		return err
	}
	s.Metrics.dialed.Inc()
	s.link = &link{Stream: message.NewStream(conn, s.Limits), caller: s.caller, failed: failed}
	s.link.Framed = s.Framed
	if s.caller == "" {
		return nil
	}
	greeting, err := s.exchange(ctx, message.New(thrift.CALL, "set_ugi", 0, []byte(s.caller)), s.CallTimeout, nil)
	if err != nil {
		return err
	}
	s.link.greeting = greeting.Edited(0, nil)
	if s.greeted && !greeting.Succeeded() {
		s.dropLink()
		return errors.New("it no longer accepts the caller's set_ugi")
	}
	return nil
}

// answers tells a server that works from one that hangs, which still accepts connections.
func (s *session) answers(ctx context.Context, conn net.Conn) error {
	deadline, _ := ctx.Deadline()
	_ = conn.SetDeadline(deadline)
	stream := message.NewStream(conn, s.Limits)
	defer stream.Release()
	stream.Framed = s.Framed
	if err := stream.Send(message.New(thrift.CALL, "getStatus", 0, []byte{thrift.STOP})); err != nil {
		return err
	}
	_, err := stream.Receive()
	return err
}

func (s *session) dropLink() {
	if s.link != nil {
		s.link.Discard()
		s.link = nil
	}
}

// releaseLink pools the link, if another session can use it.
func (s *session) releaseLink() {
	if s.link != nil && !s.link.marked && !s.bound {
		s.pool.put(s.link)
		s.link = nil
	}
	s.dropLink()
}

// exchange sends one call over the link, and drops the link if that fails. Arrived may be nil.
func (s *session) exchange(ctx context.Context, call message.Message, timeout time.Duration, arrived func(message.Arrival)) (reply message.Message, err error) {
	l := s.link
	_ = l.SetDeadline(time.Now().Add(timeout))
	stop := context.AfterFunc(ctx, func() { _ = l.Close() })
	defer stop()
	if err = l.Send(call); err == nil {
		reply, err = l.ReceiveItems(arrived)
	}
	if err == nil && (reply.Sequence != call.Sequence || reply.Type != thrift.REPLY && reply.Type != thrift.EXCEPTION) {
		err = fmt.Errorf("%w: it is no reply to the call", message.ErrMalformed)
	}
	if err == nil {
		l.answered = time.Now()
		return reply, nil
	}
	if errors.Is(err, os.ErrDeadlineExceeded) || l.answered.IsZero() && !errors.Is(err, message.ErrLimit) {
		l.failed()
	}
	s.dropLink()
	return reply, err
}

// read sends a call that may be repeated: on an idle link if there is one, and then to each server once.
// With an outflow, some of the reply may have gone to the client when it returns.
func (s *session) read(ctx context.Context, call message.Message, out *outflow) (reply message.Message, err error) {
	if s.link == nil && !s.bound {
		s.link = s.pool.take(s.caller)
	}
	for dials := 0; ; {
		if s.link == nil {
			if s.bound {
				return reply, cmp.Or(err, errLost)
			}
			dials++
			err = s.dial(ctx)
		}
		if s.link != nil {
			reply, err = s.exchange(ctx, call, s.CallTimeout, out.begin(ctx))
		}
		if err != nil && out != nil && out.sent > 0 {
			return reply, fmt.Errorf("%w: %w", errCutShort, err)
		}
		if err == nil || dials >= s.Dialer.Servers() || ctx.Err() != nil || errors.Is(err, message.ErrLimit) || errors.Is(err, os.ErrDeadlineExceeded) {
			return reply, err
		}
	}
}

// freshLink is for a call that is sent once. It leaves a link that has sat idle, which may have died unseen.
func (s *session) freshLink(ctx context.Context) error {
	switch {
	case s.link != nil && (s.bound || s.link.marked || time.Since(s.link.answered) < justNow):
		return nil
	case s.bound:
		return errLost
	}
	s.releaseLink()
	return s.dial(ctx)
}
