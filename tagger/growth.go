package tagger

import (
	"context"
	"slices"
	"time"

	"github.com/thermocline/thermocline/internal/changes"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/retry"
	"github.com/thermocline/thermocline/tagger/internal/planner"
)

const (
	growthInterval = 250 * time.Millisecond
	// An early plan waits restFactor times as long as the last one took, however fast the lake grows.
	restFactor = 9
)

// growth follows the tables whose new partitions need a plan.
type growth struct {
	changes.Tail
	// counts has the tables that the last plan knew to be read or tagged.
	counts map[lake.Table]bool
	rest   time.Duration
	// isOwed, if set, reports another reason for an early plan.
	isOwed func() bool
}

// skip passes over what the plan that is about to be made will see.
func (g *growth) skip(ctx context.Context) error { return g.Poll(ctx, func(*changes.Batch) {}) }

// learn keeps only what await needs of a plan, whose history is large.
func (g *growth) learn(last *planner.Outcome) {
	g.counts, g.rest = map[lake.Table]bool{}, restFactor*last.Took
	for _, table := range last.History.Tables() {
		g.counts[table] = true
	}
	for _, step := range last.Steps {
		g.counts[step.Partition.Table] = true
	}
}

// await returns when the next plan is due: on schedule, or once a table that counts has grown. It
// reports false if the context ends first.
func (g *growth) await(ctx context.Context, scheduled time.Time) bool {
	pause, grown := max(g.rest, growthInterval), false
	for ; retry.Sleep(ctx, min(pause, time.Until(scheduled))); pause = growthInterval {
		// If the store fails, the scheduled plan reports it.
		_ = g.Poll(ctx, func(batch *changes.Batch) {
			grown = grown || slices.ContainsFunc(batch.Events, func(event lake.Event) bool { return g.counts[event.Changes[0].Partition.Table] })
		})
		if grown || g.isOwed != nil && g.isOwed() || !time.Now().Before(scheduled) {
			return true
		}
	}
	return false
}
