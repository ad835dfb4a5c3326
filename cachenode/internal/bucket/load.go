package bucket

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/nodeapi"
	"github.com/thermocline/thermocline/internal/origin"
)

const parallelLoads = 4

// Tally counts a load while it runs. A file counts on the node that owns its first chunk, so the
// tallies of a ring add up.
type Tally struct{ files, bytes atomic.Int64 }

// Loaded returns the counts so far.
func (t *Tally) Loaded() nodeapi.Loaded {
	return nodeapi.Loaded{Files: t.files.Load(), Bytes: t.bytes.Load()}
}

// Load reads into the cache this node's chunks of the admitted data files at or under a location.
func (b *Bucket) Load(ctx context.Context, location lake.Location, tally *Tally) error {
	folder, ok := b.keyOf(location)
	if !ok {
		return nil
	}
	loads, loadCtx := errgroup.WithContext(origin.Preloading(ctx))
	loads.SetLimit(parallelLoads)
	isFolder := folder == ""
	walkErr := origin.Walk(loadCtx, b.origin, folder, func(object origin.Object) error {
		if isFolder = true; !isHidden(strings.TrimPrefix(object.Key, folder)) {
			loads.Go(func() error { return b.loadFile(loadCtx, object, tally) })
		}
		return loadCtx.Err()
	})
	if walkErr == nil && !isFolder {
		loads.Go(func() error { return b.loadAnew(loadCtx, folder, tally, 0) })
	}
	if err := loads.Wait(); err != nil {
		return err
	}
	return walkErr
}

func (b *Bucket) loadFile(ctx context.Context, object origin.Object, tally *Tally) error {
	err := b.loadVersion(ctx, object, tally)
	if errors.Is(err, origin.ErrChanged) {
		return b.loadAnew(ctx, object.Key, tally, 1)
	}
	return err
}

// loadAnew loads the file that a key names now, if there is one.
func (b *Bucket) loadAnew(ctx context.Context, key string, tally *Tally, tried int) error {
	for {
		object, err := b.origin.Stat(ctx, key)
		if err == nil {
			err = b.loadVersion(ctx, object, tally)
		}
		if errors.Is(err, origin.ErrNotFound) {
			return nil
		}
		if tried++; !errors.Is(err, origin.ErrChanged) || tried == maxVersionsTried {
			return err
		}
	}
}

func (b *Bucket) loadVersion(ctx context.Context, object origin.Object, tally *Tally) error {
	file := b.fileOf(object)
	if !b.stores(object, file) {
		return nil
	}
	var loaded int64
	for rest := (Part{Length: object.Size}); rest.Length > 0; {
		part := rest.firstChunk()
		if rest = rest.skip(part.Length); !b.isPrimary(file.Path, part.chunk()) {
			continue
		}
		err := b.options.Pages.Load(ctx, file, &source{bucket: b, object: object, preloading: true}, part.Offset, part.Length)
		if err = errors.Join(err, b.dropIfCooled(file)); err != nil {
			tally.bytes.Add(-loaded)
			return err
		}
		loaded += part.Length
		tally.bytes.Add(part.Length)
	}
	if b.isPrimary(file.Path, 0) {
		tally.files.Add(1)
	}
	return nil
}

func (b *Bucket) isPrimary(path string, chunk int64) bool {
	return b.owners == nil || b.owners(path, chunk)[0] == nil
}

// isHidden is Hive's rule for what is not data, such as "_SUCCESS" and ".staging/part-0".
func isHidden(path string) bool {
	for name := range strings.SplitSeq(path, "/") {
		if strings.HasPrefix(name, "_") || strings.HasPrefix(name, ".") {
			return true
		}
	}
	return false
}
