package jobs

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/await"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/internal/store/storetest"
)

func (w *world) setPaused(on bool) {
	storetest.Update(w, w.db, func(tx *store.Tx) error {
		_, err := tx.PutSwitch(w.Context(), store.Switch{Kind: store.Pause, Cluster: "bi", On: on})
		return err
	})
}

func TestAPauseStopsLoadsAndNoEviction(t *testing.T) {
	t.Parallel()
	w, cancelled := newWorld(t, storetest.SQLite(t), "a"), make(chan struct{})
	w.answerWith(func(ctx context.Context, call string) error {
		if call == "a load t/dt=0" {
			<-ctx.Done()
			close(cancelled)
		}
		return ctx.Err()
	})
	w.ask(loads(1)...)
	w.run(true)
	w.awaitCall("a load t/dt=0")
	w.setPaused(true)
	<-cancelled
	w.answerWith(nil)

	// Each eviction takes a scan of the queue, which would also have started the loads.
	for _, name := range []string{"dt=1", "dt=2", "dt=3"} {
		w.ask(Request{Location: lake.Location(table).Join(name), Evict: true, Load: true})
		await.That(t, func(c *assert.CollectT) {
			owed, err := w.db.CacheEvictions(t.Context(), "a")
			require.NoError(c, err)
			assert.Empty(c, owed)
		})
	}
	assert.Equal(t, []string{"a load t/dt=0", "a evict t/dt=1", "a evict t/dt=2", "a evict t/dt=3"}, w.seen())

	w.setPaused(false)
	assert.Equal(t, 5, strings.Count(strings.Join(w.drained(), ","), "load"))
}
