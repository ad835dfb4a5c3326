// Package index rules out the files of a table that cannot match a predicate, and remembers their statistics.
package index

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"maps"
	"sync"

	"github.com/zeebo/xxh3"
	"golang.org/x/sync/errgroup"

	"github.com/thermocline/thermocline/internal/origin"
	"github.com/thermocline/thermocline/localcache"
	"github.com/thermocline/thermocline/skipping/internal/footer"
	"github.com/thermocline/thermocline/skipping/internal/table"
)

const (
	parallelReads = 16
	// These allow for what holds a summary, a column of a shape, and a file of a Hudi listing.
	summaryBytes, shapeColumnBytes, listedBytes = 96, 128, 512
)

// Table is what is remembered of one table. It is for one caller at a time, and its zero value is ready.
type Table struct {
	// hudi is nil unless the last listing was of a Hudi table.
	hudi *hudiVersion

	mu        sync.Mutex
	summaries map[xxh3.Uint128]summary
	shapes    map[string]*shape
	bytes     int64
}

// Listing returns the last listing of a Hudi table, or nil.
func (t *Table) Listing() *table.Listing {
	if t.hudi == nil {
		return nil
	}
	return t.hudi.listing
}

// Bytes estimates the memory that it holds.
func (t *Table) Bytes() int64 {
	if t.hudi == nil {
		return t.bytes
	}
	return t.bytes + t.hudi.bytes
}

// identify names a version of a file. Hudi never writes twice under one name.
func identify(file *table.File) xxh3.Uint128 {
	var room [512]byte
	name := append(append(append(room[:0], file.Partition.Origin.Root()...), 0), file.Key...)
	return xxh3.Hash128(binary.BigEndian.AppendUint64(append(append(name, 0), file.Version...), uint64(file.Size)))
}

func (t *Table) remember(file *table.File, read *footer.Footer) summary {
	var entries []byte
	for _, column := range read.Columns {
		entries = pack(entries, column.Stats, column.HasFilter)
	}
	name := signature(read.Columns)
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.summaries == nil {
		t.summaries, t.shapes = map[xxh3.Uint128]summary{}, map[string]*shape{}
	}
	if t.shapes[name] == nil {
		t.shapes[name] = newShape(read.Columns)
		t.bytes += int64(2*len(name) + shapeColumnBytes*len(read.Columns))
	}
	s := summary{t.shapes[name], packed(entries)}
	t.summaries[identify(file)] = s
	t.bytes += int64(summaryBytes + len(entries))
	return s
}

// forgetDead drops the files that are gone, once they are a fair share of those remembered.
func (t *Table) forgetDead(listing *table.Listing) {
	if listing.Unlisted > 0 || len(t.summaries) <= len(listing.Files)*5/4 {
		return
	}
	live := make(map[xxh3.Uint128]bool, len(listing.Files))
	for i := range listing.Files {
		live[identify(&listing.Files[i])] = true
	}
	maps.DeleteFunc(t.summaries, func(id xxh3.Uint128, s summary) bool {
		if !live[id] {
			t.bytes -= int64(summaryBytes + len(s.columns))
		}
		return !live[id]
	})
}

// withFooter reads a file's footer, through the page cache if there is one. Any error names the file.
func withFooter(ctx context.Context, file *table.File, pages *localcache.Cache, use func(*footer.Footer) error) (err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("%s: %w", file.Location(file.Object), err)
		}
	}()
	object, err := file.Pin(ctx)
	if err != nil {
		return err
	}
	source := origin.ReaderAt(ctx, file.Partition.Origin, object)
	if pages != nil && !object.Encrypted {
		source = cachedReader{
			ctx: ctx, pages: pages, file: localcache.File{Path: string(file.Location(object)), Size: object.Size, Version: object.Version},
			plain: origin.ReaderAt(origin.PlainOnly(ctx), file.Partition.Origin, object), any: source,
		}
	}
	read, err := footer.Read(source, object.Size)
	if err != nil {
		return err
	}
	return use(read)
}

// cachedReader stores nothing of a file that turns out to be encrypted, which a listing of S3 does not tell.
type cachedReader struct {
	ctx        context.Context
	pages      *localcache.Cache
	file       localcache.File
	plain, any io.ReaderAt
}

func (r cachedReader) ReadAt(p []byte, offset int64) (int, error) {
	n, err := r.pages.ReadAt(r.ctx, r.file, r.plain, p, offset)
	if errors.Is(err, origin.ErrChanged) {
		return r.any.ReadAt(p, offset)
	}
	return n, err
}

// inParallel does some reading for each of a list, and tells how far it has come.
func inParallel(ctx context.Context, list []int, progress func(done, total int), read func(context.Context, int) error) error {
	var (
		mu   sync.Mutex
		done int
	)
	reads, readCtx := errgroup.WithContext(ctx)
	reads.SetLimit(parallelReads)
	for _, i := range list {
		if readCtx.Err() != nil {
			break
		}
		reads.Go(func() error {
			err := read(readCtx, i)
			mu.Lock()
			defer mu.Unlock()
			if done++; progress != nil {
				progress(done, len(list))
			}
			return err
		})
	}
	if err := reads.Wait(); err != nil {
		return err
	}
	return ctx.Err()
}
