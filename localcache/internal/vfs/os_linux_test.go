package vfs_test

import (
	"bytes"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/localcache/internal/vfs"
)

func TestAViewShowsLaterWritesAndOnlyTheyAreResident(t *testing.T) {
	const written, mapped = 3 << 20, 64 << 20
	folder, err := vfs.OS{}.Lock(t.TempDir())
	require.NoError(t, err)
	defer func() { require.NoError(t, folder.Close()) }()
	file, err := folder.Open("data")
	require.NoError(t, err)
	view := file.Map(mapped)
	require.Len(t, view, mapped)
	assert.False(t, file.Resident(0, 1))

	content := bytes.Repeat([]byte("abc"), written/3)
	_, err = file.WriteAt(content, 0)
	require.NoError(t, err)
	assert.True(t, bytes.Equal(content, view[:written]))
	assert.True(t, file.Resident(5, written-5))
	assert.False(t, file.Resident(5, mapped-5))
	assert.False(t, file.Resident(mapped, 1))
}

func TestAFolderStaysWhereItsPathFirstLed(t *testing.T) {
	home, elsewhere := t.TempDir(), t.TempDir()
	require.NoError(t, os.MkdirAll(home+"/deep/er", 0o700))
	require.NoError(t, os.Symlink("deep/er", home+"/link"))
	t.Chdir(home)
	fs := vfs.Here()
	t.Chdir(elsewhere)
	for path, want := range map[string]string{"cache": "/cache/data", "link/../cache": "/deep/cache/data"} {
		folder, err := fs.Lock(path)
		require.NoError(t, err)
		_, err = folder.Open("data")
		require.NoError(t, err)
		assert.FileExists(t, home+want)
		assert.NoError(t, folder.Check())
		require.NoError(t, folder.Close())
	}
}
