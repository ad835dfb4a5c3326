package gateway

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/gateway/internal/hooks"
	"github.com/thermocline/thermocline/gateway/internal/protocol"
	"github.com/thermocline/thermocline/internal/await"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/live"
)

func (s served) choiceFor(c *caller) Choice {
	c.t.Helper()
	choice, err := s.ChoiceOf(c.t.Context(), c.run(threePages, threeRows...))
	require.NoError(c.t, err)
	return choice
}

// drainTheLastBackend follows a report against another gateway, where it made the polls of running queries fail.
func drainTheLastBackend(t *testing.T, coordinator, sql string, rows int) {
	g := serveGateway(t, Config{Routes: routesTo("bi", coordinator), Coordinators: unhurried})
	c, inTransaction := newCaller(t, protocol.Trino, g.url), newCaller(t, protocol.Trino, g.url).with("Transaction-Id", "NONE")
	inTransaction.command("START TRANSACTION")
	page := c.firstRows(sql)
	require.NotEmpty(t, page.NextURI)
	require.NoError(t, g.Drain(t.Context(), coordinator, true))

	refusal := c.failure(threePages)
	assert.Equal(t, "NO_NODES_AVAILABLE", refusal.Name)
	assert.Contains(t, refusal.Message, "bi is draining")
	fetched, last := c.finish(page)
	assert.Nil(t, last.Error)
	assert.Equal(t, rows, len(fetched))
	inTransaction.run(threePages, threeRows...)
	inTransaction.command("COMMIT")
	for _, path := range []string{
		"/v1/statement/executing/20200101_000000_00000_aaaaa/y/1", "/via/000000000000/v1/statement/executing/" + page.ID + "/y/1",
		"/v1/query/20200101_000000_00000_aaaaa", "/v1/query/nonsense",
	} {
		assert.Equal(t, http.StatusNotFound, c.send(http.MethodGet, path, "").status, path)
	}

	require.NoError(t, g.Drain(t.Context(), "bi", false))
	c.run(threePages, threeRows...)
	assert.ErrorIs(t, g.Drain(t.Context(), "etl", true), ErrUnknown)
}

func TestDrainingTheLastBackendRefusesOnlyNewQueries(t *testing.T) {
	drainTheLastBackend(t, startStandIn(t, protocol.Trino).URL, threePages, 3)
}

func TestRulesComeFirst(t *testing.T) {
	routes := routesTo("bi", startStandIn(t, protocol.Trino).URL, "adhoc", startStandIn(t, protocol.Trino).URL, "etl", startStandIn(t, protocol.Trino).URL)
	routes.Rules = []string{"etl=user:svc-*", "etl|adhoc=source:Apache Superset&tag:slow", "bi+adhoc=tag:fast"}
	g := serveGateway(t, Config{Routes: routes, LoadWeight: 1 << 30, EstimateTimeout: time.Minute}, estimating(map[string]int64{"bi": 0, "adhoc": 1e9, "etl": 1e6}))
	service := newCaller(t, protocol.Trino, g.url).with("User", "SVC-airflow").with("Client-Tags", "fast")
	slow := newCaller(t, protocol.Trino, g.url).with("Source", "Apache Superset").with("Client-Tags", "a, slow")
	for c, want := range map[*caller][2]string{
		service: {"etl", "rule"}, slow: {"etl", "rule"},
		newCaller(t, protocol.Trino, g.url).with("Client-Tags", "fast"):    {"bi", "data"},
		newCaller(t, protocol.Trino, g.url).with("Client-Tags", "slow"):    {"bi", "data"},
		newCaller(t, protocol.Trino, g.url).with("User", "not-svc-either"): {"bi", "data"},
	} {
		choice := g.choiceFor(c)
		assert.Equal(t, want, [2]string{choice.Cluster, choice.By}, "%v: %s", c.header, choice.Reason)
	}
	require.NoError(t, g.Drain(t.Context(), "etl", true))
	assert.Equal(t, "adhoc", g.choiceFor(slow).Cluster, "its rule has a second tier")
	assert.Contains(t, service.failure(threePages).Message, "etl is draining", "its rule has none")
}

