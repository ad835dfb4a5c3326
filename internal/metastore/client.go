package metastore

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/apache/thrift/lib/go/thrift"

	"github.com/thermocline/thermocline/internal/metastore/wire"
)

const (
	dialTimeout = 5 * time.Second
	callTimeout = time.Minute
	maxIdle     = 4
	bufferSize  = 64 << 10
	// maxMessageSize is the metastore's own default.
	maxMessageSize = 100 << 20
)

// client makes Thrift calls, in the binary protocol on an unframed socket, to one of several servers.
type client struct {
	servers []string

	mu sync.Mutex
	// preferred moves on whenever that server fails.
	preferred int
	idle      []*connection
}

type connection struct {
	socket net.Conn
	server int
	thrift *thrift.TStandardClient
}

func newClient(address string) (*client, error) {
	c := &client{}
	for uri := range strings.SplitSeq(strings.ToLower(address), ",") {
		server := strings.TrimSuffix(strings.TrimPrefix(strings.TrimSpace(uri), "thrift://"), "/")
		host, port, _ := net.SplitHostPort(server)
		if _, err := strconv.ParseUint(port, 10, 16); err != nil || host == "" {
			return nil, fmt.Errorf("%q is not thrift://host:port", uri)
		}
		c.servers = append(c.servers, server)
	}
	return c, nil
}

func (c *client) Address() string { return "thrift://" + strings.Join(c.servers, ",") }

// call sends the arguments as fields 1, 2 and so on, and returns the result struct.
func (c *client) call(ctx context.Context, method method, args ...any) (wire.Struct, error) {
	request := make(wire.Struct, len(args))
	for i, arg := range args {
		request[i] = wire.Field{ID: int16(i + 1), Value: arg}
	}
	result, err := c.exchange(ctx, method, request)
	if err == nil && len(result) > 0 && result[0].ID != resultValue {
		if result[0].ID == method.notFound {
			return nil, ErrNotFound
		}
		message := wire.Get[string](wire.Get[wire.Struct](result, result[0].ID), exceptionMessage)
		firstLine, _, _ := strings.Cut(message, "\n")
		err = fmt.Errorf("%s %w: %s", method.name, ErrRefused, firstLine)
	}
	if err != nil {
		return nil, fmt.Errorf("metastore %s: %w", c.Address(), err)
	}
	return result, nil
}

// exchange tries an idle connection, which the server may have closed, and then each server once.
func (c *client) exchange(ctx context.Context, method method, request wire.Struct) (result wire.Struct, err error) {
	for dials := 0; dials < len(c.servers) && (err == nil || ctx.Err() == nil); {
		conn, server := c.take()
		if conn == nil {
			dials++
			conn, err = dial(ctx, c.servers, server)
		}
		if conn != nil {
			if result, err = conn.exchange(ctx, method.name, request); err == nil {
				c.release(conn)
				return result, nil
			}
			_ = conn.socket.Close()
		}
		c.fail(server)
		if conn != nil && method.writes {
			break
		}
	}
	return nil, err
}

func dial(ctx context.Context, servers []string, server int) (*connection, error) {
	socket, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", servers[server])
	if err != nil {
		return nil, err
	}
	transport := thrift.NewTBufferedTransport(thrift.NewStreamTransportRW(socket), bufferSize)
	protocol := thrift.NewTBinaryProtocolConf(transport, &thrift.TConfiguration{MaxMessageSize: maxMessageSize})
	return &connection{socket: socket, server: server, thrift: thrift.NewTStandardClient(protocol, protocol)}, nil
}

func (c *connection) exchange(ctx context.Context, name string, request wire.Struct) (result wire.Struct, err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	stop := context.AfterFunc(ctx, func() { _ = c.socket.Close() })
	_, err = c.thrift.Call(ctx, name, &request, &result)
	if !stop() {
		err = fmt.Errorf("no answer: %w", ctx.Err())
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return result, nil
}

// take returns an idle connection if there is one, and the server to use.
func (c *client) take() (*connection, int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.idle) == 0 {
		return nil, c.preferred
	}
	conn := c.idle[len(c.idle)-1]
	c.idle = c.idle[:len(c.idle)-1]
	return conn, conn.server
}

func (c *client) release(conn *connection) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.idle) < maxIdle {
		c.idle = append(c.idle, conn)
	} else {
		_ = conn.socket.Close()
	}
}

// fail turns to the next server. The idle connections have probably gone the same way.
func (c *client) fail(server int) {
	_ = c.Close()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.preferred = (server + 1) % len(c.servers)
}

// Close drops the idle connections.
func (c *client) Close() (err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, conn := range c.idle {
		err = errors.Join(err, conn.socket.Close())
	}
	c.idle = nil
	return err
}
