package react

import (
	"context"
	"slices"
	"time"

	"github.com/thermocline/thermocline/internal/jobs"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/metastore"
	"github.com/thermocline/thermocline/internal/store"
)

const locateTimeout = 2 * time.Second

// evictUntagged returns the evictions for the caches that admit everything, if there are any.
func (r *Reactor) evictUntagged(ctx context.Context, events []lake.Event) (requests []jobs.Request, err error) {
	caches, err := r.store.Caches(ctx)
	if !slices.ContainsFunc(caches, func(cache store.Cache) bool { return cache.AdmitsAll }) {
		return nil, err
	}
	unlocated := map[lake.Table][]string{}
	for _, event := range events {
		for _, change := range event.Changes {
			switch partition := change.Partition; {
			case change.Kind == lake.Retagged || change.Kind == lake.Added:
			case change.Location != "":
				requests = append(requests, jobs.Request{Location: change.Location, Evict: true, Refresh: staysPut(change)})
			case change.Kind == lake.Changed && partition.Table.Name != "":
				unlocated[partition.Table] = append(unlocated[partition.Table], partition.Name)
			}
		}
	}
	// Such a cache still learns of the change from a listing, or within its max-age, so a catalog
	// that does not answer may not hold up the tagged partitions for long.
	ctx, cancel := context.WithTimeout(ctx, locateTimeout)
	defer cancel()
	for table, names := range unlocated {
		partitions, err := r.locate(ctx, table, names)
		if err != nil {
			r.log.Warn("cannot find where a changed table lies", "table", table.String(), "error", err)
		}
		for _, partition := range partitions {
			requests = append(requests, jobs.Request{Location: partition.Location, Evict: true, Refresh: true})
		}
	}
	return requests, nil
}

func (r *Reactor) locate(ctx context.Context, table lake.Table, names []string) (_ map[string]metastore.Partition, err error) {
	if slices.Contains(names, lake.UnknownPartitions) {
		if names, err = r.catalog.PartitionNames(ctx, table); err != nil {
			return nil, err
		}
	}
	return r.catalog.Partitions(ctx, table, names)
}
