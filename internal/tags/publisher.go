// Package tags carries the tags that the store intends into the catalog, and then queues their
// loads and evictions. Each step can be repeated, so a kill at any point is mended by the next pass.
package tags

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/thermocline/thermocline/internal/jobs"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/metastore"
	"github.com/thermocline/thermocline/internal/retry"
	"github.com/thermocline/thermocline/internal/store"
)

const (
	partitionsPerClaim = 32
	// A claim keeps two processes from making the same write, whose second event would look like a
	// change of data. It is also the longest that a killed process delays its partitions.
	claimLength = 20 * time.Second
	// No write starts later than this into a claim, so each has the rest of it to finish.
	claimWork     = 5 * time.Second
	refusalPause  = 30 * time.Second
	waitForOthers = 100 * time.Millisecond
)

// Catalog is what a Publisher needs of one.
type Catalog interface {
	Address() string
	EditTags(ctx context.Context, partition lake.Partition, edit func(lake.Tags)) (metastore.Partition, error)
}

// Publisher is for one goroutine. Any number may work on one store.
type Publisher struct {
	Store   *store.Store
	Catalog Catalog
	// Now dates the decisions. Claims go by the real clock.
	Now func() time.Time
	Log *slog.Logger

	// refused holds the partitions that are left alone for a while, so that they delay no others.
	refused map[lake.Partition]refusal
}

type refusal struct {
	err   error
	until time.Time
}

// write is one claimed partition: its tags as they were claimed, and what the catalog then said.
type write struct {
	partition lake.Partition
	tags      []store.Tag
	done      bool
	gone      bool
	result    metastore.Partition
}

// Pass publishes the unsettled tags that no other process has claimed, and returns how many
// partitions it left for later. It stops when the catalog cannot be reached, but not at a refusal.
func (p *Publisher) Pass(ctx context.Context) (left int, err error) {
	unsettled, err := p.due(ctx)
	if err != nil || len(unsettled) == 0 {
		return 0, err
	}
	if err := CheckCatalog(ctx, p.Store.Reader, p.Catalog.Address()); err != nil {
		return 0, err
	}
	now := time.Now()
	maps.DeleteFunc(p.refused, func(_ lake.Partition, r refusal) bool { return now.After(r.until) })
	// Removals make room, so they go first, and then what is most worth loading.
	slices.SortStableFunc(unsettled, func(a, b store.Tag) int {
		return cmp.Or(cmp.Compare(b.State, a.State), cmp.Compare(b.Priority, a.Priority))
	})
	var free []lake.Partition
	seen := map[lake.Partition]bool{}
	for _, tag := range unsettled {
		if _, refused := p.refused[tag.Partition]; !refused && !seen[tag.Partition] {
			if seen[tag.Partition], left = true, left+1; !tag.HeldUntil.After(now) {
				free = append(free, tag.Partition)
			}
		}
	}
	for partitions := range slices.Chunk(free, partitionsPerClaim) {
		done, err := p.publish(ctx, partitions)
		if left -= done; err != nil {
			return left, err
		}
	}
	return left, nil
}

// due returns the unsettled tags, but for those that a pause holds back.
func (p *Publisher) due(ctx context.Context) ([]store.Tag, error) {
	unsettled, err := p.Store.UnsettledTags(ctx)
	if err != nil || len(unsettled) == 0 {
		return nil, err
	}
	switches, err := p.Store.Switches(ctx)
	return slices.DeleteFunc(unsettled, switches.HoldsBack), err
}

// Finish returns once every tag has settled, by this process or another, or is refused or held back.
func (p *Publisher) Finish(ctx context.Context) error {
	clear(p.refused)
	for {
		left, err := p.Pass(ctx)
		if err != nil {
			return err
		}
		if left == 0 {
			break
		}
		if !retry.Sleep(ctx, waitForOthers) {
			return ctx.Err()
		}
	}
	if len(p.refused) == 0 {
		return nil
	}
	first := slices.MinFunc(slices.Collect(maps.Keys(p.refused)), lake.Partition.Compare)
	return fmt.Errorf("tags not written: %d, the first on %s: %w", len(p.refused), first, p.refused[first].err)
}

func (p *Publisher) publish(ctx context.Context, partitions []lake.Partition) (done int, err error) {
	start := time.Now()
	writes, err := p.claim(ctx, partitions, start.Add(claimLength))
	if err != nil || len(writes) == 0 {
		return 0, err
	}
	claimed, cancel := context.WithDeadline(ctx, start.Add(claimLength))
	defer cancel()
	hive, _ := p.Catalog.(metastore.Hive)
	sent := &journal{db: p.Store, hive: hive}
	for i := 0; i < len(writes) && err == nil && (i == 0 || time.Since(start) < claimWork); i++ {
		if err = p.write(claimed, sent, writes[i]); writes[i].done {
			done++
		}
	}
	// A process that is told to stop still records its writes and gives up its claim.
	settling, cancel := context.WithTimeout(context.WithoutCancel(ctx), claimWork)
	defer cancel()
	settleErr := p.Store.Update(settling, func(tx *store.Tx) error {
		if err := sent.close(settling, tx); err != nil {
			return err
		}
		return p.settle(settling, tx, writes)
	})
	if settleErr != nil {
		return 0, settleErr
	}
	return done, err
}

