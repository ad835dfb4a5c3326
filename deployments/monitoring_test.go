//go:build e2e

package deployments

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/segmentio/kafka-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/thermocline/thermocline/internal/await"
	"github.com/thermocline/thermocline/internal/lab"
	"github.com/thermocline/thermocline/internal/metastore/hivetest"
	"github.com/thermocline/thermocline/internal/origin/origintest"
	"github.com/thermocline/thermocline/internal/store/storetest"
)

const dashboardFile = "helm/thermocline/monitoring/dashboard.json"

// boundedLabels take their values from the code or from the settings. A new one belongs here only if no
// table, path, user or client can add to its values.
var boundedLabels = []string{
	"action", "by", "cluster", "coordinator", "daemon", "enforced", "feed", "goversion", "guard", "kind",
	"le", "method", "outcome", "partition", "reason", "result", "source", "state", "topic", "version",
}

func TestAlertRulesPassTheirTests(t *testing.T) {
	t.Parallel()
	promtool := tool(t, "prometheus", "usr/bin/promtool")
	run(t, promtool, "check", "rules", "--lint-fatal", alertsFile)
	run(t, promtool, append([]string{"test", "rules"}, alertTestFiles...)...)
}

// fleet is every daemon at work, and one more process that cannot reach its metastore.
type fleet struct {
	targets []string
	// work makes one more of everything that is counted.
	work func(t require.TestingT)
	// change alters the tagged table, which leads to an eviction.
	change func()
}

func newTopic(t *testing.T) string {
	name, client := "test-"+rand.Text(), &kafka.Client{Addr: kafka.TCP(lab.Setting(t, "KAFKA"))}
	created, err := client.CreateTopics(t.Context(), &kafka.CreateTopicsRequest{Topics: []kafka.TopicConfig{{Topic: name, NumPartitions: 1, ReplicationFactor: 1}}})
	require.NoError(t, err)
	require.NoError(t, created.Errors[name])
	t.Cleanup(func() {
		_, err := client.DeleteTopics(context.Background(), &kafka.DeleteTopicsRequest{Topics: []string{name}})
		assert.NoError(t, err)
	})
	return name
}

func startFleet(t *testing.T) *fleet {
	bucket, hive, topic := origintest.NewBucket(t), hivetest.NewWriter(t, lab.Setting(t, "METASTORE")), newTopic(t)
	table, program, f := tableIn(t, hive, bucket), unpackedDeb(t)+"/usr/bin/thermocline", &fleet{}
	env := append(labKeys(t), "THERMOCLINE_CLUSTER=bi", "THERMOCLINE_CATALOG="+lab.Setting(t, "METASTORE"),
		"THERMOCLINE_STORE="+storetest.SQLite(t), "THERMOCLINE_S3_ENDPOINT="+bucket.Endpoint)
	serve := func(address string, args ...string) *process {
		f.targets = append(f.targets, address+":9200")
		p := start(t, env, append([]string{program, "serve", "--admin-listen", address + ":9200"}, args...)...)
		p.await(t, func(c *assert.CollectT) { get(c, "http://"+address+":9200/readyz") })
		return p
	}
	control, proxy, sick, nowhere, nodes, lake := ownAddress(), ownAddress(), ownAddress(), ownAddress(), []string{ownAddress(), ownAddress()}, "s3://"+bucket.Name
	serve(control, "lineage", "tagger", "invalidator", "--min-heat", "0.1", "--schedule", "@every 1s", "--sweep-period", "1s",
		"--kafka", lab.Setting(t, "KAFKA"), "--kafka-topic", topic, "--kafka-group", topic, "--alluxio", "etl=alluxio://"+nowhere+":19998")
	for _, node := range nodes {
		serve(node, "cache", "--listen", node+":9100", "--peers", nodes[0]+":9100,"+nodes[1]+":9100", "--disk", t.TempDir()+":64MiB",
			"--origin", "hot="+lake, "--invalidator", "http://"+control+":9200")
	}
	serve(proxy, "metaproxy", "--metaproxy-listen", "bi="+proxy+":9084", "--metaproxy-mount", "s3://hot="+lake, "--metaproxy-readable", "bi="+lake)
	gateway := ownAddress()
	serve(gateway, "gateway", "--listen", gateway+":8080", "--backend", "bi="+lab.Setting(t, "TRINO"), "--backend", "etl=http://"+nowhere+":8080",
		"--result-cache", "redis://"+nowhere+":6379", "--result-catalog", "hive")
	await.That(t, func(c *assert.CollectT) { queryThrough(c, "http://"+gateway+":8080") })

	settings := filepath.Join(t.TempDir(), "sick.yaml")
	write(t, settings, "")
	misconfigured := serve(sick, "lineage", "tagger", "metaproxy", "--config", settings, "--store", storetest.SQLite(t), "--min-heat", "0.1",
		"--schedule", "@every 1s", "--catalog", "thrift://"+nowhere+":9083", "--metaproxy-plain-listen", sick+":9084")
	write(t, settings, "no-such-setting: 1")

	proxied, unreachable, ctx := openCatalog(t, "thrift://"+proxy+":9084"), openCatalog(t, "thrift://"+sick+":9084"), t.Context()
	f.work = func(t require.TestingT) {
		for _, address := range []string{control, sick} {
			status, reply := call(t, http.DefaultClient, "http://"+address+":9200/v1/events", "", event(table.Table.Database, table.Table.Name))
			require.Equal(t, http.StatusOK, status, reply)
		}
		require.NoError(t, misconfigured.Process.Signal(syscall.SIGHUP))
		get(t, "http://"+nodes[0]+":9100/hot/orders/file")
		_, err := unreachable.Databases(ctx)
		require.Error(t, err)
		require.Equal(t, "s3://hot/orders", locationOf(t, proxied, table))
	}
	await.That(t, func(c *assert.CollectT) { f.work(c) })
	f.change = func() { hive.Alter(table, hivetest.Append(2)) }
	return f
}

