package simulate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/bits"
	"runtime"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/policy"
)

const (
	// The warm-up is half of the log's days, within these bounds.
	minWarmUpDays, maxWarmUpDays = 2, 7
	ladderSteps                  = 7
)

// ErrTooShort means that a cluster's reads do not suffice for a judgement.
var ErrTooShort = errors.New("the log is too short to judge")

// Strategy is a way to decide what a cache holds.
type Strategy string

const (
	// Plan is the production planner.
	Plan Strategy = "plan"
	// LRU keeps what was read last.
	LRU Strategy = "lru"
	// Mean loads what was read most in the seven days before.
	Mean Strategy = "mean"
	// Hindsight loads what will be read most before the next plan.
	Hindsight Strategy = "hindsight"
)

// Strategies is the order of a point's outcomes.
var Strategies = []Strategy{Plan, LRU, Mean, Hindsight}

// Settings say what to replay.
type Settings struct {
	Cluster string
	// Budgets is empty for a ladder that suits the reads.
	Budgets []int64
	// Rules bind the production planner alone.
	Rules policy.Options
	// Every is the time between plans.
	Every time.Duration
	// Progress, if set, is told after each period of each cache.
	Progress func(done, total int)
}

// cache is a strategy at work, with one budget.
type cache interface {
	// plan starts a period.
	plan(now, until time.Time) error
	appear(p *partition)
	read(p *partition, bytes int64)
	write(p *partition)
}

// replay is one cluster's part of a log.
type replay struct {
	*Lake
	Settings
	reads []read
	// Bytes count from from. The plans start at least a day earlier, so that no cache is judged cold.
	from, to time.Time
	plans    []time.Time
}

// Replay runs every strategy with every budget, for one cluster alone.
func (l *Lake) Replay(ctx context.Context, settings Settings) (Result, error) {
	r := &replay{Lake: l, Settings: settings}
	result, err := r.frame()
	if err != nil {
		return result, err
	}
	budgets := slices.Compact(slices.Sorted(slices.Values(settings.Budgets)))
	if len(budgets) == 0 {
		budgets = r.ladder()
	}
	var (
		mu   sync.Mutex
		done int
	)
	advance := func() {
		mu.Lock()
		defer mu.Unlock()
		if done++; settings.Progress != nil {
			settings.Progress(done, len(budgets)*len(Strategies)*len(r.plans))
		}
	}
	workers, ctx := errgroup.WithContext(ctx)
	workers.SetLimit(runtime.GOMAXPROCS(0))
	for _, budget := range budgets {
		point := Point{Budget: budget, Outcomes: make([]Outcome, len(Strategies))}
		result.Points = append(result.Points, point)
		for i, strategy := range Strategies {
			workers.Go(func() (err error) {
				point.Outcomes[i], err = r.run(ctx, strategy, budget, advance)
				return err
			})
		}
	}
	return result, workers.Wait()
}

// frame picks the cluster's reads, and the times to judge and to plan.
func (r *replay) frame() (Result, error) {
	result, days := Result{Cluster: r.Cluster}, map[int64]bool{}
	for _, read := range r.log.reads {
		if read.cluster == r.Cluster {
			r.reads = append(r.reads, read)
			// Only days with reads count, so that a stray old event is no warm-up.
			days[read.at.Truncate(day).Unix()] = true
		}
	}
	if len(days) < 2*minWarmUpDays {
		return result, fmt.Errorf("%w: cluster %s has reads on %d of the %d days that are needed; two weeks or more are best",
			ErrTooShort, r.Cluster, len(days), 2*minWarmUpDays)
	}
	result.WarmUpDays = min(len(days)/2, maxWarmUpDays)
	warm := 0
	for _, read := range r.reads {
		if today := read.at.Truncate(day); today.After(r.from) && warm <= result.WarmUpDays {
			r.from, warm = today.UTC(), warm+1
		}
	}
	r.to = r.reads[len(r.reads)-1].at.Add(time.Millisecond).UTC()
	for at := r.from.Add(-(day - 1).Truncate(r.Every) - r.Every); at.Before(r.to); at = at.Add(r.Every) {
		r.plans = append(r.plans, at)
	}
	for _, read := range r.reads {
		if !read.at.Before(r.from) {
			planned := r.from.Add(read.at.Sub(r.from).Truncate(r.Every))
			read.spread(func(p *partition, bytes int64) {
				if result.Read += bytes; p.Created.After(planned) {
					result.Unplanned += bytes
				}
			})
		}
	}
	if result.From, result.To = r.from, r.to; result.Read == 0 {
		return result, fmt.Errorf("%w: cluster %s read nothing of a known size after the warm-up", ErrTooShort, r.Cluster)
	}
	return result, nil
}

