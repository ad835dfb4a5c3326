package rewrite_test

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/skipping/internal/curve"
	"github.com/thermocline/thermocline/skipping/internal/rewrite"
	"github.com/thermocline/thermocline/skipping/internal/target"
)

type visit struct {
	Tags  []string `parquet:"tags,list"`
	ID    int64    `parquet:"id"`
	URL   string   `parquet:"url,dict"`
	Spent *float64 `parquet:"spent,optional"`
	Ok    bool     `parquet:"ok"`
}

// visits have strings that share a long prefix, and numbers that are skewed.
func visits(first, count int) []visit {
	random, made := rand.New(rand.NewPCG(uint64(first), 1)), make([]visit, count)
	for i := range made {
		made[i] = visit{Tags: slices.Repeat([]string{"t"}, i%3), ID: int64(first + i), URL: fmt.Sprintf("https://example.com/shop/%03d", random.IntN(500))}
		if i%50 > 0 {
			made[i].Spent = new(math.Exp(random.NormFloat64() * 5))
		}
	}
	return made
}

func byID(a, b visit) int { return cmp.Compare(a.ID, b.ID) }

func TestCurvesKeepEveryRowAndNarrowBothColumns(t *testing.T) {
	source, all := t.TempDir(), visits(0, 6400)
	save(t, filepath.Join(source, "a"), all[:3000], parquet.MaxRowsPerRowGroup(700))
	save(t, filepath.Join(source, "b"), all[3000:])
	for _, c := range curve.All {
		options := by(c, 16, "URL", "spent")
		options.Memory = 400 << 10
		var done, total int64
		options.Progress = func(d, of int64) { done, total = d, of }
		copied, written, err := try(t.Context(), t, source, options)
		require.NoError(t, err)
		assert.True(t, done == total && total > 0)
		assert.Positive(t, written[0].Spilled)

		files := load[visit](t, copied)
		require.Len(t, files, 16)
		got := slices.Concat(files...)
		holding := func(matches func(visit) bool) int {
			return len(slices.DeleteFunc(slices.Clone(files), func(file []visit) bool { return !slices.ContainsFunc(file, matches) }))
		}
		forURL := holding(func(v visit) bool { return strings.HasSuffix(v.URL, "/040") })
		forSpent := holding(func(v visit) bool { return v.Spent != nil && *v.Spent > 0.05 && *v.Spent < 0.2 })
		if c == curve.Linear {
			assert.True(t, slices.IsSortedFunc(got, func(a, b visit) int {
				return cmp.Or(strings.Compare(a.URL, b.URL), cmp.Compare(*cmp.Or(a.Spent, new(-1.0)), *cmp.Or(b.Spent, new(-1.0))))
			}))
			assert.Equal(t, []int{1, 16}, []int{forURL, forSpent})
		} else {
			assert.LessOrEqual(t, max(forURL, forSpent), 4, c)
		}
		slices.SortFunc(got, byID)
		assert.True(t, assert.ObjectsAreEqual(all, got), c)
	}
}

