package predicate

import (
	"math"
	"math/big"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func ranged(kind Kind, low, high Value) Stats {
	return Stats{Type: Type{Kind: kind}, Bounded: true, Min: low, Max: high, NoNulls: true}
}

func at(text string) Value {
	parsed, err := time.Parse(time.DateTime, text)
	if err != nil {
		panic(err)
	}
	return Time(parsed.UnixMicro(), 1000)
}

func with(s Stats, change func(*Stats)) Stats {
	change(&s)
	return s
}

func holding(s Stats, values ...Value) Stats {
	s.Holds = func(v Value) bool {
		for _, held := range values {
			if v == held {
				return true
			}
		}
		return false
	}
	return s
}

func folder(text string) Stats { return Stats{Folder: NewFolder(text)} }

// mayMatch gives the column x its statistics, and the others none.
func mayMatch(t *testing.T, text string, zone *time.Location, x Stats) bool {
	p, err := Parse(text, zone)
	require.NoError(t, err, text)
	columns := make([]Stats, len(p.Columns()))
	for i, name := range p.Columns() {
		if name == "x" {
			columns[i] = x
		}
	}
	return p.MayMatch(columns)
}

func TestWhatIsKeptAndWhatIsRuledOut(t *testing.T) {
	tens, floats := ranged(Integer, Int(10), Int(20)), ranged(Float64, Float(1), Float(2))
	tenth := Float(float64(float32(0.1)))
	noon := ranged(Instant, at("2024-01-02 12:00:00"), at("2024-01-02 13:00:00"))
	for name, c := range map[string]struct {
		x              Stats
		kept, ruledOut string
	}{
		"integers": {tens,
			"x = 10; x <= 10; 20 <= x; x > 19.5; X IN (1, 15); \"X\" <> 10; x NOT BETWEEN 10 AND 19; x = '9.6'; x < '9'; x IS NOT NULL; x < 1e400; TRUE",
			"x = 9; x < 10; 20 < x; x = 15.5; x IN (1, 21); x NOT BETWEEN 10 AND 20; x BETWEEN 16 AND 15; x = '9'; x IS NULL; x < -1; `x` >= 1e2; FALSE"},
		"three values": {with(Exactly(Type{Kind: Integer}, Int(5)), func(s *Stats) { s.NoNulls = false }),
			"x IN (5, NULL); NOT x IS NOT NULL; NOT (x = 5 AND y = 1); x NOT BETWEEN NULL AND 4; NOT NOT x = 5",
			"NOT x = 5; x NOT IN (4, NULL); x = NULL; NOT x = NULL; NOT (x = 5 OR y = 1); NOT NULL; x NOT IN (4, 5); x IN (NULL)"},
		"only nulls":    {Stats{NoValues: true}, "x IS NULL; NOT isnan(x)", "x = 1; x <> 1; NOT x < 1; x IS NOT NULL; x NOT LIKE 'a%'"},
		"no statistics": {Stats{}, "x = 1; x IS NULL; x IS NOT NULL; NOT x = 'a'", ""},
		"not understood": {tens,
			"x + 1 = 0; NOT f(x); x = 0 OR f(x); NOT (x > 0 AND f(x)); (x = 0) IS NOT TRUE; x = y; x = 0 + 15; x = 1_5; x = 0x0F; x <=> 0; " +
				"CASE WHEN y AND x = 0 AND y THEN 1 END = 1; (SELECT y AND x = 0 FROM t); y BETWEEN 1 AND x = 0; x = 0 = FALSE; x = 'a'; x LIKE '1%'",
			"f(x) AND x = 0; NOT (f(x) OR x > 0); y BETWEEN 1 AND z AND x = 0; x = 0 /* OR 1 */ -- OR 1"},
		"unsigned": {ranged(Integer, BigInt(new(big.Int).SetUint64(1<<63)), BigInt(new(big.Int).SetUint64(math.MaxUint64))),
			"x = 18446744073709551615; x = 1.8446744073709552e19; x IN (9223372036854775807, 1e0)", "x < 0; x = 9223372036854775807; x > 18446744073709551615"},
		"decimals": {with(ranged(Decimal, Int(-125), Int(125)), func(s *Stats) { s.Type.Scale = 2 }),
			"x = 1.25; x = '1.251'; x <= -1.25; x >= 1.25e0", "x > 1.25; x = 2; x < -1.250; x = 1.26; x > DECIMAL '1.25'"},
		"floats that may hide NaN": {floats,
			"x > 5; x >= 5; NOT x < 5; NOT x > 0; x NOT BETWEEN 0 AND 5; x = 'NaN'; isnan(x); x > 5 AND x = 'NaN'; x > 5 OR x < 0; x > 5 AND (x < 9 OR y)",
			"x = 5; x < 1; x BETWEEN 5 AND 6; x >= 5 AND x <= 6; x > 5 AND NOT isnan(x); x < 9 AND (x > 5 OR x = 0)"},
		"floats without NaN": {with(floats, func(s *Stats) { s.NoNaN = true }), "x >= 2", "x > 2; NOT x > 0; is_nan(x)"},
		"zeros":              {Exactly(Type{Kind: Float64}, Float(math.Copysign(0, -1))), "x = 0; x >= 0.0; x <= -0.0", "x < 0; x > -0.0; x <> 0"},
		"a real":             {Exactly(Type{Kind: Float32}, tenth), "x = 0.1; x > 0.1; x <> 0.1; x <= 0.1", "x < 0.1; x = 0.11"},
		"strings": {ranged(String, "b", "it's"),
			`x = 'it''s'; x LIKE 'it%'; x = 5; x = DATE '2020-01-01'; x = 'z\n'; x LIKE '%z'; x = 'it''s  '; x = "z"; x = 'z' COLLATE NOCASE`,
			"x = 'B'; x > 'it''s'; x < 'b'; x LIKE 'j%'; x = 'é'; x < ''"},
		"a prefix":  {ranged(String, "ab", "abz"), "x NOT LIKE 'abc%'", "x NOT LIKE 'ab%'; x NOT LIKE '%'"},
		"a char(4)": {holding(ranged(String, "ab  ", "wxyz"), "ab  ", "wxyz"), "x = 'ab'", "x = 'cd'"},
		"a filter":  {holding(tens, Int(12)), "x = 12; x IN (11, 12); x <> 13; x > 13; x = 13 OR y; x = '12.4'", "x = 13; x IN (11, 13, 40); NOT x <> 13"},
		"booleans":  {Exactly(Type{Kind: Boolean}, Int(0)), "NOT x; x = FALSE; x = 1", "x; x = TRUE"},
		"dates": {Exactly(Type{Kind: Date}, Int(19724)),
			"x = DATE '2024-01-02'; x = '2024-1-2'; x = '2024-01-02 10:00:00'; x < TIMESTAMP '2024-01-02 10:00:00'; x = 'today'; x = '2024-02-30'",
			"x < '2024-01-02'; x = CAST('2024-01-03' AS DATE); x > '2024-01-02'::date; x >= TIMESTAMP '2024-01-02 10:00:00'"},
		"the Julian calendar": {Exactly(Type{Kind: Date}, Int(-354280)), "x = DATE '1000-01-01'", "x = DATE '1000-03-01'"},
		"timestamps": {ranged(Timestamp, at("2024-01-01 00:00:00"), at("2024-01-01 23:59:59.9996")),
			"x >= DATE '2024-01-02'; x <= '2024-01-01'; x > '2024-01-02 03:00:00Z'", "x > DATE '2024-01-02'; x < '2024-01-01'; x = TIMESTAMP '2024-01-02 00:00:00.001'"},
		"instants": {noon,
			"x < TIMESTAMP '2024-01-02 01:00:00'; x = '2024-01-02T14:30:00+02:00'; x = TIMESTAMP '2024-01-02 01:00:00 UTC'",
			"x < '2024-01-01'; x = '2024-01-02T12:30:00+02:00'; x > TIMESTAMPTZ '2024-01-02 13:00:00Z'"},
		"a folder of digits": {folder("09"), "x = 9; x = '09'; x = '9'; x < '1'; x > '8'; x = '0x9'; x LIKE '0%'; x LIKE '9%'; x NOT LIKE '0%'", "x = 10; x = '10'; x = 'abc'; x IS NULL; x > 9"},
		"a folder of a date": {folder("2024-01-02"),
			"x = DATE '2024-01-02'; x = '2024-1-2'; x = 20240102; x LIKE '2024-01%'", "x = '2024-01-03'; x < DATE '2024-01-02'; x >= '2024-02'; x LIKE '2023%'; x <> '2024-01-02'"},
		"a folder of a fraction": {folder("1.54"), "x = 1.54; x = 1.5; x IN (2, 3); x = 1; x <= 1", "x = 1.6; x = 3; x >= 2; x > 1.6; x < 1; x = '2'; x = '1'"},
		"a negative fraction":    {folder("-15e-1"), "x = -1.5; x = -2; x = -1", "x = 0; x = -3; x <= -2"},
		"a folder of an hour": {folder("1969-01-02 10:00:00"),
			"x = DATE '1969-01-02'; x <= DATE '1969-01-02'; x BETWEEN TIMESTAMP '1969-01-02 09:00:00' AND DATE '1969-01-02'", "x = DATE '1969-01-03'; x < DATE '1969-01-02'; x < TIMESTAMP '1969-01-02 09:00:00'; x LIKE '1970%'"},
		"a folder of a short year":  {folder("24-01-02"), "x = '24-01-02'; x = '24-1-2'; x < '2000-01-01'", "x = '24-01-03'; x < '24-01-02'; x = 'abc'"},
		"a folder of Java's":        {folder("7d"), "x = '7'; x = '7d'; x LIKE '7.0%'; x <> '7d'", "x = '1d'; x = 'abc'"},
		"a folder of a spaced date": {folder("2024 01 02"), "x = '2024-01-02'", "x = '2024 01 03'"},
		"a folder of an integer":    {folder("9"), "x NOT IN (9.0, 1); x BETWEEN '2024' AND 9", "x <> 9; x NOT IN ('9', '1'); x BETWEEN 1 AND 8"},
		"one day":                   {Exactly(Type{Kind: Date}, Int(1)), "x NOT IN ('1970-1-2')", "x <> DATE '1970-01-02'; x IN ('1970-1-3')"},
		"a folder in hexadecimal":   {folder("0x10"), "x = '16'; x = 16", "x = '0x11'"},
		"a day and an hour":         {folder("2024-01-02-10"), "x = DATE '2024-01-02'", "x = '2024-01-02-11'; x < '2024-01-02'"},
		"a folder of text":          {folder("a/b"), "x = 'a/b'; x = 1; x IS NOT NULL", "x = 'a'; x <> 'a/b'; x = '1'"},
		"Hive's null":               {folder(DefaultPartition), "x IS NULL; x = '" + DefaultPartition + "'", "x IS NOT NULL; x <> 'a'; x = 1; NOT x > 1"},
		"DuckDB's null":             {folder("NULL"), "x IS NULL; x = 'NULL'; x IS NOT NULL; x NOT IN (1, 2)", "x = 'a'; x = 1"},
	} {
		t.Run(name, func(t *testing.T) {
			for want, list := range map[bool]string{true: c.kept, false: c.ruledOut} {
				for text := range strings.SplitSeq(list, "; ") {
					assert.True(t, text == "" || want == mayMatch(t, text, nil, c.x), "%s: want kept=%t", text, want)
				}
			}
		})
	}
	t.Run("a known zone", func(t *testing.T) {
		east := time.FixedZone("", 2*3600)
		assert.False(t, mayMatch(t, "x < TIMESTAMP '2024-01-02 12:00:00'", time.UTC, noon))
		assert.True(t, mayMatch(t, "x = TIMESTAMP '2024-01-02 14:30:00'", east, noon))
		assert.False(t, mayMatch(t, "x = TIMESTAMP '2024-01-02 15:30:00'", east, noon))
	})
}

func TestSlipsAreRefusedWithTheirPlace(t *testing.T) {
	for text, want := range map[string]string{
		"x = 'a":                        "character 5: the quote ' is not closed",
		"(x = 1":                        "character 1: ( has no )",
		"é = 1)":                        "character 6: ) closes nothing",
		"x =":                           "missing after =",
		"x = = 1":                       "missing after =",
		"> 1":                           "missing before >",
		"x IN ()":                       "missing after IN",
		"x = 1 AND":                     "a condition is missing",
		"x BETWEEN 1":                   "BETWEEN lacks its AND",
		"x = 1; DROP TABLE t":           `";" has no place`,
		"WHERE x = 1":                   "only the condition",
		`x = 'a\' OR y = 'b'`:           "backslash",
		"x = 1 /* /* */ OR y */":        "comment within a comment",
		"x = '\xff'":                    "not UTF-8",
		strings.Repeat("(", 200):        "nested more than",
		strings.Repeat(" ", MaxBytes+1): "longer than 256 KiB",
	} {
		_, err := Parse(text, nil)
		assert.ErrorContains(t, err, want, "%.40s", text)
	}
}

func TestItSaysWhatItCannotUse(t *testing.T) {
	p, err := Parse("lower(s) = 'a' AND S.Id = 1 AND t < '2024-01-01'", nil)
	require.NoError(t, err)
	assert.Equal(t, []string{"lower(s) = 'a'"}, p.Unread())
	assert.Equal(t, []string{"s.id", "t"}, p.Columns())
	assert.Empty(t, p.Doubts(0, Type{Kind: Integer}))
	assert.Contains(t, p.Doubts(0, Type{Kind: String})[0], "S.Id = 1 is taken to match any value")
	assert.Empty(t, p.Doubts(1, Type{Kind: Timestamp}))
	assert.Contains(t, p.Doubts(1, Type{Kind: Instant})[0], "time zone")
}

func TestPinnedValues(t *testing.T) {
	for text, want := range map[string][]Value{
		"x = 1 AND y = 2": {Int(1)}, "x IN (1, 2) OR x = 3 AND f(y)": {Int(1), Int(2), Int(3)},
		"x = 1 OR y = 2": nil, "x <> 1": nil, "x = 1 OR x > 5": nil, "x = 'a'": nil, "x = 1 OR f(x)": nil,
	} {
		p, err := Parse(text, nil)
		require.NoError(t, err)
		values, found := p.Pinned(0, Type{Kind: Integer})
		require.Equal(t, want != nil, found, text)
		assert.True(t, !found || assert.Equal(t, want, values), text)
	}
}

func TestValuesSortAsTheirBytes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a, b := rapid.Int64().Draw(t, "a"), rapid.Int64().Draw(t, "b")
		f, g := rapid.Float64().Draw(t, "f"), rapid.Float64().Draw(t, "g")
		require.Equal(t, a < b, Int(a) < Int(b))
		require.Equal(t, a < b, Time(a, 1e6) < Time(b, 1e6))
		require.Equal(t, a, Int(a).BigInt().Int64())
		require.Equal(t, f < g, Float(f) < Float(g))
		require.True(t, f == Float(f).Float())
	})
}

