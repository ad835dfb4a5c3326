package store

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/thermocline/thermocline/internal/lake"
)

// endAwaited is how long a write's event, or a transaction's end, is waited for. Hive keeps events for a day.
const endAwaited = 7 * 24 * time.Hour

// CatalogWrite is a write of ours to a Hive Metastore. Its JSON is stored.
type CatalogWrite struct {
	ID        string         `json:"-"`
	Partition lake.Partition `json:"-"`
	At        time.Time      `json:"-"`
	// Acknowledged is set once the metastore has answered that it made the write.
	Acknowledged bool `json:"-"`

	// SinceEvent is an event from before the write, and Digest is among those of the write's own.
	SinceEvent int64  `json:"since_event"`
	Digest     uint64 `json:"digest"`
	SetsTag    bool   `json:"sets_tag,omitempty"`
	// Restores is set if the write is a repair.
	Restores []lake.Difference `json:"restores,omitempty"`
	// Race is set once the write's event has shown that it undid something.
	Race *Race `json:"race,omitempty"`
}

// Race is what a write undid.
type Race struct {
	Event  int64             `json:"event"`
	Undone []lake.Difference `json:"undone"`
	// Data is that of the event's lake.Alteration.
	Data uint64 `json:"data"`
	// Distinct is set if nobody else could have raised the event.
	Distinct bool `json:"distinct,omitempty"`
	// Superseded says what has happened since that forbids a repair.
	Superseded string `json:"superseded,omitempty"`
}

// PutCatalogWrites adds or replaces writes. One that was read must have been read with the tags locked.
func (tx *Tx) PutCatalogWrites(ctx context.Context, writes ...CatalogWrite) error {
	rows := make([][]any, len(writes))
	for i, w := range writes {
		body, err := json.Marshal(w)
		if err != nil {
			return err
		}
		table := w.Partition.Table
		rows[i] = []any{w.ID, partitionKey(w.Partition), table.Database, table.Name, w.Partition.Name, w.At, w.Acknowledged, w.Race != nil, string(body)}
	}
	return tx.insert(ctx, `REPLACE INTO catalog_writes`, rows)
}

// AcknowledgeCatalogWrites sets Acknowledged, and forgets the writes whose events never came.
func (tx *Tx) AcknowledgeCatalogWrites(ctx context.Context, ids ...string) error {
	if len(ids) == 0 {
		return nil
	}
	if err := tx.forWrites(ctx, `UPDATE catalog_writes SET acknowledged = 1`, ids); err != nil {
		return err
	}
	_, err := tx.exec(ctx, `DELETE FROM catalog_writes WHERE at_ms < ? AND raced + 0 = 0`, time.Now().Add(-endAwaited))
	return err
}

// DeleteCatalogWrites forgets writes.
func (tx *Tx) DeleteCatalogWrites(ctx context.Context, ids ...string) error {
	return tx.forWrites(ctx, `DELETE FROM catalog_writes`, ids)
}

func (tx *Tx) forWrites(ctx context.Context, statement string, ids []string) error {
	for chunk := range slices.Chunk(ids, statementRows) {
		if err := tx.LockTags(ctx); err != nil {
			return err
		}
		if _, err := tx.exec(ctx, statement+` WHERE write_id IN `+placeholders(len(chunk)), asArguments(chunk)...); err != nil {
			return err
		}
	}
	return nil
}

func asArguments[T any](values []T) []any {
	args := make([]any, len(values))
	for i, value := range values {
		args[i] = value
	}
	return args
}

// AwaitedWrites returns the writes to distinct partitions whose events have not come, oldest first.
func (r Reader) AwaitedWrites(ctx context.Context, partitions []lake.Partition) (all []CatalogWrite, err error) {
	for chunk := range slices.Chunk(partitions, statementRows) {
		writes, err := r.readWrites(ctx, `raced + 0 = 0 AND partition_key IN `+placeholders(len(chunk)), partitionKeys(chunk)...)
		if err != nil {
			return nil, err
		}
		all = append(all, writes...)
	}
	return all, nil
}

// RacedWrites returns the writes that undid something which has not been dealt with, oldest first.
func (r Reader) RacedWrites(ctx context.Context) ([]CatalogWrite, error) {
	return r.readWrites(ctx, `raced = 1`)
}

func (r Reader) readWrites(ctx context.Context, condition string, args ...any) (writes []CatalogWrite, err error) {
	var (
		w      CatalogWrite
		body   []byte
		broken error
	)
	err = r.each(ctx, `SELECT write_id, db_name, table_name, partition_name, at_ms, acknowledged, body FROM catalog_writes WHERE `+condition, args,
		[]any{&w.ID, &w.Partition.Table.Database, &w.Partition.Table.Name, &w.Partition.Name, timeColumn{&w.At}, &w.Acknowledged, &body}, func() {
			writes = append(writes, w)
			if err := json.Unmarshal(body, &writes[len(writes)-1]); err != nil {
				broken = r.named(fmt.Errorf("the write %s to %s: %w", w.ID, w.Partition, err))
			}
		})
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(writes, func(a, b CatalogWrite) int { return a.At.Compare(b.At) })
	return writes, broken
}

// OpenTransactions returns the tables that each ACID transaction is known to be writing to.
func (r Reader) OpenTransactions(ctx context.Context) (map[int64][]lake.Table, error) {
	var (
		id    int64
		table lake.Table
	)
	open := map[int64][]lake.Table{}
	return open, r.each(ctx, `SELECT txn_id, db_name, table_name FROM open_transactions`, nil,
		[]any{&id, &table.Database, &table.Name}, func() { open[id] = append(open[id], table) })
}

// UpdateTransactions adds to the open ones, and forgets those that have ended or never will.
func (tx *Tx) UpdateTransactions(ctx context.Context, writing map[int64][]lake.Table, ended []int64) error {
	var rows [][]any
	for id, tables := range writing {
		for _, table := range tables {
			rows = append(rows, []any{id, tableKey(table), table.Database, table.Name, time.Now()})
		}
	}
	if err := tx.insert(ctx, `REPLACE INTO open_transactions`, rows); err != nil {
		return err
	}
	for chunk := range slices.Chunk(ended, statementRows) {
		if _, err := tx.exec(ctx, `DELETE FROM open_transactions WHERE txn_id IN `+placeholders(len(chunk)), asArguments(chunk)...); err != nil {
			return err
		}
	}
	_, err := tx.exec(ctx, `DELETE FROM open_transactions WHERE at_ms < ?`, time.Now().Add(-endAwaited))
	return err
}
