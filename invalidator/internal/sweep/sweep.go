// Package sweep finds the changes that nobody reports, by comparing each tagged location's listing
// with the last one. It is also the only ground on which an Alluxio's copy is vouched for.
package sweep

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/time/rate"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/origin"
	"github.com/thermocline/thermocline/internal/retry"
	"github.com/thermocline/thermocline/internal/store"
)

const (
	leaseLength = 15 * time.Second
	longestTick = time.Second
	// A failed listing is tried again after the period, or this if it is shorter.
	failurePause = time.Minute
	// A location is overdue when its listing is older than this many periods.
	overduePeriods = 2
)

// Config is what a sweep needs.
type Config struct {
	Store *store.Store
	// Open returns the storage at a root such as "s3://bucket".
	Open func(ctx context.Context, root lake.Location) (origin.Lister, error)
	// Period is the time from one listing of a location to the next.
	Period time.Duration
	// Pace bounds the pages listed in a second.
	Pace    float64
	Metrics prometheus.Registerer
	Log     *slog.Logger
}

type gauges struct {
	listings                   *prometheus.CounterVec
	locations, overdue, oldest prometheus.Gauge
}

// Run sweeps until the context ends, while no other process on the store does.
func Run(ctx context.Context, config Config) {
	g := newGauges(config.Metrics)
	config.Store.Lead(ctx, config.Log, "sweep", leaseLength, func(ctx context.Context) {
		s := newSweep(config, g)
		retry.Every(ctx, config.Log, "sweep", s.tick, s.step)
		s.listers.Wait()
		for _, gauge := range []prometheus.Gauge{g.locations, g.overdue, g.oldest} {
			gauge.Set(0) // they are now another process's to tell
		}
	})
}

func newGauges(registry prometheus.Registerer) gauges {
	metrics := promauto.With(registry)
	gauge := func(name, help string) prometheus.Gauge {
		return metrics.NewGauge(prometheus.GaugeOpts{Name: name, Help: help})
	}
	return gauges{
		listings: metrics.NewCounterVec(prometheus.CounterOpts{
			Name: "thermocline_sweep_listings_total", Help: "Listings of tagged locations: first, same, changed or failed.",
		}, []string{"result"}),
		locations: gauge("thermocline_sweep_locations", "Locations that are swept."),
		overdue:   gauge("thermocline_sweep_overdue_locations", "Locations that have had no listing for two periods."),
		oldest:    gauge("thermocline_sweep_oldest_seconds", "Age of the oldest listing: how long an unreported change may have gone unseen."),
	}
}

// sweep is one process's term. Only the listers run beside step.
type sweep struct {
	Config
	gauges
	tick     time.Duration
	pace     *rate.Limiter
	warnings rate.Sometimes
	listers  sync.WaitGroup
	queues   map[lake.Location]chan lake.Location

	targets  map[lake.Location]*target
	revision int64
	// replan is the earliest time at which the tags are read again.
	replan time.Time

	mu      sync.Mutex
	results []result
}

// target is a tagged location.
type target struct {
	partitions []lake.Partition
	// revision is the latest of its tags that an Alluxio serves.
	revision int64
	// fresh is when its last listing began, or when it was first seen here.
	fresh, due time.Time
	queued     bool
}

func newSweep(config Config, g gauges) *sweep {
	return &sweep{
		Config: config, gauges: g, tick: min(config.Period/4, longestTick), warnings: rate.Sometimes{Interval: failurePause},
		pace: rate.NewLimiter(rate.Limit(config.Pace), 1), queues: map[lake.Location]chan lake.Location{},
	}
}

func (s *sweep) step(ctx context.Context) error {
	if err := s.collect(ctx); err != nil {
		return err
	}
	if err := s.plan(ctx); err != nil {
		return err
	}
	now := time.Now()
	var (
		due     []lake.Location
		overdue int
		oldest  time.Duration
	)
	for location, t := range s.targets {
		age := now.Sub(t.fresh)
		if oldest = max(oldest, age); age > overduePeriods*s.Period {
			overdue++
		}
		if !t.queued && !t.due.After(now) {
			due = append(due, location)
		}
	}
	s.locations.Set(float64(len(s.targets)))
	s.overdue.Set(float64(overdue))
	s.oldest.Set(oldest.Seconds())
	slices.SortFunc(due, func(a, b lake.Location) int { return s.targets[a].due.Compare(s.targets[b].due) })
	for _, location := range due {
		s.targets[location].queued = s.offer(ctx, location)
	}
	return nil
}

