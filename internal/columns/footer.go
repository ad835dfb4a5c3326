package columns

import (
	"errors"

	"github.com/parquet-go/parquet-go/encoding/thrift"
)

const (
	magic = "PAR1"
	// A file ends with the length of its footer, and the magic.
	trailerBytes   = 8
	maxFooterBytes = 16 << 20
	// The bounds on one list, on all lists together, and on the nesting of structs.
	maxListItems, maxItems, maxDepth = 1 << 16, 1 << 22, 32
)

var errImplausible = errors.New("no writer makes such a footer")

// footer is the part of Parquet's FileMetaData that places the columns.
type footer struct {
	RowGroups []struct {
		Chunks []chunk `thrift:"1,required"`
	} `thrift:"4,required"`
}

type chunk struct {
	OtherFile string `thrift:"1,optional"`
	Column    struct {
		Path             []string `thrift:"3,required"`
		Bytes            int64    `thrift:"7,required"`
		DataOffset       int64    `thrift:"9,required"`
		DictionaryOffset int64    `thrift:"11,optional"`
	} `thrift:"3,required"`
	OffsetIndexOffset int64 `thrift:"4,optional"`
	OffsetIndexBytes  int32 `thrift:"5,optional"`
	ColumnIndexOffset int64 `thrift:"6,optional"`
	ColumnIndexBytes  int32 `thrift:"7,optional"`
}

// parts returns a chunk's values and its two page indexes. One that is absent has no length.
func (c chunk) parts() [3]Range {
	start := c.Column.DataOffset
	if dictionary := c.Column.DictionaryOffset; dictionary > 0 && (dictionary < start || start == 0) {
		start = dictionary
	}
	return [3]Range{
		{start, c.Column.Bytes}, {c.OffsetIndexOffset, int64(c.OffsetIndexBytes)}, {c.ColumnIndexOffset, int64(c.ColumnIndexBytes)},
	}
}

// decodeFooter returns an empty footer for a damaged one.
func decodeFooter(encoded []byte) (f footer) {
	if _, err := DecodeThrift(encoded, &f); err != nil {
		return footer{}
	}
	return f
}

// DecodeThrift reads one of Parquet's structs, which may be damaged, and returns its length. The
// strings that it fills in share the memory of encoded.
func DecodeThrift(encoded []byte, into any) (length int, _ error) {
	reader := &boundedReader{thriftReader: new(thrift.CompactProtocol).NewReaderFromBytes(encoded), open: []int32{1}}
	err := thrift.NewDecoder(reader).Decode(into)
	return reader.BytesRead(), err
}

type thriftReader = thrift.Reader

// boundedReader stands before a decoder that allocates whatever a list claims, and recurses as deep
// as its input does. Either would end the process, past any recover.
type boundedReader struct {
	thriftReader
	items int
	// open holds, for each level of nesting, the structs that have yet to end.
	open []int32
}

func (r *boundedReader) ReadField() (thrift.Field, error) {
	field, err := r.thriftReader.ReadField()
	if err != nil {
		return field, err
	}
	switch last := len(r.open) - 1; {
	case last < 0, last >= maxDepth, field.Type == thrift.MAP, field.Type == thrift.SET:
		return field, errImplausible
	case field.Type == thrift.STRUCT:
		r.open = append(r.open, 1)
	case field.Type == thrift.STOP:
		if r.open[last]--; r.open[last] == 0 {
			r.open = r.open[:last]
		}
	}
	return field, nil
}

func (r *boundedReader) ReadList() (thrift.List, error) {
	list, err := r.thriftReader.ReadList()
	if err != nil {
		return list, err
	}
	switch r.items += int(list.Size); {
	case list.Size > maxListItems, r.items > maxItems, list.Type == thrift.LIST, list.Type == thrift.MAP, list.Type == thrift.SET:
		return list, errImplausible
	case list.Type == thrift.STRUCT && list.Size > 0:
		r.open = append(r.open, list.Size)
	}
	return list, nil
}

// Discard is how the decoder skips a string. Without it, it would skip in a copy of the reader.
func (r *boundedReader) Discard(n int) (int, error) {
	if reader, ok := r.thriftReader.(interface{ Discard(int) (int, error) }); ok {
		return reader.Discard(n)
	}
	return 0, errors.ErrUnsupported
}
