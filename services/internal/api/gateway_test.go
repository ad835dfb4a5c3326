package api_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/gateway"
	"github.com/thermocline/thermocline/services/internal/commands"
)

const hungryID, hungrySQL = "20261201_100000_00001_abcde", "SELECT * FROM hive.sales.orders WHERE dt = '1'"

// outOfMemory is a coordinator whose every query fails so.
func outOfMemory(t *testing.T) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch {
		case r.URL.Path == "/v1/info":
			fmt.Fprint(w, `{"starting":false,"coordinator":true,"nodeVersion":{"version":"434"}}`)
		case r.Method == http.MethodPost:
			fmt.Fprintf(w, `{"id":%q,"nextUri":"http://%s/v1/statement/queued/%[1]s/slug/1","stats":{}}`, hungryID, r.Host)
		case strings.HasPrefix(r.URL.Path, "/v1/statement/"):
			fmt.Fprintf(w, `{"id":%q,"stats":{},"error":{"errorName":"EXCEEDED_GLOBAL_MEMORY_LIMIT","errorType":"INSUFFICIENT_RESOURCES"}}`, hungryID)
		default:
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

// serveGateway has two clusters, of which far has the lake in another data centre. One query has been blocked.
func serveGateway(t *testing.T) process {
	p, address, admin := process{t: t, dir: t.TempDir()}, freeAddress(t), freeAddress(t)
	p.url = "http://" + admin
	require.NoError(t, os.MkdirAll(p.dir+"/lake/sales.db/orders/dt=1", 0o700))
	require.NoError(t, os.WriteFile(p.dir+"/lake/sales.db/orders/dt=1/a", []byte("rows"), 0o600))
	ctx, stop := context.WithCancel(context.Background())
	ended := make(chan int)
	args := []string{
		"serve", "gateway", "--log-level=error", "--admin-listen", admin, "--listen", address, "--backend", "far=" + outOfMemory(t), "--backend", "near=" + outOfMemory(t),
		"--store", "sqlite:" + p.dir + "/store.db", "--catalog", "file://" + p.dir + "/lake", "--remote", "far=file://" + p.dir, "--route-timeout=1m",
	}
	go func() { ended <- commands.Execute(ctx, args) }()
	t.Cleanup(func() { stop(); assert.Zero(t, <-ended) })
	p.await("/readyz", "ready")
	p.await("/v1/tags", "items") // the store is open

	client := process{t: t, url: "http://" + address}
	_, _, reply, err := client.send("", http.MethodPost, "/v1/statement", hungrySQL) //nolint:bodyclose // send does
	require.NoError(t, err)
	var page struct{ NextURI string }
	require.NoError(t, json.Unmarshal([]byte(reply), &page))
	client.await(strings.TrimPrefix(page.NextURI, client.url), "MEMORY")
	return p
}

func gatewayRoutes(t *testing.T) []string {
	fingerprint, _ := gateway.Fingerprint(hungrySQL)
	lift := `POST /v1/gateway/blocks/lift {"fingerprint":"` + strings.ToUpper(fingerprint) + `"}`
	return serveGateway(t).play([]exchange{
		{"GET /v1/gateway/backends", 200, `"total":2`},
		{"GET /v1/gateway/choice?query_id=" + hungryID, 200, `"by":"data"`},
		{`POST /v1/gateway/explain {"sql":"table orders","catalog":"hive","schema":"sales"}`, 200, "sales.orders: 1 of 1 partitions, 4 B; far: 4 B remote"},
		{`POST /v1/gateway/drain {"target":"near"}`, 200, `"draining":true`},
		{`POST /v1/gateway/explain {"sql":"select 1"}`, 200, `"excluded":"is draining"`},
		{`POST /v1/gateway/undrain {"target":"near"}`, 200, `"draining":false`},
		{"GET /v1/gateway/blocks", 200, `"shape":"select * from hive.sales.orders where dt = ?"`},
		{lift, 200, `"guard":"memory"`},
		{"GET /v1/gateway/blocks", 200, `"items":[]`},

		{lift, 404, "has no block"},
		{`POST /v1/gateway/blocks/lift {"fingerprint":"select 1"}`, 400, "16 hexadecimal digits"},
		{`POST /v1/gateway/drain {"target":"neer"}`, 404, "neer"},
		{"POST /v1/gateway/drain", 400, "name a cluster"},
		{"POST /v1/gateway/explain", 400, "give a statement"},
		{"GET /v1/gateway/choice?query_id=other", 404, "other"},
	}...)
}

func TestTheGatewaysCommands(t *testing.T) {
	t.Parallel()
	p := serveGateway(t)
	fingerprint, _ := gateway.Fingerprint(hungrySQL)
	for _, step := range []struct {
		args, input string
		status      int
		want        string
	}{
		{"drain far", "", 0, `(?m)^far .* draining`},
		{"backends --output csv", "", 0, `(?m)^near,http\S+,up,`},
		{"undrain far", "", 0, `(?m)^far .* up`},
		{"explain - --session-schema sales --session-catalog hive", "\uFEFFtable orders\r\n", 0, `(?s)^To near at .* by data: .*far .* passed over +4 B`},
		{"choice " + hungryID + " --output json", "", 0, `"by": "data"`},
		{"fingerprint -", "\uFEFF-- saved\r\n" + hungrySQL + ";\r\n", 0, fingerprint},
		{"blocks", "", 0, fingerprint + " +memory +refused +everyone"},
		{"lift " + fingerprint, "", 0, "These are lifted"},
		{"blocks", "", 0, "Nothing is blocked"},
		{"lift " + fingerprint, "", 1, "has no block"},
		{"lift nonsense", "", 2, "is no fingerprint"},
		{"blocks --server=", "", 2, "--server is needed"},
	} {
		command := exec.Command("thermocline", append([]string{"gateway"}, strings.Fields(step.args)...)...)
		command.Env, command.Stdin = []string{"THERMOCLINE_SERVER=" + p.url, "GORACE=atexit_sleep_ms=0"}, strings.NewReader(step.input)
		output, _ := command.CombinedOutput()
		assert.Equal(t, step.status, command.ProcessState.ExitCode(), "%s: %s", step.args, output)
		assert.Regexp(t, step.want, string(output), step.args)
	}
}