type estimateFunc func() (hooks.Estimate, error)

func (f estimateFunc) Estimate(context.Context, *protocol.Statement, []string) (hooks.Estimate, error) {
	return f()
}

func estimating(remote map[string]int64) func(*Gateway) {
	return func(g *Gateway) {
		g.router.Estimator = estimateFunc(func() (hooks.Estimate, error) {
			return hooks.Estimate{RemoteBytes: remote, Basis: []string{"sales.orders"}}, nil
		})
	}
}

func TestDataIsWeighedAgainstLoad(t *testing.T) {
	near, far := startStandIn(t, protocol.Trino), startStandIn(t, protocol.Trino)
	g := serveGateway(t, Config{Routes: routesTo("far", far.URL, "near", near.URL), LoadWeight: 1 << 30, EstimateTimeout: time.Minute},
		estimating(map[string]int64{"near": 0, "far": 20 << 30}))
	for running, want := range map[int][2]string{0: {"near", "data"}, 20: {"near", "data"}, 21: {"far", "load"}} {
		near.change(func() { near.running = running })
		g.awaitCoordinator(t, 1, func(c Coordinator) bool { return c.Load == running })
		choice, err := g.Explain(t.Context(), Question{SQL: threePages})
		require.NoError(t, err)
		assert.Equal(t, want, [2]string{choice.Cluster, choice.By}, choice.Reason)
		assert.Equal(t, []string{"sales.orders"}, choice.Basis)
		assert.Equal(t, Candidate{Cluster: "near", Coordinator: near.URL, RemoteBytes: new(int64(0)), Load: running, Cost: int64(running) << 30}, choice.Candidates[1])
	}
	assert.Empty(t, near.seen(), "an explanation runs nothing")
}

func TestLoadDecidesWithoutAnEstimate(t *testing.T) {
	for reason, estimate := range map[string]estimateFunc{
		"it failed (no metastore)": func() (hooks.Estimate, error) { return hooks.Estimate{}, errors.New("no metastore") },
		"it took over 10ms":        func() (hooks.Estimate, error) { <-t.Context().Done(); return hooks.Estimate{}, nil },
	} {
		busy, idle := startStandIn(t, protocol.Trino), startStandIn(t, protocol.Trino)
		busy.change(func() { busy.running = 5 })
		config := Config{Routes: routesTo("busy", busy.URL, "idle", idle.URL), EstimateTimeout: time.Minute}
		if reason == "it took over 10ms" {
			config.EstimateTimeout = 10 * time.Millisecond
		}
		g := serveGateway(t, config, func(g *Gateway) { g.router.Estimator = estimate })
		choice := g.choiceFor(newCaller(t, protocol.Trino, g.url))
		assert.Equal(t, [2]string{"idle", "load"}, [2]string{choice.Cluster, choice.By})
		assert.Contains(t, choice.Reason, reason)
	}
}

func TestRemoteStorageOfAnUnknownClusterIsPointedOut(t *testing.T) {
	var log strings.Builder
	settings := new(live.Value[EstimateSettings])
	settings.Set(EstimateSettings{Remote: map[string][]lake.Location{"": nil, "west": nil, "wset": nil}})
	_, err := New(Config{Routes: routesTo("west", "http://127.0.0.1:1"), Estimate: settings, Log: slog.New(slog.NewTextHandler(&log, nil))})
	require.NoError(t, err)
	assert.Regexp(t, `^.* has no backend.* cluster=wset\n$`, log.String())
}

func TestABurstBetweenTwoProbesIsSpread(t *testing.T) {
	a, b := startStandIn(t, protocol.Trino), startStandIn(t, protocol.Trino)
	a.change(func() { a.running = 4 })
	g := serveGateway(t, Config{Routes: routesTo("bi", a.URL, "bi", b.URL), Coordinators: CoordinatorOptions{ProbeInterval: time.Hour}})
	for range 10 {
		newCaller(t, protocol.Trino, g.url).begin(longQuery)
	}
	assert.Equal(t, [2]int{3, 7}, [2]int{len(a.seen()), len(b.seen())})
}

