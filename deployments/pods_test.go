//go:build e2e

package deployments

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/thermocline/thermocline/internal/await"
	"github.com/thermocline/thermocline/internal/lab"
	"github.com/thermocline/thermocline/internal/metastore/hivetest"
	"github.com/thermocline/thermocline/internal/origin/origintest"
	"github.com/thermocline/thermocline/internal/store/storetest"
)

// cluster stands in for Kubernetes. Each pod is the image's files with its volumes, at a loopback address
// of its own, and a service's name gives the addresses of its pods.
type cluster struct {
	t         *testing.T
	manifests manifests
	// pods are by component.
	pods map[string][]*pod
}

type pod struct {
	*process
	name, address string
	workload      gjson.Result
}

func (p *pod) container() gjson.Result { return p.workload.Get("spec.template.spec.containers.0") }

func (p *pod) url(scheme, port, path string) string {
	return fmt.Sprintf("%s://%s:%d%s", strings.ToLower(scheme), p.address, p.container().Get(`ports.#(name=="`+port+`").containerPort`).Int(), path)
}

func startCluster(t *testing.T, all manifests) *cluster {
	c := &cluster{t: t, manifests: all, pods: map[string][]*pod{}}
	var pods []*pod
	for _, workload := range all.workloads() {
		component := workload.Get(`metadata.labels.app\.kubernetes\.io/component`).Str
		for i := range 2 {
			p := &pod{name: fmt.Sprint(workload.Get("metadata.name").Str, "-", i), address: ownAddress(), workload: workload}
			pods, c.pods[component] = append(pods, p), append(c.pods[component], p)
		}
	}
	var hosts string
	for _, service := range all.of("Service") {
		name := service.Get("metadata.name").Str
		for _, p := range c.behind(service) {
			hosts += fmt.Sprintf("%s %s.lake.svc\n", p.address, name)
			if p.workload.Get("spec.serviceName").Str == name {
				hosts += fmt.Sprintf("%s %s.%s.lake.svc\n", p.address, p.name, name)
			}
		}
	}
	built := unpackedImage(t)
	for _, p := range pods {
		c.start(p, built, hosts)
	}
	return c
}

func (c *cluster) behind(service gjson.Result) (chosen []*pod) {
	for _, pods := range c.pods {
		if selects(service.Get("spec.selector"), pods[0].workload.Get("spec.template.metadata.labels")) {
			chosen = append(chosen, pods...)
		}
	}
	return chosen
}

func (c *cluster) secret(name, key string) string {
	value, err := base64.StdEncoding.DecodeString(c.manifests.of("Secret").named(c.t, name).Get("data").Map()[key].Str)
	require.NoError(c.t, err)
	require.NotEmpty(c.t, value, key)
	return string(value)
}

func (c *cluster) start(p *pod, built image, hosts string) {
	t, root := c.t, c.t.TempDir()
	run(t, "cp", "--archive", "--link", built.root+"/.", root)
	var writable []string
	for _, mount := range p.container().Get("volumeMounts").Array() {
		path, named := mount.Get("mountPath").Str, `#(name=="`+mount.Get("name").Str+`")`
		switch volume := p.workload.Get("spec.template.spec.volumes." + named); {
		case volume.Get("configMap").Exists():
			for name, content := range c.manifests.of("ConfigMap").named(t, volume.Get("configMap.name").Str).Get("data").Map() {
				c.mount(p, root+path+"/"+name, content.Str)
			}
		case volume.Get("secret").Exists():
			for _, item := range volume.Get("secret.items").Array() {
				write(t, root+path+"/"+item.Get("path").Str, c.secret(volume.Get("secret.secretName").Str, item.Get("key").Str))
			}
		default:
			require.True(t, volume.Get("hostPath").Exists() || p.workload.Get("spec.volumeClaimTemplates.#.metadata|"+named).Exists(), "no volume for %s", path)
			writable = append(writable, path)
		}
	}
	fields := map[string]string{"status.podIP": p.address, "metadata.name": p.name, "spec.nodeName": "host-of-" + p.name}
	// The one edit: a listener on all of the pod's addresses gets the pod's own.
	env, replacements := labKeys(t), []string{"=:", "=" + p.address + ":"}
	for _, variable := range p.container().Get("env").Array() {
		name, value := variable.Get("name").Str, fields[variable.Get("valueFrom.fieldRef.fieldPath").Str]
		env, replacements = append(env, name+"="+value), append(replacements, "$("+name+")", value)
	}
	line := slices.Concat(confine(t, root, hosts, writable...), built.Entrypoint)
	for _, arg := range p.container().Get("args").Array() {
		line = append(line, strings.NewReplacer(replacements...).Replace(arg.Str))
	}
	p.process = start(t, env, line...)
}

func (c *cluster) mount(p *pod, path, content string) {
	write(c.t, path, strings.NewReplacer("=:", "="+p.address+":", "listen: :", "listen: "+p.address+":").Replace(content))
}

// adminTLS returns the values that put every admin address behind TLS, the ConfigMap that they mount, and a client.
func adminTLS(t *testing.T) (string, manifests, *http.Client) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	names := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), DNSNames: []string{"bi-thermocline-control.lake.svc", "*.bi-thermocline-cache-nodes.lake.svc"}}
	certificate, err := x509.CreateCertificate(rand.Reader, names, names, key.Public(), key)
	require.NoError(t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(t, err)
	public, roots := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), x509.NewCertPool()
	roots.AppendCertsFromPEM(public)
	return `
settings: {admin-tls-cert: /tls/tls.crt, admin-tls-key: /tls/tls.key, admin-tls-ca: /tls/tls.crt}
volumes: [{name: tls, configMap: {name: tls}}]
volumeMounts: [{name: tls, mountPath: /tls}]
`, parseManifests(t, fmt.Sprintf(`{kind: ConfigMap, metadata: {name: tls}, data: {tls.crt: %q, tls.key: %q}}`, public, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}))),
		&http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots, ServerName: names.DNSNames[0]}}}
}

