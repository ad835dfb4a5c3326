package lakeview_test

import (
	"crypto/rand"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/lakeview"
	"github.com/thermocline/thermocline/internal/policy"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/internal/store/storetest"
)

var (
	noon      = time.Date(2026, 12, 1, 12, 0, 0, 0, time.UTC)
	partition = lake.NewTable("sales", "orders").Partition("dt=1")
)

// report is from a node that has not reported before.
func report(t *testing.T, db *store.Store, cluster string, minute int, served store.Served) {
	storetest.Update(t, db, func(tx *store.Tx) error {
		return tx.AddTraffic(t.Context(), noon.Add(time.Duration(minute)*time.Minute), []store.TrafficReport{
			{Sender: rand.Text(), Sequence: 1, Cluster: cluster, Partitions: map[lake.Partition]store.Served{partition: served}},
		})
	})
}

func accessesByCluster(t *testing.T, db *store.Store, cluster string) map[string]int {
	now, accesses := noon.Add(time.Hour), map[string]int{}
	history, err := lakeview.History(t.Context(), db.Reader, cluster, now, policy.Window)
	require.NoError(t, err)
	for _, usage := range history.Hottest(now) {
		accesses[usage.Cluster] += usage.Accesses
	}
	return accesses
}

func TestAccessesFromTraffic(t *testing.T) {
	db, want := storetest.New(t), map[string]int{}
	for cluster, test := range map[string]struct {
		listings    int64
		readMinutes []int
		accesses    int
	}{
		"listed-only":     {3, nil, 0},
		"spread-on-nodes": {1, []int{0, 0, 0, 1, 1}, 1},
		"busy":            {7, []int{0}, 7},
		"cached-listings": {1, []int{0, 10, 11, 59}, 3},
		"unbroken":        {0, []int{3, 4, 5, 6, 7, 8}, 2},
	} {
		report(t, db, cluster, 0, store.Served{Listings: test.listings})
		for _, minute := range test.readMinutes {
			report(t, db, cluster, minute, store.Served{Bytes: 1})
			want[cluster] = test.accesses
		}
	}
	assert.Equal(t, want, accessesByCluster(t, db, ""))
}

func TestANodeWithoutAClusterInventsNone(t *testing.T) {
	db := storetest.New(t)
	event := func(cluster string, at time.Time) {
		storetest.Update(t, db, func(tx *store.Tx) error {
			scan := lake.Scan{Table: partition.Table, Partitions: []string{partition.Name}}
			_, err := tx.Record(t.Context(), []lake.Query{{ID: rand.Text(), Cluster: cluster, Time: at, Scans: []lake.Scan{scan}}})
			return err
		})
	}
	report(t, db, "", 0, store.Served{Listings: 5, Bytes: 1})
	assert.Equal(t, map[string]int{lake.DefaultCluster: 5}, accessesByCluster(t, db, ""))
	assert.Empty(t, accessesByCluster(t, db, "bi"))

	event("bi", noon.AddDate(0, 0, -10))
	assert.Equal(t, map[string]int{"bi": 5}, accessesByCluster(t, db, ""), "the only cluster, whose listener has gone silent")
	assert.Equal(t, map[string]int{"bi": 5}, accessesByCluster(t, db, "bi"))

	event("adhoc", noon)
	assert.Equal(t, map[string]int{"adhoc": 1}, accessesByCluster(t, db, ""), "with two clusters it is nobody's")
}
