// Package timelines follows the tagged Hudi tables, whose commits raise no dependable metastore event.
// It only logs what changed. The loads and evictions follow from that, as from a reported write.
package timelines

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/thermocline/thermocline/internal/hudi"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/origin"
	"github.com/thermocline/thermocline/internal/retry"
	"github.com/thermocline/thermocline/internal/store"
)

const (
	leaseLength = 15 * time.Second
	longestTick = 500 * time.Millisecond
	// pollTimeout allows for listing a large table that has no metadata table.
	pollTimeout = 15 * time.Minute
	// A table that failed is tried again after as long again as that took, and at least this many periods.
	failurePeriods = 4
)

// Config is what a follower needs.
type Config struct {
	Store *store.Store
	// Open returns the storage at a root such as "s3://bucket".
	Open func(ctx context.Context, root lake.Location) (origin.Origin, error)
	// Period is the time from one look at a table's timeline to the next.
	Period  time.Duration
	Metrics prometheus.Registerer
	Log     *slog.Logger
}

// Run follows until the context ends, while no other process on the store does.
func Run(ctx context.Context, config Config) {
	m := newMetrics(config.Metrics)
	config.Store.Lead(ctx, config.Log, "timelines", leaseLength, func(ctx context.Context) {
		f := &follower{Config: config, metrics: m, origins: map[lake.Location]origin.Origin{}}
		retry.Every(ctx, config.Log, "follow the Hudi timelines", min(config.Period/4, longestTick), f.step)
		f.pollers.Wait()
		m.describe(nil) // the tables are now another process's to tell of
	})
}

// follower is one process's term. Only the pollers run beside step.
type follower struct {
	Config
	metrics
	tables  hudi.Tables
	origins map[lake.Location]origin.Origin
	pollers sync.WaitGroup

	targets  map[store.HudiTable]*target
	revision int64
	// replan is the earliest time at which the tags are read again.
	replan time.Time

	mu    sync.Mutex
	polls []poll
}

// target is a tagged table.
type target struct {
	// last is the snapshot that was last stored, if in this term, and fault the last poll's.
	last  *hudi.Snapshot
	fault error
	// fresh is when the last good poll began, or when the table was first seen here.
	fresh, due time.Time
	polling    bool
}

// poll is one look at a table.
type poll struct {
	store.HudiTable
	target   *target
	began    time.Time
	snapshot *hudi.Snapshot
	err      error
}

func (f *follower) step(ctx context.Context) error {
	defer func() { f.describe(f.targets) }()
	if err := f.collect(ctx); err != nil {
		return err
	}
	if err := f.plan(ctx); err != nil {
		return err
	}
	for table, t := range f.targets {
		if !t.polling && !t.due.After(time.Now()) {
			t.polling = true
			f.start(ctx, poll{HudiTable: table, target: t, began: time.Now()})
		}
	}
	return nil
}

// start gives each poll a goroutine, so that storage which hangs holds up only its own tables.
func (f *follower) start(ctx context.Context, p poll) {
	scheme, authority, key := p.Folder.Split()
	root := lake.Location(scheme + "://" + authority)
	storage := f.origins[root]
	if storage == nil {
		if storage, p.err = f.Open(ctx, root); p.err == nil {
			f.origins[root] = storage
		}
	}
	f.pollers.Go(func() {
		ctx, cancel := context.WithTimeout(ctx, pollTimeout)
		defer cancel()
		if p.err == nil {
			p.snapshot, p.err = f.tables.Snapshot(ctx, storage, key)
		}
		f.mu.Lock()
		defer f.mu.Unlock()
		f.polls = append(f.polls, p)
	})
}

// collect stores the polls that have ended. If it fails, their tables stay due.
func (f *follower) collect(ctx context.Context) error {
	f.mu.Lock()
	ended := f.polls
	f.polls = nil
	f.mu.Unlock()
	var answered []poll
	for _, p := range ended {
		if p.target.polling = false; f.targets[p.HudiTable] != p.target || ctx.Err() != nil {
			continue
		}
		if p.err == nil || hudi.IsRefusal(p.err) {
			answered = append(answered, p)
		} else {
			f.settle(p, failed)
		}
	}
	results, err := f.record(ctx, answered)
	for i, result := range results {
		f.settle(answered[i], result)
	}
	return err
}

// settle tells what is new about a table, and says when it is next due.
func (f *follower) settle(p poll, result string) {
	t, log := p.target, f.Log.With("table", p.Table.String())
	f.results.WithLabelValues(result).Inc()
	switch {
	case result == refused && !hudi.IsRefusal(t.fault):
		log.Warn("a Hudi table is not followed, and is cached only as it is read", "error", p.err)
	case result == failed && (t.fault == nil || hudi.IsRefusal(t.fault)):
		log.Warn("a Hudi table cannot be read, so its commits go unseen", "error", p.err)
	case p.err == nil && p.snapshot.Distrust != nil && (t.last == nil || t.last.Distrust == nil):
		log.Warn("a Hudi table's files are listed from storage, since its metadata table cannot be trusted", "error", p.snapshot.Distrust)
	case result == changed:
		log.Debug("a Hudi table has changed", "version", p.snapshot.Version)
	}
	if t.fault = p.err; p.err != nil {
		t.due = time.Now().Add(max(failurePeriods*f.Period, time.Since(p.began)))
		return
	}
	t.last, t.fresh, t.due = p.snapshot, p.began, p.began.Add(f.Period)
}

// plan brings the targets up to the tags, in at most a tenth of the time.
func (f *follower) plan(ctx context.Context) error {
	now := time.Now()
	revision, err := f.Store.HotSetRevision(ctx, "")
	if err != nil || f.targets != nil && (revision == f.revision || now.Before(f.replan)) {
		return err
	}
	tagged, err := f.Store.HudiTables(ctx)
	if err != nil {
		return err
	}
	stored, err := f.Store.Timelines(ctx)
	if err != nil {
		return err
	}
	targets := make(map[store.HudiTable]*target, len(tagged))
	for _, table := range tagged {
		if targets[table] = f.targets[table]; targets[table] == nil {
			targets[table] = &target{fresh: now}
		}
		delete(stored, table)
	}
	for untagged := range stored {
		if err := f.Store.Update(ctx, func(tx *store.Tx) error { return tx.ForgetTimeline(ctx, untagged) }); err != nil {
			return err
		}
	}
	f.targets, f.revision, f.replan = targets, revision, now.Add(10*time.Since(now))
	return nil
}
