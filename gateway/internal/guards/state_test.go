package guards

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const fewMarks = 5

var noon = time.Date(2026, time.December, 1, 12, 0, 0, 0, time.UTC)

func second(n int) time.Time { return noon.Add(time.Duration(n) * time.Second) }

// conform is the contract of a state. open returns an empty one.
func conform(t *testing.T, open func(*testing.T) state) {
	var hasRoom time.Time
	of := func(pool, member string, limit int) claim {
		return claim{pool: pool, member: member, limit: limit, lasts: time.Minute}
	}
	taker := func(t *testing.T, s state) func(int, bool, ...claim) []time.Time {
		return func(at int, commit bool, claims ...claim) []time.Time {
			room, err := s.take(t.Context(), second(at), claims, commit)
			require.NoError(t, err)
			return room
		}
	}
	t.Run("a window slides", func(t *testing.T) {
		take := taker(t, open(t))
		assert.Zero(t, take(0, true, of("p", "a", 2))[0])
		assert.Zero(t, take(5, false, of("p", "only looks", 2))[0])
		assert.Zero(t, take(10, true, of("p", "b", 2))[0])
		assert.Equal(t, second(60), take(59, true, of("p", "c", 2))[0])
		assert.Equal(t, second(70), take(59, false, of("p", "c", 1))[0], "a lower limit needs more to leave")
		assert.Zero(t, take(59, false, of("p", "a", 2))[0], "a member keeps its place")
		assert.Zero(t, take(60, true, of("p", "c", 2))[0])
		assert.Equal(t, second(70), take(60, true, of("p", "d", 2))[0])
	})
	t.Run("all claims are granted or none", func(t *testing.T) {
		take := taker(t, open(t))
		take(0, true, of("full", "a", 1))
		assert.Equal(t, []time.Time{hasRoom, second(60)}, take(1, true, of("empty", "b", 1), of("full", "b", 1)))
		assert.Zero(t, take(2, false, of("empty", "c", 1))[0])
	})
	t.Run("a soft claim takes the oldest place", func(t *testing.T) {
		take, soft := taker(t, open(t)), of("full", "b", 1)
		soft.soft = true
		take(0, true, of("full", "a", 1))
		assert.Equal(t, []time.Time{hasRoom, second(60)}, take(1, true, of("empty", "b", 1), soft))
		assert.Equal(t, []time.Time{second(61), second(61), hasRoom}, take(2, false, of("empty", "c", 1), of("full", "c", 1), of("full", "c", 2)))
	})
	t.Run("members renew and leave", func(t *testing.T) {
		s := open(t)
		take := taker(t, s)
		take(0, true, of("p", "a", 1))
		require.NoError(t, s.renew(t.Context(), second(30), of("p", "a", 0)))
		assert.Equal(t, second(90), take(61, false, of("p", "b", 1))[0])
		require.NoError(t, s.leave(t.Context(), of("p", "a", 0)))
		require.NoError(t, s.renew(t.Context(), second(61), of("p", "a", 0)))
		assert.Zero(t, take(62, false, of("p", "b", 1))[0], "one that has left does not come back")
	})
	t.Run("a burst gets exactly the limit", func(t *testing.T) {
		var (
			s       = open(t)
			granted atomic.Int64
			callers sync.WaitGroup
		)
		for caller := range 4 {
			callers.Go(func() {
				for n := range 25 {
					if room, err := s.take(t.Context(), noon, []claim{of("p", fmt.Sprint(caller, n), 30)}, true); assert.NoError(t, err) && room[0].IsZero() {
						granted.Add(1)
					}
				}
			})
		}
		callers.Wait()
		assert.EqualValues(t, 30, granted.Load())
	})
	t.Run("marks end, or are removed", func(t *testing.T) {
		s := open(t)
		short := Mark{Guard: Memory, Fingerprint: "f", User: "ann", Shape: "select é", Since: noon, Until: second(600)}
		personal, long := short, short
		personal.Personal, long.Guard, long.Until = true, Scan, second(1200)
		for _, mark := range []Mark{long, short, personal} {
			require.NoError(t, s.put(t.Context(), noon, mark))
		}
		check := func(at int, want ...Mark) {
			got, err := s.get(t.Context(), second(at), []markKey{{Slow, "f"}, short.key(), personal.key(), long.key()})
			require.NoError(t, err)
			assert.ElementsMatch(t, want, got)
			got, err = s.list(t.Context(), second(at))
			require.NoError(t, err)
			assert.ElementsMatch(t, want, got)
		}
		check(599, short, personal, long)
		require.NoError(t, s.remove(t.Context(), personal.key()))
		check(599, short, long)
		check(600, long)
	})
	t.Run("marks are bounded", func(t *testing.T) {
		s := open(t)
		for n := range fewMarks + 2 {
			require.NoError(t, s.put(t.Context(), noon, Mark{Guard: Slow, Fingerprint: fmt.Sprint(n), Until: second(3600 + n)}))
		}
		kept, err := s.get(t.Context(), noon, []markKey{{Slow, "1"}, {Slow, "2"}})
		require.NoError(t, err)
		require.Len(t, kept, 1)
		assert.Equal(t, "2", kept[0].Fingerprint)
	})
}

func TestMemoryConforms(t *testing.T) {
	conform(t, func(*testing.T) state { return newMemory(fewMarks) })
}

func TestMemoryForgetsTheOldestPools(t *testing.T) {
	m := newMemory(fewMarks)
	for n := range maxPools + 10 {
		_, err := m.take(t.Context(), noon, []claim{{pool: fmt.Sprint(n), limit: 1, lasts: time.Minute}}, true)
		require.NoError(t, err)
	}
	assert.Equal(t, maxPools, m.members)
	assert.False(t, m.pools.Contains("9"))
}
