package store

import (
	"context"
	"time"
)

const (
	prunedCounter = "pruned-before"
	// pruneRows keeps each delete a small transaction, as TiDB wants.
	pruneRows = 1000
)

// Prune deletes the queries, decisions and changes from before a time. From then on Record refuses
// queries that are no newer than the newest one deleted.
func (s *Store) Prune(ctx context.Context, before time.Time) error {
	var mark int64
	err := s.Update(ctx, func(tx *Tx) (err error) {
		if mark, err = tx.add(ctx, prunedCounter, 0); err != nil {
			return err
		}
		newest, found, err := tx.number(ctx, `SELECT MAX(at_ms) FROM queries WHERE at_ms < ?`, before)
		if err != nil || !found || newest < mark {
			return err
		}
		mark, err = tx.add(ctx, prunedCounter, newest+1-mark)
		return err
	})
	if err != nil {
		return err
	}
	limits := map[string]int64{"queries": mark, "scans": mark}
	for _, table := range []string{"decisions", "changes", "vanished_tags", "finished_jobs", "rejected", "traffic", "traffic_senders", "traffic_totals"} {
		limits[table] = before.UnixMilli()
	}
	for table, limit := range limits {
		if err := s.deleteBefore(ctx, table, limit); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) deleteBefore(ctx context.Context, table string, limit int64) error {
	for more := true; more; {
		err := s.Update(ctx, func(tx *Tx) (err error) {
			var last int64
			last, more, err = tx.number(ctx, `SELECT at_ms FROM `+table+` WHERE at_ms < ? ORDER BY at_ms LIMIT 1 OFFSET ?`, limit, pruneRows)
			if err != nil {
				return err
			}
			if !more {
				last = limit - 1
			}
			_, err = tx.exec(ctx, `DELETE FROM `+table+` WHERE at_ms <= ?`, last)
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}
