package gateway

import (
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/gateway/internal/protocol"
	"github.com/thermocline/thermocline/internal/await"
)

// served is a gateway that runs until the test ends, or until stop has returned.
type served struct {
	*Gateway
	url  string
	stop func()
}

// serveGateway calls each of prepare between New and Run.
func serveGateway(t *testing.T, config Config, prepare ...func(*Gateway)) served {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	ready, done := make(chan struct{}), make(chan error, 1)
	config.Listener, config.Ready = listener, func() { close(ready) }
	if config.Coordinators.ProbeInterval == 0 {
		config.Coordinators.ProbeInterval = 20 * time.Millisecond
	}
	if config.DrainTimeout == 0 {
		config.DrainTimeout = time.Millisecond
	}
	g, err := New(config)
	require.NoError(t, err)
	for _, step := range prepare {
		step(g)
	}
	ctx, cancel := context.WithCancel(context.Background())
	go func() { done <- g.Run(ctx) }()
	stop := sync.OnceFunc(func() { cancel(); assert.NoError(t, <-done) })
	t.Cleanup(stop)
	<-ready
	return served{g, "http://" + listener.Addr().String(), stop}
}

// unhurried spares a real coordinator.
var unhurried = CoordinatorOptions{ProbeInterval: time.Second}

// routesTo takes clusters and URLs in turn.
func routesTo(pairs ...string) (routes Routes) {
	for i := 0; i < len(pairs); i += 2 {
		routes.Backends = append(routes.Backends, Backend{pairs[i], pairs[i+1]})
	}
	return routes
}

func (s served) awaitCoordinator(t *testing.T, index int, holds func(Coordinator) bool) {
	t.Helper()
	await.That(t, func(c *assert.CollectT) {
		all := s.Coordinators()
		assert.True(c, index < len(all) && holds(all[index]), "%+v", all)
	})
}

// caller is a client whose requests enter by each of its doors in turn.
type caller struct {
	t       *testing.T
	dialect protocol.Dialect
	doors   []string
	header  http.Header
	turn    int
}

func newCaller(t *testing.T, dialect protocol.Dialect, doors ...string) *caller {
	return &caller{t: t, dialect: dialect, doors: doors, header: http.Header{dialect.Header("User"): {"ada"}}}
}

// again is another client with the same doors and headers.
func (c *caller) again(t *testing.T) *caller {
	return &caller{t: t, dialect: c.dialect, doors: c.doors, header: c.header.Clone()}
}

func (c *caller) with(name, value string) *caller {
	c.header.Set(c.dialect.Header(name), value)
	return c
}

type answer struct {
	status int
	header http.Header
	body   []byte
}

// send takes a path, or a URL whose host it replaces.
func (c *caller) send(method, uri, body string) answer {
	c.t.Helper()
	c.turn++
	request, err := http.NewRequestWithContext(c.t.Context(), method, c.doors[c.turn%len(c.doors)]+protocol.Target(uri), strings.NewReader(body))
	require.NoError(c.t, err)
	request.Header = c.header.Clone()
	response, err := http.DefaultTransport.RoundTrip(request)
	require.NoError(c.t, err)
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	require.NoError(c.t, err)
	return answer{response.StatusCode, response.Header, text}
}

// page keeps the transaction and the session, as a client does.
func (c *caller) page(method, uri, body string) *protocol.Page {
	c.t.Helper()
	reply := c.send(method, uri, body)
	require.Equal(c.t, http.StatusOK, reply.status, "%s", reply.body)
	require.True(c.t, json.Valid(reply.body), "%s", reply.body)
	for from, to := range map[string]string{"Started-Transaction-Id": "Transaction-Id", "Set-Session": "Session", "Added-Prepare": "Prepared-Statement"} {
		if value := reply.header.Get(c.dialect.Header(from)); value != "" {
			c.with(to, value)
		}
	}
	if reply.header.Get(c.dialect.Header("Clear-Transaction-Id")) != "" {
		c.with("Transaction-Id", "NONE")
	}
	page, err := protocol.ParsePage(reply.body)
	require.NoError(c.t, err)
	return page
}

func (c *caller) begin(sql string) *protocol.Page {
	c.t.Helper()
	return c.page(http.MethodPost, "/v1/statement", sql)
}

// firstRows polls until a page has rows.
func (c *caller) firstRows(sql string) *protocol.Page {
	c.t.Helper()
	page := c.begin(sql)
	for page.Data == nil {
		require.NotEmpty(c.t, page.NextURI, "%v", page.Error)
		page = c.page(http.MethodGet, page.NextURI, "")
	}
	return page
}

// finish returns the rows from this page on, and the last page.
func (c *caller) finish(page *protocol.Page) (rows []string, last *protocol.Page) {
	c.t.Helper()
	for ; ; page = c.page(http.MethodGet, page.NextURI, "") {
		var more []json.RawMessage
		if page.Data != nil {
			require.NoError(c.t, json.Unmarshal(page.Data, &more))
		}
		for _, row := range more {
			rows = append(rows, string(row))
		}
		if page.NextURI == "" {
			return rows, page
		}
	}
}

// run wants no error, and returns the query's id.
func (c *caller) run(sql string, want ...string) string {
	c.t.Helper()
	rows, last := c.finish(c.begin(sql))
	require.Nil(c.t, last.Error)
	assert.Equal(c.t, want, rows)
	return last.ID
}

// command takes any rows, since some releases send one that says true.
func (c *caller) command(sql string) {
	c.t.Helper()
	_, last := c.finish(c.begin(sql))
	require.Nil(c.t, last.Error)
}

func (c *caller) failure(sql string) *protocol.Error {
	c.t.Helper()
	_, last := c.finish(c.begin(sql))
	require.NotNil(c.t, last.Error)
	return last.Error
}

var threeRows = []string{"[9007199254740993]", "[2]", "[3]"}
