package api_test

import (
	"context"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/services/internal/api"
	"github.com/thermocline/thermocline/services/internal/commands"
)

const adminToken, readToken = "admin-hunter2hunter2", "read-hunter2hunter2"

// process is the real program, running every daemon that has routes.
type process struct {
	t        *testing.T
	url, dir string
}

func serve(t *testing.T, dir string, args ...string) process {
	for name, content := range map[string]string{
		"admin": adminToken, "read": readToken, "daemon": "daemon-hunter2hunter2", "warehouse/sales.db/orders/dt=1/a": "rows",
	} {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	address := freeAddress(t)
	ctx, stop := context.WithCancel(context.Background())
	ended := make(chan int)
	go func() {
		ended <- commands.Execute(ctx, append([]string{
			"serve", "--log-level=error", "--admin-listen", address, "--listen=127.0.0.1:0", "--node-name=one", "--disk", dir + "/disk:16MiB",
			"--origin", "lake=file://" + dir + "/warehouse",
			"--admin-token-file", dir + "/admin", "--read-token-file", dir + "/read", "--daemon-token-file", dir + "/daemon",
		}, args...))
	}()
	t.Cleanup(func() { stop(); assert.Zero(t, <-ended) })
	p := process{t: t, url: "http://" + address, dir: dir}
	p.await("/readyz", "ready")
	return p
}

func (p process) send(token, method, target, body string) (*http.Request, *http.Response, string, error) {
	request, err := http.NewRequest(method, p.url+target, strings.NewReader(body))
	require.NoError(p.t, err)
	request.Header.Set("Authorization", "Bearer "+token)
	if request.Header.Set("Content-Type", "application/json"); strings.HasPrefix(target, "/v1/ingest") {
		request.Header.Set("Content-Type", "application/octet-stream")
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, nil, "", err
	}
	defer func() { _ = response.Body.Close() }()
	reply, err := io.ReadAll(response.Body)
	return request, response, string(reply), err
}

func (p process) await(target, want string) {
	require.Eventually(p.t, func() bool {
		_, response, reply, err := p.send(readToken, http.MethodGet, target, "") //nolint:bodyclose // send does
		return err == nil && response.StatusCode == http.StatusOK && strings.Contains(reply, want)
	}, time.Minute, 20*time.Millisecond, "%s has no %s", target, want)
}

// exchange is "METHOD TARGET BODY", and what its reply must have.
type exchange struct {
	call   string
	status int
	want   string
}

// play gives a GET the read token, and returns the routes that answered 200.
func (p process) play(exchanges ...exchange) (served []string) {
	for _, e := range exchanges {
		parts := append(strings.SplitN(strings.ReplaceAll(e.call, "LAKE", "file://"+p.dir+"/warehouse/sales.db/orders"), " ", 3), "")
		token := map[bool]string{true: readToken, false: adminToken}[parts[0] == http.MethodGet]
		request, response, reply, err := p.send(token, parts[0], parts[1], parts[2]) //nolint:bodyclose // send does
		require.NoError(p.t, err)
		assert.Equal(p.t, e.status, response.StatusCode, "%s: %s", e.call, reply)
		assert.Contains(p.t, reply, e.want, e.call)
		assert.NotContains(p.t, reply, "hunter2", e.call)
		assert.NoError(p.t, conforms(request, []byte(parts[2]), response.StatusCode, response.Header, []byte(reply)), e.call)
		if response.StatusCode == http.StatusOK {
			served = append(served, parts[0]+" "+request.URL.Path)
		}
	}
	return served
}

func describedRoutes() (routes []string) {
	for path, item := range contract().Paths.Map() {
		for method := range item.Operations() {
			routes = append(routes, method+" "+path)
		}
	}
	return routes
}

// pathsInSource finds a route wherever it is added.
func pathsInSource(t *testing.T) map[string]bool {
	paths, literal := map[string]bool{}, regexp.MustCompile(`"(?:[A-Z]+ )?(/v1/[a-z0-9/_{}-]*[a-z}])"`)
	for _, folder := range []string{"services", "lineage", "tagger", "invalidator", "cachenode", "metaproxy", "internal/nodeapi"} {
		require.NoError(t, filepath.WalkDir(filepath.Join(repository, folder), func(path string, _ fs.DirEntry, err error) error {
			if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
				return err
			}
			source, err := os.ReadFile(path)
			for _, match := range literal.FindAllSubmatch(source, -1) {
				paths[string(match[1])] = true
			}
			return err
		}))
	}
	return paths
}

