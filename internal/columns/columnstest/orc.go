package columnstest

import (
	"fmt"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
)

// Proto encodes pairs of a protobuf field's number and its value, which is an int or bytes.
func Proto(pairs ...any) (encoded []byte) {
	for pair := range slices.Chunk(pairs, 2) {
		switch number := protowire.Number(pair[0].(int)); value := pair[1].(type) {
		case int:
			encoded = protowire.AppendVarint(protowire.AppendTag(encoded, number, protowire.VarintType), uint64(value))
		case []byte:
			encoded = protowire.AppendBytes(protowire.AppendTag(encoded, number, protowire.BytesType), value)
		}
	}
	return encoded
}

// WithPostscript ends an ORC file with a footer.
func WithPostscript(footer []byte, compression int) []byte {
	postscript := Proto(1, len(footer), 2, compression, 8000, []byte("ORC"))
	return slices.Concat(footer, postscript, []byte{byte(len(postscript))})
}

// WideORC has the layout of an ORC file, with columns named as by Wide. Its streams hold no values.
func WideORC(stripes, columns, streamBytes int) []byte {
	file, root := []byte("ORC"), Proto(1, 12)
	var footer, leaves, streams []byte
	for i := range columns {
		root = append(root, Proto(2, i+1, 3, fmt.Appendf(nil, "c%02d", i))...)
		leaves = append(leaves, Proto(4, Proto(1, 8))...)
		streams = append(streams, Proto(1, Proto(1, 1, 2, i+1, 3, streamBytes))...)
	}
	for range stripes {
		footer = append(footer, Proto(3, Proto(1, len(file), 3, columns*streamBytes, 4, len(streams)))...)
		file = slices.Concat(file, make([]byte, columns*streamBytes), streams)
	}
	return append(file, WithPostscript(slices.Concat(footer, Proto(4, root), leaves), 0)...)
}
