package cachenode

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/thermocline/thermocline/cachenode/internal/bucket"
	"github.com/thermocline/thermocline/cachenode/internal/placement"
	"github.com/thermocline/thermocline/cachenode/internal/ring"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/nodeapi"
	"github.com/thermocline/thermocline/internal/origin"
)

// This file is nodeapi.Ring: what an operator or a scheduler asks of the whole ring.

const (
	statusCall = "status"
	loadCall   = "load"
	filesCall  = "load-files"
	evictCall  = "evict"

	progressInterval = 250 * time.Millisecond
	// maxFileBytes is S3's own limit, and bounds the list of a file's owners.
	maxFileBytes = 5 << 40
)

// job is one node's part of a load or an eviction. It reports what it has done so far.
type job[Target any] func(ctx context.Context, target Target, report func(nodeapi.Loaded)) error

func (n *node) serveOperators() {
	ring.Handle(n.ring, statusCall, func(context.Context, struct{}) (nodeapi.Status, error) { return n.status(), nil })
	serveJob(n.ring, loadCall, n.loadJob)
	serveJob(n.ring, filesCall, n.filesJob)
	serveJob(n.ring, evictCall, n.evictJob)
}

func serveJob[Target any](r *ring.Ring, call string, do job[Target]) {
	ring.HandleStream(r, call, func(ctx context.Context, target Target, reply *ring.Reply) error {
		runJob(ctx, do, target, func(progress nodeapi.Progress) {
			_ = json.NewEncoder(reply).Encode(progress) // a caller that hangs up ends ctx
			reply.Flush()
		})
		return nil
	})
}

// members includes the addresses that have never answered, since a node there may hold pages.
func (n *node) members(ctx context.Context) []ring.Member {
	if n.ring == nil {
		return []ring.Member{{Member: placement.Member{ID: n.self.Node}}}
	}
	n.ring.Settle(ctx)
	members := slices.Clone(n.ring.View().Members)
	for _, peer := range n.ring.Unknown() {
		members = append(members, ring.Member{Peer: peer})
	}
	return members
}

func (n *node) nameOf(member ring.Member) nodeapi.Member {
	switch {
	case member.Peer != nil:
		return nodeapi.Member{Node: member.ID, Address: member.Peer.Address}
	case n.ring != nil:
		return nodeapi.Member{Node: member.ID, Address: cmp.Or(n.ring.Address(), n.self.Address)}
	}
	return n.self
}

func (n *node) status() nodeapi.Status {
	stats := n.pages.Stats()
	status := nodeapi.Status{State: nodeapi.Up, CapacityBytes: stats.CapacityBytes, UsedBytes: stats.UsedBytes}
	if n.ring != nil && !n.ring.Trusted() {
		status.State = nodeapi.Unsettled
	}
	var faults []string
	for _, disk := range n.pages.Disks() {
		described := nodeapi.Disk{Path: disk.Path, State: string(disk.State), CapacityBytes: disk.CapacityBytes, UsedBytes: disk.UsedBytes}
		if disk.Err != nil {
			described.Fault = disk.Err.Error()
			faults = append(faults, fmt.Sprintf("the disk %s is %s: %v", disk.Path, disk.State, disk.Err))
		}
		status.Disks = append(status.Disks, described)
	}
	status.Fault = strings.Join(faults, "; ")
	return status
}

// Status implements nodeapi.Ring.
func (n *node) Status(ctx context.Context) ([]nodeapi.Status, error) {
	members := n.members(ctx)
	statuses := make([]nodeapi.Status, len(members))
	var calls sync.WaitGroup
	for i, member := range members {
		calls.Go(func() {
			var err error
			if member.Peer == nil {
				statuses[i] = n.status()
			} else if statuses[i], err = ring.Call[nodeapi.Status](ctx, member.Peer, statusCall, struct{}{}); err != nil {
				statuses[i] = nodeapi.Status{State: nodeapi.Down, CapacityBytes: member.Weight, Fault: cmp.Or(member.Peer.Fault(), err).Error()}
			}
			statuses[i].Member = n.nameOf(member)
		})
	}
	calls.Wait()
	return statuses, nil
}

// Owners implements nodeapi.Ring.
func (n *node) Owners(ctx context.Context, file lake.Location, size int64) ([]nodeapi.Chunk, error) {
	size, err := n.sizeOf(ctx, file, size)
	if err != nil {
		return nil, err
	}
	place := func(string, int64) []ring.Member { return n.members(ctx) }
	if n.ring != nil {
		n.ring.Join(ctx)
		place = n.ring.View().Owners
	}
	var chunks []nodeapi.Chunk
	for offset := int64(0); offset < max(size, 1); offset += bucket.ChunkSize {
		chunk := nodeapi.Chunk{Offset: offset, Length: min(bucket.ChunkSize, size-offset)}
		for _, member := range place(string(file), offset/bucket.ChunkSize) {
			chunk.Owners = append(chunk.Owners, n.nameOf(member))
		}
		chunks = append(chunks, chunk)
	}
	return chunks, nil
}

