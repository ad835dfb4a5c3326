// Package footer reads from a Parquet file what can be trusted about its values: bounds, nulls and bloom filters.
package footer

import (
	"encoding/json"
	"errors"
	"io"
	"slices"

	"github.com/thermocline/thermocline/internal/columns"
	"github.com/thermocline/thermocline/skipping/internal/predicate"
)

const (
	// WriterName and WriterVersion sign the files of a rewrite. The version is that of the keys in their footers.
	WriterName, WriterVersion = "thermocline", "1"
	// NoNaNKey is the key under which such a file lists, in JSON, the float columns that hold no NaN.
	NoNaNKey = "thermocline.no_nan"
)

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
	var metadata fileMetadata
	tail, err := columns.ReadFooter(file, size, &metadata)
	if errors.Is(err, columns.ErrEncrypted) {
		return &Footer{}, nil
	} else if err != nil {
		return nil, err
	}
	f := &Footer{file: file, start: size - int64(len(tail))}
	if err := f.describe(metadata); err != nil {
		return nil, err
	}
	return f, nil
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
	by := parseWriter(metadata.CreatedBy)
	if by.listsNoNaN {
		_ = json.Unmarshal([]byte(f.Metadata[NoNaNKey]), &noNaN) // without the list, any column may hold NaN
	}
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
		return columns.Damaged("a row group has %d rows and %d of %d columns", group.Rows, len(group.Chunks), len(leaves))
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
			return columns.Damaged("a row group disagrees with the schema on the column %.100q", leaves[i].name)
		case start < 0, stored.Bytes < 0, stored.Bytes > f.start-start, stored.FilterOffset >= f.start:
			return columns.Damaged("the column %.100q lies beyond the file's data", leaves[i].name)
		}
	}
	return nil
}
