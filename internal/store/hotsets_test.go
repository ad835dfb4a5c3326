package store_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/internal/store/storetest"
)

func TestTheHotSetRevisionMovesOnlyWithTheHotSet(t *testing.T) {
	db, ctx := storetest.New(t), t.Context()
	tag := store.Tag{Partition: lake.NewTable("db", "t").Partition("dt=1"), Cluster: "bi"}
	put := func(edit func()) func(*store.Tx) error {
		return func(tx *store.Tx) error { edit(); return tx.PutTags(ctx, tag) }
	}
	revisions := map[string]int64{}
	for _, step := range []struct {
		name   string
		change func(*store.Tx) error
		moves  bool
	}{
		{"intended", put(func() { tag.State = store.ToLoad }), false},
		{"settled", put(func() { tag.State, tag.Location = store.Settled, "s3://lake/a" }), true},
		{"renewed", put(func() { tag.Expires, tag.Priority = lake.Never, 2 }), false},
		{"a job", func(tx *store.Tx) error {
			return tx.PutJobs(ctx, "n", []store.Job{{Location: tag.Location, Load: true}})
		}, false},
		{"moved", put(func() { tag.Location = "s3://lake/b" }), true},
		{"preloaded", put(func() { tag.Preload = true }), true},
		{"columns", func(tx *store.Tx) error {
			return tx.SetHotColumns(ctx, "bi", map[lake.Table][]string{tag.Partition.Table: {"a"}})
		}, true},
		{"charges", func(tx *store.Tx) error { return tx.SetCharges(ctx, "bi", map[string]int64{"db.t": 1}) }, true},
		{"deleted", func(tx *store.Tx) error { return tx.DeleteTag(ctx, tag) }, true},
	} {
		storetest.Update(t, db, step.change)
		for cluster, moves := range map[string]bool{"bi": step.moves, "": step.moves, "adhoc": false} {
			revision, err := db.HotSetRevision(ctx, cluster)
			require.NoError(t, err)
			assert.Equal(t, moves, revision != revisions[cluster], "%s, for %q", step.name, cluster)
			revisions[cluster] = revision
		}
	}
}
