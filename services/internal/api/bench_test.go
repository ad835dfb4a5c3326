package api_test

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/metastore"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/internal/store/storetest"
	"github.com/thermocline/thermocline/services/internal/operate"
)

// manyRead has a synthetic query for each of some tables, which reads all of its partitions.
func manyRead(t testing.TB, tables, partitions int) operate.Backends {
	db, at := storetest.New(t), time.Date(2026, 12, 2, 0, 0, 0, 0, time.UTC)
	folders, err := metastore.Open("file://"+t.TempDir(), db, metastore.Options{})
	require.NoError(t, err)
	catalog := manyPartitions{Catalog: folders}
	for i := range partitions {
		catalog.names = append(catalog.names, fmt.Sprintf("n=%05d", i))
	}
	queries := make([]lake.Query, tables)
	for i := range queries {
		scan := lake.Scan{Table: lake.NewTable("d", fmt.Sprint("t", i)), Partitions: catalog.names}
		queries[i] = lake.Query{ID: strconv.Itoa(i), Cluster: "bi", Time: at.Add(-time.Hour), Scans: []lake.Scan{scan}}
	}
	storetest.Update(t, db, func(tx *store.Tx) error {
		_, err := tx.Record(t.Context(), queries)
		return err
	})
	return operate.Backends{Store: db, Catalog: catalog, Now: func() time.Time { return at }}
}

func BenchmarkPagesOfAMillion(b *testing.B) {
	client := clientOf(b, mounted(manyRead(b, 1000, 1000)))
	pages := func(name string, get func(operate.Paging) (next string, total int, err error)) {
		var cursor string
		b.Run(name+"/first", func(b *testing.B) {
			for b.Loop() {
				next, total, err := get(operate.Paging{})
				require.NoError(b, err)
				require.Equal(b, 1_000_000, total)
				cursor = next
			}
		})
		for _, limit := range []int{100, 10_000} {
			b.Run(fmt.Sprint(name, "/later-", limit), func(b *testing.B) {
				for b.Loop() {
					_, _, err := get(operate.Paging{Limit: limit, Cursor: cursor})
					require.NoError(b, err)
				}
			})
		}
	}
	pages("heat", func(paging operate.Paging) (string, int, error) {
		heat, err := client.Heat(b.Context(), operate.ListRequest{Paging: paging})
		return heat.Next, heat.Total, err
	})
	pages("plan", func(paging operate.Paging) (string, int, error) {
		request := operate.PlanRequest{Paging: paging}
		request.MinHeat = "0"
		plan, err := client.Plan(b.Context(), request)
		return plan.Next, plan.Total, err
	})
}
