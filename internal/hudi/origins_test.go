//go:build e2e

package hudi_test

import (
	"io/fs"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/origin/origintest"
)

func TestOnS3AndHDFS(t *testing.T) {
	for name, open := range map[string]func(*testing.T) origintest.Storage{
		"MinIO": func(t *testing.T) origintest.Storage { return origintest.NewBucket(t).Storage(t, "") },
		"HDFS":  func(t *testing.T) origintest.Storage { return origintest.NewHDFSFolder(t).Storage(t) },
	} {
		t.Run(name, func(t *testing.T) {
			storage, dir := open(t), keptStep(t, "mor_v6")
			testATablesLife(newSynthetic(t, storage, 9))

			require.NoError(t, fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
				if err == nil && !entry.IsDir() {
					var content []byte
					content, err = fs.ReadFile(os.DirFS(dir), path)
					storage.Put(path, content)
				}
				return err
			}))
			snapshot, err := snapshotOf(t.Context(), storage, "")
			require.NoError(t, err)
			assert.True(t, snapshot.FromMetadata)
			assert.Equal(t, snapshotAt(t, dir).Slices, snapshot.Slices)
			checkStatistics(t, dir, snapshot)
		})
	}
}
