package switches

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/lakeview"
	"github.com/thermocline/thermocline/internal/metastore"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/internal/tags"
)

// tagsPerCommit keeps the lock short, since evictions queue behind it.
const tagsPerCommit = 200

// Footprint is what a cluster has in the catalog and the caches. Once it has left, that is what remains.
type Footprint struct {
	Cluster string
	Tags    int
	// Bytes is the size of the tagged partitions, but for Unsized of them.
	Bytes   int64
	Unsized int
	// Caches serve the cluster. Those with no Cluster serve others too, and keep what those need.
	Caches []store.Cache
	// Evictions are owed by those caches.
	Evictions int
	// Pins name the cluster. They are kept, and count again if it rejoins.
	Pins []lake.Override
}

// Preview changes nothing.
func (b Board) Preview(ctx context.Context, cluster string) (Footprint, error) {
	if err := b.checkLeave(ctx, store.Switch{Kind: store.Leave, Cluster: cluster, Who: "preview"}); err != nil {
		return Footprint{}, err
	}
	tagged, tagsErr := b.Store.Tags(ctx, cluster)
	caches, cachesErr := b.Store.Caches(ctx)
	overrides, overridesErr := b.Store.Overrides(ctx)
	evictions, evictionsErr := b.Store.PendingEvictions(ctx, cluster)
	if err := errors.Join(tagsErr, cachesErr, overridesErr, evictionsErr); err != nil {
		return Footprint{}, err
	}
	footprint := Footprint{
		Cluster: cluster, Tags: len(tagged),
		Caches: slices.DeleteFunc(caches, func(cache store.Cache) bool { return cache.Cluster != "" && cache.Cluster != cluster }),
		Pins:   slices.DeleteFunc(overrides, func(o lake.Override) bool { return o.Ban || o.Cluster != cluster || !o.Expires.After(b.Now()) }),
	}
	for _, locations := range evictions {
		footprint.Evictions += len(locations)
	}
	return footprint, b.measure(ctx, &footprint, tagged)
}

func (b Board) measure(ctx context.Context, footprint *Footprint, tagged []store.Tag) error {
	byTable := map[lake.Table][]string{}
	for _, tag := range tagged {
		byTable[tag.Partition.Table] = append(byTable[tag.Partition.Table], tag.Partition.Name)
	}
	view := lakeview.New(ctx, lakeview.Config{Catalog: b.Catalog, Storage: b.Storage, Log: b.Log})
	footprint.Unsized = len(tagged)
	for table, names := range byTable {
		facts, err := view.Describe(table, names)
		if err != nil && !errors.Is(err, metastore.ErrRefused) {
			return err
		}
		for _, partition := range facts {
			if partition.Bytes != lake.UnknownBytes {
				footprint.Bytes, footprint.Unsized = footprint.Bytes+partition.Bytes, footprint.Unsized-1
			}
		}
	}
	return nil
}

func (b Board) checkLeave(ctx context.Context, want store.Switch) error {
	if err := check(want); err != nil {
		return err
	}
	if b.Catalog == nil {
		return fmt.Errorf("%w: a leave needs the catalog", ErrInvalid)
	}
	return tags.CheckCatalog(ctx, b.Store.Reader, b.Catalog.Address())
}

// Leave ends tagging for a cluster, and returns once its tags are out of the catalog and their
// evictions are queued. Its own nodes drop all that they hold. An invalidator finishes what is cut short.
func (b Board) Leave(ctx context.Context, cluster, who string) (Status, error) {
	want := store.Switch{Kind: store.Leave, Cluster: cluster, On: true, Who: who}
	if err := b.checkLeave(ctx, want); err != nil {
		return Status{}, err
	}
	status, err := b.turn(ctx, want)
	if err != nil {
		return status, err
	}
	if err := b.untag(ctx, status.Switch); err != nil {
		return status, err
	}
	publisher := tags.Publisher{Store: b.Store, Catalog: b.Catalog, Now: b.Now, Log: b.Log}
	if err := publisher.Finish(ctx); err != nil {
		return status, fmt.Errorf("%s has left, but some of its tags may still be in the catalog: %w", cluster, err)
	}
	return status, b.refresh(ctx, &status)
}

// Rejoin undoes Leave. The next plan tags for the cluster again, from its heat and its pins.
func (b Board) Rejoin(ctx context.Context, cluster, who string) (Status, error) {
	return b.turn(ctx, store.Switch{Kind: store.Leave, Cluster: cluster, Who: who})
}

// untag hands a cluster's tags to the publisher, which removes each from the catalog and then evicts it.
func (b Board) untag(ctx context.Context, leave store.Switch) error {
	all, err := b.Store.Tags(ctx, leave.Cluster)
	if err != nil {
		return err
	}
	var partitions []lake.Partition
	for _, tag := range all {
		if tag.State != store.ToRemove {
			partitions = append(partitions, tag.Partition)
		}
	}
	for chunk := range slices.Chunk(partitions, tagsPerCommit) {
		if err := b.Store.Update(ctx, func(tx *store.Tx) error { return b.untagSome(ctx, tx, leave, chunk) }); err != nil {
			return err
		}
	}
	return nil
}

func (b Board) untagSome(ctx context.Context, tx *store.Tx, leave store.Switch, partitions []lake.Partition) error {
	if err := tx.LockTags(ctx); err != nil {
		return err
	}
	if now, err := tx.Switches(ctx); err != nil || !now.Has(store.Leave, leave.Cluster) {
		return err // it has rejoined
	}
	leaving, err := tx.PartitionTags(ctx, partitions)
	if err != nil {
		return err
	}
	leaving = slices.DeleteFunc(leaving, func(tag store.Tag) bool { return tag.Cluster != leave.Cluster || tag.State == store.ToRemove })
	for i := range leaving {
		tag := &leaving[i]
		tag.State, tag.Reason = store.ToRemove, Describe(leave)
		if err := tx.Explain(ctx, *tag, store.Decision{Time: b.Now(), Verb: store.Untagged, Reason: tag.Reason}); err != nil {
			return err
		}
	}
	return tx.PutTags(ctx, leaving...)
}
