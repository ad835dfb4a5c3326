package relay

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/thermocline/thermocline/metaproxy/internal/message"
)

// A step of Thrift's SASL handshake is a status, a size, and that many bytes.
const (
	saslHeader = 5

	saslStart    = 1
	saslOK       = 2
	saslError    = 4
	saslComplete = 5
)

// relayLogin passes the handshake on untouched, so the metastore sees the caller's own ticket or token.
func (s *session) relayLogin(ctx context.Context) error {
	s.bound = true
	if err := s.dial(ctx); err != nil {
		text := "Thermocline's metastore proxy cannot reach the metastore: " + err.Error()
		_, _ = s.client.Write(append(binary.BigEndian.AppendUint32([]byte{saslError}, uint32(len(text))), text...))
		s.warn("cannot reach the metastore", "error", err)
		return errAnswered
	}
	metastore := s.link.Stream
	_ = metastore.SetDeadline(time.Now().Add(transferTimeout))
	defer context.AfterFunc(ctx, func() { _ = metastore.Close() })()
	// The client names its mechanism, and then each side speaks in turn until the server has done.
	status, err := relayStep(s.client, metastore)
	for err == nil && (status == saslStart || status == saslOK) {
		if _, err = relayStep(s.client, metastore); err == nil {
			status, err = relayStep(metastore, s.client)
		}
	}
	if err != nil {
		return err
	}
	if status != saslComplete {
		return errAnswered
	}
	s.client.Framed, metastore.Framed = true, true

	// What was agreed is itself encrypted. But under qop=auth alone is a frame exactly one message.
	if err := s.awaitCall(); err != nil {
		return err
	}
	frame, err := s.client.PeekSized(4)
	if err != nil {
		return err
	}
	if !isSealed(frame[4:]) {
		return nil
	}
	s.Metrics.sealed.Inc()
	s.relaySealed(metastore)
	return errAnswered
}

// isSealed is false for a plain message that is merely bad, which must not get past unread.
func isSealed(frame []byte) bool {
	if len(frame) < 3 || !message.StartsMessage(frame) || frame[2] != 0 {
		return true
	}
	// A delegation token's auth-int leaves the message readable, and adds this many bytes.
	const digestTrailer = 16
	_, err := message.Parse(frame[:max(len(frame)-digestTrailer, 0)])
	return err == nil
}

func relayStep(from, to *message.Stream) (status byte, err error) {
	step, err := from.PeekSized(saslHeader)
	if err != nil {
		return 0, fmt.Errorf("SASL handshake: %w", err)
	}
	from.Skip(len(step))
	_, err = to.Write(step)
	return step[0], err
}

// relaySealed copies bytes until either side ends, or both have been silent for too long. Calls
// cannot be told apart, so when the proxy stops, they have until the end of its drain.
func (s *session) relaySealed(metastore *message.Stream) {
	extend := func() {
		deadline := time.Now().Add(max(s.IdleTimeout, s.CallTimeout))
		_, _ = s.client.SetDeadline(deadline), metastore.SetDeadline(deadline)
	}
	extend()
	ended := make(chan struct{})
	pass := func(from *message.Stream, to net.Conn) {
		_ = from.Rest(watched{to, extend})
		ended <- struct{}{}
	}
	go pass(s.client, metastore.Conn)
	go pass(metastore, s.client.Conn)
	<-ended
	_, _ = s.client.Close(), metastore.Close()
	<-ended
}

// watched reports each write.
type watched struct {
	io.Writer
	active func()
}

func (w watched) Write(data []byte) (int, error) {
	w.active()
	return w.Writer.Write(data)
}
