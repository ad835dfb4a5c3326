package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"log"
	"net/http"

	"github.com/segmentio/kafka-go"
)

type producer interface {
	WriteMessages(context.Context, ...kafka.Message) error
}

// routes serves the webhooks. Audit must keep concurrent writes whole, as a file does.
func routes(events producer, audit io.Writer) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(http.ResponseWriter, *http.Request) {})
	mux.Handle("POST /events", webhook(func(ctx context.Context, body []byte) error {
		return events.WriteMessages(ctx, kafka.Message{Value: body})
	}))
	mux.Handle("POST /audit", webhook(func(_ context.Context, body []byte) error {
		return appendLines(audit, body)
	}))
	return mux
}

// A webhook stores a request's body. The sender sees success only once it has.
type webhook func(ctx context.Context, body []byte) error

func (store webhook) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	status := http.StatusBadRequest
	body, err := io.ReadAll(r.Body)
	if err == nil {
		status = http.StatusServiceUnavailable
		err = store(r.Context(), body)
	}
	if err != nil {
		log.Printf("%s: %v", r.URL.Path, err)
		http.Error(w, err.Error(), status)
	}
}

// appendLines writes each of the JSON values in batch on a line of its own.
func appendLines(out io.Writer, batch []byte) error {
	var lines bytes.Buffer
	decoder, encoder := json.NewDecoder(bytes.NewReader(batch)), json.NewEncoder(&lines)
	encoder.SetEscapeHTML(false)
	for {
		var entry json.RawMessage
		err := decoder.Decode(&entry)
		if errors.Is(err, io.EOF) {
			_, err = lines.WriteTo(out)
			return err
		}
		if err == nil {
			err = encoder.Encode(entry)
		}
		if err != nil {
			return err
		}
	}
}
