package rows

import (
	"fmt"
	"math/bits"
	"os"
	"slices"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"
	"github.com/parquet-go/parquet-go/compress/zstd"

	"github.com/thermocline/thermocline/skipping/internal/footer"
)

const (
	magic           = "PAR1"
	pageBytes       = 128 << 10
	dictionaryBytes = 1 << 20
	batchBytes      = 32 << 10
	// bloomBitsPerValue gives about one false hit in a hundred, before the size is rounded up.
	bloomBitsPerValue = 11
)

var codecs = map[string]compress.Codec{
	"zstd": &zstd.Codec{Level: zstd.SpeedFastest}, "snappy": &parquet.Snappy, "gzip": &parquet.Gzip, "none": &parquet.Uncompressed,
}

// Format says how files are written.
type Format struct {
	// Compression is zstd, snappy, gzip or none.
	Compression string
	// Blooms are the columns that get bloom filters.
	Blooms []int
	// GroupBytes ends a row group, which is held in memory until then.
	GroupBytes int64
	Metadata   map[string]string
}

// CanBloom reports whether Parquet has a bloom filter for the column's type.
func (c Column) CanBloom() bool { return c.kind != parquet.Boolean && c.kind != parquet.Int96 }

// Writer writes packed rows to one file after another.
type Writer struct {
	shape   *Shape
	format  Format
	options []parquet.WriterOption

	file   *os.File
	writer *parquet.Writer //nolint:staticcheck // the generic one is for rows of a Go type
	// flushed is the size of the finished row groups.
	flushed int64
	// batch has the rows whose values wait in columns.
	batch   []byte
	columns [][]parquet.Value
	// bounds has an entry for each column of each row group.
	bounds [][]bounds
}

// NewWriter refuses a compression that it does not know.
func NewWriter(shape *Shape, format Format) (*Writer, error) {
	codec, known := codecs[format.Compression]
	if !known {
		return nil, fmt.Errorf("no compression is named %q", format.Compression)
	}
	root := shape.root.field(func(i int) parquet.Node { return shape.Columns[i].leaf(slices.Contains(format.Blooms, i)) })
	root.of = &node{}
	var blooms []parquet.BloomFilterColumn
	for _, i := range format.Blooms {
		blooms = append(blooms, bloom{parquet.SplitBlockFilter(bloomBitsPerValue, shape.Columns[i].path...)})
	}
	options := []parquet.WriterOption{
		parquet.NewSchema("schema", root), parquet.Compression(codec), parquet.BloomFilters(blooms...), parquet.CreatedBy(footer.WriterName, footer.WriterVersion, "layout"),
		// Every engine reads the first version of pages.
		parquet.DataPageVersion(1), parquet.DataPageStatistics(false),
		parquet.PageBufferSize(pageBytes), parquet.DictionaryMaxBytes(dictionaryBytes),
	}
	for key, value := range format.Metadata {
		options = append(options, parquet.KeyValueMetadata(key, value))
	}
	return &Writer{shape: shape, format: format, options: options, columns: make([][]parquet.Value, len(shape.Columns))}, nil
}

// leaf keeps the source's choice of a dictionary. A column with a bloom filter gets none, since the
// library leaves out of the filter whatever comes after a dictionary is full.
func (c Column) leaf(hasBloom bool) parquet.Node {
	var leaf parquet.Node
	switch {
	case c.Order == unsigned && c.kind == parquet.Int32:
		leaf = parquet.Uint(32)
	case c.Order == unsigned && c.kind == parquet.Int64:
		leaf = parquet.Uint(64)
	case c.kind == parquet.FixedLenByteArray:
		leaf = parquet.Leaf(parquet.FixedLenByteArrayType(c.length))
	default:
		leaf = parquet.Leaf([]parquet.Type{parquet.BooleanType, parquet.Int32Type, parquet.Int64Type, parquet.Int96Type,
			parquet.FloatType, parquet.DoubleType, parquet.ByteArrayType}[c.kind])
	}
	if c.dictionaryInSourceFile && !hasBloom && c.kind != parquet.Boolean {
		return parquet.Encoded(leaf, &parquet.RLEDictionary)
	}
	return parquet.Encoded(leaf, &parquet.Plain)
}

// bloom has a size that is a power of two, as Arrow's reader demands.
type bloom struct{ parquet.BloomFilterColumn }

func (b bloom) Size(values int64) int {
	return 1 << bits.Len(uint(max(b.BloomFilterColumn.Size(values), 32)-1))
}

// Begin takes an empty file.
func (w *Writer) Begin(file *os.File) {
	w.file, w.writer, w.flushed, w.bounds = file, parquet.NewWriter(file, w.options...), 0, nil
	w.beginGroup()
}

func (w *Writer) beginGroup() { w.bounds = append(w.bounds, make([]bounds, len(w.columns))) }

// Write copies a row that the shape has packed.
func (w *Writer) Write(packed []byte) error {
	start := len(w.batch)
	w.batch = append(w.batch, packed...)
	if w.shape.unpack(w.batch[start:], w.columns); len(w.batch) < batchBytes {
		return nil
	}
	if err := w.writeBatch(); err != nil || w.writer.Size()-w.flushed < w.format.GroupBytes {
		return err
	}
	err := w.writer.Flush()
	w.flushed = w.writer.Size()
	w.beginGroup()
	return err
}

func (w *Writer) writeBatch() error {
	for i, column := range w.writer.ColumnWriters() {
		if len(w.columns[i]) == 0 {
			continue // the library makes a bad pointer of an empty slice
		}
		w.bounds[len(w.bounds)-1][i].widen(w.shape.Columns[i].Order, w.columns[i])
		if _, err := column.WriteRowValues(w.columns[i]); err != nil {
			return err
		}
		w.columns[i] = w.columns[i][:0]
	}
	w.batch = w.batch[:0]
	return nil
}

// Finish completes the file, and returns its size.
func (w *Writer) Finish() (size int64, err error) {
	if err = w.writeBatch(); err == nil {
		err = w.writer.Close()
	}
	if err != nil {
		return 0, err
	}
	return w.replaceFooter()
}
