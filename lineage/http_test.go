package lineage_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/store/storetest"
	"github.com/thermocline/thermocline/lineage"
)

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

// post returns the status and the answer.
func (d *daemon) post(t *testing.T, query, encoding string, body io.Reader) string {
	request, err := http.NewRequest(http.MethodPost, d.url+"/v1/events"+query, body)
	require.NoError(t, err)
	request.Header.Set("Content-Encoding", encoding)
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer func() { _ = response.Body.Close() }()
	answer, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return fmt.Sprint(response.StatusCode, " ", strings.TrimSpace(string(answer)))
}

func TestEventsOverHTTP(t *testing.T) {
	db := storetest.New(t)
	d := start(t, lineage.Config{Store: db})
	post := func(query, body string) string { return d.post(t, query, "", strings.NewReader(body)) }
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

// OpenLineage's client sends gzip in chunks, with no length.
func TestGzippedBodies(t *testing.T) {
	db := storetest.New(t)
	d := start(t, lineage.Config{Store: db})
	packed := func(text string) *bytes.Buffer {
		var buffer bytes.Buffer
		writer, _ := gzip.NewWriterLevel(&buffer, gzip.BestSpeed)
		_, err := io.WriteString(writer, text)
		require.NoError(t, err)
		require.NoError(t, writer.Close())
		return &buffer
	}
	assert.Equal(t, "200 counted", d.post(t, "", "gzip", io.MultiReader(packed(ownEvent(1, "k=a")))))
	assert.Contains(t, d.post(t, "", "gzip", io.LimitReader(packed(ownEvent(2, "k=a")), 40)), "400 the gzipped body is damaged")
	assert.Contains(t, d.post(t, "", "br", strings.NewReader("?")), "415 ")
	// Members of a gzip file add up, here to 4 GiB.
	bomb := bytes.Repeat(packed(strings.Repeat("SECRET  ", 1<<17)).Bytes(), 4096)
	assert.Equal(t, "413 the event is larger than 64 MiB", d.post(t, "", "gzip", bytes.NewReader(bomb)))
	assert.Equal(t, map[string]int{"bi d.t/k=a": 1}, accesses(t, db))
	kept, err := db.RejectedEvents(t.Context())
	require.NoError(t, err)
	assert.Len(t, kept, 2)
	assert.NotContains(t, d.logged(), "SECRET")
}
