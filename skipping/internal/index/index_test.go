package index

import (
	"math/big"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/thermocline/thermocline/internal/hudi"
	"github.com/thermocline/thermocline/skipping/internal/predicate"
)

func TestPackedBoundsStillHold(t *testing.T) {
	bound := rapid.Map(rapid.SliceOfN(rapid.SampledFrom([]byte{0, 'a', 0xff}), 60, 300), func(b []byte) predicate.Value { return predicate.Value(b) })
	rapid.Check(t, func(t *rapid.T) {
		a, b := bound.Draw(t, "a"), bound.Draw(t, "b")
		s := predicate.Stats{Type: predicate.Type{Kind: predicate.String}, Bounded: true, Min: min(a, b), Max: max(a, b), NoNulls: true}
		again := packed(pack(pack(nil, s, false), s, true)).skip(1)
		got := again.unpack(s.Type)
		require.True(t, again.hasFilter() && got.NoNulls && !got.NoValues)
		require.True(t, !got.Bounded || got.Min <= s.Min && got.Max >= s.Max)
	})
}

func TestHudiStatisticsThatMayBeFalseAreNotUsed(t *testing.T) {
	of := func(kind predicate.Kind) hudiColumn {
		return hudiColumn{Type: predicate.Type{Kind: kind}, unit: time.Microsecond}
	}
	same := func(value any, nulls int64, isUntyped bool) hudi.Statistics {
		return hudi.Statistics{Known: true, Min: value, Max: value, Values: 9, Nulls: nulls, Untyped: isUntyped}
	}
	assert.True(t, of(predicate.String).trust(same("a", 0, true)).Bounded)
	assert.True(t, of(predicate.Integer).trust(same(int64(1), 3, true)).Bounded)
	assert.True(t, of(predicate.Instant).trust(same(time.Unix(1, 0), 0, false)).Bounded)
	for name, s := range map[string]predicate.Stats{
		"zeros for NaN":              of(predicate.Float64).trust(same(0.0, 0, false)),
		"nulls for long strings":     of(predicate.String).trust(same("a", 3, false)),
		"only nulls":                 of(predicate.Integer).trust(same(nil, 9, false)),
		"a type that has changed":    of(predicate.String).trust(same(int64(1), 0, false)),
		"a time in the old encoding": of(predicate.Instant).trust(same(time.Unix(1, 0), 0, true)),
		"a decimal of another scale": of(predicate.Decimal).trust(same(big.NewRat(1, 2), 0, false)),
	} {
		assert.Zero(t, s, name)
	}
}

func TestTheTableUsedLongestAgoIsForgotten(t *testing.T) {
	tables := NewTables(100)
	grow := func(name string, bytes int64) (before int64) {
		table, release, err := tables.Take(t.Context(), name)
		require.NoError(t, err)
		defer release()
		before, table.bytes = table.bytes, table.bytes+bytes
		return before
	}
	grow("a", 40)
	grow("b", 40)
	grow("a", 0)
	grow("c", 40)
	grow("too large", 101)
	assert.Equal(t, []int64{40, 0, 40, 0}, []int64{grow("a", 0), grow("b", 0), grow("c", 0), grow("too large", 0)})
}
