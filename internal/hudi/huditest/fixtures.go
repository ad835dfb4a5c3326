// Package huditest gives tests Hudi tables: real ones, and synthetic ones that a test writes step by step.
package huditest

import (
	"archive/zip"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"
)

// Fixtures names the test tables of hudi-rs, which lie beside the module and are no part of it.
var Fixtures = []string{
	"cow_v6_nonpartitioned", "cow_v6_overwrite_table", "mor_v6_nonpartitioned_rollback", "mor_v6_trips_deletes",
	"cow_v8_two_level", "mor_v8_trips_metadata",
	"cow_v9_txns_metadata", "mor_v9_timebased_metadata", "mor_v9_txns_nonpartitioned_metadata", "mor_v9_nonpartitioned_rollback",
}

// Fixture unpacks one of Fixtures into a new directory, or skips the test if it is absent.
func Fixture(t testing.TB, name string) (dir string) {
	t.Helper()
	path := filepath.Join(sourceFolder(), "../../../../shared/fixtures/hudi", name+".zip")
	archive, err := zip.OpenReader(path)
	if errors.Is(err, fs.ErrNotExist) {
		t.Skipf("the test tables of hudi-rs are absent: no %s", path)
	}
	require.NoError(t, err)
	defer func() { _ = archive.Close() }()
	top, err := fs.ReadDir(archive, ".")
	require.NoError(t, err)
	table, err := fs.Sub(archive, top[0].Name())
	require.NoError(t, err)
	dir = filepath.Join(t.TempDir(), name)
	require.NoError(t, os.CopyFS(dir, table))
	return dir
}

func sourceFolder() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Dir(file)
}
