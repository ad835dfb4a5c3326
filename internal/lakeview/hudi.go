package lakeview

import (
	"context"
	"path"

	"github.com/thermocline/thermocline/internal/hudi"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/metastore"
	"github.com/thermocline/thermocline/internal/origin"
)

// liveTable is a Hudi table as one plan sees it.
type liveTable struct {
	storage  origin.Origin
	snapshot *hudi.Snapshot
	err      error
}

func (t liveTable) under(location lake.Location) []hudi.File {
	_, _, key := location.Split()
	return t.snapshot.Under(key)
}

// liveTable reads a table's snapshot once in a plan.
func (v *View) liveTable(table lake.Table, folder lake.Location) liveTable {
	v.mu.Lock()
	live, known := v.live[table]
	v.mu.Unlock()
	if known || v.config.Storage == nil {
		return live
	}
	live = v.config.Storage.readHudi(v.ctx, folder)
	if live.err != nil {
		v.config.Log.Warn("a Hudi table may count with its dead files, since the live ones cannot be told", "table", table.String(), "error", live.err)
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.live[table] = live
	return live
}

func (s *Storage) readHudi(ctx context.Context, folder lake.Location) (live liveTable) {
	scheme, authority, key := folder.Split()
	if live.storage, live.err = s.open(ctx, lake.Location(scheme+"://"+authority)); live.err == nil {
		ctx, cancel := context.WithTimeout(ctx, listingTimeout)
		defer cancel()
		live.snapshot, live.err = s.hudi.Snapshot(ctx, live.storage, key)
	}
	return live
}

// sizeLive replaces the sizes of a Hudi table's partitions by those of their live files. It returns the
// zero value for any other table.
func (v *View) sizeLive(table lake.Table, partitions map[string]metastore.Partition) (live liveTable) {
	for name, partition := range partitions {
		if partition.Hudi == "" {
			break
		}
		if live = v.liveTable(table, partition.Hudi); live.snapshot == nil {
			break
		}
		partition.Bytes = 0
		for _, file := range live.under(partition.Location) {
			partition.Bytes += file.Size
		}
		partitions[name] = partition
	}
	return live
}

// typicalFile is Storage.typicalFile among the live base files.
func (t liveTable) typicalFile(ctx context.Context, location lake.Location) (origin.Origin, origin.Object, error) {
	var files []origin.Object
	for _, file := range t.under(location) {
		if !lake.IsHidden(path.Base(file.Key)) { // as logs are
			files = append(files, origin.Object{Key: file.Key, Size: file.Size})
		}
	}
	if len(files) == 0 {
		return nil, origin.Object{}, nil
	}
	file, err := t.storage.Stat(ctx, medianByte(files).Key)
	return t.storage, file, err
}
