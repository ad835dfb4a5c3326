//go:build e2e

package columns_test

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/columns"
	"github.com/thermocline/thermocline/internal/lab"
)

func TestPyarrowReadsTheColumnsFromTheirPagesAlone(t *testing.T) {
	python := filepath.Join(lab.Install(t, "python"), "bin", "python")
	script, err := filepath.Abs("testdata/orc.py")
	require.NoError(t, err)
	run := func(args ...string) {
		output, err := lab.Command(t, python, append([]string{script}, args...)...).CombinedOutput()
		require.NoError(t, err, "%s", output)
	}
	for _, test := range []struct{ shape, compression, column string }{{"nested", "zstd", "C1"}, {"acid", "snappy", "row.C1"}} {
		whole, sparse := filepath.Join(t.TempDir(), "000000_0"), filepath.Join(t.TempDir(), "000000_0")
		run("write", whole, test.shape, test.compression, "3")
		content, err := os.ReadFile(whole)
		require.NoError(t, err)
		runs, err := columns.Pages(bytes.NewReader(content), int64(len(content)), []string{"c1"})
		require.NoError(t, err)
		held, total := make([]byte, len(content)), 0
		for _, run := range runs {
			total += copy(held[run.Offset:], content[run.Offset:run.Offset+run.Length])
		}
		assert.Less(t, total, len(content)/2)
		require.NoError(t, os.WriteFile(sparse, held, 0o600))
		run("compare", whole, sparse, test.column)
	}
}
