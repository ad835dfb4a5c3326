package deployments

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
)

const alertsFile = "helm/thermocline/monitoring/alerts.yaml"

var alertTestFiles = []string{"testdata/alerts_test.yaml", "testdata/slow_alerts_test.yaml"}

type alert struct {
	Alert, Expr         string
	Labels, Annotations map[string]string
}

func read(t require.TestingT, path string) string {
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}

func alerts(t *testing.T) (all []alert) {
	var file struct{ Groups []struct{ Rules []alert } }
	require.NoError(t, yaml.Unmarshal([]byte(read(t, alertsFile)), &file))
	for _, group := range file.Groups {
		all = append(all, group.Rules...)
	}
	require.NotEmpty(t, all)
	return all
}

// captures returns the first group of every match.
func captures(pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

func TestEachAlertHasItsRunbookEntry(t *testing.T) {
	var want []string
	for _, rule := range alerts(t) {
		want = append(want, rule.Alert+"\n\n**"+rule.Labels["severity"])
		assert.Equal(t, "docs/runbook.md#"+strings.ToLower(rule.Alert), rule.Annotations["runbook"])
	}
	assert.Equal(t, want, captures(`(?m)^### (Thermocline\w+\s+\**\w*)`, read(t, "../docs/runbook.md")))
}

func TestEachAlertIsTestedFiringAndQuiet(t *testing.T) {
	type testFile struct {
		Tests []struct {
			Cases []struct {
				Alertname string
				Firing    []any `yaml:"exp_alerts"`
			} `yaml:"alert_rule_test"`
		}
	}
	tested := map[bool][]string{}
	for _, path := range alertTestFiles {
		var file testFile
		require.NoError(t, yaml.Unmarshal([]byte(read(t, path)), &file))
		for _, test := range file.Tests {
			for _, c := range test.Cases {
				tested[len(c.Firing) > 0] = append(tested[len(c.Firing) > 0], c.Alertname)
			}
		}
	}
	for _, rule := range alerts(t) {
		assert.Contains(t, tested[true], rule.Alert, "no case fires it")
		assert.Contains(t, tested[false], rule.Alert, "no case keeps it quiet")
	}
}
