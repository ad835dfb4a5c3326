package index

import (
	"context"
	"math/big"
	"slices"
	"strings"
	"time"

	"github.com/thermocline/thermocline/internal/hudi"
	"github.com/thermocline/thermocline/skipping/internal/footer"
	"github.com/thermocline/thermocline/skipping/internal/predicate"
	"github.com/thermocline/thermocline/skipping/internal/table"
)

const (
	recordKeyColumn = "_hoodie_record_key"
	// maxRecordKeys bounds the keys that are tried on each filter.
	maxRecordKeys = 100_000
)

// hudiVersion is what is remembered of one version of a Hudi table.
type hudiVersion struct {
	listing *table.Listing
	// schema is that of the newest base file. It is nil until a predicate needs it.
	schema map[string]hudiColumn
	// indexed has the columns that the metadata table was asked for, with an entry for each file. It is
	// nil for a column that is not indexed, and empty for a file of which nothing can be trusted.
	indexed map[string][]packed
	// known has each file's summary once it has been needed, which spares later queries the look-up.
	known []summary
	bytes int64
}

type hudiColumn struct {
	predicate.Type
	spelling string
	unit     time.Duration
}

func (t *Table) follow(listing *table.Listing) {
	if listing.Hudi == nil {
		t.hudi = nil
	} else if t.Listing() != listing {
		t.hudi = &hudiVersion{
			listing: listing, indexed: map[string][]packed{}, known: make([]summary, len(listing.Files)), bytes: int64(listedBytes * len(listing.Files)),
		}
	}
}

// readSchema also remembers the file's statistics.
func (q *query) readSchema(ctx context.Context) error {
	if q.hudi.schema != nil {
		return nil
	}
	var newest *table.File
	instant := func(file *table.File) string { return file.Key[strings.LastIndexByte(file.Key, '_')+1:] }
	for i := range q.files {
		if file := &q.files[i]; file.Key != "" && (newest == nil || instant(file) > instant(newest)) {
			newest = file
		}
	}
	if newest == nil {
		return nil
	}
	return withFooter(ctx, newest, nil, func(read *footer.Footer) error {
		shape := q.remember(newest, read).shape
		q.hudi.schema = map[string]hudiColumn{}
		for _, column := range read.Columns {
			if shape.place(column.Name) == ambiguous {
				column.Type = predicate.Type{}
			}
			q.hudi.schema[strings.Clone(column.Name)] = hudiColumn{column.Type, strings.Clone(column.Spelling), column.Unit()}
		}
		return nil
	})
}

// printsPlainly reports whether Hudi spells the column's values as a query would, in folders and in record keys.
func (v *hudiVersion) printsPlainly(column string) bool {
	described, inFiles := v.schema[column]
	return !inFiles || slices.Contains([]predicate.Kind{predicate.String, predicate.Integer, predicate.Boolean, predicate.Date}, described.Kind)
}

// readIndex asks the metadata table for the columns that it has not been asked for.
func (v *hudiVersion) readIndex(ctx context.Context, columns []string) error {
	var names, spellings []string
	for _, name := range columns {
		// A NaN makes Hudi record a false range for a float, which nothing in the record betrays.
		column := v.schema[name]
		if _, asked := v.indexed[name]; !asked && !slices.Contains([]predicate.Kind{predicate.Opaque, predicate.Float32, predicate.Float64}, column.Kind) {
			names, spellings = append(names, name), append(spellings, column.spelling)
		}
	}
	found, err := v.listing.Hudi.Statistics(ctx, spellings)
	if err != nil {
		return err
	}
	for i, name := range names {
		v.indexed[name] = nil
		for _, stored := range found[spellings[i]] {
			var entry packed
			if s := v.schema[name].trust(stored); s.Bounded {
				entry = packed(pack(nil, s, false))
			}
			v.indexed[name], v.bytes = append(v.indexed[name], entry), v.bytes+int64(len(entry))+24
		}
	}
	return nil
}

// trust knows nothing where the record may be false.
func (c hudiColumn) trust(stored hudi.Statistics) predicate.Stats {
	low, isLow := c.value(stored.Min, stored.Untyped)
	high, isHigh := c.value(stored.Max, stored.Untyped)
	// A row group whose long strings left it without statistics is counted as nulls, and is missing from the range.
	if !stored.Known || !isLow || !isHigh || low > high || c.Kind == predicate.String && stored.Nulls != 0 {
		return predicate.Stats{}
	}
	return predicate.Stats{Type: c.Type, Bounded: true, Min: low, Max: high, NoNulls: stored.Nulls == 0}
}

// value fails for a bound that is not of the column's present type.
func (c hudiColumn) value(bound any, isUntyped bool) (_ predicate.Value, ok bool) {
	switch bound := bound.(type) {
	case int64:
		return predicate.Int(bound), c.Kind == predicate.Integer
	case string:
		return predicate.Value(bound), c.Kind == predicate.String
	case hudi.Date:
		return predicate.Int(int64(bound)), c.Kind == predicate.Date
	case *big.Rat:
		// The old encoding has one scale for all columns.
		unscaled := new(big.Rat).SetInt(new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(c.Scale)), nil))
		unscaled.Mul(unscaled, bound)
		return predicate.BigInt(unscaled.Num()), c.Kind == predicate.Decimal && unscaled.IsInt() && !isUntyped
	case time.Time:
		// The old encoding went through the zone and the calendar of the writer's JVM, and cut to milliseconds.
		return predicate.Time(bound.UnixMicro(), int64(time.Microsecond)), c.unit >= time.Microsecond && !isUntyped
	}
	return "", false
}

// recordKeys returns keys of which every matching row has one, if the predicate gives them.
func (q *query) recordKeys() (keys []string, found bool) {
	if keys, found = q.pinned(recordKeyColumn); found {
		return keys, true
	}
	snapshot := q.hudi.listing.Hudi
	if len(snapshot.RecordKeyFields) == 0 || snapshot.RenamesColumns {
		return nil, false
	}
	rows := [][]string{nil}
	for _, field := range snapshot.RecordKeyFields {
		values, found := q.pinned(predicate.Fold(field))
		if !found || len(rows)*len(values) > maxRecordKeys {
			return nil, false
		}
		var longer [][]string
		for _, row := range rows {
			for _, value := range values {
				longer = append(longer, append(slices.Clip(row), value))
			}
		}
		rows = longer
	}
	for _, row := range rows {
		spellings := snapshot.RecordKeys(row...)
		if spellings == nil {
			return nil, false
		}
		keys = append(keys, spellings...)
	}
	return keys, true
}

// pinned spells the values that the predicate allows a string or an integer.
func (q *query) pinned(name string) (texts []string, found bool) {
	at, of := slices.Index(q.columns, name), q.hudi.schema[name].Type
	if at < 0 || q.isMixed[at] || of.Kind != predicate.String && of.Kind != predicate.Integer {
		return nil, false
	}
	values, found := q.Where.Pinned(at, of)
	for _, value := range values {
		if of.Kind == predicate.Integer {
			value = predicate.Value(value.BigInt().String())
		}
		texts = append(texts, string(value))
	}
	return texts, found
}

// mayHoldKey is true of a file that has no filter.
func mayHoldKey(read *footer.Footer, keys []string) (bool, error) {
	filter, err := hudi.ParseKeyFilter(func(key string) (string, bool) {
		value, found := read.Metadata[key]
		return value, found
	})
	return filter == nil || slices.ContainsFunc(keys, filter.MayHold), err
}
