package doctor

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/store"
)

const (
	day = 24 * time.Hour
	// tablesAsked bounds the calls to the catalog. The most read are taken.
	tablesAsked = 100
	namesShown  = 3
)

// checkEvents looks at the last day's reads.
func (d Doctor) checkEvents(ctx context.Context) findings {
	var (
		now            = d.Now()
		reads          = map[lake.Table]int{}
		scans          int
		named, unnamed int
	)
	// The day ahead is read too: events from there betray the engine's clock.
	var newest time.Time
	err := d.Store.Scans(ctx, "", now.Add(-day), now.Add(day), func(_ string, at time.Time, scan lake.Scan) {
		scans, newest = scans+1, at
		reads[scan.Table]++
		switch scan.Partitions[0] {
		case lake.Unpartitioned:
		case lake.UnknownPartitions:
			unnamed++
		default:
			named++
		}
	})
	rejected, rejectedErr := d.Store.RejectedEvents(ctx)
	if err := cmp.Or(err, rejectedErr); err != nil {
		return storeFailed("events", err)
	}
	found := ok("events", "scans in the last day: %d", scans)
	if scans == 0 {
		found = warning("events", "Point the engine's event listener at /v1/events or at the Kafka topic, and run a query on a lake table. See that --lake-catalog names its catalog.",
			"no query has read the lake in the last day")
	}
	if ahead := newest.Sub(now); ahead > serverSkew {
		found = append(found, failed("clock of the engines", syncClocks, "a query is dated %s from now", ahead.Round(time.Second))...)
	}
	if rejected = slices.DeleteFunc(rejected, func(event store.Rejected) bool { return now.Sub(event.Time) > day }); len(rejected) > 0 {
		found = append(found, warning("rejected events", "\"thermocline rejected\" lists them.", "at least %d in the last day, such as: %s", len(rejected), rejected[0].Reason)...)
	}
	return slices.Concat(found, checkPartitions(named, unnamed), d.checkTables(ctx, reads))
}

func checkPartitions(named, unnamed int) findings {
	const name = "partitions in events"
	switch {
	case named+unnamed == 0:
		return nil
	case unnamed > named:
		return warning(name, "Trino names them only for a query with a filter, and for at most hive.max-partitions-for-eager-load; Spark seldom does. "+
			"Have the engine read through cache nodes, whose reports name them, or pin the tables.",
			"%d of %d scans of partitioned tables name none, so they heat the table as a whole", unnamed, named+unnamed)
	default:
		return ok(name, "%d of %d scans of partitioned tables name them", named, named+unnamed)
	}
}

func (d Doctor) checkTables(ctx context.Context, reads map[lake.Table]int) findings {
	const name = "tables in events"
	if d.Catalog == nil || len(reads) == 0 {
		return nil
	}
	tables := slices.SortedFunc(maps.Keys(reads), func(a, b lake.Table) int {
		return cmp.Or(reads[b]-reads[a], strings.Compare(a.String(), b.String()))
	})
	tables = tables[:min(len(tables), tablesAsked)]
	var lacking []string
	known := map[string][]string{}
	for _, table := range tables {
		if _, asked := known[table.Database]; !asked {
			names, err := d.Catalog.Tables(ctx, table.Database)
			if err != nil {
				return failed(name, "Let --catalog-user list every database's tables.", "%v", err)
			}
			known[table.Database] = names
		}
		if !slices.Contains(known[table.Database], table.Name) {
			lacking = append(lacking, table.String())
		}
	}
	if len(lacking) == 0 {
		return ok(name, "the catalog has the %d most read", len(tables))
	}
	report := warning // some are dropped once they have been read
	if len(lacking) == len(tables) {
		report = failed
	}
	return report(name, "See that --catalog is the engine's metastore. If the engine has several, name this one's catalogs with --lake-catalog.",
		"the catalog lacks %d of the %d most read, such as %s", len(lacking), len(tables), strings.Join(lacking[:min(len(lacking), namesShown)], ", "))
}
