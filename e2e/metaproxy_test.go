//go:build e2e

package e2e

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/e2e/lab"
	"github.com/thermocline/thermocline/internal/await"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/metastore"
	"github.com/thermocline/thermocline/internal/origin/origintest"
)

// Where Trino's catalogs "proxied" and "proxied_plain" expect the proxy, and the node of the buckets
// hot-hdfs and hot-lake, counted from Trino's own port.
const proxiedPort, proxiedPlainPort, aliasNodePort = 70, 71, 72

func besideTrino(t *testing.T, offset int) string {
	_, port, err := net.SplitHostPort(strings.TrimPrefix(lab.Setting(t, "TRINO"), "http://"))
	require.NoError(t, err)
	base, err := strconv.Atoi(port)
	require.NoError(t, err)
	return "127.0.0.1:" + strconv.Itoa(base+offset)
}

// proxied is a schema in one storage, a ring of two nodes that serve it as an alias bucket, and a proxy.
type proxied struct {
	deployment
	schema, root, alias string
	metastore           metastore.Catalog
	proxy               *process
	nodes               []*process
}

const overwrite = ".insert_existing_partitions_behavior=OVERWRITE"

// newProxied makes the table "parts", of which p=hot is tagged and p=cold is not, and the tagged table "whole".
func newProxied(t *testing.T, origin, bucket string) *proxied {
	p := &proxied{
		schema: "proxied_" + strings.ToLower(rand.Text()[:8]),
		deployment: deploy(t, "THERMOCLINE_CLUSTER=bi", "THERMOCLINE_CATALOG="+lab.Setting(t, "METASTORE"),
			"THERMOCLINE_STORE=sqlite:"+filepath.Join(t.TempDir(), "store.db"), "THERMOCLINE_S3_ENDPOINT="+lab.Setting(t, "S3_ENDPOINT"),
			"HADOOP_CONF_DIR="+origintest.HadoopConf(t)),
	}
	p.root, p.alias = origin+"/"+p.schema, "s3://"+bucket+"/"+p.schema
	var err error
	p.metastore, err = metastore.Open(lab.Setting(t, "METASTORE"), nil, metastore.Options{})
	require.NoError(t, err)
	p.query("CREATE SCHEMA hive.$ WITH (location = '" + p.root + "')")
	t.Cleanup(func() { p.query("DROP SCHEMA hive.$ CASCADE") })
	p.query("CREATE TABLE hive.$.parts WITH (partitioned_by = ARRAY['p']) AS SELECT nationkey n, name, IF(nationkey < 10, 'hot', 'cold') p FROM tpch.tiny.nation")
	p.query("CREATE TABLE hive.$.whole WITH (external_location = '" + p.root + "/whole') AS SELECT regionkey n, name FROM tpch.tiny.region")

	invalidator := p.serve("invalidator")
	peers := []string{besideTrino(t, aliasNodePort), besideTrino(t, aliasNodePort+1)}
	for _, address := range peers {
		p.nodes = append(p.nodes, p.serve("cache", "--listen", address, "--peers", strings.Join(peers, ","),
			"--disk", t.TempDir()+":128MiB", "--origin", bucket+"="+origin, "--invalidator", invalidator.admin))
	}
	p.proxy = p.serve("metaproxy", "--metaproxy-listen", "bi="+besideTrino(t, proxiedPort), "--metaproxy-plain-listen", besideTrino(t, proxiedPlainPort),
		"--metaproxy-mount", "s3://"+bucket+"="+origin, "--metaproxy-readable", "bi="+p.root)
	p.pin(".parts/p=hot")
	p.pin(".whole")
	return p
}

func (p *proxied) pin(name string) {
	output, err := p.command("tag", "pin", p.schema+name).CombinedOutput()
	require.NoError(p.t, err, string(output))
}

// query takes "$" after a catalog for the schema.
func (p *proxied) query(sql string, session ...string) [][]any {
	p.t.Helper()
	rows, err := p.try(sql, session...)
	require.NoError(p.t, err, sql)
	return rows
}

func (p *proxied) try(sql string, session ...string) ([][]any, error) {
	return lab.Execute(context.WithoutCancel(p.t.Context()), lab.Setting(p.t, "TRINO"), strings.ReplaceAll(sql, ".$", "."+p.schema), session...)
}

// folders returns those that a query of the table reads.
func (p *proxied) folders(catalog, table string) (folders []string) {
	for _, row := range p.query(fmt.Sprintf(`SELECT DISTINCT regexp_replace("$path", '/[^/]*\z') FROM %s.$.%s`, catalog, table)) {
		folders = append(folders, row[0].(string))
	}
	return folders
}

func (p *proxied) awaitRewritten() {
	p.t.Helper()
	await.That(p.t, func(c *assert.CollectT) {
		require.ElementsMatch(c, []string{p.alias + "/parts/p=hot", p.root + "/parts/p=cold"}, p.folders("proxied", "parts"))
		require.Equal(c, []string{p.alias + "/whole"}, p.folders("proxied", "whole"))
	})
}

func (p *proxied) all(catalog string) [][]any {
	return p.query(fmt.Sprintf("SELECT n, name, p FROM %[1]s.$.parts UNION ALL SELECT n, name, '' FROM %[1]s.$.whole ORDER BY 3, 1, 2", catalog))
}

