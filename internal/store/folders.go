package store

import (
	"context"
	"slices"

	"github.com/thermocline/thermocline/internal/lake"
)

// Folder is a directory catalog's memory of one partition. A catalog is known by the name of its log.
type Folder struct {
	Partition lake.Partition
	Location  lake.Location
	// Fingerprint differs when the folder's listing does.
	Fingerprint int64
	Tags        lake.Tags
}

// AllFolders returns every folder of a catalog.
func (r Reader) AllFolders(ctx context.Context, log string) (map[lake.Partition]Folder, error) {
	folders := map[lake.Partition]Folder{}
	return folders, r.readFolders(ctx, folders, "", []any{key(log)})
}

// Folders returns those of the partitions that a catalog remembers.
func (r Reader) Folders(ctx context.Context, log string, partitions []lake.Partition) (map[lake.Partition]Folder, error) {
	folders := map[lake.Partition]Folder{}
	for chunk := range slices.Chunk(partitions, statementRows) {
		args := append([]any{key(log)}, partitionKeys(chunk)...)
		if err := r.readFolders(ctx, folders, ` AND partition_key IN `+placeholders(len(chunk)), args); err != nil {
			return nil, err
		}
	}
	return folders, nil
}

func (r Reader) readFolders(ctx context.Context, into map[lake.Partition]Folder, condition string, args []any) error {
	var (
		folder   Folder
		tag, ttl string
	)
	return r.each(ctx, `SELECT db_name, table_name, partition_name, location, fingerprint, cache_tag, cache_ttl
		FROM folders WHERE log_key = ?`+condition, args,
		[]any{&folder.Partition.Table.Database, &folder.Partition.Table.Name, &folder.Partition.Name, &folder.Location, &folder.Fingerprint, &tag, &ttl},
		func() {
			folder.Tags = lake.ParseTags(tag, ttl)
			into[folder.Partition] = folder
		})
}

// PutFolders adds or replaces folders.
func (tx *Tx) PutFolders(ctx context.Context, log string, folders ...Folder) error {
	rows := make([][]any, len(folders))
	for i, folder := range folders {
		tag, ttl := folder.Tags.Parameters()
		partition := folder.Partition
		rows[i] = []any{key(log), partitionKey(partition), partition.Table.Database, partition.Table.Name, partition.Name, folder.Location, folder.Fingerprint, tag, ttl}
	}
	return tx.insert(ctx, `REPLACE INTO folders`, rows)
}

// DeleteFolder forgets a folder, with its tags.
func (tx *Tx) DeleteFolder(ctx context.Context, log string, partition lake.Partition) error {
	_, err := tx.exec(ctx, `DELETE FROM folders WHERE log_key = ? AND partition_key = ?`, key(log), partitionKey(partition))
	return err
}

func partitionKeys(partitions []lake.Partition) []any {
	keys := make([]any, len(partitions))
	for i, partition := range partitions {
		keys[i] = partitionKey(partition)
	}
	return keys
}
