package policy_test

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/policy"
)

const (
	day = 24 * time.Hour
	gib = 1 << 30
)

// scene is a small lake with its reads, tags and settings, for the cluster bi. Now is a Tuesday.
type scene struct {
	*testing.T
	now       time.Time
	facts     map[lake.Table]map[string]policy.Facts
	reads     []read
	settings  policy.Settings
	tags      map[policy.Key]policy.Held
	overrides []lake.Override
	broken    map[lake.Table]error
	heldShare float64
}

type read struct {
	at   time.Time
	scan lake.Scan
	// served is the accesses that nodes reported; zero for a query event.
	served int
}

func newScene(t *testing.T) *scene {
	return &scene{
		T: t, now: time.Date(2026, 12, 8, 12, 0, 0, 0, time.UTC), facts: map[lake.Table]map[string]policy.Facts{},
		settings: policy.Settings{MinHeat: 10, Budget: policy.NoBudget}, tags: map[policy.Key]policy.Held{}, heldShare: 1,
	}
}

func withBudget(t *testing.T, bytes int64) *scene {
	s := newScene(t)
	s.settings = policy.Settings{Budget: bytes}
	return s
}

// partition reads "table/name" in the database d. A table alone is unpartitioned.
func partition(name string) lake.Partition {
	target, err := lake.ParseTarget("d." + name)
	if err != nil {
		panic(err)
	}
	if target.Name == lake.UnknownPartitions && name[len(name)-1] != '*' {
		target.Name = lake.Unpartitioned
	}
	return target
}

func (s *scene) create(bytes int64, names ...string) {
	for _, name := range names {
		p := partition(name)
		if s.facts[p.Table] == nil {
			s.facts[p.Table] = map[string]policy.Facts{}
		}
		s.facts[p.Table][p.Name] = policy.Facts{Bytes: bytes, Location: lake.Location("s3://lake/" + name)}
	}
}

// scan adds so many queries, spread over the given day, where 1 is the last 24 hours.
func (s *scene) scan(count, daysAgo int, bytes int64, names ...string) {
	scan := lake.Scan{Table: partition(names[0]).Table, Bytes: bytes}
	for _, name := range names {
		scan.Partitions = append(scan.Partitions, partition(name).Name)
	}
	for i := range count {
		s.reads = append(s.reads, read{at: s.now.Add(-time.Duration(daysAgo-1)*day - time.Hour - 22*time.Hour*time.Duration(i)/time.Duration(count)), scan: scan})
	}
}

// daily reads a partition of 1 GiB whole, so often on each day, newest first.
func (s *scene) daily(name string, counts ...int) {
	if _, exists := s.facts[partition(name).Table][partition(name).Name]; !exists {
		s.create(gib, name)
	}
	for i, count := range counts {
		s.scan(count, i+1, lake.UnknownBytes, name)
	}
}

func every(count, days int) []int { return slices.Repeat([]int{count}, days) }

// dated names a table's partition of so many days before today.
func (s *scene) dated(table string, age int) string {
	return fmt.Sprintf("%s/dt=%s", table, s.now.AddDate(0, 0, -age).Format(time.DateOnly))
}

func (s *scene) tag(name string, held policy.Held) {
	s.tags[policy.Key{Cluster: "bi", Partition: partition(name)}] = held
}

func (s *scene) Names(table lake.Table) ([]string, error) {
	return slices.Sorted(maps.Keys(s.facts[table])), s.broken[table]
}

func (s *scene) Describe(table lake.Table, names []string) (map[string]policy.Facts, error) {
	found := maps.Clone(s.facts[table])
	maps.DeleteFunc(found, func(name string, _ policy.Facts) bool { return !slices.Contains(names, name) })
	return found, nil
}

func (s *scene) HeldShare(string, lake.Table, lake.Location, []string) float64 { return s.heldShare }

func (s *scene) history() *policy.History {
	history := policy.NewHistory()
	for _, r := range slices.SortedStableFunc(slices.Values(s.reads), func(a, b read) int { return a.at.Compare(b.at) }) {
		if r.served > 0 {
			history.AddServed("bi", r.at, r.scan.Table.Partition(r.scan.Partitions[0]), r.served, r.scan.Bytes)
		} else {
			history.Add("bi", r.at, r.scan)
		}
	}
	return history
}

func (s *scene) try() (policy.Plan, error) {
	return s.history().Plan(policy.Request{Now: s.now, Clusters: map[string]policy.Settings{"bi": s.settings}, Tags: s.tags, Overrides: s.overrides}, s)
}

func (s *scene) plan() policy.Plan {
	plan, err := s.try()
	require.NoError(s, err)
	return plan
}

// actions returns the plan's lines, as "tag table/name".
func (s *scene) actions() (lines []string) {
	for _, step := range s.plan().Steps {
		lines = append(lines, fmt.Sprint(step.Action, " ", step.Partition.String()[len("d."):]))
	}
	return lines
}

// apply carries a plan out, and returns how many writes that took.
func (s *scene) apply() (writes int) {
	for _, step := range s.plan().Steps {
		if step.Action != policy.Keep || !step.Expires.Equal(s.tags[step.Key].Expires) {
			writes++
		}
		if s.tags[step.Key] = (policy.Held{Expires: step.Expires, Pinned: step.Pinned}); step.Action == policy.Untag {
			delete(s.tags, step.Key)
		}
	}
	return writes
}

func (s *scene) override(name string, ban bool, expires time.Time) {
	s.overrides = append(s.overrides, lake.Override{Target: partition(name), Ban: ban, Expires: cmp.Or(expires, lake.Never), Who: "ops", When: s.now})
}

// withoutStatistics knows a size only by listing.
type withoutStatistics struct {
	*scene
	listed map[string]bool
}

func (c withoutStatistics) Describe(table lake.Table, names []string) (map[string]policy.Facts, error) {
	for _, name := range names {
		c.listed[name] = true
	}
	return c.scene.Describe(table, names)
}

func (c withoutStatistics) Glance(table lake.Table, names []string) (map[string]policy.Facts, error) {
	found, err := c.scene.Describe(table, names)
	for name, facts := range found {
		facts.Bytes = lake.UnknownBytes
		found[name] = facts
	}
	return found, err
}

func TestCreationTimesCostNoListing(t *testing.T) {
	s := newScene(t)
	s.settings = policy.Settings{Budget: 100 * gib}
	for batch := range 500 {
		s.create(gib, fmt.Sprint("t/batch=", batch))
	}
	for batch := range 40 {
		s.daily(fmt.Sprint("t/batch=", batch), every(20, 7)...)
	}
	catalog := withoutStatistics{scene: s, listed: map[string]bool{}}
	plan, err := s.history().Plan(policy.Request{Now: s.now, Clusters: map[string]policy.Settings{"bi": s.settings}}, catalog)
	require.NoError(t, err)
	assert.Equal(t, s.plan().Steps, plan.Steps)
	assert.Len(t, plan.Steps, 40)
	assert.Len(t, catalog.listed, 40+32, "the chosen ones, and the last by name")
}
