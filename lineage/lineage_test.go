package lineage_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/internal/store/storetest"
	"github.com/thermocline/thermocline/lineage"
)

func clock() time.Time { return time.Date(2026, 12, 27, 0, 0, 0, 0, time.UTC) }

func ownEvent(id any, partition string) string {
	return fmt.Sprintf(`{"id":"%v","time":"2026-12-25T10:00:00Z","reads":[{"database":"d","table":"t","partitions":[%q]}]}`, id, partition)
}

// accesses counts by "cluster database.table/partition".
func accesses(t require.TestingT, db *store.Store) map[string]int {
	counts := map[string]int{}
	require.NoError(t, db.Scans(context.Background(), "", time.Unix(0, 0), lake.Never, func(cluster string, _ time.Time, scan lake.Scan) {
		for _, name := range scan.Partitions {
			counts[cluster+" "+scan.Table.Partition(name).String()]++
		}
	}))
	return counts
}

func written(t *testing.T, db *store.Store) (partitions []string) {
	logged, err := db.Log(store.ReportedWrites).Events(t.Context(), 0, 100)
	require.NoError(t, err)
	for _, event := range logged {
		partitions = append(partitions, event.Changes[0].Partition.String())
	}
	return partitions
}

func ingest(t *testing.T, db *store.Store, file io.Reader) (tally lineage.Tally, rejections []string, err error) {
	tally, err = lineage.Ingest(t.Context(), lineage.Config{Store: db, Cluster: "bi", Now: clock}, "events", file,
		func(where string, why error) { rejections = append(rejections, where+": "+why.Error()) })
	return tally, rejections, err
}

func gunzip(t *testing.T, path string) string {
	file, err := os.ReadFile(path)
	require.NoError(t, err)
	reader, err := gzip.NewReader(bytes.NewReader(file))
	require.NoError(t, err)
	text, err := io.ReadAll(reader)
	require.NoError(t, err)
	return string(text)
}

// The table beside the events says, for each query and partition, whether Trino read it and listed it.
func TestEventsCapturedFromTrino(t *testing.T) {
	want, wholeScans := map[string]int{}, map[string]bool{}
	for line := range strings.Lines(gunzip(t, "testdata/trino-434-reads.tsv.gz")) {
		row := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
		id, table, partition, listed, name := row[0], lake.NewTable(row[1], row[2]), row[3], row[5] == "yes", row[6]
		if listed || partition == lake.Unpartitioned {
			want["bi "+table.Partition(partition).String()]++
		}
		if (!listed && partition != lake.Unpartitioned || name == "max_partition_subquery") && !wholeScans[id] {
			wholeScans[id] = true
			want["bi "+table.Partition(lake.UnknownPartitions).String()]++
		}
	}
	events, err := os.ReadFile("testdata/trino-434.jsonl.gz")
	require.NoError(t, err)
	db := storetest.New(t)
	for _, wantTally := range []lineage.Tally{{Counted: 31, Ignored: 4}, {Duplicate: 31, Ignored: 4}} {
		tally, _, err := ingest(t, db, bytes.NewReader(events))
		require.NoError(t, err)
		assert.Equal(t, wantTally, tally)
		assert.Equal(t, want, accesses(t, db))
	}

	assert.Equal(t, []string{"lake.sink/ds=1995-01-04", "lake.sink/ds=1995-01-05", "lake.copy1/ds=1995-01-07", "lake.sink/*", "lake.days"}, written(t, db))
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	clean := ownEvent(1, "k=café") + "\n" + ownEvent(2, "k=b") + "\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	require.NoError(t, err)
	for name, text := range map[string]string{
		"clean": clean, "CRLF": strings.ReplaceAll(clean, "\n", "\r\n"), "BOM": "\ufeff" + clean, "UTF-16": utf16,
		"blank lines": "\n \n" + strings.ReplaceAll(clean, "\n", "\n\t\n"), "no last newline": strings.TrimSpace(clean),
		"joined with cat": "\ufeff" + strings.Replace(clean, "\n", "\n\ufeff", 1), "upper-case keys": strings.ReplaceAll(clean, `"reads"`, `"READS"`),
	} {
		db := storetest.New(t)
		tally, _, err := ingest(t, db, strings.NewReader(text))
		require.NoError(t, err, name)
		assert.Equal(t, lineage.Tally{Counted: 2}, tally, name)
		assert.Equal(t, map[string]int{"bi d.t/k=café": 1, "bi d.t/k=b": 1}, accesses(t, db), name)
	}
}

