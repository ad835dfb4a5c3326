package transport

import (
	"context"
	"errors"
	"fmt"
	"net"

	"github.com/apache/thrift/lib/go/thrift"

	"github.com/thermocline/thermocline/internal/metastore/wire"
)

// MaxMessageBytes is the metastore's own default.
const MaxMessageBytes = 100 << 20

var errNoAnswer = errors.New("no answer")

// Conn carries one call at a time, in Thrift's binary protocol. Use Call, or else Write a message,
// Flush, and Read the reply, all inside Exchange. Frames and encryption are out of sight.
type Conn struct {
	*stream
	dialer   *Dialer
	server   int
	socket   net.Conn
	sequence int32
}

// Server is the host:port at the other end.
func (c *Conn) Server() string { return c.dialer.servers[c.server] }

// Close may be called during a call, which it ends.
func (c *Conn) Close() error { return c.socket.Close() }

// Call returns a method's result struct. After an error that is not IsException, c is closed.
func (c *Conn) Call(ctx context.Context, name string, args wire.Struct) (wire.Struct, error) {
	return c.CallEach(ctx, name, args, nil)
}

// CallEach is Call with wire's ReadEach. MaxMessageBytes then bounds each item, or each frame if there are frames.
func (c *Conn) CallEach(ctx context.Context, name string, args wire.Struct, visit func(wire.Struct) error) (result wire.Struct, err error) {
	var renewing func(wire.Struct) error
	if visit != nil {
		renewing = func(item wire.Struct) error {
			c.reply.left = MaxMessageBytes
			return visit(item)
		}
	}
	err = c.Exchange(ctx, func() error {
		result, err = c.exchange(ctx, name, args, renewing)
		return err
	})
	return result, err
}

// Exchange gives talk the call timeout. If that fails, c is closed and later dials start with the next server.
func (c *Conn) Exchange(ctx context.Context, talk func() error) error {
	ctx, cancel := context.WithTimeout(ctx, c.dialer.options.CallTimeout)
	defer cancel()
	err := c.within(ctx, talk)
	if err != nil && !IsException(err) {
		_ = c.Close()
		c.dialer.turnFrom(c.server)
	}
	return err
}

func (c *Conn) within(ctx context.Context, talk func() error) error {
	stop := context.AfterFunc(ctx, func() { _ = c.Close() })
	err := talk()
	if !stop() && !errors.Is(err, ctx.Err()) {
		return fmt.Errorf("%w: %w", errNoAnswer, ctx.Err())
	}
	return err
}

// exception is the server's answer to a method that it lacks, or that failed in an undeclared way.
type exception struct{ thrift.TApplicationException }

// IsException reports whether the server answered a call with one of Thrift's own exceptions.
func IsException(err error) bool { return errors.As(err, new(exception)) }

// exchange does without Thrift's client, which reports a garbled reply as it does the server's exception.
func (c *Conn) exchange(ctx context.Context, name string, args wire.Struct, visit func(wire.Struct) error) (result wire.Struct, err error) {
	protocol := thrift.NewTBinaryProtocolConf(c, &thrift.TConfiguration{MaxMessageSize: MaxMessageBytes, TBinaryStrictRead: new(true)})
	c.sequence++
	if err := errors.Join(protocol.WriteMessageBegin(ctx, name, thrift.CALL, c.sequence), args.Write(ctx, protocol)); err != nil {
		return nil, err
	}
	if err := c.Flush(ctx); err != nil {
		return nil, err
	}
	answered, kind, sequence, err := protocol.ReadMessageBegin(ctx)
	switch {
	case err != nil:
		return nil, err
	case answered != name || sequence != c.sequence || kind != thrift.REPLY && kind != thrift.EXCEPTION:
		return nil, errors.New("the reply is not to this call")
	case kind == thrift.EXCEPTION:
		thrown := thrift.NewTApplicationException(0, "")
		if err := thrown.Read(ctx, protocol); err != nil {
			return nil, err
		}
		return nil, exception{thrown}
	}
	err = result.ReadEach(ctx, protocol, visit)
	return result, err
}

// Open implements thrift.TTransport. A Conn is born open.
func (c *Conn) Open() error { return nil }

// IsOpen implements thrift.TTransport.
func (c *Conn) IsOpen() bool { return true }
