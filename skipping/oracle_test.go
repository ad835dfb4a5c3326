//go:build e2e

package skipping_test

import (
	"bytes"
	"flag"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/hudi/huditest"
	"github.com/thermocline/thermocline/internal/lab"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/skipping"
)

var (
	seed       = flag.Uint64("seed", 1, "of the rows and the conditions")
	scale      = flag.Int("scale", 1, "multiplies the number of conditions")
	moreTables = flag.String("hudi-tables", "", "a pattern of further Hudi tables to try")
	withSpark  = flag.Bool("spark", false, "compare with Spark too, which takes minutes")
)

func seeded(name string) *rand.Rand {
	var stream uint64
	for _, c := range []byte(name) {
		stream = stream*31 + uint64(c)
	}
	return rand.New(rand.NewPCG(*seed, stream))
}

// writeAwkward has DuckDB write a file for each partition. The folder's name needs quoting everywhere.
func writeAwkward(t *testing.T) (folder string) {
	folder = filepath.Join(t.TempDir(), "it's")
	random, script := seeded("rows"), "CREATE TABLE t ("
	for _, of := range awkward {
		script += of.name + " " + of.sqlType + ", "
	}
	script += ");\n"
	for _, p := range append(slices.Clone(keys[0].values), "__HIVE_DEFAULT_PARTITION__") {
		for _, k := range keys[1].values {
			partition := filepath.Join(folder, lake.PartitionName([]string{"p", "k"}, []string{p, k}))
			require.NoError(t, os.MkdirAll(partition, 0o700))
			script += fmt.Sprintf("DELETE FROM t; INSERT INTO t VALUES %s; COPY t TO %s (DICTIONARY_SIZE_LIMIT 100);\n",
				rowsOfFile(random, 12), quote(partition+"/part.parquet"))
		}
	}
	lab.DuckDB(t, script)
	return folder
}

// answers has an engine spell, for a row, a 1 for each condition that is true of it.
func answers(all []string, guard string) string {
	groups := []string{"''"}
	for group := range slices.Chunk(all, 100) {
		parts := []string{"''"}
		for _, condition := range group {
			parts = append(parts, "CASE WHEN "+guard+"("+condition+") THEN '1' ELSE '0' END")
		}
		groups = append(groups, "concat("+strings.Join(parts, ", ")+")")
	}
	return "concat(" + strings.Join(groups, ", ") + ")"
}

// compare takes rows of a path and its answers. No file with a match may be missing from the lists, and
// at least some share of the others must be.
func compare(t *testing.T, finder *skipping.Finder, query skipping.FilesQuery, all []string, rows [][]string, leastShare float64) (total skipping.RuledOut) {
	require.NotEmpty(t, rows)
	var useless, keptInVain int
	for i, condition := range all {
		query.Where = condition
		selection, err := finder.Files(t.Context(), nil, query, nil)
		require.NoError(t, err, condition)
		matching := map[string]bool{}
		for _, row := range rows {
			if row[1][i] == '1' {
				matching[row[0]] = true
			}
		}
		useless, keptInVain = useless+selection.Live-len(matching), keptInVain+len(selection.Files)-len(matching)
		for _, file := range selection.Files {
			delete(matching, strings.TrimPrefix(file.Path, "file://"))
		}
		assert.Empty(t, matching, "dropped by %.500s", condition)
		out := selection.RuledOut
		total = skipping.RuledOut{
			Partitions: total.Partitions + out.Partitions, MetadataTable: total.MetadataTable + out.MetadataTable, Footers: total.Footers + out.Footers,
			RecordKeys: total.RecordKeys + out.RecordKeys, BloomFilters: total.BloomFilters + out.BloomFilters,
		}
	}
	share := 1 - float64(keptInVain)/float64(useless)
	t.Logf("%d conditions; of the files without a match, %.0f%% were ruled out: %+v", len(all), 100*share, total)
	assert.Greater(t, share, leastShare)
	return total
}

