//go:build e2e

package e2e

import (
	"crypto/rand"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/alluxio/alluxiotest"
	"github.com/thermocline/thermocline/internal/await"
	"github.com/thermocline/thermocline/internal/lab"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/origin/origintest"
	"github.com/thermocline/thermocline/internal/store/storetest"
)

func serveAlluxio(d deployment, server alluxiotest.Server) *process {
	target := server.Target
	return d.serve("invalidator", "--sweep-period", "1s", "--alluxio", "bi="+string(target.Address), "--alluxio-master", "bi="+target.Masters[0],
		"--alluxio-job-master", "bi="+target.JobMasters[0], "--alluxio-proxy", "bi="+server.MuteProxy+","+target.Proxies[0])
}

func TestAlluxioHoldsTheTaggedPartitionsOfAnHDFSTable(t *testing.T) {
	server, folder := alluxiotest.InLab(t, "alluxio"), origintest.NewHDFSFolder(t)
	table := lake.NewTable("alluxio_"+strings.ToLower(rand.Text()[:8]), "t")
	root := folder.Path + "/db/t"
	lab.Query(t, fmt.Sprintf("CREATE SCHEMA hive.%s WITH (location = '%s/db')", table.Database, folder.URL()))
	t.Cleanup(func() { lab.Query(t, fmt.Sprintf("DROP SCHEMA hive.%s CASCADE", table.Database)) })
	lab.Query(t, fmt.Sprintf(`CREATE TABLE %s WITH (partitioned_by = ARRAY['p']) AS SELECT 1 n, CAST(p AS varchar) p
		FROM (VALUES '1', '10', '12:30', 'a b', 'a+b', 'a;b', 'a?b', 'a') t(p)`, table))
	hot := []string{"p=1", "p=12%3A30", "p=a b", "p=a;b", "p=a%3Fb"}

	stored := func() map[string]string {
		files := map[string]string{}
		require.NoError(t, folder.Client.Walk(root, func(name string, info fs.FileInfo, err error) error {
			if err != nil || info.IsDir() {
				return err
			}
			content, err := folder.Client.ReadFile(name)
			files[strings.TrimPrefix(name, root+"/")] = string(content)
			return err
		}))
		return files
	}
	// holds waits until Alluxio has these partitions whole and no others, and serves the bytes that HDFS has.
	holds := func(partitions ...string) {
		t.Helper()
		want, before := map[string]alluxiotest.File{}, stored()
		for name, content := range before {
			for _, partition := range partitions {
				if strings.HasPrefix(name, partition+"/") {
					want[name] = alluxiotest.File{Length: len(content), InAlluxioPercentage: 100}
				}
			}
		}
		require.GreaterOrEqual(t, len(want), len(partitions))
		await.That(t, func(c *assert.CollectT) {
			require.Equal(c, want, server.Files(c, "/hdfs"+root))
			for name := range want {
				assert.Equal(c, before[name], readFromAlluxio(c, server, "/hdfs"+root+"/"+name), name)
			}
		})
		assert.Equal(t, before, stored())
	}

	d := deploy(t, "THERMOCLINE_CLUSTER=bi", "THERMOCLINE_CATALOG="+lab.Setting(t, "METASTORE"), "THERMOCLINE_STORE="+storetest.SQLite(t),
		"HADOOP_CONF_DIR="+origintest.HadoopConf(t), "HADOOP_USER_NAME=thermocline", "THERMOCLINE_S3_ENDPOINT="+lab.Setting(t, "S3_ENDPOINT"))
	invalidator := serveAlluxio(d, server)

	t.Log("Tagged partitions are loaded, and their twins are not")
	files := stored()
	for _, name := range hot {
		d.rows(t, "tag", "pin", table.Partition(name).Target())
	}
	holds(hot...)
	assert.Equal(t, files, stored())
	assert.Contains(t, invalidator.logged(t), "alluxio.proxy.s3.v2.version.enabled=false")
	assert.EqualValues(t, 1, invalidator.metric(t, `alluxio_proxies{cluster="bi"}`))

	t.Log("Trino reads them from Alluxio, whatever their names, and their twins from HDFS")
	address := string(server.Target.Address) + "/hdfs"
	d.serve("metaproxy", "--metaproxy-listen", "bi="+besideTrino(t, proxiedPort),
		"--metaproxy-mount", address+"="+lab.Setting(t, "HDFS"), "--metaproxy-readable", "bi="+folder.URL())
	await.That(t, func(c *assert.CollectT) {
		assert.ElementsMatch(c, [][]any{{"1", true}, {"10", false}, {"12:30", true}, {"a b", true}, {"a+b", false}, {"a;b", true}, {"a?b", true}, {"a", false}},
			lab.Query(t, fmt.Sprintf(`SELECT p, starts_with("$path", '%s/') FROM proxied.%s`, address, table)))
	})

	t.Log("An overwrite is served fresh")
	lab.Query(t, fmt.Sprintf("INSERT INTO %s VALUES (2, '1'), (3, '1'), (4, '12:30')", table), "hive.insert_existing_partitions_behavior=OVERWRITE")
	require.NotEqual(t, files, stored())
	files = stored()
	holds(hot...)

	t.Log("Untagged partitions go, and HDFS keeps every byte")
	d.rows(t, "tag", "ban", table.Partition(hot[0]).Target())
	holds(hot[1:]...)
	for _, name := range hot[1:] {
		d.rows(t, "tag", "ban", table.Partition(name).Target())
	}
	holds()
	assert.Equal(t, files, stored())
}

