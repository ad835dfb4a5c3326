package metastore

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/store"
)

const (
	// A scan that took longer than quickScan is followed by a rest restFactor times as long.
	quickScan  = 100 * time.Millisecond
	restFactor = 4
)

// directory is a catalog made of a warehouse folder. Its tags and events are in the store, and its
// events come from comparing the folders with their last listing.
type directory struct {
	warehouse warehouse
	db        *store.Store
	// log names this catalog in the store.
	log string

	scanning  sync.Mutex
	restUntil time.Time
}

func openDirectory(address string, db *store.Store) (Catalog, error) {
	_, path, _ := strings.Cut(address, "://")
	if !filepath.IsAbs(path) {
		return nil, fmt.Errorf("%q needs an absolute path, as in file:///warehouse", address)
	}
	path = filepath.Clean(path)
	return &directory{warehouse: warehouse(path), db: db, log: "file://" + path}, nil
}

func (d *directory) named(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("catalog %s: %w", d.log, err)
}

// folders returns nothing if there is no such table.
func (d *directory) folders(table lake.Table, read func(tableFolder) (map[string]folder, error)) (map[string]folder, error) {
	path, err := d.warehouse.table(table)
	if path == "" {
		return nil, d.named(err)
	}
	folders, err := read(openTableFolder(path))
	return folders, d.named(err)
}

func (d *directory) Address() string { return d.log }

func (d *directory) Databases(context.Context) ([]string, error) {
	databases, err := d.warehouse.databases()
	return slices.Sorted(maps.Keys(databases)), d.named(err)
}

func (d *directory) Tables(_ context.Context, database string) (names []string, err error) {
	tables, err := d.warehouse.tables(database)
	for table := range tables {
		names = append(names, table.Name)
	}
	slices.Sort(names)
	return names, d.named(err)
}

func (d *directory) PartitionNames(_ context.Context, table lake.Table) ([]string, error) {
	folders, err := d.folders(table, tableFolder.names)
	return slices.Sorted(maps.Keys(folders)), err
}

func (d *directory) Partitions(ctx context.Context, table lake.Table, names []string) (map[string]Partition, error) {
	folders, err := d.folders(table, func(t tableFolder) (map[string]folder, error) { return t.named(names) })
	if err != nil {
		return nil, err
	}
	var existing []lake.Partition
	for _, name := range names {
		if _, exists := folders[name]; exists {
			existing = append(existing, table.Partition(name))
		}
	}
	remembered, err := d.db.Folders(ctx, d.log, existing)
	if err != nil {
		return nil, err
	}
	partitions := make(map[string]Partition, len(existing))
	for _, partition := range existing {
		described := folders[partition.Name].Partition
		described.Tags = lake.Tags{}
		maps.Copy(described.Tags, remembered[partition].Tags)
		partitions[partition.Name] = described
	}
	return partitions, nil
}

func (d *directory) EditTags(ctx context.Context, partition lake.Partition, edit func(lake.Tags)) (Partition, error) {
	folders, err := d.folders(partition.Table, func(t tableFolder) (map[string]folder, error) { return t.named([]string{partition.Name}) })
	if err != nil {
		return Partition{}, err
	}
	current, exists := folders[partition.Name]
	if !exists {
		return Partition{}, ErrNotFound
	}
	err = d.db.Update(ctx, func(tx *store.Tx) error {
		if err := tx.LockLog(ctx, d.log); err != nil {
			return err
		}
		remembered, err := tx.Folders(ctx, d.log, []lake.Partition{partition})
		if err != nil {
			return err
		}
		var changes []lake.Change
		row, known := remembered[partition]
		if !known {
			row = current.row(partition)
			changes = append(changes, lake.Change{Kind: lake.Added, Partition: partition, Location: row.Location})
		}
		current.Tags = maps.Clone(row.Tags)
		if current.Format.HoldsTags() {
			edit(current.Tags)
		}
		if current.Tags.Equal(row.Tags) {
			return nil
		}
		row.Tags = current.Tags
		if err := tx.PutFolders(ctx, d.log, row); err != nil {
			return err
		}
		return tx.AppendChanges(ctx, d.log, append(changes, lake.Change{Kind: lake.Retagged, Partition: partition, Tags: row.Tags}))
	})
	return current.Partition, err
}

func (f folder) row(partition lake.Partition) store.Folder {
	return store.Folder{Partition: partition, Location: f.Location, Fingerprint: f.fingerprint, Tags: lake.Tags{}}
}

// LastEventID looks for changes first, unless the last look was slow and recent.
func (d *directory) LastEventID(ctx context.Context) (int64, error) {
	d.scanning.Lock()
	defer d.scanning.Unlock()
	if start := time.Now(); start.After(d.restUntil) {
		if err := d.scan(ctx); err != nil {
			return 0, err
		}
		if took := time.Since(start); took > quickScan {
			d.restUntil = time.Now().Add(restFactor * took)
		}
	}
	return d.db.Log(d.log).LastEventID(ctx)
}

func (d *directory) Events(ctx context.Context, after int64, limit int) ([]lake.Event, error) {
	return d.db.Log(d.log).Events(ctx, after, limit)
}

func (d *directory) Close() error { return nil }

// scan turns each difference between the warehouse and the store into an event.
func (d *directory) scan(ctx context.Context) error {
	before, err := d.db.AllFolders(ctx, d.log)
	if err != nil {
		return err
	}
	tables, err := d.warehouse.tables("")
	if err != nil {
		return d.named(err)
	}
	now := map[lake.Partition]store.Folder{}
	var differing []lake.Partition
	for table, path := range tables {
		folders, err := openTableFolder(path).all()
		if err != nil {
			return d.named(err)
		}
		for name, folder := range folders {
			partition := table.Partition(name)
			now[partition] = folder.row(partition)
			if !sameListing(before[partition], now[partition]) {
				differing = append(differing, partition)
			}
		}
	}
	for partition := range before {
		if _, exists := now[partition]; !exists {
			differing = append(differing, partition)
		}
	}
	slices.SortFunc(differing, lake.Partition.Compare)
	for chunk := range slices.Chunk(differing, namesPerCall) {
		if err := d.db.Update(ctx, func(tx *store.Tx) error { return d.record(ctx, tx, chunk, before, now) }); err != nil {
			return err
		}
	}
	return nil
}

func sameListing(a, b store.Folder) bool {
	return a.Location == b.Location && a.Fingerprint == b.Fingerprint
}

func (d *directory) record(ctx context.Context, tx *store.Tx, partitions []lake.Partition, before, now map[lake.Partition]store.Folder) error {
	if err := tx.LockLog(ctx, d.log); err != nil {
		return err
	}
	stored, err := tx.Folders(ctx, d.log, partitions)
	if err != nil {
		return err
	}
	var (
		changes []lake.Change
		rows    []store.Folder
	)
	for _, partition := range partitions {
		old, existed := stored[partition]
		if !sameListing(old, before[partition]) {
			continue // another process has recorded a listing since, which may be newer than ours
		}
		row, exists := now[partition]
		row.Tags = old.Tags
		change := lake.Change{Kind: lake.Changed, Partition: partition, Location: old.Location}
		if !existed {
			change.Kind, change.Location = lake.Added, row.Location
		}
		if exists {
			rows = append(rows, row)
		} else {
			change.Kind = lake.Dropped
			if err := tx.DeleteFolder(ctx, d.log, partition); err != nil {
				return err
			}
		}
		changes = append(changes, change)
	}
	if err := tx.PutFolders(ctx, d.log, rows...); err != nil {
		return err
	}
	return tx.AppendChanges(ctx, d.log, changes)
}
