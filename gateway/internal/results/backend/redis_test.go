//go:build e2e

package backend

import (
	"log/slog"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/gateway/internal/shared"
	"github.com/thermocline/thermocline/internal/lab"
)

func TestRedisConforms(t *testing.T) {
	client, err := shared.Open(lab.StartRedis(t).URL, "", slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	t.Cleanup(func() { _ = client.Close() })
	b := Redis{client}
	conform(t, b)

	t.Run("evicted marks begin a new epoch", func(t *testing.T) {
		before := exchange(t, b, Request{Mark: []Slot{1}})
		require.NoError(t, client.Del(t.Context(), keyOf("marks")).Err())
		assert.NotEqual(t, before.Epoch, exchange(t, b, Request{}).Epoch)
	})
}
