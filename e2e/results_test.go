//go:build e2e

package e2e

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/await"
	"github.com/thermocline/thermocline/internal/lab"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/internal/store/storetest"
)

func TestResultCacheOfTwoGateways(t *testing.T) {
	t.Parallel()
	redis := lab.StartRedis(t)
	g := startCachingGateways(t, 2, lab.Setting(t, "TRINO"), redis.URL, "--result-max-size", "3MiB")
	client, direct := g.client, g.direct()
	direct.must(t, "CREATE TABLE orders WITH (partitioned_by = ARRAY['dt']) AS SELECT 9007199254740993 AS id, '1' AS dt")
	direct.must(t, "CREATE VIEW inner_view AS SELECT id FROM orders")
	direct.must(t, "CREATE VIEW outer_view AS SELECT * FROM inner_view")
	const (
		count = "SELECT count(*) FROM outer_view"
		wide  = "SELECT id, n, lpad('<é\"', 1000, 'x') FROM orders, UNNEST(sequence(1, 2500)) AS t(n) WHERE dt = '1' ORDER BY n"
	)

	t.Run("a partly fetched result is not stored", func(t *testing.T) {
		for _, cancel := range []func(resultPage) string{
			func(resultPage) string { return "" }, // the client just leaves
			func(page resultPage) string { return page.NextURI },
		} {
			result, err := client.run(wide, func(page resultPage) bool {
				if address := cancel(page); address != "" && page.Data != nil {
					_, _, err := client.send(0, http.MethodDelete, address, "")
					assert.NoError(t, err)
				}
				return page.Data == nil
			})
			require.NoError(t, err)
			assert.False(t, result.hit)
		}
		await.That(t, func(c *assert.CollectT) { // until a stage is caught running
			before, cancelled := g.stores(c, "incomplete"), false
			_, _ = client.run("SELECT count(*) FROM orders, UNNEST(sequence(1, 10000)), UNNEST(ARRAY[1]), UNNEST(sequence(1, 9))", func(page resultPage) bool {
				if page.PartialCancelURI != "" && !cancelled {
					_, _, err := client.send(1, http.MethodDelete, page.PartialCancelURI, "")
					cancelled = assert.NoError(c, err)
				}
				return true
			})
			assert.Greater(c, g.stores(c, "incomplete"), before)
		})
		assert.False(t, client.must(t, wide).hit)
	})
	t.Run("a hit has the cluster's columns and rows, from whichever gateway", func(t *testing.T) {
		want, got := direct.must(t, wide), client.awaitHit(t, wide)
		require.Len(t, want.rows, 2500)
		assert.Equal(t, want.columns, got.columns)
		assert.Equal(t, want.rows, got.rows)
		prepared := client.with("X-Trino-Prepared-Statement", "p=SELECT+id+FROM+orders+WHERE+dt+%3D+%3F")
		assert.Equal(t, []string{"[9007199254740993]"}, prepared.awaitHit(t, "EXECUTE p USING '1'").rows)
		assert.Empty(t, prepared.must(t, "EXECUTE p USING '0'").rows)
	})
	t.Run("what may differ next time is not stored", func(t *testing.T) {
		direct.must(t, "CREATE VIEW dated AS SELECT id, current_date AS today FROM orders")
		direct.must(t, "CREATE VIEW over_dated AS SELECT * FROM dated")
		for sql, reason := range map[string]string{
			"SELECT * FROM over_dated":                                                      "volatile",
			`SELECT * FROM "orders$partitions"`:                                             "unfollowed",
			"SELECT id, regionkey FROM orders, tpch.tiny.region":                            "unfollowed",
			"SELECT lpad('', 1000, 'x'), id FROM orders, UNNEST(sequence(1, 4000)) AS t(n)": "too_large",
		} {
			g.refuses(t, client, sql, reason)
		}
	})
	t.Run("a change beneath two views drops a result", func(t *testing.T) {
		assert.Equal(t, []string{"[1]"}, client.awaitHit(t, count).rows)
		direct.must(t, "CREATE OR REPLACE VIEW inner_view AS SELECT id FROM orders WHERE dt <> '1'")
		client.awaitRows(t, count, "[0]")
	})
	t.Run("a commit through the other gateway drops it at once", func(t *testing.T) {
		writer := client.through(1).with("X-Trino-Transaction-Id", "NONE")
		writer = writer.with("X-Trino-Transaction-Id", writer.must(t, "START TRANSACTION").replies.Get("X-Trino-Started-Transaction-Id"))
		writer.must(t, "INSERT INTO orders VALUES (2, '2')")
		assert.Equal(t, []string{"[0]"}, client.awaitHit(t, count).rows)
		writer.must(t, "COMMIT")
		assert.Equal(t, []string{"[1]"}, client.through(0).must(t, count).rows)
	})
	t.Run("a write that only the store tells of drops it", func(t *testing.T) {
		client.awaitHit(t, count)
		const series = `gateway_result_lookups_total{result="outdated"}`
		before := g.processes[0].metric(t, series)
		storetest.Update(t, storetest.Open(t, g.store), func(tx *store.Tx) error {
			return tx.AppendChanges(t.Context(), store.ReportedWrites, []lake.Change{{Kind: lake.Changed, Partition: lake.NewTable(g.schema, "orders").Partition("dt=1")}})
		})
		await.That(t, func(c *assert.CollectT) {
			client.must(c, count)
			assert.Greater(c, g.processes[0].metric(c, series), before)
		})
	})
	t.Run("a bypass stops hits", func(t *testing.T) {
		client.awaitHit(t, count)
		g.rows(t, "bypass", "on", "--cluster", "bi", g.schema+".orders")
		await.That(t, func(c *assert.CollectT) {
			client.must(c, count)
			assert.Positive(c, g.processes[0].metric(c, `gateway_result_lookups_total{result="bypassed"}`))
		})
		assert.False(t, client.must(t, count).hit)
		g.rows(t, "bypass", "off", "--cluster", "bi", g.schema+".orders")
	})
	t.Run("without Redis queries run", func(t *testing.T) {
		client.awaitHit(t, count)
		redis.Kill()
		client.must(t, "INSERT INTO orders VALUES (3, '3')")
		assert.Equal(t, []string{"[2]"}, client.must(t, count).rows)
	})
	redis.Start(t)
	assert.Equal(t, []string{"[2]"}, client.awaitHit(t, count).rows)
}
