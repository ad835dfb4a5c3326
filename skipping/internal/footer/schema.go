package footer

import (
	"encoding/binary"
	"math"
	"math/big"
	"time"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"github.com/thermocline/thermocline/internal/columns"
	"github.com/thermocline/thermocline/skipping/internal/predicate"
)

const (
	maxNesting = 100
	maxScale   = 76
)

// Column is a field of the file.
type Column struct {
	// Name is as a predicate spells it. Two columns can share one.
	Name string
	// Spelling is the name in the file's own letter case.
	Spelling string
	Type     predicate.Type
	// Stats cover the whole file, and lack Holds.
	Stats     predicate.Stats
	HasFilter bool

	// leaf counts the columns that store values, and is negative for the others.
	leaf     int
	physical format.Type
	width    int
	// unit is a time's, in nanoseconds.
	unit       int64
	isUnsigned bool
	isRequired bool
	// hasVagueZone is set for a time that some engines take for an instant, and some for a clock's reading.
	hasVagueZone bool
	parts        []part
}

// part is a column in one row group.
type part struct {
	predicate.Stats
	filterOffset int64
}

type leaf struct {
	name     string
	physical format.Type
}

type schema struct {
	columns []Column
	leaves  []leaf
	// rest has the elements that are yet to be read, in depth-first order.
	rest []format.SchemaElement
}

// parent is what the fields of a group inherit.
type parent struct {
	prefix                 string
	depth                  int
	isRequired, isUnlisted bool
}

func readSchema(elements []format.SchemaElement) (*schema, error) {
	if len(elements) == 0 {
		return nil, columns.Damaged("it has no schema")
	}
	s := &schema{rest: elements[1:]}
	return s, s.readFields(elements[0].NumChildren.V, parent{isRequired: true})
}

func (s *schema) readFields(count int32, of parent) error {
	for range count {
		if len(s.rest) == 0 || of.depth > maxNesting {
			return columns.Damaged("its schema is not whole")
		}
		field := s.rest[0]
		s.rest = s.rest[1:]
		isRepeated, isGroup := field.RepetitionType.V == format.Repeated, field.NumChildren.V > 0 || !field.Type.Valid
		column := Column{leaf: -1, isRequired: of.isRequired && field.RepetitionType.Valid && field.RepetitionType.V == format.Required}
		if !isGroup {
			if !isRepeated {
				column.leaf, column.physical, column.width = len(s.leaves), field.Type.V, int(field.TypeLength.V)
				column.setType(field)
			}
			s.leaves = append(s.leaves, leaf{field.Name, field.Type.V})
		}
		if !of.isUnlisted {
			column.Name, column.Spelling = predicate.Fold(of.prefix+field.Name), of.prefix+field.Name
			s.columns = append(s.columns, column)
		}
		isStruct := !isRepeated && !field.ConvertedType.Valid && field.LogicalType.Value == nil
		inner := parent{prefix: column.Spelling + ".", depth: of.depth + 1, isRequired: column.isRequired, isUnlisted: of.isUnlisted || !isStruct}
		if err := s.readFields(field.NumChildren.V, inner); err != nil {
			return err
		}
	}
	return nil
}

// logicalType spells the annotation of an older writer as a newer one would.
func logicalType(field format.SchemaElement) format.LogicalTypeValue {
	if field.LogicalType.Value != nil || !field.ConvertedType.Valid {
		return field.LogicalType.Value
	}
	switch field.ConvertedType.V {
	case deprecated.UTF8, deprecated.Enum:
		return &format.StringType{}
	case deprecated.Decimal:
		return &format.DecimalType{Scale: field.Scale.V}
	case deprecated.Date:
		return &format.DateType{}
	case deprecated.TimestampMillis:
		return &format.TimestampType{IsAdjustedToUTC: true, Unit: format.TimeUnit{Value: &format.MilliSeconds{}}}
	case deprecated.TimestampMicros:
		return &format.TimestampType{IsAdjustedToUTC: true, Unit: format.TimeUnit{Value: &format.MicroSeconds{}}}
	case deprecated.Int8, deprecated.Int16, deprecated.Int32, deprecated.Int64:
		return &format.IntType{IsSigned: true}
	case deprecated.Uint8, deprecated.Uint16, deprecated.Uint32, deprecated.Uint64:
		return &format.IntType{}
	}
	return &format.NullType{}
}

