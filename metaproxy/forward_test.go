package metaproxy_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/apache/thrift/lib/go/thrift"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/await"
	"github.com/thermocline/thermocline/internal/metastore/wire"
	"github.com/thermocline/thermocline/metaproxy"
)

func noReplies(c *metaproxy.Config) { c.ReplyBytes = 0 }

func TestAnUnknownCallPassesUntouchedOnEveryTransport(t *testing.T) {
	t.Parallel()
	certified := httptest.NewTLSServer(nil)
	certified.Close()
	trust := &tls.Config{RootCAs: x509.NewCertPool(), ServerName: "127.0.0.1"}
	trust.RootCAs.AddCert(certified.Certificate())
	args := []any{true, int8(1), int16(2), int32(3), int64(4), 5.5, "s3://lake/real", thrift.Tuuid{9}, strings.Repeat("x", 600_000),
		wire.List{IsSet: true, Type: thrift.I32, Items: []any{int32(1)}}, wire.ListOf(fields(wire.MapOf(map[string]string{"k": "v"})))}
	for choice := range 8 {
		framedClient, framedMetastore, secure := choice&1 != 0, choice&2 != 0, choice&4 != 0
		t.Run(fmt.Sprint(framedClient, framedMetastore, secure), func(t *testing.T) {
			p := startProxy(t, newScripted(t, framedMetastore).address, func(c *metaproxy.Config) {
				if c.Options.Transport.Framed = framedMetastore; secure {
					c.TLS = certified.TLS
				}
			})
			conn, err := net.Dial("tcp", p.bi)
			require.NoError(t, err)
			if secure {
				conn = tls.Client(conn, trust)
			}
			c := clientOn(t, conn, framedClient)
			for range 2 {
				assert.Equal(t, fields(args...), wire.Get[wire.Struct](c.call(t, "vendor_method", args...), 0))
			}
		})
	}
}

func TestEachCallRunsAsItsCaller(t *testing.T) {
	t.Parallel()
	s := newScripted(t, false)
	p := startProxy(t, s.address, noReplies)
	connect(t, p.bi)
	p.awaitMetric("connections", 1)
	assert.Zero(t, p.metric("metastore_connections_total"), "a silent client costs the metastore nothing")

	users := []string{"ann", "bob", "", "ann", "", "bob"}
	for _, user := range users {
		c := connect(t, p.bi)
		if user != "" {
			assert.Equal(t, []string{"staff", user}, wire.Items[string](c.call(t, "set_ugi", user, wire.ListOf("staff")), 0))
		}
		c.table(t, "orders")
		_, err := c.Write([]byte("\x80\x01\x00\x04\x00\x00\x00\x08shutdown\x00\x00\x00\x09\x00")) // as Hive's client says goodbye
		require.NoError(t, err)
		require.NoError(t, c.Close())
		p.awaitMetric("connections", 1)
	}
	for i, call := range s.received("get_table_req") {
		assert.Equal(t, users[i], call.user)
	}
	assert.Equal(t, 3.0, p.metric("metastore_connections_total"))

	c := connect(t, p.bi).as(t, "ann")
	assert.Equal(t, fields(fields("UGI is already set")), c.call(t, "set_ugi", "bob", wire.ListOf("staff")))
	c.table(t, "orders")
	assert.Equal(t, "ann", s.received("get_table_req")[len(users)].user)
}

func TestAConnectionWithSettingsIsNotShared(t *testing.T) {
	t.Parallel()
	s := newScripted(t, false)
	p := startProxy(t, s.address)
	for _, method := range []string{"setMetaConf", "vendor_method"} {
		c := connect(t, p.bi)
		c.call(t, method, "key", "value")
		c.call(t, "get_database", "sales")
		require.NoError(t, c.Close())
		p.awaitMetric("connections", 0)
		connect(t, p.bi).call(t, "get_all_databases")
		own, next := s.received("get_database"), s.received("get_all_databases")
		assert.Same(t, s.received(method)[0].conn, own[len(own)-1].conn)
		assert.NotSame(t, s.received(method)[0].conn, next[len(next)-1].conn)
		p = startProxy(t, s.address)
	}
}

func TestOnlyReadsAreSentAgain(t *testing.T) {
	t.Parallel()
	s := newScripted(t, false)
	p := startProxy(t, s.address, noReplies)
	c := connect(t, p.bi).as(t, "ann")
	c.table(t, "orders")
	s.hangUp()
	assert.NotNil(t, c.table(t, "orders"))
	assert.Equal(t, "ann", s.received("get_table_req")[1].user)

	for _, method := range []string{"drop_partition", "vendor_method"} {
		s.setHook(func(call received) bool { return call.method != method })
		_, err := connect(t, p.bi).try(method, "sales", "orders")
		assert.ErrorContains(t, err, "no reply from the metastore")
		assert.Len(t, s.received(method), 1)
	}
}

func TestALostMetastoreIsNoMissingTable(t *testing.T) {
	t.Parallel()
	closed, hung := listen(t), listen(t)
	require.NoError(t, closed.Close())
	impatient := func(c *metaproxy.Config) {
		c.Options.Transport.ConnectTimeout, c.Options.Transport.CallTimeout = time.Second, time.Second
	}
	for _, address := range []net.Addr{closed.Addr(), hung.Addr()} {
		_, err := connect(t, startProxy(t, address.String(), impatient).bi).try("get_table_req", fields("sales", "orders"))
		var failure thrift.TApplicationException
		require.ErrorAs(t, err, &failure)
		assert.EqualValues(t, thrift.INTERNAL_ERROR, failure.TypeId())
	}
	p := startProxy(t, fmt.Sprint(closed.Addr(), ",", hung.Addr(), ",", newScripted(t, false).address), impatient)
	assert.NotNil(t, connect(t, p.bi).table(t, "orders"), "the third server answers")
}

