// Package tagger runs the policy on a schedule, and applies its plan.
package tagger

import (
	"context"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/robfig/cron/v3"

	"github.com/thermocline/thermocline/internal/metastore"
	"github.com/thermocline/thermocline/internal/retry"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/tagger/internal/planner"
)

// Config is what a tagger needs. Schedule and Metrics are for Run alone.
type Config struct {
	Store   *store.Store
	Catalog metastore.Catalog
	// Cluster is empty for every cluster.
	Cluster string
	MinHeat float64
	Now     func() time.Time
	Log     *slog.Logger

	Schedule cron.Schedule
	Metrics  prometheus.Registerer
}

func (c Config) planner() planner.Planner {
	return planner.Planner{Store: c.Store, Catalog: c.Catalog, Cluster: c.Cluster, MinHeat: c.MinHeat, Now: c.Now, Log: c.Log}
}

// Plan returns what Apply would do, and changes nothing.
func Plan(ctx context.Context, config Config) ([]planner.Step, error) {
	return config.planner().Plan(ctx)
}

// Apply makes a plan and carries it out. When it returns nil, the catalog holds the tags and the
// jobs are queued.
func Apply(ctx context.Context, config Config) ([]planner.Step, error) {
	return config.planner().Apply(ctx)
}

// Run applies a plan at once, and then on the schedule, in UTC, until the context ends. Runs never
// overlap, and a failed one is retried.
func Run(ctx context.Context, config Config) error {
	metrics := promauto.With(config.Metrics)
	runs := metrics.NewCounterVec(prometheus.CounterOpts{
		Name: "thermocline_tagger_runs_total", Help: "Plans made and applied.",
	}, []string{"result"})
	planned := metrics.NewGaugeVec(prometheus.GaugeOpts{
		Name: "thermocline_tagger_planned_partitions", Help: "Steps of the last plan that was applied.",
	}, []string{"action"})
	for {
		err := retry.Until(ctx, config.Log, "apply the plan", func() error {
			steps, err := Apply(ctx, config)
			if err != nil {
				runs.WithLabelValues("failed").Inc()
				return err
			}
			planned.Reset()
			for _, step := range steps {
				planned.WithLabelValues(string(step.Action)).Inc()
			}
			runs.WithLabelValues("done").Inc()
			return nil
		})
		if err != nil || !retry.Sleep(ctx, time.Until(config.Schedule.Next(time.Now().UTC()))) {
			return nil //nolint:nilerr // Until fails only when the context has ended
		}
	}
}