func TestEqualClustersTakeTurnsUnlessResultsAreKept(t *testing.T) {
	routes := routesTo("a", startStandIn(t, protocol.Trino).URL, "b", startStandIn(t, protocol.Trino).URL)
	for _, affinity := range []bool{false, true} {
		g := serveGateway(t, Config{Routes: routes, Coordinators: CoordinatorOptions{ProbeInterval: time.Hour}}, func(g *Gateway) { g.router.Affinity = affinity })
		c := newCaller(t, protocol.Trino, g.url)
		first, second := g.choiceFor(c), g.choiceFor(c)
		assert.Equal(t, affinity, first.Cluster == second.Cluster)
	}
}

func TestEachEngineGetsItsOwnClients(t *testing.T) {
	g := serveGateway(t, Config{Routes: routesTo("new", startStandIn(t, protocol.Trino).URL, "old", startStandIn(t, protocol.Presto).URL)})
	for range 2 {
		assert.Equal(t, "new", g.choiceFor(newCaller(t, protocol.Trino, g.url)).Cluster)
	}
	for range 2 {
		assert.Equal(t, "old", g.choiceFor(newCaller(t, protocol.Presto, g.url)).Cluster)
	}
}

func TestAnUnhealthyCoordinatorGetsNothingNew(t *testing.T) {
	sick, well := startStandIn(t, protocol.Trino), startStandIn(t, protocol.Trino)
	well.change(func() { well.running = 100 })
	g := serveGateway(t, Config{Routes: routesTo("bi", sick.URL, "bi", well.URL)})
	c := newCaller(t, protocol.Trino, g.url)
	page := c.begin(threePages)
	sick.change(func() { sick.state = "SHUTTING_DOWN" })
	g.awaitCoordinator(t, 0, func(c Coordinator) bool { return !c.Healthy })
	assert.Equal(t, well.URL, g.choiceFor(c).Coordinator)
	rows, _ := c.finish(page)
	assert.Equal(t, threeRows, rows)

	sick.change(func() { sick.state = "ACTIVE" })
	g.awaitCoordinator(t, 0, func(c Coordinator) bool { return c.Healthy })
	assert.Equal(t, sick.URL, g.choiceFor(c).Coordinator)
}

func TestAStatementGoesOnToAnotherCoordinator(t *testing.T) {
	dead, overloaded, well := startStandIn(t, protocol.Trino), startStandIn(t, protocol.Trino), startStandIn(t, protocol.Trino)
	well.change(func() { well.running = 100 })
	g := serveGateway(t, Config{Routes: routesTo("a", dead.URL, "b", overloaded.URL, "c", well.URL), Coordinators: CoordinatorOptions{ProbeInterval: time.Hour}})
	dead.Close()
	overloaded.change(func() { overloaded.status = http.StatusServiceUnavailable })
	assert.Equal(t, "c", g.choiceFor(newCaller(t, protocol.Trino, g.url)).Cluster)
	assert.Len(t, overloaded.seen(), 1)
	assert.Zero(t, g.Coordinators()[1].Load)

	well.Close()
	refusal := newCaller(t, protocol.Trino, g.url).failure(threePages)
	assert.Equal(t, "NO_NODES_AVAILABLE", refusal.Name)
	assert.NotContains(t, refusal.Message, "127.0.0.1", "nobody has checked this caller")
}

func TestTheQueriesOfADeadCoordinatorFailInTheEnd(t *testing.T) {
	coordinator := startStandIn(t, protocol.Trino)
	patient := serveGateway(t, Config{Routes: routesTo("bi", coordinator.URL), Coordinators: CoordinatorOptions{Patience: time.Hour}})
	impatient := serveGateway(t, Config{Routes: routesTo("bi", coordinator.URL), Coordinators: CoordinatorOptions{Patience: time.Nanosecond}})
	c := newCaller(t, protocol.Trino, patient.url).with("Transaction-Id", "NONE")
	c.command("START TRANSACTION")
	page := c.firstRows(longQuery)
	coordinator.Close()

	assert.Equal(t, http.StatusServiceUnavailable, c.send(http.MethodGet, page.NextURI, "").status)
	assert.Equal(t, "UNKNOWN_TRANSACTION", c.failure("COMMIT").Name)
	impatient.awaitCoordinator(t, 0, func(c Coordinator) bool { return !c.Healthy })
	last := newCaller(t, protocol.Trino, impatient.url).page(http.MethodGet, page.NextURI, "")
	assert.Equal(t, [3]string{page.ID, "", "NO_NODES_AVAILABLE"}, [3]string{last.ID, last.NextURI, last.Error.Name})
}

