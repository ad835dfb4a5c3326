package lakeview

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/metastore"
)

const suggestions = 3

// Find fails, with the nearest real names, unless the catalog has a table or a partition.
func Find(ctx context.Context, catalog metastore.Catalog, target lake.Partition) error {
	table := target.Table
	tables, err := catalog.Tables(ctx, table.Database)
	if err != nil {
		return err
	}
	var known []string
	if slices.Contains(tables, table.Name) {
		if target.Name == lake.UnknownPartitions {
			return nil
		}
		names, err := catalog.PartitionNames(ctx, table)
		if err != nil || slices.Contains(names, target.Name) {
			return err
		}
		for _, name := range names {
			known = append(known, table.Partition(name).String())
		}
		return notFound(target.String(), known)
	}
	databases, err := catalog.Databases(ctx)
	for _, database := range nearest(table.Database, databases) {
		tables, err := catalog.Tables(ctx, database)
		if err != nil {
			return err
		}
		for _, name := range tables {
			known = append(known, database+"."+name)
		}
	}
	if err != nil {
		return err
	}
	return notFound(table.String(), known)
}

func notFound(name string, known []string) error {
	if len(known) == 0 {
		return fmt.Errorf("%s is not in the catalog", name)
	}
	return fmt.Errorf("%s is not in the catalog; the nearest are %s", name, strings.Join(nearest(name, known), ", "))
}

func nearest(name string, known []string) []string {
	distances := make(map[string]int, len(known))
	for _, other := range known {
		distances[other] = levenshtein.ComputeDistance(name, other)
	}
	slices.SortStableFunc(known, func(a, b string) int { return distances[a] - distances[b] })
	return known[:min(suggestions, len(known))]
}
