package rows

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"io"
	"math"
	"slices"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/thermocline/thermocline/skipping/internal/footer"
)

// longestBound keeps a long string from swelling the footer. Java's writer has the same limit.
const longestBound = 4096

// bounds are kept for the orders that the library gets wrong: it overlooks NaN, and a decimal's sign.
type bounds struct {
	least, most       parquet.Value
	leastKey, mostKey []byte
	hasNaN            bool
}

func (b *bounds) widen(order Order, values []parquet.Value) {
	if order != floating && order != twosComplement {
		return
	}
	var key []byte
	for _, value := range values {
		if value.IsNull() {
			continue
		}
		b.hasNaN = b.hasNaN || order == floating && math.IsNaN(floatOf(value))
		key = order.AppendKey(key[:0], value)
		if b.leastKey == nil || bytes.Compare(key, b.leastKey) < 0 {
			b.least, b.leastKey = value.Clone(), append(b.leastKey[:0], key...)
		}
		if bytes.Compare(key, b.mostKey) > 0 {
			b.most, b.mostKey = value.Clone(), append(b.mostKey[:0], key...)
		}
	}
}

// zero gives a bound of zero the sign that takes in both zeros, as the format demands.
func zero(bound parquet.Value, sign float64) parquet.Value {
	switch {
	case bound.Kind() == parquet.Float && bound.Float() == 0:
		return parquet.FloatValue(float32(math.Copysign(0, sign)))
	case bound.Kind() == parquet.Double && bound.Double() == 0:
		return parquet.DoubleValue(math.Copysign(0, sign))
	}
	return bound
}

// mend leaves a chunk only bounds that are true. NaN leaves none, since engines differ on its place.
func (b *bounds) mend(chunk *format.ColumnChunk, column Column) {
	statistics := &chunk.MetaData.Statistics
	libraryIsRight := column.Order == signed || column.Order == unsigned || column.Order == bytewise
	if !libraryIsRight || column.kind == parquet.FixedLenByteArray {
		chunk.ColumnIndexOffset, chunk.ColumnIndexLength = 0, 0
	}
	if !libraryIsRight {
		statistics.MinValue, statistics.MaxValue = nil, nil
	}
	if b.leastKey != nil && !b.hasNaN {
		statistics.MinValue, statistics.MaxValue = zero(b.least, -1).Bytes(), zero(b.most, 1).Bytes()
	}
	if len(statistics.MinValue)+len(statistics.MaxValue) > longestBound {
		statistics.MinValue, statistics.MaxValue = nil, nil
	}
	// The library's count includes the lengths, or is of a dictionary's indexes.
	chunk.MetaData.SizeStatistics = format.SizeStatistics{}
}

// closeGaps moves the page indexes that are left side by side, where some readers take them to be.
func (w *Writer) closeGaps(groups []format.RowGroup) error {
	var next int64
	for _, group := range groups {
		for c := range group.Columns {
			chunk := &group.Columns[c]
			if next = cmp.Or(next, chunk.ColumnIndexOffset); chunk.ColumnIndexOffset > next {
				index := io.NewSectionReader(w.file, chunk.ColumnIndexOffset, int64(chunk.ColumnIndexLength))
				if _, err := io.Copy(io.NewOffsetWriter(w.file, next), index); err != nil {
					return err
				}
				chunk.ColumnIndexOffset = next
			}
			next += int64(chunk.ColumnIndexLength)
		}
	}
	return nil
}

// withoutNaN lists the float columns whose maximum can rule the file out.
func (w *Writer) withoutNaN() (names []string) {
	for c, column := range w.shape.Columns {
		if column.Order == floating && !slices.ContainsFunc(w.bounds, func(group []bounds) bool { return group[c].hasNaN }) {
			names = append(names, column.Name)
		}
	}
	return names
}

// replaceFooter puts in the source's schema and our own bounds, and returns the file's new size.
func (w *Writer) replaceFooter() (int64, error) {
	metadata := w.writer.File().Metadata()
	written, err := thrift.Marshal(new(thrift.CompactProtocol), metadata)
	if err != nil {
		return 0, err
	}
	at := w.writer.File().Size() - trailerBytes - int64(len(written))
	for g, group := range metadata.RowGroups {
		for c := range group.Columns {
			w.bounds[g][c].mend(&group.Columns[c], w.shape.Columns[c])
		}
	}
	if err := w.closeGaps(metadata.RowGroups); err != nil {
		return 0, err
	}
	if names := w.withoutNaN(); names != nil {
		list, _ := json.Marshal(names) // strings always marshal
		metadata.KeyValueMetadata = append(metadata.KeyValueMetadata, format.KeyValue{Key: footer.NoNaNKey, Value: string(list)})
	}
	mended, err := thrift.Marshal(new(thrift.CompactProtocol), metadata)
	if err != nil {
		return 0, err
	}
	start, end, err := schemaSpan(mended)
	if err != nil {
		return 0, err
	}
	mended = slices.Concat(mended[:start], w.shape.encoded, mended[end:])
	mended = append(binary.LittleEndian.AppendUint32(mended, uint32(len(mended))), magic...)
	if _, err := w.file.WriteAt(mended, at); err != nil {
		return 0, err
	}
	size := at + int64(len(mended))
	return size, w.file.Truncate(size)
}
