//go:build e2e

package lineage_test

import (
	"context"
	"crypto/rand"
	"net"
	"testing"
	"time"

	"github.com/segmentio/kafka-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/e2e/lab"
	"github.com/thermocline/thermocline/internal/await"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/internal/store/storetest"
	"github.com/thermocline/thermocline/lineage"
)

const topicPartitions = 3

// topic is a Kafka topic of the test's own, with a MariaDB database for its counts.
type topic struct {
	*testing.T
	name   string
	client *kafka.Client
	db     *store.Store
}

func newTopic(t *testing.T) *topic {
	k := &topic{T: t, name: "test-" + rand.Text(), db: storetest.Open(t, storetest.MySQL(t, lab.Setting(t, "STORE")))}
	k.client = &kafka.Client{Addr: kafka.TCP(lab.Setting(t, "KAFKA")), Transport: &kafka.Transport{MetadataTTL: 200 * time.Millisecond}}
	return k
}

func (k *topic) create() {
	await.That(k, func(c *assert.CollectT) {
		created, err := k.client.CreateTopics(k.Context(), &kafka.CreateTopicsRequest{
			Topics: []kafka.TopicConfig{{Topic: k.name, NumPartitions: topicPartitions, ReplicationFactor: 1}},
		})
		require.NoError(c, err)
		assert.NoError(c, created.Errors[k.name])
	})
	k.Cleanup(k.delete)
}

func (k *topic) delete() {
	_, err := k.client.DeleteTopics(context.Background(), &kafka.DeleteTopicsRequest{Topics: []string{k.name}})
	require.NoError(k, err)
}

// produce retries, as a producer would while a new topic finds its leaders.
func (k *topic) produce(partition int, values ...string) {
	await.That(k, func(c *assert.CollectT) {
		var records []kafka.Record
		for _, value := range values {
			records = append(records, kafka.Record{Value: kafka.NewBytes([]byte(value))})
		}
		produced, err := k.client.Produce(k.Context(), &kafka.ProduceRequest{
			Topic: k.name, Partition: partition, RequiredAcks: kafka.RequireAll, Compression: kafka.Zstd, Records: kafka.NewRecordReader(records...),
		})
		require.NoError(c, err)
		assert.NoError(c, produced.Error)
	})
}

func (k *topic) config() lineage.Config {
	return lineage.Config{Store: k.db, KafkaBrokers: []string{lab.Setting(k, "KAFKA")}, KafkaGroup: k.name, KafkaTopics: map[string]string{k.name: "adhoc"}}
}

func (k *topic) awaitCount(count int) {
	k.Helper()
	await.That(k, func(c *assert.CollectT) { assert.Equal(c, map[string]int{"adhoc d.t/k=a": count}, accesses(c, k.db)) })
}

func TestKafkaConsumerResumesFromTheStore(t *testing.T) {
	t.Parallel()
	k := newTopic(t)
	first := start(t, k.config())
	await.That(t, func(c *assert.CollectT) { assert.Contains(c, first.logged(), "topic "+k.name+": [3] Unknown Topic") })

	k.create()
	k.produce(0, ownEvent(1, "k=a"), "{oops", "", ownEvent(2, "k=a"))
	k.produce(1, ownEvent(2, "k=a"), ownEvent(3, "k=a"))
	k.awaitCount(3)
	await.That(t, func(c *assert.CollectT) {
		assert.Equal(c, 1, first.count(c, "duplicate"))
		assert.Equal(c, 2, first.count(c, "rejected"))
		assert.Contains(c, first.logged(), k.name+", partition 0, offset 1")
	})
	first.stop()

	k.produce(0, ownEvent(4, "k=a"))
	second := start(t, k.config())
	k.awaitCount(4)
	assert.Zero(t, second.count(t, "duplicate"))
}

func TestKafkaTopicIsRecreated(t *testing.T) {
	t.Parallel()
	k := newTopic(t)
	k.create()
	k.produce(0, ownEvent(1, "k=a"), ownEvent(2, "k=a"), ownEvent(3, "k=a"))
	start(t, k.config())
	k.awaitCount(3)
	k.delete()
	k.create()
	k.produce(0, ownEvent(4, "k=a"))
	k.awaitCount(4)
}

func TestUnreachableKafkaIsNamedAndRetried(t *testing.T) {
	t.Parallel()
	closed, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, closed.Close())
	config := newTopic(t).config()
	config.KafkaBrokers = []string{closed.Addr().String()}
	d := start(t, config)
	await.That(t, func(c *assert.CollectT) {
		assert.Regexp(c, `(?s)(kafka \[`+closed.Addr().String()+`\].*retry_in.*){2}`, d.logged())
	})
}