func (n *node) sizeOf(ctx context.Context, file lake.Location, stated int64) (int64, error) {
	for _, b := range n.buckets {
		switch key, holds := b.Root().Rel(file); {
		case !holds:
		case stated > maxFileBytes:
			return 0, nodeapi.Invalid(errors.New("a file has at most 5 TiB"))
		case stated >= 0:
			return stated, nil
		default:
			object, err := b.Stat(ctx, key)
			if errors.Is(err, origin.ErrNotFound) || errors.Is(err, origin.ErrInvalidKey) {
				err = nodeapi.Invalid(err)
			}
			return object.Size, err
		}
	}
	return 0, n.notServed(file)
}

func (n *node) notServed(location lake.Location) error {
	var roots []string
	for _, name := range slices.Sorted(maps.Keys(n.buckets)) {
		roots = append(roots, string(n.buckets[name].Root()))
	}
	return nodeapi.Invalid(fmt.Errorf("%s is in none of the origins: %s", location, strings.Join(roots, ", ")))
}

// LoadAll implements nodeapi.Ring.
func (n *node) LoadAll(ctx context.Context, location lake.Location, report func(nodeapi.Progress)) error {
	_ = n.report(ctx) // if that matters, each node's load says so
	for _, b := range n.bucketsToLoad(location) {
		if b.KeepsSnapshots(ctx, location, n.hotSet()) {
			return nodeapi.Invalid(fmt.Errorf("%s is in an Iceberg or Delta table, or a Hudi table that is not supported, which is cached as it is read: a load would fetch its dead files too", location))
		}
	}
	return n.everywhere(ctx, loadCall, n.loadJob, location, report)
}

// EvictAll implements nodeapi.Ring.
func (n *node) EvictAll(ctx context.Context, location lake.Location, report func(nodeapi.Progress)) error {
	return n.everywhere(ctx, evictCall, n.evictJob, location, report)
}

func (n *node) everywhere(ctx context.Context, call string, do job[lake.Location], location lake.Location, report func(nodeapi.Progress)) error {
	if !slices.ContainsFunc(slices.Collect(maps.Values(n.buckets)), func(b *bucket.Bucket) bool { return b.Overlaps(location) }) {
		return n.notServed(location)
	}
	onEveryNode(ctx, n, call, do, location, report)
	return nil
}

func onEveryNode[Target any](ctx context.Context, n *node, call string, do job[Target], target Target, report func(nodeapi.Progress)) {
	members := n.members(ctx)
	names := make([]nodeapi.Member, len(members))
	for i, member := range members {
		names[i] = n.nameOf(member)
		report(nodeapi.Progress{Member: names[i]})
	}
	var jobs sync.WaitGroup
	for i, member := range members {
		named := func(progress nodeapi.Progress) {
			progress.Member = names[i]
			report(progress)
		}
		jobs.Go(func() {
			if member.Peer == nil {
				runJob(ctx, do, target, named)
			} else if err := followJob(ctx, member.Peer, call, target, named); err != nil {
				named(nodeapi.Progress{Done: true, Fault: cmp.Or(member.Peer.Fault(), err).Error()})
			}
		})
	}
	jobs.Wait()
}

func runJob[Target any](ctx context.Context, do job[Target], target Target, report func(nodeapi.Progress)) {
	var progress nodeapi.Progress
	err := do(ctx, target, func(done nodeapi.Loaded) {
		progress.Loaded = done
		report(progress)
	})
	if progress.Done = true; err != nil {
		progress.Fault = err.Error()
	}
	report(progress)
}

func followJob(ctx context.Context, peer *ring.Peer, call string, target any, report func(nodeapi.Progress)) error {
	body, err := peer.Open(ctx, call, target)
	if err != nil {
		return err
	}
	defer func() { _ = body.Close() }()
	for lines, progress := json.NewDecoder(body), (nodeapi.Progress{}); !progress.Done; report(progress) {
		if err := lines.Decode(&progress); err != nil {
			return fmt.Errorf("it stopped before it was done: %w", err)
		}
	}
	return nil
}

func (n *node) loadJob(ctx context.Context, location lake.Location, report func(nodeapi.Loaded)) error {
	return tallied(report, func(tally *bucket.Tally) error { return n.load(ctx, location, tally) })
}

func tallied(report func(nodeapi.Loaded), load func(*bucket.Tally) error) error {
	var tally bucket.Tally
	ended := make(chan error)
	go func() { ended <- load(&tally) }()
	for ticks := time.Tick(progressInterval); ; {
		select {
		case <-ticks:
			report(tally.Loaded())
		case err := <-ended:
			report(tally.Loaded())
			return err
		}
	}
}

func (n *node) evictJob(ctx context.Context, location lake.Location, report func(nodeapi.Loaded)) error {
	held := n.pages.Usage(string(location))
	err := n.Evict(ctx, location)
	if err == nil {
		report(nodeapi.Loaded{Bytes: held})
	}
	return err
}
