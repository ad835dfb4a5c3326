// Package columns finds the pages of a Parquet or ORC file that hold some of its columns. A cache node
// loads those pages and the planner counts them, so the two agree.
package columns

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"io"
	"slices"
	"strings"
)

const (
	// PageSize is that of the cache nodes.
	PageSize = 1 << 20
	// smallFile is the size up to which Trino reads a Parquet file whole, whatever it needs of it.
	smallFile = 3 * PageSize
	// mergedGap is the most that Trino reads between two ranges, to make one request of them.
	mergedGap = 1 << 20
	// guessedTail is what engines read of a file's end before they know the length of its footer.
	guessedTail = 64 << 10
)

// Range is a part of a file.
type Range struct{ Offset, Length int64 }

func (r Range) end() int64 { return r.Offset + r.Length }

// Pages returns, in order, the runs of pages that hold the footers and the named top-level columns,
// in any letter case. It returns the whole of a file that is small, is not sound Parquet or ORC, or has
// none of them. An error is always the reader's.
func Pages(file io.ReaderAt, size int64, names []string) ([]Range, error) {
	return PagesFor(file, size, names, func(Range) bool { return true })
}

// PagesFor is Pages for a caller to whom only some parts of the file matter. It may leave out the
// others, and so need not read their footers.
func PagesFor(file io.ReaderAt, size int64, names []string, matters func(Range) bool) ([]Range, error) {
	whole := []Range{{Length: size}}
	if size <= smallFile || len(names) == 0 {
		return whole, nil
	}
	wanted := make(map[string]bool, len(names))
	for _, name := range names {
		wanted[strings.ToLower(name)] = true
	}
	// Hive's files have no extension, so the format is told from the end.
	end, err := ReadRange(file, size-1-maxPostscript, 1+maxPostscript)
	if err != nil {
		return nil, err
	}
	var ranges []Range
	if bytes.HasSuffix(end, []byte(magic)) {
		ranges, err = parquetRanges(file, size, end, wanted)
	} else {
		ranges, err = orcRanges(file, size, end, wanted, matters)
	}
	if err != nil {
		return nil, err
	}
	if len(ranges) == 0 {
		return whole, nil
	}
	return roundToPages(ranges, size), nil
}

// parquetRanges returns nothing for a file that is to be loaded whole.
func parquetRanges(file io.ReaderAt, size int64, end []byte, wanted map[string]bool) ([]Range, error) {
	length := int64(binary.LittleEndian.Uint32(end[len(end)-trailerBytes:]))
	start := size - trailerBytes - length
	if length > maxFooterBytes || start < 0 {
		return nil, nil
	}
	encoded, err := ReadRange(file, start, length)
	if err != nil {
		return nil, err
	}
	if ranges := decodeFooter(encoded).rangesOf(wanted, start); len(ranges) > 0 {
		return append(ranges, tailFrom(start, size)), nil
	}
	return nil, nil
}

func tailFrom(start, size int64) Range {
	start = min(start, size-guessedTail)
	return Range{Offset: start, Length: size - start}
}

// rangesOf returns nothing if a part of a wanted column lies outside the file's data.
func (f footer) rangesOf(wanted map[string]bool, dataEnd int64) (ranges []Range) {
	for _, group := range f.RowGroups {
		for _, chunk := range group.Chunks {
			if path := chunk.Column.Path; len(path) == 0 || !wanted[strings.ToLower(path[0])] {
				continue
			}
			for _, part := range chunk.parts() {
				if part.Length == 0 {
					continue
				}
				if chunk.OtherFile != "" || part.Offset < int64(len(magic)) || part.Length < 0 || part.Length > dataEnd-part.Offset {
					return nil
				}
				ranges = append(ranges, part)
			}
		}
	}
	return ranges
}

// appendNear adds a range that starts no earlier than the last, and joins the two if an engine would.
func appendNear(ranges []Range, r Range) []Range {
	last := len(ranges) - 1
	if last < 0 || r.Offset > ranges[last].end()+mergedGap {
		return append(ranges, r)
	}
	ranges[last].Length = max(ranges[last].end(), r.end()) - ranges[last].Offset
	return ranges
}

func roundToPages(ranges []Range, size int64) (runs []Range) {
	slices.SortFunc(ranges, func(a, b Range) int { return cmp.Compare(a.Offset, b.Offset) })
	var joined []Range
	for _, r := range ranges {
		joined = appendNear(joined, r)
	}
	for _, r := range joined {
		start, end := r.Offset/PageSize*PageSize, min((r.end()+PageSize-1)/PageSize*PageSize, size)
		if last := len(runs) - 1; last >= 0 && start <= runs[last].end() {
			runs[last].Length = max(runs[last].end(), end) - runs[last].Offset
		} else {
			runs = append(runs, Range{Offset: start, Length: end - start})
		}
	}
	return runs
}
