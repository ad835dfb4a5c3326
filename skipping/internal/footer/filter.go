package footer

import (
	"encoding/binary"
	"io"
	"math"
	"math/big"
	"slices"

	"github.com/parquet-go/parquet-go/bloom"
	"github.com/parquet-go/parquet-go/format"

	"github.com/thermocline/thermocline/internal/columns"
	"github.com/thermocline/thermocline/skipping/internal/predicate"
)

const maxFilterHeader = 64

// Filter asks the bloom filters of one column. It reads a row group's only when a value lies within that
// group's bounds. It is not safe for concurrent use.
type Filter struct {
	footer *Footer
	column *Column
	// bits has the filters that were looked for, by their offsets. One of an unknown kind is nil.
	bits map[int64]*io.SectionReader
}

// Filter returns that of one of the footer's columns. It reads from the file that Read was given.
func (f *Footer) Filter(column *Column) *Filter {
	return &Filter{footer: f, column: column, bits: map[int64]*io.SectionReader{}}
}

// Holds is false only for a value that the column lacks.
func (f *Filter) Holds(value predicate.Value) (bool, error) {
	spellings := f.column.plain(value)
	for _, part := range f.column.parts {
		if part.NoValues || part.Bounded && (value < part.Min || value > part.Max) {
			continue
		}
		bits, err := f.open(part.filterOffset)
		if bits == nil || spellings == nil {
			return true, err
		}
		for _, plain := range spellings {
			if found, err := bloom.CheckSplitBlock(bits, bits.Size(), bloom.XXH64{}.Sum64(plain)); found || err != nil {
				return true, err
			}
		}
	}
	return false, nil
}

func (f *Filter) open(offset int64) (*io.SectionReader, error) {
	if bits, known := f.bits[offset]; known || offset <= 0 {
		return bits, nil
	}
	encoded, err := columns.ReadRange(f.footer.file, offset, min(maxFilterHeader, f.footer.start-offset))
	if err != nil {
		return nil, err
	}
	var header filterHeader
	length, err := columns.DecodeThrift(encoded, &header)
	start, size := offset+int64(length), int64(header.Bytes)
	switch {
	case err != nil, size <= 0, size > f.footer.start-start:
		return nil, columns.Damaged("the bloom filter of the column %.100q cannot be decoded", f.column.Name)
	case size%bloom.BlockSize == 0 && header.Algorithm.Member.Valid && header.Hash.Member.Valid && header.Compression.Member.Valid:
		f.bits[offset] = io.NewSectionReader(f.footer.file, start, size)
	default:
		f.bits[offset] = nil
	}
	return f.bits[offset], nil
}

// plain returns each spelling that a writer may have hashed for a value, or nil if they are not known.
func (c *Column) plain(value predicate.Value) [][]byte {
	switch kind := c.Type.Kind; {
	case kind == predicate.String:
		return [][]byte{[]byte(value)}
	case kind == predicate.Float32, kind == predicate.Float64:
		spell := func(f float64) []byte {
			if kind == predicate.Float32 {
				return binary.LittleEndian.AppendUint32(nil, math.Float32bits(float32(f)))
			}
			return binary.LittleEndian.AppendUint64(nil, math.Float64bits(f))
		}
		if value.Float() == 0 {
			return [][]byte{spell(0), spell(math.Copysign(0, -1))}
		}
		return [][]byte{spell(value.Float())}
	case kind != predicate.Integer && kind != predicate.Decimal && kind != predicate.Date, c.physical == format.ByteArray:
	case c.physical != format.FixedLenByteArray:
		plain := lowBytes(value.BigInt(), plainWidths[c.physical])
		slices.Reverse(plain)
		return [][]byte{plain}
	case c.width > 0 && c.width <= maxScale:
		return [][]byte{lowBytes(value.BigInt(), c.width)}
	}
	return nil
}

// lowBytes spells an integer in two's complement, big-endian.
func lowBytes(n *big.Int, width int) []byte {
	return n.Mod(n, new(big.Int).Lsh(big.NewInt(1), uint(8*width))).FillBytes(make([]byte, width))
}
