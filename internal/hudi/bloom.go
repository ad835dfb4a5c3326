package hudi

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

const (
	murmurHash = 1
	maxHashes  = 256
)

// KeyFilter is Hudi's bloom filter over the record keys of one base file.
type KeyFilter struct {
	// low and high are empty if the footer has no range that can be used.
	low, high    string
	hashes, bits int64
	// A key may be in any of the rows.
	rows [][]byte
}

// ParseKeyFilter reads the filter from a Parquet footer's key-value metadata. It is nil if there is none.
func ParseKeyFilter(lookup func(key string) (value string, found bool)) (*KeyFilter, error) {
	encoded, found := lookup("org.apache.hudi.bloomfilter")
	if !found {
		return nil, nil
	}
	content, err := base64.StdEncoding.DecodeString(encoded)
	var filter *KeyFilter
	if err == nil {
		kind, _ := lookup("hoodie_bloom_filter_type_code")
		filter, err = parseBloom(kind, content)
	}
	if err != nil {
		return nil, fmt.Errorf("the bloom filter of record keys cannot be read: %w", err)
	}
	low, _ := lookup("hoodie_min_record_key")
	high, _ := lookup("hoodie_max_record_key")
	if isASCII(low) && isASCII(high) && low != "" && low <= high {
		filter.low, filter.high = low, high
	}
	return filter, nil
}

// isASCII tells the strings that sort alike in every writer, be it in UTF-8 or in UTF-16, beside any other.
func isASCII(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool { return r >= utf8.RuneSelf })
}

func parseBloom(kind string, content []byte) (*KeyFilter, error) {
	c := cursor{rest: content}
	header := func() [4]int64 { return [4]int64{c.int32(), c.int32(), c.byte(), c.int32()} }
	first := header()
	version, hash, filter := first[0], first[2], &KeyFilter{hashes: first[1], bits: first[3]}
	if version != -1 || hash != murmurHash || filter.hashes < 1 || filter.hashes > maxHashes || filter.bits < 1 {
		return nil, errors.New("its header is damaged, or names an unknown hash")
	}
	rowBytes := (filter.bits + 7) / 8
	switch kind {
	case "", "SIMPLE":
		filter.rows = [][]byte{c.take(rowBytes)}
	case "DYNAMIC_V0":
		c.take(8) // the keys to a row, and those in the last
		for n := c.int32(); n > 0 && c.err == nil; n-- {
			if header() != first {
				return nil, errors.New("its rows differ in shape")
			}
			filter.rows = append(filter.rows, c.take(rowBytes))
		}
	default:
		return nil, fmt.Errorf("its type %.40q is unknown", kind)
	}
	if c.err != nil || len(c.rest) > 0 || len(filter.rows) == 0 {
		return nil, errors.New("it is not of its stated size")
	}
	return filter, nil
}

// MayHold is false only if the file has no row with this _hoodie_record_key.
func (f *KeyFilter) MayHold(key string) bool {
	if f.low != "" && (key < f.low || key > f.high) {
		return false
	}
	positions := make([]int64, f.hashes)
	hash, data := int32(0), []byte(key)
	for i := range positions {
		hash = murmur(data, hash)
		position := int64(hash) % f.bits
		positions[i] = max(position, -position)
	}
	return slices.ContainsFunc(f.rows, func(row []byte) bool {
		return !slices.ContainsFunc(positions, func(bit int64) bool { return row[bit>>3]>>(bit&7)&1 == 0 })
	})
}

// murmur is Hudi's Murmur2, which takes the last bytes in reverse and with their signs. The standard
// function would give false negatives.
func murmur(data []byte, seed int32) int32 {
	const m = 0x5bd1e995
	h := uint32(seed) ^ uint32(len(data))
	for ; len(data) >= 4; data = data[4:] {
		k := binary.LittleEndian.Uint32(data) * m
		h = h*m ^ (k^k>>24)*m
	}
	if len(data) > 0 {
		for i, b := range data {
			h ^= uint32(int8(b)) << (8 * (len(data) - 1 - i))
		}
		h *= m
	}
	h = (h ^ h>>13) * m
	return int32(h ^ h>>15)
}
