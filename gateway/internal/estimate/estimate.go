// Package estimate works out how many bytes a statement would read from another data centre on each cluster.
// It goes by the statement's text and the catalog alone, and asks no engine.
package estimate

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/thermocline/thermocline/gateway/internal/hooks"
	"github.com/thermocline/thermocline/gateway/internal/protocol"
	"github.com/thermocline/thermocline/gateway/internal/sqltext"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/lakeview"
	"github.com/thermocline/thermocline/internal/metastore"
	"github.com/thermocline/thermocline/internal/store"
)

const (
	// maxScans counts those in views too, so it also ends a view that reads itself.
	maxScans = 256
	// maxBasis bounds the explanation, which is kept for every query.
	maxBasis = 20
)

// Settings say where the data is.
type Settings struct {
	// Remote is, by cluster, the storage in another data centre. The cluster "" stands for all.
	Remote map[string][]lake.Location
	// Catalogs are the engines' names for the catalog. If there are none, any name may be.
	Catalogs []string
}

// Config is what an Estimator is made of.
type Config struct {
	// Settings is asked for each statement, so a reload counts at once.
	Settings func() Settings
	Catalog  metastore.Catalog
	// Store has the bypasses, and the tags that stay out of the catalog. Storage has the sizes that the
	// catalog lacks. Both may be nil.
	Store   *store.Store
	Storage *lakeview.Storage
	Now     func() time.Time
}

// Estimator is a hooks.Estimator.
type Estimator struct {
	config Config
	known  *knowledge
}

// New connects to nothing. Run releases what it holds.
func New(config Config) *Estimator { return &Estimator{config: config, known: newKnowledge(config)} }

// Run waits for the context to end, and then for the calls to the catalog.
func (e *Estimator) Run(ctx context.Context) error {
	<-ctx.Done()
	e.known.close()
	return nil
}

// Estimate returns as soon as the context ends. If it was waiting for the catalog, the rest is looked up
// in the background, so that the next estimate is in time.
func (e *Estimator) Estimate(ctx context.Context, statement *protocol.Statement, clusters []string) (hooks.Estimate, error) {
	estimate, err := e.estimate(ctx, statement, clusters)
	if errors.Is(err, errStillLoading) {
		e.known.warm(func(ctx context.Context) { _, _ = e.estimate(ctx, statement, nil) }) // only what it loads matters
	}
	return estimate, err
}

func (e *Estimator) estimate(ctx context.Context, statement *protocol.Statement, clusters []string) (hooks.Estimate, error) {
	r := reckoning{Settings: e.config.Settings(), known: e.known, clusters: clusters, now: e.config.Now().UTC(), remote: map[string]int64{}}
	if len(r.Remote) == 0 {
		return hooks.Estimate{Basis: []string{"no storage is named as remote"}}, nil
	}
	if zone, err := time.LoadLocation(statement.Get("Time-Zone")); err == nil {
		r.now = r.now.In(zone)
	}
	if err := r.statement(ctx, statement.Parsed(), nil, statement.Catalog(), statement.Schema()); err != nil {
		return hooks.Estimate{}, err
	}
	if len(r.basis) > maxBasis {
		r.basis = append(r.basis[:maxBasis], fmt.Sprintf("and %d more", len(r.basis)-maxBasis))
	}
	if len(r.remote) == 0 {
		r.remote = nil
	}
	return hooks.Estimate{RemoteBytes: r.remote, Basis: r.basis}, nil
}

// reckoning is one estimate in the making.
type reckoning struct {
	Settings
	known    *knowledge
	clusters []string
	now      time.Time

	scans  int
	remote map[string]int64
	basis  []string
}

func (r *reckoning) explain(name fmt.Stringer, format string, args ...any) {
	r.basis = append(r.basis, fmt.Sprintf("%.200s: ", name)+fmt.Sprintf(format, args...))
}

func (r *reckoning) statement(ctx context.Context, statement sqltext.Statement, outer *sqltext.Condition, catalog, schema string) error {
	scans, err := statement.Scans(outer, r.now)
	if r.scans += len(scans); r.scans > maxScans {
		return fmt.Errorf("the statement and its views name more than %d tables", maxScans)
	}
	for _, scan := range scans {
		if err == nil {
			err = r.scan(ctx, scan.Table.In(catalog, schema), scan.Where)
		}
	}
	return err
}

