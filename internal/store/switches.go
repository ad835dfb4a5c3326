package store

import (
	"context"
	"slices"
	"time"

	"github.com/thermocline/thermocline/internal/lake"
)

const switchCounter = "switch-revision"

// SwitchKind says what a switch does while it is on. The values are stored.
type SwitchKind string

const (
	// Bypass has reads go past every cache.
	Bypass SwitchKind = "bypass"
	// Pause freezes tagging and loads.
	Pause SwitchKind = "pause"
	// Leave ends all caching for a cluster.
	Leave SwitchKind = "leave"
)

// Switch is an operator's switch as it was last turned.
type Switch struct {
	Kind SwitchKind
	// Cluster is empty for every cluster.
	Cluster string
	// Table is zero but in the bypass of one table.
	Table lake.Table
	On    bool
	Who   string
	When  time.Time
	// Revision is the SwitchRevision that a node needs in order to obey it.
	Revision int64
}

// Reaches reports whether the switch binds what serves a cluster. A node or a listener that names no
// cluster cannot tell its clients apart, so it obeys every bypass and pause.
func (s Switch) Reaches(cluster string) bool {
	if s.Kind == Leave {
		return s.Cluster == cluster
	}
	return s.Cluster == "" || cluster == "" || s.Cluster == cluster
}

// Switches holds those that are off too.
type Switches []Switch

// Find returns a switch of that kind that is on, and reaches a cluster.
func (all Switches) Find(kind SwitchKind, cluster string) (Switch, bool) {
	for _, s := range all {
		if s.On && s.Kind == kind && s.Reaches(cluster) {
			return s, true
		}
	}
	return Switch{}, false
}

// Has reports whether Find finds one.
func (all Switches) Has(kind SwitchKind, cluster string) bool {
	_, found := all.Find(kind, cluster)
	return found
}

// Bypasses reports whether a cluster's reads of a table go past the caches.
func (all Switches) Bypasses(cluster string, table lake.Table) bool {
	return slices.ContainsFunc(all, func(s Switch) bool {
		return s.On && s.Kind == Bypass && s.Reaches(cluster) && (s.Table == lake.Table{} || s.Table == table)
	})
}

// Freezes reports whether a cluster may get no tag.
func (all Switches) Freezes(cluster string) bool {
	return all.Has(Pause, cluster) || all.Has(Leave, cluster)
}

// LastThaw grows whenever a pause ends or a cluster rejoins.
func (all Switches) LastThaw() (revision int64) {
	for _, s := range all {
		if !s.On && s.Kind != Bypass {
			revision = max(revision, s.Revision)
		}
	}
	return revision
}

// HoldsBack reports whether an unsettled tag must wait for a pause to end: it is new, or being renewed.
// A removal goes ahead, and so does a tag whose partition has changed, since both lead to evictions.
func (all Switches) HoldsBack(tag Tag) bool {
	return tag.State != ToRemove && (tag.Location == "" || tag.State == ToWrite) && all.Freezes(tag.Cluster)
}

// SwitchRevision differs whenever the switches or their locations do. Read it first.
func (r Reader) SwitchRevision(ctx context.Context) (int64, error) {
	revision, _, err := r.counter(ctx, switchCounter)
	return revision, err
}

// Switches returns every switch that was ever turned, by kind, cluster and table.
func (r Reader) Switches(ctx context.Context) (all Switches, err error) {
	var s Switch
	err = r.each(ctx, `SELECT kind, cluster_name, db_name, table_name, is_on, who, at_ms, revision FROM switches ORDER BY kind, cluster_name, db_name, table_name`, nil,
		[]any{&s.Kind, &s.Cluster, &s.Table.Database, &s.Table.Name, &s.On, &s.Who, timeColumn{&s.When}, &s.Revision},
		func() { all = append(all, s) })
	return all, err
}