// The conditions are not pushed down, so the answers owe nothing to the statistics.
func askDuckDB(t *testing.T, from, zone string, all []string) [][]string {
	return lab.DuckDB(t, fmt.Sprintf("SET TimeZone = %s; CREATE TABLE t AS SELECT *, filename FROM %s; PRAGMA disable_optimizer; SELECT filename, %s FROM t;",
		quote(zone), from, answers(all, "TRY")))
}

func copyWithParquetGo(t *testing.T, source, target string) {
	require.NoError(t, filepath.WalkDir(source, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(path)
		require.NoError(t, err)
		reader := parquet.NewReader(bytes.NewReader(content))
		var filters []parquet.BloomFilterColumn
		for _, of := range awkward {
			filters = append(filters, parquet.SplitBlockFilter(20, of.name))
		}
		var copied bytes.Buffer
		writer := parquet.NewWriter(&copied, reader.Schema(), parquet.BloomFilters(filters...), parquet.MaxRowsPerRowGroup(7))
		rows := make([]parquet.Row, reader.NumRows())
		n, _ := reader.ReadRows(rows)
		_, err = writer.WriteRows(rows[:n])
		require.NoError(t, err)
		require.NoError(t, writer.Close())
		path = target + path[len(source):]
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		return os.WriteFile(path, copied.Bytes(), 0o600)
	}))
}

func TestNoFileThatDuckDBMatchesIsDropped(t *testing.T) {
	t.Parallel()
	source, out := writeAwkward(t), t.TempDir()
	require.NoError(t, os.CopyFS(out+"/duckdb", os.DirFS(source)))
	copyWithParquetGo(t, source, out+"/parquet-go")
	script, err := filepath.Abs("testdata/rewrite.py")
	require.NoError(t, err)
	output, err := lab.Command(t, filepath.Join(lab.Install(t, "python"), "bin", "python"), script, source, out).CombinedOutput()
	require.NoError(t, err, "%s", output)

	for _, writer := range []struct {
		name, zone, toldZone string
		hasFilters           bool
	}{{"duckdb", "UTC", "UTC", true}, {"pyarrow", "Asia/Kathmandu", "", true}, {"pyarrow-old", "UTC", "", false}, {"parquet-go", "America/St_Johns", "America/St_Johns", true}} {
		t.Run(writer.name, func(t *testing.T) {
			folder := out + "/" + writer.name
			all := conditions{Rand: seeded(writer.name), columns: slices.Concat(awkward, keys)}.list(600 * *scale)
			rows := askDuckDB(t, "read_parquet("+quote(folder+"/*/*/*")+")", writer.zone, all)
			total := compare(t, newFinder(t), skipping.FilesQuery{Target: "file://" + folder, TimeZone: writer.toldZone}, all, rows, 0.6)
			assert.Positive(t, total.Partitions)
			assert.Positive(t, total.Footers)
			assert.Equal(t, writer.hasFilters, total.BloomFilters > 0)
		})
	}
}

func TestDuckDBReadsTheList(t *testing.T) {
	t.Parallel()
	folder := writeAwkward(t)
	partition := filepath.Join(folder, "p=x+y", "k=2")
	require.NoError(t, os.Link(partition+"/part.parquet", partition+"/p[a]r?*.parquet"))
	for where, isEmpty := range map[string]bool{"p = 'x+y' AND i IS NOT NULL": false, "p IS NULL OR i > 5": false, "i = 3": true} {
		selection, err := newFinder(t).Files(t.Context(), nil, skipping.FilesQuery{Target: "file://" + folder, Where: where, Engine: "duckdb"}, nil)
		require.NoError(t, err)
		assert.Less(t, len(selection.Files), selection.Live)
		counts := lab.DuckDB(t, fmt.Sprintf("SELECT count(*) FROM %s WHERE %s; SELECT count(*) FROM read_parquet(%s) WHERE %[2]s;", selection.Text, where, quote(folder+"/*/*/*")))
		assert.Equal(t, counts[1], counts[0], where)
		assert.Equal(t, isEmpty, counts[0][0] == "0", where)
	}
}

