package cachenode

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/thermocline/thermocline/cachenode/internal/bucket"
	"github.com/thermocline/thermocline/cachenode/internal/ring"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/nodeapi"
	"github.com/thermocline/thermocline/internal/origin"
	"github.com/thermocline/thermocline/internal/retry"
	"github.com/thermocline/thermocline/localcache"
)

const (
	verifyCall = "verify"
	// While clients read from the node, a comparison rests this many times as long as it works.
	verifyRest   = 4
	longestRest  = 10 * time.Second
	namedFiles   = 10
	unreadInARow = 16
)

func (n *node) serveVerifications() {
	ring.HandleStream(n.ring, verifyCall, func(ctx context.Context, location lake.Location, reply *ring.Reply) error {
		n.verify(ctx, location, func(progress nodeapi.Verification) {
			_ = json.NewEncoder(reply).Encode(progress) // a caller that hangs up ends ctx
			reply.Flush()
		})
		return nil
	})
}

// VerifyAll implements nodeapi.Verifier.
func (n *node) VerifyAll(ctx context.Context, location lake.Location, report func(nodeapi.Verification)) error {
	isServed := location == ""
	for _, b := range n.buckets {
		isServed = isServed || b.Overlaps(location)
	}
	if !isServed {
		return n.notServed(location)
	}
	members := n.members(ctx)
	for _, member := range members {
		report(nodeapi.Verification{Member: n.nameOf(member)})
	}
	var nodes sync.WaitGroup
	defer nodes.Wait()
	for _, member := range members {
		name := n.nameOf(member)
		named := func(progress nodeapi.Verification) {
			progress.Member = name
			report(progress)
		}
		if member.Peer == nil {
			nodes.Go(func() { n.verify(ctx, location, named) })
		} else {
			nodes.Go(func() { followVerification(ctx, member.Peer, location, named) })
		}
	}
	return nil
}

// followVerification keeps what a peer had found before it was lost.
func followVerification(ctx context.Context, peer *ring.Peer, location lake.Location, report func(nodeapi.Verification)) {
	var last nodeapi.Verification
	body, err := peer.Open(ctx, verifyCall, location)
	if err == nil {
		defer func() { _ = body.Close() }()
		for lines := json.NewDecoder(body); err == nil && !last.Done; {
			var next nodeapi.Verification
			if err = lines.Decode(&next); err == nil {
				last = next
				report(last)
			}
		}
	}
	if err != nil {
		last.Done, last.Fault = true, "it did not finish: "+cmp.Or(peer.Fault(), err).Error()
		report(last)
	}
}

// verification is this node's part of one VerifyAll.
type verification struct {
	*node
	progress nodeapi.Verification
	report   func(nodeapi.Verification)

	reported, resumed time.Time
	// reads is the cache's count of them when the work last resumed.
	reads int64
}

func (n *node) verify(ctx context.Context, location lake.Location, report func(nodeapi.Verification)) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(n.lifetime, cancel)()
	v := &verification{node: n, report: report, resumed: time.Now(), reads: n.pageReads()}
	if err := v.run(ctx, location); err != nil {
		v.progress.Fault = err.Error()
	}
	v.progress.Done = true
	report(v.progress)
}

func (v *verification) run(ctx context.Context, location lake.Location) (firstFault error) {
	// Several operators' comparisons must not add up to a load on the origin.
	select {
	case v.verifying <- struct{}{}:
		defer func() { <-v.verifying }()
	case <-ctx.Done():
		return ctx.Err()
	}
	v.progress.Held, v.resumed = v.pages.Usage(string(location)), time.Now()
	comparer := bucket.Comparer{Between: func(compared int64) error { return v.rest(ctx, compared) }}
	unread := 0
	for _, file := range v.pages.Files(string(location)) {
		buckets := v.bucketsToLoad(lake.Location(file.Path))
		if !buckets[0].Holds(lake.Location(file.Path)) {
			continue // it is of an origin that the node no longer serves
		}
		found, err := comparer.Compare(ctx, buckets[0], file)
		switch v.note(file, found); {
		case ctx.Err() != nil:
			return ctx.Err()
		case err == nil:
			v.progress.Files, unread = v.progress.Files+1, 0
		case errors.Is(err, origin.ErrChanged):
			v.progress.ChangedFiles, unread = v.progress.ChangedFiles+1, 0
		default:
			v.progress.UnreadFiles, firstFault = v.progress.UnreadFiles+1, cmp.Or(firstFault, fmt.Errorf("compare %s: %w", file.Path, err))
			if unread++; unread == unreadInARow {
				return fmt.Errorf("it gave up after %d files in a row could not be read: %w", unread, err)
			}
		}
	}
	return firstFault
}

func (v *verification) note(file localcache.File, found bucket.Finding) {
	if v.progress.DamagedPages += found.DamagedPages; found.DifferingPages == 0 {
		return
	}
	v.progress.DifferingPages += found.DifferingPages
	if len(v.progress.Differing) < namedFiles {
		v.progress.Differing = append(slices.Clip(v.progress.Differing), lake.Location(file.Path))
	}
	v.metrics.differing.Add(float64(found.DifferingPages))
	v.log.Error("cached pages differ from the origin's under the same version, so their file is dropped",
		"file", file.Path, "version", file.Version, "pages", found.DifferingPages)
}

// rest reports the progress, and makes way if clients have read since the last request to the origin.
func (v *verification) rest(ctx context.Context, compared int64) error {
	if v.progress.Bytes += compared; time.Since(v.reported) > progressInterval {
		v.reported = time.Now()
		v.report(v.progress)
	}
	if reads := v.pageReads(); reads != v.reads {
		v.reads = reads
		retry.Sleep(ctx, min(verifyRest*time.Since(v.resumed), longestRest))
	}
	v.resumed = time.Now()
	return ctx.Err()
}

// pageReads grows while clients or peers read through the cache.
func (n *node) pageReads() int64 {
	stats := n.pages.Stats()
	return stats.Hits + stats.Misses
}
