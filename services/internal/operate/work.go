package operate

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/nodeapi"
	"github.com/thermocline/thermocline/internal/store"
)

// WorkRequest names a location for every node of a cluster, or of all.
type WorkRequest struct {
	Cluster  string `json:"cluster,omitempty"`
	Location string `json:"location,omitempty"`
}

// LoadRequest may narrow a load.
type LoadRequest struct {
	WorkRequest
	// Where has a load take only the files that may match, as in a skipping.FilesQuery. Location is then its Target.
	Where         string `json:"where,omitempty"`
	TimeZone      string `json:"time_zone,omitempty"`
	ReadOptimized bool   `json:"read_optimized,omitempty"`
}

var errNoLocation = Errorf(Invalid, "name a location, such as s3://lake/sales.db/orders")

// Load implements Operator. It reads the admitted files at or under a location into each ring that has its origin.
func (l *Local) Load(ctx context.Context, request LoadRequest, report func(nodeapi.Progress)) error {
	if request.Location == "" {
		return errNoLocation
	}
	if request.Where != "" {
		return l.loadMatching(ctx, request, report)
	}
	if request.ReadOptimized {
		return Errorf(Invalid, "a read-optimized load needs a condition, if only TRUE")
	}
	return everywhere(ctx, l, request.WorkRequest, nodeapi.Client.LoadAll, report, failedProgress)
}

// Evict implements Operator. It drops what lies at or under a location from each ring that has its origin.
func (l *Local) Evict(ctx context.Context, request WorkRequest, report func(nodeapi.Progress)) error {
	if request.Location == "" {
		return errNoLocation
	}
	return everywhere(ctx, l, request, nodeapi.Client.EvictAll, report, failedProgress)
}

// Verify implements Operator. It compares the cached bytes at or under a location with the origin, or all if that is empty.
func (l *Local) Verify(ctx context.Context, request WorkRequest, report func(nodeapi.Verification)) error {
	return everywhere(ctx, l, request, nodeapi.Client.VerifyAll, report, func(member nodeapi.Member, err error) nodeapi.Verification {
		return nodeapi.Verification{Member: member, Done: true, Fault: err.Error()}
	})
}

func failedProgress(member nodeapi.Member, err error) nodeapi.Progress {
	return nodeapi.Progress{Member: member, Done: true, Fault: err.Error()}
}

// everywhere calls report in turn. Of several rings, one that fails is reported, and does not stop the others.
func everywhere[Report any](ctx context.Context, l *Local, request WorkRequest, work func(nodeapi.Client, context.Context, lake.Location, func(Report)) error,
	report func(Report), failure func(nodeapi.Member, error) Report,
) error {
	location, err := lake.ParseLocation(request.Location)
	if err != nil && request.Location != "" {
		return mark(Invalid, err)
	}
	rings, err := l.rings(ctx, request.Cluster)
	if err != nil {
		return err
	}
	rings = slices.DeleteFunc(rings, func(members ring) bool { return !serves(members[0], location) })
	if len(rings) == 0 {
		return Errorf(NotFound, "%s is in none of the origins of the nodes that have reported", cmp.Or(location, "the lake"))
	}
	var (
		working errgroup.Group
		mu      sync.Mutex
	)
	inTurn := func(next Report) {
		mu.Lock()
		defer mu.Unlock()
		report(next)
	}
	working.SetLimit(parallelRings)
	for _, members := range rings {
		working.Go(func() error {
			client, _, err := l.reach(ctx, members)
			if err == nil {
				err = work(client, ctx, location, inTurn)
			}
			if err == nil || len(rings) == 1 {
				return err
			}
			for _, member := range members {
				inTurn(failure(nodeapi.Member{Node: member.Name, Address: reported(member, "").Address}, fmt.Errorf("its ring failed: %w", err)))
			}
			return nil
		})
	}
	return working.Wait()
}

// serves leaves it to a node whose origins are not known.
func serves(cache store.Cache, location lake.Location) bool {
	return cache.Kind == store.NodeCache && (location == "" || len(cache.Mounts) == 0 || slices.ContainsFunc(cache.Mounts, func(mount lake.Mount) bool {
		_, under := mount.Origin.Rel(location)
		_, over := location.Rel(mount.Origin)
		return under || over
	}))
}
