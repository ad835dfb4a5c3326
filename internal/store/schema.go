package store

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"strings"
)

//go:embed schema/1.sql
var schema1 string

// migrations[i] brings the store from version i to version i+1. MySQL commits each DDL statement by
// itself, so every statement must be safe to repeat after a kill, and beside another process.
var migrations = []string{schema1}

// ErrNewerFormat marks a store that a later release has migrated.
var ErrNewerFormat = errors.New("it was written by a newer release")

// Migrate connects, and brings the schema to this release's version.
func (s *Store) Migrate(ctx context.Context) error {
	if err := s.makeFolder(); err != nil {
		return err
	}
	return retryConflicts(ctx, func() error {
		if _, err := s.exec(ctx, `CREATE TABLE IF NOT EXISTS schema_versions (version BIGINT NOT NULL PRIMARY KEY)`); err != nil {
			return err
		}
		version, _, err := s.number(ctx, `SELECT MAX(version) FROM schema_versions`)
		if err != nil {
			return err
		}
		if version > int64(len(migrations)) {
			return s.named(fmt.Errorf("%w: its schema has version %d, and this one knows %d", ErrNewerFormat, version, len(migrations)))
		}
		for ; version < int64(len(migrations)); version++ {
			for statement := range strings.SplitSeq(strings.TrimSuffix(migrations[version], ";\n"), ";\n") {
				if _, err := s.exec(ctx, statement); err != nil {
					return err
				}
			}
			if _, err := s.exec(ctx, `REPLACE INTO schema_versions VALUES (?)`, version+1); err != nil {
				return err
			}
		}
		return nil
	})
}
