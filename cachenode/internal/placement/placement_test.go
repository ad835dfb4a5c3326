package placement

import (
	"cmp"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/zeebo/xxh3"
	"pgregory.net/rapid"
)

func equals(count int) (members []Member) {
	for i := range count {
		members = append(members, Member{ID: fmt.Sprint("cache-", i), Weight: 2 << 40})
	}
	return members
}

// eachChunk visits files of four chunks, a hundred to a partition.
func eachChunk(count int, visit func(path string, chunk int64)) {
	for file := range count / 4 {
		path := fmt.Sprintf("s3://lake/sales.db/orders/dt=%d/part-%05d.parquet", file/100, file%100)
		for chunk := range int64(4) {
			visit(path, chunk)
		}
	}
}

func shares(members []Member, chunks int) []int {
	table, held := New(members), make([]int, len(members))
	eachChunk(chunks, func(path string, chunk int64) {
		primary, _ := table.Owners(path, chunk)
		held[primary]++
	})
	return held
}

func TestSharesFollowWeights(t *testing.T) {
	members := []Member{{"a", 1}, {"b", 1}, {"c", 2}, {"d", 4}}
	for i, held := range shares(members, 200_000) {
		assert.InEpsilon(t, 25_000*members[i].Weight, held, 0.02)
	}
}

func TestANewMemberTakesItsShareAndMovesNothingElse(t *testing.T) {
	for size, chunks := range map[int]int{4: 100_000, 40: 100_000} {
		before, after, moved := New(equals(size)), New(equals(size+1)), 0
		eachChunk(chunks, func(path string, chunk int64) {
			old, _ := before.Owners(path, chunk)
			if primary, secondary := after.Owners(path, chunk); primary != old {
				moved++
				require.Equal(t, []int{size, old}, []int{primary, secondary})
			}
		})
		t.Logf("one added to %d moves %.4f of the chunks", size, float64(moved)/float64(chunks))
		assert.InEpsilon(t, chunks/(size+1), moved, 0.06)
	}
}

func TestOwnersAreTheTwoBestScores(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		members := equals(rapid.IntRange(1, 12).Draw(t, "members"))
		for i := range members {
			members[i].Weight = rapid.Int64Range(1, 4).Draw(t, "weight")
		}
		path, chunk := rapid.String().Draw(t, "path"), rapid.Int64Min(0).Draw(t, "chunk")
		score := func(m Member) float64 {
			return class{weight: float64(m.Weight)}.score(mix(xxh3.HashStringSeed(path, uint64(chunk)) ^ xxh3.HashString(m.ID)))
		}
		ranked := append(slices.SortedFunc(slices.Values(members), func(a, b Member) int { return cmp.Compare(score(b), score(a)) }), Member{})
		primary, secondary := New(members).Owners(path, chunk)
		require.Equal(t, []int{slices.Index(members, ranked[0]), slices.Index(members, ranked[1])}, []int{primary, secondary})
	})
}

func TestPlacementIsTheSameInEveryRelease(t *testing.T) {
	assert.Equal(t, []int{218, 362, 420}, shares([]Member{{"a", 1}, {"b", 2}, {"c", 2}}, 1000))
}
