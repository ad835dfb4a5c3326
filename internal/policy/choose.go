package policy

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/thermocline/thermocline/internal/forecast"
	"github.com/thermocline/thermocline/internal/lake"
)

const (
	// A newcomer must beat a tagged partition by this much, so that two near the cut do not trade places.
	incumbency = 1.15
	// Candidates are described so many at a time, best first, until the budget is all but full.
	describeBatch = 2000
	fullEnough    = 0.999
	// So many of the partitions that were too large for what was left are tried in the place of lesser ones.
	largeTries = 4
	// A table that is cached as it is read, has no quota and exceeds the whole budget gets this share of it.
	oversizeShare = 0.15
)

// clusterState gathers one cluster's candidates.
type clusterState struct {
	name     string
	settings Settings
	source   logKey
	// now and dayStart are the two times from which forecasts look ahead.
	now, dayStart vantage
	// silent is set if no reads were reported in the window.
	silent bool

	candidates []candidate
	summary    Summary
}

// vantage is how a cluster's reads had been reported up to a time.
type vantage struct {
	at time.Time
	// known has the days on which any were.
	known      [forecast.Days + 1]bool
	busyAllDay bool
}

func (h *History) newClusterState(name string, settings Settings, now time.Time) *clusterState {
	c := &clusterState{name: name, settings: settings, source: h.source(name, now)}
	c.now, c.dayStart = h.vantage(c.source, now), h.vantage(c.source, now.Truncate(day))
	c.silent = !slices.Contains(c.now.known[:windowDays+1], true)
	return c
}

func (h *History) vantage(source logKey, at time.Time) vantage {
	v, hours := vantage{at: at}, map[int64]bool{}
	for _, table := range h.tables {
		table.logs[source].each(at, Lookback, func(r record, _ []int32) {
			if v.known[r.dayBefore(at)] = true; r.dayBefore(at) == 1 {
				hours[r.at/time.Hour.Milliseconds()] = true
			}
		})
	}
	v.busyAllDay = len(hours) > 2*burstHours
	return v
}

func (c *clusterState) take(a *assessment) {
	c.candidates = append(c.candidates, a.candidates...)
	if len(a.missing) > 0 && (c.summary.Missing == 0 || a.missing[0].Compare(c.summary.MissingExample) < 0) {
		c.summary.MissingExample = a.missing[0]
	}
	c.summary.Missing += len(a.missing)
}

func (c candidate) priority() float64 {
	if c.held.Expires.IsZero() {
		return c.score
	}
	return c.score * incumbency
}

// choose fills the budget and the quotas, best first.
func (c *clusterState) choose(now time.Time, catalog Catalog) (steps []Step, err error) {
	rankBy := candidate.priority
	if c.settings.Budget == NoBudget && len(c.settings.Quotas) == 0 {
		rankBy = func(c candidate) float64 { return c.score }
	}
	slices.SortFunc(c.candidates, func(a, b candidate) int {
		if order := cmp.Or(cmp.Compare(a.standing, b.standing), cmp.Compare(rankBy(b), rankBy(a))); order != 0 {
			return order
		}
		return a.partition.Compare(b.partition)
	})
	if err := c.describe(catalog); err != nil {
		return nil, err
	}
	best := c.fill(-1)
	for _, large := range best.tooLarge {
		if other := c.fill(large); other.value > best.value*1.01 {
			best = other
		}
	}
	for i, candidate := range c.candidates {
		if charge, isCapped := best.capped[i]; isCapped {
			candidate.bytes = charge
		}
		step := c.step(candidate, best.refusals[i], now)
		if candidate.standing == wanted {
			c.summary.Ranked++
			if step.Rank = c.summary.Ranked; best.refusals[i] == "" {
				c.summary.Chosen, c.summary.Cut = c.summary.Chosen+1, candidate.score
			}
		}
		if step.Action != Skip || candidate.explained {
			step.Reason += candidate.reason()
			if step.Action == Keep && !step.Expires.Equal(candidate.held.Expires) && !step.Pinned {
				step.Reason += "; renewed"
			}
			steps = append(steps, step)
		}
	}
	c.summary.Bytes, c.candidates = best.bytes, nil
	return steps, nil
}

// describe replaces estimated sizes by real ones, for the candidates that can matter.
func (c *clusterState) describe(catalog Catalog) error {
	room, full := c.newRoom(), false
	for batch := range slices.Chunk(c.candidates, describeBatch) {
		byTable := map[lake.Table][]string{}
		needed := func(c candidate) bool {
			return !c.described && (!full || c.explained || c.standing == pinned || !c.held.Expires.IsZero())
		}
		for _, candidate := range batch {
			if needed(candidate) {
				byTable[candidate.partition.Table] = append(byTable[candidate.partition.Table], candidate.partition.Name)
			}
		}
		found, unreadable := map[lake.Table]map[string]Facts{}, map[lake.Table]bool{}
		for table, names := range byTable {
			var err error
			if found[table], err = catalog.Describe(table, names); errors.Is(err, ErrUnreadable) {
				unreadable[table] = true
			} else if err != nil {
				return err
			}
		}
		fitted := 0
		for i := range batch {
			if candidate := &batch[i]; needed(*candidate) {
				facts, exists := found[candidate.partition.Table][candidate.partition.Name]
				candidate.learn(facts, exists, unreadable[candidate.partition.Table])
			}
			if _, refusal := room.admit(batch[i]); refusal == "" {
				fitted++
			}
		}
		// Past a batch of which little fitted, only crumbs are left.
		full = c.settings.Budget != NoBudget &&
			(full || float64(room.used) >= fullEnough*float64(c.settings.Budget) || len(c.settings.Quotas) == 0 && fitted < len(batch)/10)
	}
	return nil
}

