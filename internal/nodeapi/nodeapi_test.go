package nodeapi_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/nodeapi"
)

// recorder is both ends. It passes on what it was called with.
type recorder struct {
	calls chan any
	err   error
}

var hotSet = nodeapi.HotSet{Version: "7", Locations: []nodeapi.HotLocation{{Location: "s3://lake/t/k=a%2Fb <&>"}}}

func (r recorder) Report(_ context.Context, report nodeapi.Report) (nodeapi.HotSet, error) {
	r.calls <- report
	return hotSet, r.err
}

func (r recorder) Count(_ context.Context, traffic nodeapi.Traffic) error {
	r.calls <- traffic
	return r.err
}

func (r recorder) Load(_ context.Context, location lake.Location) (nodeapi.Loaded, error) {
	r.calls <- "load " + string(location)
	return nodeapi.Loaded{Files: 2, Bytes: 1 << 40}, r.err
}

func (r recorder) Evict(_ context.Context, location lake.Location) error {
	r.calls <- "evict " + string(location)
	return r.err
}

func serve(t *testing.T, err error) (nodeapi.Client, chan any) {
	mux, both := http.NewServeMux(), recorder{calls: make(chan any, 8), err: err}
	nodeapi.HandleController(mux, both)
	nodeapi.HandleNode(mux, both)
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return nodeapi.Client{URL: server.URL + "/"}, both.calls
}

func TestCallsArriveWhole(t *testing.T) {
	client, calls := serve(t, nil)

	report := nodeapi.Report{
		Node: "n", Boot: "b", Cluster: "bi", URL: "http://127.0.0.1:1", AdmitsAll: true,
		CapacityBytes: 1 << 42, UsedBytes: 3, HotSetVersion: "6",
	}
	reply, err := client.Report(t.Context(), report)
	require.NoError(t, err)
	assert.Equal(t, hotSet, reply)
	assert.Equal(t, report, <-calls)

	loaded, err := client.Load(t.Context(), "s3a://lake/t/k=a%2Fb/")
	require.NoError(t, err)
	assert.Equal(t, nodeapi.Loaded{Files: 2, Bytes: 1 << 40}, loaded)
	assert.Equal(t, "load s3://lake/t/k=a%2Fb", <-calls)

	require.NoError(t, client.Evict(t.Context(), "file:/warehouse/t"))
	assert.Equal(t, "evict file:///warehouse/t", <-calls)
}

type refresher struct{ recorder }

func (r refresher) Refresh(_ context.Context, location lake.Location) error {
	r.calls <- "refresh " + string(location)
	return r.err
}

func TestANodeThatCannotRefreshEvicts(t *testing.T) {
	calls := make(chan any, 1)
	for want, node := range map[string]nodeapi.Node{"evict": recorder{calls: calls}, "refresh": refresher{recorder{calls: calls}}} {
		mux := http.NewServeMux()
		nodeapi.HandleNode(mux, node)
		server := httptest.NewServer(mux)
		t.Cleanup(server.Close)
		require.NoError(t, nodeapi.Client{URL: server.URL}.Refresh(t.Context(), "s3a://lake/t/"))
		assert.Equal(t, want+" s3://lake/t", <-calls)
	}
}

func TestTrafficThatFitsArrives(t *testing.T) {
	client, calls := serve(t, nil)
	folders := make([]nodeapi.FolderTraffic, 5000)
	for i := range folders {
		folders[i] = nodeapi.FolderTraffic{Location: lake.Location(strings.Repeat("<", 100)), Listings: 1 << 62, Bytes: 1 << 62}
	}
	traffic := nodeapi.Traffic{Boot: "b", Sequence: 1, Cluster: "bi", Folders: folders}
	require.Error(t, client.Count(t.Context(), traffic))

	traffic.Folders = folders[:nodeapi.Fitting(folders)]
	require.NoError(t, client.Count(t.Context(), traffic))
	assert.Equal(t, traffic, <-calls)
	assert.Greater(t, len(traffic.Folders), 1000)
}

func TestFailuresNameTheirCause(t *testing.T) {
	client, _ := serve(t, errors.New("the disk is gone"))
	assert.ErrorContains(t, client.Evict(t.Context(), "s3://lake/t"), "503 Service Unavailable: the disk is gone")

	client, _ = serve(t, nodeapi.Invalid(errors.New("no cluster")))
	_, err := client.Report(t.Context(), nodeapi.Report{})
	assert.ErrorContains(t, err, "400 Bad Request: invalid request: no cluster")
}

func TestBadRequestsReachNobody(t *testing.T) {
	client, calls := serve(t, nil)
	const valid = `{"location":"s3://lake/t"}`
	for name, test := range map[string]struct {
		method, body, site string
		status             int
	}{
		"not JSON":        {http.MethodPost, "{", "", http.StatusBadRequest},
		"no location":     {http.MethodPost, "{}", "", http.StatusBadRequest},
		"no scheme":       {http.MethodPost, `{"location":"/t"}`, "", http.StatusBadRequest},
		"too large":       {http.MethodPost, `{"location":"s3://` + strings.Repeat("a", 70<<10) + `"}`, "", http.StatusBadRequest},
		"GET":             {http.MethodGet, valid, "", http.StatusMethodNotAllowed},
		"from a web page": {http.MethodPost, valid, "cross-site", http.StatusForbidden},
	} {
		for _, path := range []string{"v1/cache/load", "v1/cache/evict", "v1/cache/refresh"} {
			request, err := http.NewRequestWithContext(t.Context(), test.method, client.URL+path, strings.NewReader(test.body))
			require.NoError(t, err)
			request.Header.Set("Sec-Fetch-Site", test.site)
			response, err := http.DefaultClient.Do(request)
			require.NoError(t, err)
			require.NoError(t, response.Body.Close())
			assert.Equal(t, test.status, response.StatusCode, name)
		}
	}
	assert.Empty(t, calls)
}
