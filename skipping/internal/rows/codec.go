package rows

import (
	"encoding/binary"
	"fmt"
	"math"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"
)

const int96Bytes = 12

// Append packs a whole row for a Writer. It refuses a row that does not fit the schema, as those of
// a damaged file may not.
func (s *Shape) Append(packed []byte, row parquet.Row) ([]byte, error) {
	for index := range s.Columns {
		column, count := &s.Columns[index], 0
		for count < len(row) && row[count].Column() == index {
			count++
		}
		if count == 0 || count > 1 && !column.Repeats() {
			return nil, fmt.Errorf("column %s has %d values in one row", column.Name, count)
		}
		if column.Repeats() {
			packed = binary.AppendUvarint(packed, uint64(count))
		}
		for i := range row[:count] {
			value := &row[i]
			repeat, define := value.RepetitionLevel(), value.DefinitionLevel()
			if repeat > column.maxRepeat || (repeat == 0) != (i == 0) || define > column.maxDefine || value.IsNull() != (define < column.maxDefine) {
				return nil, fmt.Errorf("column %s has a value whose levels do not fit the schema", column.Name)
			}
			if column.Repeats() {
				packed = append(packed, byte(repeat))
			}
			if column.maxDefine > 0 {
				packed = append(packed, byte(define))
			}
			if define == column.maxDefine {
				packed = appendValue(packed, column.kind, value)
			}
		}
		row = row[count:]
	}
	return packed, nil
}

func appendValue(packed []byte, kind parquet.Kind, value *parquet.Value) []byte {
	switch kind {
	case parquet.Int32:
		return binary.AppendVarint(packed, int64(value.Int32()))
	case parquet.Int64:
		return binary.AppendVarint(packed, value.Int64())
	case parquet.ByteArray, parquet.FixedLenByteArray:
		return append(binary.AppendUvarint(packed, uint64(len(value.ByteArray()))), value.ByteArray()...)
	}
	return value.AppendBytes(packed)
}

// unpack appends a row's values to those of their columns. Strings go on pointing into packed.
func (s *Shape) unpack(packed []byte, columns [][]parquet.Value) {
	for index := range s.Columns {
		column, count := &s.Columns[index], uint64(1)
		if column.Repeats() {
			var n int
			count, n = binary.Uvarint(packed)
			packed = packed[n:]
		}
		for range count {
			var (
				repeat, define int
				value          parquet.Value
			)
			if column.Repeats() {
				repeat, packed = int(packed[0]), packed[1:]
			}
			if column.maxDefine > 0 {
				define, packed = int(packed[0]), packed[1:]
			}
			if define == column.maxDefine {
				value, packed = cutValue(packed, column.kind)
			}
			columns[index] = append(columns[index], value.Level(repeat, define, index))
		}
	}
}

func cutValue(packed []byte, kind parquet.Kind) (_ parquet.Value, rest []byte) {
	le := binary.LittleEndian
	switch kind {
	case parquet.Boolean:
		return parquet.BooleanValue(packed[0] != 0), packed[1:]
	case parquet.Int32:
		number, n := binary.Varint(packed)
		return parquet.Int32Value(int32(number)), packed[n:]
	case parquet.Int64:
		number, n := binary.Varint(packed)
		return parquet.Int64Value(number), packed[n:]
	case parquet.Int96:
		return parquet.Int96Value(deprecated.Int96{le.Uint32(packed), le.Uint32(packed[4:]), le.Uint32(packed[8:])}), packed[int96Bytes:]
	case parquet.Float:
		return parquet.FloatValue(math.Float32frombits(le.Uint32(packed))), packed[4:]
	case parquet.Double:
		return parquet.DoubleValue(math.Float64frombits(le.Uint64(packed))), packed[8:]
	}
	length, n := binary.Uvarint(packed)
	text, rest := packed[n:][:length], packed[n:][length:]
	if kind == parquet.FixedLenByteArray {
		return parquet.FixedLenByteArrayValue(text), rest
	}
	return parquet.ByteArrayValue(text), rest
}