func TestPartitionsAndSchemasAreKeptApart(t *testing.T) {
	type older struct {
		ID int32 `parquet:"id"`
	}
	source := t.TempDir()
	shared, own := parquet.KeyValueMetadata("owner", "shop"), func(value string) parquet.WriterOption { return parquet.KeyValueMetadata("batch", value) }
	save(t, filepath.Join(source, "dt=1/city=a%2Fb/0"), visits(0, 300), shared, own("1"), parquet.KeyValueMetadata("hoodie_min_record_key", "0"))
	save(t, filepath.Join(source, "dt=1/city=a%2Fb/1"), visits(300, 300), shared, own("2"), parquet.KeyValueMetadata("hoodie_min_record_key", "0"))
	save(t, filepath.Join(source, "dt=2/city=c/0"), []older{{2}, {1}})
	save(t, filepath.Join(source, "dt=2/city=c/1"), visits(600, 2))
	save(t, filepath.Join(source, "dt=2/city=c/2"), visits(602, 2), parquet.KeyValueMetadata("org.apache.spark.legacyDateTime", ""))
	save(t, filepath.Join(source, "dt=3/city=c/0"), []visit{})

	options := by(curve.Hilbert, 8, "url", "spent")
	options.Instant = "20261201"
	copied, written, err := try(t.Context(), t, source, options)
	require.NoError(t, err)
	for i := range written {
		written[i].Bytes = 0
	}
	assert.Equal(t, []rewrite.Partition{
		{Folder: "dt=1/city=a%2Fb", Files: 4, Rows: 600, Schemas: 1}, {Folder: "dt=2/city=c", Files: 3, Rows: 6, Schemas: 3}, {Folder: "dt=3/city=c", Files: 1, Schemas: 1},
	}, written)
	names := filesIn(t, copied)
	assert.Equal(t, []string{"dt=2/city=c/part-00002.parquet", "dt=3/city=c/part-00000.parquet"}, names[6:])
	old, err := parquet.ReadFile[older](filepath.Join(copied, names[4]))
	require.NoError(t, err)
	assert.Equal(t, []older{{2}, {1}}, old)
	metadata := map[string]string{}
	for _, pair := range open(t, filepath.Join(copied, names[0])).Metadata().KeyValueMetadata {
		metadata[pair.Key] = pair.Value
	}
	assert.Equal(t, map[string]string{"owner": "shop", "thermocline.no_nan": `["spent"]`,
		"thermocline.layout": `{"version":1,"curve":"hilbert","by":["url","spent"],"hudi_instant":"20261201"}`}, metadata)
	_, isLegacy := open(t, filepath.Join(copied, names[6])).Lookup("org.apache.spark.legacyDateTime")
	assert.True(t, isLegacy)

	assert.Len(t, filesIn(t, copyOf(t, source, by(curve.Linear, 0, "id"))), 6)
}

func TestABloomFilterHoldsEveryValueOfAColumnTooLargeForADictionary(t *testing.T) {
	source, all := t.TempDir(), visits(0, 40_000)
	for i := range all {
		all[i].URL = fmt.Sprintf("%040d", i)
	}
	save(t, filepath.Join(source, "a"), all)
	options := by(curve.Linear, 1, "id")
	options.Blooms = []string{"url"}
	filter := open(t, filepath.Join(copyOf(t, source, options), "part-00000.parquet")).RowGroups()[0].ColumnChunks()[2].BloomFilter()
	var hits [2]int
	for i := range 2 * len(all) {
		if holds, _ := filter.Check(parquet.ValueOf(fmt.Sprintf("%040d", i))); holds {
			hits[i/len(all)]++
		}
	}
	assert.Equal(t, len(all), hits[0])
	assert.Less(t, hits[1], len(all)/100)
}

func TestBoundsTakeInBothZerosAndAreLeftOutBesideNaN(t *testing.T) {
	source, all := t.TempDir(), visits(0, 4)
	all[0].Spent, all[1].Spent, all[2].Spent, all[3].Spent = new(0.0), new(0.0), new(1.0), new(math.NaN())
	save(t, filepath.Join(source, "a"), all)
	copied := copyOf(t, source, by(curve.Linear, 2, "id"))
	zeros, withNaN := open(t, filepath.Join(copied, "part-00000.parquet")), open(t, filepath.Join(copied, "part-00001.parquet"))
	bounds := zeros.Metadata().RowGroups[0].Columns[3].MetaData.Statistics
	assert.Equal(t, [][]byte{{7: 0x80}, {7: 0}}, [][]byte{bounds.MinValue, bounds.MaxValue})
	chunk := withNaN.Metadata().RowGroups[0].Columns[3]
	assert.Nil(t, chunk.MetaData.Statistics.MaxValue)
	assert.Zero(t, chunk.ColumnIndexOffset)
	_, claimsNone := withNaN.Lookup("thermocline.no_nan")
	assert.False(t, claimsNone)
}