func TestTheContractIsWhatAProcessServes(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	p := serve(t, dir, "lineage", "tagger", "invalidator", "cache", "--store", "sqlite:"+dir+"/store.db", "--catalog", "file://"+dir+"/warehouse", "--min-heat=0.1")
	p.await("/v1/nodes", `"seen"`)
	event := func(id string) string {
		return `{"id":"` + id + `","time":"` + time.Now().Add(-time.Hour).Format(time.RFC3339) + `","cluster":"bi","reads":[{"database":"sales","table":"orders","partitions":["dt=1"]}]}`
	}
	const location = ` {"location":"LAKE"}`
	served := p.play([]exchange{
		{"POST /v1/events " + event("1"), 200, "counted"},
		{"PUT /v1/events " + event("1"), 200, "duplicate"},
		{"POST /v1/ingest?name=log " + event("2") + "\n{", 200, `{"result":{"counted":1,"duplicate":0,"ignored":0,"rejected":1}}`},
		{"GET /v1/rejected", 200, "log, line 2"},
		{`POST /v1/rejected/read {"id":1}`, 200, `"body":"ew=="`},
		{"GET /v1/heat?database=SALES&limit=1", 200, `"accesses":2`},
		{"GET /v1/plan?action=change", 200, `"settings":"--min-heat 0.1"`},
		{"GET /v1/plan?budget=1KiB", 200, `"budget":1024`},
		{"POST /v1/plan/apply", 200, `"partition":"dt=1"`},
		{`POST /v1/overrides {"kind":"pin","target":"sales.orders","by":"ann"}`, 200, "pinned by ann (admin-1@127.0.0.1)"},
		{"GET /v1/overrides", 200, `"total":1`},
		{"GET /v1/tags", 200, `"partition":"dt=1"`},
		{"GET /v1/why?target=sales.orders/dt=1&cluster=bi", 200, "is cached for bi"},
		{"POST /v1/load" + location, 200, `"files":1,"bytes":4,"done":true`},
		{`POST /v1/files {"target":"sales.orders","where":"dt = 1 AND f(x)","engine":"spark"}`, 200, `/dt=1/a","bytes":4,"kind":"base"}`},
		{`POST /v1/load {"location":"sales.orders","where":"dt = 1","time_zone":"UTC"}`, 200, `"files":1,"bytes":4,"done":true`},
		{"POST /v1/verify", 200, `"done":true`},
		{"POST /v1/evict" + location, 200, `"done":true`},
		{"POST /v1/ring/load" + location, 200, `"files":1`},
		{`POST /v1/ring/load-files {"files":[{"location":"LAKE/dt=1/a","bytes":4}]}`, 200, `"files":1`},
		{"POST /v1/ring/verify" + location, 200, `"differing_pages":0`},
		{"POST /v1/ring/evict" + location, 200, `"end":true`},
		{"POST /v1/cache/load" + location, 200, `"files":1`},
		{"POST /v1/cache/refresh" + location, 200, "{}"},
		{"POST /v1/cache/evict" + location, 200, "{}"},
		{"GET /v1/ring", 200, `"state":"healthy"`},
		{"GET /v1/ring/owners?location=LAKE/dt=1/a", 200, `"length":4`},
		{`POST /v1/switches {"kind":"bypass","state":"on"}`, 200, `"state":"on"`},
		{"GET /v1/switches", 200, `"by":"admin-1@127.0.0.1"`},
		{`POST /v1/nodes/switches {"node":"two","revision":-1}`, 200, `"bypass_all":true`},
		{`POST /v1/switches {"kind":"bypass","state":"off"}`, 200, `"changed":true`},
		{`POST /v1/nodes/report {"node":"two","boot":"1","cluster":"bi","url":"http://` + freeAddress(t) + `"}`, 200, `"version"`},
		{`POST /v1/nodes/traffic {"boot":"1","sequence":1,"folders":[{"location":"LAKE","bytes":1}]}`, 200, "{}"},
		{"GET /v1/nodes", 200, `"state":"down","used_bytes":null`},
		{"GET /v1/nodes?cluster=adhoc", 200, `/disk","state":"healthy","capacity_bytes":16777216`},
		{"GET /v1/jobs?cache=two", 200, `"action":"load"`},
		{"POST /v1/jobs/retry", 200, `"total"`},
		{"GET /v1/footprint?cluster=bi", 200, `"tags":1,"bytes":4,"unsized":0,"own_caches":1,"shared_caches":1`},
		{"GET /v1/lag", 200, `"stage":"tagger","state":"ok"`},
		{"GET /v1/status", 200, `"nodes":{"up":1,"unsettled":0,"down":1`},
		{`POST /v1/overrides/clear {"target":"sales.orders/dt=1"}`, 409, "wider"},
		{`POST /v1/overrides/clear {"target":"sales.orders"}`, 200, `"cleared"`},
		{`POST /v1/overrides/import {"version":1,"overrides":[{"kind":"ban","target":"hr.pay"}]}`, 200, "matches no partition"},

		{"GET /v1/heat?limit=10001", 400, "1 to 10000"},
		{"GET /v1/heat?databse=x", 400, "is no parameter"},
		{"GET /v1/heat?cursor=old.1", 410, "start again"},
		{"GET /v1/plan?budget=lots", 400, "want a size"},
		{"GET /v1/plan?catalog=file:///elsewhere", 409, "not in file:///elsewhere"},
		{"GET /v1/why?target=sales.ordres", 404, "the nearest are"},
		{`POST /v1/overrides/clear {"target":"sales.ordres"}`, 404, "the nearest are"},
		{`POST /v1/overrides {"kind":"pin","target":"sales.orders","clustre":"bi"}`, 400, "clustre"},
		{`POST /v1/plan/apply {"table":"orders"}`, 400, "no cursor, age or filter"},
		{"POST /v1/plan/apply?cluster=bi", 400, "no query"},
		{"POST /v1/evict {}", 400, "name a location"},
		{`POST /v1/evict {"location":"s3://elsewhere"}`, 503, ""},
		{`POST /v1/overrides/import {"version":1` + strings.Repeat(" ", 1<<20) + "}", 413, "1 MiB"},
	}...)
	served = slices.Concat(served, doctorRoute(t), gatewayRoutes(t))
	assert.ElementsMatch(t, describedRoutes(), slices.Compact(slices.Sorted(slices.Values(served))))

	for path := range pathsInSource(t) {
		item := contract().Paths.Value(path)
		require.NotNil(t, item, "%s is not described", path)
		for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete} {
			if item.GetOperation(method) == nil {
				_, response, _, err := p.send(adminToken, method, path, "") //nolint:bodyclose // send does
				require.NoError(t, err)
				assert.Equal(t, http.StatusMethodNotAllowed, response.StatusCode, "%s %s is not described", method, path)
			}
		}
	}
}

