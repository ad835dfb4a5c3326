// Package metastore is the catalog of tables: a Hive Metastore, or a folder that stands in for one.
package metastore

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/thermocline/thermocline/internal/lake"
)

var (
	// ErrNotFound is the catalog's own word that a partition does not exist. No failure is taken for it.
	ErrNotFound = errors.New("no such table or partition")
	// ErrRefused marks an error that concerns one call only: the catalog was reached, and said no.
	ErrRefused = errors.New("refused")
)

// Catalog is safe for concurrent use. The name lake.Unpartitioned stands for a table without keys.
type Catalog interface {
	// Address is one that Open takes.
	Address() string
	// Databases and Tables return sorted names.
	Databases(ctx context.Context) ([]string, error)
	Tables(ctx context.Context, database string) ([]string, error)
	// PartitionNames returns a table's sorted partition names, and none if there is no such table.
	PartitionNames(ctx context.Context, table lake.Table) ([]string, error)
	// Partitions returns, by name, those of the named partitions that exist and have a location.
	Partitions(ctx context.Context, table lake.Table, names []string) (map[string]Partition, error)
	// EditTags reads a partition afresh, lets edit change its tags, and writes them if they differ.
	// It returns the partition as it then is, or ErrNotFound.
	EditTags(ctx context.Context, partition lake.Partition, edit func(lake.Tags)) (Partition, error)
	// LastEventID returns the id of the newest event in the catalog's log.
	LastEventID(ctx context.Context) (int64, error)
	// Events returns at most limit events with greater ids than after, in order.
	Events(ctx context.Context, after int64, limit int) ([]lake.Event, error)
	Close() error
}

// Partition is a partition as the catalog describes it.
type Partition struct {
	Location lake.Location
	Tags     lake.Tags
	// Bytes may be lake.UnknownBytes.
	Bytes   int64
	Created time.Time
	Format  Format
	// Hudi is the table's own folder, which holds its timeline. It is empty for any other format.
	Hudi lake.Location
}

// Format is the way in which a table keeps track of its files.
type Format int

const (
	// Plain tables consist of the files in their folders.
	Plain Format = iota
	// Transactional tables are Hive's ACID and insert-only ones.
	Transactional
	Iceberg
	Delta
	Hudi
)

// HoldsTags reports whether EditTags writes to such a table. The others commit through the
// metastore, where a write of ours could undo a commit.
func (f Format) HoldsTags() bool { return f == Plain }

// Preloadable reports whether listing such a table finds its live files. The others keep dead snapshots.
func (f Format) Preloadable() bool { return f == Plain || f == Transactional }

// Identity is equal for the addresses that may be of one catalog. A metastore's hosts can change.
func Identity(address string) string {
	if strings.HasPrefix(address, "thrift://") {
		return "thrift"
	}
	return address
}
