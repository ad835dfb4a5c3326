package rows

import (
	"bytes"
	"cmp"
	"math/big"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

// keepsOrder also follows the lesser key with high bytes, as a second column's key might.
func keepsOrder[T any](t *testing.T, order Order, values *rapid.Generator[T], value func(T) parquet.Value, compare func(a, b T) int) {
	rapid.Check(t, func(t *rapid.T) {
		a, b := values.Draw(t, "a"), values.Draw(t, "b")
		keyA, keyB := order.AppendKey(nil, value(a)), order.AppendKey(nil, value(b))
		require.Equal(t, compare(a, b), bytes.Compare(keyA, keyB))
		require.Equal(t, compare(a, b) < 0, bytes.Compare(append(keyA, 0xFF), keyB) < 0)
		require.Negative(t, bytes.Compare(order.AppendKey(nil, parquet.NullValue()), keyA))
	})
}

func TestKeysCompareAsTheirValuesDo(t *testing.T) {
	awkward := rapid.SliceOfN(rapid.SampledFrom([]byte{0, 1, 0x7F, 0x80, 0xFF}), 1, 4)
	decimal := func(digits []byte) *big.Int {
		number := new(big.Int).SetBytes(digits)
		return number.Sub(number, new(big.Int).Lsh(big.NewInt(int64(digits[0]>>7)), uint(8*len(digits))))
	}
	keepsOrder(t, signed, rapid.Int32(), parquet.Int32Value, cmp.Compare)
	keepsOrder(t, signed, rapid.Int64(), parquet.Int64Value, cmp.Compare)
	keepsOrder(t, unsigned, rapid.Uint32(), func(n uint32) parquet.Value { return parquet.Int32Value(int32(n)) }, cmp.Compare)
	keepsOrder(t, floating, rapid.Float32().Filter(func(f float32) bool { return f != 0 }), parquet.FloatValue, cmp.Compare)
	keepsOrder(t, bytewise, awkward, parquet.ByteArrayValue, bytes.Compare)
	keepsOrder(t, twosComplement, awkward, parquet.ByteArrayValue, func(a, b []byte) int { return decimal(a).Cmp(decimal(b)) })
	const day = 86400e9
	keepsOrder(t, julian, rapid.Int64Range(0, 3*day), func(n int64) parquet.Value {
		return parquet.Int96Value(deprecated.Int96{uint32(n % day), uint32(n % day >> 32), uint32(n / day)})
	}, cmp.Compare)
}
