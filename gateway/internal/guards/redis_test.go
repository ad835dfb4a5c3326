//go:build e2e

package guards

import (
	"context"
	"log/slog"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/gateway/internal/shared"
	"github.com/thermocline/thermocline/internal/await"
	"github.com/thermocline/thermocline/internal/lab"
)

func connect(t *testing.T, server *lab.Redis) *shared.Redis {
	client, err := shared.Open(server.URL, "", slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

func TestRedisConforms(t *testing.T) {
	client := connect(t, lab.StartRedis(t))
	// A busy machine must not pass for an outage.
	client.Client = redis.NewClient(&redis.Options{Addr: client.Options().Addr, ReadTimeout: -1})
	conform(t, func(t *testing.T) state {
		require.NoError(t, client.FlushAll(t.Context()).Err())
		t.Cleanup(func() {
			for _, key := range client.Keys(context.Background(), "*").Val() {
				assert.Positive(t, client.TTL(context.Background(), key).Val(), "%s never expires", key)
			}
		})
		return inRedis{client, fewMarks}
	})
}

func TestGatewaysShareTheirStateAndOutliveRedis(t *testing.T) {
	server := lab.StartRedis(t)
	one, two := newRig(t, connect(t, server)), newRig(t, connect(t, server))
	one.settings.RepeatRate, two.settings.RepeatRate, two.queries = 2, 2, 1000
	one.run("ann", "table a")
	two.run("bob", "table a")
	assert.Contains(t, one.refusal("cy", "table a"), "limit of 2 a minute")
	two.fail(one.run("ann", "table b"), outOfMemory)
	assert.Contains(t, one.refusal("bob", "table b"), "failed for memory")
	lifted, err := one.Lift(t.Context(), fingerprint("table b"))
	require.NoError(t, err)
	assert.Len(t, lifted, 1)
	two.run("bob", "table b")

	server.Kill()
	one.run("ann", "table c")
	one.fail(one.run("ann", "table d"), outOfMemory)
	one.run("ann", "table c")
	assert.Contains(t, one.refusal("ann", "table c"), "limit of 2 a minute", "each gateway counts for itself")
	assert.Contains(t, one.refusal("ann", "table d"), "failed for memory")
	two.run("ann", "table d")
	own, err := one.Marks(t.Context())
	assert.Error(t, err)
	assert.Len(t, own, 1)

	server.Start(t)
	go func() { _ = one.Run(t.Context()) }()
	await.That(t, func(c *assert.CollectT) {
		marks, _ := two.Marks(t.Context())
		assert.Len(c, marks, 1, "the block of the outage is shared")
	})
}
