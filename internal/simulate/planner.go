package simulate

import (
	"cmp"
	"slices"
	"sort"
	"time"

	"github.com/thermocline/thermocline/internal/policy"
)

// planner is the tagger and the invalidator together.
type planner struct {
	preloaded
	settings policy.Settings
	// tags are best first.
	tags []tag
}

type tag struct {
	*partition
	policy.Held
	score float64
}

func newPlanner(held preloaded) *planner {
	settings := held.Rules.For(held.Cluster, policy.NoBudget)
	if settings.Budget = held.budget; held.Rules.MinHeat == nil {
		settings.MinHeat = 0
	}
	return &planner{preloaded: held, settings: settings}
}

func (c *planner) key(p *partition) policy.Key {
	return policy.Key{Cluster: c.Cluster, Partition: p.Partition}
}

// plan gives the planner the whole history, of which it sees only what came before now.
func (c *planner) plan(now, _ time.Time) error {
	request := policy.Request{Now: now, Clusters: map[string]policy.Settings{c.Cluster: c.settings}, Tags: map[policy.Key]policy.Held{}}
	for _, tag := range c.tags {
		request.Tags[c.key(tag.partition)] = tag.Held
	}
	plan, err := c.log.history.Plan(request, catalogAt{c.log, now})
	c.tags = c.tags[:0]
	for _, step := range plan.Steps {
		p := c.log.tables[step.Partition.Table].byName[step.Partition.Name]
		if step.Action == policy.Untag {
			c.held[p.id] = false
			continue
		}
		c.tags = append(c.tags, tag{p, policy.Held{Expires: step.Expires, Pinned: step.Pinned}, step.Score})
		c.load(p)
	}
	slices.SortStableFunc(c.tags, tag.compare)
	c.planned = now
	return err
}

func (t tag) compare(other tag) int {
	switch {
	case t.Pinned == other.Pinned:
		return cmp.Compare(other.score, t.score)
	case t.Pinned:
		return -1
	default:
		return 1
	}
}

// appear tags a new partition of a table that has a tagged one, as the invalidator does. It ranks with
// its newest tagged sibling, and finds room only at the cost of lesser tags, so that the budget holds.
func (c *planner) appear(p *partition) {
	if c.planned.IsZero() || !p.Created.After(c.planned) {
		return
	}
	verdict := c.settings.Judge(c.key(p), nil, p.Created)
	heir := tag{partition: p, Held: policy.Held{Expires: verdict.Expires, Pinned: verdict.Pinned}}
	var newest time.Time
	for _, sibling := range c.tags {
		if sibling.Table == p.Table && !sibling.Pinned && !verdict.Pinned {
			if sibling.Created.After(newest) {
				newest, heir.score = sibling.Created, sibling.score
			}
			if sibling.Expires.After(heir.Expires) {
				heir.Expires = sibling.Expires
			}
		}
	}
	if heir.Expires.IsZero() || verdict.Banned {
		return
	}
	place := sort.Search(len(c.tags), func(i int) bool { return c.tags[i].compare(heir) > 0 })
	room := c.budget - p.Bytes
	for _, better := range c.tags[:place] {
		room -= better.Bytes
	}
	if room < 0 && !heir.Pinned {
		return
	}
	lesser := slices.DeleteFunc(slices.Clone(c.tags[place:]), func(t tag) bool {
		if c.held[t.id] = t.Bytes <= room; c.held[t.id] {
			room -= t.Bytes
		}
		return !c.held[t.id]
	})
	c.tags = append(append(c.tags[:place], heir), lesser...)
	c.load(p)
}
