package lineage_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/internal/store/storetest"
	"github.com/thermocline/thermocline/lineage"
)

func clock() time.Time { return time.Date(2026, 12, 26, 0, 0, 0, 0, time.UTC) }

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

	logged, err := db.Log(store.ReportedWrites).Events(t.Context(), 0, 100)
	require.NoError(t, err)
	var written []string
	for _, event := range logged {
		written = append(written, event.Changes[0].Partition.String())
	}
	assert.Equal(t, []string{"lake.sink/ds=1995-01-04", "lake.sink/ds=1995-01-05", "lake.copy1/ds=1995-01-07", "lake.sink/*", "lake.days"}, written)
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
}

// daemon is a running lineage, with its log.
type daemon struct {
	url     string
	metrics *prometheus.Registry
	stop    func()

	mu  sync.Mutex
	log strings.Builder
}

func (d *daemon) Write(p []byte) (int, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.log.Write(p)
}

func (d *daemon) logged() string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.log.String()
}

// count returns how many events had a result.
func (d *daemon) count(t require.TestingT, result string) int {
	families, err := d.metrics.Gather()
	require.NoError(t, err)
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			if family.GetName() == "thermocline_lineage_events_total" && metric.GetLabel()[0].GetValue() == result {
				return int(metric.GetCounter().GetValue())
			}
		}
	}
	return -1
}

func start(t *testing.T, config lineage.Config) *daemon {
	d, ready, done := &daemon{metrics: prometheus.NewRegistry()}, make(chan struct{}), make(chan error)
	config.Cluster, config.Now, config.Admin, config.Metrics = "bi", clock, http.NewServeMux(), d.metrics
	config.Log, config.Ready = slog.New(slog.NewTextHandler(d, nil)), func() { close(ready) }
	server := httptest.NewServer(config.Admin)
	ctx, cancel := context.WithCancel(context.Background())
	go func() { done <- lineage.Run(ctx, config) }()
	<-ready
	d.url, d.stop = server.URL, sync.OnceFunc(func() {
		cancel()
		require.NoError(t, <-done)
		server.Close()
	})
	t.Cleanup(d.stop)
	return d
}

func TestEventsOverHTTP(t *testing.T) {
	address := storetest.SQLite(t)
	db := storetest.Open(t, address)
	d := start(t, lineage.Config{Store: db})
	post := func(query, body string) string {
		response, err := http.Post(d.url+"/v1/events"+query, "application/json", strings.NewReader(body))
		require.NoError(t, err)
		defer func() { _ = response.Body.Close() }()
		answer, err := io.ReadAll(response.Body)
		require.NoError(t, err)
		return fmt.Sprint(response.StatusCode, " ", strings.TrimSpace(string(answer)))
	}
	assert.Equal(t, "200 counted", post("", ownEvent(1, "k=a")))
	assert.Equal(t, "200 duplicate", post("", ownEvent(1, "k=a")))
	assert.Equal(t, "200 counted", post("?cluster=adhoc", ownEvent(1, "k=a")))
	assert.Contains(t, post("", "{"), "400 not JSON")
	assert.Contains(t, post("?cluster=a,b", ownEvent(2, "k=a")), "400 cluster name")
	assert.Equal(t, map[string]int{"bi d.t/k=a": 1, "adhoc d.t/k=a": 1}, accesses(t, db))
	assert.Equal(t, 2, d.count(t, "rejected"))
	assert.Contains(t, d.logged(), "a request from 127.0.0.1")

	tally, _, err := ingest(t, db, strings.NewReader(ownEvent(1, "k=a")))
	require.NoError(t, err)
	assert.Equal(t, lineage.Tally{Duplicate: 1}, tally, "whichever way it arrives")

	require.NoError(t, db.Close())
	assert.Equal(t, "503 cannot store the event", post("", ownEvent(3, "k=a")))
}
