package react

import (
	"context"
	"fmt"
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
}

func newEdit(tx *store.Tx, now time.Time, requests []jobs.Request) *edit {
	return &edit{
		tx: tx, now: now, requests: slices.Clone(requests),
		tables: map[lake.Table]map[string][]*store.Tag{}, dirty: map[*store.Tag]bool{},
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
	affected, err := e.tagsOn(ctx, change.Partition)
	if err != nil {
		return err
	}
	for _, tag := range affected {
		switch change.Kind {
		case lake.Retagged:
			if tag.State == store.Settled && !change.Tags[tag.Cluster].Equal(tag.Expires) {
				tag.State, e.dirty[tag] = store.ToWrite, true
			}
		case lake.Renamed:
			if err := e.move(ctx, tag, change.NewTable); err != nil {
				return err
			}
		default:
			e.evict(tag)
			tag.State, e.dirty[tag] = max(tag.State, store.ToLoad), true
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

// inherit tags a new partition for each cluster that had tagged another of its table by then. It gets
// the latest expiry among those, so a table that nobody reads any more does not stay hot by growing.
func (e *edit) inherit(ctx context.Context, eventID int64, partition lake.Partition) error {
	siblings, err := e.tagsOn(ctx, partition.Table.Partition(lake.UnknownPartitions))
	if err != nil {
		return err
	}
	latest := map[string]*store.Tag{}
	for _, sibling := range siblings {
		best := latest[sibling.Cluster]
		if sibling.State != store.ToRemove && sibling.SinceEvent < eventID && (best == nil || sibling.Expires.After(best.Expires)) {
			latest[sibling.Cluster] = sibling
		}
	}
	for _, sibling := range latest {
		if err := e.add(ctx, partition, *sibling, "new in a table that has tagged partitions"); err != nil {
			return err
		}
	}
	return nil
}

// move follows a renamed table, whose partitions carry their parameters along.
func (e *edit) move(ctx context.Context, tag *store.Tag, table lake.Table) error {
	old := tag.Partition
	e.evict(tag)
	delete(e.dirty, tag)
	delete(e.tables[old.Table], old.Name)
	if err := e.tx.DeleteTag(ctx, *tag); err != nil {
		return err
	}
	if err := e.tx.Explain(ctx, *tag, store.Decision{Time: e.now, Verb: store.Untagged, Reason: fmt.Sprint("its table is now ", table)}); err != nil {
		return err
	}
	return e.add(ctx, table.Partition(old.Name), *tag, fmt.Sprint("was tagged as ", old))
}

// add tags a partition after a model, unless it has a tag for that cluster.
func (e *edit) add(ctx context.Context, partition lake.Partition, model store.Tag, reason string) error {
	byName, err := e.table(ctx, partition.Table)
	if err != nil || slices.ContainsFunc(byName[partition.Name], func(tag *store.Tag) bool { return tag.Cluster == model.Cluster }) {
		return err
	}
	tag := &store.Tag{
		Partition: partition, Cluster: model.Cluster, State: max(model.State, store.ToLoad),
		Expires: model.Expires, SinceEvent: model.SinceEvent, Reason: reason,
	}
	byName[partition.Name], e.dirty[tag] = append(byName[partition.Name], tag), true
	return e.tx.Explain(ctx, *tag, store.Decision{Time: e.now, Verb: store.Tagged, Reason: reason})
}
