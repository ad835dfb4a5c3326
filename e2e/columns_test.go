//go:build e2e

package e2e

import (
	"context"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/lab"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/nodeapi"
)

var (
	wideScale = flag.Int("columns.scale", 3, "the wide tables' rows, in units of 15,000")
	wideCodec = flag.String("columns.codec", "SNAPPY", "the wide tables' compression, as Trino names it")
)

// wideRows has 20 columns of 64 bytes that do not compress, c00 to c19, in so many times 15,000 rows.
func wideRows(times int) string {
	var columns []string
	for i := range 20 {
		columns = append(columns, fmt.Sprintf("sha512(to_big_endian_64((orderkey * 64 + n) * 32 + %d)) c%02[1]d", i))
	}
	return fmt.Sprintf("SELECT %s FROM tpch.tiny.orders CROSS JOIN UNNEST(sequence(1, %d)) AS numbers(n)", strings.Join(columns, ", "), times)
}

// fixedHotSet is a controller that always gives the same answer.
type fixedHotSet nodeapi.HotSet

func (s fixedHotSet) Report(context.Context, nodeapi.Report) (nodeapi.HotSet, error) {
	return nodeapi.HotSet(s), nil
}

func (fixedHotSet) Count(context.Context, nodeapi.Traffic) error { return nil }

func serveTagged(d deployment, invalidator string) *process {
	return d.serve("cache", "--listen", lab.Setting(d.t, "CACHE_LISTEN"), "--disk", d.t.TempDir()+":512MiB",
		"--origin", "lake=s3://lake", "--s3-endpoint", lab.Setting(d.t, "S3_ENDPOINT"), "--admit", "tagged", "--invalidator", invalidator)
}

func folderOfTable(table string) string { return strings.Replace(table, ".", ".db/", 1) }

func TestTrinoFindsItsHotColumnsLoaded(t *testing.T) {
	for _, format := range []string{"ORC", "PARQUET"} {
		t.Run(format, func(t *testing.T) {
			table := scratchTable(t)
			location := lake.Location("s3://lake").Join(folderOfTable(table))
			lab.Query(t, fmt.Sprintf("CREATE TABLE %s WITH (format = '%s') AS %s", table, format, wideRows(*wideScale)),
				"task_max_writer_count=1", "hive.compression_codec="+*wideCodec, "hive.collect_column_statistics_on_write=false")
			size := lab.Query(t, fmt.Sprintf(`SELECT sum(size) FROM (SELECT DISTINCT "$path", "$file_size" size FROM %s)`, table))[0][0].(int64)

			mux := http.NewServeMux()
			nodeapi.HandleController(mux, fixedHotSet{
				Version: "1", Locations: []nodeapi.HotLocation{{Location: location, ColumnSet: 1}}, ColumnSets: [][]string{{"c03", "c15"}},
			})
			controller := httptest.NewServer(mux)
			t.Cleanup(controller.Close)
			d := deploy(t)
			node := serveTagged(d, controller.URL)
			fetched := func() float64 { return node.metric(t, "cache_fetched_bytes_total") }
			d.rows(t, "cache", "load", string(location), "--node", node.admin)
			loaded := fetched()
			t.Logf("the load fetches %.0f of %d bytes, %.0f%% less", loaded, size, 100-100*loaded/float64(size))
			assert.Less(t, loaded, float64(size)/2)

			minio := watchMinIO(t, folderOfTable(table)+"/")
			const hot = "SELECT checksum(c03), checksum(c15) FROM %s.%s WHERE c03 > X'10'"
			want, gets := lab.Query(t, fmt.Sprintf(hot, "hive", table)), minio.gets()
			assert.Equal(t, want, lab.Query(t, fmt.Sprintf(hot, "cached", table)))
			require.NoError(t, nodeapi.Client{URL: node.admin}.Refresh(t.Context(), location))
			d.rows(t, "cache", "load", string(location), "--node", node.admin)
			assert.Equal(t, want, lab.Query(t, fmt.Sprintf(hot, "cached", table)))
			assert.Equal(t, loaded, fetched())
			assert.Equal(t, gets, minio.gets(), "MinIO saw a GET")

			lab.Query(t, "SELECT checksum(c09) FROM cached."+table)
			once := fetched()
			assert.Greater(t, once, loaded)
			lab.Query(t, "SELECT checksum(c09) FROM cached."+table)
			assert.Equal(t, once, fetched(), "the rest is cached when it is read")
		})
	}
}

func TestIcebergIsCachedAsReadWithinItsQuota(t *testing.T) {
	const quota = 8 << 20
	d := deploy(t, "THERMOCLINE_CLUSTER=bi", "THERMOCLINE_CATALOG="+lab.Setting(t, "METASTORE"), "THERMOCLINE_STORE=sqlite:"+t.TempDir()+"/store.db")
	invalidator := d.serve("invalidator").admin
	node := serveTagged(d, invalidator)
	table := scratchTable(t)
	t.Cleanup(func() { lab.Query(t, "DROP TABLE IF EXISTS iceberg."+table) })
	lab.Query(t, "CREATE TABLE iceberg."+table+" AS "+wideRows(1), "iceberg.collect_extended_statistics_on_write=false")
	file := lab.Query(t, `SELECT "$path" FROM iceberg.`+table+" LIMIT 1")[0][0].(string)
	location, _, _ := strings.Cut(file, "/data/")

	d.rows(t, "tag", "apply", "--always", table, "--quota", fmt.Sprintf("%s=%d", table, quota), "--s3-endpoint", lab.Setting(t, "S3_ENDPOINT"))
	refusal, err := d.command("cache", "load", location, "--node", node.admin).CombinedOutput()
	require.Error(t, err)
	assert.Contains(t, string(refusal), "cached as it is read")
	assert.Zero(t, node.metric(t, "cache_used_bytes"))

	narrow := "SELECT checksum(c03) FROM iceberg." + table
	want := lab.Query(t, narrow)
	fetched := node.metric(t, "cache_fetched_bytes_total")
	assert.Equal(t, want, lab.Query(t, narrow))
	assert.Equal(t, fetched, node.metric(t, "cache_fetched_bytes_total"), "metadata and data are admitted")

	lab.Query(t, "SELECT checksum(ROW(c00, c01, c02, c04, c05, c06, c07, c08, c09, c10, c11, c12, c13, c14)) FROM iceberg."+table)
	assert.Greater(t, node.metric(t, "cache_fetched_bytes_total")-fetched, float64(quota))
	assert.InDelta(t, quota-1<<19, node.metric(t, "cache_used_bytes"), 1<<19)

	t.Log("Without the rule, the bound is what the budget was charged")
	d.rows(t, "tag", "apply", "--always", table, "--s3-endpoint", lab.Setting(t, "S3_ENDPOINT"))
	hotSet, err := nodeapi.Client{URL: invalidator}.Report(t.Context(), nodeapi.Report{Node: "probe", Boot: "b", Cluster: "bi", URL: node.admin})
	require.NoError(t, err)
	require.Len(t, hotSet.Quotas, 1)
	assert.InEpsilon(t, 20*64*15_000, hotSet.Quotas[0].Bytes, 0.1)
}
