package gateway

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/netip"
	"path"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/klauspost/compress/gzhttp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/thermocline/thermocline/gateway/internal/hooks"
	"github.com/thermocline/thermocline/gateway/internal/protocol"
	"github.com/thermocline/thermocline/internal/live"
)

func TestForwardedHeaders(t *testing.T) {
	loopback := []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}
	for name, test := range map[string]struct {
		config       Config
		base, client string
	}{
		"none by default, since Trino refuses them": {},
		"a stranger's are dropped":                  {config: Config{Coordinators: CoordinatorOptions{Forwarded: true}}, client: "127.0.0.1"},
		"a trusted proxy's count":                   {Config{Coordinators: CoordinatorOptions{Forwarded: true}, TrustedProxies: loopback}, "https://sql.test:8443", "192.0.2.7"},
		"the setting comes first":                   {config: Config{URL: "https://set.test", TrustedProxies: loopback}, base: "https://set.test"},
	} {
		t.Run(name, func(t *testing.T) {
			coordinator := startStandIn(t, protocol.Trino)
			test.config.Routes = routesTo("bi", coordinator.URL)
			g := serveGateway(t, test.config)
			c := newCaller(t, protocol.Trino, g.url)
			for name, value := range map[string]string{"Proto": "https", "Host": "sql.test", "Port": "8443", "For": "198.51.100.1, 192.0.2.7, 127.0.0.2"} {
				c.header.Set("X-Forwarded-"+name, value)
			}
			c.header.Set("Forwarded", "proto=https")
			c.header.Set("Authorization", "Bearer mine")
			if test.base == "" {
				test.base = g.url
			}
			page := c.begin(threePages)
			assert.True(t, strings.HasPrefix(page.NextURI, test.base+"/") && strings.HasPrefix(page.InfoURI, test.base+"/"), page.NextURI)
			sent := coordinator.seen()[0].Header
			assert.Equal(t, [3]string{"Bearer mine", "", test.client}, [3]string{sent.Get("Authorization"), sent.Get("Forwarded"), sent.Get("X-Forwarded-For")})
			if test.client == "" {
				test.base = "://"
			}
			assert.Equal(t, test.base, sent.Get("X-Forwarded-Proto")+"://"+sent.Get("X-Forwarded-Host"))
		})
	}
}

func TestOnlyTheClientsPathsArePassedOn(t *testing.T) {
	coordinator := startStandIn(t, protocol.Trino)
	c := newCaller(t, protocol.Trino, serveGateway(t, Config{Routes: routesTo("bi", coordinator.URL)}).url)
	via, _, _ := strings.Cut(c.begin(threePages).NextURI, "/v1/")
	coordinator.seen()
	for _, request := range [][2]string{
		{"POST", via + "/v1/statement"}, {"POST", via + "/v1/statement/"}, {"PUT", "/v1/info/state"}, {"GET", "/v1/task"}, {"GET", via + "/v1/task"},
		{"POST", "/ui/%2e%2e/v1/statement"}, {"POST", "/ui/..;/v1/statement"}, {"POST", "/ui/%252e%252e/v1/statement"}, {"GET", via + "/v1/statement/..%2ftask"},
	} {
		assert.Contains(t, []int{404, 405, 307}, c.send(request[0], request[1], threePages).status, request)
	}
	assert.Empty(t, coordinator.seen())
}

func TestWhatCannotBeReadIsRefusedAsATrinoError(t *testing.T) {
	coordinator := startStandIn(t, protocol.Trino)
	url := serveGateway(t, Config{Routes: routesTo("bi", coordinator.URL)}).url
	assert.Equal(t, "QUERY_TEXT_TOO_LARGE", newCaller(t, protocol.Trino, url).failure(strings.Repeat(" ", protocol.MaxStatementBytes+1)).Name)
	assert.Contains(t, newCaller(t, protocol.Trino, url).with("Prepared-Statement", "p=$zstd:AAAA").failure("EXECUTE p").Message, `prepared statement "p"`)
	assert.Equal(t, "UNKNOWN_TRANSACTION", newCaller(t, protocol.Trino, url).with("Transaction-Id", "begun-elsewhere").failure("COMMIT").Name)
	assert.Empty(t, coordinator.seen())
}

