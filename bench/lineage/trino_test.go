package lineage

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/store/storetest"
)

const (
	copies = 60
	// jqFields are those that ingest uses.
	jqFields = `[.metadata.queryId, .metadata.queryState, .context.queryType, .statistics.completedSplits, .statistics.totalBytes, .endTime,
		[.ioMetadata.inputs[] | [.catalogName, .schema, .table, .columns, .physicalInputBytes, .connectorInfo]],
		(.ioMetadata.output | [.catalogName, .schema, .table, .connectorOutputMetadata])]`
)

// BenchmarkTrinoEvents runs ingest, into a new SQLite store, and jq in turn on the same file.
func BenchmarkTrinoEvents(b *testing.B) {
	if _, err := exec.LookPath("jq"); err != nil {
		b.Skip("jq is not installed")
	}
	text := capturedEvents(b)
	thermocline, file, events, megabytes := build(b), save(b, text), bytes.Count(text, []byte("\n")), float64(len(text))/1e6
	results := figures{}
	for b.Loop() {
		ours := thermocline.ingest(b, storetest.SQLite(b), file, events)
		peers, output := timed(b, exec.Command("jq", "-c", jqFields, file))
		require.Equal(b, events, bytes.Count(output, []byte("\n")))
		results.add("ingest-MB/s", megabytes/ours.wall.Seconds())
		results.add("jq-MB/s", megabytes/peers.wall.Seconds())
		results.add("times-jq", peers.wall.Seconds()/ours.wall.Seconds())
		results.add("times-jq-by-cpu", peers.cpu.Seconds()/ours.cpu.Seconds())
	}
	results.report(b)
}

// capturedEvents repeats real events, each copy with ids of its own.
func capturedEvents(b *testing.B) (text []byte) {
	packed, err := os.ReadFile("../../lineage/testdata/trino-434.jsonl.gz")
	require.NoError(b, err)
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	require.NoError(b, err)
	captured, err := io.ReadAll(reader)
	require.NoError(b, err)
	id := regexp.MustCompile(`"queryId": ?"`).Find(captured)
	for i := range copies {
		text = append(text, bytes.ReplaceAll(captured, id, fmt.Appendf(nil, "%s%d_", id, i))...)
	}
	return text
}
