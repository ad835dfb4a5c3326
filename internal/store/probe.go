package store

import (
	"context"
	"time"
)

// TryWrite fails if the store can only be read. It changes no value.
func (s *Store) TryWrite(ctx context.Context) error {
	return s.Update(ctx, func(tx *Tx) error {
		_, err := tx.exec(ctx, `REPLACE INTO schema_versions VALUES (?)`, schemaVersion)
		return err
	})
}

// ServerTime reads the database server's clock, which for SQLite is ours.
func (s *Store) ServerTime(ctx context.Context) (time.Time, error) {
	if s.sqlitePath != "" {
		return time.Now(), nil
	}
	millis, _, err := s.number(ctx, `SELECT TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(3)) DIV 1000`)
	return time.UnixMilli(millis), err
}
