package lakeview_test

import (
	"log/slog"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/columns"
	"github.com/thermocline/thermocline/internal/columns/columnstest"
	"github.com/thermocline/thermocline/internal/hudi/huditest"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/lakeview"
	"github.com/thermocline/thermocline/internal/metastore"
	"github.com/thermocline/thermocline/internal/origin"
	"github.com/thermocline/thermocline/internal/origin/origintest"
	"github.com/thermocline/thermocline/internal/store/storetest"
)

func TestAHudiTableCountsItsLiveFilesOnly(t *testing.T) {
	storage, trips := origintest.Folder(t), lake.NewTable("sales", "trips")
	catalog, err := metastore.Open(string(storage.Root()), storetest.New(t), metastore.Options{})
	require.NoError(t, err)
	wide := columnstest.Wide(t, 8, columns.PageSize)
	table := huditest.New(t, storage, "sales.db/trips", 8)
	first := table.Begin("commit")
	first.Base("dt=1", "a", make([]byte, 2*len(wide)))
	first.Base("dt=10", "b", make([]byte, 10))
	first.Complete()
	second := table.Begin("replacecommit")
	second.Base("dt=1", "a", wide)
	second.Log("dt=1", "a", make([]byte, 100))
	second.Replace("dt=10", "b")
	second.Complete()
	table.Begin("commit").Base("dt=1", "pending", make([]byte, 1000))

	config := lakeview.Config{Catalog: catalog, Storage: lakeview.NewStorage(origin.Options{}), Log: slog.New(slog.DiscardHandler), WithNodes: map[string]bool{"bi": true}}
	view := lakeview.New(t.Context(), config)
	facts, err := view.Describe(trips, []string{"dt=1", "dt=10"})
	require.NoError(t, err)
	assert.EqualValues(t, len(wide)+100, facts["dt=1"].Bytes)
	assert.Zero(t, facts["dt=10"].Bytes)
	assert.False(t, facts["dt=1"].AsRead)
	assert.Less(t, view.HeldShare("bi", trips, facts["dt=1"].Location, []string{"c02"}), 0.5, "the dead file has no footer")

	huditest.New(t, storage, "sales.db/trips", 5)
	facts, err = lakeview.New(t.Context(), config).Describe(trips, []string{"dt=10"})
	require.NoError(t, err)
	assert.True(t, facts["dt=10"].AsRead)
	assert.EqualValues(t, 10, facts["dt=10"].Bytes)
}
