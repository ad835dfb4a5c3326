package rows

import (
	"encoding/binary"
	"math"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"
)

// Order is how a column's values compare.
type Order int

const (
	// Unordered is for intervals, geometries and whatever else has no order that we know.
	Unordered Order = iota
	signed
	unsigned
	floating
	bytewise
	// twosComplement is for decimals that are kept in bytes.
	twosComplement
	// julian is for INT96 timestamps.
	julian
)

func orderOf(element *format.SchemaElement) Order {
	switch logical := element.LogicalType.Value.(type) {
	case *format.IntType:
		if !logical.IsSigned {
			return unsigned
		}
	case *format.NullType, *format.Float16Type, *format.GeometryType, *format.GeographyType:
		return Unordered
	}
	_, isDecimal := element.LogicalType.Value.(*format.DecimalType)
	if element.ConvertedType.Valid {
		switch element.ConvertedType.V {
		case deprecated.Uint8, deprecated.Uint16, deprecated.Uint32, deprecated.Uint64:
			return unsigned
		case deprecated.Interval:
			return Unordered
		case deprecated.Decimal:
			isDecimal = true
		}
	}
	switch element.Type.V {
	case format.Boolean, format.Int32, format.Int64:
		return signed
	case format.Float, format.Double:
		return floating
	case format.Int96:
		return julian
	}
	if isDecimal {
		return twosComplement
	}
	return bytewise
}

const (
	signBit = 1 << 63
	// KeyBytes is how much of a string counts in its key.
	KeyBytes = 256
)

// AppendKey appends bytes that compare as the values do. A null comes first, and NaN last.
// No key begins with another, so keys may be joined.
func (o Order) AppendKey(key []byte, value parquet.Value) []byte {
	if value.IsNull() {
		return append(key, 0)
	}
	key = append(key, 1)
	switch o {
	case signed:
		number := value.Int64()
		if value.Kind() == parquet.Int32 {
			number = int64(value.Int32())
		}
		return binary.BigEndian.AppendUint64(key, uint64(number)^signBit)
	case unsigned:
		if value.Kind() == parquet.Int32 {
			return binary.BigEndian.AppendUint64(key, uint64(value.Uint32()))
		}
		return binary.BigEndian.AppendUint64(key, value.Uint64())
	case floating:
		return binary.BigEndian.AppendUint64(key, floatKey(floatOf(value)))
	case julian:
		parts := value.Int96()
		key = binary.BigEndian.AppendUint32(key, parts[2]^1<<31)
		return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(key, parts[1]), parts[0])
	case twosComplement:
		return appendDecimalKey(key, value.ByteArray())
	}
	text := value.ByteArray()
	for _, b := range text[:min(len(text), KeyBytes)] {
		if key = append(key, b); b == 0 {
			key = append(key, 1)
		}
	}
	return append(key, 0, 0)
}

func floatOf(value parquet.Value) float64 {
	if value.Kind() == parquet.Float {
		return float64(value.Float())
	}
	return value.Double()
}

func floatKey(number float64) uint64 {
	switch bits := math.Float64bits(number); {
	case math.IsNaN(number):
		return math.MaxUint64
	case bits&signBit != 0:
		return ^bits
	default:
		return bits | signBit
	}
}

// appendDecimalKey puts the sign and the count of digits first, since the lengths may differ.
func appendDecimalKey(key, digits []byte) []byte {
	var padding byte
	if len(digits) > 0 && digits[0] >= 0x80 {
		padding = 0xFF
	}
	for len(digits) > 0 && digits[0] == padding {
		digits = digits[1:]
	}
	magnitude := uint32(1<<31 + len(digits))
	if padding != 0 {
		magnitude = ^magnitude
	}
	return append(binary.BigEndian.AppendUint32(key, magnitude), digits...)
}