var plainKinds = map[format.Type]predicate.Kind{
	format.Boolean: predicate.Boolean, format.Int32: predicate.Integer, format.Int64: predicate.Integer, format.Int96: predicate.Instant,
	format.Float: predicate.Float32, format.Double: predicate.Float64, format.ByteArray: predicate.String,
}

func (c *Column) isBinary() bool {
	return c.physical == format.ByteArray || c.physical == format.FixedLenByteArray
}

// Unit is the step of a time that is stored as a count, and else zero.
func (c *Column) Unit() time.Duration { return time.Duration(c.unit) }

// setType leaves opaque whatever it does not know, and an annotation that does not fit the storage.
func (c *Column) setType(field format.SchemaElement) {
	isInteger := c.physical == format.Int32 || c.physical == format.Int64
	switch logical := logicalType(field).(type) {
	case nil:
		c.Type.Kind = plainKinds[c.physical]
	case *format.StringType, *format.EnumType:
		if c.physical == format.ByteArray {
			c.Type.Kind = predicate.String
		}
	case *format.IntType:
		if isInteger {
			c.Type.Kind, c.isUnsigned = predicate.Integer, !logical.IsSigned
		}
	case *format.DecimalType:
		if (isInteger || c.isBinary()) && logical.Scale >= 0 && logical.Scale <= maxScale {
			c.Type = predicate.Type{Kind: predicate.Decimal, Scale: uint8(logical.Scale)}
		}
	case *format.DateType:
		if c.physical == format.Int32 {
			c.Type.Kind = predicate.Date
		}
	case *format.TimestampType:
		if c.physical == format.Int64 && logical.Unit.Value != nil {
			c.Type.Kind, c.unit, c.hasVagueZone = predicate.Timestamp, int64(logical.Unit.Value.Duration()), field.LogicalType.Value == nil
			if logical.IsAdjustedToUTC {
				c.Type.Kind = predicate.Instant
			}
		}
	}
}

// julianEpoch is the Julian day of 1970-01-01.
const julianEpoch = 2440588

var plainWidths = map[format.Type]int{format.Boolean: 1, format.Int32: 4, format.Int64: 8, format.Int96: 12, format.Float: 4, format.Double: 8}

// Value reads a value in Parquet's plain encoding, without a length before it.
func (c *Column) Value(plain []byte) (_ predicate.Value, ok bool) {
	switch {
	case c.Type.Kind == predicate.Opaque:
		return "", false
	case c.Type.Kind == predicate.String:
		return predicate.Value(plain), true
	case c.isBinary():
		return predicate.BigInt(predicate.TwosComplement(plain)), len(plain) > 0 && (c.physical == format.ByteArray || len(plain) == c.width)
	case len(plain) != plainWidths[c.physical]:
		return "", false
	}
	var signed int64
	var unsigned uint64
	switch len(plain) {
	case 1:
		return predicate.Int(int64(plain[0] & 1)), true
	case 4:
		unsigned = uint64(binary.LittleEndian.Uint32(plain))
		signed = int64(int32(unsigned))
	default:
		unsigned = binary.LittleEndian.Uint64(plain)
		signed = int64(unsigned)
	}
	switch {
	case c.physical == format.Float:
		return predicate.Float(float64(math.Float32frombits(uint32(unsigned)))), true
	case c.physical == format.Double:
		return predicate.Float(math.Float64frombits(unsigned)), true
	case c.physical == format.Int96:
		midnight := predicate.Time(int64(binary.LittleEndian.Uint32(plain[8:]))-julianEpoch, int64(24*time.Hour))
		return shifted(midnight, time.Duration(signed)), true
	case c.unit > 0:
		return predicate.Time(signed, c.unit), true
	case c.isUnsigned:
		return predicate.BigInt(new(big.Int).SetUint64(unsigned)), true
	}
	return predicate.Int(signed), true
}

func shifted(at predicate.Value, by time.Duration) predicate.Value {
	return predicate.BigInt(new(big.Int).Add(at.BigInt(), big.NewInt(int64(by))))
}
