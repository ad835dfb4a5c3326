//go:build e2e

package e2e

import (
	"context"
	"crypto/rand"
	"net/url"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/await"
	"github.com/thermocline/thermocline/internal/lab"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/internal/store/storetest"
)

const eventPartitions = 3

// eventTopic is a Kafka topic of the test's own, with a MariaDB database for its counts.
type eventTopic struct {
	deployment
	name   string
	client *kafka.Client
	db     *store.Store
	// The consumers reach the database through link, at linkedStore.
	link        *storeLink
	linkedStore string
}

func newEventTopic(t *testing.T, broker string) *eventTopic {
	direct := storetest.MySQL(t, lab.Setting(t, "STORE"))
	address, err := url.Parse(direct)
	require.NoError(t, err)
	transport := &kafka.Transport{MetadataTTL: 200 * time.Millisecond}
	t.Cleanup(transport.CloseIdleConnections)
	k := &eventTopic{
		deployment: deploy(t, "THERMOCLINE_STORE="+direct), name: "test-" + rand.Text(),
		client: &kafka.Client{Addr: kafka.TCP(broker), Transport: transport}, db: storetest.Open(t, direct), link: newStoreLink(t, address.Host),
	}
	address.Host = k.link.address
	k.linkedStore = address.String()
	return k
}

// consumer takes further flags, and another broker with them.
func (k *eventTopic) consumer(flags ...string) *process {
	if len(flags) == 0 {
		flags = []string{"--kafka", k.client.Addr.String(), "--kafka-group", k.name}
	}
	return k.serve(append([]string{"lineage", "--store", k.linkedStore, "--kafka-topic", "adhoc=" + k.name}, flags...)...)
}

func (k *eventTopic) create() {
	await.That(k.t, func(c *assert.CollectT) {
		created, err := k.client.CreateTopics(k.t.Context(), &kafka.CreateTopicsRequest{
			Topics: []kafka.TopicConfig{{Topic: k.name, NumPartitions: eventPartitions, ReplicationFactor: 1}},
		})
		require.NoError(c, err)
		// A consumer that looks for a deleted topic can make the broker create it, with one partition.
		if err := created.Errors[k.name]; err != nil {
			assert.ErrorIs(c, err, kafka.TopicAlreadyExists)
		}
	})
	k.t.Cleanup(k.delete)
}

func (k *eventTopic) delete() {
	_, err := k.client.DeleteTopics(context.Background(), &kafka.DeleteTopicsRequest{Topics: []string{k.name}})
	require.NoError(k.t, err)
}

// produce retries, as a producer would while a new topic finds its leaders.
func (k *eventTopic) produce(partition int, codec kafka.Compression, values ...string) {
	await.That(k.t, func(c *assert.CollectT) {
		var records []kafka.Record
		for _, value := range values {
			records = append(records, kafka.Record{Value: kafka.NewBytes([]byte(value))})
		}
		produced, err := k.client.Produce(k.t.Context(), &kafka.ProduceRequest{
			Topic: k.name, Partition: partition, RequiredAcks: kafka.RequireAll, Compression: codec, Records: kafka.NewRecordReader(records...),
		})
		require.NoError(c, err)
		assert.NoError(c, produced.Error)
	})
}

// endTransaction makes the broker write a marker into a partition.
func (k *eventTopic) endTransaction(partition int) {
	ctx := k.t.Context()
	await.That(k.t, func(c *assert.CollectT) {
		begun, err := k.client.InitProducerID(ctx, &kafka.InitProducerIDRequest{TransactionalID: k.name, TransactionTimeoutMs: 60_000})
		require.NoError(c, err)
		require.NoError(c, begun.Error)
		id, epoch := begun.Producer.ProducerID, begun.Producer.ProducerEpoch
		_, err = k.client.AddPartitionsToTxn(ctx, &kafka.AddPartitionsToTxnRequest{
			TransactionalID: k.name, ProducerID: id, ProducerEpoch: epoch, Topics: map[string][]kafka.AddPartitionToTxn{k.name: {{Partition: partition}}},
		})
		require.NoError(c, err)
		ended, err := k.client.EndTxn(ctx, &kafka.EndTxnRequest{TransactionalID: k.name, ProducerID: id, ProducerEpoch: epoch, Committed: true})
		require.NoError(c, err)
		require.NoError(c, ended.Error)
	})
}

// trim deletes the offsets before one, as retention does.
func (k *eventTopic) trim(partition int32, offset int64) {
	reply, err := k.client.Transport.RoundTrip(k.t.Context(), k.client.Addr, &trimRequest{
		Topics: []trimTopic{{Name: k.name, Partitions: []trimPartition{{Index: partition, Offset: offset}}}}, TimeoutMs: 30_000,
	})
	require.NoError(k.t, err)
	require.Equal(k.t, offset, reply.(*trimResponse).Topics[0].Partitions[0].FirstOffset)
}

func (k *eventTopic) count(t require.TestingT) (accesses int) {
	require.NoError(t, k.db.Scans(context.Background(), "adhoc", time.Unix(0, 0), lake.Never, func(_ string, _ time.Time, scan lake.Scan) {
		accesses += len(scan.Partitions)
	}))
	return accesses
}

func (k *eventTopic) awaitCount(accesses int) {
	k.t.Helper()
	await.That(k.t, func(c *assert.CollectT) { assert.Equal(c, accesses, k.count(c)) })
}

var lagSeries = regexp.MustCompile(`(?m)^thermocline_lineage_kafka_lag_events\{.*\} (\S+)$`)

// lag returns how many partitions a consumer holds, and their lag in all.
func (k *eventTopic) lag(t require.TestingT, consumer *process) (partitions int, total float64) {
	series := lagSeries.FindAllStringSubmatch(get(t, consumer.admin+"/metrics"), -1)
	for _, one := range series {
		lag, err := strconv.ParseFloat(one[1], 64)
		require.NoError(t, err)
		total += lag
	}
	return len(series), total
}

// The client library lacks Kafka's DeleteRecords call, but can be taught one.
func init() { protocol.Register(&trimRequest{}, &trimResponse{}) }

type trimRequest struct {
	Topics    []trimTopic `kafka:"min=v1,max=v1"`
	TimeoutMs int32       `kafka:"min=v1,max=v1"`
}

type trimTopic struct {
	Name       string          `kafka:"min=v1,max=v1"`
	Partitions []trimPartition `kafka:"min=v1,max=v1"`
}

type trimPartition struct {
	Index  int32 `kafka:"min=v1,max=v1"`
	Offset int64 `kafka:"min=v1,max=v1"`
}

type trimResponse struct {
	ThrottleMs int32 `kafka:"min=v1,max=v1"`
	Topics     []struct {
		Name       string `kafka:"min=v1,max=v1"`
		Partitions []struct {
			Index       int32 `kafka:"min=v1,max=v1"`
			FirstOffset int64 `kafka:"min=v1,max=v1"`
			ErrorCode   int16 `kafka:"min=v1,max=v1"`
		} `kafka:"min=v1,max=v1"`
	} `kafka:"min=v1,max=v1"`
}

func (*trimRequest) ApiKey() protocol.ApiKey  { return protocol.DeleteRecords } //nolint:revive // the library's name
func (*trimResponse) ApiKey() protocol.ApiKey { return protocol.DeleteRecords } //nolint:revive // the library's name
