package results

import (
	"context"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/gateway/internal/hooks"
	"github.com/thermocline/thermocline/gateway/internal/protocol"
	"github.com/thermocline/thermocline/gateway/internal/results/backend"
	"github.com/thermocline/thermocline/internal/await"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/metastore"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/internal/store/storetest"
)

var other = lake.NewTable("sales", "other")

func TestWhichEventsDropAResult(t *testing.T) {
	w := newWorld(t)
	g := w.start()
	for name, c := range map[string]struct {
		event lake.Event
		want  verdict
	}{
		"an added partition":         {change(lake.Added, orders), outdated},
		"a dropped partition":        {change(lake.Dropped, orders), outdated},
		"an alter that moves no row": {lake.Event{Table: orders}, outdated},
		"a dropped database":         {change(lake.Dropped, lake.Table{Database: "sales"}), outdated},
		"one that names nothing":     {change(lake.Changed, lake.Table{}), outdated},
		"a table that takes its name": {
			lake.Event{Table: other, Changes: []lake.Change{{Kind: lake.Renamed, Partition: other.Partition("*"), NewTable: orders}}}, outdated,
		},
		"our own tags":          {change(lake.Retagged, orders), hit},
		"another table":         {change(lake.Changed, other), hit},
		"another database":      {change(lake.Dropped, lake.Table{Database: "staff"}), hit},
		"a transaction's start": {lake.Event{}, hit},
	} {
		g.finish(g.submit(selectOrders, "Cache-Control", "no-cache"), "[[1]]")
		w.raise(c.event)
		g.catchUp()
		assert.Equal(t, c.want, g.ask(), name)
	}
}

func TestAChangeInTheStoreDropsAResult(t *testing.T) {
	w := newWorld(t)
	g := w.start()
	g.fill()
	storetest.Update(t, w.store, func(tx *store.Tx) error {
		return tx.AppendChanges(t.Context(), store.ReportedWrites, change(lake.Changed, orders).Changes)
	})
	g.catchUp()
	assert.Equal(t, outdated, g.ask())
}

func TestAChangeWhileTheQueryRuns(t *testing.T) {
	w := newWorld(t)
	g := w.start()
	r := g.submit(selectOrders)
	w.raise(change(lake.Added, orders))
	g.catchUp()
	assert.Equal(t, outdated, g.finish(r, "[[1]]"), "heard before the end")

	r = g.submit(selectOrders)
	w.raise(change(lake.Added, orders))
	require.Equal(t, stored, g.finish(r, "[[1]]"))
	g.catchUp()
	assert.Equal(t, outdated, g.ask(), "heard after the end")

	g.fill()
	w.validating = func() int {
		w.raise(change(lake.Added, orders))
		g.catchUp()
		return http.StatusOK
	}
	assert.Equal(t, outdated, g.ask(), "heard while the cluster checks the caller")
}

func TestNoHitsWithoutACurrentFeed(t *testing.T) {
	w := newWorld(t)
	g := w.start()
	g.fill()
	for _, moving := range []*feed{g.catalogFeed, g.storeFeed} {
		stalled := time.Now()
		g.maxLag = 100 * time.Millisecond
		await.That(t, func(c *assert.CollectT) { assert.Greater(c, time.Since(stalled), g.maxLag) })
		require.NoError(t, moving.poll(t.Context()))
		assert.Equal(t, lagging, g.ask())
		g.maxLag = time.Hour
		g.catchUp()
		assert.Equal(t, hit, g.ask())
	}
	w.events = append(w.events, lake.Event{ID: 2}, lake.Event{ID: 4}, lake.Event{ID: 4})
	g.catchUp()
	assert.Equal(t, outdated, g.ask(), "after a gap")

	w.events = nil
	assert.Equal(t, lagging, w.start().ask(), "a log that is off")
}

