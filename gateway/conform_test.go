package gateway

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/thermocline/thermocline/gateway/internal/protocol"
	"github.com/thermocline/thermocline/internal/await"
)

// conform is what a client may expect, of a coordinator and of gateways alike.
func conform(t *testing.T, dialect protocol.Dialect, doors ...string) {
	conformAs(t, newCaller(t, dialect, doors...))
}

func conformAs(t *testing.T, like *caller) {
	dialect := like.dialect
	t.Run("rows keep every digit", func(t *testing.T) { like.again(t).run(threePages, threeRows...) })
	t.Run("the engine's error", func(t *testing.T) {
		assert.Equal(t, "SYNTAX_ERROR", like.again(t).failure("SELEKT").Name)
	})
	t.Run("a session property", func(t *testing.T) {
		c := like.again(t)
		c.command("SET SESSION query_max_run_time = '1h'")
		assert.Equal(t, "query_max_run_time=1h", c.header.Get(dialect.Header("Session")))
	})
	t.Run("a prepared statement", func(t *testing.T) {
		like.again(t).with("Prepared-Statement", "three="+url.QueryEscape(threePages)).run("EXECUTE three", threeRows...)
	})
	t.Run("a transaction", func(t *testing.T) {
		c := like.again(t).with("Transaction-Id", "NONE")
		c.command("START TRANSACTION")
		id := c.header.Get(dialect.Header("Transaction-Id"))
		for range 3 {
			c.run(threePages, threeRows...)
		}
		c.command("COMMIT")
		assert.Equal(t, "UNKNOWN_TRANSACTION", c.with("Transaction-Id", id).failure(threePages).Name)
	})
	t.Run("a page can be asked for again", func(t *testing.T) {
		c := like.again(t)
		next := c.firstRows(longQuery).NextURI
		assert.Equal(t, c.page(http.MethodGet, next, "").Data, c.page(http.MethodGet, next, "").Data)
		c.send(http.MethodDelete, next, "")
	})
	for name, target := range map[string]func(*protocol.Page) string{
		"cancel by the poll's URL": func(p *protocol.Page) string { return p.NextURI },
		"cancel by the id":         func(p *protocol.Page) string { return "/v1/query/" + p.ID },
	} {
		t.Run(name, func(t *testing.T) {
			c := like.again(t)
			page := c.firstRows(longQuery)
			require.Equal(t, http.StatusNoContent, c.send(http.MethodDelete, target(page), "").status)
			await.That(t, func(w *assert.CollectT) {
				assert.Equal(w, "FAILED", gjson.GetBytes(c.send(http.MethodGet, "/v1/query/"+page.ID, "").body, "state").Str)
			})
		})
	}
	t.Run("a cancel by the id does nothing before the first poll", func(t *testing.T) {
		c := like.again(t)
		page := c.begin(threePages)
		c.send(http.MethodDelete, "/v1/query/"+page.ID, "")
		rows, _ := c.finish(page)
		assert.Equal(t, threeRows, rows)
	})
	t.Run("an unknown query", func(t *testing.T) {
		c := like.again(t)
		page := c.firstRows(longQuery)
		assert.Equal(t, http.StatusNotFound, c.send(http.MethodGet, strings.Replace(page.NextURI, page.ID, "20200101_000000_00000_aaaaa", 1), "").status)
		c.send(http.MethodDelete, page.NextURI, "")
	})
}

func TestTheStandInConforms(t *testing.T) {
	conform(t, protocol.Trino, startStandIn(t, protocol.Trino).URL)
}

func TestTwoGatewaysWithNoSharedStateConform(t *testing.T) {
	for _, dialect := range []protocol.Dialect{protocol.Trino, protocol.Presto} {
		t.Run(string(dialect), func(t *testing.T) {
			config := Config{Routes: routesTo("bi", startStandIn(t, dialect).URL, "bi", startStandIn(t, dialect).URL, "etl", startStandIn(t, dialect).URL)}
			conform(t, dialect, serveGateway(t, config).url, serveGateway(t, config).url)
		})
	}
}
