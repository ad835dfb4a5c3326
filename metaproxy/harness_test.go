package metaproxy_test

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/apache/thrift/lib/go/thrift"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/await"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/metastore/wire"
	"github.com/thermocline/thermocline/internal/retry"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/internal/store/storetest"
	"github.com/thermocline/thermocline/metaproxy"
)

const (
	warehouse = "hdfs://nn/warehouse"
	onNodes   = "s3://hot"
	inAlluxio = "alluxio://master:19998/lake"
)

var (
	nodeMount    = lake.Mount{Origin: warehouse, Address: onNodes}
	alluxioMount = lake.Mount{Origin: warehouse, Address: inAlluxio}
)

// proxy runs with a listener for the cluster bi, one for adhoc, and a plain one.
type proxy struct {
	t                *testing.T
	bi, adhoc, plain string
	store            *store.Store
	metrics          *prometheus.Registry
	// stop waits for the drain.
	stop func()
}

func listen(t *testing.T) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

func startProxy(t *testing.T, metastore string, adjust ...func(*metaproxy.Config)) *proxy {
	p := &proxy{t: t, metrics: prometheus.NewRegistry(), store: storetest.Open(t, "sqlite:"+filepath.Join(t.TempDir(), "store.db"))}
	bi, adhoc, plain := listen(t), listen(t), listen(t)
	p.bi, p.adhoc, p.plain = bi.Addr().String(), adhoc.Addr().String(), plain.Addr().String()
	ready := make(chan struct{})
	config := metaproxy.Config{
		Listeners: []metaproxy.Listener{{Listener: bi, Cluster: "bi"}, {Listener: adhoc, Cluster: "adhoc"}, {Listener: plain}},
		Metastore: "thrift://" + metastore, Mounts: []lake.Mount{nodeMount, alluxioMount}, Store: p.store,
		Readable: map[string][]lake.Location{"bi": {warehouse + "/sales.db"}, "adhoc": {warehouse}},
		VouchAge: time.Hour, ReplyBytes: 8 << 20, ReplyAge: time.Hour, MaxMessageBytes: 1 << 20, MaxConnections: 100, IdleTimeout: time.Hour,
		Metrics: p.metrics, Ready: func() { close(ready) },
	}
	for _, change := range adjust {
		change(&config)
	}
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	go func() { ended <- metaproxy.Run(ctx, config) }()
	select {
	case <-ready:
	case err := <-ended:
		require.NoError(t, err)
	}
	p.stop = sync.OnceFunc(func() {
		cancel()
		assert.NoError(t, <-ended)
	})
	t.Cleanup(p.stop)
	return p
}

// metric sums the series that have all those label values.
func (p *proxy) metric(name string, labels ...string) (sum float64) {
	families, _ := p.metrics.Gather()
	for _, family := range families {
		for _, series := range family.GetMetric() {
			matches := 0
			for _, label := range series.GetLabel() {
				matches += strings.Count(" "+strings.Join(labels, " ")+" ", " "+label.GetValue()+" ")
			}
			if family.GetName() == "thermocline_metaproxy_"+name && matches == len(labels) {
				sum += series.GetCounter().GetValue() + series.GetGauge().GetValue()
			}
		}
	}
	return sum
}

func (p *proxy) awaitMetric(name string, want float64) {
	p.t.Helper()
	await.That(p.t, func(c *assert.CollectT) { assert.Equal(c, want, p.metric(name), name) })
}

func (p *proxy) update(change func(context.Context, *store.Tx) error) {
	require.NoError(p.t, p.store.Update(p.t.Context(), func(tx *store.Tx) error { return change(p.t.Context(), tx) }))
}

// invalidate plays an invalidator that keeps up, until the returned function is called.
func (p *proxy) invalidate() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		for ok := true; ok; ok = retry.Sleep(ctx, 100*time.Millisecond) {
			_ = p.store.Update(ctx, func(tx *store.Tx) error {
				return errors.Join(tx.NoteCaughtUp(ctx, store.CatalogFeed, time.Now()), tx.NoteCaughtUp(ctx, store.WritesFeed, time.Now()))
			})
		}
	})
	stop = func() { cancel(); running.Wait() }
	p.t.Cleanup(stop)
	return stop
}

// addCache registers a cache of the cluster bi that answers until it is closed.
func (p *proxy) addCache(name string, kind store.CacheKind, mount lake.Mount) *httptest.Server {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("true")) }))
	p.t.Cleanup(server.Close)
	p.update(func(ctx context.Context, tx *store.Tx) error {
		return tx.PutCache(ctx, store.Cache{Name: name, Kind: kind, Cluster: "bi", Seen: time.Now().Add(time.Hour), Endpoint: server.URL, Mounts: []lake.Mount{mount}})
	})
	return server
}

// client is Apache Thrift's own.
type client struct {
	net.Conn
	thrift *thrift.TStandardClient
}

func connect(t *testing.T, address string) *client {
	conn, err := net.Dial("tcp", address)
	require.NoError(t, err)
	return clientOn(t, conn, false)
}

func protocolOn(conn net.Conn, framed bool) thrift.TProtocol {
	var transport thrift.TTransport = thrift.NewStreamTransportRW(conn)
	if framed {
		transport = thrift.NewTFramedTransportConf(transport, nil)
	}
	return thrift.NewTBinaryProtocolConf(transport, nil)
}

func clientOn(t *testing.T, conn net.Conn, framed bool) *client {
	t.Cleanup(func() { _ = conn.Close() })
	require.NoError(t, conn.SetDeadline(time.Now().Add(2*time.Minute)))
	protocol := protocolOn(conn, framed)
	return &client{Conn: conn, thrift: thrift.NewTStandardClient(protocol, protocol)}
}

// fields numbers values from 1.
func fields(values ...any) (s wire.Struct) {
	for i, value := range values {
		s = append(s, wire.Field{ID: int16(i + 1), Value: value})
	}
	return s
}

func (c *client) try(method string, args ...any) (result wire.Struct, err error) {
	request := fields(args...)
	_, err = c.thrift.Call(context.Background(), method, &request, &result)
	return result, err
}

func (c *client) call(t require.TestingT, method string, args ...any) wire.Struct {
	result, err := c.try(method, args...)
	require.NoError(t, err)
	return result
}

func (c *client) as(t require.TestingT, user string) *client {
	c.call(t, "set_ugi", user, wire.ListOf("staff"))
	return c
}

func (c *client) partitions(t require.TestingT, table string) []wire.Struct {
	return wire.Items[wire.Struct](c.call(t, "get_partitions_by_names", "sales", table, wire.ListOf("any")), 0)
}

func (c *client) locations(t require.TestingT, table string) (locations []string) {
	for _, partition := range c.partitions(t, table) {
		locations = append(locations, locationIn(partition, 6))
	}
	return locations
}

func (c *client) table(t require.TestingT, name string) wire.Struct {
	return wire.Get[wire.Struct](wire.Get[wire.Struct](c.call(t, "get_table_req", fields("sales", name)), 0), 1)
}

func locationIn(object wire.Struct, storage int16) string {
	return wire.Get[string](wire.Get[wire.Struct](object, storage), 2)
}