func login(t *testing.T, address, user, protection string) (net.Conn, string) {
	c := connect(t, address)
	writeStep(c, 1, "GSSAPI")
	writeStep(c, 2, user)
	require.Equal(t, "challenge", readStep(c))
	writeStep(c, 5, protection)
	return c.Conn, readStep(c)
}

func TestSASLIsRelayed(t *testing.T) {
	t.Parallel()
	s, p, _ := startRouting(t)
	conn, _ := login(t, p.bi, "ann", "auth")
	c, before := clientOn(t, conn, true), len(s.received("get_partitions_by_names"))
	for range 3 {
		assert.Equal(t, rewritten, c.locations(t, "orders"))
	}
	calls := s.received("get_partitions_by_names")[before:]
	require.Len(t, calls, 3, "the user is not known, so nothing is cached")
	assert.Equal(t, "ann", calls[2].user)
	c.call(t, "alter_partition", "sales", "orders", partition("orders", "hot", onNodes+hotFolder))
	assert.Equal(t, warehouse+hotFolder, locationIn(wire.Get[wire.Struct](s.received("alter_partition")[0].args, 3), 6))
	s.hangUp()
	_, err := c.try("get_database", "sales")
	assert.Error(t, err)
	assert.Empty(t, s.received("get_database"), "no other connection has the caller's login")

	_, refusal := login(t, p.bi, "mallory", "auth")
	assert.Equal(t, "no such principal", refusal)

	for _, sealed := range []string{"\x05\x04 a Kerberos wrap token", "\x80\x01\x00\x01\x00\x00\x00\x01m\x00\x00\x00\x01\x00" + "a digest trailer"} {
		conn, _ = login(t, p.bi, "ann", "auth-int")
		frame := append(binary.BigEndian.AppendUint32(nil, uint32(len(sealed))), sealed...)
		for range 2 {
			_, err = conn.Write(frame)
			require.NoError(t, err)
			echo := make([]byte, len(frame))
			_, err = io.ReadFull(conn, echo)
			require.NoError(t, err)
			assert.Equal(t, frame, echo)
		}
		require.NoError(t, conn.Close())
	}
	assert.Equal(t, 2.0, p.metric("sealed_connections_total"))
}

func TestLimits(t *testing.T) {
	t.Parallel()
	s := newScripted(t, false)
	s.with(func() { s.tables["wide"] = table("wide", map[string]string{"k": strings.Repeat("x", 2<<20)}) })
	p := startProxy(t, s.address)
	deep := fields("end")
	for range 70 {
		deep = fields(deep)
	}
	_, err := connect(t, p.bi).try("vendor_method", deep)
	assert.ErrorContains(t, err, "nested more than 64 deep")
	_, err = connect(t, p.bi).try("get_table_req", fields("sales", "wide"))
	assert.ErrorContains(t, err, "larger than 1.0 MiB")
	assert.Len(t, s.received("get_table_req"), 1)
	for start, want := range map[string]string{
		"\x80\x01\x00\x01\x00\x00\x00\x01m\x00\x00\x00\x01\x0b\x00\x01\x7f\xff\xff\xff": "larger than 1.0 MiB",
		"\x80\x01\x00\x01\x00\x00\x00\x01m\x00\x00\x00\x01\x63\x00\x01":                 "there is no type 99",
		"GET / HTTP/1.1\r\n\r\n": "", "\x82\x21\x01\x01m\x00": "",
	} {
		c := connect(t, p.bi)
		_, err = c.Write([]byte(start))
		require.NoError(t, err)
		answer, err := io.ReadAll(c)
		require.NoError(t, err)
		assert.Contains(t, string(answer), want)
	}
	assert.Empty(t, s.received("m"))
	assert.Equal(t, 3.0, p.metric("rejected_connections_total", "malformed"))

	p = startProxy(t, s.address, func(c *metaproxy.Config) { c.MaxConnections = 1 })
	first := connect(t, p.bi).as(t, "ann")
	_, err = connect(t, p.plain).try("get_all_databases")
	assert.Error(t, err)
	require.NoError(t, first.Close())
	await.That(t, func(c *assert.CollectT) { connect(t, p.plain).call(c, "get_all_databases") })

	p = startProxy(t, s.address, func(c *metaproxy.Config) { c.IdleTimeout = 50 * time.Millisecond })
	_, err = connect(t, p.bi).Read([]byte{0})
	assert.ErrorIs(t, err, io.EOF)
}

// hold makes the next call of a method wait, with its reply ready, until it is let go.
func hold(s *scripted, method string) (arrived <-chan struct{}, letGo func()) {
	held, released := context.WithCancel(context.Background())
	signal := make(chan struct{})
	s.setHook(func(call received) bool {
		if call.method == method {
			s.setHook(nil)
			close(signal)
			<-held.Done()
		}
		return true
	})
	return signal, released
}

func TestStoppingFinishesTheCallsUnderWay(t *testing.T) {
	t.Parallel()
	s := newScripted(t, false)
	p := startProxy(t, s.address)
	idle, busy := connect(t, p.bi).as(t, "ann"), connect(t, p.bi)
	arrived, letGo := hold(s, "drop_table")
	answered := make(chan error)
	go func() {
		_, err := busy.try("drop_table", "sales", "orders")
		answered <- err
	}()
	<-arrived
	go p.stop()
	_, err := idle.Read([]byte{0})
	assert.ErrorIs(t, err, io.EOF)
	letGo()
	assert.NoError(t, <-answered)
}
