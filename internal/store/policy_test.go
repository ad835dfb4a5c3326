package store_test

import (
	"errors"
	"fmt"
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

func testPolicyTables(t *testing.T, address string) {
	db, ctx := storetest.Open(t, address), t.Context()
	override := func(cluster, name string) lake.Override {
		o := lake.Override{Cluster: cluster, Target: orders.Partition(name), Ban: name == "dt=2", Expires: lake.Never, Who: "o'ps", When: noon}
		storetest.Update(t, db, func(tx *store.Tx) error { return tx.PutOverride(ctx, o) })
		return o
	}
	override("bi", "dt=1")
	everyCluster := override("", "dt=1")
	override("bi", "dt=3")
	table, later := override("bi", lake.UnknownPartitions), override("bi", "dt=2")
	overrides, err := db.Overrides(ctx)
	require.NoError(t, err)
	assert.Equal(t, []lake.Override{everyCluster, table, later}, overrides, "a wider one replaces those within it")

	hot := map[lake.Table][]string{orders: {"a", "b"}}
	var revisions []int64
	for range 2 {
		storetest.Update(t, db, func(tx *store.Tx) error { return tx.SetHotColumns(ctx, "bi", hot) })
		stored, err := db.HotColumns(ctx, "bi")
		revision, revisionErr := db.TagRevision(ctx)
		require.NoError(t, errors.Join(err, revisionErr))
		assert.Equal(t, hot, stored)
		revisions = append(revisions, revision)
	}
	assert.Equal(t, []int64{6, 6}, revisions)

	vanished := store.Tag{Partition: orders.Partition("dt=1"), Cluster: "bi"}
	storetest.Update(t, db, func(tx *store.Tx) error {
		return errors.Join(tx.NoteVanished(ctx, vanished), tx.PutApplied(ctx, "name", "body"))
	})
	for _, want := range [][]store.Tag{{vanished}, nil} {
		storetest.Update(t, db, func(tx *store.Tx) error {
			taken, err := tx.TakeVanished(ctx, orders.Partition(lake.UnknownPartitions))
			assert.Equal(t, want, taken)
			return err
		})
	}
	applied, err := db.Applied(ctx)
	require.NoError(t, err)
	assert.Equal(t, map[string]string{"name": "body"}, applied)
}

func testLease(t *testing.T, address string) {
	db := storetest.Open(t, address)
	lease := func(holder string, length time.Duration) (held bool, err error) {
		err = db.Update(t.Context(), func(tx *store.Tx) (err error) {
			held, err = tx.Lease(t.Context(), "tagger", holder, time.Now().Add(length))
			return err
		})
		return held, err
	}
	for round := range 2 { // first with no row, then with one that has ended
		var (
			rivals  errgroup.Group
			winners atomic.Int32
			winner  atomic.Value
		)
		for rival := range 5 {
			rivals.Go(func() error {
				held, err := lease(fmt.Sprint(round, rival), time.Hour)
				if held {
					winners.Add(1)
					winner.Store(fmt.Sprint(round, rival))
				}
				return err
			})
		}
		require.NoError(t, rivals.Wait())
		require.EqualValues(t, 1, winners.Load())
		held, err := lease(winner.Load().(string), -time.Hour)
		require.NoError(t, err)
		assert.True(t, held)
	}
}
