//go:build linux

package gateway

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/thermocline/thermocline/bench/internal/child"
	"github.com/thermocline/thermocline/internal/await"
	"github.com/thermocline/thermocline/internal/lab"
)

// stand is a Trino of the benchmark's own, with the optimising compiler, and a gateway with all its parts on:
// guards, an estimate between two clusters, Redis and the result cache.
type stand struct {
	trino, gateway, admin string
	process               *child.Process
}

func setUpStand(b *testing.B) stand {
	if !lab.Answers(b, "metastore", "minio") {
		b.Skip("it needs the lab: run make lab")
	}
	hive := fmt.Sprintf("connector.name=hive\nhive.metastore.uri=%s\nhive.s3.endpoint=%s\nhive.s3.aws-access-key=%s\nhive.s3.aws-secret-key=%s\n"+
		"hive.s3.region=us-east-1\nhive.s3.path-style-access=true\nhive.security=allow-all\nhive.storage-format=PARQUET\n",
		lab.Setting(b, "METASTORE"), lab.Setting(b, "S3_ENDPOINT"), lab.Setting(b, "AWS_ACCESS_KEY_ID"), lab.Setting(b, "AWS_SECRET_ACCESS_KEY"))
	s := stand{gateway: "http://" + lab.UnusedAddress(b), admin: lab.UnusedAddress(b)}
	s.trino = lab.StartTrino(b, lab.TrinoSetup{Plugins: []string{"hive", "memory"}, JVM: []string{"-Xms3g", "-Xmx3g"}, Files: map[string]string{
		"catalog/hive.properties": hive, "catalog/memory.properties": "connector.name=memory\nmemory.max-data-per-node=1GB\n",
	}}).URL
	server := lab.Command(b, child.Program(b), "serve", "gateway", "--listen", strings.TrimPrefix(s.gateway, "http://"), "--admin-listen", s.admin,
		"--backend", "a="+s.trino, "--backend", "b="+s.trino, "--store", "sqlite:store.db", "--catalog", lab.Setting(b, "METASTORE"),
		"--s3-endpoint", lab.Setting(b, "S3_ENDPOINT"), "--remote", "b=s3://lake", "--result-cache", lab.StartRedis(b).URL, "--result-catalog", "hive",
		"--guard-repeat-rate", "100000", "--guard-user-rate", "100000")
	for _, key := range []string{"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_REGION"} {
		server.Env = append(server.Env, key+"="+lab.Setting(b, key))
	}
	s.process = child.Start(b, "gateway", server)
	await.That(b, func(c *assert.CollectT) {
		_, err := lab.Execute(b.Context(), s.gateway, "SELECT max(name) FROM tpch.tiny.nation")
		assert.NoError(c, err, s.process.Tail())
	})
	return s
}

func (s stand) execute(b *testing.B, sql string) {
	_, err := lab.Execute(b.Context(), s.trino, sql)
	require.NoError(b, err)
}

// compare runs a statement directly and through the gateway in turn, and changes which goes first.
func (s stand) compare(b *testing.B, client fetcher, warmUps, pairs int, sql func() string) (direct, through []fetched) {
	for i := -warmUps; i < pairs; i++ {
		var pair [2]fetched
		for _, side := range []int{i & 1, 1 - i&1} {
			pair[side] = client.fetch(b, []string{s.trino, s.gateway}[side], sql())
		}
		require.Equal(b, pair[0].rows, pair[1].rows)
		if i >= 0 {
			direct, through = append(direct, pair[0]), append(through, pair[1])
		}
	}
	return direct, through
}

func median(runs []fetched, of func(fetched) time.Duration) float64 {
	var seconds []float64
	for _, run := range runs {
		seconds = append(seconds, of(run).Seconds())
	}
	slices.Sort(seconds)
	return (seconds[len(seconds)/2] + seconds[(len(seconds)-1)/2]) / 2
}

func wall(run fetched) time.Duration { return run.wall }

func BenchmarkOverhead(b *testing.B) {
	s := setUpStand(b)
	b.Run("miss", s.miss)
	b.Run("stream", s.stream)
}

