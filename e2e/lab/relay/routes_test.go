package main

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/segmentio/kafka-go"
	"github.com/stretchr/testify/require"
)

type fakeTopic struct {
	failure error
	values  []string
}

func (f *fakeTopic) WriteMessages(_ context.Context, messages ...kafka.Message) error {
	if f.failure != nil {
		return f.failure
	}
	for _, message := range messages {
		f.values = append(f.values, string(message.Value))
	}
	return nil
}

func post(handler http.Handler, path, body string) int {
	response := httptest.NewRecorder()
	handler.ServeHTTP(response, httptest.NewRequest(http.MethodPost, path, strings.NewReader(body)))
	return response.Code
}

func TestEventSucceedsOnlyOnceKafkaHasIt(t *testing.T) {
	topic := &fakeTopic{failure: errors.New("broker down")}
	relay := routes(topic, io.Discard)
	require.Equal(t, http.StatusServiceUnavailable, post(relay, "/events", `{"n": 1}`))

	topic.failure = nil
	require.Equal(t, http.StatusOK, post(relay, "/events", `{"n": 1}`))
	require.Equal(t, []string{`{"n": 1}`}, topic.values)
}

func TestAuditEntriesTakeOneLineEach(t *testing.T) {
	var log strings.Builder
	relay := routes(&fakeTopic{}, &log)
	require.Equal(t, http.StatusOK, post(relay, "/audit", "{\n \"query\": \"a&b\"\n}{\"n\": 2}\n"))
	require.NotEqual(t, http.StatusOK, post(relay, "/audit", `{"n": 3}{"torn`))
	require.Equal(t, "{\"query\":\"a&b\"}\n{\"n\":2}\n", log.String())
}
