package store_test

import (
	"errors"
	"fmt"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/internal/store/storetest"
)

var (
	noon   = time.Date(2026, 12, 1, 12, 0, 0, 0, time.UTC)
	orders = lake.NewTable("sales", "orders")
)

func TestSQLiteConforms(t *testing.T) { conform(t, storetest.SQLite) }

func conform(t *testing.T, newAddress func(testing.TB) string) {
	for name, test := range map[string]func(*testing.T, string){
		"migration survives a kill and a twin": testMigration,
		"names are kept byte for byte":         testNames,
		"racing writers count once":            testCountedOnce,
		"a long scan is split":                 testLongScan,
		"pruning refuses what it forgot":       testPrune,
		"a position is fenced":                 testPosition,
		"a log has no holes":                   testLog,
		"overrides and hot columns":            testPolicyTables,
		"a lease has one holder":               testLease,
		"tags":                                 testTags,
		"jobs fold and keep their order":       testJobs,
	} {
		t.Run(name, func(t *testing.T) { test(t, newAddress(t)) })
	}
}

func query(id string, at time.Time, partitions ...string) lake.Query {
	return lake.Query{ID: id, Cluster: "bi", Time: at, Scans: []lake.Scan{{Table: orders, Partitions: partitions, Bytes: 1000}}}
}

func record(t *testing.T, db *store.Store, queries ...lake.Query) (outcomes []store.Outcome) {
	storetest.Update(t, db, func(tx *store.Tx) (err error) {
		outcomes, err = tx.Record(t.Context(), queries)
		return err
	})
	return outcomes
}

func scans(t *testing.T, db *store.Store, cluster string) (all []lake.Scan) {
	require.NoError(t, db.Scans(t.Context(), cluster, time.Unix(0, 0), lake.Never, func(_ string, _ time.Time, scan lake.Scan) { all = append(all, scan) }))
	return all
}

func testMigration(t *testing.T, address string) {
	var twins errgroup.Group
	for range 4 {
		twins.Go(func() error {
			db, err := store.Open(address)
			if err != nil {
				return err
			}
			return errors.Join(db.Migrate(t.Context()), db.Close())
		})
	}
	require.NoError(t, twins.Wait())

	db := storetest.Open(t, address)
	record(t, db, query("q", noon, "dt=1"))
	require.NoError(t, db.Exec(t.Context(), `DELETE FROM schema_versions`))
	require.NoError(t, db.Exec(t.Context(), `DROP TABLE jobs`))
	require.NoError(t, db.Migrate(t.Context()))
	assert.Len(t, scans(t, db, ""), 1)
	_, err := db.Backlog(t.Context())
	require.NoError(t, err)

	require.NoError(t, db.Exec(t.Context(), `INSERT INTO schema_versions VALUES (99)`))
	err = db.Migrate(t.Context())
	require.ErrorIs(t, err, store.ErrNewerFormat)
	assert.ErrorContains(t, err, "version 99")
}

