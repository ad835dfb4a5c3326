package policy

import (
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/thermocline/thermocline/internal/lake"
)

const parallelTables = 4

// ErrUnreadable is a Catalog's word that it cannot describe one table, whose tags then stay as they are.
var ErrUnreadable = errors.New("the catalog cannot describe its table")

// Catalog is what a plan needs to know of the lake. It is called concurrently.
type Catalog interface {
	// Names returns a table's partitions, sorted, and none if there is no such table.
	Names(table lake.Table) ([]string, error)
	// Describe leaves out the partitions that do not exist.
	Describe(table lake.Table, names []string) (map[string]Facts, error)
	// HeldShare is how much of a table's bytes a cluster's cache holds if it loads only those columns.
	HeldShare(cluster string, table lake.Table, sample lake.Location, columns []string) float64
}

// Lister is a Catalog whose Describe lists storage for the sizes that it lacks, which is slow.
type Lister interface {
	// Glance is Describe without that.
	Glance(table lake.Table, names []string) (map[string]Facts, error)
}

// Facts describe a partition.
type Facts struct {
	// Bytes may be lake.UnknownBytes.
	Bytes    int64
	Created  time.Time
	Location lake.Location
	// AsRead is set in a table that is not loaded, but cached as it is read, within a quota.
	AsRead bool
}

// Held is a tag that exists.
type Held struct {
	Expires time.Time
	// Pinned is set if it was given for a pin or a rule, and not for heat.
	Pinned bool
}

// Request is all that a plan depends on, besides the history and the catalog.
type Request struct {
	Now time.Time
	// Clusters are the ones to plan for.
	Clusters map[string]Settings
	Tags     map[Key]Held
	// Overrides are oldest first.
	Overrides []lake.Override
	// Explain names a partition, or a whole table, that gets a step even where nothing is to be done.
	Explain lake.Partition
	// Progress, if set, is told after each table.
	Progress func(done, total int)
}

// Span is how much history the plan needs. Only a forecast looks beyond the Window.
func (r Request) Span() time.Duration {
	for _, settings := range r.Clusters {
		if settings.Budget != NoBudget || r.Explain.Table != (lake.Table{}) {
			return Lookback
		}
	}
	return Window
}

// Action is what a plan does about a partition.
type Action string

const (
	Tag   Action = "tag"
	Keep  Action = "keep"
	Untag Action = "untag"
	// Skip is the action only for what was asked for by Explain.
	Skip Action = "skip"
)

// Step is one line of a plan.
type Step struct {
	Key
	Action Action
	// Expires is the tag's expiry after the step. A Keep with another one than the tag has renews it.
	Expires time.Time
	Pinned  bool
	// Gone is set on the Untag of a partition that the catalog no longer has.
	Gone bool
	// Bytes is what the cache would hold, or lake.UnknownBytes.
	Bytes  int64
	Reason string
	// Forecast is the reads expected in the coming day. It is made only with a budget, or for Explain.
	Forecast float64
	// Score orders the partitions and their loads. Rank counts from 1, and is 0 for one that did not compete.
	Score float64
	Rank  int
}

// Summary is how one cluster's plan came out.
type Summary struct {
	Bytes int64
	// Ranked partitions competed, and Chosen of them have a tag afterwards. Cut is the lowest chosen score.
	Ranked, Chosen int
	Cut            float64
	// Missing counts the partitions that were read in the window, and that the catalog does not have.
	Missing        int
	MissingExample lake.Partition
}

// Plan has each cluster's steps together, best first.
type Plan struct {
	Steps    []Step
	Clusters map[string]*Summary
	// HotColumns is keyed by the whole table, and has the tables with a step.
	HotColumns map[Key][]string
}

// Plan changes nothing.
func (h *History) Plan(request Request, catalog Catalog) (Plan, error) {
	plan := Plan{Clusters: map[string]*Summary{}, HotColumns: map[Key][]string{}}
	clusters := map[string]*clusterState{}
	for name, settings := range request.Clusters {
		clusters[name] = h.newClusterState(name, settings, request.Now)
		plan.Clusters[name] = &clusters[name].summary
	}
	tagged := map[lake.Table][]Key{}
	for key := range request.Tags {
		tagged[key.Partition.Table] = append(tagged[key.Partition.Table], key)
	}

	var (
		workers errgroup.Group
		mu      sync.Mutex
		done    int
		failed  bool
	)
	workers.SetLimit(parallelTables)
	tables := h.tablesOf(request)
	for _, name := range tables {
		workers.Go(func() error {
			mu.Lock()
			giveUp := failed
			mu.Unlock()
			if giveUp {
				return nil
			}
			assessments, err := h.assess(name, &request, clusters, tagged[name], catalog)
			mu.Lock()
			defer mu.Unlock()
			for _, a := range assessments {
				a.cluster.take(a)
				if len(a.candidates) > 0 && a.hotColumns != nil {
					plan.HotColumns[Key{a.cluster.name, name.Partition(lake.UnknownPartitions)}] = a.hotColumns
				}
			}
			if done, failed = done+1, failed || err != nil; request.Progress != nil {
				request.Progress(done, len(tables))
			}
			return err
		})
	}
	if err := workers.Wait(); err != nil {
		return Plan{}, err
	}
	for _, name := range slices.Sorted(maps.Keys(clusters)) {
		steps, err := clusters[name].choose(request.Now, catalog)
		if err != nil {
			return Plan{}, err
		}
		plan.Steps = append(plan.Steps, steps...)
	}
	return plan, nil
}

// tablesOf returns the tables that are read, tagged or named. A wildcard finds no others.
func (h *History) tablesOf(request Request) []lake.Table {
	tables := map[lake.Table]bool{request.Explain.Table: true}
	for table := range h.tables {
		tables[table] = true
	}
	for key := range request.Tags {
		tables[key.Partition.Table] = true
	}
	for _, override := range request.Overrides {
		tables[override.Target.Table] = true
	}
	for _, settings := range request.Clusters {
		for _, pattern := range settings.Always {
			if table, isLiteral := pattern.Table(); isLiteral {
				tables[table] = true
			}
		}
	}
	delete(tables, lake.Table{})
	return slices.Collect(maps.Keys(tables))
}
