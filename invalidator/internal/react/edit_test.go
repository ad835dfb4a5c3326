package react

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/changes"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/internal/store/storetest"
)

// These are the changes that only a Hive Metastore reports.
func TestChangesToWholeTables(t *testing.T) {
	whole := func(database, table string) lake.Partition {
		return lake.NewTable(database, table).Partition(lake.UnknownPartitions)
	}
	rename := func(from, to string) lake.Change {
		return lake.Change{Kind: lake.Renamed, Partition: whole("a", from), NewTable: lake.NewTable("a", to)}
	}
	for name, c := range map[string]struct {
		batch     changes.Batch
		unsettled []string
		tags      int
		evictions int
	}{
		"a dropped table":    {batch: batchOf(lake.Change{Kind: lake.Dropped, Partition: whole("a", "t")}), unsettled: []string{"a.t/p=1", "a.t/p=2"}, tags: 4, evictions: 2},
		"a dropped database": {batch: batchOf(lake.Change{Kind: lake.Dropped, Partition: whole("a", "")}), unsettled: []string{"a.t/p=1", "a.t/p=2", "a.u/p=1"}, tags: 4, evictions: 3},
		"a rename":           {batch: batchOf(rename("t", "v")), unsettled: []string{"a.v/p=1", "a.v/p=2"}, tags: 4, evictions: 2},
		"a swap":             {batch: batchOf(rename("t", "x"), rename("u", "t"), rename("x", "u")), unsettled: []string{"a.t/p=1", "a.u/p=1", "a.u/p=2"}, tags: 4, evictions: 3},
		"a gap":              {batch: changes.Batch{Gap: "lost"}, unsettled: []string{"a.t/p=1", "a.t/p=2", "a.u/p=1", "b.t/p=1"}, tags: 4},
		"another table":      {batch: batchOf(lake.Change{Kind: lake.Added, Partition: lake.NewTable("b", "u").Partition("p=1")}), tags: 4},
	} {
		t.Run(name, func(t *testing.T) {
			db, ctx := storetest.New(t), t.Context()
			storetest.Update(t, db, func(tx *store.Tx) error {
				for _, names := range [][3]string{{"a", "t", "p=1"}, {"a", "t", "p=2"}, {"a", "u", "p=1"}, {"b", "t", "p=1"}} {
					partition := lake.NewTable(names[0], names[1]).Partition(names[2])
					require.NoError(t, tx.PutTags(ctx, store.Tag{Partition: partition, Cluster: "bi", Location: lake.Location(fmt.Sprint("s3://", partition))}))
				}
				return tx.PutCache(ctx, store.Cache{Name: "node", Cluster: "bi"})
			})
			storetest.Update(t, db, func(tx *store.Tx) error { return newEdit(tx, time.Now(), nil).apply(ctx, &c.batch, true) })

			tags, err := db.Tags(ctx, "")
			require.NoError(t, err)
			assert.Len(t, tags, c.tags)
			var unsettled []string
			for _, tag := range tags {
				if tag.State == store.ToLoad {
					unsettled = append(unsettled, tag.Partition.String())
				}
			}
			assert.Equal(t, c.unsettled, unsettled)
			backlog, err := db.Backlog(ctx)
			require.NoError(t, err)
			assert.Equal(t, c.evictions, backlog[store.Lane{Cache: "node", Evictions: true}])
		})
	}
}

func batchOf(all ...lake.Change) changes.Batch {
	return changes.Batch{Events: []lake.Event{{ID: 1, Changes: all}}}
}
