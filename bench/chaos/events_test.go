//go:build e2e && linux

package chaos

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"sync"
	"time"

	"github.com/segmentio/kafka-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/thermocline/thermocline/internal/lab"
)

const (
	topicPartitions = 4
	// repeatEvery is how often an event is put into Kafka twice.
	repeatEvery = 7
)

// events carries Trino's events to a topic of the run's own, and knows what the heat should be.
type events struct {
	url    string
	writer *kafka.Writer

	mu      sync.Mutex
	queries map[string]bool
	// accesses are by "TABLE/PARTITION".
	accesses map[string]int
}

func (r *run) startEvents() {
	transport := &kafka.Transport{MetadataTTL: time.Second}
	client := &kafka.Client{Addr: kafka.TCP(lab.Setting(r.b, "KAFKA")), Transport: transport}
	created, err := client.CreateTopics(r.b.Context(), &kafka.CreateTopicsRequest{Topics: []kafka.TopicConfig{{Topic: r.name, NumPartitions: topicPartitions, ReplicationFactor: 1}}})
	require.NoError(r.b, err)
	require.NoError(r.b, created.Errors[r.name])
	r.events = &events{
		writer:  &kafka.Writer{Addr: client.Addr, Transport: transport, Topic: r.name, RequiredAcks: kafka.RequireAll, BatchSize: 1, BatchBytes: 16 << 20},
		queries: map[string]bool{}, accesses: map[string]int{},
	}
	server := httptest.NewServer(r.events)
	r.events.url = server.URL
	r.b.Cleanup(func() {
		server.Close()
		assert.NoError(r.b, r.events.writer.Close())
		_, err := client.DeleteTopics(context.Background(), &kafka.DeleteTopicsRequest{Topics: []string{r.name}})
		assert.NoError(r.b, err)
		transport.CloseIdleConnections()
	})
}

func (e *events) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	body, err := io.ReadAll(request.Body)
	messages := []kafka.Message{{Value: body}}
	if e.delivered()%repeatEvery == 0 {
		messages = append(messages, messages[0])
	}
	if err == nil {
		err = e.writer.WriteMessages(request.Context(), messages...)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	e.note(gjson.ParseBytes(body))
}

// note counts a query that failed after it had begun to read, which only its event can tell. One that
// succeeded is counted by its client, from its text.
func (e *events) note(event gjson.Result) {
	e.mu.Lock()
	defer e.mu.Unlock()
	id := event.Get("metadata.queryId").Str
	if !e.queries[id] && event.Get("metadata.queryState").Str == "FAILED" {
		ran := event.Get("statistics.completedSplits").Int() > 0 || event.Get("statistics.totalBytes").Int() > 0
		for _, input := range event.Get("ioMetadata.inputs").Array() {
			if input.Get("catalogName").Str != uncached && (ran || input.Get("physicalInputBytes").Int() > 0) {
				for _, name := range input.Get("connectorInfo.partitionIds").Array() {
					e.accesses[input.Get("table").Str+"/"+name.Str]++
				}
			}
		}
	}
	e.queries[id] = true
}

func (e *events) count(partitions []*partition) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, p := range partitions {
		e.accesses[p.String()]++
	}
}

func (e *events) delivered() int64 {
	e.mu.Lock()
	defer e.mu.Unlock()
	return int64(len(e.queries))
}

func (e *events) heat() map[string]int {
	e.mu.Lock()
	defer e.mu.Unlock()
	return maps.Clone(e.accesses)
}

// unreadEvents is how far the offsets in the store are behind the topic's ends.
func (r *run) unreadEvents() (unread int64, _ error) {
	var asked []kafka.OffsetRequest
	for partition := range topicPartitions {
		asked = append(asked, kafka.LastOffsetOf(partition))
	}
	client := kafka.Client{Addr: r.events.writer.Addr, Transport: r.events.writer.Transport}
	ends, err := client.ListOffsets(r.b.Context(), &kafka.ListOffsetsRequest{Topics: map[string][]kafka.OffsetRequest{r.name: asked}})
	if err != nil {
		return 0, err
	}
	for _, end := range ends.Topics[r.name] {
		position, err := r.db.Position(r.b.Context(), fmt.Sprintf("kafka/%s/%[1]s/%d", r.name, end.Partition))
		if err := errors.Join(err, end.Error); err != nil {
			return 0, err
		}
		unread += end.LastOffset - position.At
	}
	return unread, nil
}