func TestChartsPodsRunTheWholeLoop(t *testing.T) {
	t.Run("stateful set with TLS", func(t *testing.T) {
		values, certificates, client := adminTLS(t)
		runLoop(t, values, certificates, client)
	})
	t.Run("daemon set", func(t *testing.T) { runLoop(t, besideWorkers, nil, http.DefaultClient) })
}

func runLoop(t *testing.T, values string, ours manifests, client *http.Client) {
	bucket, hive := origintest.NewBucket(t), hivetest.NewWriter(t, lab.Setting(t, "METASTORE"))
	table := tableIn(t, hive, bucket)
	store, err := url.Parse(storetest.MySQL(t, lab.Setting(t, "STORE")))
	require.NoError(t, err)
	password, _ := store.User.Password()
	store.User = url.User(store.User.Username())
	inLab := fmt.Sprintf(`
settings: {catalog: %q, store: %q, s3-endpoint: %q}
secret: {storePassword: %q}
control: {settings: {min-heat: 0.1, schedule: "@every 1s"}}
cache: {disks: [{size: 64MiB, claim: 1Gi}], settings: {origin: ["hot=s3://%[5]s"]}}
metaproxy: {settings: {metaproxy-mount: "s3://hot=s3://%[5]s", metaproxy-readable: "bi=s3://%[5]s"}}
gateway: {settings: {backend: "bi=%[6]s", redis: %[7]q, result-cache: %[7]q, result-catalog: hive}}
`, lab.Setting(t, "METASTORE"), store, bucket.Endpoint, password, bucket.Name, lab.Setting(t, "TRINO"), lab.StartRedis(t).URL)
	c := startCluster(t, append(parseManifests(t, output(t, template(t, "1.35.0", everything, inLab, values))), ours...))

	monitor := c.manifests.of("ServiceMonitor")[0].Get("spec")
	endpoint := monitor.Get("endpoints.0")
	scheme, port := endpoint.Get("scheme").Str, endpoint.Get("port").Str
	readToken := c.secret(endpoint.Get("authorization.credentials.name").Str, endpoint.Get("authorization.credentials.key").Str)
	scrape := func(t require.TestingT, p *pod) string {
		status, metrics := call(t, client, p.url(scheme, port, endpoint.Get("path").Str), readToken, "")
		require.Equal(t, http.StatusOK, status)
		return metrics
	}
	var monitored []*pod
	for _, service := range c.manifests.of("Service") {
		if selects(monitor.Get("selector.matchLabels"), service.Get("metadata.labels")) && service.Get(`spec.ports.#(name=="`+port+`")`).Exists() {
			monitored = append(monitored, c.behind(service)...)
		}
	}
	require.ElementsMatch(t, slices.Concat(c.pods["control"], c.pods["cache"], c.pods["metaproxy"], c.pods["gateway"]), monitored, "each pod is scraped once")
	for _, p := range monitored {
		for _, name := range []string{"livenessProbe", "readinessProbe"} {
			probe := p.container().Get(name + ".httpGet")
			p.await(t, func(c *assert.CollectT) {
				status, _ := call(c, client, p.url(probe.Get("scheme").Str, probe.Get("port").Str, probe.Get("path").Str), "", "")
				assert.Equal(c, http.StatusOK, status)
			})
		}
		scrape(t, p)
		status, _ := call(t, client, p.url(scheme, port, "/metrics"), "", "")
		assert.Equal(t, http.StatusUnauthorized, status)
	}

	status, reply := call(t, client, c.pods["control"][0].url(scheme, "admin", "/v1/events"), c.secret("bi-thermocline", "events-token"), event(table.Table.Database, table.Table.Name))
	require.Equal(t, http.StatusOK, status, reply)
	for _, p := range c.pods["cache"] {
		p.await(t, func(c *assert.CollectT) {
			metrics := scrape(c, p)
			assert.Contains(c, metrics, "\nthermocline_cache_ring_members 2\n")
			assert.Contains(c, metrics, "\nthermocline_cache_ring_settled 1\n")
			assert.Regexp(c, "\nthermocline_cache_loads_total [1-9]", metrics, "the invalidator reaches the node")
		})
	}
	proxy := openCatalog(t, "thrift://"+net.JoinHostPort(c.pods["metaproxy"][0].address, "9084"))
	await.That(t, func(c *assert.CollectT) {
		assert.Equal(c, "s3://hot/orders", locationOf(c, proxy, table), "the proxy reaches the nodes")
	})
	for _, p := range c.pods["gateway"] {
		p.await(t, func(c *assert.CollectT) {
			assert.Contains(c, scrape(c, p), "\nthermocline_gateway_result_cache_up 1\n", "the gateway reaches Redis, the store and the metastore")
			queryThrough(c, p.url("http", "queries", ""))
		})
	}
	engine := origintest.Client(t, c.pods["cache"][0].url("http", "s3", ""), origintest.Keys{ID: "trino", Secret: "change-me-too"})
	object, err := engine.GetObject(t.Context(), &s3.GetObjectInput{Bucket: new("hot"), Key: new("orders/file")})
	require.NoError(t, err)
	content, err := io.ReadAll(object.Body)
	require.NoError(t, err)
	require.NoError(t, object.Body.Close())
	assert.Equal(t, tableContent, string(content))

	for _, p := range monitored {
		require.NoError(t, p.Process.Signal(syscall.SIGTERM))
	}
	for _, p := range monitored {
		assert.Zero(t, p.exitStatus(t))
	}
}
