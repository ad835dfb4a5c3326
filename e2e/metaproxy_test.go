//go:build e2e

package e2e

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/await"
	"github.com/thermocline/thermocline/internal/lab"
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

// proxied is a schema in one storage, a cache that serves it under an alias, and a proxy.
type proxied struct {
	deployment
	origin, schema, root, alias string
	metastore                   metastore.Catalog
	invalidator, proxy          *process
	nodes                       []*process
	// wroteUnplanned is set once a write that was to be refused has rightly reached the origin.
	wroteUnplanned bool
}

const overwrite = "proxied.insert_existing_partitions_behavior=OVERWRITE"

// newProxied makes the table "parts", of which p=hot is tagged and p=cold is not, and two tagged tables
// without partitions: the external "whole", and the managed "owned". They have 31 rows.
func newProxied(t *testing.T, origin string) *proxied {
	p := &proxied{
		origin: origin, schema: "proxied_" + strings.ToLower(rand.Text()[:8]),
		deployment: deploy(t, "THERMOCLINE_CLUSTER=bi", "THERMOCLINE_CATALOG="+lab.Setting(t, "METASTORE"),
			"THERMOCLINE_STORE=sqlite:"+filepath.Join(t.TempDir(), "store.db"), "THERMOCLINE_S3_ENDPOINT="+lab.Setting(t, "S3_ENDPOINT"),
			"HADOOP_CONF_DIR="+origintest.HadoopConf(t), "HADOOP_USER_NAME=thermocline"),
	}
	p.root = origin + "/" + p.schema
	var err error
	p.metastore, err = metastore.Open(lab.Setting(t, "METASTORE"), nil, metastore.Options{})
	require.NoError(t, err)
	p.query("CREATE SCHEMA hive.$ WITH (location = '" + p.root + "')")
	t.Cleanup(func() { p.query("DROP SCHEMA hive.$ CASCADE") })
	const quickly = "hive.collect_column_statistics_on_write=false"
	p.query("CREATE TABLE hive.$.parts WITH (partitioned_by = ARRAY['p']) AS SELECT nationkey n, name, IF(nationkey < 10, 'hot', 'cold') p FROM tpch.tiny.nation", quickly)
	p.query("CREATE TABLE hive.$.whole WITH (external_location = '"+p.root+"/whole') AS SELECT regionkey n, name FROM tpch.tiny.region", quickly)
	p.query("CREATE TABLE hive.$.owned AS SELECT 1 n", quickly)
	for _, name := range []string{".parts/p=hot", ".whole", ".owned"} {
		p.pin(name)
	}
	return p
}

// startProxy gives the origin a cache's address.
func (p *proxied) startProxy(address string, flags ...string) {
	p.alias = address + "/" + p.schema
	p.proxy = p.serve(append([]string{
		"metaproxy", "--metaproxy-listen", "bi=" + besideTrino(p.t, proxiedPort), "--metaproxy-plain-listen", besideTrino(p.t, proxiedPlainPort),
		"--metaproxy-mount", address + "=" + p.origin, "--metaproxy-readable", "bi=" + p.root,
	}, flags...)...)
}

// startNodes starts a ring of two.
func (p *proxied) startNodes(bucket string, flags ...string) {
	peers := []string{besideTrino(p.t, aliasNodePort), besideTrino(p.t, aliasNodePort+1)}
	p.nodes = nil
	for _, address := range peers {
		p.nodes = append(p.nodes, p.serve(append([]string{
			"cache", "--listen", address, "--peers", strings.Join(peers, ","),
			"--disk", p.t.TempDir() + ":128MiB", "--origin", bucket + "=" + p.origin, "--invalidator", p.invalidator.admin,
		}, flags...)...))
	}
}

