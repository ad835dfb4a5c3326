//go:build e2e

package e2e

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/segmentio/kafka-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/thermocline/thermocline/internal/await"
	"github.com/thermocline/thermocline/internal/lab"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/store/storetest"
)

func TestWhatCountsOfRealTrinoQueries(t *testing.T) {
	t.Parallel()
	table := "counted_" + strings.ToLower(rand.Text()[:8])
	lab.Query(t, "CREATE TABLE "+table+" WITH (partitioned_by = ARRAY['p']) AS SELECT nationkey, name, nationkey % 8 p FROM tpch.tiny.nation")
	t.Cleanup(func() { lab.Query(t, "DROP TABLE "+table) })
	for _, query := range []struct{ sql, failure string }{
		{"EXPLAIN SELECT max(name) FROM %s WHERE p = 0", ""},
		{"EXPLAIN (TYPE IO) SELECT max(name) FROM %s WHERE p = 0", ""},
		{"SELECT nope FROM %s WHERE p = 0", "COLUMN_NOT_FOUND"},
		{`SELECT * FROM "%s$partitions"`, ""},
		{"SELECT * FROM information_schema.columns WHERE table_schema = 'lab' AND table_name = '%s'", ""},
		{"SELECT max(name) FROM %s WHERE p = 99", ""},
		{"EXPLAIN ANALYZE SELECT max(name) FROM %s WHERE p = 1", ""},
		{"SELECT sum(1 / (nationkey - nationkey)) FROM %s WHERE p = 2", "DIVISION_BY_ZERO"},
		{"SELECT max(a.name), max(b.name) FROM %[1]s a JOIN %[1]s b ON a.nationkey = b.nationkey WHERE a.p = 3 AND b.p = 3", ""},
		{"SELECT max(t.name), max(n.comment) FROM %s t JOIN tpch.tiny.nation n ON t.nationkey = n.nationkey WHERE p = 4", ""},
		{"SELECT max(name) FROM %s", ""},
	} {
		if _, err := lab.Execute(t.Context(), lab.Setting(t, "TRINO"), fmt.Sprintf(query.sql, table)); query.failure == "" {
			require.NoError(t, err, query.sql)
		} else {
			require.ErrorContains(t, err, query.failure)
		}
	}

	// Trino reports a query after it has answered. The absence of an access means something only once all are in.
	awaitTrinoEvents(t, table, 12)
	address := storetest.SQLite(t)
	k := eventTopic{deployment: deploy(t), db: storetest.Open(t, address)}
	consumer := k.serve("lineage", "--store", address, "--kafka", lab.Setting(t, "KAFKA"), "--kafka-topic", lab.Setting(t, "KAFKA_TOPIC"), "--kafka-group", table)
	await.That(t, func(c *assert.CollectT) {
		partitions, lag := k.lag(c, consumer)
		assert.Equal(c, eventPartitions, partitions)
		assert.Zero(c, lag)
	})
	var scans []string
	require.NoError(t, k.db.Scans(t.Context(), "", time.Unix(0, 0), lake.Never, func(_ string, _ time.Time, scan lake.Scan) {
		assert.NotEqual(t, "tiny", scan.Table.Database)
		if strings.HasPrefix(scan.Table.Name, table) {
			scans = append(scans, fmt.Sprint(scan.Partitions, scan.Columns))
			assert.True(t, scan.Bytes > 0 || scan.Partitions[0] == "p=2", "bytes of %v", scan)
		}
	}))
	assert.ElementsMatch(t, []string{"[p=1] [name]", "[p=2] [nationkey]", "[p=3] [name nationkey]", "[p=4] [name nationkey]", "[*] [name]"}, scans)
}

// awaitTrinoEvents waits until the lab's topic holds that many queries which mention a word, and returns their events as lines.
func awaitTrinoEvents(t *testing.T, word string, count int) (lines []byte) {
	client := kafka.Client{Addr: kafka.TCP(lab.Setting(t, "KAFKA"))}
	topic, ids, offsets := lab.Setting(t, "KAFKA_TOPIC"), map[string]bool{}, slices.Repeat([]int64{kafka.FirstOffset}, eventPartitions)
	await.That(t, func(c *assert.CollectT) {
		for partition, offset := range offsets {
			fetched, err := client.Fetch(t.Context(), &kafka.FetchRequest{Topic: topic, Partition: partition, Offset: offset, MaxBytes: 16 << 20})
			require.NoError(c, err)
			for record, err := fetched.Records.ReadRecord(); err == nil; record, err = fetched.Records.ReadRecord() {
				event, err := kafka.ReadAll(record.Value)
				require.NoError(c, err)
				if offsets[partition] = record.Offset + 1; strings.Contains(gjson.GetBytes(event, "metadata.query").Str, word) {
					ids[gjson.GetBytes(event, "metadata.queryId").Str] = true
					lines = append(append(lines, event...), '\n')
				}
			}
		}
		assert.Len(c, ids, count)
	})
	return lines
}
