package footer

import (
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// These are the parts of Parquet's structs that matter here. The library's own cannot tell an absent null count from zero.

type fileMetadata struct {
	Schema    []format.SchemaElement `thrift:"2,required"`
	RowGroups []rowGroup             `thrift:"4,required"`
	Pairs     []struct {
		Key   string `thrift:"1,required"`
		Value string `thrift:"2,optional"`
	} `thrift:"5,optional"`
	CreatedBy string        `thrift:"6,optional"`
	Orders    []columnOrder `thrift:"7,optional"`
}

type columnOrder struct {
	OfType thrift.Null[struct{}] `thrift:"1,optional"`
	IEEE   thrift.Null[struct{}] `thrift:"2,optional"`
}

type rowGroup struct {
	Chunks []chunk `thrift:"1,required"`
	Rows   int64   `thrift:"3,required"`
}

type chunk struct {
	OtherFile string `thrift:"1,optional"`
	// Column is absent if it is encrypted.
	Column thrift.Null[chunkMetadata] `thrift:"3,optional"`
}

type chunkMetadata struct {
	Type             format.Type `thrift:"1,required"`
	Path             []string    `thrift:"3,required"`
	Bytes            int64       `thrift:"7,required"`
	DataOffset       int64       `thrift:"9,required"`
	DictionaryOffset int64       `thrift:"11,optional"`
	Statistics       statistics  `thrift:"12,optional"`
	FilterOffset     int64       `thrift:"14,optional"`
}

type statistics struct {
	// The old bounds are in signed order, whatever the type.
	OldMax     thrift.Null[string] `thrift:"1,optional"`
	OldMin     thrift.Null[string] `thrift:"2,optional"`
	Nulls      thrift.Null[int64]  `thrift:"3,optional"`
	Max        thrift.Null[string] `thrift:"5,optional"`
	Min        thrift.Null[string] `thrift:"6,optional"`
	IsMaxExact thrift.Null[bool]   `thrift:"7,optional"`
	NaNs       thrift.Null[int64]  `thrift:"9,optional"`
}

// filterHeader has, of each union, the one member that is known here.
type filterHeader struct {
	Bytes       int32       `thrift:"1,required"`
	Algorithm   firstMember `thrift:"2,required"`
	Hash        firstMember `thrift:"3,required"`
	Compression firstMember `thrift:"4,required"`
}

type firstMember struct {
	Member thrift.Null[struct{}] `thrift:"1,optional"`
}
