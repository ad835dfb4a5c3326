//go:build linux

package pagecache

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// alluxio is a JVM that runs testdata/AlluxioDriver.java. It is idle between commands.
type alluxio struct {
	b        *testing.B
	commands io.Writer
	answers  *bufio.Reader
	stop     func() (log string)
}

// labFile finds a file among the lab's programs, or skips the benchmark.
func labFile(b *testing.B, pattern string) string {
	caches, err := os.UserCacheDir()
	require.NoError(b, err)
	pattern = filepath.Join(caches, "thermocline", "lab", pattern)
	found, err := filepath.Glob(pattern)
	require.NoError(b, err)
	if len(found) == 0 {
		skip(b, "the peer comes with the lab, and %s is missing: install it with `make lab`", pattern)
	}
	return found[0]
}

func startAlluxio(b *testing.B) *alluxio {
	const trino = "trino-*/opt/trino-server/"
	classPath := labFile(b, trino+"plugin/hive/alluxio-shaded-client-2.9.3.jar") + ":" + labFile(b, trino+"lib/slf4j-api-*.jar")
	java := exec.Command(labFile(b, "openjdk-*/bin/java"), "-Xms2g", "-Xmx2g", "-XX:+AlwaysPreTouch",
		"-cp", classPath, "testdata/AlluxioDriver.java", strconv.Itoa(threads))
	var log bytes.Buffer
	java.Stderr = &log
	commands, err := java.StdinPipe()
	require.NoError(b, err)
	answers, err := java.StdoutPipe()
	require.NoError(b, err)
	require.NoError(b, java.Start())
	stop := func() string {
		_, _ = java.Process.Kill(), java.Wait() // it may have ended already
		return log.String()
	}
	b.Cleanup(func() { stop() })
	return &alluxio{b: b, commands: commands, answers: bufio.NewReader(answers), stop: stop}
}

func (a *alluxio) ask(words ...any) (answer float64) {
	var line []string
	for _, word := range words {
		line = append(line, fmt.Sprint(word))
	}
	_, err := fmt.Fprintln(a.commands, strings.Join(line, "\t"))
	if err == nil {
		_, err = fmt.Fscanln(a.answers, &answer)
	}
	if err != nil {
		a.b.Fatalf("Alluxio's driver, asked %v: %v\n%s", words, err, a.stop())
	}
	return answer
}

// fill opens a cache of the lake's files in dir, and returns the seconds that storing them took.
// With asRead the peer makes the copies of a miss, and without it is given its pages ready.
func (a *alluxio) fill(dir string, l lake, asRead bool) float64 {
	a.ask("files", len(l), l[0].Size)
	a.ask("open", dir)
	return a.ask("fill", asRead)
}
