//go:build e2e

package rewrite_test

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/lab"
	"github.com/thermocline/thermocline/internal/origin/origintest"
	"github.com/thermocline/thermocline/skipping/internal/curve"
	"github.com/thermocline/thermocline/skipping/internal/rewrite"
	"github.com/thermocline/thermocline/skipping/internal/target"
)

func python(t *testing.T, args ...string) {
	script, err := filepath.Abs("testdata/writers.py")
	require.NoError(t, err)
	output, err := lab.Command(t, filepath.Join(lab.Install(t, "python"), "bin", "python"), append([]string{script}, args...)...).CombinedOutput()
	require.NoError(t, err, "%s", output)
}

// compare has pyarrow and DuckDB look for a difference between each source and the copy that follows it.
func compare(t *testing.T, pairs ...string) {
	python(t, append([]string{"compare"}, pairs...)...)
	var script strings.Builder
	for i := 0; i < len(pairs); i += 2 {
		for _, rows := range []string{"SELECT COLUMNS(*)::VARCHAR FROM read_parquet('%s/*')", "SELECT DISTINCT * EXCLUDE (file_name) FROM parquet_schema('%s/*') WHERE column_id > 0"} {
			fmt.Fprintf(&script, "WITH a AS (%s), b AS (%s) SELECT count(*) FROM ((FROM a EXCEPT ALL FROM b) UNION ALL (FROM b EXCEPT ALL FROM a));\n",
				fmt.Sprintf(rows, pairs[i]), fmt.Sprintf(rows, pairs[i+1]))
		}
	}
	differences := lab.DuckDB(t, script.String())
	require.Len(t, differences, len(pairs))
	for i, count := range differences {
		assert.Equal(t, []string{"0"}, count, pairs[i&^1])
	}
}

func TestPyarrowsFilesKeepEveryRowAndType(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	python(t, "write", folder)
	var pairs []string
	for way, options := range map[string]rewrite.Options{
		"default":  by(curve.Hilbert, 3, "string", "double", "decimal38", "struct.y"),
		"int96":    by(curve.ZOrder, 2, "nanos", "bool", "uuid"),
		"pages2":   by(curve.Linear, 2, "uint64", "date"),
		"fallback": by(curve.Hilbert, 1, "float", "fixed"),
	} {
		options.Memory, options.Blooms = 1<<20, []string{"id", "string", "uuid"}
		options.Compression = map[string]string{"default": "zstd", "int96": "snappy", "pages2": "gzip", "fallback": "none"}[way]
		pairs = append(pairs, filepath.Join(folder, way), copyOf(t, filepath.Join(folder, way), options))
	}
	compare(t, pairs...)
}

func TestDuckDBsFilesKeepEveryRowAndTypeAndItUsesTheBloomFilters(t *testing.T) {
	t.Parallel()
	first, second := t.TempDir(), t.TempDir()
	lab.DuckDB(t, fmt.Sprintf(`CREATE TABLE t AS SELECT i AS id, md5(i::VARCHAR) AS hash, (i %% 200)::UTINYINT AS tiny, i::UBIGINT << 52 AS huge,
		((i - 900) * 1.5)::DECIMAL(30, 3) AS wide, (i - 900)::DECIMAL(6, 1) AS narrow, md5(i::VARCHAR)::UUID AS uuid, INTERVAL (i) HOUR AS span,
		TIMESTAMPTZ '2020-01-01 00:00:00Z' + INTERVAL (i) DAY AS zoned, TIME '10:00' + INTERVAL (i) SECOND AS clock,
		(['a', 'b', NULL])[i %% 3 + 1]::ENUM('a', 'b') AS kind, CASE WHEN i %% 7 = 0 THEN 'NaN'::DOUBLE ELSE i / 3 END AS ratio,
		CASE WHEN i %% 5 > 0 THEN [{'b': range(i %% 3), 'a': MAP {'k': nullif(i %% 4, 0)}}, NULL] END AS nested FROM range(3000) r(i);
		COPY t TO '%s/0.parquet' (FIELD_IDS 'auto', ROW_GROUP_SIZE 2048);
		COPY t TO '%s/0.parquet' (PARQUET_VERSION v2, COMPRESSION brotli);`, first, second))
	options := by(curve.Hilbert, 10, "wide", "tiny")
	options.Blooms = []string{"hash"}
	copied := copyOf(t, first, options)
	compare(t, first, copied, second, copyOf(t, second, by(curve.ZOrder, 4, "ratio", "huge")))

	assert.Equal(t, [][]string{{"1"}, {"1"}, {"429"}}, lab.DuckDB(t, fmt.Sprintf(`
		SELECT count(*) FROM parquet_bloom_probe('%[1]s/*', 'hash', md5('77')) WHERE NOT bloom_filter_excludes;
		SELECT count(*) FROM '%[1]s/*.parquet' WHERE hash = md5('77');
		SELECT count(*) FROM '%[1]s/*.parquet' WHERE ratio > 1e9;`, copied)))
}

