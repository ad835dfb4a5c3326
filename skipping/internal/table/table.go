// Package table lists the live files of a Hudi table or a plain folder of Parquet files.
package table

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/thermocline/thermocline/internal/hudi"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/origin"
	"github.com/thermocline/thermocline/skipping/internal/predicate"
)

var (
	// ErrUnsupported marks a table whose live files cannot be told here.
	ErrUnsupported = errors.New("only Hudi tables and plain Parquet folders are read")
	// ErrEmpty marks a folder that is missing or holds no data, which storage does not tell apart.
	ErrEmpty = errors.New("no data files")
)

// Listing is a table at one moment.
type Listing struct {
	// Location is empty for a plain table of a catalog, whose partitions may lie anywhere.
	Location lake.Location
	// Files are in the order of their partitions and keys.
	Files []File
	// Hudi is nil for a plain folder. Its Slices are in the order of Files.
	Hudi *hudi.Snapshot
	// Unlisted counts the partitions of a catalog's table that were left out.
	Unlisted int

	source *hudi.Table
}

// File is a Parquet file, with the logs that change its rows.
type File struct {
	// Object has no Key in a Hudi slice that has only logs. Hudi does not tell its Version: see Pin.
	origin.Object
	Partition *Partition
	Logs      []origin.Object
}

// Location returns the address of the file or of one of its logs.
func (f *File) Location(object origin.Object) lake.Location {
	return f.Partition.Origin.Root().Join(object.Key)
}

// Partition is shared by the files of one folder.
type Partition struct {
	Origin origin.Origin
	// Path is relative to the table, as it is spelled in storage or in the catalog.
	Path string
	// Keys and Values are unescaped, and the keys are spelled as a predicate does.
	Keys, Values []string
}

// Stats returns what the partition says of a column.
func (p *Partition) Stats(column string) (_ predicate.Stats, isKey bool) {
	at := -1
	for i, key := range p.Keys {
		if key == column && at >= 0 && p.Values[at] != p.Values[i] {
			return predicate.Stats{}, true
		} else if key == column {
			at = i
		}
	}
	if at < 0 {
		return predicate.Stats{}, false
	}
	return predicate.Stats{Folder: predicate.NewFolder(p.Values[at])}, true
}

// Storage returns the origin that holds a location, and the location's key in it.
type Storage func(context.Context, lake.Location) (_ origin.Origin, key string, _ error)

// maxOrigins bounds what a daemon keeps of the buckets that it has been asked about.
const maxOrigins = 1000

// NewStorage opens each bucket or file system once. No symbolic link leads out of a local folder among the bounds.
func NewStorage(options origin.Options, bounds ...lake.Location) Storage {
	options.StrictLinks = true // or a list would lack files that engines read
	var mu sync.Mutex
	opened := map[string]origin.Origin{}
	return func(ctx context.Context, location lake.Location) (origin.Origin, string, error) {
		scheme, authority, key := location.Split()
		root := scheme + "://" + authority + "/"
		outermost := -1
		for _, bound := range bounds {
			if below, isUnder := bound.Rel(location); isUnder && scheme == "file" && len(below) > outermost {
				root, key, outermost = string(bound), below, len(below)
			}
		}
		mu.Lock()
		defer mu.Unlock()
		if opened[root] == nil {
			o, err := origin.Open(ctx, root, options)
			if err != nil {
				return nil, "", err
			}
			if len(opened) == maxOrigins {
				clear(opened)
			}
			opened[root] = o
		}
		return opened[root], key, nil
	}
}

// List returns the live files of the table at a location.
func (s Storage) List(ctx context.Context, location lake.Location) (*Listing, error) {
	return s.Relist(ctx, location, nil)
}

// Relist is List with the help of an earlier listing, which may be nil. It returns that very one for a
// Hudi table whose version stands.
func (s Storage) Relist(ctx context.Context, location lake.Location, last *Listing) (*Listing, error) {
	o, key, err := s(ctx, location)
	if err != nil {
		return nil, err
	}
	if listing, err := listHudi(ctx, o, key, last); !errors.Is(err, hudi.ErrNotTable) {
		return listing, err
	}
	if err := refuseInside(ctx, o, key); err != nil {
		return nil, err
	}
	files, err := listPlain(ctx, Partition{Origin: o}, key, true)
	if err == nil && len(files) == 0 {
		err = fmt.Errorf("%s has %w", location, ErrEmpty)
	}
	return &Listing{Location: o.Root().Join(key), Files: files}, err
}

// Pin returns the file with its version. It fails for one of Hudi's that is not as it was committed.
func (f *File) Pin(ctx context.Context) (origin.Object, error) {
	if f.Version != "" {
		return f.Object, nil
	}
	object, err := f.Partition.Origin.Stat(ctx, f.Key)
	if err == nil && object.Size != f.Size {
		err = fmt.Errorf("damaged or cut short: it has %d bytes, and Hudi wrote %d", object.Size, f.Size)
	}
	return object, err
}
