//go:build linux

package layout

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/thermocline/thermocline/internal/lab"
	"github.com/thermocline/thermocline/internal/origin/origintest"
)

// engine runs a query on the named files of a layout, or on all of them if there are no names.
type engine func(b *testing.B, q query, layout string, names []string) (rows [][]string, took time.Duration)

func sqlList(prefix string, names []string) string {
	return "'" + prefix + strings.Join(names, "', '"+prefix) + "'"
}

// duckDB reads the local disk. A first query takes the cost of starting up.
func (t tables) duckDB(*testing.B) engine {
	return func(b *testing.B, q query, layout string, names []string) ([][]string, time.Duration) {
		if names == nil {
			names = []string{"*.parquet"}
		}
		rows := lab.DuckDB(b, fmt.Sprintf("CREATE TABLE warm AS FROM '%s' LIMIT 1;\n.timer on\n%s;", t.all(b, layout)[0],
			q.sql("read_parquet(["+sqlList(t.path(layout)+"/", names)+"])", "true")))
		seconds, err := strconv.ParseFloat(strings.Fields(rows[len(rows)-1][0])[4], 64)
		require.NoError(b, err)
		return rows[:len(rows)-1], time.Duration(seconds * float64(time.Second))
	}
}

// trino reads a Hive table on the lab's MinIO.
func (t tables) trino(b *testing.B) engine {
	if !lab.Answers(b, "trino", "minio", "metastore") {
		skip(b, "the lab is down: run make lab")
	}
	prefix := fmt.Sprintf("bench_ssb_%08x_", crc32.ChecksumIEEE([]byte(t.folder)))
	locations := map[string]string{}
	for _, layout := range layouts {
		locations[layout] = t.upload(b, layout, prefix+layout)
	}
	run := func(b *testing.B, q query, layout string, names []string) (rows [][]string, _ time.Duration) {
		var skipped []string
		for _, path := range t.all(b, layout) {
			if names != nil && !slices.Contains(names, filepath.Base(path)) {
				skipped = append(skipped, filepath.Base(path))
			}
		}
		clause := "true"
		if skipped != nil {
			clause = `"$path" NOT IN (` + sqlList(locations[layout], skipped) + ")"
		}
		start := time.Now()
		result := lab.Query(b, q.sql(prefix+layout, clause))
		took := time.Since(start)
		for _, row := range result {
			cells := make([]string, len(row))
			for i, cell := range row {
				cells[i] = fmt.Sprint(cell)
			}
			rows = append(rows, cells)
		}
		return rows, took
	}
	// The JVM compiles its reader, and its planner for long lists.
	for _, q := range []query{queries[0], queries[7]} {
		run(b, q, "hilbert", nil)
		run(b, q, "hilbert", []string{"part-00000.parquet"})
	}
	return run
}

var trinoTypes = map[string]string{"BIGINT": "bigint", "INTEGER": "integer", "VARCHAR": "varchar", "DATE": "date"}

// upload makes a table of a layout unless it is there, and returns its location.
func (t tables) upload(b *testing.B, layout, table string) string {
	var columns []string
	paths := t.all(b, layout)
	for _, column := range lab.DuckDB(b, "SELECT column_name, column_type FROM (DESCRIBE FROM '"+paths[0]+"');") {
		columns = append(columns, column[0]+" "+trinoTypes[column[1]])
	}
	const bucket = "lake"
	folder := "lab.db/" + table + "/"
	lab.Query(b, fmt.Sprintf("CREATE TABLE IF NOT EXISTS %s (%s)", table, strings.Join(columns, ", ")))
	if *dataFolder == "" {
		b.Cleanup(func() { lab.Query(b, "DROP TABLE "+table) })
	}
	client := origintest.Client(b, lab.Setting(b, "S3_ENDPOINT"), origintest.Keys{ID: lab.Setting(b, "AWS_ACCESS_KEY_ID"), Secret: lab.Setting(b, "AWS_SECRET_ACCESS_KEY")})
	put := func(path string) error {
		content, err := os.ReadFile(path)
		if err == nil {
			_, err = client.PutObject(b.Context(), &s3.PutObjectInput{Bucket: new(bucket), Key: new(folder + filepath.Base(path)), Body: bytes.NewReader(content)})
		}
		return err
	}
	// The first file goes last, and so shows that all are there.
	if _, err := client.HeadObject(b.Context(), &s3.HeadObjectInput{Bucket: new(bucket), Key: new(folder + filepath.Base(paths[0]))}); err != nil {
		var uploads errgroup.Group
		uploads.SetLimit(8)
		for _, path := range paths[1:] {
			uploads.Go(func() error { return put(path) })
		}
		require.NoError(b, uploads.Wait())
		require.NoError(b, put(paths[0]))
	}
	first := lab.Query(b, `SELECT "$path" FROM `+table+" LIMIT 1")[0][0].(string)
	return first[:strings.LastIndex(first, "/")+1]
}
