//go:build linux

package layout

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/bench/internal/child"
	"github.com/thermocline/thermocline/internal/lab"
)

// At their default size, the filters of the record keys would be most of each file.
const smallKeyFilters = "SET hoodie.index.bloom.num_entries=2000"

// spark takes the settings that it starts with as NAME=VALUE.
func spark(b *testing.B, settings []string, statements ...string) {
	script, err := filepath.Abs("testdata/Cluster.java")
	require.NoError(b, err)
	var args []string
	for _, setting := range settings {
		args = append(args, "-D"+setting)
	}
	output, err := lab.Spark(b, []string{"hudi-spark", "hudi-1.1.1"}, append(append(args, script), statements...)...).CombinedOutput()
	require.NoError(b, err, "%s", output[max(len(output)-6000, 0):])
}

// BenchmarkHudiClustering has Hudi, on Spark, apply the settings that were advised for a small table.
func BenchmarkHudiClustering(b *testing.B) {
	if !lab.Answers(b, "trino") {
		skip(b, "the lab is down: run make lab")
	}
	const table, files = "hudi", 64
	t := tables{child.Program(b), b.TempDir()}
	require.NoError(b, generate(t.path(unclustered), 0.02, files))
	spark(b, nil, "SET spark.sql.files.maxPartitionBytes=4m", smallKeyFilters, "SET hoodie.metadata.index.column.stats.enable=false",
		fmt.Sprintf("CREATE TABLE flat USING hudi LOCATION 'file://%s' AS SELECT * FROM parquet.`file://%s`", t.path(table), t.path(unclustered)))

	phone := lab.DuckDB(b, "SELECT median(c_phone) FROM '"+t.all(b, unclustered)[0]+"';")[0][0]
	asked := []query{queries[5], queries[8], {name: "phone", where: "c_phone = '" + phone + "'"}}
	advised, _ := t.advise(b, table, asked)
	before := len(t.choose(b, table, query{where: "true"}).names)
	statements := []string{smallKeyFilters}
	var atStart []string
	for setting := range strings.SplitSeq(advised[0].Settings, "\n") {
		if strings.HasPrefix(setting, "spark.") {
			atStart = append(atStart, setting)
		} else {
			statements = append(statements, "SET "+setting)
		}
	}
	fmt.Printf("\n%s\n", advised[0].Settings)
	spark(b, atStart, append(statements, fmt.Sprintf("CALL run_clustering(path => 'file://%s')", t.path(table)))...)

	add := report(b, "query|predicted, without bloom filters|read")
	for i, q := range asked {
		add(q.name, advised[i].Read, len(t.choose(b, table, q).names))
	}
	live := t.choose(b, table, query{where: "true"}).names
	add("all files", before, len(live))
	require.InEpsilon(b, before, len(live), 0.1, "the number of files")

	// Java's writer gives no filter to a column whose dictionary holds all its values.
	all := "[" + sqlList(t.path(table)+"/", live) + "]"
	needed := lab.DuckDB(b, fmt.Sprintf(`SELECT file_name FROM parquet_metadata(%s) WHERE path_in_schema = 'c_phone' AND bloom_filter_offset IS NULL
		UNION SELECT filename FROM read_parquet(%[1]s) WHERE %s;`, all, asked[2].where))
	fmt.Printf("\n%d files hold the phone or got no filter.\n", len(needed))
	require.Less(b, len(needed), len(live), "no file got a filter")
	require.InDelta(b, len(needed), len(t.choose(b, table, asked[2]).names), 3)
	b.ReportMetric(0, "ns/op")
}
