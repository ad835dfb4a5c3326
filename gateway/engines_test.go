//go:build e2e

package gateway

import (
	"flag"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	"golang.org/x/crypto/bcrypt"

	"github.com/thermocline/thermocline/gateway/internal/protocol"
	"github.com/thermocline/thermocline/internal/await"
	"github.com/thermocline/thermocline/internal/lab"
)

var ownEngines = flag.Bool("engines", false, "also test against engines that the tests start, which takes minutes")

var quickStart = []string{"-XX:TieredStopAtLevel=1"}

func needOwnEngines(t *testing.T) {
	if !*ownEngines {
		t.Skip("it starts an engine of its own; add -args -engines")
	}
}

func awaitWorker(c *caller) {
	await.That(c.t, func(w *assert.CollectT) {
		_, last := c.finish(c.begin("SELECT max(name) FROM tpch.tiny.nation"))
		assert.Nil(w, last.Error)
	})
}

func TestRealPrestoConforms(t *testing.T) {
	needOwnEngines(t)
	presto := lab.StartTrino(t, lab.TrinoSetup{Program: "presto", JVM: quickStart})
	awaitWorker(newCaller(t, protocol.Presto, presto.URL))
	config := Config{Routes: routesTo("new", lab.Setting(t, "TRINO"), "old", presto.URL), Coordinators: unhurried}
	config.Coordinators.Patience = time.Nanosecond
	first, second := serveGateway(t, config), serveGateway(t, config)
	conform(t, protocol.Presto, first.url, second.url)

	c := newCaller(t, protocol.Presto, first.url)
	page := c.firstRows(longQuery)
	first.awaitCoordinator(t, 1, func(c Coordinator) bool { return c.Engine == "Presto" && c.Running > 0 && c.Workers == 1 })
	presto.Kill()
	first.awaitCoordinator(t, 1, func(c Coordinator) bool { return !c.Healthy })
	assert.Equal(t, "NO_NODES_AVAILABLE", c.page(http.MethodGet, page.NextURI, "").Error.Name)
}

// The coordinator speaks plain HTTP, and takes passwords only from a proxy that has ended TLS.
func TestNewTrinoWithPasswordsAndSpooling(t *testing.T) {
	needOwnEngines(t)
	hash, err := bcrypt.GenerateFromPassword([]byte("secret"), 8)
	require.NoError(t, err)
	hashed := strings.Replace(string(hash), "$2a$", "$2y$", 1)
	trino := lab.StartTrino(t, lab.TrinoSetup{
		Program: "new-trino", Plugins: []string{"password-authenticators", "spooling-filesystem"}, JVM: quickStart,
		Properties: `http-server.process-forwarded=true
http-server.authentication.type=PASSWORD
internal-communication.shared-secret=of-this-test
protocol.spooling.enabled=true
protocol.spooling.retrieval-mode=COORDINATOR_PROXY
protocol.spooling.inlining.enabled=false
protocol.spooling.shared-secret-key=` + strings.Repeat("A", 43) + "=\n",
		Files: map[string]string{
			"password-authenticator.properties": "password-authenticator.name=file\nfile.password-file=etc/passwords\n",
			"passwords":                         "ada:" + hashed + "\nthermocline:" + hashed + "\n",
			"spooling-manager.properties": "spooling-manager.name=filesystem\nfs.s3.enabled=true\nfs.location=s3://lake/gateway-spool/\nfs.segment.encryption=false\n" +
				"s3.path-style-access=true\ns3.region=us-east-1\ns3.endpoint=" + lab.Setting(t, "S3_ENDPOINT") +
				"\ns3.aws-access-key=" + lab.Setting(t, "AWS_ACCESS_KEY_ID") + "\ns3.aws-secret-key=" + lab.Setting(t, "AWS_SECRET_ACCESS_KEY") + "\n",
		},
	})
	config := Config{URL: "https://sql.test", Routes: routesTo("bi", trino.URL), Coordinators: CoordinatorOptions{Forwarded: true, Password: "secret", ProbeInterval: time.Second}}
	first, second := serveGateway(t, config), serveGateway(t, config)
	first.awaitCoordinator(t, 0, func(c Coordinator) bool { return c.Healthy && c.Problem == "" && c.Workers == 1 })
	second.awaitCoordinator(t, 0, func(c Coordinator) bool { return c.Healthy })

	c := newCaller(t, protocol.Trino, first.url, second.url)
	login := &http.Request{Header: c.header}
	login.SetBasicAuth("ada", "wrong")
	refusal := c.send(http.MethodPost, "/v1/statement", threePages)
	assert.Equal(t, http.StatusUnauthorized, refusal.status)
	assert.Contains(t, refusal.header.Get("WWW-Authenticate"), "Basic")
	login.SetBasicAuth("ada", "secret")
	awaitWorker(c)
	conformAs(t, c)

	page := c.with("Query-Data-Encoding", "json").firstRows("SELECT * FROM tpch.tiny.lineitem")
	const spooled = `segments.#(type=="spooled")`
	for !gjson.GetBytes(page.Data, spooled).Exists() { // The first rows come inline.
		require.NotEmpty(t, page.NextURI, "no segment was spooled")
		page = c.page(http.MethodGet, page.NextURI, "")
	}
	segment := gjson.GetBytes(page.Data, spooled)
	assert.True(t, strings.HasPrefix(segment.Get("uri").Str, "https://sql.test/via/"), segment.Raw)
	assert.Contains(t, string(c.send(http.MethodGet, segment.Get("uri").Str, "").body), `"TRUCK"`)
	assert.Equal(t, http.StatusOK, c.send(http.MethodGet, segment.Get("ackUri").Str, "").status)
	assert.Equal(t, http.StatusOK, c.send(http.MethodHead, page.NextURI, "").status, "a heartbeat")
}
