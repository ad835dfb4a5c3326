package metastore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/thermocline/thermocline/internal/metastore/transport"
	"github.com/thermocline/thermocline/internal/metastore/wire"
)

const (
	maxIdle        = 4
	maxMessageSize = transport.MaxMessageBytes
)

// client makes Thrift calls over a pool of connections.
type client struct {
	dialer *transport.Dialer
	// user is the name under which the metastore knows us, or a placeholder for it.
	user string

	mu   sync.Mutex
	idle []*transport.Conn
}

func newClient(address string, options transport.Options) (*client, error) {
	dialer, err := transport.NewDialer(address, options)
	if options.Kerberos != nil {
		options.User = "<the principal's short name>"
	}
	return &client{dialer: dialer, user: cmp.Or(options.User, "<the metastore's own user>")}, err
}

func (c *client) Address() string { return c.dialer.Address() }

// call sends the arguments as fields 1, 2 and so on, and returns the result struct.
func (c *client) call(ctx context.Context, method method, args ...any) (wire.Struct, error) {
	return c.callBy(ctx, func(conn *transport.Conn, request wire.Struct) (wire.Struct, error) {
		return conn.Call(ctx, method.name, request)
	}, method, args...)
}

// attempt makes a call on one connection.
type attempt func(conn *transport.Conn, request wire.Struct) (wire.Struct, error)

func (c *client) callBy(ctx context.Context, try attempt, method method, args ...any) (wire.Struct, error) {
	request := make(wire.Struct, len(args))
	for i, arg := range args {
		request[i] = wire.Field{ID: int16(i + 1), Value: arg}
	}
	result, err := c.exchange(ctx, try, method, request)
	switch {
	case transport.IsException(err):
		err = c.refusal(method, err.Error())
	case err != nil || len(result) == 0 || result[0].ID == resultValue:
	case result[0].ID == method.notFound:
		return nil, ErrNotFound
	default:
		err = c.refusal(method, wire.Get[string](wire.Get[wire.Struct](result, result[0].ID), exceptionMessage))
	}
	if err != nil {
		return nil, fmt.Errorf("metastore %s: %w", c.Address(), err)
	}
	return result, nil
}

func (c *client) refusal(method method, message string) error {
	reason, _, _ := strings.Cut(message, "\n")
	if method.privileged {
		// The metastore keeps the cause to its own log.
		reason += fmt.Sprintf(" (Hive 3 and later show their events only to proxy users: add this host to hadoop.proxyuser.%s.hosts"+
			" in the metastore's core-site.xml)", c.user)
	}
	return fmt.Errorf("%s %w: %s", method.name, ErrRefused, reason)
}

// exchange tries an idle connection, which the server may have closed, and then each server once.
func (c *client) exchange(ctx context.Context, try attempt, method method, request wire.Struct) (wire.Struct, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	conn := c.take()
	for dials := 0; ; conn = nil {
		var err error
		if conn == nil {
			dials++
			if conn, err = c.dialer.Dial(ctx); err != nil {
				return nil, err
			}
		}
		result, err := try(conn, request)
		if err == nil || transport.IsException(err) {
			c.release(conn)
			return result, err
		}
		c.forget(conn.Server())
		if method.writes || ctx.Err() != nil || dials == c.dialer.Servers() {
			return nil, fmt.Errorf("%s: %w", method.name, err)
		}
	}
}

// take returns an idle connection, or nil.
func (c *client) take() *transport.Conn {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.idle) == 0 {
		return nil
	}
	conn := c.idle[len(c.idle)-1]
	c.idle = c.idle[:len(c.idle)-1]
	return conn
}

func (c *client) release(conn *transport.Conn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.idle) < maxIdle {
		c.idle = append(c.idle, conn)
	} else {
		_ = conn.Close()
	}
}

// forget drops the idle connections to a server that failed. They have probably gone the same way.
func (c *client) forget(server string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.idle = slices.DeleteFunc(c.idle, func(conn *transport.Conn) bool {
		if conn.Server() != server {
			return false
		}
		_ = conn.Close()
		return true
	})
}

// Close drops the idle connections.
func (c *client) Close() (err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, conn := range c.idle {
		err = errors.Join(err, conn.Close())
	}
	c.idle = nil
	return err
}