func TestNoFileThatSparkMatchesIsDropped(t *testing.T) {
	if !*withSpark {
		t.Skip("it takes minutes: run it with -args -spark")
	}
	t.Parallel()
	source, work := writeAwkward(t), t.TempDir()
	partition := filepath.Join(source, "p=x+y", "k=2")
	require.NoError(t, os.Rename(partition+"/part.parquet", partition+"/p[a]r{t,}.parquet"))
	all := conditions{Rand: seeded("spark"), columns: slices.Concat(awkward, keys)}.list(300 * *scale)
	list, err := newFinder(t).Files(t.Context(), nil, skipping.FilesQuery{Target: "file://" + source, Where: "p IS NOT NULL AND k > 0", Engine: "spark"}, nil)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(work+"/list", []byte(list.Text), 0o600))
	require.NoError(t, os.WriteFile(work+"/answers", []byte(answers(all, "")), 0o600))
	program, err := filepath.Abs("testdata/AskSpark.java")
	require.NoError(t, err)
	spark := lab.Spark(t, []string{"spark"}, program, source, work+"/spark", work+"/answers", work+"/list")
	var complaints bytes.Buffer
	spark.Stderr = &complaints
	output, err := spark.Output()
	require.NoError(t, err, "%.5000s", &complaints)

	var rows [][]string
	for line := range strings.Lines(string(output)) {
		rows = append(rows, strings.Split(strings.TrimSpace(line), "\t"))
	}
	assert.Equal(t, []string{"rows", fmt.Sprint(12 * len(list.Files))}, rows[len(rows)-1])
	assert.Len(t, list.Files, 15)
	total := compare(t, newFinder(t), skipping.FilesQuery{Target: "file://" + work + "/spark"}, all, rows[:len(rows)-1], 0.6)
	assert.Positive(t, total.BloomFilters)
}

// columnsOf takes literals from a table's own values.
func columnsOf(t *testing.T, from string) (found []column) {
	rows := lab.DuckDB(t, "CREATE TABLE t AS FROM "+from+`;
		SELECT DISTINCT name, column_type, value FROM (UNPIVOT (SELECT COLUMNS(*)::VARCHAR FROM t) ON COLUMNS(*))
		JOIN (DESCRIBE t) ON name = column_name WHERE regexp_matches(column_type, '^(VARCHAR|DATE|TIMESTAMP|DECIMAL|DOUBLE|FLOAT|BOOLEAN|INTEGER|BIGINT)[^[]*$')
		AND (name NOT LIKE '_hoodie%' OR name = '_hoodie_record_key') ORDER BY ALL;`)
	for _, row := range rows {
		if len(found) == 0 || found[len(found)-1].name != row[0] {
			found = append(found, column{name: row[0], sqlType: row[1]})
		}
		found[len(found)-1].values = append(found[len(found)-1].values, strings.TrimSuffix(row[2], "+00"))
	}
	return found
}

func TestNoHudiFileThatDuckDBMatchesIsDropped(t *testing.T) {
	t.Parallel()
	try := func(t *testing.T, folder string) {
		query := skipping.FilesQuery{Target: "file://" + folder, ReadOptimized: true, Engine: "duckdb"}
		whole, err := newFinder(t).Files(t.Context(), nil, query, nil)
		require.NoError(t, err)
		columns := columnsOf(t, whole.Text)
		for i, of := range columns {
			if of.name == "at" { // a keyword
				columns[i].name = `"at"`
			}
		}
		all := conditions{Rand: seeded("hudi"), columns: columns}.list(60 * *scale)
		rows := askDuckDB(t, strings.ReplaceAll(whole.Text, "'file://", "'"), "UTC", all)
		query.Engine = ""
		compare(t, newFinder(t), query, all, rows, 0.3)
	}
	for _, name := range huditest.Fixtures {
		t.Run(name, func(t *testing.T) { try(t, huditest.Fixture(t, name)) })
	}
	more, err := filepath.Glob(*moreTables)
	require.NoError(t, err)
	for _, folder := range more {
		t.Run(folder, func(t *testing.T) { try(t, folder) })
	}
}
