package registry

import (
	"context"
	"fmt"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/nodeapi"
	"github.com/thermocline/thermocline/internal/store"
)

func readHotSet(ctx context.Context, db store.Reader, cluster string) (hotSet nodeapi.HotSet, _ error) {
	tags, err := db.Tags(ctx, cluster)
	if err != nil {
		return hotSet, err
	}
	timelines, err := db.Timelines(ctx)
	if err != nil {
		return hotSet, err
	}
	hudiFolders := map[lake.Location]lake.Location{}
	var locations []lake.Location
	byCluster, byLocation := map[string]map[lake.Table][]string{}, map[lake.Location][]string{}
	bounds, asRead := quotas{db: db}, map[lake.Location]quota{}
	for _, tag := range tags {
		if tag.Location == "" {
			continue
		}
		if byCluster[tag.Cluster] == nil {
			if byCluster[tag.Cluster], err = db.HotColumns(ctx, tag.Cluster); err != nil {
				return hotSet, err
			}
		}
		columns := byCluster[tag.Cluster][tag.Partition.Table]
		if others, isShared := byLocation[tag.Location]; isShared {
			columns = union(columns, others)
		} else {
			locations = append(locations, tag.Location)
		}
		byLocation[tag.Location] = columns
		if tag.Hudi != "" && timelines[store.HudiTable{Table: tag.Partition.Table, Folder: tag.Hudi}].Refusal == "" {
			hudiFolders[tag.Location] = tag.Hudi
		} else if !tag.Preload {
			bound, err := bounds.of(ctx, tag)
			if err != nil {
				return hotSet, err
			}
			// Of several clusters' quotas, a node that serves them all takes the largest.
			if other := asRead[tag.Location]; other.name == "" || bound.Bytes > other.Bytes {
				asRead[tag.Location] = bound
			}
		}
	}

	// The version comes from the content, so it is the same at every invalidator, and a renewal keeps it.
	content, numbers, quotaNumbers := xxh3.New(), map[string]int{}, map[quota]int{{}: 0}
	for _, location := range locations {
		columns := byLocation[location]
		spelt := fmt.Sprintf("%q", columns)
		if len(columns) > 0 && numbers[spelt] == 0 {
			hotSet.ColumnSets = append(hotSet.ColumnSets, columns)
			numbers[spelt] = len(hotSet.ColumnSets)
		}
		bound, isAsRead := asRead[location]
		if _, numbered := quotaNumbers[bound]; !numbered {
			hotSet.Quotas = append(hotSet.Quotas, bound.Quota)
			quotaNumbers[bound] = len(hotSet.Quotas)
		}
		hotSet.Locations = append(hotSet.Locations, nodeapi.HotLocation{
			Location: location, ColumnSet: numbers[spelt], Hudi: hudiFolders[location], AsRead: isAsRead, Quota: quotaNumbers[bound],
		})
		fmt.Fprintf(content, "%q%s%q", location, spelt, hudiFolders[location])
		if isAsRead {
			fmt.Fprint(content, bound)
		}
	}
	hotSet.Version = fmt.Sprintf("%x", content.Sum128().Bytes())
	return hotSet, nil
}

// union takes no columns for all of them.
func union(a, b []string) []string {
	if len(a) == 0 || len(b) == 0 {
		return nil
	}
	both := slices.Concat(a, b)
	slices.Sort(both)
	return slices.Compact(both)
}
