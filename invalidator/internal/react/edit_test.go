package react

import (
	"cmp"
	"fmt"
	"strings"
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
		"a renamed partition": {batch: batchOf(lake.Change{Kind: lake.Dropped, Partition: lake.NewTable("a", "u").Partition("p=1")},
			lake.Change{Kind: lake.Added, Partition: lake.NewTable("a", "u").Partition("p=7"), OldName: "p=1"}), unsettled: []string{"a.u/p=7"}, tags: 4, evictions: 1},
		"a gap":         {batch: changes.Batch{Gap: "lost"}, tags: 4},
		"another table": {batch: batchOf(lake.Change{Kind: lake.Added, Partition: lake.NewTable("b", "u").Partition("p=1")}), tags: 4},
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
			owed, err := db.Reconciliation(ctx)
			require.NoError(t, err)
			assert.Equal(t, c.batch.Gap, owed.Reason)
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
		budget    int64
		want      string
	}{
		"a tagged sibling":          {tags: []store.Tag{sibling}, want: "2026-12-01T01:00:00Z local=false"},
		"a pinned table":            {overrides: override(table.Partition(lake.UnknownPartitions), false), want: "never local=false"},
		"a sibling pinned by name":  {tags: []store.Tag{pinnedSibling}, want: "2026-12-02T00:00:00Z local=false"},
		"a ban":                     {tags: []store.Tag{sibling}, overrides: override(added, true)},
		"the rule never":            {tags: []store.Tag{sibling}, settings: policy.Settings{Never: []policy.Pattern{"a.t/p=2"}}},
		"the rule always, in local": {settings: policy.Settings{Always: []policy.Pattern{"a.*"}, Mode: policy.Local}, want: "never local=true"},
		"a sibling, with a budget":  {tags: []store.Tag{sibling}, budget: 100, want: "replan"},
		"a sibling, with a quota":   {tags: []store.Tag{sibling}, settings: policy.Settings{Quotas: []policy.Quota{{Pattern: "a.*"}}}, want: "replan"},
		"a pin, with a budget":      {overrides: override(added, false), budget: 100, want: "never local=false replan"},
		"a ban, with a budget":      {overrides: override(added, true), budget: 100},
		"the mode observe":          {tags: []store.Tag{sibling}, settings: policy.Settings{Mode: policy.Observe}},
	} {
		t.Run(name, func(t *testing.T) {
			db, ctx, batch := storetest.New(t), t.Context(), batchOf(lake.Change{Kind: lake.Added, Partition: added})
			c.settings.Budget = cmp.Or(c.budget, policy.NoBudget)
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
			grown, err := db.Log(store.GrownTables).LastEventID(ctx)
			require.NoError(t, err)
			assert.Equal(t, c.want, strings.TrimSpace(got+strings.Repeat(" replan", int(grown))))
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

// apply commits a batch on a store in which a.t/p=1 is tagged, and takes the job that results.
func apply(t *testing.T, db *store.Store, batch changes.Batch) (job string) {
	t.Helper()
	ctx := t.Context()
	storetest.Update(t, db, func(tx *store.Tx) error {
		require.NoError(t, tx.PutTags(ctx, store.Tag{Partition: lake.NewTable("a", "t").Partition("p=1"), Cluster: "bi", Location: "s3://lake/p=1", Expires: lake.Never}))
		require.NoError(t, tx.PutCache(ctx, store.Cache{Name: "node", Cluster: "bi"}))
		require.NoError(t, newEdit(tx, time.Now(), nil).apply(ctx, &batch, true))
		queued, err := tx.Jobs(ctx, store.JobFilter{}, 10)
		require.NoError(t, err)
		for _, one := range queued {
			job += map[bool]string{true: "refresh", false: "evict"}[one.Refresh]
		}
		return tx.FinishJob(ctx, queued...)
	})
	return job
}

func TestOnlyAChangeInPlaceKeepsFiles(t *testing.T) {
	db, partition := storetest.New(t), lake.NewTable("a", "t").Partition("p=1")
	changed, dropped := lake.Change{Kind: lake.Changed, Partition: partition}, lake.Change{Kind: lake.Dropped, Partition: partition}
	assert.Equal(t, "refresh", apply(t, db, batchOf(changed, changed)))
	assert.Equal(t, "evict", apply(t, db, batchOf(lake.Change{Kind: lake.Changed, Partition: partition, Moved: true})))
	assert.Equal(t, "evict", apply(t, db, batchOf(dropped, lake.Change{Kind: lake.Added, Partition: partition}, changed)))
}

func TestAnACIDWriteCountsWhenItCommits(t *testing.T) {
	db := storetest.New(t)
	of := func(all ...lake.Transactions) (batch changes.Batch) {
		for _, transactions := range all {
			batch.Events = append(batch.Events, lake.Event{Table: lake.NewTable("a", "t"), Transactions: transactions})
		}
		return batch
	}
	assert.Empty(t, apply(t, db, of(lake.Transactions{Writing: []int64{1, 2}})))
	assert.Empty(t, apply(t, db, of(lake.Transactions{Aborted: []int64{1}}, lake.Transactions{Committed: []int64{9}})))
	assert.Equal(t, "refresh", apply(t, db, of(lake.Transactions{Committed: []int64{2}})))
	assert.Equal(t, "refresh", apply(t, db, of(lake.Transactions{Writing: []int64{3}}, lake.Transactions{Committed: []int64{3}})))
	open, err := db.OpenTransactions(t.Context())
	require.NoError(t, err)
	assert.Empty(t, open)
}

func TestABatchWithNoBeforeImageIsOursOnlyOnce(t *testing.T) {
	db, partition := storetest.New(t), lake.NewTable("a", "t").Partition("p=1")
	storetest.Update(t, db, func(tx *store.Tx) error {
		return tx.PutCatalogWrites(t.Context(), store.CatalogWrite{ID: "w", Partition: partition, At: time.Now(), SinceEvent: 10, Digest: 1 << 63})
	})
	blind := func(id int64, digest uint64, at time.Time) changes.Batch {
		change := lake.Change{Kind: lake.Changed, Partition: partition, Tags: lake.Tags{"bi": lake.Never}, Alteration: &lake.Alteration{Digests: [2]uint64{digest}, Blind: true}}
		return changes.Batch{Events: []lake.Event{{ID: id, Time: at, Changes: []lake.Change{change}}}}
	}
	assert.Equal(t, "refresh", apply(t, db, blind(10, 1<<63, time.Now())), "it is older than the write")
	assert.Equal(t, "refresh", apply(t, db, blind(11, 1<<63, time.Now().Add(time.Hour))), "it is far newer")
	assert.Equal(t, "refresh", apply(t, db, blind(12, 5, time.Now())), "it holds something else")
	assert.Empty(t, apply(t, db, blind(13, 1<<63, time.Now())))
	assert.Equal(t, "refresh", apply(t, db, blind(14, 1<<63, time.Now())), "it is another writer's copy")
}
