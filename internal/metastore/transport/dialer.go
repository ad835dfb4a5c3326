// Package transport connects to a Hive Metastore: to one of several servers, framed or not, with
// TLS and with Kerberos.
package transport

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/apache/thrift/lib/go/thrift"

	"github.com/thermocline/thermocline/internal/metastore/wire"
)

const (
	defaultConnectTimeout = 5 * time.Second
	defaultCallTimeout    = time.Minute
)

// Options must match the metastore's settings. The zero value matches its defaults.
type Options struct {
	Framed bool
	// TLS and Kerberos are nil when they are off.
	TLS      *tls.Config
	Kerberos *Kerberos
	// User is declared with set_ugi, unless it is empty. With Kerberos, the login counts instead.
	User string
	// ConnectTimeout is the time that each server has to accept, shake hands and answer a first call.
	ConnectTimeout time.Duration
	CallTimeout    time.Duration
}

// Dialer keeps to one server until it fails. It is safe for concurrent use.
type Dialer struct {
	servers   []string
	options   Options
	preferred atomic.Int64
}

// NewDialer checks an address, "thrift://host:port[,…]". It connects to nothing.
func NewDialer(address string, options Options) (*Dialer, error) {
	if options.Framed && options.Kerberos != nil {
		return nil, errors.New("a metastore cannot use both the framed transport and Kerberos")
	}
	options.ConnectTimeout = cmp.Or(options.ConnectTimeout, defaultConnectTimeout)
	options.CallTimeout = cmp.Or(options.CallTimeout, defaultCallTimeout)
	d := &Dialer{options: options}
	for uri := range strings.SplitSeq(strings.ToLower(address), ",") {
		server := strings.TrimSuffix(strings.TrimPrefix(strings.TrimSpace(uri), "thrift://"), "/")
		host, port, _ := net.SplitHostPort(server)
		if _, err := strconv.ParseUint(port, 10, 16); err != nil || host == "" {
			return nil, fmt.Errorf("%q is not thrift://host:port", uri)
		}
		d.servers = append(d.servers, server)
	}
	return d, nil
}

// Address is one that NewDialer takes.
func (d *Dialer) Address() string { return "thrift://" + strings.Join(d.servers, ",") }

// Streams reports whether a reply comes as it is written. The server builds a frame whole.
func (d *Dialer) Streams() bool { return !d.options.Framed && d.options.Kerberos == nil }

// Servers is the number of servers in the address.
func (d *Dialer) Servers() int { return len(d.servers) }

// Dial connects as Options.User.
func (d *Dialer) Dial(ctx context.Context) (*Conn, error) { return d.DialAs(ctx, d.options.User, nil) }

// DialAs tries each server once, and returns a connection to the first that answers a call: a hung
// server still accepts. With an empty user, the caller may send its own set_ugi.
func (d *Dialer) DialAs(ctx context.Context, user string, groups []string) (*Conn, error) {
	var failures error
	first := int(d.preferred.Load())
	for i := range d.servers {
		server := (first + i) % len(d.servers)
		conn, err := d.connect(ctx, server, user, groups)
		if err == nil {
			d.preferred.Store(int64(server))
			return conn, nil
		}
		if len(d.servers) > 1 {
			err = fmt.Errorf("%s: %w", d.servers[server], err)
		}
		if failures != nil {
			err = fmt.Errorf("%w; %w", failures, err)
		}
		failures = err
		// A caller with less patience than ConnectTimeout must not meet the same server next time.
		if d.turnFrom(server); ctx.Err() != nil {
			break
		}
	}
	return nil, failures
}

// turnFrom ignores late news of a server that has already been left.
func (d *Dialer) turnFrom(server int) {
	d.preferred.CompareAndSwap(int64(server), int64((server+1)%len(d.servers)))
}

func (d *Dialer) connect(ctx context.Context, server int, user string, groups []string) (*Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, d.options.ConnectTimeout)
	defer cancel()
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", d.servers[server])
	if err != nil {
		return nil, err
	}
	conn := &Conn{dialer: d, server: server, socket: socket}
	err = conn.within(ctx, func() error {
		if err := conn.shakeHands(ctx); err != nil {
			return err
		}
		return conn.greet(ctx, user, groups)
	})
	if err == nil {
		return conn, nil
	}
	_ = socket.Close()
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET) ||
		errors.Is(err, errNotSASL) || errors.As(err, new(thrift.TProtocolException)) || errors.Is(err, errNoAnswer) {
		err = fmt.Errorf("%w (if it is up, check that it has the same settings for framing, TLS and Kerberos)", err)
	}
	return nil, err
}

func (c *Conn) shakeHands(ctx context.Context) error {
	options := c.dialer.options
	host, _, _ := net.SplitHostPort(c.Server())
	var link io.ReadWriter = c.socket
	if options.TLS != nil {
		config := options.TLS.Clone()
		config.ServerName = cmp.Or(config.ServerName, host)
		secured := tls.Client(c.socket, config)
		if err := secured.HandshakeContext(ctx); err != nil {
			return fmt.Errorf("TLS handshake: %w", err)
		}
		link = secured
	}
	var layer *securityLayer
	if options.Kerberos != nil {
		var err error
		if layer, err = options.Kerberos.negotiate(ctx, link, host); err != nil {
			return err
		}
	}
	c.stream = newStream(link, options.Framed || options.Kerberos != nil, layer)
	return nil
}

// greet makes a call that needs neither rights nor the metastore's database. Any answer will do.
func (c *Conn) greet(ctx context.Context, user string, groups []string) error {
	name, args := "getStatus", wire.Struct{}
	if user != "" && c.dialer.options.Kerberos == nil {
		name, args = "set_ugi", wire.Struct{{ID: 1, Value: user}, {ID: 2, Value: wire.ListOf(groups...)}}
	}
	result, err := c.exchange(ctx, name, args, nil)
	if name == "getStatus" && IsException(err) {
		return nil
	}
	if refusal := wire.Get[wire.Struct](result, 1); refusal != nil {
		return fmt.Errorf("set_ugi for %s: %s", user, wire.Get[string](refusal, 1))
	}
	return err
}
