package bucket

import (
	"context"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/origin"
	"github.com/thermocline/thermocline/localcache"
)

const parallelListings = 4

// Expire has the next read of each file at or under a location ask the origin for its version.
// Pages are served by version, so that alone makes reads fresh.
func (b *Bucket) Expire(ctx context.Context, location lake.Location) {
	if key, ok := b.keyOf(location); ok {
		b.origin.Expire(ctx, key)
	}
}

// Prune frees the pages of the files at or under a location that have changed or gone. It lists only
// the folders in which this node holds something, and no table that is cached as it is read. A tagged
// Hudi table's timeline says which of its files are dead.
// What a failed listing leaves in doubt goes too, and the failure is returned.
func (b *Bucket) Prune(ctx context.Context, location lake.Location, hot Hot) error {
	key, ok := b.keyOf(location)
	if !ok {
		return nil
	}
	// These are taken before the listing, which so cannot condemn a version that is newer than itself.
	byFolder, byHudiTable := heldFiles[string]{}, heldFiles[lake.Location]{}
	for _, file := range b.options.Pages.Files(string(b.Root().Join(key))) {
		key, ok := b.Root().Rel(lake.Location(file.Path))
		if _, asRead := hot.AsRead(lake.Location(file.Path)); !ok || asRead {
			continue
		}
		if _, table := hot.Hudi(lake.Location(file.Path)); isHudiData(table, lake.Location(file.Path)) {
			byHudiTable.add(table, key, file)
		} else {
			byFolder.add(key[:strings.LastIndexByte(key, '/')+1], key, file)
		}
	}
	var listings errgroup.Group
	listings.SetLimit(parallelListings)
	for folder, held := range byFolder {
		listings.Go(func() error { return b.pruneFolder(origin.Preloading(ctx), folder, held) })
	}
	for table, held := range byHudiTable {
		listings.Go(func() error { return b.pruneDead(origin.Preloading(ctx), table, key, held) })
	}
	return listings.Wait()
}

// heldFiles has groups of files, each by key.
type heldFiles[Group comparable] map[Group]map[string]localcache.File

func (h heldFiles[Group]) add(group Group, key string, file localcache.File) {
	if h[group] == nil {
		h[group] = map[string]localcache.File{}
	}
	h[group][key] = file
}

func (b *Bucket) pruneFolder(ctx context.Context, folder string, doubted map[string]localcache.File) error {
	shallow := listerFunc(func(ctx context.Context, query origin.Query) (origin.Page, error) {
		query.Prefix, query.Delimiter = folder, "/"
		return b.origin.ListShared(ctx, query)
	})
	err := origin.Walk(ctx, shallow, folder, func(object origin.Object) error {
		if held := doubted[object.Key]; held.Version == object.Version && held.Size == object.Size {
			delete(doubted, object.Key)
		}
		return nil
	})
	// A node that is stopping keeps its pages for the next start.
	if b.lifetime.Err() == nil {
		for _, file := range doubted {
			b.options.Pages.Evict(file)
		}
	}
	return err
}

type listerFunc func(context.Context, origin.Query) (origin.Page, error)

func (f listerFunc) List(ctx context.Context, query origin.Query) (origin.Page, error) {
	return f(ctx, query)
}
