//go:build e2e

package hudi_test

import (
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/hudi/huditest"
	"github.com/thermocline/thermocline/internal/lab"
)

var sparkFolder = flag.String("hudi.spark", "", "compare with Spark and the hudi package, on tables in this folder; those that are absent are written, in minutes")

// sparkTables has the release of Hudi that writes each table.
var sparkTables = map[string]string{"mor_v6": "1.1.1", "mor_v8": "1.0.2", "mor_v9": "1.1.1", "cow_v9": "1.1.1"}

func sparkSteps(t *testing.T, name string) []string {
	if *sparkFolder == "" {
		t.Skip("needs -hudi.spark FOLDER")
	}
	out, err := filepath.Abs(*sparkFolder)
	require.NoError(t, err)
	if _, err := os.Stat(filepath.Join(out, name)); err != nil {
		source, err := filepath.Abs("testdata/Tables.java")
		require.NoError(t, err)
		output, err := lab.Spark(t, []string{"hudi-spark", "hudi-" + sparkTables[name]}, source, out, name).CombinedOutput()
		require.NoError(t, err, "%s", output)
	}
	return stepsIn(t, filepath.Join(out, name))
}

func TestEveryStepOfSparksTables(t *testing.T) {
	for name := range sparkTables {
		t.Run(name, func(t *testing.T) {
			for _, step := range sparkSteps(t, name) {
				t.Run(filepath.Base(step), func(t *testing.T) { checkStep(t, step) })
			}
		})
	}
}

func TestTheHudiPackageAgrees(t *testing.T) {
	var tables []string
	for name := range sparkTables {
		tables = append(tables, sparkSteps(t, name)...)
	}
	for _, name := range huditest.Fixtures {
		tables = append(tables, huditest.Fixture(t, name))
	}
	script, err := filepath.Abs("testdata/live_files.py")
	require.NoError(t, err)
	output, err := lab.Command(t, lab.Install(t, "hudi-python")+"/bin/python", append([]string{script}, tables...)...).Output()
	require.NoError(t, err)
	var theirs [][]string
	require.NoError(t, json.Unmarshal(output, &theirs))
	for i, table := range tables {
		if strings.HasSuffix(table, "mor_v6/06-update") { // unlike Spark, it misses the logs of a pending compaction
			assert.Subset(t, keysOf(snapshotAt(t, table)), theirs[i])
			continue
		}
		assert.ElementsMatch(t, theirs[i], keysOf(snapshotAt(t, table)), table)
	}
}
