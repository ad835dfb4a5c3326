package results

import (
	"encoding/binary"
	"slices"
)

const (
	// formatVersion is the first field of a draft and of a result.
	formatVersion = "1"
	// pageBytes is the size up to which a query's pages are joined.
	pageBytes = 1 << 20
)

// appendFields gives each field its length first.
func appendFields[T ~string | ~[]byte](text []byte, fields ...T) []byte {
	for _, field := range fields {
		text = append(binary.AppendUvarint(text, uint64(len(field))), field...)
	}
	return text
}

func newFields() []byte { return appendFields(nil, formatVersion) }

// splitFields returns those after the version, and none of a text that is damaged or of another version.
func splitFields(text []byte) (fields [][]byte) {
	for len(text) > 0 {
		size, width := binary.Uvarint(text)
		if width <= 0 || size > uint64(len(text)-width) {
			return nil
		}
		end := width + int(size)
		fields, text = append(fields, text[width:end:end]), text[end:]
	}
	if len(fields) == 0 || string(fields[0]) != formatVersion {
		return nil
	}
	return fields[1:]
}

// result holds the engine's JSON as it came.
type result struct {
	columns, warnings []byte
	// encoding is that of the spooling protocol, whose inline segments are pages like any other.
	encoding []byte
	pages    [][]byte
}

func (r result) encode() []byte {
	return appendFields(newFields(), slices.Concat([][]byte{r.columns, r.warnings, r.encoding}, r.pages)...)
}

func decodeResult(text []byte) (result, bool) {
	fields := splitFields(text)
	if len(fields) < 3 {
		return result{}, false
	}
	return result{columns: fields[0], warnings: fields[1], encoding: fields[2], pages: fields[3:]}, true
}

// draftRecord is one poll. A draft has them in any order, and may have one twice.
func draftRecord(at, next string, data []byte) []byte {
	return appendFields(appendFields(nil, at, next), data)
}

// pagesOfDraft fails unless the polls form a chain from the first to the last.
func pagesOfDraft(draft []byte, first string) (pages [][]byte, whole bool) {
	polls := map[string][][]byte{}
	for record := range slices.Chunk(splitFields(draft), 3) {
		polls[string(record[0])] = record
	}
	for at := first; len(polls[at]) == 3; {
		next, data := string(polls[at][1]), polls[at][2]
		delete(polls, at)
		if pages = addPage(pages, data); next == "" {
			return pages, true
		}
		at = next
	}
	return nil, false
}

// addPage joins arrays of rows, to spare a hit its round trips.
func addPage(pages [][]byte, data []byte) [][]byte {
	hasRows := func(data []byte) bool { return len(data) > 2 && data[0] == '[' && data[1] == '[' }
	if len(data) == 0 {
		return pages
	}
	if last := len(pages) - 1; last >= 0 && hasRows(pages[last]) && hasRows(data) && len(pages[last])+len(data) <= pageBytes {
		pages[last][len(pages[last])-1] = ','
		pages[last] = append(pages[last], data[1:]...)
		return pages
	}
	return append(pages, slices.Clone(data))
}
