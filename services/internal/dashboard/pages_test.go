package dashboard_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/nodeapi"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/internal/store/storetest"
	"github.com/thermocline/thermocline/services/internal/operate"
)

func TestPagesOnSQLite(t *testing.T) { checkPages(t, storetest.SQLite(t)) }

func checkPages(t *testing.T, address string) {
	s := busySite(t, address)
	for path, wanted := range map[string][]string{
		"/": {
			"Hit ratio 45% of 20 GETs", "Bytes saved 8.0 MiB of 15 MiB served", "Partitions tagged 2 in 2 tables", "Nodes up 1 of 1",
			"1 disk full or failed /ssd2 on <i>node: <b>input/output error", "2 parked", "1.0 GiB of 4.0 GiB of disk, with no budget 25%",
			"Query events 60 min ago", "no invalidator has run Run thermocline serve invalidator",
		},
		"/?cluster=bi":     {"Hit ratio 90% of 10 GETs"},
		"/?period=1h":      {"No node has reported reads in the last hour"},
		"/?period=30d":     {"Hit ratio 45%"},
		"/?period=sundays": {"of the last 24 hours"},

		"/ui/tables":                                   {"sales.orders 3 82 76 161 1 tag sales.<script> 90 90 1 tag"},
		"/ui/tables?cluster=adhoc":                     {"Tagged sales.orders 2 2 Reads a day"},
		"/ui/tables?q=SCRIPT+sales":                    {"Tagged sales.<script> 90 90 1 tag Reads a day"},
		"/ui/tables?q=sales.unread/dt=1":               {"Open sales.unread/dt=1"},
		"/ui/table?database=SALES&table=orders":        {"dt=3 75 75 dt=2 1 1 dt=1 3 82 85 bi Reads"},
		"/ui/table?database=sales&table=orders&q=dt=2": {"Tagged for dt=2 1 1 Reads"},

		"/ui/partition?database=sales&table=orders&partition=dt=1": {"Tagged for bi ; expires in", "adhoc 2 2 bi 3 80 83", "Why, for adhoc", "next plan keep"},
		"/ui/partition?database=sales&table=orders&partition=dt=9": {"Not tagged", "is not in the catalog; the nearest are"},

		"/ui/plan":           {"bi · publish +1 −0 2 kept", "Reason + sales.orders/dt=3 bi"},
		"/ui/plan?show=all":  {markup.String()},
		"/ui/plan?q=nothing": {"No step matches"},
		"/ui/nodes":          {"<i>node 127.0.0.1:9100 up bi 1.0 GiB of 4.0 GiB /ssd1 healthy", "/ssd2 failed"},
		"/ui/jobs":           {"s3://lake/<u>a <b>access denied parked load <i>node 9"},
	} {
		page := s.get(path)
		assert.Equal(t, http.StatusOK, page.StatusCode, path)
		for _, text := range wanted {
			assert.Contains(t, page.text, text, path)
		}
	}

	assert.Contains(t, s.post("/ui/retry", url.Values{"cache": {"<i>node"}, "location": {"s3://lake/<u>a"}}).text, "s3://lake/<u>a waiting")
	assert.Contains(t, s.get("/ui/jobs?show=parked").text, "1 of 1 job")
	s.post("/ui/retry", nil)
	assert.Contains(t, s.get("/ui/jobs?show=failed").text, "No job matches")
}

func TestUsersTextStaysText(t *testing.T) {
	s := busySite(t, storetest.SQLite(t))
	form := naming(markup)
	form.Set("action", "pin")
	require.Contains(t, s.post("/ui/override", form).text, "Pinned.")
	for _, path := range append([]string{"/ui/tables?q=%22><script>&<script>=<b>", "/?cluster=<script>", "/?done=<script>"}, everyPage...) {
		page := s.get(path)
		assert.NotRegexp(t, `<script|<img src>|<[ibu]>(node|input|access)|<u>`, page.source, path)
		assert.NotRegexp(t, `(src|href|action)="(\w+:|//|#Zgotmpl)`, page.source, path)
		assert.Contains(t, page.Header.Get("Content-Security-Policy"), "default-src 'none'", path)
	}
}

func TestPinBanAndClear(t *testing.T) {
	s := busySite(t, storetest.SQLite(t))
	cold := orders.Partition("dt=2")
	submit := func(target lake.Partition, action, cluster, ttl string) shown {
		form := naming(target)
		form["action"], form["for"], form["ttl"] = []string{action}, []string{cluster}, []string{ttl}
		return s.post("/ui/override", form)
	}
	assert.Contains(t, submit(cold, "pin", "bi", "24h").text, "Tagged for bi ; expires in 24 h pinned by anonymous@127.0.0.1")
	assert.Contains(t, s.get("/ui/pins").text, "sales.orders/dt=2 pinned bi")
	assert.Contains(t, submit(cold, "clear", "bi", "").text, "Not tagged")
	assert.Contains(t, s.get("/ui/pins").text, "No pin or ban is in force")

	assert.Contains(t, submit(orders.Partition(lake.UnknownPartitions), "ban", "", "").text, "dt=1 3 82 85 banned")
	assert.Contains(t, s.get("/ui/plan").text, "Nothing would change", "the plan is made again after an edit")

	for _, bad := range []struct {
		page   shown
		status int
		text   string
	}{
		{submit(orders.Partition("dt=7"), "pin", "", ""), http.StatusNotFound, "the nearest are"},
		{submit(cold, "pin", "a,b", ""), http.StatusBadRequest, "a,b"},
		{submit(cold, "pin", "", "-1h"), http.StatusBadRequest, "ttl"},
		{submit(cold, "burn", "", ""), http.StatusBadRequest, "want pin or ban"},
		{submit(cold, "clear", "", ""), http.StatusConflict, "wider"},
		{submit(cold, "pin", strings.Repeat("x", 1<<17), ""), http.StatusBadRequest, "too large"},
		{s.get("/ui/partition?table=orders"), http.StatusBadRequest, "needs a database"},
		{s.get("/ui/jobs?page=7"), http.StatusBadRequest, "cursor"},
	} {
		assert.Equal(t, bad.status, bad.page.StatusCode, bad.text)
		assert.Contains(t, bad.page.text, bad.text)
	}
}