// collect stores the listings that have ended.
func (s *sweep) collect(ctx context.Context) error {
	s.mu.Lock()
	results := s.results
	s.results = nil
	s.mu.Unlock()
	var listed, failed []result
	for _, r := range results {
		t := s.targets[r.Location]
		if t == nil {
			continue
		}
		t.queued, r.partitions = false, t.partitions
		if r.err != nil {
			t.due, failed = time.Now().Add(min(s.Period, failurePause)), append(failed, r)
		} else {
			listed = append(listed, r)
		}
	}
	if len(failed) > 0 {
		s.listings.WithLabelValues("failed").Add(float64(len(failed)))
		s.warnings.Do(func() {
			s.Log.Warn("cannot list a tagged location, so unreported changes there go unseen", "location", failed[0].Location, "error", failed[0].err)
		})
	}
	for chunk := range slices.Chunk(listed, listingsPerCommit) {
		if err := s.record(ctx, chunk); err != nil {
			return err // the rest stay due
		}
		for _, r := range chunk {
			t := s.targets[r.Location]
			t.fresh, t.due = r.Began, r.Began.Add(s.Period)
		}
	}
	return nil
}

// plan brings the targets up to the tags, in at most a tenth of the time.
func (s *sweep) plan(ctx context.Context) error {
	now := time.Now()
	revision, err := s.Store.TagRevision(ctx)
	if err != nil || s.targets != nil && (revision == s.revision || now.Before(s.replan)) {
		return err
	}
	tags, err := s.Store.Tags(ctx, "")
	if err != nil {
		return err
	}
	alluxios, err := alluxiosIn(ctx, s.Store.Reader)
	if err != nil {
		return err
	}
	old := s.targets
	if old == nil {
		if old, err = s.resume(ctx); err != nil {
			return err
		}
	}
	targets := map[lake.Location]*target{}
	for _, tag := range tags {
		if !isSwept(tag) {
			continue
		}
		t := targets[tag.Location]
		if t == nil {
			t = &target{fresh: now, due: now}
			if known := old[tag.Location]; known != nil {
				*t = *known
				t.partitions = nil
			}
			targets[tag.Location] = t
		}
		if !slices.Contains(t.partitions, tag.Partition) {
			t.partitions = append(t.partitions, tag.Partition)
		}
		// After a reported change the listing differs too, which costs an Alluxio another eviction. It is
		// cheapest before the reload has got far.
		if tag.Revision > t.revision && slices.ContainsFunc(alluxios, func(cache store.Cache) bool { return serves(cache, tag) }) {
			if t.revision = tag.Revision; s.targets != nil && t.due.After(now) {
				t.due = now
			}
		}
	}
	untagged := slices.DeleteFunc(slices.Collect(maps.Keys(old)), func(location lake.Location) bool { return targets[location] != nil })
	for chunk := range slices.Chunk(untagged, listingsPerCommit) {
		if err := s.Store.Update(ctx, func(tx *store.Tx) error { return tx.ForgetListings(ctx, chunk) }); err != nil {
			return err
		}
	}
	if len(untagged) > 0 {
		if err := s.Store.Update(ctx, func(tx *store.Tx) error { return tx.PruneWithdrawals(ctx, now) }); err != nil {
			return err
		}
	}
	s.targets, s.revision, s.replan = targets, revision, now.Add(10*time.Since(now))
	return nil
}

// resume carries on where the last term ended.
func (s *sweep) resume(ctx context.Context) (map[lake.Location]*target, error) {
	listings, err := s.Store.Listings(ctx, nil)
	targets := make(map[lake.Location]*target, len(listings))
	for location, listing := range listings {
		targets[location] = &target{fresh: listing.Began, due: listing.Began.Add(s.Period)}
	}
	return targets, err
}

// isSwept leaves out the formats that never rewrite a file, and whose folders hold dead snapshots.
func isSwept(tag store.Tag) bool {
	return tag.Location != "" && tag.Preload && tag.State != store.ToRemove
}
