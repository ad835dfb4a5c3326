package metastore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/metastore/wire"
)

const (
	// A read that has waited longer than freshFor for its write to be announced is made again.
	freshFor  = 10 * time.Millisecond
	maxDrafts = 5

	defaultCatalog = "hive"
)

// Files stands, for Supersedes, for a change of the data that shows in no field.
const Files = "files"

// ErrSuperseded says that a field is not restored, because someone has changed the partition since.
var ErrSuperseded = errors.New("it has been changed since")

// Hive is what only a Hive Metastore has: writes that can undo another's, and several catalogs in one log.
type Hive interface {
	Catalog
	// Rewrite is EditTags for a caller that must know its write when the event comes.
	Rewrite(ctx context.Context, partition lake.Partition, edit Edit) (Rewritten, error)
	// CatalogName is the lake.Event.Catalog of the tables that the other calls are about.
	CatalogName(ctx context.Context) (string, error)
	// FetchSize is how many events to ask for at once in a backlog.
	FetchSize(ctx context.Context) (int, error)
	// Definition says what a name stands for, or returns ErrNotFound.
	Definition(ctx context.Context, name lake.Table) (Definition, error)
}

var _ Hive = hive{}

// Edit is a change to a partition's entry.
type Edit struct {
	// Tags may be nil.
	Tags func(lake.Tags)
	// Restore has the fields that get their Before again: all of them, or none and ErrSuperseded.
	Restore []lake.Difference
	// Data is that of the lake.Alteration that Restore is taken from.
	Data uint64
	// Announce is called before the write is sent, and can stop it. It is called again if the entry
	// changes meanwhile, and the earlier draft is then not sent.
	Announce func(Draft) error
}

// Draft describes a write.
type Draft struct {
	// Digest is among the Digests of the write's lake.Alteration.
	Digest uint64
	// SetsTag is false if the write only removes tags, or leaves them.
	SetsTag bool
}

// Rewritten is a partition after an edit. Sent, with an error, means that the write may have been made.
type Rewritten struct {
	Partition
	Sent bool
}

// Supersedes reports whether a later change of a field makes it unsafe to restore some others. Files
// that were written since went to the location as we left it, and the statistics describe those.
func Supersedes(field string, restore []lake.Difference) bool {
	restores := func(field string) bool {
		return slices.ContainsFunc(restore, func(d lake.Difference) bool { return d.Field == field })
	}
	if field == Files || field == ddlTimeField { // most writers set that time, whatever they change
		return restores(locationField)
	}
	return restores(field) || slices.Contains(dataFields, field) && slices.ContainsFunc(dataFields, restores)
}

// Rewrite sends one write at most, straight after a read. The metastore replaces the whole entry and
// has no compare-and-set, so that keeps the window for a lost update small.
func (h hive) Rewrite(ctx context.Context, partition lake.Partition, edit Edit) (Rewritten, error) {
	var announced Draft
	for range maxDrafts {
		objects, layout, err := h.objects(ctx, partition.Table, []string{partition.Name})
		current, found := objects[partition.Name]
		if err != nil || !found {
			return Rewritten{}, cmp.Or(err, ErrNotFound)
		}
		edited, draft, err := edit.apply(current)
		if err == nil && !layout.format.HoldsTags() && draft.Digest != 0 && edit.Restore != nil {
			err = fmt.Errorf("%w: its table now commits through the metastore", ErrSuperseded)
		}
		if err != nil || draft.Digest == 0 || !layout.format.HoldsTags() {
			return Rewritten{Partition: current.describe(layout)}, err
		}
		if read := time.Now(); draft != announced && edit.Announce != nil {
			if err := edit.Announce(draft); err != nil {
				return Rewritten{}, err
			}
			if announced = draft; time.Since(read) > freshFor {
				continue
			}
		}
		alter := alterPartition
		if partition.Name == lake.Unpartitioned {
			alter = alterTable
		}
		_, err = h.call(ctx, alter, partition.Table.Database, partition.Table.Name, edited.fields, keepStatistics)
		// The wait comes after the write: before it, it would age the read, or slow the edits that write nothing.
		_ = h.writes.Wait(ctx)
		return Rewritten{Partition: edited.describe(layout), Sent: true}, err
	}
	return Rewritten{}, fmt.Errorf("%w: %s changed each time that it was read", ErrRefused, partition)
}

// apply returns a zero draft if there is nothing to write.
func (e Edit) apply(current object) (edited object, draft Draft, err error) {
	edited, changed, err := e.restore(current)
	if err != nil {
		return edited, draft, err
	}
	if before, tags := current.tags(), current.tags(); e.Tags != nil {
		if e.Tags(tags); !tags.Equal(before) {
			edited, changed = edited.withTags(tags), true
		}
		for cluster, expires := range tags {
			draft.SetsTag = draft.SetsTag || !before[cluster].Equal(expires)
		}
	}
	if changed {
		draft.Digest = edited.digests()[0]
	}
	return edited, draft, nil
}

func (e Edit) restore(current object) (edited object, changed bool, err error) {
	values, edited := current.values(), current
	for _, undone := range e.Restore {
		switch now := spell(undone.Field, values[undone.Field]); {
		case now == undone.Before:
		case now == undone.After:
			if edited, err = edited.restored(undone); err != nil {
				return edited, false, err
			}
			changed = true
		case Supersedes(undone.Field, e.Restore):
			return edited, false, fmt.Errorf("%w: its %s is now %s", ErrSuperseded, undone.Field, cmp.Or(now, "absent"))
		}
	}
	if changed && Supersedes(locationField, e.Restore) && current.dataDigest() != e.Data {
		return edited, false, fmt.Errorf("%w: its location or statistics differ", ErrSuperseded)
	}
	return edited, changed, nil
}

// CatalogName takes Hive's default if the metastore will not say.
func (h hive) CatalogName(ctx context.Context) (string, error) {
	database, err := h.defaultDatabase(ctx)
	return strings.ToLower(cmp.Or(wire.Get[string](database, databaseCatalog), defaultCatalog)), err
}

// defaultDatabase is nil if the metastore will not show it.
func (h hive) defaultDatabase(ctx context.Context) (wire.Struct, error) {
	result, err := h.call(ctx, getDatabase, "default")
	if errors.Is(err, ErrRefused) || errors.Is(err, ErrNotFound) {
		err = nil
	}
	return wire.Get[wire.Struct](result, resultValue), err
}
