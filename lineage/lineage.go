// Package lineage takes query events in, and stores the partitions that they read and wrote.
package lineage

import (
	"context"
	"crypto/tls"
	"io"
	"log/slog"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/segmentio/kafka-go/sasl"

	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/lineage/internal/intake"
)

// Config is what lineage needs. Ingest uses only the first four fields.
type Config struct {
	Store *store.Store
	// Cluster is that of the events that name none.
	Cluster string
	Now     func() time.Time
	// Catalogs are the engines' catalogs that are on our metastore. Empty means every lake connector's.
	Catalogs []string

	// Admin gets the route /v1/events.
	Admin *http.ServeMux
	// KafkaBrokers is empty for no Kafka.
	KafkaBrokers []string
	KafkaGroup   string
	// KafkaTopics gives, for each topic, the cluster of its events that name none.
	KafkaTopics map[string]string
	// KafkaTLS and KafkaSASL are nil for a broker that asks for neither.
	KafkaTLS  *tls.Config
	KafkaSASL sasl.Mechanism
	Metrics   prometheus.Registerer
	Log       *slog.Logger
	// Ready is called once the route is served. It does not wait for Kafka.
	Ready func()
}

// Run takes events from HTTP and Kafka until the context ends.
func Run(ctx context.Context, config Config) error {
	metrics := promauto.With(config.Metrics)
	events := metrics.NewCounterVec(prometheus.CounterOpts{
		Name: "thermocline_lineage_events_total", Help: "Query events, by what became of them.",
	}, []string{"result"})
	for _, result := range []intake.Result{intake.Counted, intake.Duplicate, intake.Ignored, intake.Rejected} {
		events.WithLabelValues(string(result))
	}
	lost := metrics.NewCounter(prometheus.CounterOpts{
		Name: "thermocline_lineage_lost_events_total", Help: "Offsets that Kafka deleted before they were read.",
	})
	lag := metrics.NewGaugeVec(prometheus.GaugeOpts{
		Name: "thermocline_lineage_kafka_lag_events", Help: "Offsets not yet counted, in each partition that this process reads.",
	}, []string{"topic", "partition"})
	shed := metrics.NewCounter(prometheus.CounterOpts{
		Name: "thermocline_lineage_unavailable_total", Help: "Requests answered with 503, for overload or a failing store.",
	})
	counter := intake.Counter{Store: config.Store, Now: config.Now, Catalogs: config.Catalogs, Observe: func(result intake.Result, where string, why error) {
		if result == intake.Rejected {
			config.Log.Warn("rejected an event", "at", where, "reason", why)
		}
		events.WithLabelValues(string(result)).Inc()
	}}

	config.Admin.Handle("/v1/events", counter.Handler(config.Cluster, config.Log, shed.Inc))
	config.Ready()
	if len(config.KafkaBrokers) == 0 {
		<-ctx.Done()
		return nil
	}
	return intake.Consumer{
		Counter: counter, Brokers: config.KafkaBrokers, Group: config.KafkaGroup, Topics: config.KafkaTopics,
		TLS: config.KafkaTLS, SASL: config.KafkaSASL, Lost: lost, Lag: lag, Log: config.Log,
	}.Run(ctx)
}

// Tally counts events by what became of them.
type Tally struct {
	// Counted events told something new, and Duplicate ones did not.
	Counted, Duplicate int
	// Ignored events neither read nor wrote the lake. Rejected ones could not be read or counted.
	Ignored, Rejected int
}

// Ingest counts a file of JSON Lines, which may be gzipped. It tells reject of each bad line, in
// order, keeps the line in the store, and goes on. The tally holds also when it returns an error.
func Ingest(ctx context.Context, config Config, name string, file io.Reader, reject func(where string, why error)) (Tally, error) {
	results := map[intake.Result]int{}
	counter := intake.Counter{Store: config.Store, Now: config.Now, Catalogs: config.Catalogs, Observe: func(result intake.Result, where string, why error) {
		if results[result]++; result == intake.Rejected {
			reject(where, why)
		}
	}}
	err := counter.ReadFile(ctx, name, file, config.Cluster)
	return Tally{
		Counted: results[intake.Counted], Duplicate: results[intake.Duplicate],
		Ignored: results[intake.Ignored], Rejected: results[intake.Rejected],
	}, err
}