func (p *Publisher) claim(ctx context.Context, partitions []lake.Partition, until time.Time) (writes []*write, err error) {
	err = p.Store.Update(ctx, func(tx *store.Tx) error {
		byPartition, err := lockAndRead(ctx, tx, partitions)
		if err != nil {
			return err
		}
		switches, err := tx.Switches(ctx)
		if err != nil {
			return err
		}
		writes = nil
		for _, partition := range partitions {
			tags := byPartition[partition]
			if slices.ContainsFunc(tags, func(tag store.Tag) bool { return tag.State != store.Settled && !switches.HoldsBack(tag) }) &&
				!slices.ContainsFunc(tags, func(tag store.Tag) bool { return tag.HeldUntil.After(time.Now()) }) {
				writes = append(writes, &write{partition: partition, tags: tags})
			}
		}
		return tx.HoldTags(ctx, partitionsOf(writes), until)
	})
	return writes, err
}

// write leaves alone the clusters that the store does not know.
func (p *Publisher) write(ctx context.Context, sent *journal, w *write) (err error) {
	edit := func(tags lake.Tags) {
		for _, tag := range w.tags {
			tags[tag.Cluster] = tag.Expires
			if tag.State == store.ToRemove || tag.Local {
				delete(tags, tag.Cluster)
			}
		}
	}
	if sent.hive != nil {
		w.result, err = sent.write(ctx, w.partition, metastore.Edit{Tags: edit})
	} else { // only a metastore's write can undo another
		w.result, err = p.Catalog.EditTags(ctx, w.partition, edit)
	}
	w.gone = errors.Is(err, metastore.ErrNotFound)
	w.done = err == nil || w.gone
	if errors.Is(err, metastore.ErrRefused) {
		p.Log.Warn("cannot write a tag", "partition", w.partition.String(), "error", err, "retry_in", refusalPause)
		if p.refused == nil {
			p.refused = map[lake.Partition]refusal{}
		}
		p.refused[w.partition] = refusal{err: err, until: time.Now().Add(refusalPause)}
	} else if !w.done {
		return err
	}
	return nil
}

// settle records the writes and queues their jobs together. So a partition is loaded only after it
// is tagged, and evicted only after it is untagged.
func (p *Publisher) settle(ctx context.Context, tx *store.Tx, writes []*write) error {
	current, err := lockAndRead(ctx, tx, partitionsOf(writes))
	if err != nil {
		return err
	}
	var (
		settled  []store.Tag
		requests []jobs.Request
	)
	for _, w := range writes {
		for _, tag := range w.tags {
			unchanged := slices.ContainsFunc(current[w.partition], func(now store.Tag) bool {
				return now.Cluster == tag.Cluster && now.Revision == tag.Revision
			})
			if !w.done || !unchanged {
				continue // it stays unsettled, for the next pass
			}
			removed, moved := w.gone || tag.State == store.ToRemove, tag.Location != w.result.Location
			if removed || moved {
				othersKeep := !w.gone && !moved && slices.ContainsFunc(w.tags, func(other store.Tag) bool { return other.State != store.ToRemove })
				requests = append(requests, jobs.Request{Cluster: tag.Cluster, Location: tag.Location, Evict: true, OthersKeep: othersKeep})
			}
			if removed {
				if err := p.forget(ctx, tx, tag, w.gone); err != nil {
					return err
				}
				continue
			}
			tag.Location, tag.Preload, tag.Hudi = w.result.Location, w.result.Format.Preloadable(), w.result.Hudi
			if (tag.Preload || tag.Hudi != "") && (moved || tag.State == store.ToLoad) {
				requests = append(requests, jobs.Request{Cluster: tag.Cluster, Location: tag.Location, Load: true, Priority: tag.Priority, NodesOnly: !tag.Preload})
			}
			tag.State = store.Settled
			settled = append(settled, tag)
		}
	}
	if err := tx.PutTags(ctx, settled...); err != nil {
		return err
	}
	if err := tx.HoldTags(ctx, partitionsOf(writes), time.Time{}); err != nil {
		return err
	}
	return jobs.Enqueue(ctx, tx, requests)
}

func (p *Publisher) forget(ctx context.Context, tx *store.Tx, tag store.Tag, gone bool) error {
	if gone {
		if err := tx.NoteVanished(ctx, tag); err != nil {
			return err
		}
	}
	if tag.State != store.ToRemove {
		if err := tx.Explain(ctx, tag, store.Decision{Time: p.Now(), Verb: store.Untagged, Reason: "no longer in the catalog"}); err != nil {
			return err
		}
	}
	return tx.DeleteTag(ctx, tag)
}

func lockAndRead(ctx context.Context, tx *store.Tx, partitions []lake.Partition) (map[lake.Partition][]store.Tag, error) {
	if err := tx.LockTags(ctx); err != nil {
		return nil, err
	}
	tags, err := tx.PartitionTags(ctx, partitions)
	byPartition := map[lake.Partition][]store.Tag{}
	for _, tag := range tags {
		byPartition[tag.Partition] = append(byPartition[tag.Partition], tag)
	}
	return byPartition, err
}

func partitionsOf(writes []*write) []lake.Partition {
	partitions := make([]lake.Partition, len(writes))
	for i, w := range writes {
		partitions[i] = w.partition
	}
	return partitions
}
