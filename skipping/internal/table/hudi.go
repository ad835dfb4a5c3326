package table

import (
	"context"
	"maps"
	"slices"

	"github.com/thermocline/thermocline/internal/hudi"
	"github.com/thermocline/thermocline/internal/origin"
	"github.com/thermocline/thermocline/skipping/internal/predicate"
)

func listHudi(ctx context.Context, o origin.Origin, key string, last *Listing) (_ *Listing, err error) {
	listing := &Listing{Location: o.Root().Join(key)}
	if last != nil && last.source != nil && last.Location == listing.Location {
		listing.source = last.source
	} else if listing.source, err = hudi.Open(ctx, o, key); err != nil {
		return nil, err
	}
	if listing.Hudi, err = listing.source.Snapshot(ctx); err != nil {
		return nil, err
	}
	if last != nil && last.Hudi == listing.Hudi {
		return last, nil
	}
	var partition *Partition
	listing.Files = make([]File, len(listing.Hudi.Slices))
	for i, slice := range listing.Hudi.Slices {
		if partition == nil || partition.Path != slice.Partition {
			partition = &Partition{Origin: o, Path: slice.Partition}
			values := listing.Hudi.PartitionValues(slice.Partition)
			for _, field := range slices.Sorted(maps.Keys(values)) {
				partition.Keys, partition.Values = append(partition.Keys, predicate.Fold(field)), append(partition.Values, values[field])
			}
		}
		file := File{Object: origin.Object{Key: slice.Base.Key, Size: slice.Base.Size}, Partition: partition}
		for _, log := range slice.Logs {
			file.Logs = append(file.Logs, origin.Object{Key: log.Key, Size: log.Size})
		}
		listing.Files[i] = file
	}
	return listing, nil
}
