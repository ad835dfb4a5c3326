//go:build e2e

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/await"
	"github.com/thermocline/thermocline/internal/lab"
	"github.com/thermocline/thermocline/internal/lake"
)

// Each hot value has a cold twin that a wrong escaping, or a match by prefix, would take for it.
func TestAwkwardPartitionValuesFromEventToDrop(t *testing.T) {
	l := newLoop(t)
	hot := []string{"'a/b'", "'12:30'", "'a=b'", "'50%'", "'a+b'", "'#1'", "'it''s'", "'1'", "NULL"}
	cold := []string{"'a%2Fb'", "'12%3A30'", "'a'", "'50'", "'a b'", "'10'"}
	among := func(values []string) string {
		return fmt.Sprintf("(y IN (%s) OR y IS NULL AND %t)", strings.Join(values, ", "), slices.Contains(values, "NULL"))
	}
	read := func(catalog string, values []string) [][]any {
		return lab.Query(t, fmt.Sprintf("SELECT y, sum(n) FROM %s.%s WHERE %s GROUP BY y ORDER BY y", catalog, l.orders, among(values)))
	}
	lab.Query(t, fmt.Sprintf("CREATE TABLE %s WITH (partitioned_by = ARRAY['y']) AS SELECT 1 n, CAST(y AS varchar) y FROM (VALUES %s) t(y)",
		l.orders, strings.Join(slices.Concat(hot, cold), ", ")))
	l.awaitCalm()
	for range hotReads {
		require.Len(t, read("hive", hot), len(hot))
	}
	l.awaitJobs(len(hot), 0)
	want := []string{"y=%231", "y=1", "y=12%3A30", "y=50%25", "y=__HIVE_DEFAULT_PARTITION__", "y=a%2Fb", "y=a%3Db", "y=a+b", "y=it%27s"}
	assert.Equal(t, want, l.tagged(t))

	before := l.minio.gets()
	cached := read("cached", hot)
	assert.Equal(t, before, l.minio.gets())
	assert.Equal(t, read("hive", hot), cached)
	assert.Equal(t, read("hive", cold), read("cached", cold))
	assert.EqualValues(t, len(hot), l.node.metric(t, "cache_pages"))

	lab.Query(t, fmt.Sprintf("DELETE FROM %s WHERE y IN ('1', 'a/b', 'a b')", l.orders))
	want = slices.DeleteFunc(want, func(name string) bool { return name == "y=1" || name == "y=a%2Fb" })
	await.That(t, func(c *assert.CollectT) {
		assert.Len(c, l.rows(c, "tag", "list"), len(want))
		assert.EqualValues(c, len(want), l.node.metric(c, "cache_pages"))
	})
	assert.Equal(t, want, l.tagged(t))

	t.Log("The tags follow a rename, and a ban takes them out of the metastore at once")
	renamed := l.lineitem
	lab.Query(t, fmt.Sprintf("ALTER TABLE %s RENAME TO %s", l.orders, renamed))
	await.That(t, func(c *assert.CollectT) {
		rows := l.rows(c, "tag", "list")
		assert.Len(c, rows, len(want))
		assert.False(c, slices.ContainsFunc(rows, func(row map[string]any) bool { return row["table"] != renamed.Name }))
	})
	l.rows(t, "tag", "ban", renamed.Partition(lake.UnknownPartitions).Target())
	assert.Empty(t, l.tagged(t))
}