func TestTrinosFilesAreRewrittenFromS3AndItReadsTheCopy(t *testing.T) {
	name := "layout_" + strings.ToLower(rand.Text())
	lab.Query(t, `CREATE TABLE `+name+` AS SELECT orderkey AS id, orderstatus, clerk, orderdate, totalprice,
		CAST(totalprice - 150000 AS decimal(25, 2)) AS price, CAST(orderdate AS timestamp(3)) AS moment, nullif(custkey % 7, 0) AS sparse,
		ARRAY[CAST(ROW(custkey, MAP(ARRAY[clerk], ARRAY[nullif(shippriority, 0)])) AS ROW(b bigint, a map(varchar, integer))), NULL] AS nested
		FROM tpch.tiny.orders WHERE orderkey < 8000`)
	t.Cleanup(func() { lab.Query(t, "DROP TABLE "+name) })
	written := lab.Query(t, `SELECT min("$path") FROM `+name)[0][0].(string)
	endpoint, keys := lab.Setting(t, "S3_ENDPOINT"), origintest.Keys{ID: lab.Setting(t, "AWS_ACCESS_KEY_ID"), Secret: lab.Setting(t, "AWS_SECRET_ACCESS_KEY")}
	location := written[:strings.LastIndex(written, "/")]
	bucket := origintest.OpenS3(t, location, endpoint, keys)

	source, copied := t.TempDir(), filepath.Join(t.TempDir(), "copy")
	inputs := inputsOf(t, bucket)
	for _, input := range inputs {
		body, err := bucket.Read(t.Context(), input.Object, 0, input.Size)
		require.NoError(t, err)
		content, err := io.ReadAll(body)
		require.NoError(t, err)
		require.NoError(t, body.Close())
		require.NoError(t, os.WriteFile(filepath.Join(source, input.Key), content, 0o600))
	}
	to, err := target.Folder(copied, "", target.Source{})
	require.NoError(t, err)
	options := by(curve.Hilbert, 6, "price", "moment", "clerk")
	options.Blooms = []string{"id", "clerk"}
	_, err = rewrite.Run(t.Context(), inputs, to, options)
	require.NoError(t, err)
	require.NoError(t, to.Commit(t.Context()))
	compare(t, source, copied)

	lab.Query(t, "CREATE TABLE "+name+"_copy (LIKE "+name+")")
	t.Cleanup(func() { lab.Query(t, "DROP TABLE "+name+"_copy") })
	address, err := url.Parse(location + "_copy/")
	require.NoError(t, err)
	for _, name := range filesIn(t, copied) {
		content, err := os.ReadFile(filepath.Join(copied, name))
		require.NoError(t, err)
		_, err = origintest.Client(t, endpoint, keys).PutObject(t.Context(),
			&s3.PutObjectInput{Bucket: &address.Host, Key: new(address.Path[1:] + name), Body: bytes.NewReader(content)})
		require.NoError(t, err)
	}
	var sums []string
	for _, where := range []string{"true", "price < -100000", "id = 4001", "clerk = 'Clerk#000000470'", "sparse IS NULL AND totalprice > 2e5", "orderdate < DATE '1992-06-01'"} {
		sums = append(sums, fmt.Sprintf("SELECT %d, count(*), checksum(ROW(id, price, moment, sparse, nested)) FROM TABLE_NAME WHERE %s", len(sums), where))
	}
	query := strings.Join(sums, " UNION ALL ") + " ORDER BY 1"
	assert.Equal(t, lab.Query(t, strings.ReplaceAll(query, "TABLE_NAME", name)), lab.Query(t, strings.ReplaceAll(query, "TABLE_NAME", name+"_copy")))
}
