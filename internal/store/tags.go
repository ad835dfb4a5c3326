package store

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/thermocline/thermocline/internal/lake"
)

const revisionCounter = "tag-revision"

// TagState says what remains to be done about a tag. The values are stored.
type TagState int

const (
	// Settled means that the catalog agrees, and that the loads are queued.
	Settled TagState = 0
	// ToWrite means that the catalog may not agree.
	ToWrite TagState = 1
	// ToLoad is ToWrite, after which the partition is loaded.
	ToLoad TagState = 2
	// ToRemove means that the tag is to leave the catalog, and then the partition the caches.
	ToRemove TagState = 3
)

// Tag is the intention to keep a partition cached for a cluster.
type Tag struct {
	Partition lake.Partition
	Cluster   string
	State     TagState
	Expires   time.Time
	Reason    string
	// Location is what the caches admit. It is empty until the tag has first settled.
	Location lake.Location
	// Preload is false where a listing would fetch dead files.
	Preload bool
	// Hudi is the folder of the table, if that is Hudi's. Our own nodes then load its live files.
	Hudi lake.Location
	// Pinned is set if the tag is for a pin or a rule, and not for heat.
	Pinned bool
	// Local tags are kept out of the catalog.
	Local bool
	// Priority orders the loads, highest first.
	Priority float64
	// SinceEvent is the catalog's last event from before the tag. Partitions added later are new to it.
	SinceEvent int64
	// HeldUntil keeps other processes from writing this partition's parameters.
	HeldUntil time.Time
	// Revision is that of the transaction that last put the tag.
	Revision int64
}

// Lapses reports whether the catalog's tags fall short of this one. A later expiry there is left alone,
// or two deployments on one metastore would overwrite each other for ever.
func (t Tag) Lapses(inCatalog lake.Tags) bool {
	return !t.Local && inCatalog[t.Cluster].Before(t.Expires)
}

// LoadsInto reports whether a kind of cache can find the live files, and so is given loads.
func (t Tag) LoadsInto(cache Cache) bool {
	return t.Preload || t.Hudi != "" && cache.Kind != AlluxioCache
}

// The verbs of decisions. They are stored.
const (
	Tagged   = "tag"
	Renewed  = "renew"
	Untagged = "untag"
	// Cleared is about a pin or a ban, so it may be for a whole table or every cluster.
	Cleared = "clear"
	// Repaired and Unrepaired are about a change that our write undid, and are for every cluster.
	Repaired   = "repair"
	Unrepaired = "no repair"
)

// Decision records why a tag was set, renewed or removed.
type Decision struct {
	Time   time.Time
	Verb   string
	Reason string
}

// LockTags makes this the only transaction that changes tags, caches and jobs, until it ends. Call it
// before the reads that a change rests on.
func (tx *Tx) LockTags(ctx context.Context) (err error) {
	if tx.revision == 0 {
		tx.revision, err = tx.add(ctx, revisionCounter, 1)
	}
	return err
}

// TagRevision differs whenever the tags do.
func (r Reader) TagRevision(ctx context.Context) (int64, error) {
	revision, _, err := r.counter(ctx, revisionCounter)
	return revision, err
}

// Tags returns a cluster's tags, or all for an empty name, ordered by cluster and partition.
func (r Reader) Tags(ctx context.Context, cluster string) ([]Tag, error) {
	if cluster == "" {
		return r.readTags(ctx, "")
	}
	return r.readTags(ctx, `WHERE cluster_name = ?`, cluster)
}

// TableTags returns the tags on a table's partitions, or a database's if the table's name is empty.
func (r Reader) TableTags(ctx context.Context, table lake.Table) ([]Tag, error) {
	if table.Name == "" {
		return r.readTags(ctx, `WHERE db_name = ?`, table.Database)
	}
	return r.readTags(ctx, `WHERE table_key = ?`, tableKey(table))
}

// PartitionTags returns the tags on distinct partitions.
func (r Reader) PartitionTags(ctx context.Context, partitions []lake.Partition) (all []Tag, err error) {
	for chunk := range slices.Chunk(partitions, statementRows) {
		tags, err := r.readTags(ctx, `WHERE partition_key IN `+placeholders(len(chunk)), partitionKeys(chunk)...)
		if err != nil {
			return nil, err
		}
		all = append(all, tags...)
	}
	return all, nil
}

// UnsettledTags returns the tags about which something remains to be done.
func (r Reader) UnsettledTags(ctx context.Context) ([]Tag, error) {
	return r.readTags(ctx, `WHERE state > ?`, int(Settled))
}

func (r Reader) readTags(ctx context.Context, where string, args ...any) (tags []Tag, err error) {
	var tag Tag
	err = r.each(ctx, `SELECT db_name, table_name, partition_name, cluster_name, state, expires_ms, reason,
		location, preload, hudi_folder, pinned, is_local, priority, since_event, held_until_ms, revision FROM tags `+where, args,
		[]any{
			&tag.Partition.Table.Database, &tag.Partition.Table.Name, &tag.Partition.Name, &tag.Cluster, &tag.State,
			timeColumn{&tag.Expires}, &tag.Reason, &tag.Location, &tag.Preload, &tag.Hudi, &tag.Pinned, &tag.Local, &tag.Priority,
			&tag.SinceEvent, timeColumn{&tag.HeldUntil}, &tag.Revision,
		}, func() { tags = append(tags, tag) })
	slices.SortFunc(tags, func(a, b Tag) int {
		return cmp.Or(cmp.Compare(a.Cluster, b.Cluster), a.Partition.Compare(b.Partition))
	})
	return tags, err
}

