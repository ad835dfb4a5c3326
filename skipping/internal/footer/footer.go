// Package footer reads from a Parquet file what can be trusted about its values: bounds, nulls and bloom filters.
package footer

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/thermocline/thermocline/internal/columns"
	"github.com/thermocline/thermocline/skipping/internal/predicate"
)

const (
	magic, encryptedMagic = "PAR1", "PARE"
	// A file ends with the length of its footer, and the magic.
	trailerBytes   = 8
	guessedTail    = 64 << 10
	maxFooterBytes = 128 << 20

	// NoNaNKey is the key under which a writer lists, in JSON, the float columns that hold no NaN.
	NoNaNKey = "thermocline.no_nan"
)

// ErrDamaged marks the errors that are about the file's bytes, and not about reading them.
var ErrDamaged = errors.New("damaged, cut short or not Parquet")

func damaged(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrDamaged, fmt.Sprintf(format, args...))
}

// Footer describes one file. Its strings share the memory of the whole footer.
type Footer struct {
	Rows int64
	// Columns has each field that is not within a list or a map. It is empty if the footer is encrypted.
	Columns []Column
	// Metadata has the writer's keys and values.
	Metadata map[string]string

	file io.ReaderAt
	// start is where the footer begins.
	start int64
}

// Read checks a file's footer, and merges the statistics of its row groups.
func Read(file io.ReaderAt, size int64) (*Footer, error) {
	if size < int64(len(magic))+trailerBytes {
		return nil, damaged("it has only %d bytes", size)
	}
	tail, err := readRange(file, max(0, size-guessedTail), size)
	if err != nil {
		return nil, err
	}
	trailer := tail[len(tail)-trailerBytes:]
	length := int64(binary.LittleEndian.Uint32(trailer))
	f := &Footer{file: file, start: size - trailerBytes - length}
	switch ending := string(trailer[4:]); {
	case ending == encryptedMagic:
		return f, nil
	case ending != magic:
		return nil, damaged("it does not end in %s", magic)
	case f.start < int64(len(magic)):
		return nil, damaged("its footer is longer than the file")
	case length > maxFooterBytes:
		return nil, fmt.Errorf("its footer is longer than %d MiB", maxFooterBytes>>20)
	}
	if unread := size - int64(len(tail)); f.start < unread {
		head, err := readRange(file, f.start, unread)
		if err != nil {
			return nil, err
		}
		tail = append(head, tail...)
	}
	var metadata fileMetadata
	if _, err := columns.DecodeThrift(tail[int64(len(tail))-trailerBytes-length:len(tail)-trailerBytes], &metadata); err != nil {
		return nil, damaged("its footer cannot be decoded: %.200s", err)
	}
	if err := f.describe(metadata); err != nil {
		return nil, err
	}
	return f, nil
}

func readRange(file io.ReaderAt, start, end int64) ([]byte, error) {
	content := make([]byte, end-start)
	_, err := io.ReadFull(io.NewSectionReader(file, start, end-start), content)
	return content, err
}

func (f *Footer) describe(metadata fileMetadata) error {
	schema, err := readSchema(metadata.Schema)
	if err != nil {
		return err
	}
	f.Columns, f.Metadata = schema.columns, map[string]string{}
	for _, pair := range metadata.Pairs {
		f.Metadata[pair.Key] = pair.Value
	}
	groups := slices.DeleteFunc(metadata.RowGroups, func(group rowGroup) bool { return group.Rows == 0 })
	for _, group := range groups {
		if err := f.check(group, schema.leaves); err != nil {
			return err
		}
		f.Rows += group.Rows
	}
	var noNaN []string
	_ = json.Unmarshal([]byte(f.Metadata[NoNaNKey]), &noNaN) // without the list, any column may hold NaN
	by := parseWriter(metadata.CreatedBy)
	for i := range f.Columns {
		column := &f.Columns[i]
		column.Stats = predicate.Stats{Type: column.Type, NoNulls: true, NoValues: true}
		var order *columnOrder
		if column.leaf >= 0 && len(metadata.Orders) == len(schema.leaves) {
			order = &metadata.Orders[column.leaf]
		}
		for _, group := range groups {
			part := part{Stats: predicate.Stats{Type: column.Type}}
			if column.leaf >= 0 && group.Chunks[column.leaf].Column.Valid {
				stored := group.Chunks[column.leaf].Column.V
				part.Stats, part.filterOffset = column.trust(stored.Statistics, group.Rows, order, by), stored.FilterOffset
			}
			part.NoNaN = part.NoNaN || slices.ContainsFunc(noNaN, func(name string) bool { return predicate.Fold(name) == column.Name })
			column.parts, column.Stats = append(column.parts, part), column.Stats.Union(part.Stats)
			column.HasFilter = column.HasFilter || part.filterOffset > 0
		}
	}
	return nil
}

// check finds a footer that does not fit its schema or its file, as when bytes were lost before it.
func (f *Footer) check(group rowGroup, leaves []leaf) error {
	if group.Rows < 0 || len(group.Chunks) != len(leaves) {
		return damaged("a row group has %d rows and %d of %d columns", group.Rows, len(group.Chunks), len(leaves))
	}
	for i, chunk := range group.Chunks {
		stored := chunk.Column.V
		if !chunk.Column.Valid || chunk.OtherFile != "" {
			continue
		}
		start := stored.DataOffset
		if stored.DictionaryOffset > 0 && (stored.DictionaryOffset < start || start == 0) {
			start = stored.DictionaryOffset
		}
		switch {
		case stored.Type != leaves[i].physical, len(stored.Path) == 0, predicate.Fold(stored.Path[len(stored.Path)-1]) != predicate.Fold(leaves[i].name):
			return damaged("a row group disagrees with the schema on the column %.100q", leaves[i].name)
		case start < 0, stored.Bytes < 0, stored.Bytes > f.start-start, stored.FilterOffset >= f.start:
			return damaged("the column %.100q lies beyond the file's data", leaves[i].name)
		}
	}
	return nil
}
