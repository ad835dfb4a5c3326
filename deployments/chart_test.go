//go:build e2e

package deployments

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v3"
)

const (
	chart   = "helm/thermocline"
	example = "helm/example-values.yaml"

	everything = `
metaproxy: {enabled: true, clusters: {bi: 9084}}
gateway: {enabled: true, settings: {backend: "bi=http://trino:8080", redis: "redis://redis:6379"}}
monitoring: {serviceMonitor: true, alerts: true, dashboard: true, labels: {release: prometheus}}
`
	besideWorkers = `
cache: {kind: DaemonSet, disks: [{size: 64MiB, hostPath: /ssd1/cache}, {size: 64MiB, hostPath: /ssd2/cache}]}
`
	extras = `
image: {pullSecrets: [{name: registry}]}
secret: {existing: ours, storePassword: "", clientKeys: []}
serviceAccount: {annotations: {role: lake-reader}}
envFrom: [{secretRef: {name: aws}}]
env: [{name: GOGC, value: "200"}]
volumes: [{name: hadoop, configMap: {name: hadoop}}]
volumeMounts: [{name: hadoop, mountPath: /etc/hadoop}]
cache:
  ring: false
  disks: [{size: 1TiB, claim: 1100Gi, storageClass: local-ssd}]
  podAnnotations: {team: lake}
  nodeSelector: {disk: ssd}
  tolerations: [{key: dedicated, operator: Exists}]
`
)

// helm takes the example's values, and then these.
func helm(t *testing.T, args []string, values ...string) *exec.Cmd {
	args = append(args, chart, "--values", example)
	for _, text := range values {
		file := filepath.Join(t.TempDir(), "values.yaml")
		write(t, file, text)
		args = append(args, "--values", file)
	}
	return command(t, tool(t, "helm", "bin/helm"), args...)
}

func template(t *testing.T, kubernetes string, values ...string) *exec.Cmd {
	return helm(t, []string{"template", "--namespace", "lake", "--kube-version", kubernetes, "bi"}, values...)
}

type manifests []gjson.Result

func parseManifests(t *testing.T, text string) (all manifests) {
	for document := range strings.SplitSeq(text, "\n---\n") {
		var object map[string]any
		require.NoError(t, yaml.Unmarshal([]byte(document), &object))
		encoded, err := json.Marshal(object)
		require.NoError(t, err)
		all = append(all, gjson.ParseBytes(encoded))
	}
	return all
}

func (m manifests) of(kinds ...string) manifests {
	return slices.DeleteFunc(slices.Clone(m), func(object gjson.Result) bool { return !slices.Contains(kinds, object.Get("kind").Str) })
}

func (m manifests) workloads() manifests { return m.of("Deployment", "StatefulSet", "DaemonSet") }

func (m manifests) named(t *testing.T, name string) gjson.Result {
	i := slices.IndexFunc(m, func(object gjson.Result) bool { return object.Get("metadata.name").Str == name })
	require.GreaterOrEqual(t, i, 0, "nothing is named %s", name)
	return m[i]
}

func selects(selector, labels gjson.Result) bool {
	for key, value := range selector.Map() {
		if labels.Map()[key].Str != value.Str {
			return false
		}
	}
	return selector.IsObject()
}

var buildKubecheck = sync.OnceValues(func() ([]byte, error) {
	build := exec.Command("go", "build", "-C", "tools", "-buildvcs=false", "-o", scratch+"/kubecheck", "./kubecheck")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	return build.CombinedOutput()
})

func kubecheck(t *testing.T, text string) (string, error) {
	printed, err := buildKubecheck()
	require.NoError(t, err, "%s", printed)
	check := command(t, scratch+"/kubecheck")
	check.Stdin = strings.NewReader(text)
	printed, err = check.CombinedOutput()
	return string(printed), err
}

func TestChartRendersWhatKubernetesTakes(t *testing.T) {
	t.Parallel()
	for name, values := range map[string][]string{"example": nil, "everything": {everything}, "daemon set": {everything, besideWorkers}, "extras": {everything, extras}} {
		t.Run(name, func(t *testing.T) {
			output(t, helm(t, []string{"lint", "--strict"}, values...))
			text := output(t, template(t, "1.35.0", values...))
			complaint, err := kubecheck(t, text)
			require.NoError(t, err, complaint)

			all := parseManifests(t, text)
			for _, object := range all.of("Service", "PodDisruptionBudget", "Deployment", "StatefulSet", "DaemonSet") {
				selector := object.Get("spec.selector.matchLabels")
				if !selector.Exists() {
					selector = object.Get("spec.selector")
				}
				chosen := slices.DeleteFunc(all.workloads(), func(w gjson.Result) bool { return !selects(selector, w.Get("spec.template.metadata.labels")) })
				require.Len(t, chosen, 1, "%s", object)
				assert.Subset(t, chosen[0].Get("spec.template.spec.containers.0.ports.#.name").Value(), anyList(object.Get("spec.ports.#.targetPort")))
			}
			assert.NotContains(t, all.of("ConfigMap", "Deployment", "StatefulSet", "DaemonSet").text(), "change-me", "a secret outside the Secret")
		})
	}
	complaint, err := kubecheck(t, strings.Replace(output(t, template(t, "1.35.0")), "readinessProbe", "readynessProbe", 1))
	require.Error(t, err)
	assert.Contains(t, complaint, "unknown field")
}