func TestABadLineNeverStopsTheNext(t *testing.T) {
	db := storetest.New(t)
	tally, rejections, err := ingest(t, db, io.MultiReader(
		strings.NewReader("{oops\n\n"+strings.Replace(ownEvent(1, "k=a"), "2026", "2027", 1)+"\n"),
		bytes.NewReader(bytes.Repeat([]byte("x"), 70<<20)),
		strings.NewReader("\n"+ownEvent(2, "k=a")+"\n"+`{"id":"cut off`),
		iotest.ErrReader(errors.New("bad sector")),
	))
	require.EqualError(t, err, "events: line 6: bad sector")
	assert.Equal(t, lineage.Tally{Counted: 1, Rejected: 3}, tally)
	require.Len(t, rejections, 3)
	assert.Contains(t, rejections[0], "events, line 1: not JSON")
	assert.Equal(t, "events, line 3: the event's time, 2027-12-25T10:00:00Z, is in the future", rejections[1])
	assert.Equal(t, "events, line 4: the event is larger than 64 MiB", rejections[2])
	assert.Equal(t, map[string]int{"bi d.t/k=a": 1}, accesses(t, db))

	kept, err := db.RejectedEvents(t.Context())
	require.NoError(t, err)
	require.Len(t, kept, 3)
	for i, wantBody := range []string{"{oops", strings.Replace(ownEvent(1, "k=a"), "2026", "2027", 1), strings.Repeat("x", store.MaxRejectedBody)} {
		assert.Equal(t, rejections[i], kept[i].Source+": "+kept[i].Reason)
		body, _, _, err := db.RejectedBody(t.Context(), kept[i].ID)
		require.NoError(t, err)
		assert.True(t, wantBody == string(body), i)
	}
	assert.EqualValues(t, 70<<20, kept[2].Bytes)
}

func TestRejectedLinesAreReportedInOrder(t *testing.T) {
	var text strings.Builder
	var want []string
	for line := 1; line <= 3000; line++ {
		if line%7 == 0 {
			text.WriteString("[]\n")
			want = append(want, fmt.Sprintf("events, line %d: an event must be an object, not a JSON array", line))
		} else {
			text.WriteString(ownEvent(line, "k=a") + strings.Repeat(" ", line) + "\n")
		}
	}
	tally, rejections, err := ingest(t, storetest.New(t), strings.NewReader(text.String()))
	require.NoError(t, err)
	assert.Equal(t, lineage.Tally{Counted: 3000 - len(want), Rejected: len(want)}, tally)
	assert.Equal(t, want, rejections)
}

// Spark ran the statements that testdata/README.md lists.
func TestEventsCapturedFromSpark(t *testing.T) {
	events := strings.SplitAfter(gunzip(t, "testdata/spark-3.5.6.jsonl.gz"), "\n")
	for range 2 {
		db := storetest.New(t)
		for range 2 {
			tally, _, err := ingest(t, db, strings.NewReader(strings.Join(events, "")))
			require.NoError(t, err)
			assert.Zero(t, tally.Rejected)
			// CREATE TABLE AS is two runs, and each reads the orders.
			assert.Equal(t, map[string]int{"bi sales.orders/*": 3, "bi sales.totals/*": 1, "bi sales.notes/*": 1}, accesses(t, db))
			// Four tables are created and then filled. The copy is created, and dropped in two runs.
			assert.ElementsMatch(t, strings.Fields(strings.Repeat("sales.orders/* sales.shops/* sales.totals/* sales.notes/* ", 2)+
				strings.Repeat("sales.copy/* ", 3)), written(t, db))
		}
		slices.Reverse(events)
	}
}

func TestARunsWritesWaitForItsEnd(t *testing.T) {
	const run = `{"eventTime":"2026-12-25T10:00:00Z","run":{"runId":"r"},"eventType":`
	db := storetest.New(t)
	_, _, err := ingest(t, db, strings.NewReader(run+`"START","outputs":[{"namespace":"hive://m","name":"d.t"}]}`))
	require.NoError(t, err)
	assert.Empty(t, written(t, db))
	tally, _, err := ingest(t, db, strings.NewReader(strings.Repeat(run+`"FAIL"}`+"\n", 2)))
	require.NoError(t, err)
	assert.Equal(t, lineage.Tally{Counted: 1, Ignored: 1}, tally)
	assert.Equal(t, []string{"d.t/*"}, written(t, db))
}
