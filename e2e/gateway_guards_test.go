//go:build e2e

package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/thermocline/thermocline/internal/await"
	"github.com/thermocline/thermocline/internal/lab"
)

// guardedGateway is a gateway in front of the lab's Trino, whose settings file can be replaced.
type guardedGateway struct {
	deployment
	*process
	url, file string
}

func guardGateway(t *testing.T, settings string, args ...string) guardedGateway {
	address := lab.UnusedAddress(t)
	g := guardedGateway{deployment: deploy(t), url: "http://" + address, file: filepath.Join(t.TempDir(), "settings.yaml")}
	require.NoError(t, os.WriteFile(g.file, []byte(settings), 0o600))
	g.process = g.serve(append([]string{"gateway", "--listen", address, "--admin-listen=127.0.0.1:0", "--config", g.file}, args...)...)
	return g
}

func (g guardedGateway) reloadWith(settings string) {
	const done = `config_reloads_total{result="done"}`
	before := g.metric(g.t, done)
	require.NoError(g.t, os.WriteFile(g.file, []byte(settings), 0o600))
	g.hangUp()
	await.That(g.t, func(c *assert.CollectT) { assert.Greater(c, g.metric(c, done), before) })
	assert.NotContains(g.t, g.logged(g.t), "need a restart")
}

func (g guardedGateway) try(sql string, session ...string) error {
	_, err := lab.Execute(g.t.Context(), g.url, sql, session...)
	return err
}

func (g guardedGateway) operate(args ...string) []map[string]any {
	return g.rows(g.t, append([]string{"gateway", "--server", g.admin}, args...)...)
}

// trinosAccount is what the coordinator itself knows of a query.
func trinosAccount(t require.TestingT, trino string, id any) gjson.Result {
	request, err := http.NewRequest(http.MethodGet, fmt.Sprint(trino, "/v1/query/", id), nil)
	require.NoError(t, err)
	request.Header.Set("X-Trino-User", "lab")
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return gjson.ParseBytes(text)
}

func TestGuardsActOnWhatTrinoReports(t *testing.T) {
	trino, table := lab.Setting(t, "TRINO"), scratchTable(t)
	lab.Query(t, "CREATE TABLE "+table+" AS SELECT orderkey, comment FROM tpch.tiny.orders")
	g := guardGateway(t, "guard-scan-limit: 50kB", "--backend", "bi="+trino)

	t.Run("a memory failure", func(t *testing.T) {
		const hungry = "SELECT count(DISTINCT comment) FROM tpch.tiny.nation WHERE nationkey > "
		require.ErrorContains(t, g.try(hungry+"0", "query_max_memory_per_node=1kB"), "EXCEEDED_LOCAL_MEMORY_LIMIT")
		assert.Regexp(t, `^QUERY_REJECTED: .* until 20\S+Z, because an earlier run of it failed for memory`, g.try(strings.ToLower(hungry)+"7 -- again"))

		fingerprint := g.rows(t, "gateway", "fingerprint", hungry+"1")[0]["fingerprint"]
		blocks := g.operate("blocks")
		require.Len(t, blocks, 1)
		assert.Subset(t, blocks[0], map[string]any{"fingerprint": fingerprint, "guard": "memory", "effect": "refused", "user": "lab"})
		assert.Len(t, g.operate("lift", fingerprint.(string)), 1)
		assert.NoError(t, g.try(hungry+"7"))
	})
	t.Run("the scan limit", func(t *testing.T) {
		// The table is read first, and the rest would take hours.
		endless := "SELECT sum(length(o.comment) + l.partkey) FROM tpch.sf1000.lineitem l JOIN " + table + " o ON o.orderkey = l.suppkey"
		assert.Regexp(t, `^QUERY_REJECTED: The gateway cancelled this query, because it scanned \d+ kB, more than the limit of 50 kB`, g.try(endless, "query_max_execution_time=3m"))
		assert.ErrorContains(t, g.try(endless), "an earlier run of it scanned")
		blocks := g.operate("blocks")
		require.Len(t, blocks, 1)
		await.That(t, func(c *assert.CollectT) {
			assert.Equal(c, "USER_CANCELED", trinosAccount(c, trino, blocks[0]["query_id"]).Get("errorCode.name").Str)
		})
	})
	t.Run("a reload throttles and tags", func(t *testing.T) {
		g.reloadWith("guard-repeat-rate: 2\nguard-slow: [user=lab]")
		rows, err := lab.Execute(t.Context(), g.url, "SELECT max(query_id) FROM system.runtime.queries, tpch.tiny.region WHERE query LIKE '%"+table+" itself%'")
		require.NoError(t, err)
		assert.Equal(t, `["slow"]`, trinosAccount(t, trino, rows[0][0]).Get("session.clientTags|@ugly").Raw)

		assert.NoError(t, g.try("SELECT 2"))
		assert.NoError(t, g.try("SELECT 3"))
		assert.Regexp(t, `^QUERY_QUEUE_FULL: .* until 20\S+Z, because .* limit of 2 a minute`, g.try("SELECT 4"))
		assert.NoError(t, g.try("SELECT 1"))

		g.reloadWith("guard-repeat-rate: 2\nguard-log-only: [repeat]")
		assert.NoError(t, g.try("SELECT 5"))
		assert.Equal(t, 1.0, g.metric(t, `gateway_guard_actions_total{action="refused",enforced="false",guard="repeat"}`))
	})
}

