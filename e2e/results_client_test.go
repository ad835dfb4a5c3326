//go:build e2e

package e2e

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/thermocline/thermocline/internal/await"
	"github.com/thermocline/thermocline/internal/lab"
	"github.com/thermocline/thermocline/internal/store/storetest"
)

// cachingGateways are in front of one Trino, and have a schema of their own.
type cachingGateways struct {
	deployment
	schema, store string
	processes     []*process
	client        resultClient
}

func startCachingGateways(t *testing.T, count int, trino, place string, more ...string) *cachingGateways {
	g := &cachingGateways{schema: "results_" + strings.ToLower(rand.Text()[:8]), store: storetest.SQLite(t)}
	g.deployment = deploy(t, "THERMOCLINE_STORE="+g.store, "THERMOCLINE_CATALOG="+lab.Setting(t, "METASTORE"))
	storetest.Open(t, g.store)
	lab.Query(t, fmt.Sprintf("CREATE SCHEMA %s WITH (location = 's3://lake/%[1]s.db')", g.schema))
	t.Cleanup(func() { lab.Query(t, "DROP SCHEMA "+g.schema+" CASCADE") })
	g.client.header = http.Header{"X-Trino-User": {"ann"}, "X-Trino-Catalog": {"hive"}, "X-Trino-Schema": {g.schema}}
	for range count {
		address := lab.UnusedAddress(t)
		g.client.hosts = append(g.client.hosts, address)
		g.processes = append(g.processes, g.serve(append([]string{
			"gateway", "--listen", address, "--admin-listen", "127.0.0.1:0", "--backend", "bi=" + trino, "--guard-repeat-rate", "0", "--guard-user-rate", "0",
			"--result-cache", place, "--result-catalog", "hive", "--result-settle", "0s", "--log-level", "debug",
		}, more...)...))
	}
	return g
}

// direct goes past the gateways, to the lab's Trino.
func (g *cachingGateways) direct() resultClient {
	return resultClient{[]string{strings.TrimPrefix(lab.Setting(g.t, "TRINO"), "http://")}, g.client.header}
}

func (g *cachingGateways) stores(t require.TestingT, result string) (sum float64) {
	for _, p := range g.processes {
		sum += p.metric(t, `gateway_result_stores_total{result="`+result+`"}`)
	}
	return sum
}

// refuses runs a query until the gateways have declined to store its result for that reason.
func (g *cachingGateways) refuses(t *testing.T, client resultClient, sql, reason string) {
	t.Helper()
	before := g.stores(t, reason)
	await.That(t, func(c *assert.CollectT) {
		if g.stores(c, reason) == before {
			assert.False(t, client.must(c, sql).hit, sql)
		}
		assert.Greater(c, g.stores(c, reason), before, sql)
	})
}

// resultClient sends each request to the next of its hosts, as a load balancer may.
type resultClient struct {
	hosts  []string
	header http.Header
}

func (c resultClient) with(name, value string) resultClient {
	c.header = c.header.Clone()
	c.header.Set(name, value)
	return c
}

func (c resultClient) through(host int) resultClient {
	c.hosts = c.hosts[host : host+1]
	return c
}

type resultPage struct {
	NextURI, PartialCancelURI string
	Columns, Data             json.RawMessage
	Error                     *struct{ ErrorName, Message string }
}

type fetchedResult struct {
	hit     bool
	columns string
	rows    []string
	// replies has the headers of every reply.
	replies http.Header
}

func (c resultClient) send(turn int, method, address, body string) (page resultPage, reply http.Header, err error) {
	target, err := url.Parse(address)
	if err != nil {
		return page, nil, err
	}
	request, err := http.NewRequestWithContext(context.Background(), method, "http://"+c.hosts[turn%len(c.hosts)]+target.RequestURI(), strings.NewReader(body))
	if err != nil {
		return page, nil, err
	}
	request.Header = c.header.Clone()
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return page, nil, err
	}
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode == http.StatusNoContent {
		return page, nil, err
	}
	if json.Unmarshal(text, &page) != nil {
		return page, nil, fmt.Errorf("%s: %.300s", response.Status, text)
	}
	if page.Error != nil {
		err = fmt.Errorf("%s: %s", page.Error.ErrorName, page.Error.Message)
	}
	return page, response.Header, err
}

// run shows each page to more, which may be nil, and stops if it says no.
func (c resultClient) run(sql string, more func(resultPage) bool) (fetchedResult, error) {
	result := fetchedResult{replies: http.Header{}}
	page, reply, err := c.send(0, http.MethodPost, "/v1/statement", sql)
	for turn := 1; err == nil; turn++ {
		maps.Copy(result.replies, reply)
		result.hit, result.columns = reply.Get("X-Cache") == "hit", cmp.Or(string(page.Columns), result.columns)
		rows := gjson.ParseBytes(page.Data)
		if rows.IsObject() { // spooled
			rows = rows.Get("segments")
		}
		for _, row := range rows.Array() {
			result.rows = append(result.rows, row.Raw)
		}
		if page.NextURI == "" || more != nil && !more(page) {
			break
		}
		page, reply, err = c.send(turn, http.MethodGet, page.NextURI, "")
	}
	return result, err
}

func (c resultClient) must(t require.TestingT, sql string) fetchedResult {
	result, err := c.run(sql, nil)
	require.NoError(t, err, sql)
	return result
}

// awaitHit repeats a query until the cache answers it.
func (c resultClient) awaitHit(t *testing.T, sql string) (result fetchedResult) {
	t.Helper()
	await.That(t, func(collect *assert.CollectT) {
		result = c.must(collect, sql)
		assert.True(collect, result.hit, sql)
	})
	return result
}

// awaitRows repeats a query until it gives those rows.
func (c resultClient) awaitRows(t *testing.T, sql string, rows ...string) {
	t.Helper()
	await.That(t, func(collect *assert.CollectT) { assert.Equal(collect, rows, c.must(collect, sql).rows, sql) })
}

// withSettings replaces each $NAME by that setting of the lab's.
func withSettings(t *testing.T, text string) string {
	return os.Expand(text, func(name string) string { return lab.Setting(t, name) })
}
