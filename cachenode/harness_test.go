package cachenode_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/thermocline/thermocline/cachenode"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/nodeapi"
	"github.com/thermocline/thermocline/internal/origin"
	"github.com/thermocline/thermocline/internal/origin/origintest"
	"github.com/thermocline/thermocline/localcache"
)

const (
	page = 1 << 20
	// patience only ends a test that would otherwise hang.
	patience = time.Minute
)

var errInjected = errors.New("injected fault")

func TestMain(m *testing.M) {
	if settings := os.Getenv(childVariable); settings != "" {
		runChild(settings)
	}
	// The SDK offers no way to close its idle connections.
	goleak.VerifyTestMain(m,
		goleak.IgnoreAnyFunction("net/http.(*persistConn).readLoop"),
		goleak.IgnoreAnyFunction("net/http.(*persistConn).writeLoop"))
}

func randomBytes(seed byte, size int) []byte {
	content := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(content)
	return content
}

// spy counts the calls to an origin, and lets a test get between them.
type spy struct {
	origintest.Storage
	stats, reads, lists, bytesRead atomic.Int64
	down                           atomic.Bool
	// beforeRead, if set, can hold up or fail a read.
	beforeRead atomic.Pointer[func(offset int64) error]
}

func newSpy(t *testing.T) *spy { return &spy{Storage: origintest.Folder(t)} }

// onRead runs before each read, until it is replaced.
func (s *spy) onRead(hook func(offset int64) error) { s.beforeRead.Store(&hook) }

func (s *spy) Stat(ctx context.Context, key string) (origin.Object, error) {
	if s.stats.Add(1); s.down.Load() {
		return origin.Object{}, errInjected
	}
	return s.Storage.Stat(ctx, key)
}

func (s *spy) List(ctx context.Context, query origin.Query) (origin.Page, error) {
	if s.lists.Add(1); s.down.Load() {
		return origin.Page{}, errInjected
	}
	return s.Storage.List(ctx, query)
}

func (s *spy) Read(ctx context.Context, object origin.Object, offset, length int64) (io.ReadCloser, error) {
	if s.reads.Add(1); s.down.Load() {
		return nil, errInjected
	}
	if hook := s.beforeRead.Load(); hook != nil {
		if err := (*hook)(offset); err != nil {
			return nil, err
		}
	}
	body, err := s.Storage.Read(ctx, object, offset, length)
	return countedBody{body, &s.bytesRead}, err
}

type countedBody struct {
	io.ReadCloser
	count *atomic.Int64
}

func (b countedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.count.Add(int64(n))
	return n, err
}

// controller stands in for the invalidator.
type controller struct {
	mu      sync.Mutex
	hot     nodeapi.HotSet
	down    bool
	reports []nodeapi.Report
}

func newController(locations ...lake.Location) *controller {
	c := &controller{}
	c.tag(locations...)
	return c
}

func (c *controller) tag(locations ...lake.Location) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.hot = nodeapi.HotSet{Version: fmt.Sprint(locations)}
	for _, location := range locations {
		c.hot.Locations = append(c.hot.Locations, nodeapi.HotLocation{Location: location})
	}
}

func (c *controller) setDown(down bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.down = down
}

func (c *controller) lastReport() nodeapi.Report {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.reports[len(c.reports)-1]
}

func (c *controller) Report(_ context.Context, report nodeapi.Report) (nodeapi.HotSet, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.reports = append(c.reports, report)
	switch {
	case c.down:
		return nodeapi.HotSet{}, errInjected
	case report.HotSetVersion == c.hot.Version:
		return nodeapi.HotSet{Version: c.hot.Version}, nil
	}
	return c.hot, nil
}

// admitAll is a node for the bucket "lake" whose versions never expire during a test.
func admitAll(t *testing.T, o origin.Origin) cachenode.Config {
	return cachenode.Config{
		Disks:    []localcache.Disk{{Path: t.TempDir(), Capacity: 128 * page}},
		Origins:  map[string]origin.Origin{"lake": o},
		AdmitAll: true,
		MaxAge:   time.Hour,
	}
}

func admitTagged(t *testing.T, o origin.Origin, c *controller) cachenode.Config {
	config := admitAll(t, o)
	config.AdmitAll, config.Controller, config.Cluster, config.Name = false, c, "bi", "node-1"
	return config
}