func testNames(t *testing.T, address string) {
	db := storetest.Open(t, address)
	var want []lake.Scan
	for i, name := range []string{"007", "7", "1e3", "x'); DROP TABLE scans; --", `a\`, "日本 ", "a\x00b?"} {
		scan := lake.Scan{Table: lake.Table{Database: name, Name: name}, Partitions: []string{"c=US", "c=us", "c=us "}, Columns: []string{name}, Bytes: lake.UnknownBytes}
		assert.Equal(t, []store.Outcome{store.Counted}, record(t, db, lake.Query{ID: name, Cluster: "007", Time: noon.Add(time.Duration(i) * time.Second), Scans: []lake.Scan{scan}}))
		want = append(want, scan)
	}
	assert.Equal(t, want, scans(t, db, "007"))
	assert.Empty(t, scans(t, db, "7"))

	record(t, db, query("whole", noon, lake.Unpartitioned))
	assert.Equal(t, []string{lake.Unpartitioned}, scans(t, db, "bi")[0].Partitions)
	assert.Empty(t, scans(t, db, "BI"))
}

func testCountedOnce(t *testing.T, address string) {
	var (
		writers errgroup.Group
		counted atomic.Int64
	)
	for writer := range 4 {
		db := storetest.Open(t, address)
		writers.Go(func() error {
			for batch := range 10 {
				var queries []lake.Query
				for i := range 20 {
					queries = append(queries, query(fmt.Sprint((batch*20+i*(writer+1))%200), noon, "dt=1"))
				}
				var outcomes []store.Outcome
				if err := db.Update(t.Context(), func(tx *store.Tx) (err error) { outcomes, err = tx.Record(t.Context(), queries); return err }); err != nil {
					return err
				}
				for _, outcome := range outcomes {
					if outcome == store.Counted {
						counted.Add(1)
					}
				}
			}
			return nil
		})
	}
	require.NoError(t, writers.Wait())
	db := storetest.Open(t, address)
	assert.EqualValues(t, 200, counted.Load())
	assert.Len(t, scans(t, db, ""), 200)

	elsewhere := query("0", noon, "dt=1")
	elsewhere.Cluster = "adhoc"
	assert.Equal(t, []store.Outcome{store.Counted, store.Duplicate}, record(t, db, elsewhere, elsewhere))

	unnamed, first, named := query("1", noon, "dt=1"), query("new", noon, "dt=1"), query("new", noon, "dt=1")
	unnamed.Cluster, first.Cluster = lake.DefaultCluster, lake.DefaultCluster
	assert.Equal(t, []store.Outcome{store.Duplicate, store.Counted}, record(t, db, unnamed, first))
	assert.Equal(t, []store.Outcome{store.Duplicate}, record(t, db, named))
	storetest.Update(t, db, func(tx *store.Tx) error {
		outcome, err := tx.RecordRun(t.Context(), named, true)
		assert.Equal(t, store.Duplicate, outcome)
		return err
	})
}

func testLongScan(t *testing.T, address string) {
	db := storetest.Open(t, address)
	names := make([]string, 60_000)
	for i := range names {
		names[i] = fmt.Sprintf("dt=2026-12-01/customer=%020d", i)
	}
	long := query("long", noon, names...)
	long.Scans[0].Bytes = 1 << 40
	record(t, db, long)
	var (
		got   []string
		bytes int64
	)
	parts := scans(t, db, "")
	for _, part := range parts {
		got, bytes = append(got, part.Partitions...), bytes+part.Bytes
	}
	assert.Greater(t, len(parts), 1)
	assert.True(t, assert.ObjectsAreEqual(names, got))
	assert.EqualValues(t, 1<<40, bytes)
}

func testPrune(t *testing.T, address string) {
	db := storetest.Open(t, address)
	require.NoError(t, db.Prune(t.Context(), noon))
	var queries []lake.Query
	for i := range 1500 {
		queries = append(queries, query(fmt.Sprint(i), noon.Add(time.Duration(i-1400)*time.Second), "dt=1"))
	}
	require.NotContains(t, record(t, db, queries...), store.TooOld, "nothing had been pruned")

	require.NoError(t, db.Prune(t.Context(), noon))
	assert.Len(t, scans(t, db, ""), 100)
	assert.Equal(t, []store.Outcome{store.TooOld, store.TooOld, store.Duplicate, store.Counted},
		record(t, db, queries[0], queries[1399], queries[1400], query("late", noon, "dt=1")))

	require.NoError(t, db.Prune(t.Context(), noon.Add(-time.Hour)))
	assert.Equal(t, []store.Outcome{store.TooOld}, record(t, db, queries[1399]), "the mark never goes back")
}

func testPosition(t *testing.T, address string) {
	db, ctx := storetest.Open(t, address), t.Context()
	advance := func(from store.Position, to int64, id string) error {
		return db.Update(ctx, func(tx *store.Tx) error {
			if _, err := tx.Record(ctx, []lake.Query{query(id, noon, "dt=1")}); err != nil {
				return err
			}
			return tx.Advance(ctx, "reader", from, to)
		})
	}
	require.NoError(t, advance(store.Position{}, 0, "a"))
	require.ErrorIs(t, advance(store.Position{}, 5, "b"), store.ErrOvertaken)
	require.NoError(t, advance(store.Position{Known: true}, 0, "c"))
	require.NoError(t, advance(store.Position{Known: true}, 7, "d"))
	require.ErrorIs(t, advance(store.Position{Known: true}, 9, "e"), store.ErrOvertaken)
	position, err := db.Position(ctx, "reader")
	require.NoError(t, err)
	assert.Equal(t, store.Position{At: 7, Known: true}, position)
	assert.Len(t, scans(t, db, ""), 3, "the fenced counts were rolled back")
}

func testLog(t *testing.T, address string) {
	var writers errgroup.Group
	for writer := range 4 {
		db := storetest.Open(t, address)
		writers.Go(func() (err error) {
			for i := 0; i < 10 && err == nil; i++ {
				write := lake.Query{ID: fmt.Sprint(writer/2, i), Cluster: "bi", Time: noon, Writes: []lake.Change{{Kind: lake.Changed, Partition: orders.Partition("dt=1")}}}
				err = db.Update(t.Context(), func(tx *store.Tx) error { _, err := tx.Record(t.Context(), []lake.Query{write}); return err })
			}
			return err
		})
	}
	require.NoError(t, writers.Wait())
	log := storetest.Open(t, address).Log(store.ReportedWrites)
	last, err := log.LastEventID(t.Context())
	require.NoError(t, err)
	assert.EqualValues(t, 20, last, "a repeated event reports no second write")
	events, err := log.Events(t.Context(), 5, 10)
	require.NoError(t, err)
	require.Len(t, events, 10)
	for i, event := range events {
		assert.EqualValues(t, 6+i, event.ID)
		assert.Equal(t, noon, event.Time)
		assert.Equal(t, []lake.Change{{Kind: lake.Changed, Partition: orders.Partition("dt=1")}}, event.Changes)
	}
}

func testTags(t *testing.T, address string) {
	db, ctx := storetest.Open(t, address), t.Context()
	upper := store.Tag{Partition: orders.Partition("c=US"), Cluster: "bi", Expires: lake.Never, Reason: "why", Location: "s3://lake/US", Preload: true, Pinned: true, Local: true, Priority: 1.5, SinceEvent: 4, HeldUntil: noon, Revision: 1}
	lower := store.Tag{Partition: orders.Partition("c=us"), Cluster: "bi", State: store.ToLoad, Expires: noon, Revision: 1}
	other := store.Tag{Partition: lake.NewTable("sales", "shops").Partition(lake.Unpartitioned), Cluster: "adhoc", Expires: noon, Revision: 1}
	decision := store.Decision{Time: noon, Verb: store.Tagged, Reason: "hot"}
	storetest.Update(t, db, func(tx *store.Tx) error {
		return errors.Join(tx.PutTags(ctx, upper, lower, other), tx.Explain(ctx, upper, decision))
	})

	is := func(want ...store.Tag) func([]store.Tag, error) {
		return func(got []store.Tag, err error) {
			t.Helper()
			require.NoError(t, err)
			assert.Equal(t, want, got)
		}
	}
	is(other, upper, lower)(db.Tags(ctx, ""))
	is(other)(db.Tags(ctx, "adhoc"))
	is(upper, lower)(db.TableTags(ctx, orders))
	is(other, upper, lower)(db.TableTags(ctx, lake.Table{Database: "sales"}))
	is(upper)(db.PartitionTags(ctx, []lake.Partition{upper.Partition}))
	is(lower)(db.UnsettledTags(ctx))

	storetest.Update(t, db, func(tx *store.Tx) error { return tx.DeleteTag(ctx, upper) })
	is(lower)(db.Tags(ctx, "bi"))
	revision, err := db.TagRevision(ctx)
	require.NoError(t, err)
	assert.EqualValues(t, 2, revision)
	decisions, err := db.Decisions(ctx, "bi", upper.Partition)
	require.NoError(t, err)
	assert.Equal(t, []store.Decision{decision}, decisions)
}

func testJobs(t *testing.T, address string) {
	db, ctx := storetest.Open(t, address), t.Context()
	evictions, loads := store.Lane{Cache: "node", Evictions: true}, store.Lane{Cache: "node"}
	put := func(job store.Job) {
		job.Location = "s3://lake/dt=1"
		storetest.Update(t, db, func(tx *store.Tx) error { return tx.PutJobs(ctx, "node", []store.Job{job}) })
	}
	finish := func(job store.Job) {
		storetest.Update(t, db, func(tx *store.Tx) error { return tx.FinishJob(ctx, job) })
	}
	only := func(lane store.Lane) store.Job {
		t.Helper()
		backlog, err := db.Backlog(ctx)
		require.NoError(t, err)
		require.Equal(t, map[store.Lane]int{lane: 1}, backlog)
		due, err := db.DueJobs(ctx, lane, lake.Never, 10)
		require.NoError(t, err)
		return due[0]
	}
	put(store.Job{Evict: true})
	running := only(evictions)
	put(store.Job{Load: true})
	assert.True(t, only(evictions).Load, "the eviction is still owed, and the load comes after it")
	finish(running)
	finish(running) // a second runner's
	running = only(loads)

	put(store.Job{Evict: true})
	finish(running)
	running = only(evictions)
	assert.False(t, running.Load)
	put(store.Job{Evict: true})
	finish(running)
	running = only(evictions)

	storetest.Update(t, db, func(tx *store.Tx) error { return tx.PostponeJob(ctx, running, time.Now().Add(time.Hour), "refused") })
	due, err := db.DueJobs(ctx, evictions, time.Now(), 10)
	require.NoError(t, err)
	assert.Empty(t, due)
	assert.Equal(t, "refused", only(evictions).LastError)

	loaded, evicted, err := db.LastJobs(ctx, "bi", "s3://lake/dt=1")
	require.NoError(t, err)
	assert.False(t, loaded.IsZero() || evicted.Before(loaded))
	storetest.Update(t, db, func(tx *store.Tx) error {
		return tx.PutJobs(ctx, "node", []store.Job{{Location: "s3://lake/near", Load: true, Priority: 1}, {Location: "s3://lake/far", Load: true, Priority: 3}})
	})
	due, err = db.DueJobs(ctx, loads, lake.Never, 1)
	require.NoError(t, err)
	assert.EqualValues(t, "s3://lake/far", due[0].Location)
}

func TestAddresses(t *testing.T) {
	storetest.Open(t, "sqlite:"+filepath.Join(t.TempDir(), "new folder?#%", "a.db"))
	for _, address := range []string{"", "sqlite:", "postgres://u:secret@h/db", "mysql://u:secret@host", "mysql://u:secret/@host/db", "mysql://u:secret@h/db?tls=what"} {
		_, err := store.Open(address)
		require.Error(t, err, address)
		assert.NotContains(t, err.Error(), "secret")
	}
}
