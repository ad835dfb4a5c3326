package dashboard_test

import (
	"encoding/json"
	"fmt"
	"html"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/live"
	"github.com/thermocline/thermocline/internal/metastore"
	"github.com/thermocline/thermocline/internal/nodeapi"
	"github.com/thermocline/thermocline/internal/policy"
	"github.com/thermocline/thermocline/internal/retry"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/internal/store/storetest"
	"github.com/thermocline/thermocline/services/internal/admin"
	"github.com/thermocline/thermocline/services/internal/dashboard"
	"github.com/thermocline/thermocline/services/internal/operate"
	"github.com/thermocline/thermocline/tagger"
)

const day = 24 * time.Hour

var (
	noon   = time.Date(2026, 12, 1, 12, 0, 0, 0, time.UTC)
	orders = lake.NewTable("sales", "orders")
	// Every text that users choose is markup here.
	markup = lake.NewTable("sales", "<script>").Partition("city=<img src>&amp;")
)

// site is a dashboard behind the admin address's guard.
type site struct {
	*testing.T
	*admin.Server
	operate.Backends
	url, warehouse string
}

func serve(t *testing.T, backends operate.Backends) *site {
	backends.Now = func() time.Time { return noon }
	s := &site{T: t, Server: admin.New(), Backends: backends}
	s.Tokens = new(live.Value[admin.Tokens])
	dashboard.Mount(s.Mux, backends, s.Metrics)
	server := httptest.NewServer(http.HandlerFunc(s.serveComplete))
	t.Cleanup(server.Close)
	s.url = server.URL
	return s
}

// serveComplete asks again for as long as a page says that it is waiting, so that no page reloads under a test.
func (s *site) serveComplete(w http.ResponseWriter, r *http.Request) {
	reply := httptest.NewRecorder()
	for s.ServeHTTP(reply, r); reply.Header().Get("Refresh") == "2" && retry.Sleep(r.Context(), 20*time.Millisecond); s.ServeHTTP(reply, r) {
		reply = httptest.NewRecorder()
	}
	reply.Header().Del("Refresh")
	maps.Copy(w.Header(), reply.Header())
	w.WriteHeader(reply.Code)
	_, _ = reply.Body.WriteTo(w)
}

func newSite(t *testing.T, address string) *site {
	db, warehouse := storetest.Open(t, address), t.TempDir()
	catalog, err := metastore.Open("file://"+warehouse, db, metastore.Options{})
	require.NoError(t, err)
	s := serve(t, operate.Backends{Store: db, Catalog: catalog})
	s.warehouse = warehouse
	return s
}