// A value passes a condition or its opposite, so a file of one value cannot be ruled out by both.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		"x BETWEEN 1 AND 2e3 OR NOT (y IN ('a', -1.5) AND \"z\".w IS NOT NULL)", "x >= TIMESTAMP '2024-01-02 03:04:05.678+01:00'",
		"CASE WHEN f(x[1]) THEN 1 END = 1 -- c", "x LIKE 'a%' AND isnan(x)", "'2024-01-02'::date < x",
	} {
		f.Add(seed, "2024-01-02", int64(7))
	}
	f.Fuzz(func(t *testing.T, text, value string, n int64) {
		p, err := Parse(text, nil)
		if err != nil || strings.Contains(strings.ToUpper(text), "NULL") {
			return
		}
		opposite, err := Parse("NOT ("+text+"\n)", nil)
		if err != nil {
			return
		}
		files := []Stats{Exactly(Type{Kind: String}, Value(value)), Exactly(Type{Kind: Float32}, Float(float64(float32(n)))), Exactly(Type{Kind: Decimal, Scale: 2}, Int(n))}
		for _, kind := range []Kind{Integer, Date, Timestamp, Instant} {
			files = append(files, Exactly(Type{Kind: kind}, Int(n)))
		}
		if !NewFolder(value).mayBeNull {
			files = append(files, folder(value))
		}
		for _, file := range files {
			columns := make([]Stats, len(p.Columns()))
			for i := range columns {
				columns[i] = file
				p.Doubts(i, file.Type)
			}
			require.True(t, p.MayMatch(columns) || opposite.MayMatch(columns), "%+v", file)
		}
	})
}
