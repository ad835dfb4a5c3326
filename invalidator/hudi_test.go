package invalidator_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/await"
	"github.com/thermocline/thermocline/internal/hudi/huditest"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/nodeapi"
	"github.com/thermocline/thermocline/internal/origin/origintest"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/internal/store/storetest"
)

func TestAHudiTableThatIsRefusedIsCachedAsItIsRead(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	storage, trips := origintest.FolderAt(t, w.root), lake.NewTable("sales", "trips")
	folder := lake.Location("file://" + filepath.Join(w.root, "sales.db/trips"))
	expect := func(want nodeapi.HotLocation, followed bool) {
		t.Helper()
		await.That(t, func(c *assert.CollectT) {
			hotSet, err := w.controller.Report(t.Context(), w.bi.report)
			require.NoError(c, err)
			assert.Contains(c, hotSet.Locations, want)
			at, err := w.db.TimelineFollowed(t.Context(), trips)
			require.NoError(c, err)
			assert.Equal(c, followed, !at.IsZero())
		})
	}
	huditest.New(t, storage, "sales.db/trips", 10)
	storetest.Update(t, w.db, func(tx *store.Tx) error {
		return tx.PutTags(t.Context(), store.Tag{Partition: trips.Partition(""), Cluster: "bi", State: store.ToLoad, Expires: expiry})
	})
	expect(nodeapi.HotLocation{Location: folder, AsRead: true}, false)
	w.calm()
	w.bi.seen(true)

	huditest.New(t, storage, "sales.db/trips", 9)
	expect(nodeapi.HotLocation{Location: folder, Hudi: folder}, true)
	await.That(t, func(c *assert.CollectT) { assert.Contains(c, w.bi.seen(false), "load trips") })
}
