//go:build e2e

package e2e

import (
	"crypto/rand"
	"fmt"
	"maps"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/await"
	"github.com/thermocline/thermocline/internal/lab"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/metastore/hivetest"
	"github.com/thermocline/thermocline/internal/store/storetest"
)

// pinnedCache is an invalidator and a node, for a cluster of their own that has one partition pinned.
type pinnedCache struct {
	deployment
	controller, node *process
	cluster, bucket  string
}

func pinAndCache(t *testing.T, catalog string, partition lake.Partition, invalidatorArgs, nodeArgs []string) pinnedCache {
	cluster, listen := "c"+strings.ToLower(rand.Text()[:8]), lab.UnusedAddress(t)
	p := pinnedCache{
		deployment: deploy(t, "THERMOCLINE_CLUSTER="+cluster, "THERMOCLINE_CATALOG="+catalog, "THERMOCLINE_STORE="+storetest.MySQL(t, lab.Setting(t, "STORE"))),
		cluster:    cluster,
		bucket:     "http://" + listen + "/lake/",
	}
	p.controller = p.serve(append([]string{"invalidator"}, invalidatorArgs...)...)
	p.node = p.serve(append([]string{"cache", "--listen", listen, "--disk", t.TempDir() + ":64MiB", "--admit", "tagged", "--invalidator", p.controller.admin}, nodeArgs...)...)
	p.awaitLog("a cache has started")
	p.awaitLog("msg=reconciled")
	for _, args := range [][]string{{"tag", "pin", partition.String()}, {"tag", "apply"}} {
		output, err := p.command(args...).CombinedOutput()
		require.NoError(t, err, "%s", output)
	}
	p.awaitLog("msg=loaded")
	return p
}

func (p pinnedCache) awaitLog(words string) {
	p.t.Helper()
	await.That(p.t, func(c *assert.CollectT) {
		assert.Contains(c, p.controller.logged(c), words)
	})
}

// bareGet is a GET with no listing before it, which would itself tell the node of a change.
func (p pinnedCache) bareGet(t require.TestingT, key string) (status int, cache string) {
	response, err := http.Get(p.bucket + key)
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
	return response.StatusCode, response.Header.Get("X-Cache")
}

// No lineage daemon runs, and the node trusts a version for a day, so only the sweep can tell it.
func TestTheSweepFindsChangesThatRaiseNoEvent(t *testing.T) {
	table := lake.NewTable("lab", "swept_"+strings.ToLower(rand.Text()[:8]))
	t.Cleanup(func() { lab.Query(t, "DROP TABLE IF EXISTS "+table.String()) })
	lab.Query(t, fmt.Sprintf("CREATE TABLE %s WITH (partitioned_by = ARRAY['y']) AS SELECT 1 v, 1 y", table))
	storage := watchMinIO(t, "lab.db/"+table.Name+"/y=1/")
	p := pinAndCache(t, lab.Setting(t, "METASTORE"), table.Partition("y=1"), []string{"--sweep-period", "1s"}, []string{"--origin", "lake=s3://lake", "--max-age", "1d"})
	await.That(t, func(c *assert.CollectT) {
		assert.Positive(c, p.controller.metric(c, `sweep_listings_total{result="same"}`))
	})
	assert.NotContains(t, p.controller.logged(t), "msg=evicted")

	t.Log("Trino overwrites the partition")
	old := storage.files()
	require.NotEmpty(t, old)
	lab.Query(t, fmt.Sprintf("INSERT INTO %s VALUES (2, 1)", table), "hive.insert_existing_partitions_behavior=OVERWRITE")
	p.awaitLog("the sweep found a change")
	await.That(t, func(c *assert.CollectT) {
		for key := range maps.Keys(old) {
			status, _ := p.bareGet(c, key)
			assert.Equal(c, http.StatusNotFound, status)
		}
	})

	t.Log("A file is put straight into MinIO, and then replaced by one of the same size")
	key := storage.prefix + "by-hand"
	for i, content := range []string{"first", "other"} {
		_, err := storage.client.PutObject(t.Context(), &s3.PutObjectInput{Bucket: aws.String("lake"), Key: &key, Body: strings.NewReader(content)})
		require.NoError(t, err)
		if i == 0 {
			p.awaitLog("files=2")
			_, cache := p.bareGet(t, key)
			assert.Equal(t, "hit", cache, "it is warm before its first read")
		}
		await.That(t, func(c *assert.CollectT) { assert.Equal(c, content, get(c, p.bucket+key)) })
	}
}

func TestAMetastoreThatHangsAndRecovers(t *testing.T) {
	writer := hivetest.NewWriter(t, lab.Setting(t, "METASTORE"))
	partition := writer.Create("orders", "dt").Partition("dt=1")
	writer.Add(partition.Table, partition.Name)
	write := func(content string) {
		require.NoError(t, os.WriteFile(writer.Root+"/draft", []byte(content), 0o600))
		require.NoError(t, os.Rename(writer.Root+"/draft", writer.Folder(partition)+"/data"))
	}
	write("before")
	link := newStoreLink(t, strings.TrimPrefix(lab.Setting(t, "METASTORE"), "thrift://"))
	p := pinAndCache(t, "thrift://"+link.address, partition,
		[]string{"tagger", "--schedule", "@every 1s", "--catalog-timeout", "2s", "--reconcile-period", "2s", "--sweep-period", "0"},
		[]string{"--origin", "lake=file://" + writer.Root, "--max-age", "1s"})
	const file, lag = "orders/dt=1/data", `invalidator_lag_seconds{source="catalog"}`
	require.Equal(t, "before", get(t, p.bucket+file))
	tag := writer.Read(partition).Parameters[lake.TagParameter]
	require.NotEmpty(t, tag)

	t.Log("It accepts connections and never answers, while the partition changes")
	link.set(linkStalled)
	p.awaitLog("cannot follow the catalog")
	p.awaitLog("cannot reconcile")
	write("after")
	writer.Alter(partition, hivetest.Append(2))
	await.That(t, func(c *assert.CollectT) {
		assert.Equal(c, "after", get(c, p.bucket+file), "max-age bounds what the node trusts")
		assert.Greater(c, p.controller.metric(c, lag), 4.0)
	})
	assert.Regexp(t, `cannot follow the catalog.*(timeout|deadline|no answer)`, p.controller.logged(t))
	assert.NotContains(t, p.controller.logged(t), "msg=evicted")
	assert.Len(t, p.rows(t, "tag", "list"), 1)

	t.Log("It recovers")
	link.set(linkOpen)
	p.awaitLog("msg=evicted")
	p.awaitLog("can reconcile again")
	await.That(t, func(c *assert.CollectT) {
		assert.Less(c, p.controller.metric(c, lag), 2.0)
		assert.Empty(c, p.rows(c, "jobs", "list", "--parked"))
	})
	assert.Len(t, p.rows(t, "tag", "list"), 1)
	assert.Equal(t, tag, writer.Read(partition).Parameters[lake.TagParameter])
}
