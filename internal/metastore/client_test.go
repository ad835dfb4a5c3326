package metastore

import (
	"context"
	"net"
	"testing"
	"time"

	"github.com/apache/thrift/lib/go/thrift"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/time/rate"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/metastore/wire"
)

// scripted answers Thrift calls as no real metastore can be made to. It hangs up on a nil reply.
func scripted(t *testing.T, answer func(name string, args wire.Struct) wire.Struct) Catalog {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	serve := func(socket net.Conn) {
		defer func() { _ = socket.Close() }()
		ctx, protocol := context.Background(), thrift.NewTBinaryProtocolConf(thrift.NewStreamTransportRW(socket), nil)
		for {
			var args wire.Struct
			name, _, sequence, err := protocol.ReadMessageBegin(ctx)
			if err != nil || args.Read(ctx, protocol) != nil {
				return
			}
			reply := wire.Struct{}
			if name != "getStatus" {
				reply = answer(name, args)
			}
			if reply == nil || protocol.WriteMessageBegin(ctx, name, thrift.REPLY, sequence) != nil || reply.Write(ctx, protocol) != nil || protocol.Flush(ctx) != nil {
				return
			}
		}
	}
	go func() {
		for socket, err := listener.Accept(); err == nil; socket, err = listener.Accept() {
			go serve(socket)
		}
	}()
	catalog, err := Open("thrift://"+listener.Addr().String(), nil, Options{})
	require.NoError(t, err)
	t.Cleanup(func() { _, _ = catalog.Close(), listener.Close() })
	return catalog
}

var (
	wholeTable   = lake.NewTable("d", "t").Partition(lake.Unpartitioned)
	vendorFields = wire.Struct{{ID: 25, Value: int64(7)}, {ID: 900, Value: wire.ListOf("\xff\x00")}}
)

func tableReply(parameters map[string]string) wire.Struct {
	storage := append(wire.Struct{{ID: storageLocation, Value: "s3a://lake/t"}}, vendorFields...)
	table := append(wire.Struct{{ID: tableStorage, Value: storage}, {ID: tableParameters, Value: wire.MapOf(parameters)}}, vendorFields...)
	return wire.Struct{{ID: resultValue, Value: wire.Struct{{ID: getTableResultTable, Value: table}}}}
}

func tagForBI(tags lake.Tags) { tags["bi"] = expiry }

func TestUnknownFieldsAreSentBackAndAWriteOnlyOnce(t *testing.T) {
	written := make(chan wire.Struct, 10)
	catalog := scripted(t, func(name string, args wire.Struct) wire.Struct {
		if name == getTable.name {
			return tableReply(nil)
		}
		written <- wire.Get[wire.Struct](args, 3)
		return nil
	})
	_, err := catalog.EditTags(t.Context(), wholeTable, tagForBI)
	require.ErrorContains(t, err, "metastore thrift://127.0.0.1:")
	require.Len(t, written, 1)
	table := <-written
	assert.Subset(t, table, vendorFields)
	assert.Equal(t, append(wire.Struct{{ID: storageLocation, Value: "s3a://lake/t"}}, vendorFields...), wire.Get[wire.Struct](table, tableStorage))
}

func TestOnlyWritesUseUpTheRate(t *testing.T) {
	catalog := scripted(t, func(name string, _ wire.Struct) wire.Struct {
		return map[string]wire.Struct{getTable.name: tableReply(nil), alterTable.name: {}}[name]
	}).(hive)
	catalog.writes = rate.NewLimiter(rate.Every(time.Hour), 3)
	for _, edit := range []func(lake.Tags){tagForBI, func(lake.Tags) {}, tagForBI} {
		_, err := catalog.EditTags(t.Context(), wholeTable, edit)
		require.NoError(t, err)
	}
	assert.InDelta(t, 1, catalog.writes.Tokens(), 0.5)
}

func TestTransactionalTablesAreNotWritten(t *testing.T) {
	catalog := scripted(t, func(name string, _ wire.Struct) wire.Struct {
		assert.Equal(t, getTable.name, name)
		return tableReply(map[string]string{"transactional": "TRUE"})
	})
	partition, err := catalog.EditTags(t.Context(), wholeTable, tagForBI)
	require.NoError(t, err)
	assert.Equal(t, Transactional, partition.Format)
}

func TestAFailureIsNeverAbsence(t *testing.T) {
	refusing := scripted(t, func(string, wire.Struct) wire.Struct {
		return wire.Struct{{ID: 1, Value: wire.Struct{{ID: exceptionMessage, Value: "no connection to the database\n\tat stack"}}}}
	})
	_, err := refusing.EditTags(t.Context(), wholeTable, tagForBI)
	require.ErrorIs(t, err, ErrRefused)
	assert.Regexp(t, `get_table_req refused: no connection to the database$`, err.Error())

	ctx, giveUp := context.WithCancel(t.Context())
	hanging := scripted(t, func(string, wire.Struct) wire.Struct {
		giveUp()
		<-t.Context().Done()
		return nil
	})
	_, err = hanging.Partitions(ctx, wholeTable.Table, []string{lake.Unpartitioned})
	require.ErrorContains(t, err, "no answer")
}

func TestWrongAddresses(t *testing.T) {
	for _, address := range []string{"", "metastore:9083", "thrift://metastore", "thrift://a:1,b", "thrift://a:port", "thrift://a:99999", "file://relative", "s3://lake"} {
		_, err := Open(address, nil, Options{})
		assert.Error(t, err, address)
	}
}
