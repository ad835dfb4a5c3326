//go:build e2e

package e2e

import (
	"bytes"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/hudi/huditest"
	"github.com/thermocline/thermocline/internal/lab"
	"github.com/thermocline/thermocline/internal/metastore/hivetest"
	"github.com/thermocline/thermocline/internal/origin/origintest"
)

func parquetHolding(t *testing.T, value string) []byte {
	var content bytes.Buffer
	require.NoError(t, parquet.Write(&content, []struct {
		Value string `parquet:"column_0"`
	}{{value}}))
	return content.Bytes()
}

// Trino's Hudi connector reads through a node and behind a gateway. Only the timeline tells of the commits.
func TestTrinoSeesEachHudiCommit(t *testing.T) {
	bucket := origintest.NewBucket(t)
	table, location := huditest.New(t, bucket.Storage(t, ""), "trips", 6), "s3://"+bucket.Name+"/trips"
	first := table.Begin("commit")
	old := first.Base("dt=1", "a", parquetHolding(t, "old"))
	kept := first.Base("dt=1", "b", parquetHolding(t, "kept"))
	first.Complete()

	hive := hivetest.NewWriter(t, lab.Setting(t, "METASTORE"))
	name := hive.Create("trips", "dt")
	hive.Add(name, "dt=1")
	for partition, folder := range map[string]string{"": location, "dt=1": location + "/dt=1"} {
		hive.Alter(name.Partition(partition), func(e *hivetest.Entry) {
			const inputFormat = 3
			e.Location, e.Storage = folder, e.Storage.With(inputFormat, "org.apache.hudi.hadoop.HoodieParquetInputFormat")
		})
	}
	p := pinAndCache(t, lab.Setting(t, "METASTORE"), name.Partition("dt=1"), []string{"--timeline-period", "1s"},
		[]string{"--listen", lab.Setting(t, "CACHE_LISTEN"), "--origin", bucket.Name + "=s3://" + bucket.Name, "--max-age", "1d"})
	address := lab.UnusedAddress(t)
	p.serve("gateway", "--listen", address, "--backend", p.cluster+"="+lab.Setting(t, "TRINO"), "--guard-repeat-rate", "0", "--guard-user-rate", "0",
		"--result-cache", "memory", "--result-catalog", "hudi", "--result-settle", "0s")
	client, query := resultClient{[]string{address}, http.Header{"X-Trino-User": {"ann"}}}, "SELECT column_0 FROM hudi."+name.String()+" ORDER BY 1"

	t.Log("A query finds the files loaded, and its event counts")
	assert.Equal(t, [][]any{{"kept"}, {"old"}}, lab.Query(t, query))
	assert.Positive(t, p.node.metric(t, `cache_gets_total{result="hit"}`))
	assert.Zero(t, p.node.metric(t, `cache_gets_total{result="miss"}`))
	events := filepath.Join(t.TempDir(), "events")
	require.NoError(t, os.WriteFile(events, awaitTrinoEvents(t, hive.Database, 1), 0o600))
	p.rows(t, "ingest", events)
	heat := p.rows(t, "heat")
	require.Len(t, heat, 1)
	assert.Equal(t, []any{name.Name, "*"}, []any{heat[0]["table"], heat[0]["partition"]})

	t.Log("A commit drops the gateway's result")
	assert.Equal(t, []string{`["kept"]`, `["old"]`}, client.awaitHit(t, query).rows)
	update := table.Begin("commit")
	update.Base("dt=1", "a", parquetHolding(t, "new"))
	update.Complete()
	client.awaitRows(t, query, `["kept"]`, `["new"]`)
	client.awaitHit(t, query)

	t.Log("So does a rollback")
	update.RollBack()
	client.awaitRows(t, query, `["kept"]`, `["old"]`)

	t.Log("The table's files, by its name")
	for _, through := range [][]string{nil, {"--server", p.controller.admin}} {
		for where, key := range map[string]string{"column_0 IN ('old', 'new')": old, "dt = '1' AND column_0 < 'l'": kept} {
			files := p.rows(t, append([]string{"files", name.String(), "--where", where}, through...)...)
			require.Len(t, files, 1)
			assert.Equal(t, "s3://"+bucket.Name+"/"+key, files[0]["path"])
		}
	}
}