func proxiedByNodes(t *testing.T, origin, bucket string) *proxied {
	p := newProxied(t, origin)
	p.invalidator = p.serve("invalidator")
	p.startProxy("s3://" + bucket)
	p.startNodes(bucket)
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
	// The lab's Trino hardly retries, and its pool still holds connections to nodes that were restarted.
	for tries := 1; tries < 10 && err != nil && strings.HasPrefix(sql, "SELECT") && strings.Contains(err.Error(), "failed to respond"); tries++ {
		rows, err = p.try(sql, session...)
	}
	require.NoError(p.t, err, sql)
	return rows
}

func (p *proxied) try(sql string, session ...string) ([][]any, error) {
	return lab.Execute(context.WithoutCancel(p.t.Context()), lab.Setting(p.t, "TRINO"), strings.ReplaceAll(sql, ".$", "."+p.schema), session...)
}

// folders returns those that queries of the tables read.
func (p *proxied) folders(catalog string, tables ...string) (folders []string) {
	var scans []string
	for _, table := range tables {
		scans = append(scans, fmt.Sprintf(`SELECT "$path" FROM %s.$.%s`, catalog, table))
	}
	for _, row := range p.query(strings.Join(scans, " UNION ALL ")) {
		file := row[0].(string)
		folders = append(folders, file[:strings.LastIndexByte(file, '/')])
	}
	slices.Sort(folders)
	return slices.Compact(folders)
}

func (p *proxied) awaitRewritten() {
	p.t.Helper()
	await.That(p.t, func(c *assert.CollectT) {
		require.ElementsMatch(c, []string{p.alias + "/parts/p=hot", p.root + "/parts/p=cold", p.alias + "/whole"}, p.folders("proxied", "parts", "whole"))
	})
}

func (p *proxied) all(catalog string) [][]any {
	return p.query(fmt.Sprintf(`SELECT n, name, p FROM %[1]s.$.parts UNION ALL SELECT n, name, 'whole' FROM %[1]s.$.whole
		UNION ALL SELECT n, '', 'owned' FROM %[1]s.$.owned`, catalog))
}

