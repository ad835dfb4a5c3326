package bucket

import (
	"context"
	"fmt"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/thermocline/thermocline/internal/columns"
	"github.com/thermocline/thermocline/internal/hudi"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/origin"
	"github.com/thermocline/thermocline/localcache"
)

// sharingListings is for a reader that runs on every node of a ring at once.
type sharingListings struct{ Versions }

func (s sharingListings) List(ctx context.Context, query origin.Query) (origin.Page, error) {
	return s.ListShared(ctx, query)
}

// liveFiles returns those at or under a key in a Hudi table, as of now.
func (b *Bucket) liveFiles(ctx context.Context, table lake.Location, key string) ([]hudi.File, error) {
	folder, inside := b.Root().Rel(table)
	if !inside {
		return nil, fmt.Errorf("the timeline of the Hudi table %s lies outside the origin %s", table, b.Root())
	}
	snapshot, err := b.hudi.Snapshot(ctx, sharingListings{b.origin}, folder)
	if err != nil {
		return nil, err
	}
	return snapshot.Under(key), nil
}

// live loads the live files under a key in a Hudi table. One that is already held needs no call to learn its version.
func (l load) live(ctx context.Context, table lake.Location, key string) error {
	files, err := l.liveFiles(ctx, table, key)
	if err != nil {
		return err
	}
	held := map[string]localcache.File{}
	for _, file := range l.options.Pages.Files(string(l.Root().Join(key))) {
		held[file.Path] = file
	}
	loads, ctx := errgroup.WithContext(ctx)
	loads.SetLimit(parallelLoads)
	for _, live := range files {
		object := origin.Object{Key: live.Key, Size: live.Size}
		file := l.fileOf(object)
		if known, isHeld := held[file.Path]; isHeld && known.Size == live.Size {
			object.Version = known.Version
			loads.Go(func() error { return l.file(ctx, object) })
		} else if l.admits(file) && l.ownsAny(file, columns.Range{Length: file.Size}) {
			loads.Go(func() error { return l.anew(ctx, object.Key, 0) })
		}
	}
	return loads.Wait()
}

// pruneDead frees those of a Hudi table's held files that are not live. They are never rewritten, so
// when the table cannot be read they all stay.
func (b *Bucket) pruneDead(ctx context.Context, table lake.Location, key string, held map[string]localcache.File) error {
	files, err := b.liveFiles(ctx, table, key)
	if err != nil {
		return err
	}
	for _, live := range files {
		if held[live.Key].Size >= live.Size { // a log of version 6 can grow
			delete(held, live.Key)
		}
	}
	for _, dead := range held {
		b.options.Pages.Evict(dead)
	}
	return nil
}

// isHudiData leaves out the timeline and the metadata table, which engines read too.
func isHudiData(table, file lake.Location) bool {
	path, inside := table.Rel(file)
	return table != "" && inside && !strings.HasPrefix(path, ".hoodie/")
}
