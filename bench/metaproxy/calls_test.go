package metaproxy

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/thrift/lib/go/thrift"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/await"
	"github.com/thermocline/thermocline/internal/lab"
	"github.com/thermocline/thermocline/internal/metastore/wire"
)

const (
	partitions, columns = 100, 20
	warmUp, rounds      = 50, 400
)

// BenchmarkCalls asks the metastore and two proxies in turn, and reports the medians. Every partition
// is tagged, so each reply of a proxy is rewritten, after a check that the node answers.
func BenchmarkCalls(b *testing.B) {
	dir, database := b.TempDir(), "bench_"+strings.ToLower(rand.Text()[:8])
	direct := connect(b, strings.TrimPrefix(lab.Setting(b, "METASTORE"), "thrift://"))
	names := createTable(b, direct, database, "file:"+dir+"/lake")

	program := filepath.Join(dir, "thermocline")
	output, err := exec.Command("go", "build", "-o", program, "github.com/thermocline/thermocline/cmd/thermocline").CombinedOutput()
	require.NoError(b, err, string(output))
	command := func(args ...string) *exec.Cmd {
		return lab.Command(b, program, append(args, "--cluster", "bi", "--catalog", lab.Setting(b, "METASTORE"), "--store", "sqlite:"+dir+"/store.db")...)
	}
	serve := func(args ...string) {
		process := command(append([]string{"serve"}, args...)...)
		require.NoError(b, process.Start())
		b.Cleanup(func() { _, _ = process.Process.Kill(), process.Wait() })
	}
	output, err = command("tag", "pin", database+".t").CombinedOutput()
	require.NoError(b, err, string(output))
	serve("invalidator", "cache", "--listen", "127.0.0.1:0", "--disk", b.TempDir()+":128MiB", "--origin", "hot=file://"+dir+"/lake")
	proxy := func(replyCache string) client {
		address := lab.UnusedAddress(b)
		serve("metaproxy", "--metaproxy-listen", "bi="+address, "--metaproxy-reply-cache", replyCache,
			"--metaproxy-mount", "s3://hot=file://"+dir+"/lake", "--metaproxy-readable", "bi=file://"+dir+"/lake")
		return connect(b, address)
	}
	cached, uncached := proxy("256MiB"), proxy("0")

	byNames := fields(database, "t", wire.ListOf(names...))
	rewritten := func(t require.TestingT) {
		for _, proxy := range []client{cached, uncached} {
			found := wire.Items[wire.Struct](proxy.call(t, "get_partitions_by_names", byNames), 0)
			require.Len(t, found, partitions)
			for _, partition := range found {
				require.Contains(t, wire.Get[string](wire.Get[wire.Struct](partition, 6), 2), "s3://hot/")
			}
		}
	}
	await.That(b, func(c *assert.CollectT) { rewritten(c) })
	for _, call := range []struct {
		method string
		args   wire.Struct
	}{{"get_partitions_by_names", byNames}, {"get_table_req", fields(fields(database, "t"))}} {
		report := func(b *testing.B, prepare func(client, *testing.B, string, wire.Struct) func() error) {
			var asks []func() error
			for _, c := range []client{direct, cached, uncached} {
				asks = append(asks, prepare(c, b, call.method, call.args))
			}
			took := medians(b, asks)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(took[0], "metastore-ms")
			b.ReportMetric(took[1], "cached-ms")
			b.ReportMetric(took[2], "uncached-ms")
			b.ReportMetric(took[0]/took[1], "cached-times-as-fast")
			b.ReportMetric(100*(took[2]/took[0]-1), "uncached-%-added")
			rewritten(b)
		}
		b.Run(call.method+"/parsed", func(b *testing.B) { report(b, client.parsing) })
		b.Run(call.method+"/last-byte", func(b *testing.B) { report(b, client.counting) })
	}
}

// medians are in milliseconds. The order changes with each round, so that no client always follows another.
func medians(b *testing.B, clients []func() error) (middle []float64) {
	samples := make([][]float64, len(clients))
	for round := range warmUp + rounds {
		for turn := range clients {
			i := (round + turn*(1+round/len(clients)%2)) % len(clients)
			began := time.Now()
			err := clients[i]()
			if round >= warmUp {
				samples[i] = append(samples[i], time.Since(began).Seconds()*1000)
			}
			require.NoError(b, err)
		}
	}
	for _, times := range samples {
		slices.Sort(times)
		middle = append(middle, times[len(times)/2])
	}
	return middle
}

