package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/go-sql-driver/mysql"
	"github.com/zeebo/xxh3"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/thermocline/thermocline/internal/lake"
)

const (
	maxConflicts = 12
	// The bounds of one statement, well inside max_allowed_packet and SQLite's limit on variables.
	statementRows  = 200
	statementBytes = 1 << 20
)

// conflictCodes are the errors of MySQL, MariaDB and TiDB after which the whole transaction is run
// again. A duplicate key is one: every insert here follows a read, which then sees the other's row.
var conflictCodes = []uint16{1020, 1062, 1205, 1213, 8002, 8005, 8022, 8028, 9001, 9002, 9003, 9005, 9007}

type connection interface {
	ExecContext(ctx context.Context, statement string, args ...any) (sql.Result, error)
	QueryContext(ctx context.Context, statement string, args ...any) (*sql.Rows, error)
}

// Reader holds the reads, which work inside a transaction and outside one.
type Reader struct {
	conn connection
	// name is the address without credentials.
	name string
}

// Tx is a transaction. Each statement sees what others have committed by then.
type Tx struct {
	Reader
	// revision is zero until the transaction has locked the tags.
	revision int64
	// revisedHotSets names the clusters whose HotSetRevision it has raised.
	revisedHotSets []string
}

// Update runs change in a transaction, and again from the start after a conflict.
func (s *Store) Update(ctx context.Context, change func(*Tx) error) error {
	select {
	case s.turns <- struct{}{}:
		defer func() { <-s.turns }()
	case <-ctx.Done():
		return ctx.Err()
	}
	return retryConflicts(ctx, func() error {
		tx, err := s.db.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelReadCommitted})
		if err != nil {
			return s.named(err)
		}
		defer func() { _ = tx.Rollback() }()
		if err := change(&Tx{Reader: Reader{conn: tx, name: s.name}}); err != nil {
			return err
		}
		return s.named(tx.Commit())
	})
}

func retryConflicts(ctx context.Context, attempt func() error) error {
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval, pauses.Multiplier, pauses.MaxInterval = 5*time.Millisecond, 2, time.Second
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		err := attempt()
		if err != nil && !isConflict(err) {
			err = backoff.Permanent(err)
		}
		return struct{}{}, err
	}, backoff.WithBackOff(pauses), backoff.WithMaxTries(maxConflicts))
	return err
}

func isConflict(err error) bool {
	if refusal, ok := errors.AsType[*mysql.MySQLError](err); ok {
		return slices.Contains(conflictCodes, refusal.Number)
	}
	refusal, ok := errors.AsType[*sqlite.Error](err)
	return ok && refusal.Code()&0xff == sqlite3.SQLITE_BUSY
}

func (r Reader) named(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("store %s: %w", r.name, err)
}

// exec returns how many rows the statement matched.
func (r Reader) exec(ctx context.Context, statement string, args ...any) (int64, error) {
	result, err := r.conn.ExecContext(ctx, statement, bind(args)...)
	if err != nil {
		return 0, r.named(err)
	}
	matched, err := result.RowsAffected()
	return matched, r.named(err)
}

// each scans every row into the targets, and calls visit after each.
func (r Reader) each(ctx context.Context, statement string, args, targets []any, visit func()) error {
	rows, err := r.conn.QueryContext(ctx, statement, bind(args)...)
	if err != nil {
		return r.named(err)
	}
	defer func() { _ = rows.Close() }()
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return r.named(err)
		}
		visit()
	}
	return r.named(rows.Err())
}

// number reads a statement's one value, which is not found when there is no row or it is NULL.
func (r Reader) number(ctx context.Context, statement string, args ...any) (value int64, found bool, err error) {
	var result sql.NullInt64
	err = r.each(ctx, statement, args, []any{&result}, func() {})
	return result.Int64, result.Valid, err
}

// insert writes rows with as few statements as the bounds allow. The head ends before VALUES.
func (tx *Tx) insert(ctx context.Context, head string, rows [][]any) error {
	for len(rows) > 0 {
		var args []any
		count, size := 0, 0
		for ; count < min(len(rows), statementRows) && size < statementBytes; count++ {
			args = append(args, rows[count]...)
			for _, value := range rows[count] {
				if text, ok := value.(string); ok {
					size += len(text)
				}
			}
		}
		values := strings.Repeat(","+placeholders(len(rows[0])), count)[1:]
		if _, err := tx.exec(ctx, head+" VALUES "+values, args...); err != nil {
			return err
		}
		rows = rows[count:]
	}
	return nil
}

func placeholders(count int) string { return "(" + strings.Repeat(",?", count)[1:] + ")" }

// bind sends text as bytes, so that no collation folds "US" into "us", and SQLite does not take
// "007" for a number. Times are stored as milliseconds since 1970.
func bind(args []any) []any {
	bound := make([]any, len(args))
	for i, arg := range args {
		switch value := arg.(type) {
		case string:
			bound[i] = []byte(value)
		case lake.Location:
			bound[i] = []byte(value)
		case time.Time:
			bound[i] = value.UnixMilli()
		default:
			bound[i] = arg
		}
	}
	return bound
}

// timeColumn scans what bind made of a time.
type timeColumn struct{ target *time.Time }

func (c timeColumn) Scan(value any) error {
	var millis sql.NullInt64
	err := millis.Scan(value)
	*c.target = time.UnixMilli(millis.Int64).UTC()
	return err
}

// key stands for names in an index, which has no room for the names themselves. It is stored.
func key(names ...string) string {
	var joined []byte
	for _, name := range names {
		joined = fmt.Appendf(joined, "%d:%s", len(name), name)
	}
	sum := xxh3.Hash128(joined).Bytes()
	return string(sum[:])
}

func tableKey(table lake.Table) string { return key(table.Database, table.Name) }

func partitionKey(partition lake.Partition) string {
	return key(partition.Table.Database, partition.Table.Name, partition.Name)
}