func anyList(list gjson.Result) []any {
	values, _ := list.Value().([]any)
	return values
}

func (m manifests) text() (text string) {
	for _, object := range m {
		text += object.Raw
	}
	return text
}

func TestChartKeepsUnreadyNodesInTheRingAndFromEngines(t *testing.T) {
	t.Parallel()
	for kubernetes, want := range map[string]string{"1.31.2": "PreferClose", "1.34.0-gke.1": "PreferSameNode"} {
		services := parseManifests(t, output(t, template(t, kubernetes))).of("Service")
		assert.True(t, services.named(t, "bi-thermocline-cache-nodes").Get("spec.publishNotReadyAddresses").Bool())
		engines := services.named(t, "bi-thermocline-cache").Get("spec")
		assert.Equal(t, want, engines.Get("trafficDistribution").Str)
		assert.False(t, engines.Get("publishNotReadyAddresses").Bool())
		assert.False(t, engines.Get("internalTrafficPolicy").Exists(), "Local would not fail over")
	}
}

func TestChartGivesTheProxyANameThatANodesCertificateCanBear(t *testing.T) {
	t.Parallel()
	const secured = `cache: {settings: {tls-cert: /tls/tls.crt}}`
	assert.Contains(t, output(t, template(t, "1.35.0", secured)), "--advertise-s3=https://$(POD_NAME).bi-thermocline-cache-nodes.")
	assert.NotContains(t, output(t, template(t, "1.35.0")), "--advertise-s3")
	printed, _ := template(t, "1.35.0", secured, `{cache: {kind: DaemonSet, disks: [{size: 1TiB, hostPath: /ssd}]}, metaproxy: {enabled: true}}`).CombinedOutput()
	assert.Contains(t, string(printed), "tls-cert with the proxy needs cache.kind StatefulSet")
}

func TestChartRestartsOnlyWhatChanged(t *testing.T) {
	t.Parallel()
	before := parseManifests(t, output(t, template(t, "1.35.0"))).workloads()
	after := parseManifests(t, output(t, template(t, "1.35.0", "control: {settings: {budget: 1TiB}}"))).workloads()
	assert.Equal(t, before.named(t, "bi-thermocline-cache").Raw, after.named(t, "bi-thermocline-cache").Raw)
	assert.NotEqual(t, before.named(t, "bi-thermocline-control").Raw, after.named(t, "bi-thermocline-control").Raw)
}

func TestChartRefusesWrongValues(t *testing.T) {
	t.Parallel()
	for values, want := range map[string]string{
		`cache: {replica: 3}`:                                                    "'replica' not allowed",
		`cache: {kind: Deployment}`:                                              "/cache/kind",
		`cache: {kind: DaemonSet}`:                                               "needs hostPath",
		`cache: {disks: [{size: 1TiB}]}`:                                         "needs claim",
		`cache: {disks: [{size: 90Gi, claim: 100Gi}]}`:                           "/cache/disks/0/size",
		`cache: {settings: {origin: null}}`:                                      "cache.settings.origin is needed",
		`cache: {settings: {listen: ":80"}}`:                                     "the chart sets listen itself",
		`settings: {catalog: ""}`:                                                "settings.catalog is needed",
		`settings: {store: "sqlite:/tmp/store.db"}`:                              "/settings/store",
		`settings: {store: "mysql://user:password@db/name"}`:                     "/settings/store",
		`secret: {clientKeys: []}`:                                               "secret.clientKeys is needed",
		`image: {tag: ""}`:                                                       "image.tag is needed",
		`control: {settings: {admin-tls-cert: /tls/tls.crt}}`:                    "admin-tls-cert belongs in settings",
		`metaproxy: {enabled: true, clusters: {bi: 9083}}`:                       "the port 9083 is given twice",
		`gateway: {enabled: true}`:                                               "gateway.settings.backend is needed",
		`gateway: {enabled: true, settings: {backend: b}}`:                       "gateway.settings.redis is needed",
		`gateway: {enabled: true, settings: {backend: b, result-cache: memory}}`: "result-cache must be a Redis",
	} {
		printed, err := template(t, "1.35.0", values).CombinedOutput()
		if assert.Error(t, err, values) {
			assert.Contains(t, string(printed), want)
		}
	}
}
