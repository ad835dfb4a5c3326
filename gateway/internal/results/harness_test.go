package results

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/gateway/internal/hooks"
	"github.com/thermocline/thermocline/gateway/internal/protocol"
	"github.com/thermocline/thermocline/gateway/internal/results/backend"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/metastore"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/internal/store/storetest"
)

// These tests call the hooks with made-up pages, and take each background step by hand, so that they
// can force any order of events. Those in e2e/ hold the same rules against real servers.

const selectOrders = "SELECT * FROM orders"

var orders = lake.NewTable("sales", "orders")

// world is what gateways share. It stands for the metastore and the coordinator.
type world struct {
	t           *testing.T
	store       *store.Store
	backend     backend.Backend
	events      []lake.Event
	definitions map[lake.Table]metastore.Definition
	gateways    []*gateway

	// tables, routines and session are the members of every query's info.
	tables, routines, session string
	// validating is called for each EXPLAIN (TYPE VALIDATE), and gives the reply's status.
	validating func() int
}

func newWorld(t *testing.T) *world {
	return &world{
		t: t, store: storetest.New(t), backend: backend.NewMemory(64 << 20), events: []lake.Event{{ID: 1}},
		definitions: map[lake.Table]metastore.Definition{orders: {Relation: metastore.StoredTable}},
		tables:      `{"catalog":"hive","schema":"sales","table":"orders"}`, session: `"user":"ann"`,
		validating: func() int { return http.StatusOK },
	}
}

func (w *world) LastEventID(context.Context) (int64, error) { return int64(len(w.events)), nil }

func (w *world) Events(_ context.Context, after int64, _ int) ([]lake.Event, error) {
	return w.events[after:], nil
}

func (w *world) Definition(_ context.Context, name lake.Table) (metastore.Definition, error) {
	if definition, ok := w.definitions[name]; ok {
		return definition, nil
	}
	return metastore.Definition{}, metastore.ErrNotFound
}

func (w *world) raise(event lake.Event) {
	event.ID = int64(len(w.events) + 1)
	w.events = append(w.events, event)
}

func change(kind lake.ChangeKind, table lake.Table) lake.Event {
	return lake.Event{Table: table, Changes: []lake.Change{{Kind: kind, Partition: table.Partition("dt=9")}}}
}

func (w *world) RoundTrip(r *http.Request) (*http.Response, error) {
	status, body := http.StatusOK, fmt.Sprintf(`{"state":"FINISHED","queryType":"SELECT","session":{%s},"referencedTables":[%s],"routines":[%s]}`, w.session, w.tables, w.routines)
	if r.Method == http.MethodPost {
		status, body = w.validating(), `{"id":"validation","stats":{}}`
	}
	return &http.Response{StatusCode: status, Body: io.NopCloser(strings.NewReader(body))}, nil
}

func (w *world) coordinator() protocol.Client {
	return protocol.Client{URL: "http://127.0.0.1", Transport: w}
}

// link is one gateway's way to the back end.
type link struct {
	world *world
	down  atomic.Bool
}

var errDown = errors.New("down")

func (l *link) Get(ctx context.Context, key string) ([]byte, error) {
	if l.down.Load() {
		return nil, errDown
	}
	return l.world.backend.Get(ctx, key)
}

func (l *link) Put(ctx context.Context, key string, value []byte, life time.Duration) error {
	if l.down.Load() {
		return errDown
	}
	return l.world.backend.Put(ctx, key, value, life)
}

func (l *link) Append(ctx context.Context, key string, more []byte, limit int64) (bool, error) {
	if l.down.Load() {
		return false, errDown
	}
	return l.world.backend.Append(ctx, key, more, limit)
}

func (l *link) Delete(ctx context.Context, key string) error {
	if l.down.Load() {
		return errDown
	}
	return l.world.backend.Delete(ctx, key)
}

func (l *link) Exchange(ctx context.Context, request backend.Request) (backend.State, error) {
	if l.down.Load() {
		return backend.State{}, errDown
	}
	return l.world.backend.Exchange(ctx, request)
}

type gateway struct {
	*Cache
	*link
	t *testing.T
}

func (w *world) start() *gateway {
	way := &link{world: w}
	g := &gateway{t: w.t, link: way, Cache: New(Config{
		Backend: way, Catalog: w, Store: w.store, Catalogs: []string{"hive"}, Functions: []string{"our_own"},
		SlowTag:  func() string { return "slow" },
		MaxBytes: 4 << 20, HeldBytes: 16 << 20, MaxAge: time.Hour, Log: slog.New(slog.DiscardHandler), Metrics: prometheus.NewRegistry(),
	})}
	g.maxLag = time.Hour
	w.gateways = append(w.gateways, g)
	g.catchUp()
	return g
}