func TestALoneNodeServesItsOwnPart(t *testing.T) {
	t.Parallel()
	p := serve(t, t.TempDir(), "cache", "--admit=all")
	p.play(
		exchange{"GET /v1/nodes", 200, `"node":"one"`},
		exchange{`POST /v1/load {"location":"LAKE"}`, 200, `"files":1`},
		exchange{"GET /v1/gateway/blocks", 501, "runs no gateway"},
		exchange{"GET /v1/heat", 501, "this process has no store"},
		exchange{"POST /v1/plan/apply", 501, "this process has no store"})

	for _, args := range [][]string{{"status"}, {"status", "--disks"}, {"verify"}, {"load", "file://" + p.dir + "/warehouse"}} {
		command := exec.Command("both-ways", append([]string{"cache"}, args...)...)
		command.Dir = p.dir
		command.Env = []string{"THERMOCLINE_NODE=" + p.url, "SERVER=" + p.url, "THERMOCLINE_TOKEN=" + adminToken, "GORACE=atexit_sleep_ms=0"}
		output, err := command.CombinedOutput()
		require.NoError(t, err, "%s", output)
		assert.Regexp(t, `(?m)^one .* 4 B`, string(output))
	}
}

func TestTheContractNamesWhatEachRouteReads(t *testing.T) {
	read := api.RequestFields()
	// Apply refuses these of a plan's.
	read["POST /v1/plan/apply"] = slices.DeleteFunc(read["POST /v1/plan/apply"], func(name string) bool {
		return slices.Contains([]string{"cursor", "max_age_seconds", "database", "table", "action"}, name)
	})
	for path, item := range contract().Paths.Map() {
		for method, operation := range item.Operations() {
			var described []string
			for _, parameter := range operation.Parameters {
				described = append(described, parameter.Value.Name)
			}
			if body := operation.RequestBody; body != nil && body.Value.Content["application/json"] != nil {
				described = slices.AppendSeq(described, maps.Keys(body.Value.Content["application/json"].Schema.Value.Properties))
			}
			if operation.Tags[0] == "operator" {
				assert.ElementsMatch(t, read[method+" "+path], described, "%s %s", method, path)
			}
		}
	}
}
