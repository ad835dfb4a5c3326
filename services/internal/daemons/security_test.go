package daemons_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/await"
	"github.com/thermocline/thermocline/internal/store/storetest"
)

const secured = " --admin-token-file admin --read-token-file read --events-token-file events --admin-tls-cert tls.crt --admin-tls-key tls.key --admin-tls-ca tls.crt"

func (s *site) controlPlane() string {
	s.ingest()
	return "lineage tagger invalidator --always sales --cluster bi --catalog " + s.lake()
}

var loads = regexp.MustCompile(`_loads_total \d+`)

func (p *process) awaitLoad() {
	await.That(p.t, func(c *assert.CollectT) {
		assert.Regexp(c, `[1-9]`, loads.FindString(p.get(c, p.admin+"/metrics", "read").body))
	})
}

func TestDaemonsWorkTogetherWithTokensAndTLS(t *testing.T) {
	s := newSite(t)
	s.certify("tls", 1)
	control := s.serve(s.controlPlane() + secured + " --daemon-token-file daemon")
	assert.Equal(t, "counted\n", s.call(t, http.MethodPost, control.admin+"/v1/events", "events", event(2)).body)
	s.serve("cache --cluster bi --disk pages:16MiB --listen 127.0.0.1:0 --origin lake=" + s.lake() + secured + " --daemon-token-file daemon --invalidator " + control.admin).awaitLoad()
}

func TestOneProcessNeedsNoDaemonToken(t *testing.T) {
	s := newSite(t)
	s.certify("tls", 1)
	s.serve("cache --disk pages:16MiB --listen 127.0.0.1:0 --origin lake=" + s.lake() + " " + s.controlPlane() + secured).awaitLoad()
}

func TestANodeReportsTheNameThatItsCertificateBears(t *testing.T) {
	s := newSite(t)
	address := "sqlite:" + filepath.Join(s.dir, "named.db")
	node := s.serve("invalidator cache --disk pages:16MiB --listen 127.0.0.1:0 --advertise-s3 https://localhost:1 --origin lake=" + s.lake() +
		" --catalog " + s.lake() + " --store " + address)
	db := storetest.Open(t, address)
	await.That(t, func(c *assert.CollectT) {
		caches, err := db.Caches(t.Context())
		require.NoError(c, err)
		require.Len(c, caches, 1)
		assert.Equal(c, "https://localhost:1", caches[0].Endpoint)
	})
	assert.Contains(t, s.get(t, node.admin+"/metrics", "").body, "\nthermocline_cache_hot_set_age_seconds ")
}

func TestTheTokenGoesOnlyWhereAReportWithOneHasSaid(t *testing.T) {
	s, sent := newSite(t), make(chan string, 1)
	node := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		select {
		case sent <- r.Header.Get("Authorization"):
		default:
		}
		w.WriteHeader(http.StatusServiceUnavailable) // so the job stays
	}))
	defer node.Close()
	report := func(to *process, role string) {
		body := fmt.Sprintf(`{"node":"n","boot":"with %s","cluster":"bi","url":%q,"capacity_bytes":1000000}`, role, node.URL)
		require.Equal(t, http.StatusOK, s.call(t, http.MethodPost, to.admin+"/v1/nodes/report", role, body).StatusCode)
	}
	next := func(t require.TestingT) string {
		require.NotEmpty(t, sent)
		return <-sent
	}
	open := s.serve(s.controlPlane())
	report(open, "")
	await.That(t, func(c *assert.CollectT) { next(c) })
	open.signal(syscall.SIGTERM)
	require.NoError(t, open.wait())
	for len(sent) > 0 {
		<-sent
	}

	guarded, first := s.serve(s.controlPlane()+" --daemon-token-file daemon"), "no call"
	await.That(t, func(c *assert.CollectT) { first = next(c) })
	assert.Empty(t, first)
	report(guarded, "daemon")
	await.That(t, func(c *assert.CollectT) { assert.Equal(c, "Bearer "+tokenOf("daemon"), next(c)) })
}

func TestANodeWithoutKeysKeepsOutWebPages(t *testing.T) {
	s, address := newSite(t), freeAddress(t)
	s.serve("cache --disk pages:16MiB --listen " + address + " --origin lake=" + s.lake())
	status := func(method, host, site string) int {
		request, err := http.NewRequest(method, "http://"+address+"/lake/sales.db/orders/dt=1/part", nil)
		require.NoError(t, err)
		request.Host, request.Header["Sec-Fetch-Site"] = host, []string{site}
		return s.do(t, request).StatusCode
	}
	for range 3 { // a miss, then hits
		assert.Equal(t, http.StatusForbidden, status(http.MethodGet, "page.example:9100", ""))
		assert.Equal(t, http.StatusOK, status(http.MethodGet, "localhost:9100", ""))
	}
	assert.Equal(t, http.StatusForbidden, status(http.MethodPost, address, "cross-site"))
}

