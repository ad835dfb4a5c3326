package metastore

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/apache/thrift/lib/go/thrift"
	"golang.org/x/time/rate"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/metastore/wire"
)

const (
	// namesPerCall is Hive's own batch size.
	namesPerCall = 300
	allRows      = int16(-1)
	// Hive 3 refuses to describe an insert-only table to a client without this capability.
	insertOnlyTables = int32(2)
)

// keepStatistics stops the metastore from listing the files and rewriting the statistics.
var keepStatistics = wire.Struct{{ID: contextProperties, Value: wire.MapOf(map[string]string{"DO_NOT_UPDATE_STATS": "true"})}}

// hive is a Hive Metastore.
type hive struct {
	*client
	writes *rate.Limiter
	// eventCost is the mean costOf the events in the last long reply, and zero before one.
	eventCost *atomic.Int64
}

func openHive(address string, options Options) (Catalog, error) {
	client, err := newClient(address, options.Transport)
	if err != nil {
		return nil, err
	}
	return hive{client: client, writes: rate.NewLimiter(cmp.Or(rate.Limit(options.WritesPerSecond), rate.Inf), 1), eventCost: new(atomic.Int64)}, nil
}

func (h hive) Databases(ctx context.Context) ([]string, error) { return h.names(ctx, getDatabases) }

func (h hive) Tables(ctx context.Context, database string) ([]string, error) {
	return h.names(ctx, getTables, database)
}

func (h hive) names(ctx context.Context, method method, args ...any) ([]string, error) {
	result, err := h.call(ctx, method, args...)
	return slices.Sorted(slices.Values(wire.Items[string](result, resultValue))), exceptNotFound(err)
}

// table returns nil if there is no such table.
func (h hive) table(ctx context.Context, name lake.Table) (wire.Struct, error) {
	result, err := h.call(ctx, getTable, wire.Struct{
		{ID: getTableDatabase, Value: name.Database},
		{ID: getTableName, Value: name.Name},
		{ID: getTableCapabilities, Value: wire.Struct{
			{ID: capabilitiesValues, Value: wire.List{Type: thrift.I32, Items: []any{insertOnlyTables}}},
		}},
	})
	return wire.Get[wire.Struct](wire.Get[wire.Struct](result, resultValue), getTableResultTable), exceptNotFound(err)
}

func exceptNotFound(err error) error {
	if errors.Is(err, ErrNotFound) {
		return nil
	}
	return err
}

func (h hive) PartitionNames(ctx context.Context, name lake.Table) ([]string, error) {
	table, err := h.table(ctx, name)
	if table == nil || tableObject(table).location() == "" {
		return nil, err
	}
	if len(keysOfTable(table)) == 0 {
		return []string{lake.Unpartitioned}, nil
	}
	// An empty value matches any. Unlike get_partition_names, this call has the same exceptions in every version.
	return h.names(ctx, getPartitionNames, name.Database, name.Name, wire.ListOf(""), allRows)
}

// objects returns those of the named partitions that hold data, as the metastore sent them.
func (h hive) objects(ctx context.Context, name lake.Table, names []string) (map[string]object, layout, error) {
	table, err := h.table(ctx, name)
	if table == nil {
		return nil, layout{}, err
	}
	keys, found := keysOfTable(table), map[string]object{}
	if len(keys) == 0 && slices.Contains(names, lake.Unpartitioned) {
		found[lake.Unpartitioned] = tableObject(table)
	}
	// A name with other keys names nothing, and could fail the call for the rest.
	names = slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		named, _, err := lake.SplitPartitionName(name)
		return err != nil || !slices.EqualFunc(named, keys, strings.EqualFold)
	})
	for chunk := range slices.Chunk(names, namesPerCall) {
		result, err := h.call(ctx, getPartitionsByNames, name.Database, name.Name, wire.ListOf(chunk...))
		if err != nil {
			return nil, layout{}, exceptNotFound(err)
		}
		for _, partition := range wire.Items[wire.Struct](result, resultValue) {
			// A metastore on a database that ignores case also answers with "c=US" when asked for "c=us".
			if name, ok := nameOfPartition(keys, partition); ok && slices.Contains(chunk, name) {
				found[name] = partitionObject(partition)
			}
		}
	}
	maps.DeleteFunc(found, func(_ string, o object) bool { return o.location() == "" })
	return found, layout{formatOfTable(table), tableObject(table).location()}, nil
}

func (h hive) Partitions(ctx context.Context, table lake.Table, names []string) (map[string]Partition, error) {
	objects, layout, err := h.objects(ctx, table, names)
	partitions := make(map[string]Partition, len(objects))
	for name, object := range objects {
		partitions[name] = object.describe(layout)
	}
	return partitions, err
}

func (h hive) EditTags(ctx context.Context, partition lake.Partition, edit func(lake.Tags)) (Partition, error) {
	result, err := h.Rewrite(ctx, partition, Edit{Tags: edit})
	return result.Partition, err
}