// skipped reads a reply to its end and builds nothing, so that little of the time is the client's.
type skipped struct{ thrift.TStruct }

func (skipped) Read(ctx context.Context, in thrift.TProtocol) error {
	return in.Skip(ctx, thrift.STRUCT)
}

type client struct {
	*thrift.TStandardClient
	conn net.Conn
}

// parsing times a call until Apache Thrift has stepped through its reply.
func (c client) parsing(b *testing.B, method string, args wire.Struct) func() error {
	return func() error {
		_, err := c.Call(b.Context(), method, &args, skipped{})
		return err
	}
}

// counting times a call until the last byte of its reply, whose size it learns beforehand.
func (c client) counting(b *testing.B, method string, args wire.Struct) func() error {
	encode := func(kind thrift.TMessageType, body wire.Struct) []byte {
		buffer := thrift.NewTMemoryBuffer()
		out := thrift.NewTBinaryProtocolConf(buffer, nil)
		require.NoError(b, errors.Join(out.WriteMessageBegin(b.Context(), method, kind, 0), body.Write(b.Context(), out)))
		return buffer.Bytes()
	}
	request, reply := encode(thrift.CALL, args), encode(thrift.REPLY, c.call(b, method, args))
	return func() error {
		_, sendErr := c.conn.Write(request)
		_, err := io.ReadFull(c.conn, reply)
		return errors.Join(sendErr, err)
	}
}

func connect(b *testing.B, address string) client {
	var conn net.Conn
	await.That(b, func(c *assert.CollectT) {
		var err error
		conn, err = net.Dial("tcp", address)
		assert.NoError(c, err)
	})
	b.Cleanup(func() { _ = conn.Close() })
	protocol := thrift.NewTBinaryProtocolConf(thrift.NewTBufferedTransport(thrift.NewStreamTransportRW(conn), 64<<10), nil)
	return client{thrift.NewTStandardClient(protocol, protocol), conn}
}

func (c client) call(t require.TestingT, method string, args wire.Struct) (result wire.Struct) {
	_, err := c.Call(context.Background(), method, &args, &result)
	require.NoError(t, err)
	require.True(t, len(result) == 0 || result[0].ID == 0, "%s: %v", method, result)
	return result
}

// fields numbers values from 1.
func fields(values ...any) (s wire.Struct) {
	for i, value := range values {
		s = append(s, wire.Field{ID: int16(i + 1), Value: value})
	}
	return s
}

// createTable makes the synthetic table t, and returns its partitions' names.
func createTable(b *testing.B, metastore client, database, folder string) (names []string) {
	none := wire.MapOf(nil)
	metastore.call(b, "create_database", fields(fields(database, "", folder, none)))
	b.Cleanup(func() { metastore.call(b, "drop_database", fields(database, false, true)) })
	var schema, all []wire.Struct
	for i := range columns {
		schema = append(schema, fields(fmt.Sprint("column_", i), "bigint"))
	}
	storage := func(location string) wire.Struct {
		const parquet = "org.apache.hadoop.hive.ql.io.parquet."
		return fields(wire.ListOf(schema...), location, parquet+"MapredParquetInputFormat", parquet+"MapredParquetOutputFormat",
			false, int32(-1), fields("t", parquet+"serde.ParquetHiveSerDe", none))
	}
	metastore.call(b, "create_table", fields(
		fields("t", database, "bench", int32(0), int32(0), int32(0), storage(folder+"/t"), wire.ListOf(fields("p", "string")), none).With(12, "MANAGED_TABLE")))
	for i := range partitions {
		names = append(names, fmt.Sprint("p=", i))
		all = append(all, fields(wire.ListOf(fmt.Sprint(i)), database, "t", int32(0), int32(0), storage(folder+"/t/"+names[i]), none))
	}
	for few := range slices.Chunk(all, 5) { // each call's event must fit a column of Derby's
		metastore.call(b, "add_partitions", fields(wire.ListOf(few...)))
	}
	return names
}
