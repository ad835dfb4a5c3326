package hotset

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/nodeapi"
)

const (
	reportInterval = time.Second
	reportTimeout  = 5 * time.Second
	maxBackoff     = 10 * time.Second
)

// Options configure a Follower.
type Options struct {
	Controller nodeapi.Controller
	// Describe returns the node's report, apart from its hot set's version.
	Describe func() nodeapi.Report
	// Drop removes the pages under a location. The set has stopped covering it by then.
	Drop func(lake.Location) error
	// Limit, if set, is given the quotas. Its calls do not overlap.
	Limit func([]Limit)
	// Dirs each keep a copy of the set, for the next start.
	Dirs []string
	Log  *slog.Logger
}

// Follower reports to the controller, and holds the last hot set that came back.
type Follower struct {
	options Options
	current atomic.Pointer[set]
	// confirmed is when the controller last answered, or else the start.
	confirmed atomic.Pointer[time.Time]

	limiting sync.Mutex
	limits   []Limit

	// turn lets one report out at a time, so an older reply never replaces a newer one.
	// It guards the fields below.
	turn    chan struct{}
	version string
	// departed have left the set, and may still have pages.
	departed set
	unsaved  bool
}

// NewFollower starts from the set that was last saved. Comparing it with the first reply finds
// the locations that cooled while the node was down.
func NewFollower(options Options) *Follower {
	f := &Follower{options: options, turn: make(chan struct{}, 1), departed: set{}}
	saved, err := restore(options.Dirs)
	if err != nil {
		options.Log.Warn("a saved hot set cannot be read", "error", err)
	}
	f.current.Store(&saved)
	f.confirmed.Store(new(time.Now()))
	f.limits = saved.limits()
	return f
}

// Covers reports whether a file or folder is at or under a hot location.
func (f *Follower) Covers(location lake.Location) bool { return f.current.Load().covers(location) }

// Columns returns those that a load of a file fetches, or none for all of it. They are not saved.
func (f *Follower) Columns(file lake.Location) []string {
	_, t, _ := f.current.Load().find(file)
	return t.columns
}

// AsRead returns the table over a location, if that is cached as it is read.
func (f *Follower) AsRead(location lake.Location) (table lake.Location, found bool) {
	table, t, _ := f.current.Load().find(location)
	return table, t.asRead
}

// Age is how long the controller has not answered a report.
func (f *Follower) Age() time.Duration { return time.Since(*f.confirmed.Load()) }

// Hudi returns the hot location over another, and the folder of its table if that is Hudi's.
func (f *Follower) Hudi(location lake.Location) (hot, table lake.Location) {
	hot, t, _ := f.current.Load().find(location)
	return hot, t.hudi
}

// Enforce passes the quotas to Limit again.
func (f *Follower) Enforce() {
	f.limiting.Lock()
	defer f.limiting.Unlock()
	if f.options.Limit != nil {
		f.options.Limit(f.limits)
	}
}

// Run reports until ctx ends.
func (f *Follower) Run(ctx context.Context) {
	retries := backoff.NewExponentialBackOff()
	retries.MaxInterval = maxBackoff
	for failing := false; ; {
		err, pause := f.Refresh(ctx), reportInterval
		switch {
		case ctx.Err() != nil:
			return
		case err != nil && !failing:
			f.options.Log.Warn("the last hot set stays in force", "error", err)
			retries.Reset()
		case err == nil && failing:
			f.options.Log.Info("the invalidator answers again")
		}
		if failing = err != nil; failing {
			pause = retries.NextBackOff()
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}

// Refresh reports once. When it succeeds, the set is no older than the call.
func (f *Follower) Refresh(ctx context.Context) error {
	if err := f.refresh(ctx); err != nil {
		return fmt.Errorf("report to the invalidator: %w", err)
	}
	return nil
}

func (f *Follower) refresh(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, reportTimeout)
	defer cancel()
	select {
	case f.turn <- struct{}{}:
		defer func() { <-f.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	report := f.options.Describe()
	report.HotSetVersion = f.version
	reply, err := f.options.Controller.Report(ctx, report)
	if err != nil {
		return err
	}
	if reply.Version == "" {
		return errors.New("its hot set has no version")
	}
	if reply.Since != "" && reply.Since != f.version {
		return errors.New("its hot set is the difference from another version")
	}
	if reply.Version != f.version {
		f.adopt(reply)
	}
	f.confirmed.Store(new(time.Now()))
	f.tidy()
	return nil
}

func (f *Follower) adopt(reply nodeapi.HotSet) {
	next, skipped := decode(reply)
	if skipped != nil {
		f.options.Log.Warn("a hot location is skipped", "error", skipped)
	}
	if reply.Since != "" {
		next = f.current.Load().with(next, reply.Removed)
	}
	// A table has its bound before it is admitted.
	f.limiting.Lock()
	f.limits = next.limits()
	f.limiting.Unlock()
	f.Enforce()
	maps.Copy(f.departed, *f.current.Swap(&next))
	maps.DeleteFunc(f.departed, func(location lake.Location, _ terms) bool { return next.covers(location) })
	f.version, f.unsaved = reply.Version, true
}

// tidy drops the departed locations, then saves the set. One that could not be dropped is tried
// again after the next report, and stays in the saved set until then.
func (f *Follower) tidy() {
	var failed error
	for location := range f.departed {
		if err := f.options.Drop(location); err != nil {
			failed = err
			continue
		}
		delete(f.departed, location)
	}
	if !f.unsaved {
		return
	}
	f.unsaved = false
	if err := errors.Join(failed, save(f.options.Dirs, *f.current.Load(), f.departed)); err != nil {
		f.options.Log.Warn("the disks do not reflect the hot set", "error", err)
	}
}
