package wire_test

import (
	"bytes"
	"context"
	"strings"
	"testing"

	"github.com/apache/thrift/lib/go/thrift"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/metastore/wire"
)

var everyType = wire.Struct{
	{ID: 1, Value: true}, {ID: 2, Value: int8(-2)}, {ID: 3, Value: int16(3)}, {ID: 4, Value: int32(4)}, {ID: 5, Value: int64(5)},
	{ID: 6, Value: 6.5}, {ID: 7, Value: "\xff\x00binary"}, {ID: 8, Value: thrift.Tuuid{8}}, {ID: 9, Value: wire.Struct{}},
	{ID: 10, Value: wire.List{IsSet: true, Type: thrift.I32}},
	{ID: 999, Value: wire.Map{KeyType: thrift.LIST, ValueType: thrift.STRING, Keys: []any{wire.ListOf("a")}, Values: []any{"b"}}},
}

func encode(t testing.TB, s wire.Struct) []byte {
	data, err := thrift.NewTSerializer().Write(context.Background(), &s)
	require.NoError(t, err)
	return data
}

func decode(data []byte) (s wire.Struct, err error) {
	return s, thrift.NewTDeserializer().Read(context.Background(), &s, data)
}

func TestEveryTypeSurvivesARoundTrip(t *testing.T) {
	got, err := decode(encode(t, everyType))
	require.NoError(t, err)
	assert.Equal(t, everyType, got)
}

func TestDeepNestingIsRefused(t *testing.T) {
	_, err := decode(bytes.Repeat([]byte{byte(thrift.STRUCT), 0, 1}, 100_000))
	require.ErrorContains(t, err, "nested too deeply")
	_, err = wire.ParseJSON(strings.Repeat(`{"1":{"rec":`, 100_000))
	require.ErrorContains(t, err, "nested too deeply")
}

func FuzzBinary(f *testing.F) {
	f.Add(encode(f, everyType))
	f.Fuzz(func(t *testing.T, data []byte) {
		if s, err := decode(data); err == nil {
			again, err := decode(encode(t, s))
			require.NoError(t, err)
			require.Equal(t, encode(t, s), encode(t, again))
		}
	})
}