func TestKillQueryReachesTheOwner(t *testing.T) {
	owner, other := startStandIn(t, protocol.Trino), startStandIn(t, protocol.Trino)
	first := serveGateway(t, Config{Routes: routesTo("owner", owner.URL)})
	second := serveGateway(t, Config{Routes: Routes{Backends: routesTo("owner", owner.URL, "other", other.URL).Backends, Drained: []string{"owner"}}})
	victim := newCaller(t, protocol.Trino, first.url).firstRows(longQuery)
	id := newCaller(t, protocol.Trino, second.url).run("CALL system.runtime.kill_query(query_id => '" + victim.ID + "', message => 'enough')")
	choice, err := second.ChoiceOf(t.Context(), id)
	require.NoError(t, err)
	assert.Equal(t, [2]string{"owner", "query"}, [2]string{choice.Cluster, choice.By})
}

func TestARemovedBackendFinishesItsQueries(t *testing.T) {
	old, fresh := startStandIn(t, protocol.Trino), startStandIn(t, protocol.Trino)
	reloaded := new(live.Value[Routes])
	g := serveGateway(t, Config{Routes: routesTo("bi", old.URL), ReloadedRoutes: reloaded})
	c := newCaller(t, protocol.Trino, g.url)
	page := c.begin(threePages)
	reloaded.Set(routesTo("bi", fresh.URL))
	g.awaitCoordinator(t, 0, func(c Coordinator) bool { return c.URL == fresh.URL && c.Healthy })
	assert.Equal(t, fresh.URL, g.choiceFor(c).Coordinator)
	rows, _ := c.finish(page)
	assert.Equal(t, threeRows, rows)
}

func TestAStoppingGatewayLetsItsClientsFinish(t *testing.T) {
	g := serveGateway(t, Config{Routes: routesTo("bi", startStandIn(t, protocol.Trino).URL), DrainTimeout: time.Hour})
	c := newCaller(t, protocol.Trino, g.url)
	page := c.firstRows(longQuery)
	go g.stop()
	await.That(t, func(w *assert.CollectT) {
		page = c.page(http.MethodGet, page.NextURI, "")
		assert.Equal(w, http.StatusServiceUnavailable, c.send(http.MethodPost, "/v1/statement", threePages).status)
	})
	assert.NotNil(t, c.page(http.MethodGet, page.NextURI, "").Data)
	assert.Equal(t, http.StatusNoContent, c.send(http.MethodDelete, page.NextURI, "").status)
}

func TestFaultyRoutesAreRefused(t *testing.T) {
	bi := routesTo("bi", "http://127.0.0.1:1").Backends
	for want, routes := range map[string]Routes{
		"needs a backend":                  {},
		"given twice":                      {Backends: append(bi, bi...)},
		"with no path":                     routesTo("bi", "http://127.0.0.1:1/v1"),
		"cluster name":                     routesTo("b i", "http://127.0.0.1:1"),
		"is to be drained":                 {Backends: bi, Drained: []string{"etl"}},
		"no backend is in the cluster etl": {Backends: bi, Rules: []string{"bi|etl=user:a"}},
		"want CLUSTERS=CONDITIONS":         {Backends: bi, Rules: []string{"user:a=bi"}},
		`"group:a" is no condition`:        {Backends: bi, Rules: []string{"bi=user:a&group:a"}},
		`"user:" is no condition`:          {Backends: bi, Rules: []string{"bi=user:"}},
	} {
		assert.ErrorContains(t, routes.Check(), want)
	}
}
