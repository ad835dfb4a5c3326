package lineage

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// now is after every event that the benchmarks use.
const now = "2027-01-01T00:00:00Z"

// program is the path of the built thermocline.
type program string

func build(b *testing.B) program {
	path := filepath.Join(b.TempDir(), "thermocline")
	command := exec.Command("go", "build", "-trimpath", "-o", path, "../../cmd/thermocline")
	command.Env = append(os.Environ(), "CGO_ENABLED=0")
	output, err := command.CombinedOutput()
	require.NoError(b, err, string(output))
	return program(path)
}

// timing is of one process, from its start to its exit.
type timing struct{ wall, cpu time.Duration }

func timed(b *testing.B, command *exec.Cmd) (timing, []byte) {
	var stderr bytes.Buffer
	command.Stderr = &stderr
	began := time.Now()
	output, err := command.Output()
	wall := time.Since(began)
	require.NoError(b, err, stderr.String())
	return timing{wall, command.ProcessState.UserTime() + command.ProcessState.SystemTime()}, output
}

// ingest wants every event to be new to the store.
func (p program) ingest(b *testing.B, store, file string, events int) timing {
	took, output := timed(b, exec.Command(string(p), "ingest", "--store", store, "--at", now, "--output", "json", file))
	var tallies []struct{ Counted, Ignored int }
	require.NoError(b, json.Unmarshal(output, &tallies))
	require.Equal(b, events, tallies[0].Counted+tallies[0].Ignored)
	require.Greater(b, tallies[0].Counted, tallies[0].Ignored)
	return took
}

func save(b *testing.B, data []byte) string {
	path := filepath.Join(b.TempDir(), "events.jsonl")
	require.NoError(b, os.WriteFile(path, data, 0o600))
	return path
}

// figures holds each unit's value in every round.
type figures map[string][]float64

func (f figures) add(unit string, value float64) { f[unit] = append(f[unit], value) }

// report gives the medians, in place of a time that would sum the contestants.
func (f figures) report(b *testing.B) {
	b.ReportMetric(0, "ns/op")
	for unit, values := range f {
		slices.Sort(values)
		b.ReportMetric(values[len(values)/2], unit)
	}
}
