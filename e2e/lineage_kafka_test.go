//go:build e2e

package e2e

import (
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/segmentio/kafka-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/await"
	"github.com/thermocline/thermocline/internal/lab"
)

const (
	duplicateEvents = `lineage_events_total{result="duplicate"}`
	rejectedEvents  = `lineage_events_total{result="rejected"}`
	lostEvents      = "lineage_lost_events_total"
)

func TestKafkaCountsAreExact(t *testing.T) {
	t.Parallel()
	k := newEventTopic(t, lab.Setting(t, "KAFKA"))
	k.create()
	const round = 600
	sent := 0
	// Each round repeats a third of its queries in another partition, where the other consumer may read them.
	send := func() {
		for partition := range eventPartitions {
			k.produce(partition, kafka.Zstd, syntheticEvents(sent+partition*round/3, round/3)...)
		}
		k.produce(sent/round%eventPartitions, kafka.Zstd, syntheticEvents(sent+round/3, round/3)...)
		sent += round
	}
	share := func(consumers ...*process) {
		await.That(t, func(c *assert.CollectT) {
			held := 0
			for _, consumer := range consumers {
				partitions, _ := k.lag(c, consumer)
				assert.Positive(c, partitions)
				held += partitions
			}
			assert.Equal(c, eventPartitions, held)
		})
	}

	t.Log("A second consumer joins while events flow")
	first := k.consumer()
	send()
	second := k.consumer()
	send()
	share(first, second)
	send()
	k.awaitCount(sent)

	t.Log("The store commits, and its answer is lost")
	for range 3 {
		lostAnswer := k.link.atNextCommit(false)
		send()
		await.That(t, func(c *assert.CollectT) { assert.True(c, lostAnswer.Load()) })
		k.awaitCount(sent)
	}

	t.Log("The store is away, and the lag shows it")
	k.link.set(linkCut)
	send()
	await.That(t, func(c *assert.CollectT) {
		_, one := k.lag(c, first)
		_, other := k.lag(c, second)
		assert.GreaterOrEqual(c, one+other, float64(round*4/3))
		assert.Contains(c, first.logged(c)+second.logged(c), "cannot consume from Kafka")
	})
	k.link.set(linkOpen)
	k.awaitCount(sent)

	t.Log("Both are killed, with a transaction open, and two others take over")
	held := k.link.atNextCommit(true)
	send()
	await.That(t, func(c *assert.CollectT) { assert.True(c, held.Load()) })
	first.kill()
	second.kill()
	third, fourth := k.consumer(), k.consumer()
	send()
	share(third, fourth)
	k.awaitCount(sent)

	t.Log("One is killed while events flow, and the survivor takes its partitions")
	send()
	third.kill()
	send()
	share(fourth)
	await.That(t, func(c *assert.CollectT) {
		_, lag := k.lag(c, fourth)
		assert.Zero(c, lag)
		// The ids alone could keep the counts exact. A rejected event has none, so it tests the offsets.
		assert.Len(c, k.rows(c, "rejected"), sent/round*4)
	})
	k.awaitCount(sent)
	assert.Zero(t, fourth.metric(t, lostEvents))

	t.Log("The store knows the lag too")
	await.That(t, func(c *assert.CollectT) {
		pulse, err := k.db.Pulse(t.Context(), "")
		require.NoError(c, err)
		assert.NotEmpty(c, pulse.Ends)
		for reader, position := range pulse.Positions {
			assert.Equal(c, position, pulse.Ends[reader].At, reader)
		}
	})
}

func TestKafkaOffsetsLostToRetentionAreReported(t *testing.T) {
	t.Parallel()
	k := newEventTopic(t, lab.Setting(t, "KAFKA"))
	k.create()
	consumer := k.consumer()
	k.produce(0, kafka.Zstd, syntheticEvent(0), syntheticEvent(1))
	k.awaitCount(2)
	await.That(t, func(c *assert.CollectT) {
		partitions, _ := k.lag(c, consumer)
		assert.Equal(c, eventPartitions, partitions)
	})

	t.Log("While no consumer runs, also in a partition that had never had an event")
	consumer.stop()
	k.produce(0, kafka.Zstd, syntheticEvent(2), syntheticEvent(3), syntheticEvent(4))
	k.produce(1, kafka.Zstd, syntheticEvent(5))
	k.trim(0, 4)
	k.trim(1, 1)
	consumer = k.consumer()
	k.awaitCount(3)
	await.That(t, func(c *assert.CollectT) { assert.Equal(c, 3.0, consumer.metric(c, lostEvents)) })
	assert.Regexp(t, `Kafka deleted events before they were read.*partition=0 from_offset=2 count=2`, consumer.logged(t))

	t.Log("In mid-stream: behind a stalled store lie more events than a consumer queues, and more bytes than it fetches")
	const small, large = 1200, 20
	k.link.set(linkStalled)
	var events []string
	for i := range small {
		events = append(events, syntheticEvent(100+i))
	}
	k.produce(2, kafka.Zstd, events...)
	for i := range large {
		k.produce(2, 0, paddedEvent(10_000+i, 1<<20))
	}
	k.trim(2, small+large)
	k.link.set(linkOpen)
	k.produce(2, kafka.Zstd, syntheticEvent(6))
	await.That(t, func(c *assert.CollectT) {
		lost := int(consumer.metric(c, lostEvents))
		assert.Greater(c, lost, 3)
		assert.Equal(c, 7+small+large, k.count(c)+lost, "each event is counted, or reported as lost")
	})
	assert.NotContains(t, consumer.logged(t), "cannot consume")
}

