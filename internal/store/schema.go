package store

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

// schemaVersion is the version of the stored format.
const schemaVersion = 1

// The files in schema/N bring the store from version N-1 to N. MySQL commits each DDL statement by
// itself, so every statement must be safe to repeat after a kill, and beside another process.
//
// Text is binary, times are milliseconds since 1970, and a *_key is a 128-bit hash of names. Indexes
// are spelt UNIQUE, the one form that both dialects take inside CREATE TABLE.
//
//go:embed schema
var schema embed.FS

// ErrNewerFormat marks a store that a later release has migrated.
var ErrNewerFormat = errors.New("it was written by a newer release")

// IsUnusable reports whether an error of Migrate is about what the store holds, so that waiting cannot help.
func IsUnusable(err error) bool {
	refusal, ok := errors.AsType[*sqlite.Error](err)
	return errors.Is(err, ErrNewerFormat) || ok && refusal.Code() == sqlite3.SQLITE_NOTADB
}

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
		if version > schemaVersion {
			return s.named(fmt.Errorf("%w: its schema has version %d, and this one knows %d", ErrNewerFormat, version, schemaVersion))
		}
		for ; err == nil && version < schemaVersion; version++ {
			err = s.migrateTo(ctx, version+1)
		}
		return err
	})
}

func (s *Store) migrateTo(ctx context.Context, version int64) error {
	files, err := fs.Glob(schema, fmt.Sprintf("schema/%d/*.sql", version))
	if err != nil {
		return err
	}
	for _, file := range files {
		text, err := schema.ReadFile(file)
		if err != nil {
			return err
		}
		for statement := range strings.SplitSeq(strings.TrimSuffix(string(text), ";\n"), ";\n") {
			if _, err := s.exec(ctx, statement); err != nil {
				return err
			}
		}
	}
	_, err = s.exec(ctx, `REPLACE INTO schema_versions VALUES (?)`, version)
	return err
}
