// Relay takes the lab's webhooks. It forwards Trino's query events to Kafka,
// for which Trino 434 has no listener, and appends MinIO's audit entries to a file.
package main

import (
	"flag"
	"log"
	"net/http"
	"os"
	"time"

	"github.com/segmentio/kafka-go"
)

func main() {
	listen := flag.String("listen", "", "the `host:port` to serve on")
	broker := flag.String("kafka", "", "a broker's `host:port`")
	topic := flag.String("topic", "", "the topic for query events")
	auditPath := flag.String("audit-log", "", "the `file` for audit entries")
	maxBytes := flag.Int64("max-bytes", 0, "the size of the largest event")
	flag.Parse()
	if *listen == "" || *broker == "" || *topic == "" || *auditPath == "" || *maxBytes <= 0 {
		log.Print("every flag is required")
		flag.Usage()
		os.Exit(2)
	}

	audit, err := os.OpenFile(*auditPath, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	if err != nil {
		log.Fatal(err)
	}
	events := &kafka.Writer{
		Addr:         kafka.TCP(*broker),
		Topic:        *topic,
		RequiredAcks: kafka.RequireAll,
		BatchSize:    1,
		BatchBytes:   *maxBytes,
		MaxAttempts:  3, // Trino retries for longer.
	}
	server := http.Server{
		Addr:              *listen,
		Handler:           http.MaxBytesHandler(routes(events, audit), *maxBytes),
		ReadHeaderTimeout: time.Minute,
	}
	log.Fatal(server.ListenAndServe())
}