func (g *gateway) catchUp() {
	ctx := g.t.Context()
	require.Equal(g.t, g.down.Load(), g.ledger.beat(ctx) != nil)
	require.NoError(g.t, errors.Join(g.switches.Poll(ctx), g.storeFeed.poll(ctx), g.catalogFeed.poll(ctx)))
}

// run is a query on its way.
type run struct {
	*hooks.Query
	first *protocol.Page
	polls int
}

// submit takes headers as names and values in turn.
func (g *gateway) submit(sql string, headers ...string) *run {
	header := http.Header{"X-Trino-User": {"ann"}, "X-Trino-Catalog": {"hive"}, "X-Trino-Schema": {"sales"}}
	for i := 0; i < len(headers); i += 2 {
		header.Set(headers[i], headers[i+1])
	}
	statement, err := protocol.NewStatement(sql, header)
	require.NoError(g.t, err)
	r := &run{Query: &hooks.Query{Cluster: "bi", Began: time.Now(), Notes: map[string]string{}, Statement: statement}}
	r.first = g.Answer(g.t.Context(), r.Query, g.world.coordinator(), "")
	r.ID, r.First = rand.Text(), "0"
	return r
}

// poll passes a page with that data on. The reply's headers are names and values in turn.
func (g *gateway) poll(r *run, data string, last bool, reply ...string) {
	page, err := protocol.ParsePage([]byte(`{"id":"q","columns":[{"name":"a"}],"data":` + cmp.Or(data, "null") + `,"stats":{}}`))
	require.NoError(g.t, err)
	poll := &hooks.Poll{Page: page, At: strconv.Itoa(r.polls), Coordinator: g.world.coordinator(), Header: http.Header{}, Reply: http.Header{}}
	for i := 0; i < len(reply); i += 2 {
		poll.Reply.Set(reply[i], reply[i+1])
	}
	if r.polls++; !last {
		poll.Next = strconv.Itoa(r.polls)
	}
	require.Nil(g.t, g.Page(g.t.Context(), r.Query, poll))
	if last {
		g.End(g.t.Context(), r.Query, hooks.Ending{Outcome: hooks.Finished, Last: poll})
	}
}

// finish passes the remaining pages on, and says what became of the result.
func (g *gateway) finish(r *run, pages ...string) verdict {
	g.poll(r, "", false)
	for _, data := range pages {
		g.poll(r, data, false)
	}
	g.poll(r, "", true)
	select {
	case f := <-g.finished:
		outcome, _ := g.keep(g.t.Context(), f)
		return outcome
	default:
		why, _ := g.abandoned.Get(g.t.Context(), r.ID)
		return verdict(why)
	}
}

func (g *gateway) fill() {
	g.t.Helper()
	g.catchUp()
	require.Equal(g.t, stored, g.finish(g.submit(selectOrders), "[[1]]"))
	require.Equal(g.t, hit, g.ask())
}

// ask says what came of looking selectOrders up.
func (g *gateway) ask(headers ...string) verdict { return g.askFor(selectOrders, headers...) }

func (g *gateway) askFor(sql string, headers ...string) verdict {
	g.metrics.lookups.Reset()
	r := g.submit(sql, headers...)
	for _, v := range []verdict{hit, miss, outdated, unaccepted, fresh, lagging, bypassed, uncacheable, unavailable} {
		if testutil.ToFloat64(g.metrics.lookups.WithLabelValues(string(v))) == 1 {
			require.Equal(g.t, v == hit, r.first != nil)
			return v
		}
	}
	return ""
}

func (g *gateway) serve(method, uri string) *httptest.ResponseRecorder {
	reply := httptest.NewRecorder()
	g.ServeAnswer(reply, httptest.NewRequest(method, uri, nil), "")
	return reply
}

// fetch returns a hit's pages, taking the gateways in turn.
func (w *world) fetch(r *run) (pages []string) {
	require.NotNil(w.t, r.first)
	for uri := r.first.NextURI; uri != ""; {
		text := w.gateways[len(pages)%len(w.gateways)].serve(http.MethodGet, uri).Body.Bytes()
		require.True(w.t, json.Valid(text), "%.200s", text)
		page, err := protocol.ParsePage(text)
		require.NoError(w.t, err)
		require.Equal(w.t, r.first.ID, page.ID)
		require.JSONEq(w.t, `[{"name":"a"}]`, string(page.Columns))
		pages, uri = append(pages, string(page.Data)), page.NextURI
	}
	return pages
}
