package skipping_test

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/hudi/huditest"
	"github.com/thermocline/thermocline/internal/origin/origintest"
	"github.com/thermocline/thermocline/skipping"
)

// sale is synthetic. The country follows from the city, the price is skewed, and few are refunded.
type sale struct {
	Serial   int64   `parquet:"serial"`
	Token    int64   `parquet:"token"`
	City     string  `parquet:"City,dict"`
	Country  int32   `parquet:"country"`
	Price    float64 `parquet:"price"`
	Refunded bool    `parquet:"refunded"`
}

func tokenOf(serial int) int64 { return int64(uint64(serial+1) * 0x9E3779B97F4A7C15 >> 1) }

func writeSales(t *testing.T, days, filesADay, rowsAFile int) (folder string) {
	folder, random, serial := t.TempDir(), rand.New(rand.NewPCG(5, 6)), 0
	for day := range days {
		partition := filepath.Join(folder, fmt.Sprint("day=", day))
		require.NoError(t, os.Mkdir(partition, 0o700))
		for file := range filesADay {
			sales := make([]sale, rowsAFile)
			for i := range sales {
				city := random.IntN(200)
				sales[i] = sale{int64(serial), tokenOf(serial), fmt.Sprintf("city of %03d", city), int32(city / 20), math.Exp(random.NormFloat64() * 3), random.IntN(16) == 0}
				serial++
			}
			require.NoError(t, parquet.WriteFile(filepath.Join(partition, fmt.Sprint(file, ".parquet")), sales))
		}
	}
	return folder
}

func adviseOn(t *testing.T, folder string, where ...string) *skipping.Advice {
	advice, err := skipping.Advise(t.Context(), skipping.AdviseRequest{Source: folder, Where: where, SampleBytes: 150 << 10})
	require.NoError(t, err)
	return advice
}

func rewriteRequest(t *testing.T, source, curve string, by ...string) skipping.RewriteRequest {
	return skipping.RewriteRequest{Source: source, Target: filepath.Join(t.TempDir(), "copy"), By: by, Curve: curve, Compression: "none", Memory: 64 << 20}
}

func filesRead(t *testing.T, folder, where string) int {
	finder := skipping.NewFinder(skipping.FinderConfig{})
	defer func() { require.NoError(t, finder.Close()) }()
	selection, err := finder.Files(t.Context(), nil, skipping.FilesQuery{Target: "file://" + folder, Where: where}, nil)
	require.NoError(t, err)
	return len(selection.Files)
}

func TestAdviceForetellsWhatARewriteGives(t *testing.T) {
	t.Parallel()
	source := writeSales(t, 2, 32, 300)
	lookup := fmt.Sprint("token = ", tokenOf(4321))
	where := []string{"city = 'city of 042'", "price BETWEEN 20 AND 50", "country = 7 AND price < 0.1 AND day = 1", lookup, "day = 0 AND refunded = true", "day = 5"}
	advice := adviseOn(t, source, where...)
	require.NotNil(t, advice.Best)
	assert.NotEqual(t, "linear", string(advice.Best.Curve))
	assert.Subset(t, advice.Best.By, []string{"City", "price"})
	assert.NotContains(t, advice.Best.By, "token")
	assert.Contains(t, advice.Notes[len(advice.Notes)-1], "The bound on the sample left files out")
	assert.Contains(t, advice.Hudi, "hoodie.clustering.plan.strategy.sort.columns="+strings.Join(advice.Best.By, ","))
	for p, text := range where {
		assert.EqualValues(t, filesRead(t, source, text), advice.Today.Reads[p].Files, text)
	}
	require.Len(t, advice.Blooms, 1)
	for _, layout := range advice.Layouts {
		request, isBest := rewriteRequest(t, source, string(layout.Curve), layout.By...), layout.Curve == advice.Best.Curve
		if isBest {
			request.Blooms = []string{advice.Blooms[0].Column}
		}
		_, err := skipping.Rewrite(t.Context(), request)
		require.NoError(t, err)
		for p, text := range where {
			foretold, read := layout.Reads[p].Files, float64(filesRead(t, request.Target, text))
			if isBest && text == lookup {
				foretold = advice.Blooms[0].With
			}
			assert.InDelta(t, read, foretold, 2+read/5, "%s under %s", text, layout.Curve)
		}
	}
}

func TestAFilterPaysForAValueThatMostPartitionsLack(t *testing.T) {
	t.Parallel()
	source := writeSales(t, 40, 1, 2000)
	for _, sample := range []int64{100 << 10, 100 << 20} {
		advise := func(where string) *skipping.Advice {
			advice, err := skipping.Advise(t.Context(), skipping.AdviseRequest{Source: source, Where: []string{where}, SampleBytes: sample})
			require.NoError(t, err)
			return advice
		}
		advice := advise(fmt.Sprint("token = ", tokenOf(4321)))
		require.Len(t, advice.Blooms, 1)
		assert.InDelta(t, 40, advice.Blooms[0].Without, 0.01)
		assert.InDelta(t, 2.5, advice.Blooms[0].With, 1.5)

		advice = advise("city = 'city of 042'")
		assert.Nil(t, advice.Best, "every day has that city")
		assert.Contains(t, advice.Notes[len(advice.Notes)-1], "Most partitions have one file")
	}
}

