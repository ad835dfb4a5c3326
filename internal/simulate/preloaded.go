package simulate

import (
	"cmp"
	"slices"
	"time"

	"github.com/thermocline/thermocline/internal/policy"
)

// So many of the partitions that did not fit are tried ahead of the others, as the planner does.
const largeTries = 4

// preloaded is a cache that holds whole partitions, and only those that it is told to load.
type preloaded struct {
	*replay
	outcome *Outcome
	budget  int64
	// held is by partition.
	held []bool
	// planned is zero before the first plan.
	planned time.Time
}

func newPreloaded(r *replay, budget int64, outcome *Outcome) preloaded {
	return preloaded{replay: r, outcome: outcome, budget: budget, held: make([]bool, len(r.log.partitions))}
}

func (c *preloaded) load(p *partition) {
	if !c.held[p.id] {
		c.held[p.id] = true
		c.write(p)
	}
}

func (c *preloaded) write(p *partition) {
	if c.held[p.id] {
		c.outcome.Fetched += p.Bytes
		c.outcome.Preloaded += p.Bytes
	}
}

func (c *preloaded) read(p *partition, bytes int64) {
	if c.held[p.id] {
		c.outcome.Served += bytes
	} else {
		c.outcome.Fetched += bytes
	}
}

// ranker fills the budget by the bytes read for each byte held, in the last seven days or in the coming period.
type ranker struct {
	preloaded
	foresees bool
	// demand has, by partition, the bytes of the reads from first up to next.
	demand      []int64
	first, next int
	chosen      map[*partition]bool
}

func newRanker(held preloaded, foresees bool) *ranker {
	return &ranker{preloaded: held, foresees: foresees, demand: make([]int64, len(held.held))}
}

func (c *ranker) plan(now, until time.Time) error {
	if c.foresees {
		c.slide(now, until)
	} else {
		c.slide(now.Add(-policy.Window), now)
	}
	ranked := slices.DeleteFunc(slices.Clone(c.births), func(p *partition) bool { return c.demand[p.id] == 0 || p.Bytes > c.budget })
	density := func(p *partition) float64 { return float64(c.demand[p.id]) / float64(p.Bytes) }
	// Among equals the newest wins: it has had the least time to be read.
	slices.Reverse(ranked)
	slices.SortStableFunc(ranked, func(a, b *partition) int { return cmp.Compare(density(b), density(a)) })
	best, value, passed := c.fill(ranked)
	for _, large := range passed[:min(len(passed), largeTries)] {
		if other, otherValue, _ := c.fill(append([]*partition{large}, ranked...)); otherValue > value {
			best, value = other, otherValue
		}
	}
	for p := range c.chosen {
		c.held[p.id] = c.held[p.id] && best[p]
	}
	c.chosen, c.planned = best, now
	for p := range best {
		if p.existsAt(now) {
			c.load(p)
		}
	}
	return nil
}

func (*ranker) appear(*partition) {}

// read lets hindsight load, just in time, what did not exist when it was chosen.
func (c *ranker) read(p *partition, bytes int64) {
	if p.Created.After(c.planned) && c.chosen[p] {
		c.load(p)
	}
	c.preloaded.read(p, bytes)
}

func (c *ranker) slide(from, to time.Time) {
	for ; c.next < len(c.reads) && c.reads[c.next].at.Before(to); c.next++ {
		c.reads[c.next].spread(func(p *partition, bytes int64) { c.demand[p.id] += bytes })
	}
	for ; c.first < c.next && c.reads[c.first].at.Before(from); c.first++ {
		c.reads[c.first].spread(func(p *partition, bytes int64) { c.demand[p.id] -= bytes })
	}
}

func (c *ranker) fill(ranked []*partition) (chosen map[*partition]bool, value int64, passed []*partition) {
	chosen, room := map[*partition]bool{}, c.budget
	for _, p := range ranked {
		if p.Bytes > room {
			passed = append(passed, p)
		} else if !chosen[p] {
			chosen[p], room, value = true, room-p.Bytes, value+c.demand[p.id]
		}
	}
	return chosen, value, passed
}