func (c *candidate) learn(facts Facts, exists, unreadable bool) {
	switch c.described = true; {
	case unreadable && (c.held.Expires.IsZero() || c.standing == unwanted):
		c.standing = unwanted
	case unreadable:
		c.standing, c.reason = frozen, fixed(ErrUnreadable.Error())
	case !exists:
		*c = c.gone()
	case facts.Bytes >= 0:
		c.bytes = int64(math.Ceil(float64(facts.Bytes) * c.heldShare))
	case c.bytes == 0:
		c.bytes = lake.UnknownBytes
	}
}

// room is what is left of a budget and its quotas.
type room struct {
	settings Settings
	used     int64
	// asRead is the part of inQuota that the nodes keep within the quota themselves.
	inQuota, asRead []int64
}

const overBudget = "beyond the budget; "

func (c *clusterState) newRoom() *room {
	return &room{settings: c.settings, inQuota: make([]int64, len(c.settings.Quotas)), asRead: make([]int64, len(c.settings.Quotas))}
}

// charge is what a candidate adds to the cache. Tables that are cached as they are read share their
// tightest quota, whose index it also returns, or else -1.
func (r *room) charge(c candidate, quotas []int) (bytes int64, shared int) {
	all, budget := r.settings.Quotas, r.settings.Budget
	switch {
	case c.asRead && len(quotas) > 0:
		shared = slices.MinFunc(quotas, func(a, b int) int { return cmp.Compare(all[a].Bytes, all[b].Bytes) })
		if bytes = all[shared].Bytes - r.asRead[shared]; c.bytes >= 0 {
			bytes = min(bytes, c.bytes)
		}
		return bytes, shared
	case c.asRead && budget != NoBudget && c.bytes > budget:
		return int64(math.Ceil(oversizeShare * float64(budget))), -1
	}
	return c.bytes, -1
}

// admit takes a candidate in and returns its charge, or says why not, in words that go before its own reason.
func (r *room) admit(c candidate) (charge int64, refusal string) {
	var quotas []int
	for i, quota := range r.settings.Quotas {
		if quota.Pattern.Matches(c.partition) {
			quotas = append(quotas, i)
		}
	}
	if c.standing == unwanted {
		return 0, "unwanted"
	}
	charge, shared := r.charge(c, quotas)
	bytes, bounded := max(charge, 0), r.settings.Budget != NoBudget
	if c.standing >= wanted {
		if charge < 0 && c.held.Expires.IsZero() && (bounded || len(quotas) > 0) {
			return charge, "its size is unknown; "
		}
		for _, i := range quotas {
			if quota := r.settings.Quotas[i]; r.inQuota[i]+bytes > quota.Bytes || i == shared && quota.Bytes == 0 {
				return charge, fmt.Sprintf("beyond the quota of %s; ", quota.Pattern)
			}
		}
		if bounded && (!c.described || r.used+bytes > r.settings.Budget || r.settings.Budget == 0 && c.bytes > 0) {
			return charge, overBudget
		}
	}
	r.used += bytes
	for _, i := range quotas {
		r.inQuota[i] += bytes
	}
	if shared >= 0 {
		r.asRead[shared] += bytes
	}
	return charge, ""
}

// filling is one way to fill the budget.
type filling struct {
	// refusals are by candidate, and empty for those taken.
	refusals []string
	bytes    int64
	value    float64
	tooLarge []int
	// capped has the charges that differ from the size of a candidate that was taken.
	capped map[int]int64
}

// fill takes the candidates in order, but the one at index first ahead of the others that compete.
func (c *clusterState) fill(first int) filling {
	f, room := filling{refusals: make([]string, len(c.candidates)), capped: map[int]int64{}}, c.newRoom()
	try := func(i int) {
		candidate := c.candidates[i]
		charge, refusal := room.admit(candidate)
		if f.refusals[i] = refusal; refusal == "" {
			if f.value += candidate.priority() * float64(charge); charge != candidate.bytes {
				f.capped[i] = charge
			}
		} else if f.refusals[i] == overBudget && len(f.tooLarge) < largeTries && candidate.standing == wanted && charge <= c.settings.Budget {
			f.tooLarge = append(f.tooLarge, i)
		}
	}
	competing := false
	for i, candidate := range c.candidates {
		if !competing && candidate.standing >= wanted {
			if competing = true; first >= 0 {
				try(first)
			}
		}
		if i != first {
			try(i)
		}
	}
	f.bytes = room.used
	return f
}

// step leaves in Reason only the words that go before the candidate's own.
func (c *clusterState) step(candidate candidate, refusal string, now time.Time) Step {
	held, isTagged := candidate.held, !candidate.held.Expires.IsZero()
	step := Step{
		Key: Key{c.name, candidate.partition}, Action: Keep, Expires: held.Expires, Pinned: candidate.standing == pinned,
		Gone: candidate.isGone, Bytes: candidate.bytes, Forecast: candidate.forecast, Score: candidate.score,
	}
	switch {
	case refusal != "":
		if step.Action = Skip; isTagged {
			step.Action = Untag
		}
		if candidate.standing != unwanted {
			step.Reason = refusal
		} else if isTagged && !held.Expires.After(now) {
			step.Reason = "expired; "
		}
	case !isTagged:
		step.Action, step.Expires = Tag, candidate.deserved
	case candidate.standing == frozen:
		step.Pinned = held.Pinned
	case candidate.standing == cooled:
		step.Reason = "not expired yet; "
	case step.Pinned || held.Pinned || held.Expires.Sub(now) < candidate.deserved.Sub(now)/2:
		// Each renewal is a metastore write and an event, so it waits until half the time is used up.
		step.Expires = candidate.deserved
	}
	return step
}