// PutTags adds or replaces tags, under this transaction's revision.
func (tx *Tx) PutTags(ctx context.Context, tags ...Tag) error {
	if len(tags) == 0 {
		return nil
	}
	if err := tx.LockTags(ctx); err != nil {
		return err
	}
	if err := tx.reviseHotSets(ctx, tags); err != nil {
		return err
	}
	rows := make([][]any, len(tags))
	for i, tag := range tags {
		table := tag.Partition.Table
		rows[i] = []any{
			partitionKey(tag.Partition), tag.Cluster, tableKey(table), table.Database, table.Name, tag.Partition.Name,
			int(tag.State), tag.Expires, tag.Reason, tag.Location, tag.Preload, tag.Hudi, tag.Pinned, tag.Local, tag.Priority,
			tag.SinceEvent, tag.HeldUntil, tx.revision,
		}
	}
	return tx.insert(ctx, `REPLACE INTO tags`, rows)
}

// HoldTags sets HeldUntil on all the tags of some partitions, and leaves their revisions alone.
func (tx *Tx) HoldTags(ctx context.Context, partitions []lake.Partition, until time.Time) error {
	for chunk := range slices.Chunk(partitions, statementRows) {
		args := append([]any{until}, partitionKeys(chunk)...)
		if _, err := tx.exec(ctx, `UPDATE tags SET held_until_ms = ? WHERE partition_key IN `+placeholders(len(chunk)), args...); err != nil {
			return err
		}
	}
	return nil
}

// DeleteTag forgets a tag.
func (tx *Tx) DeleteTag(ctx context.Context, tag Tag) error {
	if err := tx.reviseHotSet(ctx, tag.Cluster); err != nil {
		return err
	}
	_, err := tx.exec(ctx, `DELETE FROM tags WHERE partition_key = ? AND cluster_name = ?`, partitionKey(tag.Partition), tag.Cluster)
	return err
}

// NoteVanished remembers a tag whose partition the catalog no longer has.
func (tx *Tx) NoteVanished(ctx context.Context, tag Tag) error {
	return tx.insert(ctx, `REPLACE INTO vanished_tags`,
		[][]any{{
			tableKey(tag.Partition.Table), partitionKey(tag.Partition), tag.Cluster, tag.Partition.Name,
			int(tag.State), tag.Expires, tag.Pinned, tag.Local, tag.SinceEvent, time.Now(),
		}})
}

// TakeVanished returns and forgets the vanished tags of a partition, or of a whole table.
func (tx *Tx) TakeVanished(ctx context.Context, scope lake.Partition) (tags []Tag, err error) {
	tag, within, args := Tag{Partition: scope}, ` FROM vanished_tags WHERE table_key = ?`, []any{tableKey(scope.Table)}
	if scope.Name != lake.UnknownPartitions {
		within, args = within+` AND partition_key = ?`, append(args, partitionKey(scope))
	}
	err = tx.each(ctx, `SELECT partition_name, cluster_name, state, expires_ms, pinned, is_local, since_event`+within,
		args, []any{&tag.Partition.Name, &tag.Cluster, &tag.State, timeColumn{&tag.Expires}, &tag.Pinned, &tag.Local, &tag.SinceEvent},
		func() { tags = append(tags, tag) })
	if err == nil {
		_, err = tx.exec(ctx, `DELETE`+within, args...)
	}
	return tags, err
}

// OldestTagEvent returns the least SinceEvent of any tag, or else an upper bound.
func (r Reader) OldestTagEvent(ctx context.Context, bound int64) (int64, error) {
	oldest, found, err := r.number(ctx, `SELECT MIN(since_event) FROM tags`)
	if !found {
		return bound, err
	}
	return min(oldest, bound), err
}

// RewindTags lowers each SinceEvent to an event of a log that has begun anew.
func (tx *Tx) RewindTags(ctx context.Context, event int64) error {
	if err := tx.LockTags(ctx); err != nil {
		return err
	}
	_, err := tx.exec(ctx, `UPDATE tags SET since_event = ?, revision = ? WHERE since_event > ?`, event, tx.revision, event)
	return err
}

// HasTags reports whether there is any tag.
func (r Reader) HasTags(ctx context.Context) (bool, error) {
	_, found, err := r.number(ctx, `SELECT 1 FROM tags LIMIT 1`)
	return found, err
}

// Explain records a decision about a tag.
func (tx *Tx) Explain(ctx context.Context, tag Tag, decision Decision) error {
	if err := tx.LockTags(ctx); err != nil {
		return err
	}
	return tx.insert(ctx, `REPLACE INTO decisions`,
		[][]any{{partitionKey(tag.Partition), tag.Cluster, tx.revision, decision.Time, decision.Verb, decision.Reason}})
}

// Decisions returns the decisions about a partition for a cluster, oldest first.
func (r Reader) Decisions(ctx context.Context, cluster string, partition lake.Partition) (decisions []Decision, err error) {
	var decision Decision
	err = r.each(ctx, `SELECT at_ms, verb, reason FROM decisions WHERE partition_key IN (?, ?) AND cluster_name IN (?, ?) ORDER BY revision`,
		[]any{partitionKey(partition), partitionKey(partition.Table.Partition(lake.UnknownPartitions)), cluster, ""}, []any{timeColumn{&decision.Time}, &decision.Verb, &decision.Reason},
		func() { decisions = append(decisions, decision) })
	return decisions, err
}
