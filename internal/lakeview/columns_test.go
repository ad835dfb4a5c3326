package lakeview_test

import (
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/columns"
	"github.com/thermocline/thermocline/internal/columns/columnstest"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/lakeview"
	"github.com/thermocline/thermocline/internal/origin"
)

func TestHeldShare(t *testing.T) {
	folder, wide := t.TempDir(), columnstest.Wide(t, 8, columns.PageSize)
	for name, content := range map[string][]byte{"a-crumb": {1}, "b-crumb": {1}, "data": wide} {
		require.NoError(t, os.WriteFile(filepath.Join(folder, name), content, 0o600))
	}
	sample, storage := lake.Location("file://"+folder), lakeview.NewStorage(origin.Options{})
	share := func(storage *lakeview.Storage, cluster string, sample lake.Location, column string) float64 {
		config := lakeview.Config{Storage: storage, Log: slog.New(slog.DiscardHandler), WithNodes: map[string]bool{"bi": true}}
		return lakeview.New(t.Context(), config).HeldShare(cluster, partition.Table, sample, []string{column})
	}
	want := float64(3*columns.PageSize+len(wide)%columns.PageSize) / float64(len(wide))
	assert.InDelta(t, want, share(storage, "bi", sample, "c02"), 1e-9, "two pages hold the column, and the last two the 64 KiB that engines read first")
	assert.Equal(t, 1.0, share(storage, "on-alluxio", sample, "c02"))
	assert.Equal(t, 1.0, share(nil, "bi", sample, "c02"))
	assert.Equal(t, 1.0, share(storage, "bi", sample, "absent"))
	assert.Equal(t, 1.0, share(storage, "bi", sample.Join("empty"), "c02"))
	assert.Equal(t, 1.0, share(storage, "bi", "unknown://lake/t", "c02"))

	require.NoError(t, os.Remove(filepath.Join(folder, "data")))
	assert.InDelta(t, want, share(storage, "bi", sample, "c02"), 1e-9, "the next plan reads nothing")
}