// checkIntact wants real locations in the metastore itself, and the same rows with and without the proxy.
func (p *proxied) checkIntact(rows int) {
	p.t.Helper()
	for _, name := range []string{"parts", "whole", "owned"} {
		table := lake.NewTable(p.schema, name)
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
	if !p.wroteUnplanned {
		assert.Len(p.t, direct, rows)
	}
	assert.ElementsMatch(p.t, direct, p.all("proxied"))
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
	p.checkIntact(31)
}

func (p *proxied) checkAnalyze() {
	p.t.Log("ANALYZE writes back what it read")
	for _, analyze := range []string{"ANALYZE proxied.$.parts WITH (partitions = ARRAY[ARRAY['hot']])", "ANALYZE proxied.$.whole"} {
		before := p.turnedBack()
		await.That(p.t, func(c *assert.CollectT) {
			p.query(analyze)
			assert.Greater(c, p.turnedBack(), before)
			p.awaitRewritten()
		})
	}
}

var passingFallback = regexp.MustCompile(`(?m)^thermocline_metaproxy_locations_total\{.*outcome="(changed|store_down|cache_down|eviction_pending|not_vouched)".*$`)

// passingFallbacks returns the counts of the plain locations that went out for a reason of the moment.
func (p *proxied) passingFallbacks() []string {
	return passingFallback.FindAllString(get(p.t, p.proxy.admin+"/metrics"), -1)
}

// checkRefused takes statements, each with its session, that write into a location which is rewritten.
func (p *proxied) checkRefused(writes ...[]string) {
	p.t.Helper()
	for _, write := range writes {
		p.awaitRewritten()
		before := p.passingFallbacks()
		_, err := p.try(write[0], write[1:]...)
		if after := p.passingFallbacks(); err == nil && !slices.Equal(before, after) {
			p.t.Logf("%s was given the plain location, and so reached the origin: %s", write, after)
			p.wroteUnplanned = true
			continue
		}
		assert.Error(p.t, err, write)
		p.t.Logf("%s: %.300v", write, err)
	}
}

var (
	appendToPartition  = []string{"INSERT INTO proxied.$.parts VALUES (100, 'new', 'hot')"}
	overwritePartition = []string{appendToPartition[0], overwrite}
	appendToTable      = []string{"INSERT INTO proxied.$.whole VALUES (100, 'new')"}
	overwriteTable     = []string{appendToTable[0], overwrite}
	emptyTable         = []string{"DELETE FROM proxied.$.whole"}
)

func (p *proxied) checkManagedTableIsEmptied() {
	p.t.Log("Trino would report a DELETE that the nodes refused as done, so a managed table keeps its location")
	assert.Equal(p.t, []string{p.root + "/owned"}, p.folders("proxied", "owned"))
	p.query("DELETE FROM proxied.$.owned")
	assert.Empty(p.t, p.query("SELECT * FROM hive.$.owned"))
	assert.Positive(p.t, p.proxy.metric(p.t, `metaproxy_locations_total{cluster="bi",outcome="managed_table"}`))
}

// checkDelete takes the rows that are left once p=hot has one.
func (p *proxied) checkDelete(rows int) {
	p.t.Log("DELETE drops a rewritten partition, with its real files")
	p.awaitRewritten()
	p.query("DELETE FROM proxied.$.parts WHERE p = 'hot'")
	p.query("INSERT INTO proxied.$.parts VALUES (300, 'again', 'hot')")
	p.checkIntact(rows)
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
	p := proxiedByNodes(t, origintest.NewHDFSFolder(t).URL(), "hot-hdfs")
	p.checkReads()
	p.checkAnalyze()

	t.Log("The nodes take no write to HDFS, so one into a rewritten location fails, and changes nothing")
	p.checkRefused(appendToPartition, overwritePartition, appendToTable, overwriteTable, emptyTable)
	p.checkManagedTableIsEmptied()

	t.Log("Through the listener that does not rewrite, it succeeds")
	p.query("INSERT INTO proxied_plain.$.parts VALUES (100, 'new', 'hot')")
	p.checkIntact(31)
	p.checkDelete(21)
	p.checkDeath(21)
}

func TestTrinoReadsAndWritesS3ThroughTheProxy(t *testing.T) {
	p := proxiedByNodes(t, "s3://lake", "hot-lake")
	p.checkReads()
	p.checkAnalyze()

	t.Log("An append goes through a node to the origin, and its statistics to the metastore")
	p.query(appendToPartition[0])
	p.awaitRewritten()
	p.query(appendToTable[0])
	assert.Positive(t, p.nodes[0].metric(t, "cache_forwarded_total"))
	p.checkIntact(33)

	t.Log("With a key that may only read, it fails")
	for _, node := range p.nodes {
		node.stop()
	}
	keys, secret := filepath.Join(t.TempDir(), "keys.yaml"), filepath.Join(t.TempDir(), "secret")
	require.NoError(t, os.WriteFile(secret, []byte(rand.Text()), 0o600))
	require.NoError(t, os.WriteFile(keys, fmt.Appendf(nil, "- {id: %s, secret: %s, read: [hot-lake]}",
		lab.Setting(t, "AWS_ACCESS_KEY_ID"), lab.Setting(t, "AWS_SECRET_ACCESS_KEY")), 0o600))
	p.startNodes("hot-lake", "--keys-file", keys, "--peer-secret-file", secret)
	p.checkRefused(appendToPartition, appendToTable, overwriteTable)

	t.Log("An optimize fails too, or reaches the origin, and loses or doubles no row")
	before := p.passingFallbacks()
	_, err := p.try("ALTER TABLE proxied.$.parts EXECUTE optimize WHERE p = 'hot'", "proxied.non_transactional_optimize_enabled=true")
	t.Logf("%.300v; plain locations went from %s to %s", err, before, p.passingFallbacks())
	p.checkIntact(33)
	p.checkManagedTableIsEmptied()

	t.Log("An overwrite, which raises no event, goes straight to the origin")
	p.query(overwritePartition[0], overwrite)
	p.checkIntact(22)
	p.checkDelete(22)
	p.checkDeath(22)
}