func TestNoErrorShowsASecret(t *testing.T) {
	s, closed := newSite(t), freeAddress(t)
	secret, node := tokenOf("x"), "serve cache --listen 127.0.0.1:0 --disk pages:16MiB --origin lake="+s.lake()
	s.certify("tls", 1)
	for name, text := range map[string]string{
		"words": "the " + secret, "anchor": "store: *" + secret, "name": secret + ": 1", "twice": secret + ": 1\n" + secret + ": 2", "tag": "!" + secret + " a",
		"url": "invalidator: http://me:" + secret + "@" + closed, "user": "invalidator: http://" + secret + "@" + closed,
		"origin": "origin: {lake: 's3://KEY:a/" + secret + "@lake'}", "keys": "- {id: a, secret: [" + secret + "]}",
	} {
		s.write(name, text)
	}
	for line, want := range map[string]string{
		"heat --store mysql://me:" + secret + "@" + closed + "/db":                        "connection refused",
		"heat --store=mysql://me:" + secret + "/x@" + closed + "/db":                      "special characters",
		"heat --store mysql://127.0.0.1:1/" + secret + "@" + closed + "/db":               "--store-password-file",
		"heat --store mysql://" + closed + "/db?password=" + secret:                       "--store-password-file",
		"heat --store mysql://me@" + closed + "/db --store-password-file admin":           "connection refused",
		"heat --store mysql://me@" + closed + "/db --store-password-file " + secret:       "cannot be read",
		"heat --store mysql://me:a@" + closed + "/db --store-password-file admin":         "has a password, and so has",
		"heat -store=mysql://me:" + secret + "@" + closed + "/db":                         "only --store takes",
		"heat --output mysql://me:" + secret + "@" + closed + "/db":                       "only --store takes",
		"serve mysql://me:" + secret + "@" + closed + "/db":                               "only --store takes",
		"tag plan --catalog thrift://me:" + secret + "@" + closed:                         "only --store takes",
		"serve lineage --admin-token=" + secret:                                           "unknown flag",
		"serve lineage --admin-token-file " + secret:                                      "cannot be read",
		"serve lineage --read-token-file words":                                           "line 1",
		"serve lineage --admin-token-file admin --daemon-token-file admin":                "is also admin token 1",
		"serve lineage --admin-tls-cert tls.crt --admin-tls-key " + secret:                "cannot be read",
		"serve lineage --admin-tls-cert tls.crt --admin-tls-key admin":                    "failed to find any PEM",
		"serve lineage --kafka-sasl plain --kafka-user a --kafka-password-file " + secret: "cannot be read",
		"heat --config admin":                  "line 1: cannot unmarshal",
		"heat --config anchor":                 "unknown anchor",
		"heat --config name":                   "name:1: the name is no setting",
		"heat --config twice":                  "line 2: mapping key",
		"heat --config tag":                    "NAME: VALUE",
		node + " --config url":                 "url:1: invalidator: it has a password",
		node + " --config user":                "no user",
		"serve cache --config origin":          "origin:1: origin: it has a password",
		node + " --keys-file keys":             "line 1",
		node + " --peer-secret-file " + secret: "cannot be read",
		node + " --admin-token-file admin --invalidator http://" + closed: "needs --daemon-token-file",
	} {
		output, err := s.command(line).CombinedOutput()
		assert.Error(t, err, line)
		assert.Contains(t, string(output), want, line)
		assert.NotContains(t, string(output), marker, line)
	}
}

// Every server that these processes depend on refuses them.
func TestNoLogOrPageShowsASecret(t *testing.T) {
	s := newSite(t)
	origin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusForbidden)
		_, _ = io.WriteString(w, "<Error><Code>AccessDenied</Code></Error>")
	}))
	defer origin.Close()
	s.env = append(s.env, "THERMOCLINE_KAFKA_PASSWORD="+tokenOf("kafka"))
	s.write("keys", keyFile("bi"))
	s.write("peers", tokenOf("peer"))
	address, closed := freeAddress(t), freeAddress(t)
	const tokens = " --log-level debug --admin-token-file admin --read-token-file read --daemon-token-file daemon"
	storeless := s.start(s.controlPlane() + tokens + " --store mysql://me:" + tokenOf("store") + "@" + closed + "/db")
	kafka := s.serve("lineage --kafka-topic t --kafka-sasl plain --kafka-user me --kafka " + closed + tokens)
	node := s.serve("cache --disk pages:16MiB --origin lake=s3://lake --keys-file keys --peer-secret-file peers --access-log - --listen " + address +
		" --peers " + address + "," + closed + " --s3-endpoint " + origin.URL + " --invalidator " + storeless.admin + tokens)
	assert.NotContains(t, s.readAs("bi", "http://"+address).body, marker)
	storeless.awaitLog("cannot open the store")
	kafka.awaitLog("connection refused")
	node.awaitLog("still starting")
	for _, p := range []*process{storeless, kafka, node} {
		for path := range strings.FieldsSeq("/ /ui/login /ui/nodes /readyz /metrics /v1/ring /v1/nodes /v1/doctor /debug/vars /debug/pprof/cmdline /debug/pprof/goroutine?debug=2") {
			assert.NotContains(t, s.get(t, p.admin+path, "admin").body, marker, path)
		}
		assert.NotContains(t, s.get(t, p.admin+"/metrics", "wrong").body, marker)
	}
}
