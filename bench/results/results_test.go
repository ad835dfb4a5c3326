//go:build linux

package results

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/bench/internal/child"
	"github.com/thermocline/thermocline/internal/await"
	"github.com/thermocline/thermocline/internal/lab"
	"github.com/thermocline/thermocline/internal/store/storetest"
)

const (
	slowRounds, hitRounds = 3, 200
	// firstWork is where the search for a query of a given length begins.
	firstWork = 50
)

type gateway struct{ url, admin string }

func startGateway(b *testing.B, program, place string) gateway {
	listen, admin := lab.UnusedAddress(b), lab.UnusedAddress(b)
	child.Start(b, "gateway", lab.Command(b, program, "serve", "gateway", "--listen", listen, "--admin-listen", admin,
		"--backend", "bi="+lab.Setting(b, "TRINO"), "--catalog", lab.Setting(b, "METASTORE"), "--store", storetest.SQLite(b),
		"--result-cache", place, "--result-catalog", "hive", "--guard-repeat-rate", "0", "--guard-user-rate", "0"))
	g := gateway{"http://" + listen, admin}
	await.That(b, func(c *assert.CollectT) { assert.Positive(c, g.count(c, "cache_up")) })
	return g
}

func (g gateway) count(t require.TestingT, name string, labels ...string) float64 {
	metrics, err := child.Scrape(g.admin)
	require.NoError(t, err)
	return metrics.Sum("gateway_result_"+name, labels...)
}

func timed(b *testing.B, server, sql string) (time.Duration, [][]any) {
	began := time.Now()
	rows, err := lab.Execute(b.Context(), server, sql)
	require.NoError(b, err)
	return time.Since(began), rows
}

func median(times []time.Duration) float64 {
	return slices.Sorted(slices.Values(times))[len(times)/2].Seconds()
}

// lasting returns a synthetic report of 1,000 rows that takes Trino about that long.
func lasting(b *testing.B, trino, table string, want time.Duration) string {
	report := func(work float64) string {
		return fmt.Sprintf(`SELECT partkey %% 1000, count(*), max(to_hex(md5(to_utf8(comment || CAST(n AS varchar)))))
			FROM %s, UNNEST(sequence(1, %.0f)) AS t(n) GROUP BY 1 ORDER BY 1`, table, max(work, 1))
	}
	work := firstWork * want.Seconds() / 5
	for range 3 {
		took, _ := timed(b, trino, report(work))
		work *= want.Seconds() / took.Seconds()
	}
	return report(work)
}

func BenchmarkResultCache(b *testing.B) {
	trino, program, table := lab.Setting(b, "TRINO"), child.Program(b), "results_"+strings.ToLower(rand.Text()[:8])
	lab.Query(b, "CREATE TABLE "+table+" AS SELECT orderkey, partkey, comment FROM tpch.tiny.lineitem")
	b.Cleanup(func() { lab.Query(b, "DROP TABLE "+table) })
	gateways := map[string]gateway{"memory": startGateway(b, program, "memory"), "redis": startGateway(b, program, lab.StartRedis(b).URL)}

	b.Run("hit", func(b *testing.B) {
		var (
			sql    = lasting(b, trino, table, 5*time.Second)
			direct = make([]time.Duration, slowRounds)
			want   [][]any
		)
		for i := range direct {
			direct[i], want = timed(b, trino, sql)
		}
		b.ReportMetric(median(direct), "trino-s")
		for name, g := range gateways {
			timed(b, g.url, sql)
			await.That(b, func(c *assert.CollectT) { assert.Positive(c, g.count(c, "stores_total", `result="stored"`)) })
			hits := make([]time.Duration, hitRounds)
			for i := range hits {
				var got [][]any
				hits[i], got = timed(b, g.url, sql)
				require.Equal(b, want, got)
			}
			require.EqualValues(b, hitRounds, g.count(b, "lookups_total", `result="hit"`))
			slices.Sort(hits)
			b.ReportMetric(1000*median(hits), name+"-ms")
			b.ReportMetric(1000*hits[hitRounds*99/100-1].Seconds(), name+"-p99-ms")
			b.ReportMetric(median(direct)/median(hits), name+"-times-as-fast")
		}
	})
}
