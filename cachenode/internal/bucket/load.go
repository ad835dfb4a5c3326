package bucket

import (
	"context"
	"errors"
	"io"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/thermocline/thermocline/internal/columns"
	"github.com/thermocline/thermocline/internal/hudi"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/nodeapi"
	"github.com/thermocline/thermocline/internal/origin"
	"github.com/thermocline/thermocline/localcache"
)

const parallelLoads = 4

// The planner counts in the pages of columns. This compiles only if they are ours.
var _ [PageSize]struct{} = [columns.PageSize]struct{}{}

// Tally counts a load while it runs. A file counts on the node that owns its first chunk, so the
// tallies of a ring add up.
type Tally struct{ files, bytes atomic.Int64 }

// Loaded returns the counts so far.
func (t *Tally) Loaded() nodeapi.Loaded {
	return nodeapi.Loaded{Files: t.files.Load(), Bytes: t.bytes.Load()}
}

// load is one call of Load.
type load struct {
	*Bucket
	hot   Hot
	tally *Tally
}

// Load reads into the cache this node's chunks of the admitted data files at or under a location.
// Of a Parquet or ORC file that has hot columns, it reads only those and the footers. Of a Hudi table
// it reads the live files, and it leaves out the other tables that keep dead ones.
func (b *Bucket) Load(ctx context.Context, location lake.Location, hot Hot, tally *Tally) error {
	folder, ok := b.keyOf(location)
	if !ok {
		return nil
	}
	ctx, plain := origin.Preloading(ctx), b.snapshots(hot)
	l := load{Bucket: b, hot: hot, tally: tally}
	if over, found := plain.partOver(ctx, asFolder(folder)); found && over.hudi != "" {
		return l.live(ctx, over.hudi, folder)
	} else if found {
		return nil
	}
	loads, loadCtx := errgroup.WithContext(ctx)
	loads.SetLimit(parallelLoads)
	isFolder := folder == ""
	walkErr := origin.Walk(loadCtx, plain, folder, func(object origin.Object) error {
		if isFolder = true; !lake.IsHidden(strings.TrimPrefix(object.Key, folder)) {
			loads.Go(func() error { return l.file(loadCtx, object) })
		}
		return loadCtx.Err()
	})
	if walkErr == nil && !isFolder {
		loads.Go(func() error { return l.anew(loadCtx, folder, 0) })
	}
	if err := loads.Wait(); err != nil {
		return err
	}
	for part, table := range plain.leftOut {
		if err := l.live(ctx, table, strings.TrimSuffix(part, "/")); !hudi.IsRefusal(err) {
			walkErr = errors.Join(walkErr, err)
		}
	}
	return walkErr
}

// LoadFiles is Load for files that are known to be live, in whatever table. It passes over those of other buckets.
func (b *Bucket) LoadFiles(ctx context.Context, files []nodeapi.File, hot Hot, tally *Tally) error {
	l := load{Bucket: b, hot: hot, tally: tally}
	loads, ctx := errgroup.WithContext(origin.Preloading(ctx))
	loads.SetLimit(parallelLoads)
	for _, file := range files {
		if key, holds := b.Root().Rel(file.Location); holds && b.ownsAny(b.fileOf(origin.Object{Key: key}), columns.Range{Length: file.Bytes}) {
			loads.Go(func() error { return l.anew(ctx, key, 0) })
		}
	}
	return loads.Wait()
}

func (l load) file(ctx context.Context, object origin.Object) error {
	err := l.version(ctx, object)
	if errors.Is(err, origin.ErrChanged) {
		return l.anew(ctx, object.Key, 1)
	}
	return err
}

// anew loads the file that a key names now, if there is one.
func (l load) anew(ctx context.Context, key string, tried int) error {
	for {
		object, err := l.origin.Stat(ctx, key)
		if err == nil {
			err = l.version(ctx, object)
		}
		if errors.Is(err, origin.ErrNotFound) {
			return nil
		}
		if tried++; !errors.Is(err, origin.ErrChanged) || tried == maxVersionsTried {
			return err
		}
	}
}

func (l load) version(ctx context.Context, object origin.Object) error {
	file := l.fileOf(object)
	if !l.stores(object, file) || !l.ownsAny(file, columns.Range{Length: file.Size}) {
		return nil
	}
	runs, err := columns.PagesFor(l.footerReader(ctx, object, file), object.Size, l.hot.Columns(lake.Location(file.Path)),
		func(part columns.Range) bool { return l.ownsAny(file, part) })
	if err = errors.Join(err, l.dropIfCooled(file)); err != nil {
		return err
	}
	var loaded int64
	for _, run := range runs {
		for rest := (Part{Offset: run.Offset, Length: run.Length}); rest.Length > 0; {
			part := rest.firstChunk()
			if rest = rest.skip(part.Length); !l.isPrimary(file.Path, part.chunk()) {
				continue
			}
			err := l.options.Pages.Load(ctx, file, l.source(object), part.Offset, part.Length)
			if err = errors.Join(err, l.dropIfCooled(file)); err != nil {
				l.tally.bytes.Add(-loaded)
				return err
			}
			loaded += part.Length
			l.tally.bytes.Add(part.Length)
		}
	}
	if l.isPrimary(file.Path, 0) {
		l.tally.files.Add(1)
	}
	return nil
}

func (l load) source(object origin.Object) *source {
	return &source{bucket: l.Bucket, object: object, preloading: true}
}

// footerReader goes through the cache on the node that is to hold a footer, which so fetches it once.
func (l load) footerReader(ctx context.Context, object origin.Object, file localcache.File) io.ReaderAt {
	return readerAtFunc(func(p []byte, offset int64) (int, error) {
		if !l.isPrimary(file.Path, offset/ChunkSize) {
			return l.source(object).ReadAt(p, offset)
		}
		if err := l.options.Pages.Load(ctx, file, l.source(object), offset, int64(len(p))); err != nil {
			return 0, err
		}
		return l.options.Pages.ReadAt(ctx, file, l.source(object), p, offset)
	})
}

type readerAtFunc func(p []byte, offset int64) (int, error)

func (f readerAtFunc) ReadAt(p []byte, offset int64) (int, error) { return f(p, offset) }

// ownsAny spares most nodes of a large ring the read of a file's or a stripe's footer.
func (b *Bucket) ownsAny(file localcache.File, part columns.Range) bool {
	for chunk := part.Offset / ChunkSize; chunk == 0 || chunk*ChunkSize < part.Offset+part.Length; chunk++ {
		if b.isPrimary(file.Path, chunk) {
			return true
		}
	}
	return false
}

func (b *Bucket) isPrimary(path string, chunk int64) bool {
	return b.owners == nil || b.owners(path, chunk)[0] == nil
}
