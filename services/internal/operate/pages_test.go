package operate

import (
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// counter makes the list 0 to 9, which takes 13 s.
type counter struct {
	kept          snapshots
	gate          gate
	made, running int
}

func (c *counter) page(t *testing.T, q query[Page[int], int]) (Page[int], error) {
	q.gate, q.make = c.gate, func() (Page[int], error) {
		c.made, c.running = c.made+1, c.running+1
		time.Sleep(13 * time.Second)
		assert.Equal(t, 1, c.running)
		c.running--
		return whole([]int{0, 1, 2, 3, 4, 5, 6, 7, 8, 9}), nil
	}
	return serve(t.Context(), &c.kept, q)
}

func TestPagesAreCutFromOneList(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := &counter{gate: make(gate, 1)}
		q := query[Page[int], int]{Paging: Paging{Limit: 2}, match: func(n int) bool { return n%2 == 1 }}
		var pages [][]int
		for {
			page, err := c.page(t, q)
			require.NoError(t, err)
			assert.Equal(t, 5, page.Total)
			if pages = append(pages, page.Items); page.Next == "" {
				break
			}
			q.Cursor = page.Next
			c.kept.outdate()
			time.Sleep(snapshotLifetime - time.Second)
		}
		assert.Equal(t, [][]int{{1, 3}, {5, 7}, {9}}, pages)
		assert.Equal(t, 1, c.made)

		_, err := serve(t.Context(), &c.kept, query[Heat, Usage]{Paging: q.Paging})
		assert.Equal(t, errCursor, err, "another list's")
		time.Sleep(snapshotLifetime + time.Second)
		_, err = c.page(t, q)
		assert.Equal(t, Expired, AsError(err).Code)
		assert.Empty(t, c.kept.kept)
	})
}

func TestOneListIsMadeAtATimeAndThoseWhoWaitShareIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := &counter{gate: make(gate, 1)}
		ask := func(same string, age int) {
			time.Sleep(time.Millisecond)
			_, err := c.page(t, query[Page[int], int]{same: same, Freshness: Freshness{MaxAgeSeconds: age}})
			assert.NoError(t, err)
		}
		var callers sync.WaitGroup
		for range 10 {
			callers.Go(func() { ask("a", 0) })
			time.Sleep(time.Second)
		}
		callers.Wait()
		assert.Equal(t, 2, c.made, "the first's, and one for all who came after it had begun")
		ask("a", 60)
		assert.Equal(t, 2, c.made)
		ask("b", 60)
		assert.Equal(t, 3, c.made)
		c.kept.outdate()
		ask("b", 60)
		assert.Equal(t, 4, c.made)
	})
}

func TestOldListsMakeRoomForNewOnes(t *testing.T) {
	var kept snapshots
	for range 2 * maxSnapshots {
		kept.keep(&snapshot{})
	}
	assert.Len(t, kept.kept, maxSnapshots)
	kept.keep(&snapshot{rows: maxSnapshotRows})
	kept.keep(&snapshot{rows: 1})
	assert.Len(t, kept.kept, 1)
}