// checkIntact wants real locations in the metastore itself, and the same rows with and without the proxy.
func (p *proxied) checkIntact(rows int) {
	p.t.Helper()
	for _, table := range []lake.Table{lake.NewTable(p.schema, "parts"), lake.NewTable(p.schema, "whole")} {
		names, err := p.metastore.PartitionNames(p.t.Context(), table)
		require.NoError(p.t, err)
		partitions, err := p.metastore.Partitions(p.t.Context(), table, names)
		require.NoError(p.t, err)
		require.NotEmpty(p.t, partitions)
		for name, partition := range partitions {
			assert.Equal(p.t, lake.Location(p.root).Join(table.Name).Join(name), partition.Location)
		}
	}
	direct := p.all("hive")
	assert.Len(p.t, direct, rows)
	assert.Equal(p.t, direct, p.all("proxied"))
}

func (p *proxied) turnedBack() float64 { return p.proxy.metric(p.t, "metaproxy_turned_back_total") }

func (p *proxied) checkReads() {
	p.t.Log("The tagged partition comes from the nodes, and the other from the origin, with equal rows")
	p.awaitRewritten()
	await.That(p.t, func(c *assert.CollectT) {
		hits := p.nodes[0].metric(c, `cache_gets_total{result="hit"}`)
		p.query("SELECT max(name) FROM proxied.$.parts")
		assert.Greater(c, p.nodes[0].metric(c, `cache_gets_total{result="hit"}`), hits)
	})
	assert.Zero(p.t, p.nodes[0].metric(p.t, `cache_gets_total{result="bypass"}`), "untagged data passed through a node")
	assert.Positive(p.t, p.proxy.metric(p.t, `metaproxy_calls_total{method="get_partitions_by_names",result="cached"}`))
	assert.ElementsMatch(p.t, []string{p.root + "/parts/p=hot", p.root + "/parts/p=cold"}, p.folders("proxied_plain", "parts"))
	p.checkIntact(30)

	p.t.Log("ANALYZE writes back what it read")
	for _, analyze := range []string{"ANALYZE proxied.$.parts WITH (partitions = ARRAY[ARRAY['hot']])", "ANALYZE proxied.$.whole"} {
		before := p.turnedBack()
		await.That(p.t, func(c *assert.CollectT) {
			p.query(analyze)
			assert.Greater(c, p.turnedBack(), before)
			p.awaitRewritten()
		})
	}
	p.checkIntact(30)
}

func (p *proxied) checkDelete(rows int) {
	p.t.Log("DELETE drops a rewritten partition, with its real files")
	p.awaitRewritten()
	p.query("DELETE FROM proxied.$.parts WHERE p = 'hot'")
	p.checkIntact(rows)
	p.query("INSERT INTO proxied.$.parts VALUES (300, 'again', 'hot')")
	p.checkIntact(rows + 1)
}

func (p *proxied) checkDeath(rows int) {
	p.t.Log("With the nodes killed, the next query reads the origin")
	p.pin(".parts/p=hot")
	p.awaitRewritten()
	for _, node := range p.nodes {
		node.kill()
	}
	assert.ElementsMatch(p.t, []string{p.root + "/parts/p=hot", p.root + "/parts/p=cold"}, p.folders("proxied", "parts"))
	p.checkIntact(rows)
}

func TestTrinoReadsHDFSThroughTheProxy(t *testing.T) {
	p := newProxied(t, origintest.NewHDFSFolder(t).URL(), "hot-hdfs")
	p.checkReads()

	t.Log("The nodes take no write to HDFS, so one into a rewritten location fails, and changes nothing")
	for _, write := range [][]string{
		{"INSERT INTO proxied.$.parts VALUES (100, 'new', 'hot')"},
		{"INSERT INTO proxied.$.parts VALUES (100, 'new', 'hot')", "proxied" + overwrite},
		{"INSERT INTO proxied.$.whole VALUES (100, 'new')"},
		{"INSERT INTO proxied.$.whole VALUES (100, 'new')", "proxied" + overwrite},
		{"DELETE FROM proxied.$.whole"},
	} {
		p.awaitRewritten()
		_, err := p.try(write[0], write[1:]...)
		assert.Error(t, err, write)
	}
	p.checkIntact(30)

	t.Log("Trino would report a DELETE that the nodes refused as done, so a managed table keeps its location")
	p.query("CREATE TABLE hive.$.owned AS SELECT 1 n")
	p.pin(".owned")
	await.That(t, func(c *assert.CollectT) {
		assert.Equal(t, []string{p.root + "/owned"}, p.folders("proxied", "owned"))
		assert.Positive(c, p.proxy.metric(c, `metaproxy_locations_total{cluster="bi",outcome="managed_table"}`))
	})
	p.query("DELETE FROM proxied.$.owned")
	assert.Empty(t, p.query("SELECT * FROM hive.$.owned"))

	t.Log("Through the listener that does not rewrite, it succeeds")
	p.query("INSERT INTO proxied_plain.$.parts VALUES (100, 'new', 'hot')")
	p.checkIntact(31)
	p.checkDelete(20)
	p.checkDeath(21)
}

func TestTrinoReadsAndWritesS3ThroughTheProxy(t *testing.T) {
	p := newProxied(t, "s3://lake", "hot-lake")
	p.checkReads()

	t.Log("An append goes through a node to the origin, and its statistics to the metastore")
	p.awaitRewritten()
	p.query("INSERT INTO proxied.$.parts VALUES (100, 'new', 'hot')")
	p.awaitRewritten()
	p.query("INSERT INTO proxied.$.whole VALUES (100, 'new')")
	assert.Positive(t, p.nodes[0].metric(t, "cache_forwarded_total"))
	p.checkIntact(32)

	t.Log("So does an overwrite, which raises no event")
	p.awaitRewritten()
	p.query("INSERT INTO proxied.$.parts VALUES (200, 'only', 'hot')", "proxied"+overwrite)
	p.checkIntact(22)
	p.checkDelete(21)
	p.checkDeath(22)
}
