package curve_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/thermocline/thermocline/skipping/internal/curve"
)

// walk lists every point of a grid in the curve's order, and fails unless each has a place of its own.
func walk(t *testing.T, c curve.Curve, dimensions, bits int) [][]uint32 {
	points := make([][]uint32, 1<<(dimensions*bits))
	for n := range points {
		point := make([]uint32, dimensions)
		for i := range point {
			point[i] = uint32(n >> (i * bits) & (1<<bits - 1))
		}
		place := c.Position(slices.Clone(point), bits) >> (64 - dimensions*bits)
		if points[place] != nil {
			t.Fatalf("%s puts both %v and %v at %d", c, points[place], point, place)
		}
		points[place] = point
	}
	return points
}

func distance(a, b []uint32) (steps uint32) {
	for i := range a {
		steps += max(a[i], b[i]) - min(a[i], b[i])
	}
	return steps
}

func TestEveryCurveVisitsEachPointOnceAndHilbertNeverJumps(t *testing.T) {
	for dimensions := 1; dimensions <= curve.MaxDimensions; dimensions++ {
		for bits := 1; bits*dimensions <= 12; bits++ {
			assert.True(t, slices.IsSortedFunc(walk(t, curve.Linear, dimensions, bits), slices.Compare))
			walk(t, curve.ZOrder, dimensions, bits)
			points := walk(t, curve.Hilbert, dimensions, bits)
			for i := 1; i < len(points); i++ {
				if distance(points[i-1], points[i]) != 1 {
					t.Fatalf("a jump from %v to %v", points[i-1], points[i])
				}
			}
		}
	}
}

func TestZOrderDrawsAZ(t *testing.T) {
	assert.Equal(t, [][]uint32{{0, 0}, {0, 1}, {1, 0}, {1, 1}, {0, 2}}, walk(t, curve.ZOrder, 2, 2)[:5])
}

func TestHilbertStepsToANeighbourOnTheFullGrid(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		dimensions := rapid.IntRange(1, curve.MaxDimensions).Draw(t, "dimensions")
		bits := curve.Bits(dimensions)
		point := rapid.SliceOfN(rapid.Uint32Range(0, 1<<bits-1), dimensions, dimensions).Draw(t, "point")
		place := func(point []uint32) uint64 {
			return curve.Hilbert.Position(slices.Clone(point), bits) >> (64 - dimensions*bits)
		}
		var around []uint64
		for i := range point {
			for _, step := range []int{-1, 1} {
				neighbour := slices.Clone(point)
				if neighbour[i] += uint32(step); neighbour[i] < 1<<bits {
					around = append(around, place(neighbour))
				}
			}
		}
		here, last := place(point), ^uint64(0)>>(64-dimensions*bits)
		require.True(t, here == last || slices.Contains(around, here+1))
		require.True(t, here == 0 || slices.Contains(around, here-1))
	})
}

func TestCutsKeepEveryRowInFilesOfAFairSize(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		positions := rapid.SliceOfN(rapid.Uint64(), 1, 40).Draw(t, "positions")
		counts := rapid.SliceOfN(rapid.IntRange(1, 100), len(positions), len(positions)).Draw(t, "counts")
		var rows int64
		for _, count := range counts {
			rows += int64(count)
		}
		files := rapid.IntRange(1, int(rows)).Draw(t, "files")
		census := curve.NewCensus(files)
		for i, position := range positions {
			for range counts[i] {
				census.Add(position)
			}
		}
		sizes, mean := census.Cut(), float64(rows)/float64(files)
		require.Len(t, sizes, files)
		require.GreaterOrEqual(t, slices.Min(sizes), max(1, int64(mean/2)))
		require.Less(t, float64(slices.Max(sizes)), mean*1.5+1)
		for _, size := range sizes {
			rows -= size
		}
		require.Zero(t, rows)
	})
}

func TestCutsFallOnTheBordersOfLargeCells(t *testing.T) {
	census := curve.NewCensus(4)
	for quarter, rows := range []uint64{80, 120, 130, 70} {
		for row := range rows {
			census.Add(uint64(quarter)<<62 | row<<54)
		}
	}
	assert.Equal(t, []int64{80, 120, 130, 70}, census.Cut())
}

func TestFilesAreSharedOutByRows(t *testing.T) {
	assert.Equal(t, []int{1, 11, 1, 31}, curve.Share(44, []int64{0, 1000, 1, 3000}))
	rapid.Check(t, func(t *rapid.T) {
		rows, most := rapid.SliceOfN(rapid.Int64Range(0, 50), 1, 20).Draw(t, "rows"), 0
		for _, count := range rows {
			most += int(max(count, 1))
		}
		files := rapid.IntRange(len(rows), most).Draw(t, "files")
		for i, share := range curve.Share(files, rows) {
			require.True(t, share >= 1 && int64(share) <= max(rows[i], 1))
			files -= share
		}
		require.Zero(t, files)
	})
}
