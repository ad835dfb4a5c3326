package react

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/thermocline/thermocline/internal/changes"
	"github.com/thermocline/thermocline/internal/jobs"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/store"
)

// edit applies one batch of events inside one transaction.
type edit struct {
	tx  *store.Tx
	now time.Time
	// tables holds the tags of each table that was read, by partition name, with this edit's changes.
	tables   map[lake.Table]map[string][]*store.Tag
	dirty    map[*store.Tag]bool
	requests []jobs.Request
	// rules and models are read when a partition is first added.
	rules  *rules
	models map[lake.Table]*models
}

func newEdit(tx *store.Tx, now time.Time, requests []jobs.Request) *edit {
	return &edit{
		tx: tx, now: now, requests: slices.Clone(requests),
		tables: map[lake.Table]map[string][]*store.Tag{}, dirty: map[*store.Tag]bool{}, models: map[lake.Table]*models{},
	}
}

func (e *edit) apply(ctx context.Context, batch *changes.Batch, fromCatalog bool) error {
	if err := e.tx.LockTags(ctx); err != nil {
		return err
	}
	if batch.Gap != "" {
		if err := e.checkAll(ctx, batch, fromCatalog); err != nil {
			return err
		}
	}
	for _, event := range batch.Events {
		for _, change := range event.Changes {
			if err := e.change(ctx, event.ID, change); err != nil {
				return err
			}
		}
	}
	var edited []store.Tag
	for tag := range e.dirty {
		edited = append(edited, *tag)
	}
	if err := e.tx.PutTags(ctx, edited...); err != nil {
		return err
	}
	return jobs.Enqueue(ctx, e.tx, e.requests)
}

// checkAll has every tag compared with the catalog and loaded again. Nothing is evicted first: a load
// lists the location and replaces the files that differ, and the others stay warm.
func (e *edit) checkAll(ctx context.Context, batch *changes.Batch, fromCatalog bool) error {
	tags, err := e.tx.Tags(ctx, "")
	if err != nil {
		return err
	}
	for i := range tags {
		tags[i].State = max(tags[i].State, store.ToLoad)
		if fromCatalog { // the log may have been reset
			tags[i].SinceEvent = min(tags[i].SinceEvent, batch.End())
		}
	}
	return e.tx.PutTags(ctx, tags...)
}

func (e *edit) change(ctx context.Context, eventID int64, change lake.Change) error {
	if change.Kind == lake.Renamed {
		return e.rename(ctx, eventID, change.Partition.Table, change.NewTable)
	}
	affected, err := e.tagsOn(ctx, change.Partition)
	if err != nil {
		return err
	}
	for _, tag := range affected {
		if change.Kind != lake.Retagged {
			e.evict(tag)
			tag.State, e.dirty[tag] = max(tag.State, store.ToLoad), true
		} else if tag.State == store.Settled && tag.Lapses(change.Tags) {
			tag.State, e.dirty[tag] = store.ToWrite, true
		}
	}
	if change.Kind == lake.Added && change.Partition.Name != lake.Unpartitioned {
		return e.inherit(ctx, eventID, change.Partition)
	}
	return nil
}

func (e *edit) evict(tag *store.Tag) {
	e.requests = append(e.requests, jobs.Request{Cluster: tag.Cluster, Location: tag.Location, Evict: true})
}

func (e *edit) table(ctx context.Context, table lake.Table) (map[string][]*store.Tag, error) {
	if byName, read := e.tables[table]; read {
		return byName, nil
	}
	tags, err := e.tx.TableTags(ctx, table)
	byName := map[string][]*store.Tag{}
	for i, tag := range tags {
		byName[tag.Partition.Name] = append(byName[tag.Partition.Name], &tags[i])
	}
	e.tables[table] = byName
	return byName, err
}

// tagsOn returns the tags on a partition, a whole table or a whole database.
func (e *edit) tagsOn(ctx context.Context, partition lake.Partition) (tags []*store.Tag, err error) {
	tables := map[lake.Table]bool{partition.Table: true}
	if partition.Table.Name == "" {
		inDatabase, err := e.tx.TableTags(ctx, partition.Table)
		if err != nil {
			return nil, err
		}
		clear(tables)
		for _, tag := range inDatabase {
			tables[tag.Partition.Table] = true
		}
	}
	for table := range tables {
		byName, err := e.table(ctx, table)
		if err != nil {
			return nil, err
		}
		if partition.Name != lake.UnknownPartitions {
			return byName[partition.Name], nil
		}
		tags = append(tags, slices.Concat(slices.Collect(maps.Values(byName))...)...)
	}
	return tags, nil
}