type prometheus string

func startPrometheus(t *testing.T, targets []string) prometheus {
	rules, err := filepath.Abs(alertsFile)
	require.NoError(t, err)
	folder, address := t.TempDir(), ownAddress()+":9090"
	write(t, folder+"/prometheus.yaml", fmt.Sprintf(`
global: {scrape_interval: 1s, evaluation_interval: 1s}
rule_files: [%q]
scrape_configs: [{job_name: thermocline, static_configs: [{targets: [%s]}]}]
`, rules, strings.Join(targets, ", ")))
	start(t, nil, tool(t, "prometheus", "usr/bin/prometheus"), "--config.file", folder+"/prometheus.yaml", "--storage.tsdb.path", folder,
		"--web.listen-address", address).await(t, func(c *assert.CollectT) { get(c, "http://"+address+"/-/ready") })
	return prometheus("http://" + address + "/api/v1/")
}

func (p prometheus) query(t require.TestingT, expression string) gjson.Result {
	return gjson.Get(get(t, string(p)+"query?query="+url.QueryEscape(expression)), "data.result")
}

// selectors are the series that an expression names, with their label matchers.
func selectors(expression string) []string {
	return captures(`\b((?:up\b|\w+_\w+)(?:\{[^}]*\})?)(?:[^\w(]|$)`, expression)
}

func TestDashboardAndAlertsOnRealMetrics(t *testing.T) {
	f := startFleet(t)
	server := startPrometheus(t, f.targets)

	// As Grafana fills them in, with All chosen.
	variables := strings.NewReplacer("$job", "(thermocline)", "$instance", ".*", "$__rate_interval", "1m")
	dashboard := gjson.Parse(variables.Replace(read(t, dashboardFile)))
	queries := dashboard.Get("panels.#.targets|@flatten").Array()
	require.NotEmpty(t, queries)
	var named []string
	for _, query := range queries {
		named = append(named, selectors(query.Get("expr").Str)...)
	}
	for _, rule := range alerts(t) {
		require.NotEmpty(t, selectors(rule.Expr), rule.Alert)
		named = append(named, selectors(rule.Expr)...)
	}
	await.That(t, func(c *assert.CollectT) {
		f.work(c)
		for _, selector := range distinct(named) {
			assert.NotEmpty(c, server.query(c, selector).Array(), "no series is %s", selector)
		}
	})
	await.That(t, func(c *assert.CollectT) {
		f.change()
		for _, query := range queries {
			series := server.query(c, query.Get("expr").Str)
			assert.NotEmpty(c, series.Array(), "no data for %s", query.Get("expr"))
			for _, label := range captures(`\{\{(\w+)\}\}`, query.Get("legendFormat").Str) {
				assert.NotEmpty(c, series.Get("0.metric."+label).Str, "%s has no label %s for its legend", query.Get("expr"), label)
			}
		}
	})
	for _, variable := range dashboard.Get(`templating.list.#(type=="query")#.query`).Array() {
		parts := regexp.MustCompile(`^label_values\((.*), (\w+)\)$`).FindStringSubmatch(variable.Str)
		assert.NotEmpty(t, server.query(t, parts[1]).Get("0.metric."+parts[2]).Str, variable.Str)
	}

	await.That(t, func(c *assert.CollectT) {
		f.work(c)
		rules := gjson.Get(get(c, string(server)+"rules"), "data.groups.#.rules|@flatten")
		assert.Len(c, rules.Get(`#(health=="ok")#`).Array(), len(alerts(t)))
		assert.Subset(c, anyList(rules.Get(`#(state!="inactive")#.name`)),
			[]any{
				"ThermoclineReloadFailed", "ThermoclinePlanFailing", "ThermoclineProxyFailing", "ThermoclineAlluxioDown",
				"ThermoclineClusterUnreachable", "ThermoclineGatewayHasNoRedis", "ThermoclineResultCacheOff",
			})
	})

	for _, target := range f.targets {
		metrics := get(t, "http://"+target+"/metrics")
		lint := command(t, tool(t, "prometheus", "usr/bin/promtool"), "check", "metrics")
		lint.Stdin = strings.NewReader(metrics)
		output(t, lint)
		for _, name := range captures(`(?m)^# TYPE (\S+)`, metrics) {
			assert.Regexp(t, `^(thermocline|go|process)_`, name)
		}
		labels := strings.Join(captures(`(?m)^thermocline_\w+\{(.*)\}`, metrics), ",")
		assert.Subset(t, boundedLabels, distinct(captures(`(\w+)="`, labels)))
		assert.NotContains(t, labels, "orders", "a table's name")
		t.Logf("%s has %d series", target, len(captures(`(?m)^(\w)`, metrics)))
	}
}