// miss runs queries of about a second, each of a new text, whose results are stored.
func (s stand) miss(b *testing.B) {
	const warmUps, pairs = 4, 30
	client := newFetcher(true)
	table := "hive.lab.miss_" + strings.ToLower(rand.Text()[:8])
	s.execute(b, "CREATE TABLE "+table+" AS SELECT * FROM tpch.tiny.orders")
	b.Cleanup(func() { lab.Query(b, "DROP TABLE "+table) })
	repeats := 50
	sql := func() string {
		return fmt.Sprintf("SELECT orderpriority, max(sha256(to_big_endian_64(orderkey * n))) FROM %s CROSS JOIN UNNEST(sequence(1, %d)) AS t(n) GROUP BY 1 -- %s",
			table, repeats, rand.Text())
	}
	for range 12 {
		took := client.fetch(b, s.trino, sql()).wall.Seconds()
		repeats = min(max(int(float64(repeats)*min(1/took, 3)), 10), 10000)
	}
	direct, through := s.compare(b, client, warmUps, pairs, sql)

	metrics, err := child.Scrape(s.admin)
	require.NoError(b, err)
	outside := func(run fetched) time.Duration { return run.wall - run.inEngine }
	b.ReportMetric(median(direct, wall), "direct-s")
	b.ReportMetric(median(through, wall)/median(direct, wall), "through/direct")
	b.ReportMetric(1000*(median(through, outside)-median(direct, outside)), "ms-added-outside-engine")
	b.ReportMetric(metrics.Sum("gateway_estimates_total", `result="done"`), "estimates")
	b.ReportMetric(metrics.Sum("gateway_result_stores_total", `result="stored"`), "stored")
	require.Zero(b, metrics.Sum("gateway_result_lookups_total", `result="hit"`))
	require.Greater(b, metrics.Sum("gateway_result_stores_total", `result="stored"`), float64(pairs/2), "these were not the misses of a working cache")
}

// stream fetches a million rows from the engine's memory with a client that decodes none, so that
// neither hides the gateway.
func (s stand) stream(b *testing.B) {
	const warmUps, pairs, rows = 1, 6, 1_000_000
	s.execute(b, fmt.Sprintf("CREATE TABLE memory.default.lines AS SELECT * FROM tpch.sf1.lineitem LIMIT %d", rows))
	before, err := s.process.Usage()
	require.NoError(b, err)
	for _, encoding := range []string{"plain", "gzip"} {
		direct, through := s.compare(b, newFetcher(encoding == "gzip"), warmUps, pairs, func() string { return "SELECT * FROM memory.default.lines" })
		require.Equal(b, rows, through[0].rows)
		b.ReportMetric(median(direct, wall), encoding+"-direct-s")
		b.ReportMetric(median(direct, wall)/median(through, wall), encoding+"-speed/direct")
		b.ReportMetric(float64(through[0].bytes)/1e6, "result-MB")
	}
	after, err := s.process.Usage()
	require.NoError(b, err)
	b.ReportMetric(before.PeakResident/(1<<20), "peak-before-MiB")
	b.ReportMetric(after.PeakResident/(1<<20), "peak-after-MiB")
	b.ReportMetric((after.CPU-before.CPU).Seconds()/(2*(warmUps+pairs)), "gateway-cpu-s/result")
}

type fetcher struct{ *http.Client }

// newFetcher asks for gzip, as the stock clients do, if it is told to.
func newFetcher(gzip bool) fetcher {
	return fetcher{&http.Client{Transport: &http.Transport{DisableCompression: !gzip}}}
}

type fetched struct {
	wall, inEngine time.Duration
	rows, bytes    int
}

func (f fetcher) fetch(b *testing.B, server, sql string) (run fetched) {
	began := time.Now()
	var pages []string
	for method, next := http.MethodPost, server+"/v1/statement"; next != ""; method, sql = http.MethodGet, "" {
		request, err := http.NewRequestWithContext(b.Context(), method, next, strings.NewReader(sql))
		require.NoError(b, err)
		request.Header.Set("X-Trino-User", "bench")
		response, err := f.Do(request)
		require.NoError(b, err)
		var page strings.Builder
		page.Grow(int(max(response.ContentLength, 0)))
		_, err = io.Copy(&page, response.Body)
		require.NoError(b, errors.Join(err, response.Body.Close()))
		require.Equal(b, http.StatusOK, response.StatusCode)
		pages, next = append(pages, page.String()), gjson.Get(page.String(), "nextUri").Str
	}
	run.wall = time.Since(began)
	for _, page := range pages {
		run.rows, run.bytes = run.rows+int(gjson.Get(page, "data.#").Int()), run.bytes+len(page)
	}
	last := pages[len(pages)-1]
	require.Empty(b, gjson.Get(last, "error.message").Str)
	run.inEngine = time.Duration(gjson.Get(last, "stats.elapsedTimeMillis").Int()) * time.Millisecond
	return run
}
