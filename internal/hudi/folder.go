package hudi

import (
	"context"
	"fmt"
	"io"
	"maps"
	"strings"

	"github.com/thermocline/thermocline/internal/origin"
)

const (
	// maxWholeBytes bounds a file that is read into memory: a commit, or a log of the metadata table.
	maxWholeBytes = 1 << 30
	parallelReads = 8
	// afterFolder, appended to a folder, sorts after the keys in it and is still valid UTF-8.
	afterFolder = "\U0010FFFF"
	// partitionMarker begins the name of a file in each partition.
	partitionMarker = ".hoodie_partition_metadata"
)

// folder is a table's place in an origin.
type folder struct {
	storage origin.Origin
	// prefix is empty, or ends in a slash.
	prefix string
}

func (f folder) sub(path string) folder { return folder{f.storage, f.prefix + path + "/"} }

func (f folder) String() string {
	return string(f.storage.Root().Join(strings.TrimSuffix(f.prefix, "/")))
}

// blame names the file that an error is about.
func (f folder) blame(key string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", f.storage.Root().Join(key), err)
}

// children lists the files directly in the folder.
func (f folder) children(ctx context.Context) (objects []origin.Object, _ error) {
	for query := (origin.Query{Prefix: f.prefix, Delimiter: "/"}); ; {
		page, err := f.storage.List(ctx, query)
		if objects = append(objects, page.Objects...); err != nil || page.Next == nil {
			return objects, err
		}
		query.Cursor = *page.Next
	}
}

// dataFiles lists the files at any depth, and leaps over .hoodie.
func (f folder) dataFiles(ctx context.Context) (listing, error) {
	files, own := listing{}, f.sub(metaFolder).prefix
	for query := (origin.Query{Prefix: f.prefix}); ; {
		page, err := f.storage.List(ctx, query)
		if err != nil {
			return nil, err
		}
		for _, object := range page.Objects {
			if !strings.HasPrefix(object.Key, own) {
				files[object.Key[len(f.prefix):]] = object.Size
			}
		}
		if page.Next == nil {
			files.dropHiddenFolders()
			return files, nil
		}
		if query.Cursor = *page.Next; strings.HasPrefix(query.After, own) {
			query.Cursor = origin.Cursor{After: max(own+afterFolder, query.After)}
		}
	}
}

// dropHiddenFolders spares a partition whose value begins with a dot, which Hudi has marked as it does any other.
func (l listing) dropHiddenFolders() {
	marked := map[string]bool{}
	for path := range l {
		if partition, name := splitPath(path); strings.HasPrefix(name, partitionMarker) {
			marked[partition] = true
		}
	}
	maps.DeleteFunc(l, func(path string, _ int64) bool {
		partition, _ := splitPath(path)
		return strings.Contains("/"+partition, "/.") && !marked[partition]
	})
}

func (f folder) readNamed(ctx context.Context, name string) ([]byte, error) {
	object, err := f.storage.Stat(ctx, f.prefix+name)
	if err != nil {
		return nil, err
	}
	return f.read(ctx, object)
}

func (f folder) read(ctx context.Context, object origin.Object) ([]byte, error) {
	if object.Size > maxWholeBytes {
		return nil, fmt.Errorf("it has %d bytes, and the limit is %d", object.Size, maxWholeBytes)
	}
	content := make([]byte, object.Size)
	_, err := f.open(ctx, object).ReadAt(content, 0)
	if object.Size == 0 {
		err = nil
	}
	return content, err
}

func (f folder) open(ctx context.Context, object origin.Object) *io.SectionReader {
	return io.NewSectionReader(origin.ReaderAt(ctx, f.storage, object), 0, object.Size)
}

// splitPath parts a path within a table into its partition and its file's name.
func splitPath(path string) (partition, name string) {
	slash := strings.LastIndexByte(path, '/')
	return path[:max(slash, 0)], path[slash+1:]
}
