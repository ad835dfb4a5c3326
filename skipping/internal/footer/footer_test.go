package footer

import (
	"bytes"
	"encoding/binary"
	"math"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/columns"
	"github.com/thermocline/thermocline/skipping/internal/predicate"
)

func TestWhatIsTrusted(t *testing.T) {
	of := func(kind predicate.Kind, physical format.Type) Column {
		return Column{Type: predicate.Type{Kind: kind}, physical: physical}
	}
	text, double, integer := of(predicate.String, format.ByteArray), of(predicate.Float64, format.Double), of(predicate.Integer, format.Int32)
	unsigned, int96 := integer, of(predicate.Instant, format.Int96)
	unsigned.isUnsigned = true
	float := func(f float64) string { return string(binary.LittleEndian.AppendUint64(nil, math.Float64bits(f))) }
	bounds := func(low, high string) statistics { return statistics{Min: thrift.New(low), Max: thrift.New(high)} }
	old := func(low, high string) statistics {
		return statistics{OldMin: thrift.New(low), OldMax: thrift.New(high)}
	}
	with := func(s statistics, change func(*statistics)) statistics { change(&s); return s }
	ordered := &columnOrder{OfType: thrift.New(struct{}{})}
	const one, minusOne, spark = "\x01\x00\x00\x00", "\xff\xff\xff\xff", "parquet-mr version 1.13.1 (build x)"

	for name, c := range map[string]struct {
		column        Column
		stored        statistics
		order         *columnOrder
		writer, where string
		kept          bool
	}{
		"strings":                      {text, bounds("a", "b"), ordered, "", "x = 'c'", false},
		"strings in signed order":      {text, old("a", "ab"), ordered, spark, "x = 'aé'", true},
		"strings in no stated order":   {text, bounds("a", "b"), nil, "", "x = 'c'", true},
		"strings of Trino's":           {text, bounds("a", "é"), nil, "parquet-mr-trino version 434-dirty (build n/a)", "x = 'ü'", false},
		"strings of an old Trino":      {text, bounds("a", "b"), nil, "parquet-mr-trino version 433 (build n/a)", "x = 'c'", true},
		"an unknown order":             {integer, bounds(one, one), &columnOrder{}, "", "x = 2", true},
		"a cut string":                 {text, bounds("a", "sixteen letters."), ordered, "", "x = 'sixteen letters. And more'", true},
		"a string said to be cut":      {text, with(bounds("a", "b"), func(s *statistics) { s.IsMaxExact = thrift.New(false) }), ordered, "", "x = 'bb'", true},
		"a string without a maximum":   {text, statistics{Min: thrift.New("")}, ordered, "", "x = 'c'", true},
		"strings of an old parquet-mr": {text, bounds("a", "b"), ordered, "parquet-mr version 1.7.0", "x = 'c'", true},
		"strings of an old Arrow":      {text, bounds("a", "b"), ordered, "parquet-cpp-arrow version 5.0.0", "x = 'c'", true},
		"old integers":                 {integer, old(minusOne, one), nil, "", "x = 2", false},
		"old unsigned integers":        {unsigned, old(one, one), ordered, "", "x = 2", true},
		"unsigned in signed order":     {unsigned, bounds(minusOne, one), ordered, "", "x = 2", true},
		"a bound of the wrong width":   {integer, bounds("\x01", "\x01"), ordered, "", "x = 2", true},
		"INT96":                        {int96, bounds(one+one+one, one+one+one), ordered, spark, "x > '2024-01-01'", true},
		"NaN as the maximum":           {double, bounds(float(1), float(math.NaN())), ordered, spark, "x = 0", true},
		"NaN as the minimum":           {double, bounds(float(math.NaN()), float(1)), ordered, "", "x = 5", true},
		"a writer that shows NaN":      {double, bounds(float(1), float(2)), ordered, spark, "x > 5", false},
		"a writer that hides NaN":      {double, bounds(float(1), float(2)), ordered, "parquet-cpp-arrow version 20.0.0", "x > 5", true},
		"no NaN, by count":             {double, with(bounds(float(1), float(2)), func(s *statistics) { s.NaNs = thrift.New[int64](0) }), ordered, "", "x > 5", false},
		"NaN, by count":                {double, with(bounds(float(1), float(2)), func(s *statistics) { s.NaNs = thrift.New[int64](1) }), ordered, spark, "x > 5", true},
		"no count of nulls":            {integer, bounds(one, one), ordered, spark, "x IS NULL", true},
		"a lone zero of nulls":         {integer, statistics{Nulls: thrift.New[int64](0)}, ordered, "", "x IS NULL", true},
		"only nulls":                   {integer, statistics{Nulls: thrift.New[int64](10)}, ordered, "", "x = 1", false},
		"only nulls, yet bounds":       {integer, with(bounds(one, one), func(s *statistics) { s.Nulls = thrift.New[int64](10) }), ordered, "", "x = 1", true},
	} {
		where, err := predicate.Parse(c.where, nil)
		require.NoError(t, err)
		assert.Equal(t, c.kept, where.MayMatch([]predicate.Stats{c.column.trust(c.stored, 10, c.order, parseWriter(c.writer))}), name)
	}
}

// pyarrow carries a footer's keys over to whatever it makes of the table.
func TestOnlyOurOwnListOfColumnsWithoutNaNCounts(t *testing.T) {
	for by, want := range map[[2]string]bool{{WriterName, WriterVersion}: true, {WriterName, "2"}: false, {"parquet-cpp-arrow", "21.0.0"}: false} {
		var file bytes.Buffer
		require.NoError(t, parquet.Write(&file, []struct{ X float64 }{{1}}, parquet.CreatedBy(by[0], by[1], ""), parquet.KeyValueMetadata(NoNaNKey, `["X"]`)))
		read, err := Read(bytes.NewReader(file.Bytes()), int64(file.Len()))
		require.NoError(t, err)
		assert.Equal(t, want, read.Columns[0].Stats.NoNaN, by)
	}
}

func FuzzRead(f *testing.F) {
	type record struct {
		ID    int64   `parquet:"id"`
		Name  *string `parquet:"name"`
		Price [5]byte `parquet:"price,decimal(2:10)"`
		At    int64   `parquet:"at,timestamp"`
		Inner struct {
			Ratio float32
			Tags  []int32
		}
	}
	var file bytes.Buffer
	filters := parquet.BloomFilters(parquet.SplitBlockFilter(10, "id"), parquet.SplitBlockFilter(10, "price"))
	require.NoError(f, parquet.Write(&file, []record{{ID: 1, Name: new("a")}, {ID: 2}}, filters))
	f.Add(file.Bytes())
	f.Fuzz(func(t *testing.T, content []byte) {
		read, err := Read(bytes.NewReader(content), int64(len(content)))
		if err != nil {
			require.ErrorIs(t, err, columns.ErrDamaged)
			return
		}
		for i, column := range read.Columns {
			if column.Stats.Bounded {
				require.LessOrEqual(t, column.Stats.Min, column.Stats.Max)
				if _, err := read.Filter(&read.Columns[i]).Holds(column.Stats.Min); err != nil {
					require.ErrorIs(t, err, columns.ErrDamaged)
				}
			}
		}
	})
}
