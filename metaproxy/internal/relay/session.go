package relay

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"time"

	"github.com/apache/thrift/lib/go/thrift"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/metaproxy/internal/message"
	"github.com/thermocline/thermocline/metaproxy/internal/routes"
)

// transferTimeout bounds the rest of a call that has begun to arrive, and the sending of a reply.
const transferTimeout = time.Minute

// session is one client's connection.
type session struct {
	*Server
	router   *routes.Router
	bypasses func(lake.Table) bool
	client   *message.Stream
	// serving ends when no further call is to be taken.
	serving context.Context

	// link is nil until a call needs one.
	link *link
	// caller is the arguments of set_ugi, and greeted is set once the metastore has accepted them.
	caller  string
	greeted bool
	// bound is set when the link holds what no other does: a SASL login, or settings. The session then
	// ends with it, and its replies are not cached.
	bound bool

	// waiting guards the client's deadline while no call is under way.
	waiting sync.Mutex
	isIdle  bool
}

func (s *session) run(ctx context.Context) {
	defer s.client.Discard()
	defer s.releaseLink()
	defer context.AfterFunc(ctx, func() { _ = s.client.Close() })()
	defer context.AfterFunc(s.serving, s.wake)()
	err := s.open(ctx)
	for err == nil {
		if err = s.awaitCall(); err == nil {
			err = s.serveCall(ctx)
		}
	}
	switch {
	case errors.Is(err, io.EOF), errors.Is(err, net.ErrClosed), errors.Is(err, os.ErrDeadlineExceeded), errors.Is(err, errAnswered):
		return
	case errors.Is(err, message.ErrLimit):
		s.Metrics.rejected.WithLabelValues("limit").Inc()
	case errors.Is(err, message.ErrMalformed):
		s.Metrics.rejected.WithLabelValues("malformed").Inc()
	default:
		if _, isNetwork := errors.AsType[*net.OpError](err); isNetwork {
			return // load balancers reset their checks
		}
	}
	s.warn("ended a client's connection", "client", s.client.RemoteAddr(), "error", err)
}

// errAnswered ends a session whose failure has been reported already.
var errAnswered = errors.New("the session is over")

// wake ends the wait for a call, but not a call.
func (s *session) wake() {
	s.waiting.Lock()
	defer s.waiting.Unlock()
	if s.isIdle {
		_ = s.client.SetDeadline(time.Now())
	}
}

func (s *session) setIdle(isIdle bool, timeout time.Duration) {
	s.waiting.Lock()
	defer s.waiting.Unlock()
	s.isIdle = isIdle
	_ = s.client.SetDeadline(time.Now().Add(timeout))
}

func (s *session) awaitCall() error {
	if s.link != nil {
		s.link.Release()
	}
	s.setIdle(true, s.IdleTimeout)
	defer s.setIdle(false, transferTimeout)
	if s.serving.Err() != nil {
		return errAnswered
	}
	_, err := s.client.Peek(1)
	return err
}

// open tells the client's transport from its first bytes.
func (s *session) open(ctx context.Context) error {
	if err := s.awaitCall(); err != nil {
		return err
	}
	start, err := s.client.Peek(6)
	switch {
	case err != nil, message.StartsMessage(start):
		return err
	case message.StartsMessage(start[4:]):
		s.client.Framed = true
		return nil
	case start[0] == saslStart:
		return s.relayLogin(ctx)
	case start[0] == 0x16:
		return fmt.Errorf("%w: the client speaks TLS, and the listener has no certificate", message.ErrMalformed)
	}
	return fmt.Errorf("%w: the client speaks neither the strict binary protocol nor SASL", message.ErrMalformed)
}

func (s *session) serveCall(ctx context.Context) error {
	call, err := s.client.Receive()
	if err == nil && call.Type != thrift.CALL && call.Type != thrift.ONEWAY {
		err = fmt.Errorf("%w: it is not a call", message.ErrMalformed)
	}
	if err != nil {
		if call.Name != "" {
			_ = s.send(failure(call, err))
		}
		return err
	}
	return s.answer(ctx, call)
}

func (s *session) send(reply message.Message) error {
	_ = s.client.SetWriteDeadline(time.Now().Add(transferTimeout))
	return s.client.Send(reply)
}

func failure(call message.Message, err error) message.Message {
	return message.Failure(call, "Thermocline's metastore proxy: "+err.Error())
}
