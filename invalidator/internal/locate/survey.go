package locate

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/retry"
)

// surveyPause is long, since a survey asks the catalog about every table.
const surveyPause = time.Hour

// roots holds the tables by their locations.
type roots map[lake.Location][]lake.Table

// Run surveys the catalog when reads show that a table may lie where its name does not say.
func (l *Locator) Run(ctx context.Context) {
	for rested := true; rested; rested = retry.Sleep(ctx, surveyPause) {
		select {
		case <-l.wanted:
		case <-ctx.Done():
			return
		}
		_ = retry.Until(ctx, l.log, "find the tables' locations", func() error { return l.survey(ctx) }) // fails only with the context
	}
}

func (l *Locator) survey(ctx context.Context) error {
	found := roots{}
	databases, err := l.catalog.Databases(ctx)
	if err := exceptRefusal(err); err != nil {
		return err
	}
	for _, database := range databases {
		tables, err := l.catalog.Tables(ctx, database)
		if err := exceptRefusal(err); err != nil {
			return err
		}
		for _, name := range tables {
			if err := exceptRefusal(l.addRoots(ctx, found, lake.NewTable(database, name))); err != nil {
				return err
			}
		}
	}
	if l.roots.Swap(&found) == nil {
		close(l.surveyed)
	}
	return nil
}

// addRoots goes by the first and the last partition, which differ if the table has moved.
func (l *Locator) addRoots(ctx context.Context, found roots, table lake.Table) error {
	names, err := l.catalog.PartitionNames(ctx, table)
	if err != nil || len(names) == 0 {
		return err
	}
	described, err := l.catalog.Partitions(ctx, table, slices.Compact([]string{names[0], names[len(names)-1]}))
	for name, partition := range described {
		root := partition.Location
		for range strings.Count(name, "=") {
			root, _ = cutLast(root)
		}
		if !slices.Contains(found[root], table) {
			found[root] = append(found[root], table)
		}
	}
	return err
}