func TestSwitchesStandAboveEveryPage(t *testing.T) {
	s := newSite(t, storetest.SQLite(t))
	turn := func(next store.Switch) {
		s.update(func(tx *store.Tx) error { _, err := tx.PutSwitch(t.Context(), next); return err })
	}
	turn(store.Switch{Kind: store.Bypass, Cluster: "bi", Table: markup.Table, On: true, Who: "root", When: noon})
	turn(store.Switch{Kind: store.Pause, On: true})
	for _, path := range everyPage {
		assert.Regexp(t, "Bypass: sales.<script> in cluster bi is bypassed, by root .* Pause: every cluster is paused", s.get(path).text, path)
	}
	turn(store.Switch{Kind: store.Pause})
	assert.NotRegexp(t, "Bypass|Pause", s.get("/?cluster=etl").text)
}

func TestListsArePaged(t *testing.T) {
	s := newSite(t, storetest.SQLite(t))
	scan := lake.Scan{Table: orders}
	for i := range 120 {
		scan.Partitions = append(scan.Partitions, fmt.Sprintf("n=%03d", i))
	}
	s.update(func(tx *store.Tx) error {
		_, err := tx.Record(t.Context(), []lake.Query{{ID: "q", Cluster: "bi", Time: noon, Scans: []lake.Scan{scan}}})
		return err
	})
	for page, want := range map[string]string{"": "1–50 of 120 Next", "2": "51–100 of 120 ← Previous Next", "99999999999999": "101–120 of 120 ← Previous Pin", "-1": "1–50"} {
		assert.Contains(t, s.get("/ui/table?database=sales&table=orders&page="+page).text, want)
	}
	last := s.get("/ui/table?database=sales&table=orders&page=3")
	assert.Equal(t, 20, strings.Count(last.text, "n=0"))
	assert.Contains(t, last.text, "for n=019 1 1")
}

func TestEmptyPagesSayWhatToDo(t *testing.T) {
	s := newSite(t, storetest.SQLite(t))
	for path, want := range map[string]string{
		"/": "Run thermocline serve lineage", "/ui/tables": "thermocline ingest FILE", "/ui/plan": "give the tagger a --budget",
		"/ui/pins": "thermocline tag pin", "/ui/nodes": "Start thermocline serve cache", "/ui/jobs": "Jobs appear when",
	} {
		assert.Contains(t, s.get(path).text, want)
	}
}

func TestWithoutACatalogOrAStore(t *testing.T) {
	s := serve(t, operate.Backends{Store: storetest.New(t)})
	assert.Contains(t, s.get("/ui/plan").text, "runs the tagger or the invalidator")
	assert.Contains(t, s.get("/ui/partition?"+naming(markup).Encode()).source, `<fieldset class="row" disabled>`)
	require.NoError(t, s.Store.Close())
	assert.Equal(t, http.StatusServiceUnavailable, s.get("/").StatusCode)

	assert.Contains(t, serve(t, operate.Backends{}).get("/").text, "on the dashboard of the tagger")
}

// loneNode has the metrics of a node that has answered three GETs from its cache, and one from the origin.
func loneNode(t *testing.T) (*site, *prometheus.CounterVec) {
	s := serve(t, operate.Backends{Self: ring(t, nodeapi.Status{
		Member: nodeapi.Member{Node: "alone"}, State: nodeapi.Up, Disks: []nodeapi.Disk{{Path: "/ssd1", State: nodeapi.Healthy}},
	})})
	with := promauto.With(s.Metrics)
	for name, value := range map[string]float64{"capacity_bytes": 400, "used_bytes": 100, "served_bytes_total": 4096, "fetched_bytes_total": 1024} {
		with.NewGauge(prometheus.GaugeOpts{Name: "thermocline_cache_" + name}).Set(value)
	}
	gets := with.NewCounterVec(prometheus.CounterOpts{Name: "thermocline_cache_gets_total"}, []string{"result"})
	gets.WithLabelValues("hit").Add(3)
	gets.WithLabelValues("miss").Inc()
	return s, gets
}

func TestALoneNodeShowsItsOwnPart(t *testing.T) {
	s, gets := loneNode(t)
	page := s.get("/")
	assert.Contains(t, page.text, "Hit ratio 75% of 4 GETs Bytes saved 3.0 KiB of 4.0 KiB served Disk used 25%")
	assert.Contains(t, page.text, "/ssd1 healthy")
	assert.Contains(t, page.text, noon.Format("Mon 2 Jan 15:04")+" UTC 75% of 4 GETs")
	assert.Contains(t, page.text, noon.Add(-time.Minute).Format("15:04")+" UTC – of 0 GETs")
	gets.WithLabelValues("bypass").Add(2)
	assert.Contains(t, s.get("/?period=24h").text, "Hit ratio 50% of 6 GETs")
	assert.Equal(t, http.StatusNotFound, s.get("/ui/plan").StatusCode)
	assert.NotContains(t, page.text, "A bypass is on")
	promauto.With(s.Server.Metrics).NewGauge(prometheus.GaugeOpts{Name: "thermocline_bypassed"}).Set(1)
	assert.Contains(t, s.get("/").text, "A bypass is on")
}
