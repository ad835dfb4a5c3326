package operate

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/nodeapi"
	"github.com/thermocline/thermocline/internal/store"
)

const (
	// nodeTimeout is for one node's answer about its ring. ringTries of a ring's nodes are tried in turn.
	nodeTimeout   = 5 * time.Second
	ringTries     = 3
	parallelRings = 64
	// maxSilence is three of the invalidator's measurements of an Alluxio, and six of its notes of a node's report.
	maxSilence = 90 * time.Second
)

// NodesRequest asks for a page of the caches.
type NodesRequest struct {
	// Cluster also chooses the caches that serve every cluster.
	Cluster string `json:"cluster,omitempty"`
	Paging
	Freshness
}

// Node is a cache node, or a whole Alluxio.
type Node struct {
	// Node is empty for a peer's address that has never answered.
	Node string `json:"node"`
	// Kind is node or alluxio.
	Kind    string `json:"kind"`
	Cluster string `json:"cluster"`
	Ring    string `json:"ring"`
	// Address takes S3 requests, and URL is the admin address.
	Address string `json:"address"`
	URL     string `json:"url"`
	// State is nodeapi.Up, Unsettled or Down.
	State    string `json:"state"`
	Used     Bytes  `json:"used_bytes"`
	Capacity Bytes  `json:"capacity_bytes"`
	Fault    string `json:"fault"`
	// Seen is the time of its last report to the invalidator, to within 15 s.
	Seen  time.Time      `json:"seen,omitzero"`
	Disks []nodeapi.Disk `json:"disks,omitempty"`
}

// ring is the caches that one call reaches, the last seen first.
type ring []store.Cache

// rings returns the caches that have reported, or else the process's own node.
func (l *Local) rings(ctx context.Context, cluster string) (rings []ring, err error) {
	if err := (Scope{Cluster: cluster}).check(); err != nil {
		return nil, err
	}
	var caches []store.Cache
	if db, err := l.open(Scope{}); err != nil && l.backends.Self == "" {
		return nil, err
	} else if err == nil {
		if caches, err = db.Caches(ctx); err != nil {
			return nil, err
		}
	}
	if len(caches) == 0 && l.backends.Self != "" {
		return []ring{{{URL: l.backends.Self}}}, nil
	}
	places := map[string]int{}
	for _, cache := range caches {
		if cluster != "" && cache.Cluster != "" && cache.Cluster != cluster {
			continue
		}
		if _, isKnown := places[cache.Ring]; !isKnown || cache.Ring == "" {
			places[cache.Ring], rings = len(rings), append(rings, nil)
		}
		rings[places[cache.Ring]] = append(rings[places[cache.Ring]], cache)
	}
	for _, members := range rings {
		slices.SortStableFunc(members, func(a, b store.Cache) int { return b.Seen.Compare(a.Seen) })
	}
	return rings, nil
}

// reach returns a node that answers for the ring, and its answer.
func (l *Local) reach(ctx context.Context, members ring) (client nodeapi.Client, statuses []nodeapi.Status, err error) {
	for _, member := range members[:min(len(members), ringTries)] {
		asking, cancel := context.WithTimeout(ctx, nodeTimeout)
		client = l.backends.Nodes(member.URL)
		statuses, err = client.Status(asking)
		if cancel(); err == nil {
			break
		}
	}
	return client, statuses, err
}

// Nodes implements Operator. It asks one node of each ring for the present state of all.
func (l *Local) Nodes(ctx context.Context, request NodesRequest) (Page[Node], error) {
	return serve(ctx, &l.snapshots, query[Page[Node], Node]{
		Paging: request.Paging, Freshness: request.Freshness, same: request.Cluster,
		make: func() (Page[Node], error) {
			rings, err := l.rings(ctx, request.Cluster)
			if err != nil {
				return Page[Node]{}, err
			}
			var asking errgroup.Group
			asking.SetLimit(parallelRings)
			found := make([][]Node, len(rings))
			for i, members := range rings {
				asking.Go(func() (err error) {
					found[i], err = l.describe(ctx, members)
					return err
				})
			}
			err = cmp.Or(asking.Wait(), ctx.Err())
			nodes := slices.Concat(found...)
			slices.SortStableFunc(nodes, func(a, b Node) int { return cmp.Or(cmp.Compare(a.Cluster, b.Cluster), cmp.Compare(a.Node, b.Node)) })
			return whole(nodes), err
		},
	})
}

func (l *Local) describe(ctx context.Context, members ring) (nodes []Node, _ error) {
	first := members[0]
	if first.Kind == store.AlluxioCache {
		node := reported(first, "it has not answered the invalidator lately")
		node.Kind = "alluxio"
		node.goByReport(first)
		return []Node{node}, nil
	}
	_, statuses, err := l.reach(ctx, members)
	if err != nil && first.Name == "" {
		return nil, err
	}
	unlisted := map[string]store.Cache{}
	for _, member := range members {
		unlisted[member.Name] = member
	}
	delete(unlisted, "")
	for _, status := range statuses {
		node := reported(unlisted[status.Node], status.Fault)
		delete(unlisted, status.Node)
		node.Node, node.Cluster, node.Ring, node.Address = status.Node, first.Cluster, first.Ring, status.Address
		node.State, node.Disks, node.Capacity = status.State, status.Disks, cmp.Or(Bytes(status.CapacityBytes), node.Capacity)
		if status.State != nodeapi.Down {
			node.Used = Bytes(status.UsedBytes)
		}
		nodes = append(nodes, node)
	}
	for _, member := range unlisted {
		node := reported(member, cmp.Or(err, errors.New("its ring no longer lists it")).Error())
		if err != nil && l.GoByReports {
			node.goByReport(member)
		}
		// A node that has been away since its peers started is known to them by its address alone.
		if at := slices.IndexFunc(nodes, func(n Node) bool { return n.Node == "" && n.Address == node.Address }); at >= 0 {
			node.Fault = nodes[at].Fault
			nodes = slices.Delete(nodes, at, at+1)
		}
		nodes = append(nodes, node)
	}
	return nodes, nil
}

func (n *Node) goByReport(cache store.Cache) {
	if time.Since(cache.Seen) < maxSilence {
		n.State, n.Used, n.Fault = nodeapi.Up, Bytes(cache.UsedBytes), ""
	}
}

// reported is a cache of which nothing is known but its last report.
func reported(cache store.Cache, fault string) Node {
	node := Node{
		Node: cache.Name, Kind: "node", Cluster: cache.Cluster, Ring: cache.Ring, State: nodeapi.Down, Fault: fault,
		Used: lake.UnknownBytes, Capacity: cmp.Or(Bytes(cache.CapacityBytes), lake.UnknownBytes), Seen: cache.Seen,
	}
	if address, err := url.Parse(cache.Endpoint); err == nil {
		node.Address = address.Host
	}
	if address, err := url.Parse(cache.URL); err == nil {
		address.User = nil
		node.URL = address.String()
	}
	return node
}
