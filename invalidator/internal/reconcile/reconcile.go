// Package reconcile compares all that the store intends with the catalog and the caches, for when
// events may have been missed.
//
// It only unsettles tags and queues jobs. The publisher reads the catalog afresh before it acts, so
// a run can be killed or repeated, and what it saw may be out of date.
package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/time/rate"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/metastore"
	"github.com/thermocline/thermocline/internal/retry"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/internal/tags"
)

const (
	leaseLength  = 15 * time.Second
	pollInterval = 250 * time.Millisecond
	namesPerCall = 300
	// The catalog's owner has other clients.
	callsPerSecond = 20
)

// Config is what reconciliation needs.
type Config struct {
	Store   *store.Store
	Catalog metastore.Catalog
	// Period is the time from one reconciliation to the next. Zero runs them only on request.
	Period time.Duration
	// Now judges expiries and dates decisions.
	Now     func() time.Time
	Metrics prometheus.Registerer
	Log     *slog.Logger
}

type reconciler struct {
	Config
	started time.Time
	pace    *rate.Limiter

	findings          *prometheus.CounterVec
	finished, unknown prometheus.Gauge
}

func newReconciler(config Config) *reconciler {
	metrics := promauto.With(config.Metrics)
	return &reconciler{
		Config: config, started: time.Now(), pace: rate.NewLimiter(callsPerSecond, callsPerSecond),
		findings: metrics.NewCounterVec(prometheus.CounterOpts{
			Name: "thermocline_reconcile_findings_total", Help: "What reconciliations found: gone, moved, lapsed, stray, leftover or refused.",
		}, []string{"kind"}),
		finished: metrics.NewGauge(prometheus.GaugeOpts{
			Name: "thermocline_reconcile_finished_timestamp_seconds", Help: "When the last reconciliation ended.",
		}),
		unknown: metrics.NewGauge(prometheus.GaugeOpts{
			Name: "thermocline_reconcile_unknown_tags", Help: "Tags for our clusters that the store does not know, and that the last survey left in the catalog.",
		}),
	}
}

// Run reconciles until the context ends, while no other process on the store does. The survey for
// stray tags reads the whole catalog, so it runs by itself and holds up no request.
func Run(ctx context.Context, config Config) {
	r := newReconciler(config)
	config.Store.Lead(ctx, config.Log, "reconcile", leaseLength, func(ctx context.Context) {
		var survey sync.WaitGroup
		survey.Go(func() { retry.Every(ctx, r.Log, "look for stray tags", time.Second, r.surveyIfOwed) })
		retry.Every(ctx, r.Log, "reconcile", pollInterval, r.reconcileIfOwed)
		survey.Wait()
	})
}

func (r *reconciler) reconcileIfOwed(ctx context.Context) error {
	state, err := r.Store.Reconciliation(ctx)
	if err != nil {
		return err
	}
	if !state.Finished.IsZero() {
		r.finished.Set(float64(state.Finished.Unix()))
	}
	if state.Requested == state.Done {
		if r.Period == 0 || time.Since(cmp.Or(state.Finished, r.started)) < r.Period {
			return nil
		}
		state.Reason = "it is due"
	}
	start := time.Now()
	checked, err := r.checkTags(ctx)
	if err == nil {
		err = r.checkCaches(ctx)
	}
	if err == nil {
		err = r.Store.Update(ctx, func(tx *store.Tx) error { return tx.NoteReconciled(ctx, state.Requested, time.Now()) })
	}
	if err != nil {
		return fmt.Errorf("%w (a reconciliation is owed because %s)", err, state.Reason)
	}
	r.Log.Info("reconciled", "tags", checked, "took", time.Since(start).Round(time.Millisecond))
	return nil
}

// checkTags unsettles each tag that the catalog does not bear out, and returns how many it compared.
func (r *reconciler) checkTags(ctx context.Context) (checked int, err error) {
	if err := tags.CheckCatalog(ctx, r.Store.Reader, r.Catalog.Address()); err != nil {
		return 0, err
	}
	all, err := r.Store.Tags(ctx, "")
	if err != nil {
		return 0, err
	}
	byTable := map[lake.Table][]string{}
	for _, tag := range all {
		byTable[tag.Partition.Table] = append(byTable[tag.Partition.Table], tag.Partition.Name)
	}
	for table, names := range byTable {
		slices.Sort(names)
		err := r.describe(ctx, table, slices.Compact(names), func(partitions []lake.Partition, found map[string]metastore.Partition) error {
			return r.unsettle(ctx, partitions, found)
		})
		if err != nil {
			return 0, err
		}
	}
	return len(all), nil
}

func (r *reconciler) unsettle(ctx context.Context, partitions []lake.Partition, found map[string]metastore.Partition) error {
	var findings []string
	err := r.Store.Update(ctx, func(tx *store.Tx) error {
		if err := tx.LockJobs(ctx); err != nil {
			return err
		}
		intended, err := tx.PartitionTags(ctx, partitions)
		if err != nil {
			return err
		}
		var wrong []store.Tag
		findings = nil
		for _, tag := range intended {
			actual, exists := found[tag.Partition.Name]
			switch {
			case tag.State != store.Settled:
				continue
			case !exists:
				tag.State, findings = store.ToWrite, append(findings, "gone")
			case actual.Location != tag.Location || actual.Format.Preloadable() != tag.Preload || actual.Hudi != tag.Hudi:
				tag.State, findings = store.ToLoad, append(findings, "moved")
			case actual.Format.HoldsTags() && tag.Lapses(actual.Tags):
				tag.State, findings = store.ToWrite, append(findings, "lapsed")
			default:
				continue
			}
			wrong = append(wrong, tag)
		}
		return tx.PutTags(ctx, wrong...)
	})
	if err == nil {
		for _, kind := range findings {
			r.findings.WithLabelValues(kind).Inc()
		}
	}
	return err
}

// describe visits a table's partitions in batches. A batch that the catalog refuses is not visited,
// so no failure is taken for an absence.
func (r *reconciler) describe(ctx context.Context, table lake.Table, names []string, visit func([]lake.Partition, map[string]metastore.Partition) error) error {
	for chunk := range slices.Chunk(names, namesPerCall) {
		found, answered, err := ask(ctx, r, table.String(), func() (map[string]metastore.Partition, error) {
			return r.Catalog.Partitions(ctx, table, chunk)
		})
		if answered {
			partitions := make([]lake.Partition, len(chunk))
			for i, name := range chunk {
				partitions[i] = table.Partition(name)
			}
			err = visit(partitions, found)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// ask makes a paced call to the catalog. A refusal is no error, so that one table holds up no others.
func ask[T any](ctx context.Context, r *reconciler, about string, call func() (T, error)) (answer T, answered bool, err error) {
	if err := r.pace.Wait(ctx); err != nil {
		return answer, false, err
	}
	result, err := call()
	if errors.Is(err, metastore.ErrRefused) {
		r.Log.Warn("the catalog refuses a call, so this is not reconciled", "about", about, "error", err)
		r.findings.WithLabelValues("refused").Inc()
		return answer, false, nil
	}
	return result, err == nil, err
}
