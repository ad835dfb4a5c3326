package react

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/changes"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/policy"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/internal/store/storetest"
	"github.com/thermocline/thermocline/internal/tags"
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

func TestNewPartitionsFollowPinsBansAndModes(t *testing.T) {
	now := time.Date(2026, 12, 1, 0, 0, 0, 0, time.UTC)
	table, soon := lake.NewTable("a", "t"), now.Add(time.Hour)
	sibling, added := store.Tag{Partition: table.Partition("p=1"), Cluster: "bi", Expires: soon}, table.Partition("p=2")
	pinnedSibling := store.Tag{Partition: sibling.Partition, Cluster: "bi", Expires: lake.Never, Pinned: true}
	override := func(target lake.Partition, ban bool) []lake.Override {
		return []lake.Override{{Target: target, Ban: ban, Expires: lake.Never}}
	}
	for name, c := range map[string]struct {
		tags      []store.Tag
		overrides []lake.Override
		settings  policy.Settings
		want      string
	}{
		"a tagged sibling":          {tags: []store.Tag{sibling}, want: "2026-12-01T01:00:00Z local=false"},
		"a pinned table":            {overrides: override(table.Partition(lake.UnknownPartitions), false), want: "never local=false"},
		"a sibling pinned by name":  {tags: []store.Tag{pinnedSibling}, want: "2026-12-02T00:00:00Z local=false"},
		"a ban":                     {tags: []store.Tag{sibling}, overrides: override(added, true)},
		"the rule never":            {tags: []store.Tag{sibling}, settings: policy.Settings{Never: []policy.Pattern{"a.t/p=2"}}},
		"the rule always, in local": {settings: policy.Settings{Always: []policy.Pattern{"a.*"}, Mode: policy.Local}, want: "never local=true"},
		"the mode observe":          {tags: []store.Tag{sibling}, settings: policy.Settings{Mode: policy.Observe}},
	} {
		t.Run(name, func(t *testing.T) {
			db, ctx, batch := storetest.New(t), t.Context(), batchOf(lake.Change{Kind: lake.Added, Partition: added})
			storetest.Update(t, db, func(tx *store.Tx) error {
				for _, override := range c.overrides {
					require.NoError(t, tx.PutOverride(ctx, override))
				}
				require.NoError(t, tx.PutTags(ctx, c.tags...))
				require.NoError(t, tags.Applied{Clusters: map[string]policy.Settings{"bi": c.settings}}.Write(ctx, tx))
				return newEdit(tx, now, nil).apply(ctx, &batch, true)
			})
			found, err := db.PartitionTags(ctx, []lake.Partition{added})
			require.NoError(t, err)
			got := ""
			for _, tag := range found {
				got += fmt.Sprintf("%s local=%t", lake.FormatExpiry(tag.Expires), tag.Local)
			}
			assert.Equal(t, c.want, got)
		})
	}
}

func TestALateRenameStrandsNoTag(t *testing.T) {
	db, ctx, old, renamed := storetest.New(t), t.Context(), lake.NewTable("a", "t"), lake.NewTable("a", "v")
	batch := batchOf(lake.Change{Kind: lake.Renamed, Partition: old.Partition(lake.UnknownPartitions), NewTable: renamed})
	storetest.Update(t, db, func(tx *store.Tx) error {
		require.NoError(t, tx.NoteVanished(ctx, store.Tag{Partition: old.Partition("p=1"), Cluster: "bi"}))
		require.NoError(t, tx.PutTags(ctx, store.Tag{Partition: old.Partition("p=2"), Cluster: "bi", SinceEvent: 5}))
		return newEdit(tx, time.Now(), nil).apply(ctx, &batch, true)
	})
	found, err := db.Tags(ctx, "")
	require.NoError(t, err)
	states := map[string]store.TagState{}
	for _, tag := range found {
		states[tag.Partition.String()] = tag.State
	}
	assert.Equal(t, map[string]store.TagState{"a.v/p=1": store.ToLoad, "a.t/p=2": store.Settled}, states)
}
