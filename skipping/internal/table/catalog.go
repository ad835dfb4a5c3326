package table

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/metastore"
)

const parallelListings = 16

var formatNames = map[metastore.Format]string{
	metastore.Iceberg: "an Iceberg table", metastore.Delta: "a Delta table", metastore.Transactional: "a transactional Hive table",
}

// ListTable is Relist for a catalog's table. Of a plain one it lists the partitions that are wanted, wherever they
// lie, and the first, so that there is a file to show the columns. The Partition that it asks about has no Origin.
func (s Storage) ListTable(ctx context.Context, catalog metastore.Catalog, name lake.Table, wanted func(*Partition) bool, last *Listing) (*Listing, error) {
	names, err := catalog.PartitionNames(ctx, name)
	if err != nil {
		return nil, err
	}
	described, err := catalog.Partitions(ctx, name, names[:min(len(names), 1)])
	if err != nil {
		return nil, err
	}
	if len(described) == 0 {
		return nil, fmt.Errorf("%s has %w: the catalog has no partition or location for it", name, ErrEmpty)
	}
	switch first := described[names[0]]; first.Format {
	case metastore.Hudi:
		o, key, err := s(ctx, first.Hudi)
		if err != nil {
			return nil, err
		}
		return listHudi(ctx, o, key, last)
	case metastore.Plain:
	default:
		return nil, fmt.Errorf("%s is %s, where a listing has dead files: %w", name, formatNames[first.Format], ErrUnsupported)
	}
	chosen := slices.DeleteFunc(slices.Clone(names), func(each string) bool { return each != names[0] && !wanted(Partition{}.below(each)) })
	if described, err = catalog.Partitions(ctx, name, chosen); err != nil {
		return nil, err
	}
	files := make([][]File, len(chosen))
	listings, ctx := errgroup.WithContext(ctx)
	listings.SetLimit(parallelListings)
	for i, each := range chosen {
		if found, exists := described[each]; exists {
			listings.Go(func() error {
				o, key, err := s(ctx, found.Location)
				if err == nil {
					files[i], err = listPlain(ctx, *Partition{Origin: o}.below(each), key, false)
				}
				return err
			})
		}
	}
	if err := listings.Wait(); err != nil {
		return nil, err
	}
	return &Listing{Files: slices.Concat(files...), Unlisted: len(names) - len(chosen)}, nil
}