func TestAHudiTableIsCachedOnlyWhileItsTimelineIsFollowed(t *testing.T) {
	w := newWorld(t)
	g := w.start()
	w.definitions[orders] = metastore.Definition{Relation: metastore.StoredTable, Format: metastore.Hudi}
	followedUpTo := func(at time.Time) {
		storetest.Update(t, w.store, func(tx *store.Tx) error {
			return tx.PutTimelines(t.Context(), []store.Timeline{{HudiTable: store.HudiTable{Table: orders, Folder: "s3://lake/orders"}, Version: "1", Followed: at}})
		})
	}
	assert.Equal(t, unfollowed, g.finish(g.submit(selectOrders), "[[1]]"))
	followedUpTo(time.Now())
	g.fill()
	followedUpTo(time.Now().Add(-2 * maxTimelineLag))
	assert.Equal(t, lagging, g.ask())
}

func TestAgeAndSettling(t *testing.T) {
	g := newWorld(t).start()
	g.fill()
	g.MaxAge = time.Microsecond
	assert.Equal(t, outdated, g.ask())
	g.MaxAge, g.Settle = time.Hour, time.Hour
	assert.Equal(t, outdated, g.finish(g.submit(selectOrders), "[[1]]"), "a coordinator may not have seen the last change")
}

func TestAWriteThroughAnyGatewayDropsAResultAtItsFirstPage(t *testing.T) {
	w := newWorld(t)
	a, b := w.start(), w.start()
	for sql, want := range map[string]verdict{
		"INSERT INTO orders VALUES 1":                       outdated,
		`delete from unnamed_catalog."SALES".Orders`:        outdated,
		"EXECUTE IMMEDIATE 'TRUNCATE TABLE orders'":         outdated,
		"EXPLAIN ANALYZE INSERT INTO orders VALUES 1":       outdated,
		"ALTER TABLE other RENAME TO orders":                outdated,
		"CALL system.sync_partition_metadata('a', 'b', '')": outdated,
		"EXECUTE not_prepared":                              outdated,
		"INSERT INTO other SELECT * FROM orders":            hit,
		"EXPLAIN INSERT INTO orders VALUES 1":               hit,
		"SET SESSION a = 1":                                 hit,
	} {
		a.catchUp()
		a.finish(a.submit(selectOrders, "Cache-Control", "no-cache"), "[[1]]")
		write := b.submit(sql)
		assert.Equal(t, hit, a.ask(), "no coordinator has taken %s", sql)
		b.poll(write, "", false)
		assert.Equal(t, want, a.ask(), sql)
	}
}

func TestAStatementThatNeverRunsDropsNothing(t *testing.T) {
	g := newWorld(t).start()
	g.fill()
	show := func(r *run, state string, failure *protocol.Error) {
		require.Nil(t, g.Page(t.Context(), r.Query, &hooks.Poll{Page: &protocol.Page{Stats: protocol.Stats{State: state}, Error: failure}}))
	}
	mistyped := g.submit("SELCT 1")
	show(mistyped, "QUEUED", nil)
	show(mistyped, "FAILED", &protocol.Error{Name: "SYNTAX_ERROR"})
	g.End(t.Context(), g.submit("CALL throttled()").Query, hooks.Ending{Outcome: hooks.Unsent})
	assert.Equal(t, hit, g.ask())
	show(g.submit("CALL half_done()"), "FAILED", &protocol.Error{Name: "HIVE_METASTORE_ERROR"})
	assert.Equal(t, outdated, g.ask())
}

func TestAWriteDropsWhatWasReadWhileItRan(t *testing.T) {
	g := newWorld(t).start()
	for _, end := range []func(*run){
		func(write *run) { g.poll(write, "", true) },
		func(write *run) { g.End(t.Context(), write.Query, hooks.Ending{Outcome: hooks.Cancelled}) },
		func(write *run) { // its notes were lost
			assert.Nil(t, g.Page(t.Context(), &hooks.Query{ID: write.ID}, &hooks.Poll{Page: &protocol.Page{UpdateType: "INSERT"}}))
			g.catchUp()
		},
	} {
		write := g.submit("INSERT INTO orders VALUES 1")
		g.poll(write, "", false)
		g.fill()
		end(write)
		assert.Equal(t, outdated, g.ask())
	}
}

