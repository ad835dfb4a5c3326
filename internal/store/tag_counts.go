package store

import (
	"context"

	"github.com/thermocline/thermocline/internal/lake"
)

// TagCount is how many of a table's partitions are tagged for a cluster.
type TagCount struct {
	Table   lake.Table
	Cluster string
	Tags    int
}

// TagCounts leaves out the tags that are being removed.
func (r Reader) TagCounts(ctx context.Context) (counts []TagCount, err error) {
	var c TagCount
	err = r.each(ctx, `SELECT MIN(db_name), MIN(table_name), cluster_name, COUNT(*) FROM tags WHERE state <> ? GROUP BY table_key, cluster_name`,
		[]any{int(ToRemove)}, []any{&c.Table.Database, &c.Table.Name, &c.Cluster, &c.Tags}, func() { counts = append(counts, c) })
	return counts, err
}
