//go:build e2e

package lab_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/apache/thrift/lib/go/thrift"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/lab"
)

func TestMetastoreLogsChanges(t *testing.T) {
	before := callMetastore(t, "get_current_notificationEventId", fields{})
	table := uniqueName()
	lab.Query(t, "CREATE TABLE "+table+" WITH (partitioned_by = ARRAY['k']) AS SELECT 7 AS n, 'a' AS k")
	lab.Query(t, "DROP TABLE "+table)

	// The ids are those of NotificationEventRequest, its response and NotificationEvent.
	const lastEvent, events, eventType, tableName = 1, 1, 3, 5
	log := callMetastore(t, "get_next_notification", fields{1: fields{lastEvent: before[1]}})
	var logged []any
	for _, item := range log[events].([]any) {
		if event := item.(fields); event[tableName] == table {
			logged = append(logged, event[eventType])
		}
	}
	require.Subset(t, logged, []any{"CREATE_TABLE", "ADD_PARTITION", "DROP_TABLE"})
}

// callMetastore uses none of our metastore client, so that the lab is checked apart from it.
func callMetastore(t *testing.T, method string, arguments fields) fields {
	socket := thrift.NewTSocketConf(strings.TrimPrefix(lab.Setting(t, "METASTORE"), "thrift://"), nil)
	require.NoError(t, socket.Open())
	defer func() { require.NoError(t, socket.Close()) }()
	protocol, result := thrift.NewTBinaryProtocolConf(socket, nil), fields{}
	_, err := thrift.NewTStandardClient(protocol, protocol).Call(t.Context(), method, arguments, result)
	require.NoError(t, err)
	return result[0].(fields)
}

// fields is a Thrift struct by field id, with the few types that these calls use.
type fields map[int16]any

func (f fields) Write(ctx context.Context, out thrift.TProtocol) (err error) {
	for id, value := range f {
		if number, ok := value.(int64); ok {
			err = errors.Join(err, out.WriteFieldBegin(ctx, "", thrift.I64, id), out.WriteI64(ctx, number))
		} else {
			err = errors.Join(err, out.WriteFieldBegin(ctx, "", thrift.STRUCT, id), value.(fields).Write(ctx, out))
		}
	}
	return errors.Join(err, out.WriteFieldStop(ctx))
}

func (f fields) Read(ctx context.Context, in thrift.TProtocol) error {
	for {
		_, kind, id, err := in.ReadFieldBegin(ctx)
		if err != nil || kind == thrift.STOP {
			return err
		}
		if f[id], err = readValue(ctx, in, kind); err != nil {
			return err
		}
	}
}

func readValue(ctx context.Context, in thrift.TProtocol, kind thrift.TType) (any, error) {
	switch kind {
	case thrift.I64:
		return in.ReadI64(ctx)
	case thrift.STRING:
		return in.ReadString(ctx)
	case thrift.STRUCT:
		nested := fields{}
		return nested, nested.Read(ctx, in)
	case thrift.LIST:
		itemKind, size, err := in.ReadListBegin(ctx)
		items := make([]any, size)
		for i := 0; i < size && err == nil; i++ {
			items[i], err = readValue(ctx, in, itemKind)
		}
		return items, err
	default:
		return nil, in.Skip(ctx, kind)
	}
}
