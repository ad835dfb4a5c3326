package hudi_test

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/hudi"
	"github.com/thermocline/thermocline/internal/hudi/huditest"
	"github.com/thermocline/thermocline/internal/origin"
	"github.com/thermocline/thermocline/internal/origin/origintest"
)

// watched is an origin that notes what is listed and read, and can act before each listing.
type watched struct {
	origin.Origin
	before func(origin.Query)

	mu           sync.Mutex
	listed, read []string
}

func (w *watched) Read(ctx context.Context, object origin.Object, offset, length int64) (io.ReadCloser, error) {
	w.mu.Lock()
	w.read = append(w.read, object.Key)
	w.mu.Unlock()
	return w.Origin.Read(ctx, object, offset, length)
}

func (w *watched) List(ctx context.Context, query origin.Query) (origin.Page, error) {
	w.mu.Lock()
	w.listed = append(w.listed, query.Prefix)
	w.mu.Unlock()
	if w.before != nil {
		w.before(query)
	}
	return w.Origin.List(ctx, query)
}

func snapshotOf(ctx context.Context, storage origin.Origin, folder string) (*hudi.Snapshot, error) {
	table, err := hudi.Open(ctx, storage, folder)
	if err != nil {
		return nil, err
	}
	return table.Snapshot(ctx)
}

func snapshotAt(t testing.TB, dir string) *hudi.Snapshot {
	t.Helper()
	snapshot, err := snapshotOf(t.Context(), origintest.FolderAt(t, dir), "")
	require.NoError(t, err)
	return snapshot
}

func keysOf(snapshot *hudi.Snapshot) []string {
	keys := []string{}
	for _, slice := range snapshot.Slices {
		for _, file := range slice.Files() {
			keys = append(keys, file.Key)
		}
	}
	return keys
}

func openParquet(t testing.TB, path string) *parquet.File {
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	file, err := parquet.OpenFile(strings.NewReader(string(content)), int64(len(content)))
	require.NoError(t, err)
	return file
}

// columnOf returns all the values of a top-level column.
func columnOf(t testing.TB, file *parquet.File, name string) (values []parquet.Value) {
	leaf, found := file.Schema().Lookup(name)
	require.True(t, found, name)
	for _, group := range file.RowGroups() {
		reader := parquet.NewColumnChunkValueReader(group.ColumnChunks()[leaf.ColumnIndex])
		for batch := make([]parquet.Value, 100); ; {
			n, err := reader.ReadValues(batch)
			for _, value := range batch[:n] {
				values = append(values, value.Clone())
			}
			if err != nil {
				break
			}
		}
	}
	require.Len(t, values, int(file.NumRows()))
	return values
}

func TestFixturesHaveTheirLiveFiles(t *testing.T) {
	// Base files, logs, and the rows of the base files.
	want := map[string][3]int64{
		"cow_v6_nonpartitioned": {1, 0, 4}, "cow_v6_overwrite_table": {1, 0, 1}, "mor_v6_nonpartitioned_rollback": {1, 3, 3},
		"mor_v6_trips_deletes": {3, 1, 8}, "cow_v8_two_level": {3, 0, 4}, "mor_v8_trips_metadata": {3, 1, 6},
		"cow_v9_txns_metadata": {5, 0, 12}, "mor_v9_timebased_metadata": {7, 2, 7},
		"mor_v9_txns_nonpartitioned_metadata": {2, 0, 14}, "mor_v9_nonpartitioned_rollback": {2, 0, 4},
	}
	for _, name := range huditest.Fixtures {
		t.Run(name, func(t *testing.T) {
			dir := huditest.Fixture(t, name)
			snapshot := snapshotAt(t, dir)
			var got [3]int64
			for _, slice := range snapshot.Slices {
				got[0], got[1] = got[0]+1, got[1]+int64(len(slice.Logs))
				got[2] += openParquet(t, filepath.Join(dir, slice.Base.Key)).NumRows()
			}
			assert.Equal(t, want[name], got)
			checkTable(t, dir)
		})
	}
}

// checkTable holds what the package says of a table against the table's own files. It removes the metadata table.
func checkTable(t *testing.T, dir string) {
	storage := &watched{Origin: origintest.FolderAt(t, dir)}
	snapshot, err := snapshotOf(t.Context(), storage, "")
	require.NoError(t, err)
	require.NoError(t, snapshot.Distrust)
	checkKeyFilters(t, dir, snapshot)
	metadata := filepath.Join(dir, ".hoodie/metadata")
	if _, err := os.Stat(metadata); err != nil {
		assert.False(t, snapshot.FromMetadata)
		return
	}
	require.True(t, snapshot.FromMetadata)
	for _, prefix := range storage.listed {
		assert.True(t, strings.HasPrefix(prefix, ".hoodie/"), "%q was listed", prefix)
	}
	checkStatistics(t, dir, snapshot)

	require.NoError(t, os.RemoveAll(metadata))
	listed := snapshotAt(t, dir)
	assert.ErrorContains(t, listed.Distrust, ".hoodie/metadata")
	assert.Equal(t, listed.Slices, snapshot.Slices)
}

func checkKeyFilters(t *testing.T, dir string, snapshot *hudi.Snapshot) {
	for _, slice := range snapshot.Slices {
		file := openParquet(t, filepath.Join(dir, slice.Base.Key))
		filter, err := hudi.ParseKeyFilter(file.Lookup)
		require.NoError(t, err)
		if filter == nil {
			_, has := file.Lookup("hoodie_bloom_filter_type_code")
			assert.False(t, has)
			continue
		}
		for i, key := range columnOf(t, file, "_hoodie_record_key") {
			require.True(t, filter.MayHold(key.String()), key.String())
			require.False(t, filter.MayHold(fmt.Sprint(key, " ", i)))
		}
	}
}

// stepsIn returns the copies of a table that Tables.java has left in a folder.
func stepsIn(t testing.TB, folder string) []string {
	steps, err := filepath.Glob(filepath.Join(folder, "*.files"))
	require.NoError(t, err)
	require.NotEmpty(t, steps)
	for i := range steps {
		steps[i] = strings.TrimSuffix(steps[i], ".files")
	}
	return steps
}

func copyOf(t testing.TB, table string) string {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS(table)))
	return dir
}

// checkStep wants the files that Spark reads.
func checkStep(t *testing.T, step string) {
	sparks, err := os.ReadFile(step + ".files")
	require.NoError(t, err)
	assert.ElementsMatch(t, strings.Fields(string(sparks)), keysOf(snapshotAt(t, step)))
	checkTable(t, copyOf(t, step))
}
