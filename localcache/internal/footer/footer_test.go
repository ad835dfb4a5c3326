package footer_test

import (
	"encoding/binary"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/localcache/internal/footer"
)

// orcTail ends a file written by pyarrow, which gave its metadata, footer and postscript as 41,
// 110 and 23 bytes long.
var orcTail = []byte("\x08\x6e\x10\x00\x18\x80\x80\x04\x22\x02\x00\x0c\x28\x29\x30\x06\x82\xf4\x03\x03ORC\x17")

func parquetTail(length uint32, magic string) []byte {
	return append(binary.LittleEndian.AppendUint32([]byte("rows"), length), magic...)
}

func TestLength(t *testing.T) {
	for name, test := range map[string]struct {
		tail []byte
		want int64
	}{
		"Parquet":              {parquetTail(300, "PAR1"), 308},
		"encrypted Parquet":    {parquetTail(300, "PARE"), 308},
		"longer than its file": {parquetTail(1<<31, "PAR1"), 0},
		"ORC":                  {orcTail, 41 + 110 + 23 + 1},
		"ORC without magic":    {slices.Concat(orcTail[:len(orcTail)-2], []byte{'X'}, orcTail[len(orcTail)-1:]), 0},
		"part of a postscript": {orcTail[len(orcTail)-8:], 0},
		"text":                 {[]byte("id,name\n1,a line of text\n"), 0},
		"nothing":              {nil, 0},
	} {
		assert.Equal(t, test.want, footer.Length(test.tail, 10_000), name)
	}
}

func FuzzLength(f *testing.F) {
	f.Add(orcTail, uint32(10_000))
	f.Add(parquetTail(300, "PAR1"), uint32(400))
	f.Fuzz(func(t *testing.T, tail []byte, size uint32) {
		length := footer.Length(tail, int64(size))
		require.True(t, length == 0 || length > 0 && length < int64(size), length)
	})
}
