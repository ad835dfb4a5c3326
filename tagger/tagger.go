// Package tagger runs the policy on a schedule, and applies its plan.
package tagger

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/robfig/cron/v3"

	"github.com/thermocline/thermocline/internal/changes"
	"github.com/thermocline/thermocline/internal/lakeview"
	"github.com/thermocline/thermocline/internal/live"
	"github.com/thermocline/thermocline/internal/metastore"
	"github.com/thermocline/thermocline/internal/policy"
	"github.com/thermocline/thermocline/internal/retry"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/internal/switches"
	"github.com/thermocline/thermocline/internal/switches/gauges"
	"github.com/thermocline/thermocline/tagger/internal/lease"
	"github.com/thermocline/thermocline/tagger/internal/planner"
)

// Config is what a tagger needs.
type Config struct {
	Store   *store.Store
	Catalog metastore.Catalog
	// Storage gives the sizes that the catalog lacks. It may be nil.
	Storage *lakeview.Storage
	// Cluster is empty for every cluster.
	Cluster string
	// Options is nil to go by the settings of the last plan that was applied.
	Options *policy.Options
	Now     func() time.Time
	Log     *slog.Logger

	// The rest is for Run alone. Reloaded, once set, replaces Options and brings on a plan.
	Reloaded *live.Value[*policy.Options]
	Schedule cron.Schedule
	Metrics  prometheus.Registerer
}

// Planner returns what the commands plan, apply, pin and explain with. Unlike Run, it leaves each cluster
// in its last mode unless one is set, so that a command without the daemon's settings publishes nothing.
func (c Config) Planner() planner.Planner {
	return planner.Planner{
		Store: c.Store, Catalog: c.Catalog, Storage: c.Storage, Cluster: c.Cluster, Options: c.Options, KeepModes: true, Now: c.Now, Log: c.Log,
	}
}

// Run applies a plan at once, and then on the schedule, in UTC, when new partitions need one, and when a
// pause ends. Of several taggers only the one that holds the lease acts. Runs never overlap, and a
// failed one is retried.
func Run(ctx context.Context, config Config) error {
	metrics := newMetrics(config.Metrics)
	leadership := lease.New(config.Store, "tagger/"+config.Cluster, config.Log)
	plans := config.Planner()
	plans.KeepModes, plans.Fence = false, leadership.Fence
	watcher := &switches.Watcher{Store: config.Store}
	if config.Metrics != nil {
		config.Metrics.MustRegister(gauges.Paused("tagger", func() bool { return watcher.Current().Has(store.Pause, config.Cluster) }))
	}
	var watching sync.WaitGroup
	defer watching.Wait()
	watching.Go(func() { watcher.Run(ctx, config.Log) })
	leadership.Run(ctx, func(ctx context.Context) {
		metrics.leading.Set(1)
		defer metrics.leading.Set(0)
		grown := &growth{Tail: changes.Tail{Source: config.Store.Log(store.GrownTables)}}
		var reloaded <-chan struct{}
		var thawed int64
		grown.isOwed = func() bool { return watcher.Current().LastThaw() > thawed }
		apply := func() error {
			reloaded = config.Reloaded.Changed()
			plans.Options = config.Reloaded.Or(config.Options)
			turned, err := config.Store.Switches(ctx)
			if err = cmp.Or(err, grown.skip(ctx)); err != nil {
				return metrics.record(nil, err)
			}
			thawed = turned.LastThaw()
			outcome, err := plans.Apply(ctx)
			if errors.Is(err, switches.ErrInForce) {
				config.Log.Info("no plan is made", "because", err)
				metrics.runs.WithLabelValues("paused").Inc()
				grown.counts, grown.rest = nil, 0
				return nil
			}
			if outcome != nil {
				grown.learn(outcome)
			}
			return metrics.record(outcome, err)
		}
		for retry.Until(ctx, config.Log, "apply the plan", apply) == nil {
			waiting, cancel := until(ctx, reloaded)
			grown.await(waiting, config.Schedule.Next(time.Now().UTC()))
			if cancel(); ctx.Err() != nil {
				return
			}
		}
	})
	return nil
}

// until returns a context that also ends when a channel is closed.
func until(ctx context.Context, closed <-chan struct{}) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		select {
		case <-closed:
			cancel()
		case <-ctx.Done():
		}
	}()
	return ctx, cancel
}

type metrics struct {
	leading        prometheus.Gauge
	runs           *prometheus.CounterVec
	planned, bytes *prometheus.GaugeVec
}

func newMetrics(registry prometheus.Registerer) metrics {
	factory := promauto.With(registry)
	return metrics{
		leading: factory.NewGauge(prometheus.GaugeOpts{Name: "thermocline_tagger_leading", Help: "1 while this tagger holds the lease."}),
		runs:    factory.NewCounterVec(prometheus.CounterOpts{Name: "thermocline_tagger_runs_total", Help: "Plans made and applied."}, []string{"result"}),
		planned: factory.NewGaugeVec(prometheus.GaugeOpts{Name: "thermocline_tagger_planned_partitions", Help: "Steps of the last plan."}, []string{"cluster", "action"}),
		bytes:   factory.NewGaugeVec(prometheus.GaugeOpts{Name: "thermocline_tagger_planned_bytes", Help: "Bytes that the last plan keeps cached."}, []string{"cluster"}),
	}
}

// record returns the error if the whole run is worth repeating. Writes that were refused have been
// logged, and wait for the next run.
func (m metrics) record(outcome *planner.Outcome, err error) error {
	result := "done"
	if outcome != nil && errors.Is(err, metastore.ErrRefused) {
		result = "partly_refused"
	} else if err != nil {
		m.runs.WithLabelValues("failed").Inc()
		return err
	}
	m.planned.Reset()
	m.bytes.Reset()
	for _, step := range outcome.Steps {
		m.planned.WithLabelValues(step.Cluster, string(step.Action)).Inc()
	}
	for cluster, summary := range outcome.Clusters {
		m.bytes.WithLabelValues(cluster).Set(float64(summary.Bytes))
	}
	m.runs.WithLabelValues(result).Inc()
	return nil
}
