// Command kubecheck decodes the manifests on standard input into Kubernetes' own types, as strictly as
// the API server does: an unknown or repeated field, or a value of the wrong type, is an error.
package main

import (
	"fmt"
	"io"
	"log"
	"os"
	"strings"

	apps "k8s.io/api/apps/v1"
	core "k8s.io/api/core/v1"
	policy "k8s.io/api/policy/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/json"
	"sigs.k8s.io/yaml"
)

// custom is a resource of the Prometheus operator, whose spec is not checked.
type custom struct {
	meta.TypeMeta `json:",inline"`
	Metadata      meta.ObjectMeta `json:"metadata"`
	Spec          map[string]any  `json:"spec"`
}

func main() {
	manifests, err := io.ReadAll(os.Stdin)
	if err != nil {
		log.Fatal(err)
	}
	for manifest := range strings.SplitSeq(string(manifests), "\n---\n") {
		if err := check([]byte(manifest)); err != nil {
			log.Fatalf("%v, in:\n%s", err, manifest)
		}
	}
}

func check(manifest []byte) error {
	var kind meta.TypeMeta
	if err := yaml.Unmarshal(manifest, &kind); err != nil {
		return err
	}
	object, known := map[string]any{
		"v1 ConfigMap": &core.ConfigMap{}, "v1 Secret": &core.Secret{}, "v1 Service": &core.Service{}, "v1 ServiceAccount": &core.ServiceAccount{},
		"apps/v1 Deployment": &apps.Deployment{}, "apps/v1 StatefulSet": &apps.StatefulSet{}, "apps/v1 DaemonSet": &apps.DaemonSet{},
		"policy/v1 PodDisruptionBudget":           &policy.PodDisruptionBudget{},
		"monitoring.coreos.com/v1 ServiceMonitor": &custom{}, "monitoring.coreos.com/v1 PrometheusRule": &custom{},
	}[kind.APIVersion+" "+kind.Kind]
	if !known {
		return fmt.Errorf("%s %s is no known kind", kind.APIVersion, kind.Kind)
	}
	text, err := yaml.YAMLToJSONStrict(manifest)
	if err != nil {
		return err
	}
	faults, err := json.UnmarshalStrict(text, object)
	if len(faults) > 0 {
		return fmt.Errorf("%v", faults)
	}
	return err
}
