package files

import (
	"crypto/md5"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/lab"
	"github.com/thermocline/thermocline/skipping"
)

// BenchmarkRecordKey looks keys up in a table that Hudi itself wrote, with its default filters.
func BenchmarkRecordKey(b *testing.B) {
	if _, err := exec.LookPath("micromamba"); err != nil {
		b.Skip("Spark and Hudi come from the lab, which needs micromamba")
	}
	folder := filepath.Join(b.TempDir(), "keys")
	program, err := filepath.Abs("testdata/Keys.java")
	require.NoError(b, err)
	output, err := lab.Spark(b, []string{"hudi-spark", "hudi-1.1.1"}, program, folder).CombinedOutput()
	require.NoError(b, err, "%s", output)

	const lookups, rows = 200, 80_000
	var keys []string
	for i := range lookups {
		keys = append(keys, fmt.Sprintf("'%x'", md5.Sum(fmt.Append(nil, i*rows/lookups))))
	}
	holders := map[string]string{}
	for _, row := range lab.DuckDB(b, fmt.Sprintf("SELECT key, filename FROM read_parquet('%s/*.parquet') WHERE key IN (%s);", folder, strings.Join(keys, ","))) {
		holders["'"+row[0]+"'"] = "file://" + row[1]
	}
	finder, began := skipping.NewFinder(skipping.FinderConfig{}), time.Now()
	var read, byFilters int
	for _, key := range keys {
		selection, err := finder.Files(b.Context(), nil, skipping.FilesQuery{Target: "file://" + folder, Where: "key = " + key, Engine: "spark"}, nil)
		require.NoError(b, err)
		require.Equal(b, 8, selection.Live)
		require.Contains(b, strings.Fields(selection.Text), holders[key])
		read, byFilters = read+len(selection.Files), byFilters+selection.RuledOut.RecordKeys
	}
	b.ReportMetric(milliseconds(time.Since(began))/lookups, "ms/lookup")
	b.ReportMetric(float64(read)/lookups, "files-of-8/lookup")
	b.ReportMetric(float64(byFilters)/lookups, "by-filters/lookup")
	b.ReportMetric(0, "ns/op")
}
