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

// Load reads into the cache the admitted data files that this bucket holds under a location.
func (b *Bucket) Load(ctx context.Context, location lake.Location) (nodeapi.Loaded, error) {
	folder, ok := b.keyOf(location)
	if !ok {
		return nodeapi.Loaded{}, nil
	}
	var files, bytes atomic.Int64
	loads, loadCtx := errgroup.WithContext(ctx)
	loads.SetLimit(parallelLoads)
	walkErr := origin.Walk(loadCtx, b.origin, folder, func(object origin.Object) error {
		if isHidden(strings.TrimPrefix(object.Key, folder)) || !b.admits(b.fileOf(object)) {
			return nil
		}
		loads.Go(func() error {
			loaded, err := b.loadFile(loadCtx, object)
			if errors.Is(err, origin.ErrNotFound) {
				return nil // deleted since it was listed
			}
			files.Add(1)
			bytes.Add(loaded.Size)
			return err
		})
		return loadCtx.Err()
	})
	err := loads.Wait()
	if err == nil {
		err = walkErr
	}
	if err != nil {
		return nodeapi.Loaded{}, err
	}
	return nodeapi.Loaded{Files: files.Load(), Bytes: bytes.Load()}, nil
}

// loadFile returns the version that it loaded, which is newer than the one given if that has gone.
func (b *Bucket) loadFile(ctx context.Context, object origin.Object) (origin.Object, error) {
	for tried := 1; object.Size > 0; tried++ {
		file := b.fileOf(object)
		err := b.options.Pages.Load(ctx, file, &source{bucket: b, object: object}, 0, object.Size)
		err = errors.Join(err, b.dropIfCooled(file))
		if !errors.Is(err, origin.ErrChanged) || tried == maxVersionsTried {
			return object, err
		}
		if object, err = b.origin.Stat(ctx, object.Key); err != nil {
			return object, err
		}
	}
	return object, nil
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