// busySite has tags, a plan that differs from them, traffic, a node with a failed disk, and two parked jobs.
func busySite(t *testing.T, address string) *site {
	s := newSite(t, address)
	s.read("bi", orders.Partition("dt=1"), 80, day)
	s.read("bi", orders.Partition("dt=1"), 3, 13*day)
	s.read("adhoc", orders.Partition("dt=1"), 2, day)
	s.read("bi", orders.Partition("dt=2"), 1, time.Hour)
	s.read("bi", markup, 90, 2*day)
	plans := tagger.Config{Store: s.Store, Catalog: s.Catalog, Now: s.Now, Log: slog.New(slog.DiscardHandler), Options: &policy.Options{}}
	_, err := plans.Planner().Apply(t.Context())
	require.NoError(t, err)
	s.read("bi", orders.Partition("dt=3"), 75, time.Hour)

	node := ring(t, nodeapi.Status{
		Member: nodeapi.Member{Node: "<i>node", Address: "127.0.0.1:9100"}, State: nodeapi.Up, CapacityBytes: 4 << 30, UsedBytes: 1 << 30,
		Disks: []nodeapi.Disk{{Path: "/ssd1", State: nodeapi.Healthy}, {Path: "/ssd2", State: "failed", Fault: "<b>input/output error"}},
	})
	s.update(func(tx *store.Tx) error {
		require.NoError(t, tx.PutCache(t.Context(), store.Cache{Name: "<i>node", Cluster: "bi", URL: node, CapacityBytes: 4 << 30, UsedBytes: 1 << 30, Seen: noon}))
		require.NoError(t, tx.PutJobs(t.Context(), "<i>node", []store.Job{{Location: "s3://lake/<u>a", Load: true}, {Location: "s3://lake/b", Load: true}}))
		jobs, err := tx.Jobs(t.Context(), store.JobFilter{}, 2)
		require.NoError(t, err)
		for _, job := range jobs {
			job.Parked, job.Attempts, job.LastError = true, 9, "<b>access denied"
			require.NoError(t, tx.RescheduleJob(t.Context(), job))
		}
		return tx.AddTraffic(t.Context(), noon.Add(-2*time.Hour), []store.TrafficReport{
			{Sender: "a", Sequence: 1, Cluster: "bi", Totals: store.Totals{Hits: 9, Misses: 1, ServedBytes: 10 << 20, FetchedBytes: 2 << 20}},
			{Sender: "b", Sequence: 1, Cluster: "adhoc", Totals: store.Totals{Bypasses: 10, ServedBytes: 5 << 20, FetchedBytes: 5 << 20}},
		})
	})
	return s
}

// ring returns the admin URL of a node that answers for those.
func ring(t *testing.T, statuses ...nodeapi.Status) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _ = json.NewEncoder(w).Encode(statuses) }))
	t.Cleanup(server.Close)
	return server.URL
}

func (s *site) update(change func(*store.Tx) error) { storetest.Update(s.T, s.Store, change) }

// read also makes the partition.
func (s *site) read(cluster string, partition lake.Partition, times int, ago time.Duration) {
	folder := filepath.Join(s.warehouse, partition.Table.Database+".db", partition.Table.Name, partition.Name)
	require.NoError(s, os.MkdirAll(folder, 0o750))
	require.NoError(s, os.WriteFile(filepath.Join(folder, "data"), []byte("rows"), 0o600))
	queries := make([]lake.Query, times)
	for i := range queries {
		queries[i] = lake.Query{
			ID: fmt.Sprint(partition, ago, i), Cluster: cluster, Time: noon.Add(-ago),
			Scans: []lake.Scan{{Table: partition.Table, Partitions: []string{partition.Name}, Bytes: 4}},
		}
	}
	s.update(func(tx *store.Tx) error { _, err := tx.Record(s.Context(), queries); return err })
}

// shown is a page as a person reads it.
type shown struct {
	*http.Response
	source, text string
}

func (s *site) show(response *http.Response, err error) shown {
	s.Helper()
	require.NoError(s, err)
	defer func() { _ = response.Body.Close() }()
	source, err := io.ReadAll(response.Body)
	require.NoError(s, err)
	text := html.UnescapeString(regexp.MustCompile(`<[^>]*>`).ReplaceAllString(string(source), " "))
	return shown{response, string(source), strings.Join(strings.Fields(text), " ")}
}

func (s *site) get(path string) shown {
	s.Helper()
	return s.show(http.Get(s.url + path)) //nolint:bodyclose // show does
}

func (s *site) post(path string, form url.Values) shown {
	s.Helper()
	return s.show(http.PostForm(s.url+path, form)) //nolint:bodyclose // show does
}

func naming(partition lake.Partition) url.Values {
	return url.Values{"database": {partition.Table.Database}, "table": {partition.Table.Name}, "partition": {partition.Name}}
}

// everyPage has each page of a busySite.
var everyPage = []string{
	"/", "/ui/tables", "/ui/table?" + naming(markup).Encode(), "/ui/partition?" + naming(markup).Encode(),
	"/ui/plan?show=all", "/ui/pins", "/ui/nodes", "/ui/jobs",
}
