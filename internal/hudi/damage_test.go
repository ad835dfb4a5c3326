package hudi_test

import (
	"archive/tar"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/origin/origintest"
)

// keptTables each have one step in testdata, as Tables.java left it but for the .crc files.
var keptTables = []string{"mor_v6", "mor_v8", "cow_v9"}

func keptStep(t testing.TB, name string) (dir string) {
	packed, err := os.Open(filepath.Join("testdata", name+".tar.zst"))
	require.NoError(t, err)
	defer func() { _ = packed.Close() }()
	plain, err := zstd.NewReader(packed)
	require.NoError(t, err)
	defer plain.Close()
	dir = t.TempDir()
	storage := origintest.FolderAt(t, dir)
	for files := tar.NewReader(plain); ; {
		file, err := files.Next()
		if errors.Is(err, io.EOF) {
			return stepsIn(t, dir)[0]
		}
		require.NoError(t, err)
		content, err := io.ReadAll(files)
		require.NoError(t, err)
		storage.Put(file.Name, content)
	}
}

func TestTablesThatSparkWrote(t *testing.T) {
	for _, name := range keptTables {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			checkStep(t, keptStep(t, name))
		})
	}
}

func TestDamageGivesAnErrorOrTheSameAnswer(t *testing.T) {
	for _, name := range keptTables {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir, random := keptStep(t, name), rand.New(rand.NewPCG(1, 2))
			storage := &watched{Origin: origintest.FolderAt(t, dir)}
			want, err := snapshotOf(t.Context(), storage, "")
			require.NoError(t, err)
			wantStatistics, err := want.Statistics(t.Context(), []string{"n"})
			require.NoError(t, err)
			require.NotEmpty(t, wantStatistics)

			var noticed int
			read := slices.Compact(slices.Sorted(slices.Values(storage.read)))
			for i, key := range read {
				path := filepath.Join(dir, key)
				whole, err := os.ReadFile(path)
				require.NoError(t, err)
				length := []int{0, random.IntN(len(whole)), len(whole) - 1}[i%3] // by turns, which keeps the test quick
				require.NoError(t, os.WriteFile(path, whole[:length], 0o600))
				got, err := snapshotOf(t.Context(), storage, "")
				if err == nil {
					assert.Equal(t, want.Slices, got.Slices, key)
					err = got.Distrust
				}
				if err == nil && strings.Contains(key, "column_stats") {
					statistics, fault := got.Statistics(t.Context(), []string{"n"})
					if err = fault; err == nil {
						assert.Equal(t, wantStatistics, statistics, key)
					}
				}
				if err != nil {
					assert.ErrorContains(t, err, key)
					noticed++
				}
				require.NoError(t, os.WriteFile(path, whole, 0o600))
			}
			assert.Greater(t, noticed, len(read)/2)
		})
	}
}

// newestCommit returns its file and its time.
func newestCommit(t *testing.T, dir string) (path, time string) {
	commits, err := filepath.Glob(filepath.Join(dir, ".hoodie/timeline/*.commit"))
	require.NoError(t, err)
	time, _, _ = strings.Cut(filepath.Base(slices.Max(commits)), "_")
	return slices.Max(commits), time
}

func TestAMetadataTableThatLagsIsNotTrusted(t *testing.T) {
	dir := keptStep(t, "cow_v9")
	want := snapshotAt(t, dir)
	_, newest := newestCommit(t, dir)
	own, err := filepath.Glob(filepath.Join(dir, ".hoodie/metadata/.hoodie/timeline/2*"))
	require.NoError(t, err)
	for _, path := range own {
		if filepath.Base(path) > newest {
			require.NoError(t, os.Remove(path))
		}
	}
	got := snapshotAt(t, dir)
	assert.Equal(t, want.Slices, got.Slices)
	assert.ErrorContains(t, got.Distrust, "disagrees with the timeline")
}

func TestAWriteThatOnlyTheMetadataTableHasCommittedIsNotLive(t *testing.T) {
	dir := keptStep(t, "cow_v9")
	path, newest := newestCommit(t, dir)
	require.Contains(t, strings.Join(keysOf(snapshotAt(t, dir)), " "), newest)
	require.NoError(t, os.Remove(path))
	assert.NotContains(t, strings.Join(keysOf(snapshotAt(t, dir)), " "), newest)
	checkTable(t, dir)
}