func TestWhatCannotBeDoneIsRefusedWithItsCause(t *testing.T) {
	source := t.TempDir()
	save(t, filepath.Join(source, "dt=1/a"), visits(0, 3))
	save(t, filepath.Join(source, "dt=2/a"), visits(3, 3))
	withBloom := by(curve.Linear, 0, "id")
	withBloom.Blooms = []string{"ok"}
	for want, options := range map[string]rewrite.Options{
		`no file has such a column; the first has "tags.list.element", "id"`: by(curve.Hilbert, 0, "nope"),
		"it is a partition key":          by(curve.Hilbert, 0, "DT"),
		"it lies in a list or a map":     by(curve.Hilbert, 0, "tags.list.element"),
		"named twice":                    by(curve.Hilbert, 0, "id", "ID"),
		"at least 2 files":               by(curve.Hilbert, 1, "id"),
		"too few rows for 7 files":       by(curve.Hilbert, 7, "id"),
		"1 to 8 columns, not 9":          by(curve.Hilbert, 0, slices.Repeat([]string{"id"}, 9)...),
		`no curve is named "spiral"`:     by("spiral", 0, "id"),
		`bloom filter for "ok": in file`: withBloom,
	} {
		copied, _, err := try(t.Context(), t, source, options)
		assert.ErrorContains(t, err, want)
		assert.Empty(t, filesIn(t, filepath.Dir(copied)))
	}
	_, _, err := try(t.Context(), t, t.TempDir(), by(curve.Linear, 0, "id"))
	assert.ErrorContains(t, err, "no Parquet files")
}

// FuzzDamagedFiles wants an error that names the file, or else every row.
func FuzzDamagedFiles(f *testing.F) {
	const count = 40
	var whole bytes.Buffer
	require.NoError(f, parquet.Write(&whole, visits(0, count)))
	random := rand.New(rand.NewPCG(3, 4))
	for range 60 {
		f.Add(uint16(random.Uint32()), byte(1+random.IntN(255)))
	}
	f.Add(uint16(0), byte(0))
	f.Add(uint16(whole.Len()-1), byte(0))
	f.Fuzz(func(t *testing.T, at uint16, flip byte) {
		content, source := bytes.Clone(whole.Bytes()), t.TempDir()
		if content[int(at)%len(content)] ^= flip; flip == 0 {
			content = content[:int(at)%len(content)]
		}
		require.NoError(t, os.WriteFile(filepath.Join(source, "damaged"), content, 0o600))
		to, err := target.Folder(filepath.Join(t.TempDir(), "copy"), "", target.Source{Folder: source})
		require.NoError(t, err)
		written, err := rewrite.Run(t.Context(), inputsOf(t, local(t, source)), to, by(curve.Hilbert, 1, "id", "url"))
		if err == nil {
			require.EqualValues(t, count, written[0].Rows)
		} else if !strings.Contains(err.Error(), "no file has such a column") {
			require.ErrorContains(t, err, source+"/damaged")
		}
	})
}

func TestNothingLooksCompleteUntilTheEndAndAnInterruptedRunLeavesNothing(t *testing.T) {
	source, parent := t.TempDir(), t.TempDir()
	save(t, filepath.Join(source, "a"), visits(0, 8000))
	to, err := target.Folder(filepath.Join(parent, "copy"), "", target.Source{Folder: source})
	require.NoError(t, err)
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	options := by(curve.Hilbert, 20, "url", "spent")
	options.Progress = func(int64, int64) {
		if len(filesIn(t, parent)) > 2 {
			interrupt()
		}
	}
	_, err = rewrite.Run(ctx, inputsOf(t, local(t, source)), to, options)
	require.ErrorIs(t, err, context.Canceled)

	// This is what a kill would leave.
	for _, name := range filesIn(t, parent) {
		assert.Regexp(t, `^\.copy\.partial/\.part-\d+\.partial$`, name)
	}
	_, err = target.Folder(filepath.Join(parent, "copy"), "", target.Source{Folder: source})
	assert.ErrorContains(t, err, "is running, or was killed")

	require.NoError(t, to.Abandon(ctx))
	left, err := os.ReadDir(parent)
	require.NoError(t, err)
	assert.Empty(t, left)
}

func TestPartitionsSideBySideGiveTheSameCopy(t *testing.T) {
	source := t.TempDir()
	for day := range 5 {
		save(t, filepath.Join(source, fmt.Sprint("dt=", day), "a"), visits(day*700, 700))
	}
	options := by(curve.Hilbert, 15, "url", "spent")
	want := load[visit](t, copyOf(t, source, options))
	var last, whole int64
	options.Memory, options.Progress = 4<<30, func(done, total int64) {
		assert.Greater(t, done, last)
		last, whole = done, total
	}
	assert.Equal(t, want, load[visit](t, copyOf(t, source, options)))
	assert.Positive(t, whole)
	assert.Equal(t, whole, last)
}
