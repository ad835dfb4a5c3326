package predicate

import (
	"encoding/binary"
	"math"
	"math/big"
)

// Kind is what a column's values mean.
type Kind uint8

// The kinds. An Integer has any width and sign. A Timestamp is a reading of a clock, and an Instant a point in time.
const (
	// Opaque values have no order that is known here. Only their nulls are.
	Opaque Kind = iota
	Boolean
	Integer
	Decimal
	Float32
	Float64
	String
	Date
	Timestamp
	Instant
)

func (k Kind) String() string {
	return [...]string{"opaque", "boolean", "integer", "decimal", "real", "double", "string", "date", "timestamp", "instant"}[k]
}

func (k Kind) isFloat() bool { return k == Float32 || k == Float64 }

// Type is a column's type.
type Type struct {
	Kind Kind
	// Scale is a Decimal's number of digits after the point.
	Scale uint8
}

// Value is spelled so that values of one Type sort as their bytes do. A String is its own bytes, and
// a float comes from Float. The others come from Int: a Boolean is 0 or 1, a Decimal is unscaled,
// a Date counts days since 1970, and a Timestamp or an Instant nanoseconds.
type Value string

// maxIntBytes keeps an integer's length within its first byte.
const maxIntBytes = 126

// Int spells an integer.
func Int(n int64) Value { return BigInt(big.NewInt(n)) }

// BigInt spells an integer. Those of more than 1,000 bits become the least or the greatest value.
func BigInt(n *big.Int) Value {
	digits := n.Bytes()
	switch isNegative := n.Sign() < 0; {
	case len(digits) > maxIntBytes && isNegative:
		return "\x00"
	case len(digits) > maxIntBytes:
		return "\xff"
	case isNegative:
		return Value(append([]byte{0x80 - byte(len(digits))}, invert(digits)...))
	}
	return Value(append([]byte{0x80 + byte(len(digits))}, digits...))
}

// BigInt is the inverse of the function.
func (v Value) BigInt() *big.Int {
	if v[0] >= 0x80 {
		return new(big.Int).SetBytes([]byte(v[1:]))
	}
	n := new(big.Int).SetBytes(invert([]byte(v[1:])))
	return n.Neg(n)
}

func invert(digits []byte) []byte {
	for i := range digits {
		digits[i] = ^digits[i]
	}
	return digits
}

// TwosComplement reads a big-endian integer, as Parquet and Avro store a decimal.
func TwosComplement(digits []byte) *big.Int {
	n := new(big.Int).SetBytes(digits)
	if len(digits) > 0 && digits[0] >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(digits))))
	}
	return n
}

// Time spells a Timestamp or an Instant that is counted in units of some nanoseconds.
func Time(count, unit int64) Value {
	return BigInt(new(big.Int).Mul(big.NewInt(count), big.NewInt(unit)))
}

// Float spells a number of either width. The two zeros are one value, and NaN is the greatest.
func Float(f float64) Value {
	bits := math.Float64bits(f)
	switch {
	case math.IsNaN(f):
		bits = math.MaxUint64
	case f >= 0:
		bits |= 1 << 63
	default:
		bits = ^bits
	}
	return Value(binary.BigEndian.AppendUint64(nil, bits))
}

// Float is the inverse of the function.
func (v Value) Float() float64 {
	bits := binary.BigEndian.Uint64([]byte(v))
	if bits>>63 == 1 {
		return math.Float64frombits(bits &^ (1 << 63))
	}
	return math.Float64frombits(^bits)
}

// Stats is what is known of one column in one file. The zero value knows nothing, and so rules nothing out.
type Stats struct {
	Type Type
	// Bounded means that every value but NaN lies from Min to Max. Neither need be a value of the file.
	Bounded  bool
	Min, Max Value
	// NoValues means that every row is null. NoNaN matters only to floats.
	NoNulls, NoValues, NoNaN bool
	// Holds, if set, asks a bloom filter. It is false only for a value that the file lacks.
	Holds func(Value) bool
	// Folder, if set, takes the place of all the above.
	Folder *Folder
}

// MayHideNaN reports whether the column may hold a value that its bounds do not cover.
func (s *Stats) MayHideNaN() bool { return s.Type.Kind.isFloat() && !s.NoNaN && !s.NoValues }

// Exactly returns the Stats of a column that has one value.
func Exactly(t Type, v Value) Stats {
	isNaN := t.Kind.isFloat() && math.IsNaN(v.Float())
	return Stats{Type: t, Bounded: true, Min: v, Max: v, NoNulls: true, NoNaN: !isNaN}
}

// Union describes the rows of both, which are of one Type. It has no bloom filter.
func (s Stats) Union(other Stats) Stats {
	both := Stats{
		Type: s.Type, NoNulls: s.NoNulls && other.NoNulls, NoValues: s.NoValues && other.NoValues,
		NoNaN: (s.NoNaN || s.NoValues) && (other.NoNaN || other.NoValues),
	}
	switch {
	case s.NoValues:
		both.Bounded, both.Min, both.Max = other.Bounded, other.Min, other.Max
	case other.NoValues:
		both.Bounded, both.Min, both.Max = s.Bounded, s.Min, s.Max
	case s.Bounded && other.Bounded:
		both.Bounded, both.Min, both.Max = true, min(s.Min, other.Min), max(s.Max, other.Max)
	}
	return both
}