// ladder doubles up to the first power of two that holds twice what a typical day reads.
func (r *replay) ladder() (budgets []int64) {
	touched, lastDay := map[int64]int64{}, make([]int64, len(r.log.partitions))
	for _, read := range r.reads {
		today := read.at.Truncate(day).Unix()
		read.spread(func(p *partition, _ int64) {
			if lastDay[p.id] != today {
				lastDay[p.id] = today
				touched[today] += p.Bytes
			}
		})
	}
	daily := slices.Sorted(maps.Values(touched))
	top := min(bits.Len64(uint64(daily[len(daily)/2])), 61) + 1
	for power := max(top-ladderSteps+1, 0); power <= top; power++ {
		budgets = append(budgets, 1<<power)
	}
	return budgets
}

func (r *replay) newCache(strategy Strategy, budget int64, outcome *Outcome) cache {
	switch held := newPreloaded(r, budget, outcome); strategy {
	case Plan:
		return newPlanner(held)
	case LRU:
		return newLRU(len(r.log.partitions), budget, outcome)
	default:
		return newRanker(held, strategy == Hindsight)
	}
}

// run takes one cache through the log. At one instant a plan comes first, then new partitions, writes and reads.
func (r *replay) run(ctx context.Context, strategy Strategy, budget int64, advance func()) (Outcome, error) {
	outcome := Outcome{Strategy: strategy}
	c, reads, writes, births := r.newCache(strategy, budget, &outcome), r.reads, r.log.writes, r.births
	changeBefore := func(limit time.Time) {
		for {
			isBirth := len(births) > 0 && (len(writes) == 0 || !births[0].announced().After(writes[0].at))
			switch {
			case isBirth && births[0].announced().Before(limit):
				c.appear(births[0])
				births = births[1:]
			case !isBirth && len(writes) > 0 && writes[0].at.Before(limit):
				r.eachWritten(writes[0], c.write)
				writes = writes[1:]
			default:
				return
			}
		}
	}
	playBefore := func(limit time.Time) {
		for ; len(reads) > 0 && reads[0].at.Before(limit); reads = reads[1:] {
			changeBefore(reads[0].at.Add(time.Nanosecond))
			reads[0].spread(c.read)
		}
		changeBefore(limit)
	}
	for _, now := range r.plans {
		if playBefore(now); now.Equal(r.from) {
			outcome = Outcome{Strategy: strategy}
		}
		if err := cmp.Or(ctx.Err(), c.plan(now, now.Add(r.Every))); err != nil {
			return outcome, err
		}
		advance()
	}
	playBefore(r.to)
	return outcome, nil
}

// eachWritten passes over the write that made a partition, which no cache could hold yet.
func (r *replay) eachWritten(w write, visit func(*partition)) {
	t := r.log.tables[w.target.Table]
	if t == nil {
		return
	}
	written := t.partitions
	if w.target.Name != lake.UnknownPartitions {
		written = []*partition{t.byName[w.target.Name]}
	}
	for _, p := range written {
		if p != nil && p.Created.Before(w.at) {
			visit(p)
		}
	}
}
