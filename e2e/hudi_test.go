//go:build e2e

package e2e

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/await"
	"github.com/thermocline/thermocline/internal/hudi/huditest"
	"github.com/thermocline/thermocline/internal/lab"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/origin/origintest"
)

// The metastore hears of no commit and no lineage daemon runs, so only the timeline can tell.
func TestAHudiTableIsFollowed(t *testing.T) {
	bucket, name := origintest.NewBucket(t), lake.NewTable("lab", "hudi_"+strings.ToLower(rand.Text()[:8]))
	table := huditest.New(t, bucket.Storage(t, ""), "trips", 9)
	// Each file's size is a power of two, so the sum tells which are held.
	commit := func(action string, write func(*huditest.Instant)) *huditest.Instant {
		instant := table.Begin(action)
		write(instant)
		instant.Complete()
		return instant
	}
	var dead, added string
	commit("commit", func(i *huditest.Instant) {
		dead = i.Base("dt=1", "a", make([]byte, 1))
		i.Base("dt=2", "b", make([]byte, 2))
	})
	commit("commit", func(i *huditest.Instant) { i.Base("dt=1", "a", make([]byte, 4)) })
	t.Cleanup(func() { lab.Query(t, "DROP TABLE IF EXISTS "+name.String()) })
	lab.Query(t, fmt.Sprintf(`CREATE TABLE %s (id varchar, dt varchar) WITH (partitioned_by = ARRAY['dt'], external_location = 's3a://%s/trips',
		extra_properties = MAP(ARRAY['spark.sql.sources.provider'], ARRAY['hudi']))`, name, bucket.Name))
	lab.Query(t, fmt.Sprintf("CALL system.sync_partition_metadata('lab', '%s', 'ADD')", name.Name))

	p := pinAndCache(t, lab.Setting(t, "METASTORE"), name.Partition("dt=1"),
		[]string{"--timeline-period", "1s", "--sweep-period", "1s"}, []string{"--origin", "lake=s3://" + bucket.Name, "--max-age", "1d"})
	expect := func(bytes float64) {
		t.Helper()
		await.That(t, func(c *assert.CollectT) { assert.Equal(c, bytes, p.node.metric(c, "cache_used_bytes")) })
	}
	expect(4)
	plan := p.rows(t, "tag", "plan")
	require.Len(t, plan, 1)
	assert.Equal(t, 4.0, plan[0]["bytes"])

	t.Log("A commit's files are warm before their first read")
	commit("deltacommit", func(i *huditest.Instant) { added = i.Log("dt=1", "a", make([]byte, 8)) })
	expect(4 + 8)
	_, cache := p.bareGet(t, added)
	assert.Equal(t, "hit", cache)

	t.Log("A dead file that was read goes when it is cleaned")
	p.bareGet(t, dead)
	table.Clean(dead)
	expect(4 + 8)
	await.That(t, func(c *assert.CollectT) {
		status, _ := p.bareGet(c, dead)
		assert.Equal(c, http.StatusNotFound, status)
	})

	t.Log("Clustering is rolled back while the invalidator is down")
	clustering := commit("replacecommit", func(i *huditest.Instant) {
		i.Replace("dt=1", "a")
		i.Base("dt=1", "c", make([]byte, 16))
	})
	expect(16)
	assert.Equal(t, 1.0, p.controller.metric(t, `hudi_tables{state="storage"}`))
	assert.Zero(t, p.controller.metric(t, "sweep_locations"))
	p.controller.stop()
	clustering.RollBack()
	p.serve("invalidator", "--admin-listen", strings.TrimPrefix(p.controller.admin, "http://"))
	expect(4 + 8)
}
