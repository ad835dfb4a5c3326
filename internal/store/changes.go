package store

import (
	"context"
	"time"

	"github.com/thermocline/thermocline/internal/lake"
)

const (
	// ReportedWrites names the log of the writes that query events reported, each at its query's time.
	ReportedWrites = "reported-writes"
	// GrownTables names the log of the tables whose new partitions need a plan.
	GrownTables = "grown-tables"
)

func logCounter(log string) string { return "log/" + key(log) }

// AppendChanges adds one event for each change to the named log.
func (tx *Tx) AppendChanges(ctx context.Context, log string, changes []lake.Change) error {
	return tx.appendDated(ctx, log, dated(nil, time.Now(), changes))
}

type datedChange struct {
	lake.Change
	at time.Time
}

func dated(all []datedChange, at time.Time, changes []lake.Change) []datedChange {
	for _, change := range changes {
		all = append(all, datedChange{change, at})
	}
	return all
}

func (tx *Tx) appendDated(ctx context.Context, log string, changes []datedChange) error {
	if len(changes) == 0 {
		return nil
	}
	last, err := tx.add(ctx, logCounter(log), int64(len(changes)))
	if err != nil {
		return err
	}
	logKey := key(log)
	rows := make([][]any, len(changes))
	for i, change := range changes {
		tag, ttl := change.Tags.Parameters()
		rows[i] = []any{
			logKey, last - int64(len(changes)-1-i), change.at, int(change.Kind),
			change.Partition.Table.Database, change.Partition.Table.Name, change.Partition.Name, change.Location, tag, ttl,
		}
	}
	return tx.insert(ctx, `INSERT INTO changes`, rows)
}

// LockLog keeps other transactions from appending to the named log until this one ends.
func (tx *Tx) LockLog(ctx context.Context, log string) error {
	_, err := tx.add(ctx, logCounter(log), 0)
	return err
}

// Log reads one log of changes, with the same two calls as a catalog.
type Log struct {
	reader Reader
	name   string
}

// Log returns the log of that name.
func (s *Store) Log(name string) Log { return Log{reader: s.Reader, name: name} }

// LastEventID is zero for a log that has never had an event.
func (l Log) LastEventID(ctx context.Context) (int64, error) {
	last, _, err := l.reader.counter(ctx, logCounter(l.name))
	return last, err
}

// Events returns at most limit events with greater ids than after, in order.
func (l Log) Events(ctx context.Context, after int64, limit int) (events []lake.Event, err error) {
	var (
		event    lake.Event
		change   lake.Change
		tag, ttl string
	)
	err = l.reader.each(ctx, `SELECT id, at_ms, kind, db_name, table_name, partition_name, location, cache_tag, cache_ttl
		FROM changes WHERE log_key = ? AND id > ? ORDER BY id LIMIT ?`, []any{key(l.name), after, limit},
		[]any{
			&event.ID, timeColumn{&event.Time}, &change.Kind,
			&change.Partition.Table.Database, &change.Partition.Table.Name, &change.Partition.Name, &change.Location, &tag, &ttl,
		}, func() {
			change.Tags = nil
			if change.Kind == lake.Retagged {
				change.Tags = lake.ParseTags(tag, ttl)
			}
			event.Changes = []lake.Change{change}
			events = append(events, event)
		})
	return events, err
}

// RecentEvents returns what a reader has noted of the last events that it applied.
func (r Reader) RecentEvents(ctx context.Context, reader string) (marks string, err error) {
	err = r.each(ctx, `SELECT marks FROM recent_events WHERE reader = ?`, []any{reader}, []any{&marks}, func() {})
	return marks, err
}

// PutRecentEvents replaces that note.
func (tx *Tx) PutRecentEvents(ctx context.Context, reader, marks string) error {
	return tx.insert(ctx, `REPLACE INTO recent_events`, [][]any{{reader, marks}})
}