func TestKafkaBadAndLargeEvents(t *testing.T) {
	t.Parallel()
	k := newEventTopic(t, lab.Setting(t, "KAFKA"))
	consumer := k.consumer()
	await.That(t, func(c *assert.CollectT) {
		assert.Contains(c, consumer.logged(c), "topic "+k.name+": [3] Unknown Topic")
	})

	k.create()
	k.produce(0, kafka.Zstd, syntheticEvent(1), `{"metadata":{"query":"SECRET"`, syntheticEvent(2))
	for i, size := range []int{64 << 20, 64<<20 + 1, 100 << 20} {
		k.produce(0, kafka.Zstd, paddedEvent(10+i, size))
	}
	k.produce(0, kafka.Gzip, syntheticEvent(3))
	k.produce(1, kafka.Snappy, syntheticEvent(3))
	k.produce(2, kafka.Lz4, syntheticEvent(4))
	k.endTransaction(2)
	k.awaitCount(5)
	await.That(t, func(c *assert.CollectT) {
		assert.Equal(c, 1.0, consumer.metric(c, duplicateEvents))
		assert.Equal(c, 3.0, consumer.metric(c, rejectedEvents))
		assert.Equal(c, 1.0, consumer.metric(c, `lineage_events_total{result="ignored"}`))
	})
	var kept []string
	for _, row := range k.rows(t, "rejected") {
		kept = append(kept, fmt.Sprint(strings.TrimPrefix(row["source"].(string), "topic "+k.name+", "), ": ", row["reason"]))
	}
	assert.Equal(t, []string{
		"partition 0, offset 1: not JSON: unexpected EOF, at byte 29",
		"partition 0, offset 4: the event is larger than 64 MiB",
		"partition 0, offset 5: the event is larger than 64 MiB, or its batch inflates to more than 80 MiB",
	}, kept)
	consumer.stop()
	assert.NotContains(t, consumer.logged(t), "SECRET")
}

func TestKafkaTopicIsRecreated(t *testing.T) {
	t.Parallel()
	k := newEventTopic(t, lab.Setting(t, "KAFKA"))
	k.create()
	k.produce(0, kafka.Zstd, syntheticEvent(1), syntheticEvent(2), syntheticEvent(3))
	k.consumer()
	k.awaitCount(3)
	k.delete()
	k.create()
	k.produce(0, kafka.Zstd, syntheticEvent(4))
	k.awaitCount(4)
}

func TestUnreachableKafkaIsNamedAndRetried(t *testing.T) {
	t.Parallel()
	closed := freeLoopbackAddress(t)
	consumer := newEventTopic(t, closed).consumer()
	await.That(t, func(c *assert.CollectT) {
		assert.Regexp(c, `(?s)(kafka \[`+closed+`\].*retry_in.*){2}`, consumer.logged(c))
	})
}

func syntheticEvent(id int) string {
	return fmt.Sprintf(`{"id":"%d","time":%q,"reads":[{"database":"d","table":"t","partitions":["k=a"]}]}`,
		id, time.Now().Add(-time.Minute).Format(time.RFC3339))
}

// syntheticEvents ends with one that cannot be read.
func syntheticEvents(firstID, count int) (events []string) {
	for i := range count {
		events = append(events, syntheticEvent(firstID+i))
	}
	return append(events, "{oops")
}

func paddedEvent(id, size int) string {
	event := strings.TrimSuffix(syntheticEvent(id), "}") + `,"plan":"`
	return event + strings.Repeat("x", size-len(event)-2) + `"}`
}

func freeLoopbackAddress(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, listener.Close())
	return listener.Addr().String()
}
