package estimate

import (
	"context"
	"errors"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/thermocline/thermocline/gateway/internal/sqltext"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/metastore"
	"github.com/thermocline/thermocline/internal/store"
)

// sampleSize is the most partitions that are described for one scan: one call to the metastore.
const sampleSize = 300

// table is what is known of a name. It does not change once it is loaded.
type table struct {
	name lake.Table
	view metastore.Definition
	// names are the partitions', in a random order that is the same at every gateway. So the first of any
	// selection are a fair sample, and similar selections share most of theirs.
	names  []string
	keys   []string
	values [][]string
	// tags are the store's, by partition.
	tags     map[string]lake.Tags
	switches store.Switches
}

func loadTable(ctx context.Context, config Config, name lake.Table) (*table, error) {
	t := &table{name: name}
	names, err := config.Catalog.PartitionNames(ctx, name)
	if hive, isHive := config.Catalog.(definer); isHive && err == nil && len(names) == 0 {
		if t.view, err = hive.Definition(ctx, name); errors.Is(err, metastore.ErrNotFound) {
			err = nil
		}
	}
	if err != nil {
		return nil, err
	}
	slices.SortFunc(names, func(a, b string) int { return int(xxh3.HashString(a)>>1) - int(xxh3.HashString(b)>>1) })
	for _, partition := range names {
		keys, values, _ := lake.SplitPartitionName(partition) // a table without keys has neither
		if len(t.names) == 0 {
			t.keys = keys
		}
		if len(keys) == len(t.keys) {
			t.names, t.values = append(t.names, partition), append(t.values, values)
		}
	}
	if config.Store != nil && len(names) > 0 {
		t.readStore(ctx, config.Store)
	}
	return t, nil
}

type definer interface {
	Definition(context.Context, lake.Table) (metastore.Definition, error)
}

// readStore leaves the catalog's tags to stand alone while the store is down.
func (t *table) readStore(ctx context.Context, db *store.Store) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	t.switches, _ = db.Switches(ctx)
	tags, _ := db.TableTags(ctx, t.name)
	t.tags = map[string]lake.Tags{}
	for _, tag := range slices.DeleteFunc(tags, func(tag store.Tag) bool { return tag.State == store.ToRemove }) {
		if t.tags[tag.Partition.Name] == nil {
			t.tags[tag.Partition.Name] = lake.Tags{}
		}
		t.tags[tag.Partition.Name][tag.Cluster] = tag.Expires
	}
}

// bytes is roughly the memory that it takes.
func (t *table) bytes() int64 {
	bytes := 512 + len(t.name.Database) + len(t.name.Name) + len(t.view.SQL) + 400*len(t.tags)
	for _, name := range t.names {
		bytes += len(name) + 48 + 16*len(t.keys)
	}
	return int64(bytes)
}

func (t *table) matching(ctx context.Context, where *sqltext.Condition) (names []string, _ error) {
	if where = where.On(t.keys); where == nil {
		return t.names, nil
	}
	for i, name := range t.names {
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if where.MayHold(t.keys, t.values[i]) {
			names = append(names, name)
		}
	}
	return names, nil
}

func sampleOf(names []string) []string { return names[:min(len(names), sampleSize)] }

// partition has no location if it has gone.
type partition struct {
	name string
	metastore.Partition
}

func (p partition) isUnder(folder lake.Location) bool {
	_, under := folder.Rel(p.Location)
	return under
}

// loadPartitions lists those whose statistics give no size, as the planner does.
func loadPartitions(ctx context.Context, config Config, table lake.Table, names []string) ([]partition, error) {
	described, err := config.Catalog.Partitions(ctx, table, names)
	if err != nil {
		return nil, err
	}
	var unsized []lake.Location
	for _, p := range described {
		if p.Bytes <= 0 {
			unsized = append(unsized, p.Location)
		}
	}
	listed, _ := config.Storage.Sizes(ctx, unsized) // the explanation counts those that stay unknown
	partitions := make([]partition, len(names))
	for i, name := range names {
		p := partition{name, described[name]}
		if bytes, wasListed := listed[p.Location]; wasListed {
			p.Bytes = bytes
		}
		p.Bytes = min(p.Bytes, maxBytes)
		partitions[i] = p
	}
	return partitions, nil
}
