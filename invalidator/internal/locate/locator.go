// Package locate finds the partitions that folders belong to.
package locate

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/metastore"
	"github.com/thermocline/thermocline/internal/store"
)

const (
	// A folder that is no partition may be about to become one, so that answer is kept less long.
	foundLifetime, missedLifetime = 15 * time.Minute, time.Minute
	maxRemembered                 = 1 << 18
	// maxDepth bounds the names in a folder's path, and so the guesses made for it.
	maxDepth = 64
)

// Locator guesses a folder's partition from its path, and has the catalog confirm it.
type Locator struct {
	store   *store.Store
	catalog metastore.Catalog
	log     *slog.Logger

	// roots is nil, and surveyed open, until the first survey has ended.
	roots            atomic.Pointer[roots]
	wanted, surveyed chan struct{}

	// turn guards the fields below. Nodes ask about the same folders, so one asks the catalog for all.
	turn                    chan struct{}
	tagged, found           map[lake.Location]lake.Partition
	missed                  map[lake.Location]bool
	missedWith              *roots
	foundSince, missedSince time.Time
}

// New returns a locator, for which Run must be called.
func New(db *store.Store, catalog metastore.Catalog, log *slog.Logger) *Locator {
	return &Locator{
		store: db, catalog: catalog, log: log,
		wanted: make(chan struct{}, 1), surveyed: make(chan struct{}), turn: make(chan struct{}, 1),
	}
}

// Locate returns the partitions of those folders that lie at or under one. A folder is marked true if
// files were read in it, which makes it worth a survey of the catalog.
func (l *Locator) Locate(ctx context.Context, folders map[lake.Location]bool) (map[lake.Location]lake.Partition, error) {
	hadSurvey := l.roots.Load() != nil
	located, err := l.locate(ctx, folders)
	if err != nil {
		return nil, err
	}
	for folder, wasRead := range folders {
		if _, found := located[folder]; found || !wasRead {
			continue
		}
		select {
		case l.wanted <- struct{}{}:
		default:
		}
		if hadSurvey {
			break
		}
		select {
		case <-l.surveyed:
			return l.locate(ctx, folders)
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return located, nil
}

func (l *Locator) locate(ctx context.Context, folders map[lake.Location]bool) (map[lake.Location]lake.Partition, error) {
	select {
	case l.turn <- struct{}{}:
		defer func() { <-l.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	known := l.roots.Load()
	if err := l.expire(ctx, known); err != nil {
		return nil, err
	}
	guesses := map[lake.Location][]lake.Partition{}
	for folder := range folders {
		if _, found := l.found[folder]; !found && !l.missed[folder] {
			guesses[folder] = known.guess(folder)
		}
	}
	for len(guesses) > 0 {
		if err := l.confirmFirst(ctx, guesses); err != nil {
			return nil, err
		}
	}
	located := map[lake.Location]lake.Partition{}
	for folder := range folders {
		partition, found := l.found[folder]
		for above := folder; !found && above != ""; above, _ = cutLast(above) {
			partition, found = l.tagged[above]
		}
		if found {
			located[folder] = partition
		}
	}
	return located, nil
}

// expire forgets the answers that are old or too many, and reads the tags' locations again.
func (l *Locator) expire(ctx context.Context, known *roots) error {
	if time.Since(l.foundSince) > foundLifetime || len(l.found) > maxRemembered {
		l.found, l.foundSince = map[lake.Location]lake.Partition{}, time.Now()
	}
	if time.Since(l.missedSince) <= missedLifetime && len(l.missed) <= maxRemembered && known == l.missedWith {
		return nil
	}
	tags, err := l.store.Tags(ctx, "")
	if err != nil {
		return err
	}
	l.tagged = make(map[lake.Location]lake.Partition, len(tags))
	for _, tag := range tags {
		l.tagged[tag.Location] = tag.Partition
	}
	l.missed, l.missedSince, l.missedWith = map[lake.Location]bool{}, time.Now(), known
	return nil
}

// confirmFirst tries each folder's first guess, with one call for a table, and leaves those still to be tried.
func (l *Locator) confirmFirst(ctx context.Context, guesses map[lake.Location][]lake.Partition) error {
	byTable := map[lake.Table]map[string][]lake.Location{}
	for folder, partitions := range guesses {
		if len(partitions) == 0 {
			l.missed[folder] = true
			delete(guesses, folder)
			continue
		}
		first := partitions[0]
		if byTable[first.Table] == nil {
			byTable[first.Table] = map[string][]lake.Location{}
		}
		byTable[first.Table][first.Name], guesses[folder] = append(byTable[first.Table][first.Name], folder), partitions[1:]
	}
	for table, byName := range byTable {
		described, err := l.catalog.Partitions(ctx, table, slices.Collect(maps.Keys(byName)))
		if err := exceptRefusal(err); err != nil {
			return err
		}
		for name, partition := range described {
			for _, folder := range byName[name] {
				if _, holds := partition.Location.Rel(folder); holds {
					l.found[folder] = table.Partition(name)
					delete(guesses, folder)
				}
			}
		}
	}
	return nil
}

// exceptRefusal keeps a table that the catalog will not describe from holding up the others.
func exceptRefusal(err error) error {
	if errors.Is(err, metastore.ErrRefused) {
		return nil
	}
	return err
}

// guess returns the partitions that a folder may lie in, deepest first. The roots may be nil.
func (r *roots) guess(folder lake.Location) (guesses []lake.Partition) {
	if strings.Count(string(folder), "/") > maxDepth {
		return nil
	}
	for root := folder; root != ""; root, _ = cutLast(root) {
		below, _ := root.Rel(folder)
		for _, table := range r.tablesAt(root) {
			for _, name := range namesAlong(below) {
				guesses = append(guesses, table.Partition(name))
			}
		}
	}
	return guesses
}

// tablesAt adds to the surveyed tables the one that Hive would put at a location, DB.db/TABLE.
func (r *roots) tablesAt(root lake.Location) (tables []lake.Table) {
	if r != nil {
		tables = slices.Clone((*r)[root])
	}
	parent, name := cutLast(root)
	_, parentName := cutLast(parent)
	database, isDatabase := strings.CutSuffix(strings.ToLower(parentName), ".db")
	if table := lake.NewTable(database, name); isDatabase && database != "" && name != "" && !slices.Contains(tables, table) {
		tables = append(tables, table)
	}
	return tables
}

// namesAlong returns the partition names that a path below a table starts with, longest first.
func namesAlong(path string) []string {
	names := []string{lake.Unpartitioned}
	for folder := range strings.SplitSeq(path, "/") {
		name, err := lake.CanonicalPartitionName(strings.TrimPrefix(names[0]+"/"+folder, "/"))
		if err != nil {
			break
		}
		names = slices.Insert(names, 0, name)
	}
	return names
}

// cutLast splits off a location's last name. The parent is empty once no slash is left.
func cutLast(location lake.Location) (parent lake.Location, name string) {
	slash := strings.LastIndexByte(string(location), '/')
	return location[:max(slash, 0)], string(location[slash+1:])
}
