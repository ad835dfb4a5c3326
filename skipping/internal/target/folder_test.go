package target_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/origin/origintest"
	"github.com/thermocline/thermocline/skipping/internal/target"
)

func add(t *testing.T, to target.Target, folder, content string) error {
	file, keep, err := to.Create(folder, 0)
	require.NoError(t, err)
	defer func() { require.NoError(t, file.Close()) }()
	_, err = file.WriteString(content)
	require.NoError(t, err)
	return keep(t.Context())
}

func TestATargetNeverLiesInTheSourceOrOverFiles(t *testing.T) {
	here := t.TempDir()
	t.Chdir(here)
	origintest.FolderAt(t, here).PutKeys("lake/table/dt=1/a")
	require.NoError(t, os.Mkdir("cold", 0o700))
	for link, to := range map[string]string{"alias": "lake/table", "deep": "lake/table/dt=1", "broken": "lake/table/new", "lake/table/dt=2": "../../cold"} {
		require.NoError(t, os.Symlink(to, link))
	}
	for path, want := range map[string]string{
		"lake/table": "lies in the source", "lake/table/x/y": "lies in the source", "alias/x": "lies in the source", "deep/../x": "lies in the source",
		"absent/../alias/x": "lies in the source", "cold/x": "lies in the source", "broken": "follow", "lake": "is not empty", ".": "is not empty",
	} {
		for _, source := range []string{"lake/table", "alias"} {
			_, err := target.Folder(path, "", target.Source{Folder: source})
			assert.ErrorContains(t, err, want, path)
		}
	}
	_, err := target.Folder("lake/table/dt=1/a", "", target.Source{})
	assert.ErrorContains(t, err, "exists, and is no folder")
	_, err = target.Folder("copy", "deep", target.Source{Folder: "lake/table"})
	assert.ErrorContains(t, err, "deep lies in the source")
	_, err = target.Folder("copy", "absent", target.Source{Folder: "lake/table"})
	assert.ErrorContains(t, err, "absent is no folder")
	for folder, want := range map[string]int{".": 5, "lake": 1, "lake/table": 2, "cold": 0} {
		entries, err := os.ReadDir(folder)
		require.NoError(t, err)
		assert.Len(t, entries, want)
	}

	_, err = target.Folder("lake/table2", "", target.Source{Folder: "lake/table"})
	assert.NoError(t, err)
}

func TestAnEmptyFolderIsFilledButNotOneThatGotFilesMeanwhile(t *testing.T) {
	for _, want := range []string{"ours", "theirs"} {
		folder := t.TempDir()
		to, err := target.Folder(folder, "", target.Source{})
		require.NoError(t, err)
		require.NoError(t, to.Begin(t.Context(), []string{""}))
		require.NoError(t, add(t, to, "", "ours"))
		if want == "theirs" {
			origintest.FolderAt(t, folder).Put("part-00000.parquet", []byte(want))
			assert.ErrorContains(t, to.Commit(t.Context()), "cannot become")
		} else {
			require.NoError(t, to.Commit(t.Context()))
		}
		content, err := os.ReadFile(filepath.Join(folder, "part-00000.parquet"))
		require.NoError(t, err)
		assert.Equal(t, want, string(content))
	}
}

func TestAPartitionCannotLeadOutOfTheTarget(t *testing.T) {
	to, err := target.Folder(filepath.Join(t.TempDir(), "copy"), "", target.Source{})
	require.NoError(t, err)
	assert.ErrorContains(t, to.Begin(t.Context(), []string{"dt=1", "../elsewhere"}), "outside the target")
}