func TestAdviceLeavesAGoodLayoutAlone(t *testing.T) {
	t.Parallel()
	source := writeSales(t, 2, 8, 50)
	for _, where := range []string{"serial BETWEEN 100 AND 120", "day = 1", "lower(city) = 'x'"} {
		advice := adviseOn(t, source, where)
		assert.Nil(t, advice.Best, where)
		assert.Empty(t, advice.Hudi)
	}
	assert.Contains(t, adviseOn(t, source, "lower(city) = 'x'").Notes[0], "is not understood")

	_, err := skipping.Advise(t.Context(), skipping.AdviseRequest{Source: source, Where: []string{"town = 1"}})
	assert.ErrorContains(t, err, `no file has a column named "town"`)
	_, err = skipping.Advise(t.Context(), skipping.AdviseRequest{Source: source, Where: []string{"day = 1", "city = 'open"}})
	assert.ErrorIs(t, err, skipping.ErrLayoutRequest)
	assert.ErrorContains(t, err, "predicate 2")
	_, err = skipping.Advise(t.Context(), skipping.AdviseRequest{Source: source, Where: []string{"day = 1", " "}})
	assert.ErrorContains(t, err, "predicate 2: it is empty")
	_, err = skipping.Advise(t.Context(), skipping.AdviseRequest{Source: "sales.orders", Where: []string{"day = 1"}})
	assert.ErrorContains(t, err, "sales.orders is no folder here")
}

func TestAdviceSamplesWithinItsBoundAndFromThePartitionsThatAreRead(t *testing.T) {
	t.Parallel()
	advice, err := skipping.Advise(t.Context(), skipping.AdviseRequest{
		Source: writeSales(t, 40, 2, 400), Where: []string{"price BETWEEN 20 AND 21 AND day < 38", "price BETWEEN 20 AND 21 AND day = 39"}, Files: 400, SampleBytes: 96 << 10,
	})
	require.NoError(t, err)
	assert.Regexp(t, `from 10\d KiB in 32 of 80 files and 32 of 40 partitions`, advice.Notes[0])
	assert.Equal(t, "linear", string(advice.Best.Curve))
	assert.Equal(t, 400, advice.Best.Files)
	assert.InDelta(t, 42, advice.Best.Reads[0].Files, 8)
	assert.InDelta(t, 1.5, advice.Best.Reads[1].Files, 0.51)
}

func TestAHudiTableIsCopiedFromItsLatestSlicesUnlessTheyHaveLogs(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	table := huditest.New(t, origintest.FolderAt(t, folder), "sales", 8)
	commit := func(action string, write func(*huditest.Instant)) string {
		instant := table.Begin(action)
		write(instant)
		instant.Complete()
		return instant.Time
	}
	holding := func(serial int64) []byte {
		var content bytes.Buffer
		require.NoError(t, parquet.Write(&content, []sale{{Serial: serial}}))
		return content.Bytes()
	}
	commit("commit", func(i *huditest.Instant) { i.Base("dt=1", "a", holding(1)); i.Base("dt=1", "b", holding(3)) })
	latest := commit("commit", func(i *huditest.Instant) { i.Base("dt=1", "a", holding(2)) })
	table.Begin("commit").Base("dt=1", "b", holding(4))

	request := rewriteRequest(t, filepath.Join(folder, "sales"), "linear", "serial")
	request.Files = 1
	_, err := skipping.Rewrite(t.Context(), request)
	require.NoError(t, err)
	content, err := os.ReadFile(filepath.Join(request.Target, "dt=1", "part-00000.parquet"))
	require.NoError(t, err)
	copied, err := parquet.Read[sale](bytes.NewReader(content), int64(len(content)))
	require.NoError(t, err)
	assert.Equal(t, []sale{{Serial: 2}, {Serial: 3}}, copied)
	assert.Contains(t, string(content), `"hudi_instant":"`+latest+`"`)

	var log string
	commit("deltacommit", func(i *huditest.Instant) { log = i.Log("dt=1", "a", []byte("changes")) })
	request = rewriteRequest(t, request.Source, "linear", "serial")
	_, err = skipping.Rewrite(t.Context(), request)
	assert.ErrorContains(t, err, log+" holds changes")
	assert.NoDirExists(t, request.Target)
	advice := adviseOn(t, request.Source, "serial = 3")
	assert.EqualValues(t, 2, advice.Today.Reads[0].Files)
	assert.Contains(t, advice.Notes[0], "1 file slices have logs")
}

func TestNoPartitionOfACopyIsHiddenFromReaders(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	commit := huditest.New(t, origintest.FolderAt(t, folder), "sales", 8).Begin("commit")
	for i, partition := range []string{"__HIVE_DEFAULT_PARTITION__", "2026/_late", "_dt=1", "dt=__HIVE_DEFAULT_PARTITION__"} {
		commit.Base(partition, "a", encode(t, []sale{{Serial: int64(i)}}))
	}
	commit.Complete()
	request := rewriteRequest(t, filepath.Join(folder, "sales"), "linear", "serial")
	_, err := skipping.Rewrite(t.Context(), request)
	require.NoError(t, err)
	assert.Equal(t, 4, filesRead(t, request.Target, "serial >= 0"))
	for _, partition := range []string{"%5F_HIVE_DEFAULT_PARTITION__", "2026/%5Flate", "_dt=1", "dt=__HIVE_DEFAULT_PARTITION__"} {
		assert.FileExists(t, filepath.Join(request.Target, partition, "part-00000.parquet"))
	}
}

func TestARealHudiTableLosesItsDeadRows(t *testing.T) {
	t.Parallel()
	written, err := skipping.Rewrite(t.Context(), rewriteRequest(t, huditest.Fixture(t, "cow_v9_txns_metadata"), "hilbert", "_hoodie_record_key", "_hoodie_commit_time"))
	require.NoError(t, err)
	var rows int64
	for _, partition := range written {
		rows += partition.Rows
	}
	assert.EqualValues(t, 12, rows, "its folders hold 40")
}