func TestACommitDropsWhatItsTransactionWrote(t *testing.T) {
	w := newWorld(t)
	a, b := w.start(), w.start()
	within := func(g *gateway, id, sql string) { g.poll(g.submit(sql, "X-Trino-Transaction-Id", id), "", true) }
	for _, id := range []string{"writer", "reader", "unlucky"} {
		a.poll(a.submit("START TRANSACTION"), "", true, "X-Trino-Started-Transaction-Id", id)
	}
	within(b, "writer", "INSERT INTO orders VALUES 1")
	within(a, "writer", "INSERT INTO other VALUES 1")
	within(b, "reader", "INSERT INTO other SELECT * FROM orders")
	a.fill()
	assert.Equal(t, uncacheable, a.ask("X-Trino-Transaction-Id", "writer"))
	within(b, "reader", "COMMIT")
	assert.Equal(t, hit, a.ask())
	within(b, "writer", "COMMIT")
	assert.Equal(t, outdated, a.ask())

	b.down.Store(true)
	within(b, "unlucky", "INSERT INTO orders VALUES 1")
	b.down.Store(false)
	b.catchUp()
	for _, id := range []string{"unlucky", "never seen"} {
		a.fill()
		within(a, id, "COMMIT")
		assert.Equal(t, outdated, a.ask(), id)
	}
}

func TestAChangeDuringAnOutageIsNotForgotten(t *testing.T) {
	w := newWorld(t)
	a, b := w.start(), w.start()
	a.fill()
	b.down.Store(true)
	assert.Equal(t, unavailable, b.ask())
	b.poll(b.submit("INSERT INTO orders VALUES 1"), "", true)
	b.down.Store(false)
	assert.Equal(t, unavailable, b.ask(), "until a new epoch has begun")
	b.catchUp()
	assert.Equal(t, outdated, b.ask())
	assert.Equal(t, outdated, a.ask())
}

// forked sends marks elsewhere, so that its Backend falls behind as a replica or a snapshot does.
type forked struct {
	backend.Backend
	marks backend.Backend
}

func (f forked) Exchange(ctx context.Context, request backend.Request) (backend.State, error) {
	return f.marks.Exchange(ctx, request)
}

func TestABackEndThatLosesItsLatestMarksIsFoundOut(t *testing.T) {
	w := newWorld(t)
	g := w.start()
	g.fill()
	snapshot := w.backend
	w.backend = forked{snapshot, backend.NewMemory(0)}
	w.raise(change(lake.Added, orders))
	g.catchUp()
	w.backend = snapshot
	assert.Equal(t, outdated, g.ask())
}

func TestABypassStopsHitsAndWhatItCoveredStaysDropped(t *testing.T) {
	w := newWorld(t)
	g := w.start()
	turn := func(s store.Switch, on bool) {
		s.On, s.When = on, time.Now()
		storetest.Update(t, w.store, func(tx *store.Tx) error {
			_, err := tx.PutSwitch(t.Context(), s)
			return err
		})
		g.catchUp()
	}
	for s, want := range map[store.Switch]verdict{
		{Kind: store.Bypass}:                               bypassed,
		{Kind: store.Bypass, Cluster: "bi"}:                bypassed,
		{Kind: store.Bypass, Cluster: "bi", Table: orders}: bypassed,
		{Kind: store.Leave, Cluster: "bi"}:                 bypassed,
		{Kind: store.Bypass, Cluster: "bi", Table: other}:  hit,
		{Kind: store.Bypass, Cluster: "etl"}:               hit,
		{Kind: store.Pause, Cluster: "bi"}:                 hit,
	} {
		g.finish(g.submit(selectOrders), "[[1]]")
		require.Equal(t, hit, g.ask())
		turn(s, true)
		assert.Equal(t, want, g.ask(), s)
		g.finish(g.submit(selectOrders), "[[1]]")
		turn(s, false)
		assert.Equal(t, want, g.ask(), s)
	}
}
