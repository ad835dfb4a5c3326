package store_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/internal/store/storetest"
)

func TestRuns(t *testing.T) { checkRuns(t, storetest.SQLite) }

func checkRuns(t *testing.T, address func(testing.TB) string) {
	start, a, b := time.Date(2026, 12, 1, 0, 0, 0, 0, time.UTC), lake.NewTable("d", "a"), lake.NewTable("d", "b")
	reads := func(table lake.Table, bytes int64, names ...string) lake.Query {
		return lake.Query{Scans: []lake.Scan{{Table: table, Partitions: names, Bytes: bytes}}}
	}
	writes := func(table lake.Table, name string) lake.Query {
		return lake.Query{Writes: []lake.Change{{Kind: lake.Changed, Partition: table.Partition(name)}}}
	}
	tell := func(t *testing.T, db *store.Store, minute int, query lake.Query, ended bool) (outcome store.Outcome) {
		query.ID, query.Cluster, query.Time = "run", "etl", start.Add(time.Duration(minute)*time.Minute)
		assert.NoError(t, db.Update(t.Context(), func(tx *store.Tx) (err error) {
			outcome, err = tx.RecordRun(t.Context(), query, ended)
			return err
		}))
		return outcome
	}
	scans := func(t *testing.T, db *store.Store) (all []lake.Scan) {
		require.NoError(t, db.Scans(t.Context(), "", start, lake.Never, func(_ string, _ time.Time, scan lake.Scan) { all = append(all, scan) }))
		return all
	}
	reported := func(t *testing.T, db *store.Store) (names []string) {
		events, err := db.Log(store.ReportedWrites).Events(t.Context(), 0, 100)
		require.NoError(t, err)
		for _, event := range events {
			names = append(names, event.Changes[0].Partition.String())
		}
		return names
	}

	t.Run("events at once and repeated count once", func(t *testing.T) {
		where := address(t)
		events := []lake.Query{reads(a, -1, "*"), reads(a, 5, "p=1"), reads(a, 9, "p=1", "p=2"), reads(b, 3, "*"), writes(b, "p=1"), {}}
		var group sync.WaitGroup
		for i, query := range slices.Repeat(events, 2) {
			db := storetest.Open(t, where)
			group.Go(func() { tell(t, db, i, query, i == len(events)-1) })
		}
		group.Wait()
		db := storetest.Open(t, where)
		assert.ElementsMatch(t, slices.Concat(events[2].Scans, events[3].Scans), scans(t, db))
		assert.Equal(t, []string{"d.b/p=1"}, reported(t, db))
		for _, query := range events {
			assert.Equal(t, store.Duplicate, tell(t, db, 0, query, true))
		}
	})

	t.Run("writes are reported at the end, or when they come after it", func(t *testing.T) {
		db := storetest.Open(t, address(t))
		tell(t, db, 0, writes(a, "*"), false)
		assert.Empty(t, reported(t, db))
		tell(t, db, 1, writes(a, "p=1"), true)
		assert.Equal(t, []string{"d.a/p=1"}, reported(t, db))
		assert.Equal(t, store.Duplicate, tell(t, db, 0, writes(a, "*"), false), "the first event again")
		tell(t, db, 0, writes(b, "*"), false)
		assert.Equal(t, []string{"d.a/p=1", "d.b/*"}, reported(t, db))
	})

	t.Run("a scan of several rows keeps its bytes", func(t *testing.T) {
		db := storetest.Open(t, address(t))
		var names []string
		for i := range 600 {
			names = append(names, fmt.Sprintf("p=%03d%s", i, strings.Repeat("x", 2000)))
		}
		tell(t, db, 0, reads(a, 6001, names...), false)
		assert.Equal(t, store.Duplicate, tell(t, db, 1, reads(a, 6001, names...), false))
		tell(t, db, 2, reads(a, -1, "p=last"), true)
		var bytes, partitions int64
		for _, scan := range scans(t, db) {
			bytes, partitions = bytes+scan.Bytes, partitions+int64(len(scan.Partitions))
		}
		assert.Equal(t, []int64{6001, 601}, []int64{bytes, partitions})
	})

	t.Run("writes too many to keep are reported at once", func(t *testing.T) {
		db := storetest.Open(t, address(t))
		var query lake.Query
		for i := range 600 {
			query.Writes = append(query.Writes, writes(lake.NewTable(fmt.Sprint(i), strings.Repeat("t", 1000)), "p="+strings.Repeat("x", 1000)).Writes...)
		}
		tell(t, db, 0, query, false)
		tell(t, db, 1, lake.Query{}, true)
		last, err := db.Log(store.ReportedWrites).LastEventID(t.Context())
		require.NoError(t, err)
		assert.EqualValues(t, 600, last)
	})

	t.Run("a pruned run is not counted anew", func(t *testing.T) {
		db := storetest.Open(t, address(t))
		tell(t, db, 0, reads(a, 1, "p=1"), false)
		tell(t, db, 30, reads(a, 1, "p=1"), true)
		for pruned, want := range []store.Outcome{store.Duplicate, store.TooOld} {
			require.NoError(t, db.Prune(t.Context(), start.Add(time.Minute+time.Duration(pruned)*time.Hour)))
			assert.Equal(t, want, tell(t, db, 0, reads(a, 1, "p=1"), false))
			assert.Equal(t, want, tell(t, db, 30, reads(a, 1, "p=1"), true))
		}
		assert.Empty(t, scans(t, db))
	})
}
