package namenode

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/colinmarc/hdfs/v2"
)

const (
	// The library asks a DataNode for all the rest of a block, so a short read keeps its socket's
	// buffer small, which bounds what is sent in vain.
	minWindow = 64 << 10
	maxWindow = 1 << 20
	// maxDials bounds one call, in which the library would redial a DataNode that hangs up forever.
	maxDials = 64
	// callTimeout is for the key server, whose sockets the library keeps to itself.
	callTimeout = 5 * time.Minute
)

var errConnectionLost = errors.New("the connection was lost")

// Conn is a client of one NameNode, with one user at a time. The library takes no context, so
// Conn owns its sockets, and closes them to end a call.
type Conn struct {
	*hdfs.Client
	// Expect is how many bytes the user means to read from DataNodes.
	Expect int64

	service *Service
	// node indexes the service's addresses.
	node   int
	expiry *time.Timer
	// alive ends with the connection, and closes every socket.
	alive context.Context
	kill  context.CancelFunc

	dialed atomic.Bool
	dials  atomic.Int32
	faults atomic.Int64

	mu        sync.Mutex
	dataNodes map[*socket]struct{}
}

func (s *Service) newConn(node int) *Conn {
	c := &Conn{service: s, node: node, dataNodes: map[*socket]struct{}{}}
	c.alive, c.kill = context.WithCancel(context.Background())
	return c
}

func (c *Conn) connect() (err error) {
	s := c.service
	options := s.options.client
	options.Addresses, options.KerberosServicePrincipleName = s.addresses[c.node:c.node+1], s.principal
	options.NamenodeDialFunc, options.DatanodeDialFunc = c.dialNameNode, c.dialDataNode
	login := s.options.login
	if login != nil {
		if options.KerberosClient, err = login.Client(); err != nil {
			return err
		}
	}
	client, err := hdfs.NewClient(options)
	if err != nil {
		if login != nil && c.dialed.Load() {
			login.Forget()
		}
		return err
	}
	c.Client = client
	context.AfterFunc(c.alive, func() { _ = client.Close() })
	return nil
}

// Run runs a call on the client. If the context ends first, the call is left to find its sockets
// closed, so after an error the caller must not touch what the call writes.
func (c *Conn) Run(ctx context.Context, call func() error) error {
	c.dials.Store(0)
	done := make(chan error, 1)
	go func() {
		_, err := guarded(func() (any, error) { return nil, call() })
		done <- err
	}()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		c.kill()
		return ctx.Err()
	case <-time.After(callTimeout):
		c.kill()
		return fmt.Errorf("no answer in %s", callTimeout)
	}
}

// Faults counts the reads from sockets that failed.
func (c *Conn) Faults() int64 { return c.faults.Load() }

// Discard closes a connection that must not be used again.
func (c *Conn) Discard() { c.kill() }

// Release gives the connection back for other calls.
func (c *Conn) Release() {
	c.mu.Lock()
	abandoned := c.dataNodes
	c.dataNodes = map[*socket]struct{}{}
	c.mu.Unlock()
	// The library does not close its socket to a DataNode that failed it.
	for s := range abandoned {
		_ = s.Close()
	}
	c.service.put(c)
}

// dialNameNode succeeds only once. The service chooses where to reconnect, not the library.
func (c *Conn) dialNameNode(_ context.Context, network, address string) (net.Conn, error) {
	if c.dialed.Load() {
		return nil, errConnectionLost
	}
	s, err := c.dial(network, address, c.service.options.nameNodeTimeout)
	if err != nil {
		return nil, err
	}
	c.dialed.Store(true)
	return s, nil
}

func (c *Conn) dialDataNode(_ context.Context, network, address string) (net.Conn, error) {
	if c.dials.Add(1) > maxDials {
		return nil, fmt.Errorf("the DataNode %s keeps hanging up", address)
	}
	s, err := c.dial(network, address, c.service.options.dataNodeTimeout)
	if err != nil {
		return nil, err
	}
	if tcp, ok := s.Conn.(*net.TCPConn); ok && c.Expect <= maxWindow {
		_ = tcp.SetReadBuffer(int(max(c.Expect, minWindow)))
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.dataNodes[s] = struct{}{}
	return s, nil
}

func (c *Conn) dial(network, address string, timeout time.Duration) (*socket, error) {
	conn, err := (&net.Dialer{Timeout: timeout}).DialContext(c.alive, network, address)
	if err != nil {
		return nil, err
	}
	return &socket{Conn: conn, owner: c, timeout: timeout, stop: context.AfterFunc(c.alive, func() { _ = conn.Close() })}, nil
}

// socket fails a read or a write that makes no progress in time.
type socket struct {
	net.Conn
	owner   *Conn
	timeout time.Duration
	stop    func() bool
}

func (s *socket) Read(p []byte) (int, error) {
	_ = s.SetReadDeadline(time.Now().Add(s.timeout))
	n, err := s.Conn.Read(p)
	if err != nil {
		s.owner.faults.Add(1)
	}
	return n, err
}

func (s *socket) Write(p []byte) (int, error) {
	_ = s.SetWriteDeadline(time.Now().Add(s.timeout))
	return s.Conn.Write(p)
}

func (s *socket) Close() error {
	s.stop()
	s.owner.mu.Lock()
	delete(s.owner.dataNodes, s)
	s.owner.mu.Unlock()
	return s.Conn.Close()
}

// guarded turns a panic into an error. The libraries index what they parse without checking it.
func guarded[T any](call func() (T, error)) (result T, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("malformed data: %v", cause)
		}
	}()
	return call()
}