func TestAnOAuth2LoginStaysOnOneCoordinator(t *testing.T) {
	first, asked := startStandIn(t, protocol.Trino), startStandIn(t, protocol.Trino)
	asked.Mux.HandleFunc("POST /v1/statement/{$}", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Add("WWW-Authenticate", `Basic realm="Trino"`)
		w.Header().Add("WWW-Authenticate", fmt.Sprintf(`Bearer x_redirect_server="%[1]s/oauth2/token/initiate/h", x_token_server="%[1]s/oauth2/token/i"`, asked.URL))
		w.WriteHeader(http.StatusUnauthorized)
	})
	asked.Mux.HandleFunc("/oauth2/token/i", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"nextUri":"%s/oauth2/token/i"}`, asked.URL)
	})
	asked.Mux.Handle("/oauth2/token/initiate/h", http.RedirectHandler("https://login.test/authorize", http.StatusSeeOther))
	asked.Mux.Handle("/oauth2/callback", http.RedirectHandler(asked.URL+"/ui/", http.StatusSeeOther))
	config := Config{Routes: Routes{Backends: routesTo("a", first.URL, "b", asked.URL).Backends, Drained: []string{"a"}}}
	doors := []string{serveGateway(t, config).url, serveGateway(t, config).url}

	client, browser := newCaller(t, protocol.Trino, doors...), newCaller(t, protocol.Trino, doors...)
	challenge := client.send(http.MethodPost, "/v1/statement/", threePages)
	require.Equal(t, http.StatusUnauthorized, challenge.status)
	challenges := challenge.header.Values("WWW-Authenticate")
	require.Len(t, challenges, 2)
	quoted := strings.Split(challenges[1], `"`)
	assert.NotContains(t, challenges[1], asked.URL)
	assert.Equal(t, protocol.Target(quoted[3]), protocol.Target(gjson.GetBytes(client.send(http.MethodGet, quoted[3], "").body, "nextUri").Str))

	pinned := browser.send(http.MethodGet, quoted[1], "")
	cookie, _, _ := strings.Cut(pinned.header.Get("Set-Cookie"), ";")
	browser.header.Set("Cookie", cookie)
	assert.Equal(t, "https://login.test/authorize", browser.send(http.MethodGet, pinned.header.Get("Location"), "").header.Get("Location"))
	assert.Equal(t, doors[1]+"/ui/", browser.send(http.MethodGet, "/oauth2/callback?code=c", "").header.Get("Location"))
	assert.Empty(t, first.seen())
}

