package message_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"net"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/apache/thrift/lib/go/thrift"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/metastore/wire"
	"github.com/thermocline/thermocline/metaproxy/internal/message"
	"github.com/thermocline/thermocline/metaproxy/internal/methods"
	"github.com/thermocline/thermocline/metaproxy/internal/mounts"
)

type source struct {
	net.Conn
	from io.Reader
}

func (s source) Read(p []byte) (int, error) { return s.from.Read(p) }
func (s source) Close() error               { return nil }

func streamOf(data []byte, limits message.Limits) *message.Stream {
	return message.NewStream(source{from: iotest.HalfReader(bytes.NewReader(data))}, limits)
}

// FuzzMessage wants every reader to agree with Apache Thrift's, and all that uses a message to hold up.
func FuzzMessage(f *testing.F) {
	object := wire.Struct{
		{ID: 1, Value: wire.ListOf("v")}, {ID: 2, Value: "db"}, {ID: 3, Value: "t"}, {ID: 4, Value: true},
		{ID: 6, Value: wire.Struct{{ID: 2, Value: "s3://hot/t"}}}, {ID: 7, Value: wire.MapOf(map[string]string{"cache_tag": "bi"})},
	}
	f.Add(methods.Encode(thrift.REPLY, "get_partitions", wire.Struct{{ID: 0, Value: wire.ListOf(object, object)}}).Bytes)
	f.Add(methods.Encode(thrift.REPLY, "get_table", wire.Struct{{ID: 0, Value: object}}).Bytes)
	f.Add(methods.Encode(thrift.CALL, "add_partition", wire.Struct{{ID: 1, Value: object}}).Bytes)
	f.Add(methods.GetTable("hive", lake.NewTable("db", "t")).Bytes)
	table := mounts.Table{{Address: "s3://hot", Origin: "hdfs://nn/w"}}
	f.Fuzz(func(t *testing.T, data []byte) {
		limits := message.NewLimits(len(data) + 4)
		framed := streamOf(append(binary.BigEndian.AppendUint32(nil, uint32(len(data))), data...), limits)
		framed.Framed = true
		_, framedErr := framed.Receive()
		m, err := streamOf(data, limits).Receive()
		require.Equal(t, err == nil && len(m.Bytes) == len(data), framedErr == nil)
		if err != nil {
			return
		}
		require.Equal(t, data[:len(m.Bytes)], m.Bytes)
		parts := []byte{}
		again, err := streamOf(data, limits).ReceiveItems(func(arrival message.Arrival) {
			parts = append(parts, arrival.Head.After(len(parts), nil).Bytes...)
			require.True(t, bytes.HasSuffix(parts, arrival.Item.Bytes()))
		})
		require.NoError(t, err)
		require.Equal(t, m.Bytes, append(parts, again.After(len(parts), nil).Bytes...))
		rest := &thrift.TMemoryBuffer{Buffer: bytes.NewBuffer(m.BodyBytes())}
		require.NoError(t, thrift.Skip(context.Background(), thrift.NewTBinaryProtocolConf(rest, nil), thrift.STRUCT, 100))
		require.Zero(t, rest.Len())

		method := methods.Lookup(m.Name)
		method.Tables(m)
		method.Cacheable(m)
		method.Objects(m)
		edits, err := table.TurnBack(m)
		if err != nil {
			return
		}
		edited, err := message.Parse(m.Edited(7, edits).Bytes)
		require.NoError(t, err)
		left, err := table.TurnBack(edited)
		require.NoError(t, err)
		require.Empty(t, left)
	})
}

func TestLargeMessagesShareBoundedRoom(t *testing.T) {
	limits := message.NewLimits(1 << 20)
	large := methods.Encode(thrift.CALL, "m", wire.Struct{{ID: 1, Value: strings.Repeat("x", 900<<10)}}).Bytes
	var holder *message.Stream
	for range 8 {
		holder = streamOf(large, limits)
		_, err := holder.Receive()
		require.NoError(t, err)
	}
	_, err := streamOf(large, limits).Receive()
	assert.ErrorIs(t, err, message.ErrLimit)
	holder.Discard()
	_, err = streamOf(large, limits).Receive()
	assert.NoError(t, err)
}