func TestTheEstimateIsWhatTrinoReads(t *testing.T) {
	trino, table := lab.Setting(t, "TRINO"), scratchTable(t)
	view := table + "_view"
	lab.Query(t, "CREATE TABLE "+table+" WITH (partitioned_by = ARRAY['dt', 'n']) AS "+
		"SELECT comment, date_add('day', -regionkey, DATE '2026-12-05') AS dt, nationkey % 2 * 5 + 5 AS n FROM tpch.tiny.nation")
	lab.Query(t, "CREATE VIEW "+view+` AS SELECT dt AS day, "$path" AS path, "$file_size" AS bytes FROM `+table+" WHERE n > 9")
	t.Cleanup(func() { lab.Query(t, "DROP VIEW "+view) })
	lake := []string{"--catalog", lab.Setting(t, "METASTORE"), "--store", "sqlite:" + filepath.Join(t.TempDir(), "store.db")}
	g := guardGateway(t, "remote: [far=s3://lake]", append(lake, "--backend", "far="+trino, "--backend", "near="+trino, "--route-timeout=1m")...)

	remoteBytes := func(sql string) (bytes []int64, choice map[string]any) {
		choice = g.operate("explain", "--session-catalog=hive", "--session-schema=lab", sql)[0]
		for _, candidate := range choice["candidates"].([]any) {
			remote, estimated := candidate.(map[string]any)["remote_bytes"].(float64)
			require.True(t, estimated, choice)
			bytes = append(bytes, int64(remote))
		}
		return bytes, choice
	}
	files := `SELECT "$path", "$file_size" FROM ` + table
	for _, sql := range []string{
		files + " WHERE dt BETWEEN DATE '2026-12-02' AND DATE '2026-12-05' - INTERVAL '1' DAY AND NOT (n IN (10) OR dt = DATE '2026-12-03')",
		"WITH w AS (TABLE " + view + ") SELECT path, bytes FROM w WHERE day >= date('2026-12-04')",
	} {
		read := lab.Query(t, "SELECT sum(bytes) FROM (SELECT DISTINCT * FROM ("+sql+")) AS files (path, bytes)")[0][0].(int64)
		bytes, choice := remoteBytes(sql)
		assert.Equal(t, []int64{read, 0}, bytes, choice)
		assert.Subset(t, choice, map[string]any{"cluster": "near", "by": "data"})
	}

	// Once it is remote for both, a query goes where its partition is tagged.
	name := "lab." + table[strings.LastIndex(table, ".")+1:]
	g.rows(t, append(lake, "tag", "pin", "--cluster=far", name+"/dt=2026-12-01/n=5")...)
	g = guardGateway(t, "remote: [s3://lake]", append(lake, "--backend", "near="+trino, "--backend", "far="+trino, "--route-timeout=1m")...)
	require.NoError(t, g.try("SELECT comment FROM "+table+" WHERE dt = DATE '2026-12-01' AND n = 5"))
	assert.Equal(t, 1.0, g.metric(t, `gateway_routed_total{by="data",cluster="far"}`))
}