func TestSpooledSegmentsAndHeartbeatsReachTheirCoordinator(t *testing.T) {
	coordinator := startStandIn(t, protocol.Trino)
	coordinator.Mux.HandleFunc("/v1/statement/spooled", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"id":"q","stats":{},"data":{"encoding":"json","segments":[{"type":"inline","data":"W10=","metadata":{"rowOffset":9007199254740993}},
			{"uri":"%[1]s/v1/spooled/download/a=","ackUri":"%[1]s/v1/spooled/ack/a="},{"uri":"https://store.test/b?x=1&y=2","ackUri":"%[1]s/v1/spooled/ack/b"}]}}`, coordinator.URL)
	})
	coordinator.Mux.Handle("/v1/spooled/download/a=", http.RedirectHandler("https://store.test/a", http.StatusSeeOther))
	coordinator.Mux.HandleFunc("/v1/spooled/ack/b", func(http.ResponseWriter, *http.Request) {})
	c := newCaller(t, protocol.Trino, serveGateway(t, Config{Routes: routesTo("bi", coordinator.URL)}).url)
	next := c.begin(threePages).NextURI
	via, _, _ := strings.Cut(next, "/v1/")

	data := c.page(http.MethodGet, via+"/v1/statement/spooled", "").Data
	assert.NotContains(t, string(data), coordinator.URL)
	segments := gjson.GetBytes(data, "segments").Array()
	assert.Equal(t, "9007199254740993", segments[0].Get("metadata.rowOffset").Raw)
	assert.Equal(t, "https://store.test/a", c.send(http.MethodGet, segments[1].Get("uri").Str, "").header.Get("Location"))
	assert.Equal(t, "https://store.test/b?x=1&y=2", segments[2].Get("uri").Str)
	assert.Equal(t, http.StatusOK, c.send(http.MethodGet, segments[2].Get("ackUri").Str, "").status)

	coordinator.seen()
	assert.Equal(t, http.StatusOK, c.send(http.MethodHead, next, "").status)
	assert.Equal(t, http.MethodHead, coordinator.seen()[0].Method)
}

func TestCompressionOnEitherSide(t *testing.T) {
	for _, compressed := range []bool{false, true} {
		coordinator := startStandIn(t, protocol.Trino)
		plain := coordinator.Mux
		coordinator.Mux = http.NewServeMux()
		coordinator.Mux.Handle("/", gzhttp.GzipHandler(plain))
		c := newCaller(t, protocol.Trino, serveGateway(t, Config{Routes: routesTo("bi", coordinator.URL), Coordinators: CoordinatorOptions{Compressed: compressed}}).url)
		page := c.firstRows(longQuery)
		assert.Contains(t, string(page.Data), strings.Repeat("row ", 10000))
		assert.Equal(t, compressed, coordinator.seen()[1].Header.Get("Accept-Encoding") != "")
		for _, encoding := range []string{"gzip", "identity"} {
			c.header.Set("Accept-Encoding", encoding)
			assert.Equal(t, encoding == "gzip", len(c.send(http.MethodGet, page.NextURI, "").body) < 10000)
		}
	}
}

// witness takes part at every hook, and notes what it sees.
type witness struct {
	mu     sync.Mutex
	events []string
	chain  string
	// refuseAt is the event at which it returns an error.
	refuseAt string
}

func (w *witness) attach(g *Gateway) {
	g.front.Admitter, g.front.Answerer, g.front.Watchers = w, w, []hooks.Watcher{w}
}

func (w *witness) note(event string) *protocol.Error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.events = append(w.events, event); event == w.refuseAt {
		return protocol.Rejected.Errorf("refused at %s", event)
	}
	return nil
}

func (w *witness) seen() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return strings.Join(w.events, ", ")
}

func (w *witness) Admit(_ context.Context, query *hooks.Query) *protocol.Error {
	query.Notes["witness"] = "noted"
	query.Statement.AddClientTag("added")
	return w.note("admit")
}

func (w *witness) Ration(context.Context, *hooks.Query) *protocol.Error { return w.note("ration") }
func (w *witness) Accept(context.Context, *hooks.Query) *protocol.Error { return w.note("accept") }
func (w *witness) Truncated(context.Context, *hooks.Query)              { _ = w.note("truncated") }
func (*witness) ServeAnswer(http.ResponseWriter, *http.Request, string) {}
func (*witness) Answer(context.Context, *hooks.Query, protocol.Client, string) *protocol.Page {
	return nil
}

func (w *witness) Page(_ context.Context, query *hooks.Query, poll *hooks.Poll) *protocol.Error {
	w.mu.Lock()
	follows := poll.At == query.First || poll.At == w.chain
	w.chain = poll.Next
	w.mu.Unlock()
	return w.note(map[bool]string{true: "page", false: "stray page"}[follows])
}

func (w *witness) End(_ context.Context, query *hooks.Query, end hooks.Ending) {
	_ = w.note(string(end.Outcome) + " " + query.Notes["witness"])
}

func TestHooksSeeAQuerysLife(t *testing.T) {
	refused := func(c *caller) { assert.Equal(c.t, "QUERY_REJECTED", c.failure(longQuery).Name) }
	for _, test := range []struct {
		refuseAt, want string
		play           func(*caller)
		cancels        int
	}{
		{want: "admit, ration, accept, page, page, page, page, finished noted", play: func(c *caller) { c.run(threePages, threeRows...) }},
		{want: "admit, ration, accept, page, failed noted", play: func(c *caller) { _ = c.failure("SELEKT") }},
		{want: "admit, ration, accept, cancelled noted, page, page, page, page, finished noted", cancels: 1, play: func(c *caller) {
			page := c.begin(threePages)
			c.send(http.MethodDelete, "/v1/query/"+page.ID, "")
			c.finish(page)
		}},
		{refuseAt: "admit", want: "admit", play: refused},
		{refuseAt: "ration", want: "admit, ration, unsent noted", play: refused},
		{refuseAt: "accept", want: "admit, ration, accept, unsent noted", play: refused, cancels: 1},
		{refuseAt: "page", want: "admit, ration, accept, page, stopped noted", play: refused, cancels: 1},
		{want: "admit, ration, accept, page, truncated, cancelled noted", cancels: 4, play: func(c *caller) {
			next := c.firstRows(longQuery).NextURI
			c.send(http.MethodDelete, path.Dir(protocol.Target(next))+"wrong/1", "")
			c.send(http.MethodDelete, strings.Replace(next, "/executing/", "/executing/partialCancel/", 1), "")
			c.send(http.MethodDelete, next, "")
			c.send(http.MethodDelete, next, "")
		}},
	} {
		coordinator, w := startStandIn(t, protocol.Trino), &witness{refuseAt: test.refuseAt}
		test.play(newCaller(t, protocol.Trino, serveGateway(t, Config{Routes: routesTo("bi", coordinator.URL)}, w.attach).url).with("Client-Tags", "own"))
		assert.Equal(t, test.want, w.seen())
		cancels := 0
		for _, request := range coordinator.seen() {
			switch request.Method {
			case http.MethodPost:
				assert.Equal(t, "own,added", request.Header.Get("X-Trino-Client-Tags"))
			case http.MethodDelete:
				cancels++
			}
		}
		assert.Equal(t, test.cancels, cancels, test.want)
	}
}

// knowing has the result of every statement whose source is "known".
type knowing struct{ witness }

func (*knowing) Answer(_ context.Context, query *hooks.Query, _ protocol.Client, base string) *protocol.Page {
	if query.Source != "known" {
		return nil
	}
	return protocol.NewPage(protocol.NewQueryID(), base, "FINISHED")
}

func TestAHitIsServedWhileItsFingerprintIsThrottled(t *testing.T) {
	coordinator, guards, now := startStandIn(t, protocol.Trino), new(live.Value[GuardSettings]), time.Now()
	guards.Set(GuardSettings{RepeatRate: 1})
	g := serveGateway(t, Config{Routes: routesTo("bi", coordinator.URL), Guards: guards, Now: func() time.Time { return now }},
		func(g *Gateway) { g.front.Answerer = new(knowing) })
	c := newCaller(t, protocol.Trino, g.url)
	c.run(threePages, threeRows...)
	coordinator.seen()
	assert.Equal(t, "QUERY_QUEUE_FULL", c.failure(threePages).Name)
	c.with("Source", "known").command(threePages)
	assert.Empty(t, coordinator.seen())
}

func TestNoSecretIsLogged(t *testing.T) {
	var log bytes.Buffer
	coordinator := startStandIn(t, protocol.Trino)
	g := serveGateway(t, Config{Routes: routesTo("bi", coordinator.URL), Log: slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))})
	c := newCaller(t, protocol.Trino, g.url)
	c.header.Set("Authorization", "Bearer the-token")
	page := c.firstRows(longQuery)
	coordinator.change(func() { coordinator.status = http.StatusBadGateway })
	assert.Equal(t, http.StatusServiceUnavailable, c.send(http.MethodGet, page.NextURI, "").status, "Presto's client does not retry a 502")
	coordinator.Close()
	c.send(http.MethodGet, page.NextURI, "")
	g.stop()
	assert.Contains(t, log.String(), "did not answer")
	assert.NotContains(t, log.String(), path.Base(path.Dir(page.NextURI)))
	assert.NotContains(t, log.String(), "the-token")
}