func (r *reckoning) isInLake(name sqltext.Name) bool {
	return name.Catalog != "system" && name.Schema != "" && name.Schema != "information_schema" &&
		max(len(name.Schema), len(name.Table)) <= lake.MaxNameLen &&
		(len(r.Catalogs) == 0 || slices.ContainsFunc(r.Catalogs, func(catalog string) bool { return strings.EqualFold(catalog, name.Catalog) }))
}

func (r *reckoning) scan(ctx context.Context, name sqltext.Name, where *sqltext.Condition) error {
	if !r.isInLake(name) {
		r.explain(name, "not in the lake")
		return nil
	}
	t, err := r.known.table(ctx, lake.NewTable(name.Schema, name.Table))
	switch {
	case err != nil:
		return fmt.Errorf("%.200s: %w", name, err)
	case t.view.SQL != "":
		r.explain(name, "a view")
		if t.view.Catalog == "" { // Hive's views name no catalog
			return r.statement(ctx, sqltext.Parse(t.view.SQL, nil), where, name.Catalog, name.Schema)
		}
		return r.statement(ctx, sqltext.Parse(t.view.SQL, nil), where, t.view.Catalog, t.view.Schema)
	case len(t.names) == 0:
		r.explain(name, "the catalog has no data under this name")
		return nil
	}
	return r.table(ctx, t, where)
}

func (r *reckoning) table(ctx context.Context, t *table, where *sqltext.Condition) error {
	matching, err := t.matching(ctx, where)
	if err != nil {
		return err
	}
	sample := sampleOf(matching)
	partitions, err := r.known.partitions(ctx, t.name, sample)
	if err != nil {
		return fmt.Errorf("%s: %w", t.name, err)
	}
	sum := r.add(t, partitions)
	scale := float64(len(matching)) / float64(max(len(sample), 1))
	scaled := func(bytes int64) int64 { return int64(min(float64(bytes)*scale, maxBytes)) }
	line := fmt.Sprintf("%d of %d partitions, %s", len(matching), len(t.names), size(scaled(sum.bytes)))
	if t.keys == nil {
		line = "the whole table, " + size(sum.bytes)
	}
	if len(sample) < len(matching) {
		line += fmt.Sprintf(", from a sample of %d", len(sample))
	}
	if sum.unsized > 0 {
		line += fmt.Sprintf(", %d of unknown size", sum.unsized)
	}
	for _, cluster := range slices.Sorted(maps.Keys(sum.remote)) {
		r.remote[cluster] += scaled(sum.remote[cluster])
		if line += fmt.Sprintf("; %s: %s remote", cluster, size(scaled(sum.remote[cluster]))); sum.tagged[cluster] > 0 {
			line += fmt.Sprintf(", and %s more that is tagged there", size(scaled(sum.tagged[cluster])))
		}
	}
	r.explain(t.name, "%s", line)
	return nil
}

const (
	// guessedBytes stands for a partition's size when none that the scan reads has one.
	guessedBytes = 128 << 20
	// maxBytes keeps a wrong statistic from overflowing the sums.
	maxBytes = 1 << 53
)

// total is what some partitions add up to. The maps are by cluster.
type total struct {
	bytes          int64
	unsized        int
	remote, tagged map[string]int64
}

// add counts a partition of unknown size as the mean of the others.
func (r *reckoning) add(t *table, partitions []partition) total {
	sum, mean := total{remote: map[string]int64{}, tagged: map[string]int64{}}, int64(guessedBytes)
	for _, p := range partitions {
		if p.Bytes < 0 {
			sum.unsized++
		}
		sum.bytes += max(p.Bytes, 0)
	}
	if sized := len(partitions) - sum.unsized; sized > 0 {
		mean = sum.bytes / int64(sized)
	}
	sum.bytes += mean * int64(sum.unsized)
	for _, cluster := range r.clusters {
		remote, bypassed := slices.Concat(r.Remote[""], r.Remote[cluster]), t.switches.Bypasses(cluster, t.name)
		sum.remote[cluster] = 0
		for _, p := range partitions {
			if p.Bytes < 0 {
				p.Bytes = mean
			}
			switch {
			case !slices.ContainsFunc(remote, p.isUnder):
			case !bypassed && (holds(p.Tags, cluster, r.now) || holds(t.tags[p.name], cluster, r.now)):
				sum.tagged[cluster] += p.Bytes
			default:
				sum.remote[cluster] += p.Bytes
			}
		}
	}
	return sum
}

func holds(tags lake.Tags, cluster string, now time.Time) bool {
	expires, tagged := tags[cluster]
	return tagged && (expires.IsZero() || expires.After(now))
}

func size(bytes int64) string { return humanize.IBytes(uint64(bytes)) }