// PutSwitch stores a switch under a new revision, which it returns. It counts as a change of the tags.
func (tx *Tx) PutSwitch(ctx context.Context, s Switch) (revision int64, err error) {
	if err := tx.LockTags(ctx); err != nil {
		return 0, err
	}
	// Nodes keep a revision on their disks, so a store that replaces this one must not repeat it.
	if err := tx.raise(ctx, switchCounter, time.Now().UnixMilli()); err != nil {
		return 0, err
	}
	if revision, err = tx.add(ctx, switchCounter, 1); err != nil {
		return 0, err
	}
	if s.Kind == Bypass && !s.On {
		if _, err := tx.exec(ctx, `DELETE FROM bypassed_locations WHERE cluster_name = ? AND table_key = ?`, s.Cluster, tableKey(s.Table)); err != nil {
			return 0, err
		}
	}
	if _, err := tx.exec(ctx, `DELETE FROM switch_receipts WHERE cache_name NOT IN (SELECT cache_name FROM caches)`); err != nil {
		return 0, err
	}
	return revision, tx.insert(ctx, `REPLACE INTO switches`,
		[][]any{{string(s.Kind), s.Cluster, tableKey(s.Table), s.Table.Database, s.Table.Name, s.On, s.Who, s.When, revision}})
}

// BypassedLocations returns, in order, where the table of a bypass is known to lie.
func (r Reader) BypassedLocations(ctx context.Context, s Switch) (locations []lake.Location, err error) {
	var location lake.Location
	err = r.each(ctx, `SELECT location FROM bypassed_locations WHERE cluster_name = ? AND table_key = ?`,
		[]any{s.Cluster, tableKey(s.Table)}, []any{&location}, func() { locations = append(locations, location) })
	slices.Sort(locations)
	return locations, err
}

// AddBypassedLocations widens the bypass of a table, unless it has been turned off.
func (tx *Tx) AddBypassedLocations(ctx context.Context, bypass Switch, locations []lake.Location) error {
	if err := tx.LockTags(ctx); err != nil {
		return err
	}
	all, err := tx.Switches(ctx)
	i := slices.IndexFunc(all, func(s Switch) bool {
		return s.On && s.Kind == Bypass && s.Cluster == bypass.Cluster && s.Table == bypass.Table
	})
	if err != nil || i < 0 {
		return err
	}
	rows := make([][]any, len(locations))
	for i, location := range locations {
		rows[i] = []any{bypass.Cluster, tableKey(bypass.Table), key(string(location)), location}
	}
	if err := tx.insert(ctx, `REPLACE INTO bypassed_locations`, rows); err != nil {
		return err
	}
	_, err = tx.PutSwitch(ctx, all[i])
	return err
}

// SwitchReceipts returns, by a node's name, the revision that it last reported.
func (r Reader) SwitchReceipts(ctx context.Context) (map[string]int64, error) {
	var (
		cache    string
		revision int64
	)
	receipts := map[string]int64{}
	return receipts, r.each(ctx, `SELECT cache_name, revision FROM switch_receipts`, nil, []any{&cache, &revision}, func() { receipts[cache] = revision })
}

// PutSwitchReceipt records that a node has taken up a revision.
func (tx *Tx) PutSwitchReceipt(ctx context.Context, cache string, revision int64) error {
	return tx.insert(ctx, `REPLACE INTO switch_receipts`, [][]any{{cache, revision}})
}

// PausedCaches returns the names of the caches that a pause reaches.
func (r Reader) PausedCaches(ctx context.Context) (map[string]bool, error) {
	var cache string
	paused := map[string]bool{}
	return paused, r.each(ctx, `SELECT c.cache_name FROM switches s CROSS JOIN caches c
		WHERE s.kind = ? AND s.is_on = 1 AND (s.cluster_name IN (?, c.cluster_name) OR c.cluster_name = ?)`,
		[]any{string(Pause), "", ""}, []any{&cache}, func() { paused[cache] = true })
}

// KnownClusters returns, in order, those that a cache, a tag, a pin or a ban names.
func (r Reader) KnownClusters(ctx context.Context) (clusters []string, err error) {
	var cluster string
	err = r.each(ctx, `SELECT cluster_name FROM caches UNION SELECT cluster_name FROM tags UNION SELECT cluster_name FROM overrides ORDER BY cluster_name`,
		nil, []any{&cluster}, func() { clusters = append(clusters, cluster) })
	return slices.DeleteFunc(clusters, func(name string) bool { return name == "" }), err
}
