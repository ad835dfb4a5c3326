package rows

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/thermocline/thermocline/internal/origin"
)

const (
	// trailerBytes follow a footer: its length, and the magic.
	trailerBytes = 8
	batchRows    = 32
)

// Source is one version of a Parquet file.
type Source struct {
	Origin origin.Origin
	origin.Object
}

func (s Source) String() string { return string(s.Origin.Root().Join(s.Key)) }

// File is a Source whose footer has been read. It holds nothing that needs closing.
type File struct {
	Shape *Shape

	source Source
	data   *window
	file   *parquet.File
}

// Open reads a file's footer. Later reads use the context, and buffers of about so many bytes in all.
func Open(ctx context.Context, source Source, buffers int64) (_ *File, err error) {
	defer blame(source, &err)
	data := &window{ctx: ctx, source: source, limit: buffers, quota: math.MaxInt64}
	footer, err := data.footer()
	if err != nil {
		return nil, err
	}
	file, err := parquet.OpenFile(data, source.Size, parquet.SkipMagicBytes(true), parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true),
		parquet.ReadBufferSize(columnBufferBytes))
	if err != nil {
		return nil, err
	}
	var counted int64
	for _, group := range file.Metadata().RowGroups {
		counted += max(group.NumRows, 0)
	}
	// Early versions of the Rust writer left the total at zero.
	if file.Metadata().NumRows = cmp.Or(file.NumRows(), counted); counted != file.NumRows() {
		return nil, fmt.Errorf("its footer counts %d rows, and its row groups %d", file.NumRows(), counted)
	}
	if err := checkTypes(file.Metadata()); err != nil {
		return nil, err
	}
	data.fetched = 0
	shape, err := shapeOf(file, footer)
	return &File{Shape: shape, source: source, data: data, file: file}, err
}

// checkTypes keeps a damaged schema from having a number read as bytes, which the library does not check.
func checkTypes(footer *format.FileMetaData) error {
	column := 0
	for i := 1; i < len(footer.Schema); i++ {
		element := &footer.Schema[i]
		if !element.Type.Valid || element.NumChildren.V > 0 {
			continue
		}
		for _, group := range footer.RowGroups {
			if column < len(group.Columns) && group.Columns[column].MetaData.Type != element.Type.V {
				return fmt.Errorf("it is damaged: its schema and its data give the column %q different types", element.Name)
			}
		}
		column++
	}
	return nil
}

// blame names the file, and turns the panics that the library has on damaged ones into errors.
func blame(source Source, err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("it is damaged: %v", cause)
	}
	if *err != nil {
		*err = fmt.Errorf("read %s: %w", source, *err)
	}
}

// Footer is read-only.
func (f *File) Footer() *format.FileMetaData { return f.file.Metadata() }

// Fetched counts the bytes that scans have read from the origin.
func (f *File) Fetched() int64 { return f.data.fetched }

// ErrSpent ends a scan that would need more than it may fetch.
var ErrSpent = errors.New("no more may be read")

// Stint lets scans go on only with what they hold, once so many bytes have been fetched.
func (f *File) Stint(bytes int64) { f.data.quota = bytes }

// Scan visits the rows of a row group, with the given columns' values or, if those are nil, with all.
// A row is valid until its visit returns. An error of the visit's is returned as it is.
func (f *File) Scan(group int, columns []int, visit func(parquet.Row) error) error {
	var visitErr error
	err := f.scan(group, columns, func(row parquet.Row) bool {
		visitErr = visit(row)
		return visitErr == nil
	})
	return cmp.Or(visitErr, err)
}

func (f *File) scan(group int, columns []int, visit func(parquet.Row) bool) (err error) {
	defer blame(f.source, &err)
	chosen := projection{RowGroup: f.file.RowGroups()[group]}
	if chosen.NumRows() == 0 {
		return nil
	}
	all, spans := chosen.RowGroup.ColumnChunks(), []span(nil)
	for i := range all {
		if columns == nil || slices.Contains(columns, i) {
			spans = append(spans, spanOf(&f.Footer().RowGroups[group].Columns[i].MetaData))
		}
	}
	if columns == nil {
		chosen.chunks = all
	}
	for _, column := range columns {
		chosen.chunks = append(chosen.chunks, all[column])
	}
	f.data.expect(spans)
	reader := parquet.NewRowGroupRowReader(chosen)
	defer func() { _ = reader.Close() }() // it only returns buffers
	batch, read := make([]parquet.Row, batchRows), int64(0)
	for err == nil {
		var n int
		n, err = reader.ReadRows(batch)
		if read += int64(n); read > chosen.NumRows() || n == 0 && err == nil {
			break
		}
		for _, row := range batch[:n] {
			if len(row) < len(chosen.chunks) {
				return errors.New("its columns differ in length")
			}
			if !visit(row) {
				return nil
			}
		}
		err = cmp.Or(f.data.ctx.Err(), err)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if read != chosen.NumRows() {
		return fmt.Errorf("row group %d should have %d rows, and has %d", group, chosen.NumRows(), read)
	}
	return nil
}

type projection struct {
	parquet.RowGroup
	chunks []parquet.ColumnChunk
}

func (p projection) ColumnChunks() []parquet.ColumnChunk { return p.chunks }
