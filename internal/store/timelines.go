package store

import (
	"context"
	"time"

	"github.com/thermocline/thermocline/internal/lake"
)

// HudiTable is a table of the catalog with the folder that holds its timeline.
type HudiTable struct {
	Table  lake.Table
	Folder lake.Location
}

// Timeline is what the invalidator keeps of a tagged Hudi table.
type Timeline struct {
	HudiTable
	// Version is empty if there is a Refusal, which says why such a table is not read.
	Version, Refusal string
	// Followed is when the last look at it began.
	Followed time.Time
}

// HudiTables returns the Hudi tables that have a tag.
func (r Reader) HudiTables(ctx context.Context) (tables []HudiTable, err error) {
	var t HudiTable
	err = r.each(ctx, `SELECT DISTINCT db_name, table_name, hudi_folder FROM tags WHERE LENGTH(hudi_folder) > 0`, nil,
		[]any{&t.Table.Database, &t.Table.Name, &t.Folder}, func() { tables = append(tables, t) })
	return tables, err
}

// Timelines returns all that are stored.
func (r Reader) Timelines(ctx context.Context) (map[HudiTable]Timeline, error) {
	return r.readTimelines(ctx, "")
}

func (r Reader) readTimelines(ctx context.Context, where string, args ...any) (map[HudiTable]Timeline, error) {
	var t Timeline
	timelines := map[HudiTable]Timeline{}
	err := r.each(ctx, `SELECT db_name, table_name, folder, version, refusal, followed_ms FROM timelines `+where, args,
		[]any{&t.Table.Database, &t.Table.Name, &t.Folder, &t.Version, &t.Refusal, timeColumn{&t.Followed}},
		func() { timelines[t.HudiTable] = t })
	return timelines, err
}

// TimelineFollowed returns a time before which every commit of a Hudi table is in ReportedWrites. It is
// zero for a table that is not followed, and stands still while the table cannot be read.
func (r Reader) TimelineFollowed(ctx context.Context, table lake.Table) (followed time.Time, err error) {
	timelines, err := r.readTimelines(ctx, `WHERE table_key = ?`, tableKey(table))
	for _, t := range timelines { // a table that is moving has two
		if t.Refusal != "" {
			return time.Time{}, err
		}
		if followed.IsZero() || t.Followed.Before(followed) {
			followed = t.Followed
		}
	}
	return followed, err
}

// PutTimelines adds or replaces timelines.
func (tx *Tx) PutTimelines(ctx context.Context, timelines []Timeline) error {
	rows := make([][]any, len(timelines))
	for i, t := range timelines {
		rows[i] = []any{tableKey(t.Table), key(string(t.Folder)), t.Table.Database, t.Table.Name, t.Folder, t.Version, t.Refusal, t.Followed}
	}
	return tx.insert(ctx, `REPLACE INTO timelines`, rows)
}

// ForgetTimeline deletes one.
func (tx *Tx) ForgetTimeline(ctx context.Context, t HudiTable) error {
	_, err := tx.exec(ctx, `DELETE FROM timelines WHERE table_key = ? AND folder_key = ?`, tableKey(t.Table), key(string(t.Folder)))
	return err
}

// ReviseHotSetsOf is for a change in how a table's tags are cached, which the tags themselves do not show.
func (tx *Tx) ReviseHotSetsOf(ctx context.Context, table lake.Table) error {
	tags, err := tx.TableTags(ctx, table)
	for i := 0; i < len(tags) && err == nil; i++ {
		err = tx.reviseHotSet(ctx, tags[i].Cluster)
	}
	return err
}
