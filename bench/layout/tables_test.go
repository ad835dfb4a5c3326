//go:build linux

package layout

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/thermocline/thermocline/bench/internal/child"
	"github.com/thermocline/thermocline/internal/lab"
)

var (
	dataFolder = flag.String("data", "", "keep the tables in this absolute folder, and their copies in the lab, for later runs")
	scale      = flag.Float64("scale", 1, "the scale factor of new tables; 1 is 6 million rows")
	fileCount  = flag.Int("files", 1000, "the files of each new table")
	rounds     = flag.Int("rounds", 3, "timed runs of each query on each layout")
)

const (
	unclustered = "unclustered"
	clusteredBy = "s_city,c_city,p_brand,lo_discount"
)

// asAdvised is the layout that is recommended for the 13 queries, on columns of its own.
const asAdvised = "advised"

var layouts = []string{unclustered, "linear", "zorder", "hilbert", asAdvised}

// tables is the flat table in each layout.
type tables struct {
	program, folder string
}

func newTables(b *testing.B) tables {
	t := tables{child.Program(b), *dataFolder}
	if t.folder == "" {
		t.folder = b.TempDir()
	}
	if _, err := os.Stat(t.path(unclustered)); err != nil {
		require.NoError(b, generate(t.path(".new"), *scale, *fileCount))
		require.NoError(b, os.Rename(t.path(".new"), t.path(unclustered)))
	}
	// A rewrite uses one core.
	var rewrites errgroup.Group
	for _, layout := range layouts {
		if _, err := os.Stat(t.path(layout)); err != nil {
			by, curve := clusteredBy, layout
			if layout == asAdvised {
				rows, _ := t.advise(b, unclustered, queries)
				by, curve = rows[0].By, rows[0].Layout
			}
			command := lab.Command(b, t.program, "layout", "rewrite", t.path(unclustered), t.path(layout), "--by", by, "--curve", curve)
			command.Stderr = os.Stderr
			rewrites.Go(command.Run)
		}
	}
	require.NoError(b, rewrites.Wait())
	return t
}

func (t tables) path(layout string) string { return filepath.Join(t.folder, layout) }

func (t tables) all(b *testing.B, layout string) []string {
	paths, err := filepath.Glob(filepath.Join(t.path(layout), "*.parquet"))
	require.NoError(b, err)
	return paths
}

// run decodes the program's output into the result.
func (t tables) run(b *testing.B, result any, args ...string) (*exec.Cmd, time.Duration) {
	var complaints bytes.Buffer
	command := lab.Command(b, t.program, append(args, "--output", "json")...)
	command.Stderr = &complaints
	start := time.Now()
	output, err := command.Output()
	took := time.Since(start)
	require.NoError(b, err, "%s", &complaints)
	require.NoError(b, json.Unmarshal(output, result))
	return command, took
}

type rewritten struct {
	Rows, Bytes, Spilled int64
	took                 time.Duration
	peakMiB              int64
}

func (t tables) rewrite(b *testing.B, target string, args ...string) rewritten {
	var partitions []rewritten
	command, took := t.run(b, &partitions, append([]string{"layout", "rewrite", t.path(unclustered), target}, args...)...)
	partitions[0].took, partitions[0].peakMiB = took, command.ProcessState.SysUsage().(*syscall.Rusage).Maxrss>>10
	return partitions[0]
}

// selection is the files that a query has to read.
type selection struct {
	names []string
	// took is that of a new process, which reads every footer.
	took time.Duration
}

func (t tables) choose(b *testing.B, layout string, q query) (s selection) {
	var files []struct{ Path string }
	_, s.took = t.run(b, &files, "files", t.path(layout), "--where", q.where)
	for _, file := range files {
		s.names = append(s.names, filepath.Base(file.Path))
	}
	return s
}

func ratio(of, to float64) string { return strconv.FormatFloat(of/to, 'f', 1, 64) }

func skip(b *testing.B, why string) {
	fmt.Printf("%s is skipped, because %s\n", b.Name(), why)
	b.SkipNow()
}
