package dashboard

import (
	"context"
	"fmt"
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/internal/store/storetest"
)

func TestSlowWorkNeverHoldsAPageUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const takes = 10 * time.Second
		var s slow[int]
		runs := 0
		get := func(version string) result[int] {
			began := time.Now()
			defer func() { assert.LessOrEqual(t, time.Since(began), patience) }()
			return s.get(t.Context(), version, func(context.Context) (int, error) { time.Sleep(takes); runs++; return runs, nil })
		}
		assert.True(t, get("a").Pending)
		assert.True(t, get("b").Pending)
		time.Sleep(takes)
		assert.False(t, get("a").Pending)

		time.Sleep(restFactor * takes)
		stale := get("a")
		assert.Equal(t, 1, stale.Value)
		assert.False(t, stale.Pending, "it is shown while the next is made")
		time.Sleep(time.Hour)
		assert.True(t, get("a").Pending, "it is too old to show")
		time.Sleep(2 * takes)
		assert.Equal(t, 3, get("a").Value)
		assert.True(t, get("b").Pending)
		time.Sleep(2 * takes)
	})
}

func TestLateEventsReachAnEarlierDay(t *testing.T) {
	db, table := storetest.New(t), lake.NewTable("sales", "orders")
	first := time.Date(2026, 12, 1, 0, 0, 0, 0, time.UTC)
	var counts readCounts
	for i, at := range []time.Time{first, first.Add(day - time.Millisecond)} {
		storetest.Update(t, db, func(tx *store.Tx) error {
			_, err := tx.Record(t.Context(), []lake.Query{{ID: fmt.Sprint(i), Cluster: "bi", Time: at, Scans: []lake.Scan{{Table: table, Partitions: []string{"dt=1"}}}}})
			return err
		})
		unchanged := counts.days[first.Add(day).Unix()]
		require.NoError(t, counts.count(t.Context(), db.Reader, first))
		assert.Equal(t, i+1, counts.days[first.Unix()].tables[table][0].reads)
		assert.True(t, i == 0 || unchanged == counts.days[first.Add(day).Unix()], "a day that has not changed is not read again")
	}
	require.NoError(t, counts.count(t.Context(), db.Reader, first.Add(day)))
	assert.Len(t, counts.days, mapDays)
}

func TestACurveBreaksWhereNothingWasRead(t *testing.T) {
	assert.Equal(t, []shape{
		{"area", "M0 0.0L0.5 0.0L1.5 50.0H2V100H0zM3 100.0L3.5 100.0H4V100H3z"}, {"line", "M0 0.0L0.5 0.0L1.5 50.0H2M3 100.0L3.5 100.0H4"},
	}, curve([]float64{100, 50, math.NaN(), 0}))
}

func TestACopyOfTheCacheCountsOnce(t *testing.T) {
	used, capacity := fullestCopy([]store.Cache{
		{Name: "a", Cluster: "bi", Ring: "r", UsedBytes: 3, CapacityBytes: 10}, {Name: "b", Cluster: "bi", Ring: "r", UsedBytes: 4, CapacityBytes: 10},
		{Name: "alone", Cluster: "bi", UsedBytes: 6, CapacityBytes: 50}, {Name: "shared", UsedBytes: 12, CapacityBytes: 50}, {Name: "other", Cluster: "etl", UsedBytes: 99},
	}, "bi", 2)
	assert.Equal(t, [2]int64{7, 20}, [2]int64{used, capacity})
}
