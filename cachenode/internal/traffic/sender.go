package traffic

import (
	"context"
	"log/slog"
	"time"

	"github.com/thermocline/thermocline/internal/nodeapi"
	"github.com/thermocline/thermocline/internal/retry"
)

const (
	callTimeout = time.Minute
	// lastCallTimeout is how long a stop waits for the invalidator.
	lastCallTimeout = time.Second
)

// Sender passes a counter's counts on, each exactly once while the node runs.
type Sender struct {
	Counter *Counter
	// Totals returns the node's counts since it started. It may be nil.
	Totals        func() nodeapi.Totals
	Count         func(context.Context, nodeapi.Traffic) error
	Boot, Cluster string
	Interval      time.Duration
	Log           *slog.Logger

	// unsent stays as it is until a call succeeds, so a repeat carries the same folders under the same number.
	unsent []nodeapi.FolderTraffic
	sent   int64
	// The first call of a flush carries what taken adds to told.
	taken, told nodeapi.Totals
}

// Run sends after each interval, and once more when the context ends.
func (s *Sender) Run(ctx context.Context) {
	for failing := false; retry.Sleep(ctx, s.Interval); {
		err := s.flush(ctx)
		if err != nil && !failing && ctx.Err() == nil {
			s.Log.Warn("the traffic is kept until the invalidator takes it", "error", err)
		}
		failing = err != nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastCallTimeout)
	defer cancel()
	if err := s.flush(ctx); err != nil {
		s.Log.Info("the last traffic is not reported", "error", err)
	}
}

func (s *Sender) flush(ctx context.Context) error {
	if err := s.sendUnsent(ctx); err != nil {
		return err
	}
	if s.unsent = s.Counter.take(); s.Totals != nil {
		s.taken = s.Totals()
	}
	return s.sendUnsent(ctx)
}

func (s *Sender) sendUnsent(ctx context.Context) error {
	for len(s.unsent) > 0 || s.taken != s.told {
		count := nodeapi.Fitting(s.unsent)
		call, cancel := context.WithTimeout(ctx, callTimeout)
		err := s.Count(call, nodeapi.Traffic{Boot: s.Boot, Sequence: s.sent + 1, Cluster: s.Cluster, Folders: s.unsent[:count], Totals: s.taken.Since(s.told)})
		cancel()
		if err != nil {
			return err
		}
		s.unsent, s.sent, s.told = s.unsent[count:], s.sent+1, s.taken
	}
	s.unsent = nil
	return nil
}
