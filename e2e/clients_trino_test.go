//go:build e2e

package e2e

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/thermocline/thermocline/internal/lab"
)

const (
	awkwardOrders = `SELECT orderkey, comment, ARRAY['2026-01-01 00:00:00', 'a/b', 'a+b', '100%', 'q?a&b=c#d'][orderkey % 5 + 1] k
		FROM tpch.tiny.orders WHERE `
	// Hashes do not compress, so these fill more than one of Trino's parts of 16 MiB.
	largeRows = `SELECT orderkey, n, sha512(to_big_endian_64(orderkey * 32 + n)) hash
		FROM tpch.tiny.orders CROSS JOIN UNNEST(sequence(1, 20)) AS numbers(n)`
)

func TestTrinoWritesAndReadsThroughANode(t *testing.T) {
	node := serveGuarded(t, lab.Setting(t, "CACHE_LISTEN"), lab.Setting(t, "AWS_ACCESS_KEY_ID"), lab.Setting(t, "AWS_SECRET_ACCESS_KEY"))
	orders, large := scratchTable(t), scratchTable(t)

	t.Log("CTAS")
	lab.Query(t, "CREATE TABLE cached."+orders+" WITH (partitioned_by = ARRAY['k']) AS "+awkwardOrders+"orderkey < 1000")
	checkRows(t, node, orders, awkwardOrders+"orderkey < 1000")

	t.Log("INSERT")
	lab.Query(t, "INSERT INTO cached."+orders+" "+awkwardOrders+"orderkey BETWEEN 1000 AND 2000")
	checkRows(t, node, orders, awkwardOrders+"orderkey <= 2000")

	t.Log("An overwrite through the node, and one past it")
	for catalog, filter := range map[string]string{"cached": "orderkey > 59000", "hive": "custkey < 20"} {
		lab.Query(t, "INSERT INTO "+catalog+"."+orders+" "+awkwardOrders+filter, catalog+".insert_existing_partitions_behavior=OVERWRITE")
		checkRows(t, node, orders, awkwardOrders+filter)
	}

	t.Log("A multipart upload")
	lab.Query(t, "CREATE TABLE cached."+large+" AS "+largeRows, "task_max_writer_count=1")
	checkRows(t, node, large, largeRows)
	node.stopAndAudit(t)
}

func scratchTable(t *testing.T) string {
	table := "lab.clients_" + strings.ToLower(rand.Text()[:8])
	t.Cleanup(func() { lab.Query(t, "DROP TABLE IF EXISTS "+table) })
	return table
}

// checkRows wants the source's rows, of three columns, from MinIO and from the node, which must fetch nothing the second time.
func checkRows(t *testing.T, node guardedNode, table, source string) {
	t.Helper()
	digest := func(relation string) [][]any {
		return lab.Query(t, fmt.Sprintf("SELECT count(*), checksum(ROW(a, b, c)) FROM %s AS r(a, b, c)", relation))
	}
	want := digest("(" + source + ")")
	assert.Equal(t, want, digest("hive."+table), "from MinIO")
	assert.Equal(t, want, digest("cached."+table), "cold")
	fetched := node.metric(t, "cache_fetched_bytes_total")
	assert.Equal(t, want, digest("cached."+table), "warm")
	assert.Equal(t, fetched, node.metric(t, "cache_fetched_bytes_total"))
}