// inEachMode runs a test on a node that stores the origin's files, and on one that streams them past.
func inEachMode(t *testing.T, test func(t *testing.T, s *spy, n *node)) {
	t.Run("cached", func(t *testing.T) {
		s := newSpy(t)
		test(t, s, start(t, admitAll(t, s)))
	})
	t.Run("bypassed", func(t *testing.T) {
		s := newSpy(t)
		test(t, s, start(t, admitTagged(t, s, newController())))
	})
}

type node struct {
	t       *testing.T
	url     string
	admin   nodeapi.Client
	client  *http.Client
	metrics *prometheus.Registry
	stop    func()
}

func listen(t *testing.T) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	return listener
}

func start(t *testing.T, config cachenode.Config) *node {
	n := &node{t: t, metrics: prometheus.NewRegistry(), client: &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}}
	if config.Admin, config.Metrics = http.NewServeMux(), n.metrics; config.Listener == nil {
		config.Listener = listen(t)
	}
	admin := httptest.NewServer(config.Admin)
	t.Cleanup(admin.Close)
	config.AdminURL, n.admin.URL, n.url = admin.URL, admin.URL, "http://"+config.Listener.Addr().String()

	ready, ended := make(chan struct{}), make(chan error, 1)
	config.Ready = func() { close(ready) }
	ctx, cancel := context.WithCancel(t.Context())
	go func() { ended <- cachenode.Run(ctx, config) }()
	select {
	case <-ready:
	case err := <-ended:
		t.Fatal("the node did not start:", err)
	}
	n.stop = sync.OnceFunc(func() {
		cancel()
		assert.NoError(t, <-ended)
	})
	t.Cleanup(n.stop)
	return n
}

// reply is a whole response. Its err is set if the connection broke.
type reply struct {
	status int
	header http.Header
	body   []byte
	err    error
}

func (r reply) cache() string { return r.header.Get("X-Cache") }

func newRequest(t *testing.T, method, address string, headers ...string) *http.Request {
	request, err := http.NewRequestWithContext(t.Context(), method, address, nil)
	require.NoError(t, err)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	return request
}

func (n *node) send(request *http.Request) reply {
	response, err := n.client.Do(request)
	if err != nil {
		return reply{err: err}
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	return reply{status: response.StatusCode, header: response.Header, body: body, err: err}
}

func (n *node) do(method, target string, headers ...string) reply {
	return n.send(newRequest(n.t, method, n.url+target, headers...))
}

func (n *node) get(key string, headers ...string) reply {
	return n.do(http.MethodGet, "/lake/"+url.PathEscape(key), headers...)
}

func (n *node) list(prefix string) string {
	r := n.do(http.MethodGet, "/lake?list-type=2&prefix="+url.QueryEscape(prefix))
	require.Equal(n.t, http.StatusOK, r.status)
	return string(r.body)
}

// expect reads a whole file, as engines do, and checks its bytes and where they came from.
func (n *node) expect(key string, content []byte, cache string) {
	n.t.Helper()
	r := n.get(key, "Range", "bytes=0-")
	requireBytes(n.t, content, r)
	assert.Equal(n.t, cache, r.cache(), key)
}

func requireBytes(t *testing.T, want []byte, r reply) {
	t.Helper()
	require.NoError(t, r.err)
	require.Less(t, r.status, 300, "%.300s", r.body)
	require.True(t, string(want) == string(r.body), "got %d bytes that differ from the %d wanted", len(r.body), len(want))
}

// metric returns a sample by its name after "thermocline_cache_", followed by "/VALUE" for a label.
func (n *node) metric(name string) int {
	families, err := n.metrics.Gather()
	require.NoError(n.t, err)
	for _, family := range families {
		for _, sample := range family.GetMetric() {
			id := family.GetName()
			for _, label := range sample.GetLabel() {
				id += "/" + label.GetValue()
			}
			if id == "thermocline_cache_"+name {
				return int(sample.GetCounter().GetValue() + sample.GetGauge().GetValue())
			}
		}
	}
	require.Fail(n.t, "no such metric", name)
	return 0
}

func eventually(t *testing.T, condition func() bool) {
	t.Helper()
	require.Eventually(t, condition, patience, 5*time.Millisecond)
}
