//go:build e2e

package gateway

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/gateway/internal/protocol"
	"github.com/thermocline/thermocline/internal/await"
	"github.com/thermocline/thermocline/internal/lab"
)

func TestRealTrinoConforms(t *testing.T) {
	trino := lab.Setting(t, "TRINO")
	config := Config{Routes: routesTo("bi", trino), Coordinators: unhurried}
	t.Run("two gateways", func(t *testing.T) {
		conform(t, protocol.Trino, serveGateway(t, config).url, serveGateway(t, config).url)
	})
	t.Run("drain", func(t *testing.T) { drainTheLastBackend(t, trino, "SELECT * FROM tpch.tiny.lineitem", 60175) })
	t.Run("load", func(t *testing.T) {
		c := newCaller(t, protocol.Trino, trino)
		page := c.firstRows(longQuery)
		defer c.send(http.MethodDelete, page.NextURI, "")
		serveGateway(t, config).awaitCoordinator(t, 0, func(c Coordinator) bool { return c.Running > 0 && c.Workers == 1 && c.Problem == "" })
	})
}

func TestGatewaysShareStateInRedisAndOutliveIt(t *testing.T) {
	redis := lab.StartRedis(t, "--requirepass", "secret")
	a, b := startStandIn(t, protocol.Trino), startStandIn(t, protocol.Trino)
	config := Config{Routes: routesTo("a", a.URL, "b", b.URL), Redis: redis.URL, RedisPassword: "secret"}
	w := new(witness)
	first, second := serveGateway(t, config, w.attach), serveGateway(t, config, w.attach)
	awaitRedis := func(up bool) {
		await.That(t, func(c *assert.CollectT) { assert.True(c, first.redis.Up() == up && second.redis.Up() == up) })
	}

	require.NoError(t, first.Drain(t.Context(), "a", true))
	second.awaitCoordinator(t, 0, func(c Coordinator) bool { return c.Draining })
	await.That(t, func(c *assert.CollectT) { // A busy machine may take Redis for down.
		page := newCaller(t, protocol.Trino, first.url).begin(threePages)
		newCaller(t, protocol.Trino, second.url).finish(page)
		choice, err := second.ChoiceOf(t.Context(), page.ID)
		assert.NoError(c, err)
		assert.Equal(c, "b", choice.Cluster)
	})
	assert.Contains(t, w.seen(), "admit, ration, accept, page, page, page, page, finished noted")

	c := newCaller(t, protocol.Trino, first.url, second.url)
	begun := c.begin(threePages)
	redis.Kill()
	rows, _ := c.finish(begun)
	assert.Equal(t, threeRows, rows)
	conform(t, protocol.Trino, first.url, second.url)
	awaitRedis(false)

	require.NoError(t, second.Drain(t.Context(), "b", true))
	redis.Start(t)
	awaitRedis(true)
	third := serveGateway(t, config)
	for i := range 2 {
		third.awaitCoordinator(t, i, func(c Coordinator) bool { return c.Draining })
	}

	config.RedisPassword = "wrong"
	found, err := config.Examine(t.Context())
	require.NoError(t, err)
	assert.ErrorContains(t, found.Redis, "WRONGPASS")
}
