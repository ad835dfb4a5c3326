package store

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/thermocline/thermocline/internal/lake"
)

// Overrides returns every pin and ban, oldest first.
func (r Reader) Overrides(ctx context.Context) (overrides []lake.Override, err error) {
	var o lake.Override
	err = r.each(ctx, `SELECT cluster_name, db_name, table_name, partition_name, is_ban, expires_ms, who, at_ms FROM overrides ORDER BY revision`, nil,
		[]any{&o.Cluster, &o.Target.Table.Database, &o.Target.Table.Name, &o.Target.Name, &o.Ban, timeColumn{&o.Expires}, &o.Who, timeColumn{&o.When}},
		func() { overrides = append(overrides, o) })
	return overrides, err
}

// ClearOverrides deletes and returns the pins and bans that lie within a target, for a cluster or for all.
func (tx *Tx) ClearOverrides(ctx context.Context, cluster string, target lake.Partition) ([]lake.Override, error) {
	if err := tx.LockTags(ctx); err != nil {
		return nil, err
	}
	scope := lake.Override{Cluster: cluster, Target: target}
	overrides, err := tx.Overrides(ctx)
	overrides = slices.DeleteFunc(overrides, func(o lake.Override) bool { return !scope.Covers(o.Cluster, o.Target) })
	for i := 0; i < len(overrides) && err == nil; i++ {
		_, err = tx.exec(ctx, `DELETE FROM overrides WHERE partition_key = ? AND cluster_name = ?`, partitionKey(overrides[i].Target), overrides[i].Cluster)
	}
	return overrides, err
}

// PutOverride adds a pin or a ban, in the place of those that lie within it.
func (tx *Tx) PutOverride(ctx context.Context, o lake.Override) error {
	if _, err := tx.ClearOverrides(ctx, o.Cluster, o.Target); err != nil {
		return err
	}
	return tx.insert(ctx, `INSERT INTO overrides`, [][]any{{
		partitionKey(o.Target), o.Cluster, o.Target.Table.Database, o.Target.Table.Name, o.Target.Name, o.Ban, o.Expires, o.Who, o.When, tx.revision,
	}})
}

// Applied returns, by name, what plans were last applied with.
func (r Reader) Applied(ctx context.Context) (map[string]string, error) {
	var name, body string
	applied := map[string]string{}
	return applied, r.each(ctx, `SELECT name, body FROM applied`, nil, []any{&name, &body}, func() { applied[name] = body })
}

// PutApplied adds or replaces one such entry.
func (tx *Tx) PutApplied(ctx context.Context, name, body string) error {
	return tx.insert(ctx, `REPLACE INTO applied`, [][]any{{name, body}})
}

// HotColumns returns the columns that a cluster commonly reads, for the tables where they are known.
func (r Reader) HotColumns(ctx context.Context, cluster string) (map[lake.Table][]string, error) {
	var (
		table   lake.Table
		columns string
	)
	hot := map[lake.Table][]string{}
	return hot, r.each(ctx, `SELECT db_name, table_name, column_names FROM hot_columns WHERE cluster_name = ?`,
		[]any{cluster}, []any{&table.Database, &table.Name, &columns}, func() { hot[table] = strings.Split(columns, "\n") })
}

// SetHotColumns replaces all of a cluster's hot columns. A change counts as one of the tags.
func (tx *Tx) SetHotColumns(ctx context.Context, cluster string, hot map[lake.Table][]string) error {
	if stored, err := tx.HotColumns(ctx, cluster); err != nil || maps.EqualFunc(stored, hot, slices.Equal) {
		return err
	}
	if err := tx.reviseHotSet(ctx, cluster); err != nil {
		return err
	}
	if _, err := tx.exec(ctx, `DELETE FROM hot_columns WHERE cluster_name = ?`, cluster); err != nil {
		return err
	}
	var rows [][]any
	for table, columns := range hot {
		rows = append(rows, []any{cluster, tableKey(table), table.Database, table.Name, strings.Join(columns, "\n")})
	}
	return tx.insert(ctx, `INSERT INTO hot_columns`, rows)
}
