package rewrite_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/skipping/internal/curve"
	"github.com/thermocline/thermocline/skipping/internal/rewrite"
)

func TestATargetNeverLiesInTheSourceOrOverFiles(t *testing.T) {
	t.Chdir(t.TempDir())
	save(t, "lake/table/dt=1/a", visits(0, 1))
	require.NoError(t, os.Mkdir("cold", 0o700))
	for link, to := range map[string]string{"alias": "lake/table", "deep": "lake/table/dt=1", "broken": "lake/table/new", "lake/table/dt=2": "../../cold"} {
		require.NoError(t, os.Symlink(to, link))
	}
	for path, want := range map[string]string{
		"lake/table": "lies in the source", "lake/table/x/y": "lies in the source", "alias/x": "lies in the source", "deep/../x": "lies in the source",
		"absent/../alias/x": "lies in the source", "cold/x": "lies in the source", "broken": "follow", "lake": "is not empty", ".": "is not empty",
	} {
		for _, source := range []string{"lake/table", "alias"} {
			_, err := rewrite.NewTarget(path, "", source)
			assert.ErrorContains(t, err, want, path)
		}
	}
	_, err := rewrite.NewTarget("lake/table/dt=1/a", "", "")
	assert.ErrorContains(t, err, "exists, and is no folder")
	_, err = rewrite.NewTarget("copy", "deep", "lake/table")
	assert.ErrorContains(t, err, "deep lies in the source")
	_, err = rewrite.NewTarget("copy", "absent", "lake/table")
	assert.ErrorContains(t, err, "absent is no folder")
	for folder, want := range map[string]int{".": 5, "lake": 1, "lake/table": 2, "cold": 0} {
		entries, err := os.ReadDir(folder)
		require.NoError(t, err)
		assert.Len(t, entries, want)
	}

	_, err = rewrite.NewTarget("lake/table2", "", "lake/table")
	assert.NoError(t, err)
}

func TestAnEmptyFolderIsFilledButNotOneThatGotFilesMeanwhile(t *testing.T) {
	source := t.TempDir()
	save(t, filepath.Join(source, "a"), visits(0, 1))
	for _, isTaken := range []bool{false, true} {
		folder := t.TempDir()
		target, err := rewrite.NewTarget(folder, "", source)
		require.NoError(t, err)
		_, err = rewrite.Run(t.Context(), inputsOf(t, local(t, source)), target, by(curve.Linear, 0, "id"))
		require.NoError(t, err)
		if isTaken {
			save(t, filepath.Join(folder, "part-00000.parquet"), visits(0, 2))
			assert.ErrorContains(t, target.Commit(), "cannot become")
			assert.Len(t, load[visit](t, folder)[0], 2)
		} else {
			require.NoError(t, target.Commit())
			assert.Len(t, load[visit](t, folder)[0], 1)
		}
	}
}

func TestAPartitionCannotLeadOutOfTheTarget(t *testing.T) {
	source := t.TempDir()
	save(t, filepath.Join(source, "a"), visits(0, 1))
	inputs := inputsOf(t, local(t, source))
	inputs[0].Folder = "../elsewhere"
	target, err := rewrite.NewTarget(filepath.Join(t.TempDir(), "copy"), "", source)
	require.NoError(t, err)
	_, err = rewrite.Run(t.Context(), inputs, target, by(curve.Linear, 0, "id"))
	assert.ErrorContains(t, err, "outside the target")
}
