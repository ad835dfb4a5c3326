// Package rank maps a column's values to coordinates by their order in a sample. Neither skew nor a
// prefix that all strings share can then crowd the rows into a corner of the grid.
package rank

import (
	"bytes"
	"slices"
	"sort"
)

// Scale gives coordinates to keys, which compare as bytes. It never reverses their order.
type Scale struct {
	// A key takes the coordinate of the last floor that is not above it.
	floors      [][]byte
	coordinates []uint32
}

// New halves the sample as evenly as its values allow, once for each bit. So a value that most rows
// have costs the others a bit or two, and not most of the range. It sorts the sample.
func New(sample [][]byte, bits int) *Scale {
	slices.SortFunc(sample, bytes.Compare)
	scale := &Scale{}
	if len(sample) > 0 {
		scale.halve(sample, 0, bits)
	}
	return scale
}

func (s *Scale) halve(sample [][]byte, coordinate uint32, bits int) {
	if bits == 0 || bytes.Equal(sample[0], sample[len(sample)-1]) {
		s.floors, s.coordinates = append(s.floors, bytes.Clone(sample[0])), append(s.coordinates, coordinate)
		return
	}
	median := sample[len(sample)/2]
	before, _ := slices.BinarySearchFunc(sample, median, bytes.Compare)
	at := firstAbove(sample, median)
	if before >= len(sample)-at {
		at = before
	}
	s.halve(sample[:at], coordinate, bits-1)
	s.halve(sample[at:], coordinate|1<<(bits-1), bits-1)
}

// Of returns a key's coordinate, whether or not the sample had it.
func (s *Scale) Of(key []byte) uint32 {
	if above := firstAbove(s.floors, key); above > 0 {
		return s.coordinates[above-1]
	}
	return 0
}

func firstAbove(sorted [][]byte, key []byte) int {
	return sort.Search(len(sorted), func(i int) bool { return bytes.Compare(sorted[i], key) > 0 })
}
