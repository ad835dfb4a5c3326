package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheAdvisedCommandMakesTheAdvisedLayout(t *testing.T) {
	type point struct {
		X int32 `parquet:"x"`
		Y int32 `parquet:"y"`
	}
	s := newSite(t)
	require.NoError(t, os.MkdirAll(filepath.Join(s.dir, "grid", "dt=1"), 0o700))
	for file := range int32(16) {
		var points []point
		for i := range int32(64) {
			points = append(points, point{i / 2, (i/2*7 + i%2*16 + file) % 32})
		}
		require.NoError(t, parquet.WriteFile(filepath.Join(s.dir, "grid", "dt=1", fmt.Sprint(file)), points))
	}
	run := func(status int, args ...string) (stdout, stderr string) {
		var out, log bytes.Buffer
		command := s.command(args...)
		command.Dir, command.Stdout, command.Stderr = s.dir, &out, &log
		_ = command.Run()
		require.Equal(t, status, command.ProcessState.ExitCode(), "%s", &log)
		return out.String(), log.String()
	}

	advice, notes := run(0, "layout", "advise", "grid", "--where", "x IN (9, 10)", "--where", "y = 20")
	assert.Contains(t, notes, "The sample has 1,024 rows")
	assert.Regexp(t, `TODAY +LINEAR +ZORDER +HILBERT .*\n16 +2 +4 +4 +x IN \(9, 10\)\n16 +16 +4 +4 +y = 20\n`, advice)
	assert.Contains(t, advice, "  hoodie.layout.optimize.strategy=z-order\n")
	command := regexp.MustCompile(`thermocline (layout rewrite .*)`).FindStringSubmatch(advice)[1]
	assert.Equal(t, "layout rewrite grid TARGET --by x,y --curve zorder", command)
	written, _ := run(0, append(strings.Fields(command), "--output", "json")...)
	assert.Contains(t, written, `{"partition":"dt=1","files":16,"rows":1024,`)
	advice, _ = run(0, "layout", "advise", "TARGET", "--where", "x IN (9, 10)", "--where", "y = 20", "--output", "csv")
	assert.Contains(t, advice, "\ntoday,,y = 20,4,16,0.25")
	assert.Regexp(t, `\ntoday,.*,true,`, advice)

	for _, refused := range []struct {
		status     int
		line, want string
	}{
		{1, command, "TARGET is not empty"},
		{1, "layout rewrite grid grid/copy --by x", "lies in the source"},
		{1, "layout rewrite absent copy --by x", "no such file"},
		{2, "layout rewrite grid gs://lake/copy --by x", `unknown scheme "gs"`},
		{2, "layout rewrite grid copy", "--by is needed"},
		{2, "layout rewrite grid copy --by x, ", "want names of columns"},
		{2, "layout rewrite grid copy --by x --memory 1MiB", "128 MiB or more"},
		{2, "layout advise grid", "--where is needed"},
		{2, "layout advise grid --where (x", "predicate 1"},
	} {
		_, complaint := run(refused.status, strings.Fields(refused.line)...)
		assert.Contains(t, complaint, refused.want)
	}
	assert.NoDirExists(t, filepath.Join(s.dir, "copy"))
}
