package store

import (
	"context"
	"slices"

	"github.com/thermocline/thermocline/internal/lake"
)

// hotSetCounter, with a cluster's name, counts the changes to what its caches admit.
const hotSetCounter = "hot-set-revision/"

// HotSetRevision differs whenever the locations of a cluster's tags, their hot columns or their bounds
// may. Unlike TagRevision, it stays when a tag is only renewed or reloaded. An empty name is every cluster.
func (r Reader) HotSetRevision(ctx context.Context, cluster string) (int64, error) {
	revision, _, err := r.counter(ctx, hotSetCounter+cluster)
	return revision, err
}

func (tx *Tx) reviseHotSet(ctx context.Context, cluster string) error {
	if err := tx.LockTags(ctx); err != nil {
		return err
	}
	for _, name := range []string{cluster, ""} {
		if !slices.Contains(tx.revisedHotSets, name) {
			if _, err := tx.add(ctx, hotSetCounter+name, 1); err != nil {
				return err
			}
			tx.revisedHotSets = append(tx.revisedHotSets, name)
		}
	}
	return nil
}

// reviseHotSets is for tags that are about to be put, under the lock.
func (tx *Tx) reviseHotSets(ctx context.Context, tags []Tag) error {
	partitions := make([]lake.Partition, len(tags))
	for i, tag := range tags {
		partitions[i] = tag.Partition
	}
	stored, err := tx.PartitionTags(ctx, partitions)
	if err != nil {
		return err
	}
	type place struct {
		partition lake.Partition
		cluster   string
	}
	before := make(map[place]Tag, len(stored))
	for _, tag := range stored {
		before[place{tag.Partition, tag.Cluster}] = tag
	}
	for _, tag := range tags {
		old := before[place{tag.Partition, tag.Cluster}]
		if old.Location != tag.Location || tag.Location != "" && (old.Preload != tag.Preload || old.Hudi != tag.Hudi) {
			if err := tx.reviseHotSet(ctx, tag.Cluster); err != nil {
				return err
			}
		}
	}
	return nil
}
