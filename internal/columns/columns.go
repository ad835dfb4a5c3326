// Package columns finds the pages of a Parquet file that hold some of its columns. A cache node loads
// those pages and the planner counts them, so the two agree.
package columns

import (
	"cmp"
	"io"
	"slices"
	"strings"
)

const (
	// PageSize is that of the cache nodes.
	PageSize = 1 << 20
	// smallFile is the size up to which Trino reads a file whole, whatever it needs of it.
	smallFile = 3 * PageSize
	// guessedTail is what engines read of a file's end before they know the length of its footer.
	guessedTail = 64 << 10
)

// Range is a part of a file.
type Range struct{ Offset, Length int64 }

func (r Range) end() int64 { return r.Offset + r.Length }

// Pages returns, in order, the runs of pages that hold the footer and the named top-level columns,
// in any letter case. It returns the whole of a file that is small, is not sound Parquet, or has
// none of them. An error is always the reader's.
func Pages(file io.ReaderAt, size int64, names []string) ([]Range, error) {
	whole := []Range{{Length: size}}
	if size <= smallFile || len(names) == 0 {
		return whole, nil
	}
	encoded, err := readFooter(file, size)
	if err != nil {
		return nil, err
	}
	footerStart := size - trailerBytes - int64(len(encoded))
	ranges := decodeFooter(encoded).rangesOf(names, footerStart)
	if len(ranges) == 0 {
		return whole, nil
	}
	tail := min(footerStart, size-guessedTail)
	return roundToPages(append(ranges, Range{Offset: tail, Length: size - tail}), size), nil
}

// rangesOf returns nothing if a part of a named column lies outside the file's data.
func (f footer) rangesOf(names []string, dataEnd int64) (ranges []Range) {
	wanted := make(map[string]bool, len(names))
	for _, name := range names {
		wanted[strings.ToLower(name)] = true
	}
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

func roundToPages(ranges []Range, size int64) (runs []Range) {
	slices.SortFunc(ranges, func(a, b Range) int { return cmp.Compare(a.Offset, b.Offset) })
	for _, r := range ranges {
		start, end := r.Offset/PageSize*PageSize, min((r.end()+PageSize-1)/PageSize*PageSize, size)
		if last := len(runs) - 1; last >= 0 && start <= runs[last].end() {
			runs[last].Length = max(runs[last].end(), end) - runs[last].Offset
		} else {
			runs = append(runs, Range{Offset: start, Length: end - start})
		}
	}
	return runs
}
