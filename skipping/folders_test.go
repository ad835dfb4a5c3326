//go:build e2e

package skipping_test

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/lab"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/origin/origintest"
	"github.com/thermocline/thermocline/skipping"
)

// folderValues are spellings to which engines give different types and values.
var folderValues = split("0|1|2|9|09|10|-1|-0|+5| 7|1_000|0x10|0b11|20240102|99999999999999999999|" +
	"1.5|1.54|-2.5|2.50|.5|5.|1e3|15e-1|1d|1.5f|0.1|NaN|inf|-Infinity|" +
	"2024|2024-01|2024-01-02|2024-1-3|24-01-02|2024/01/02|2024 01 02|2024-01-02-10|2024-01-02 x|2024-01-02T|epoch|" +
	"2024-01-02 10|2024-01-02 10:00|2024-01-02 10:00:00|2024-01-02T10:00:00|2024-01-02 23:59:59.9996|2024-01-02 23:00:00-05:00|2024-01-02 24:00:00|" +
	"true|FALSE|t|yes|abc|a b|null|" + `\N|__HIVE_DEFAULT_PARTITION__`)

// folderConditions compare the key with literals of every type.
func folderConditions(name string, count int) (all []string) {
	literals := split("0|1|2|3|5|7|9|10|16|1000|-1|-2|-3|2024|20240102|100000000000000000000|0.1|0.5|1.0|1.5|1.54|2.5|-2.5|1e3|1.5e0|1e20|TRUE|FALSE|" +
		"DATE '1970-01-01'|DATE '2024-01-01'|DATE '2024-01-02'|DATE '2024-01-03'|DATE '0024-01-02'|" +
		"TIMESTAMP '2024-01-02 00:00:00'|TIMESTAMP '2024-01-02 10:00:00'|TIMESTAMP '2024-01-03 00:00:00'|TIMESTAMP '2024-01-03 04:00:00'")
	for _, value := range append(split("3|5|7|16|1000|1.0|2024-01-03|1970-01-01|2024-01-02 00:00:00"), folderValues[:len(folderValues)-2]...) {
		literals = append(literals, quote(value))
	}
	c := conditions{Rand: seeded(name)}
	for range count {
		a, b, not := c.pick(literals...), c.pick(literals...), c.pick("", "NOT ")
		value := c.pick(folderValues[:len(folderValues)-2]...)
		all = append(all, c.pick("x = "+a, "x = "+a, "x = "+a, "x <> "+a, "x "+c.pick("<", "<=", ">", ">=")+" "+a, "x "+c.pick("<", "<=", ">", ">=")+" "+a,
			"x "+not+"IN ("+a+", "+b+")", "x "+not+"BETWEEN "+a+" AND "+b, "x "+not+"LIKE "+quote(value[:1+c.IntN(len(value))]+"%")))
	}
	return append(all, "x IS NULL", "x IS NOT NULL", "x", "NOT x")
}

// writeFolders gives each value a partition. A file's name and its one row have the value's index.
func writeFolders(t *testing.T, colon string) (folder string, paths []string) {
	folder = t.TempDir()
	for id, value := range folderValues {
		key := fmt.Sprint(strings.ReplaceAll(lake.PartitionName([]string{"x"}, []string{value}), "%3A", colon), "/", id)
		origintest.FolderAt(t, folder).Put(key, encode(t, []struct {
			ID int32 `parquet:"id"`
		}{{int32(id)}}))
		paths = append(paths, folder+"/"+key)
	}
	return folder, paths
}

// compareFolders takes lines of a condition's index and the index of a value that it matches.
func compareFolders(t *testing.T, folder string, all []string, matches []byte) {
	matching := make([][]string, len(all))
	for line := range strings.FieldsSeq(string(matches)) {
		condition, id, _ := strings.Cut(line, ",")
		i, err := strconv.Atoi(condition)
		require.NoError(t, err)
		matching[i] = append(matching[i], id)
	}
	finder, matched, ruledOut := newFinder(t), 0, 0
	for i, condition := range all {
		selection, err := finder.Files(t.Context(), nil, skipping.FilesQuery{Target: "file://" + folder, Where: condition, TimeZone: "UTC"}, nil)
		require.NoError(t, err, condition)
		var dropped []string
		for id, value := range folderValues {
			if name := strconv.Itoa(id); slices.Contains(matching[i], name) && !slices.ContainsFunc(selection.Files, func(f skipping.File) bool { return path.Base(f.Path) == name }) {
				dropped = append(dropped, value)
			}
		}
		assert.Empty(t, dropped, "dropped by %s", condition)
		matched, ruledOut = matched+len(matching[i]), ruledOut+selection.RuledOut.Partitions
	}
	t.Logf("%d conditions had %d matches, and ruled out %d of %d", len(all), matched, ruledOut, len(all)*len(folderValues))
	assert.Greater(t, matched, len(all))
	assert.Greater(t, ruledOut, len(all)*len(folderValues)/5)
}

func TestNoPartitionThatDuckDBMatchesIsDropped(t *testing.T) {
	t.Parallel()
	folder, paths := writeFolders(t, ":") // DuckDB takes an escaped time for a string
	all := folderConditions("folders", 300**scale)
	// Each folder gets the type that DuckDB would give a table of those like it. All together are strings.
	var script strings.Builder
	for _, file := range paths {
		fmt.Fprintf(&script, "SELECT typeof(x) FROM read_parquet(%s);\n", quote(file))
	}
	byType := map[string][]string{"VARCHAR": {quote(folder + "/*/*")}}
	for i, row := range lab.DuckDB(t, script.String()) {
		if row[0] != "VARCHAR" {
			byType[row[0]] = append(byType[row[0]], quote(paths[i]))
		}
	}
	require.Greater(t, len(byType), 3)
	script.Reset()
	for _, files := range byType {
		fmt.Fprintf(&script, "CREATE OR REPLACE TABLE t AS FROM read_parquet([%s]);\n", strings.Join(files, ", "))
		for i, condition := range all {
			fmt.Fprintf(&script, "SELECT %d, id FROM t WHERE TRY(%s);\n", i, condition)
		}
	}
	duckDB := lab.Command(t, filepath.Join(lab.Install(t, "duckdb"), "bin", "duckdb"), "-batch", "-csv", "-noheader")
	duckDB.Env, duckDB.Stdin = append(duckDB.Env, "TZ=UTC"), strings.NewReader("SET autoinstall_known_extensions = false; PRAGMA disable_optimizer;\n"+script.String())
	matches, _ := duckDB.Output() // it refuses many of the conditions, and goes on
	compareFolders(t, folder, all, matches)
}

func TestNoPartitionThatSparkMatchesIsDropped(t *testing.T) {
	if !*withSpark {
		t.Skip("it takes minutes: run it with -args -spark")
	}
	t.Parallel()
	folder, _ := writeFolders(t, "%3A")
	all, list := folderConditions("folders for spark", 400**scale), filepath.Join(t.TempDir(), "conditions")
	require.NoError(t, os.WriteFile(list, []byte(strings.Join(all, "\n")), 0o600))
	program, err := filepath.Abs("testdata/AskSparkOfFolders.java")
	require.NoError(t, err)
	var complaints strings.Builder
	spark := lab.Spark(t, []string{"spark"}, program, folder, list)
	spark.Stderr = &complaints
	matches, err := spark.Output()
	require.NoError(t, err, "%.5000s", &complaints)
	compareFolders(t, folder, all, matches)
}
