package cachenode

import (
	"context"
	"maps"
	"slices"

	"github.com/thermocline/thermocline/cachenode/internal/bucket"
	"github.com/thermocline/thermocline/internal/nodeapi"
)

// loadFiles has every node load its share of the named files.
func (n *node) loadFiles(ctx context.Context, files []nodeapi.File, report func(nodeapi.Progress)) error {
	for _, file := range files {
		if _, err := n.sizeOf(ctx, file.Location, max(file.Bytes, 0)); err != nil {
			return err
		}
	}
	onEveryNode(ctx, n, filesCall, n.filesJob, files, report)
	return nil
}

func (n *node) filesJob(ctx context.Context, files []nodeapi.File, report func(nodeapi.Loaded)) error {
	return tallied(report, func(tally *bucket.Tally) error {
		// Buckets whose origins overlap share their pages, so each file goes to the first that holds it.
		buckets := slices.Collect(maps.Values(n.buckets))
		held := map[*bucket.Bucket][]nodeapi.File{}
		for _, file := range files {
			at := slices.IndexFunc(buckets, func(b *bucket.Bucket) bool { return b.Holds(file.Location) })
			if at < 0 {
				return n.notServed(file.Location)
			}
			held[buckets[at]] = append(held[buckets[at]], file)
		}
		for b, files := range held {
			load := func(ctx context.Context, _ *bucket.Bucket) error { return b.LoadFiles(ctx, files, n.hotSet(), tally) }
			if err := n.loadWith(ctx, files[0].Location, load); err != nil {
				return err
			}
		}
		return nil
	})
}