func TestTrinoReadsAlluxioThroughTheProxy(t *testing.T) {
	const vouchAge = 15 * time.Second
	server, folder := alluxiotest.InLab(t, "alluxio"), origintest.NewHDFSFolder(t)
	p := newProxied(t, folder.URL())
	p.invalidator = serveAlluxio(p.deployment, server)
	p.startProxy(string(server.Target.Address)+"/hdfs"+folder.Path, "--metaproxy-vouch-age", vouchAge.String())
	p.awaitRewritten()
	p.checkIntact(31)
	p.checkAnalyze()

	t.Log("The mount is read-only, so a write into a rewritten location fails, and changes nothing")
	await.That(t, func(c *assert.CollectT) { assert.Equal(c, []string{p.alias + "/owned"}, p.folders("proxied", "owned")) })
	p.checkRefused([]string{"DELETE FROM proxied.$.owned"}, appendToPartition, overwritePartition, appendToTable, overwriteTable)
	p.checkIntact(31)

	t.Log("A file is overwritten in HDFS itself, with no event and no query")
	parts := folder.Path + "/" + p.schema + "/parts/"
	onlyFile := func(partition string) string {
		files, err := folder.Client.ReadDir(parts + partition)
		require.NoError(t, err)
		require.Len(t, files, 1)
		return parts + partition + "/" + files[0].Name()
	}
	cold, err := folder.Client.ReadFile(onlyFile("p=cold"))
	require.NoError(t, err)
	folder.Put(t, "new", cold)
	p.awaitRewritten()
	require.NoError(t, folder.Client.Rename(folder.Path+"/new", onlyFile("p=hot")))
	// The sweep's own bound is a matter of speed. This one holds however slow the machine is.
	changed := time.Now()
	awaitHot := func(rows int64, from string) {
		t.Helper()
		await.That(t, func(c *assert.CollectT) {
			asked := time.Since(changed)
			got, err := p.try(fmt.Sprintf(`SELECT count(*), bool_and(starts_with("$path", '%s/')) FROM proxied.$.parts WHERE p = 'hot'`, from))
			require.NoError(c, err)
			assert.True(t, got[0][0] == rows || asked < vouchAge, "old rows after %s", asked)
			require.Equal(c, [][]any{{rows, true}}, got)
			t.Logf("a query that began after %s read the new rows from %s", asked, from)
		})
	}
	awaitHot(15, p.alias)

	t.Log("Alluxio would hide a file of this name, so its partition is read from HDFS")
	folder.Put(t, p.schema+"/parts/p=hot/_new", cold)
	require.NoError(t, folder.Client.Rename(parts+"p=hot/_new", parts+`p=hot/a\b`))
	changed = time.Now()
	awaitHot(30, p.root)
	await.That(t, func(c *assert.CollectT) { assert.Contains(c, p.invalidator.logged(c), "would hide one of its files") })
	require.NoError(t, folder.Client.Remove(parts+`p=hot/a\b`))
	p.checkDelete(22)
}

// readFromAlluxio does not cache, so that it cannot stand in for a load.
func readFromAlluxio(t require.TestingT, server alluxiotest.Server, path string) string {
	status, stream := server.Post(t, path, "open-file", `{"readType":"NO_CACHE"}`)
	require.Equal(t, http.StatusOK, status, stream)
	call := func(action string) string {
		response, err := http.Post(server.Target.Proxies[0]+"/api/v1/streams/"+stream+"/"+action, "application/json", nil)
		require.NoError(t, err)
		defer func() { _ = response.Body.Close() }()
		body, err := io.ReadAll(response.Body)
		require.NoError(t, err)
		return string(body)
	}
	defer call("close")
	return call("read")
}
