package transport

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
)

// DialRaw is for a proxy. It tries each server once, and goes no further than TLS: it neither logs in
// nor declares a user. Accept, if set, may turn a server down. A later call of failed turns the dialer from it.
func (d *Dialer) DialRaw(ctx context.Context, accept func(context.Context, net.Conn) error) (conn net.Conn, failed func(), err error) {
	first := int(d.preferred.Load())
	for i := 0; i < len(d.servers) && (i == 0 || ctx.Err() == nil); i++ {
		server := (first + i) % len(d.servers)
		conn, failure := d.connectRaw(ctx, d.servers[server], accept)
		if failure == nil {
			return conn, func() { d.turnFrom(server) }, nil
		}
		d.turnFrom(server)
		err = errors.Join(err, failure)
	}
	return nil, nil, err
}

func (d *Dialer) connectRaw(ctx context.Context, server string, accept func(context.Context, net.Conn) error) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, d.options.ConnectTimeout)
	defer cancel()
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", server)
	if err != nil {
		return nil, err
	}
	if d.options.TLS != nil {
		host, _, _ := net.SplitHostPort(server)
		config := d.options.TLS.Clone()
		config.ServerName = cmp.Or(config.ServerName, host)
		secured := tls.Client(conn, config)
		conn, err = secured, secured.HandshakeContext(ctx)
	}
	if err == nil && accept != nil {
		err = accept(ctx, conn)
	}
	if err != nil {
		_ = conn.Close()
		return nil, err
	}
	return conn, nil
}
