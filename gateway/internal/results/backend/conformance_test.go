package backend

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/await"
)

func TestMemoryConforms(t *testing.T) { conform(t, NewMemory(1<<20)) }

func get(t *testing.T, b Backend, key string) string {
	value, err := b.Get(t.Context(), key)
	require.NoError(t, err)
	return string(value)
}

func exchange(t *testing.T, b Backend, request Request) State {
	state, err := b.Exchange(t.Context(), request)
	require.NoError(t, err)
	return state
}

func conform(t *testing.T, b Backend) {
	ctx := t.Context()
	t.Run("values", func(t *testing.T) {
		absent, err := b.Get(ctx, "a")
		require.NoError(t, err)
		assert.Nil(t, absent)
		require.NoError(t, b.Put(ctx, "a", []byte("old"), time.Hour))
		require.NoError(t, b.Put(ctx, "a", []byte("\x00\xff\r\n"), time.Hour))
		assert.Equal(t, "\x00\xff\r\n", get(t, b, "a"))
		require.NoError(t, b.Delete(ctx, "a"))
		assert.Empty(t, get(t, b, "a"))
	})
	t.Run("a value expires, however often it is read or added to", func(t *testing.T) {
		require.NoError(t, b.Put(ctx, "brief", []byte("x"), 50*time.Millisecond))
		await.That(t, func(c *assert.CollectT) {
			_, err := b.Append(ctx, "brief", []byte("x"), 1<<19)
			assert.NoError(c, err)
			assert.Empty(c, get(t, b, "brief"))
		})
	})
	t.Run("append", func(t *testing.T) {
		add := func(more string) bool {
			added, err := b.Append(ctx, "draft", []byte(more), 4)
			require.NoError(t, err)
			return added
		}
		assert.False(t, add("a"), "to nothing")
		require.NoError(t, b.Put(ctx, "draft", []byte("ab"), time.Hour))
		assert.True(t, add("cd"))
		assert.Equal(t, "abcd", get(t, b, "draft"))
		assert.False(t, add("e"), "past the limit")
		assert.Empty(t, get(t, b, "draft"))
	})
	t.Run("a read gives the latest mark of its slots", func(t *testing.T) {
		first := exchange(t, b, Request{Reset: true})
		assert.Equal(t, first.Now, first.Changed)
		marked := exchange(t, b, Request{Mark: []Slot{7, 65535}})
		assert.Greater(t, marked.Now, first.Now)
		assert.Equal(t, first.Epoch, marked.Epoch)
		assert.Equal(t, first.Now, exchange(t, b, Request{Read: []Slot{8}}).Changed)
		assert.Equal(t, marked.Now, exchange(t, b, Request{Read: []Slot{8, 65535, 9}}).Changed)
		all := exchange(t, b, Request{Mark: []Slot{Everything}})
		assert.Equal(t, all.Now, exchange(t, b, Request{Read: []Slot{8}}).Changed)
		assert.NotEqual(t, first.Epoch, exchange(t, b, Request{Reset: true}).Epoch)
	})
	t.Run("a lost receipt begins one new epoch", func(t *testing.T) {
		epoch := exchange(t, b, Request{Owner: "a", Receipt: 5}).Epoch
		assert.Equal(t, epoch, exchange(t, b, Request{Owner: "a", Expected: 4, Receipt: 4}).Epoch, "a read that was overtaken")
		assert.Equal(t, epoch, exchange(t, b, Request{Owner: "a", Expected: 5, Receipt: 5}).Epoch)
		assert.Equal(t, epoch, exchange(t, b, Request{Owner: "b", Receipt: 9}).Epoch)
		renewed := exchange(t, b, Request{Owner: "a", Expected: 6, Receipt: 6})
		assert.NotEqual(t, epoch, renewed.Epoch)
		assert.Equal(t, renewed.Epoch, exchange(t, b, Request{Owner: "a", Expected: 6, Receipt: 7}).Epoch)
	})
}

func TestMemoryForgetsWhatWasUsedLongestAgo(t *testing.T) {
	const size = 10_000
	m := NewMemory(3*size + size/2)
	for i := range 10 {
		require.NoError(t, m.Put(t.Context(), strconv.Itoa(i), make([]byte, size), time.Hour))
		require.NotEmpty(t, get(t, m, "0"))
	}
	require.NoError(t, m.Put(t.Context(), "too large", make([]byte, 4*size), time.Hour))
	for key, held := range map[string]bool{"0": true, "7": false, "8": true, "9": true, "too large": false} {
		assert.Equal(t, held, get(t, m, key) != "", key)
	}
}
