package columns

import (
	"io"
	"slices"
	"strings"
)

const (
	// tinyStripe is the size up to which Trino reads an ORC file, or a stripe of one, whole.
	tinyStripe = 8 << 20
	orcMagic   = "ORC"
	// maxPostscript follows from its length being the file's last byte.
	maxPostscript = 255
	structKind    = 12
)

// The numbers of the fields that are read, from ORC's specification.
const (
	postscriptFooterLength, postscriptCompression, postscriptBlockSize = 1, 2, 3
	postscriptMetadataLength, postscriptMagic                          = 5, 8000

	footerStripes, footerTypes, footerEncryption = 3, 4, 10

	stripeOffset, stripeIndexLength, stripeDataLength, stripeFooterLength = 1, 2, 3, 4

	typeKind, typeSubtypes, typeFieldNames = 1, 2, 3

	stripeFooterStreams        = 1
	streamColumn, streamLength = 2, 3
)

// acidFields wrap the rows of a transactional table. A reader needs all but the last to apply deletes.
var acidFields = []string{"operation", "originaltransaction", "bucket", "rowid", "currenttransaction", "row"}

type orcFile struct {
	io.ReaderAt
	codec *orcCodec
	// hot is by column id.
	hot []bool
}

// orcRanges returns nothing for a file that is to be loaded whole. Its end holds the postscript.
func orcRanges(file io.ReaderAt, size int64, end []byte, names map[string]bool, matters func(Range) bool) ([]Range, error) {
	last := len(end) - 1
	postscript := message(end[last-int(end[last]) : last])
	if size <= tinyStripe || !postscript.isSound() || string(postscript.first(postscriptMagic)) != orcMagic {
		return nil, nil
	}
	footer := Range{Length: postscript.size(postscriptFooterLength)}
	footer.Offset = size - 1 - int64(len(postscript)) - footer.Length
	dataEnd := footer.Offset - postscript.size(postscriptMetadataLength)
	f := orcFile{ReaderAt: file, codec: newORCCodec(postscript.size(postscriptCompression), postscript.size(postscriptBlockSize))}
	if f.codec == nil || dataEnd < 0 {
		return nil, nil
	}
	decoded, err := f.read(footer)
	if err != nil || decoded.first(footerEncryption) != nil {
		return nil, err
	}
	if f.hot = hotColumns(decoded, names); f.hot == nil {
		return nil, nil
	}
	var ranges []Range
	var reached int64
	for stripe := range decoded.each(footerStripes) {
		streams := Range{stripe.size(stripeOffset), stripe.size(stripeIndexLength) + stripe.size(stripeDataLength)}
		whole := Range{streams.Offset, streams.Length + stripe.size(stripeFooterLength)}
		if whole.Offset < reached || whole.Length == 0 || whole.end() > dataEnd {
			return nil, nil
		}
		if reached = whole.end(); !matters(whole) {
			continue
		}
		parts, err := f.partsOf(whole, streams)
		if err != nil {
			return nil, err
		}
		for _, part := range parts {
			ranges = appendNear(ranges, part)
		}
	}
	return append(ranges, tailFrom(dataEnd, size)), nil
}

// read returns nothing for a message that is damaged or too long.
func (f orcFile) read(r Range) (message, error) {
	if r.Length == 0 || r.Length > maxFooterBytes {
		return nil, nil
	}
	stored, err := ReadRange(f, r.Offset, r.Length)
	if err != nil {
		return nil, err
	}
	if decoded := message(f.codec.expand(stored)); decoded.isSound() {
		return decoded, nil
	}
	return nil, nil
}

// partsOf returns a stripe's hot streams and its footer, or in doubt all of it. The streams lie
// end to end, in the order in which the footer lists them.
func (f orcFile) partsOf(whole, streams Range) (parts []Range, _ error) {
	if whole.Length <= tinyStripe {
		return []Range{whole}, nil
	}
	footer := Range{streams.end(), whole.end() - streams.end()}
	decoded, err := f.read(footer)
	next := Range{Offset: streams.Offset}
	for stream := range decoded.each(stripeFooterStreams) {
		column := stream.size(streamColumn)
		if next = (Range{next.end(), stream.size(streamLength)}); next.end() > streams.end() || column >= int64(len(f.hot)) {
			return []Range{whole}, nil
		}
		if f.hot[column] && next.Length > 0 {
			parts = appendNear(parts, next)
		}
	}
	if next.end() != streams.end() {
		return []Range{whole}, err
	}
	return append(parts, footer), err
}

// hotColumns marks the named fields with their subtrees, and the structs around them. It returns
// nothing if no name matches, as in the files where Hive calls its columns _col0, _col1 and so on.
func hotColumns(footer message, names map[string]bool) []bool {
	var types []message
	for each := range footer.each(footerTypes) {
		if types = append(types, each); len(types) > maxListItems {
			return nil
		}
	}
	hot, row := make([]bool, len(types)), 0
	ids, fields := fieldsOf(types, row)
	if slices.Equal(fields, acidFields) {
		row = ids[len(ids)-1]
		for _, id := range ids[:len(ids)-1] {
			hot[id] = true
		}
		ids, fields = fieldsOf(types, row)
	}
	matched := false
	for i, name := range fields {
		if names[name] {
			hot[ids[i]], matched = true, true
		}
	}
	if !matched {
		return nil
	}
	for id := range types {
		children, ok := childrenOf(types, id)
		if !ok {
			return nil
		}
		for _, child := range children {
			hot[child] = hot[child] || hot[id]
		}
	}
	hot[0], hot[row] = true, true
	return hot
}

// fieldsOf returns the ids and the lower-case names of a struct's fields, and nothing for another type.
func fieldsOf(types []message, id int) (ids []int, names []string) {
	if id >= len(types) || types[id].size(typeKind) != structKind {
		return nil, nil
	}
	ids, _ = childrenOf(types, id)
	for name := range types[id].each(typeFieldNames) {
		if names = append(names, strings.ToLower(string(name))); len(names) > len(ids) {
			return nil, nil
		}
	}
	return ids, names
}

// childrenOf checks that types are numbered in pre-order, so that they form no cycle.
func childrenOf(types []message, id int) (children []int, ok bool) {
	for child := range types[id].numbers(typeSubtypes) {
		if child <= uint64(id) || child >= uint64(len(types)) {
			return nil, false
		}
		id = int(child)
		children = append(children, id)
	}
	return children, true
}
