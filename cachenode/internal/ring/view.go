package ring

import (
	"fmt"
	"maps"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/thermocline/thermocline/cachenode/internal/placement"
)

// identity is what a node says of itself.
type identity struct {
	ID string `json:"id"`
	// Boot is new at every start, and Started is when that was, in Unix nanoseconds.
	Boot     string `json:"boot"`
	Started  int64  `json:"started"`
	Capacity int64  `json:"capacity"`
}

// Member is a node that has a share. It keeps it while it is down.
type Member struct {
	placement.Member
	// Peer is nil for this node.
	Peer *Peer
}

// View is the members at one time. It never changes.
type View struct {
	// Members are sorted by ID.
	Members []Member
	// Turn rises whenever placement changes.
	Turn uint64

	// digest is equal on nodes that place alike.
	digest uint64
	table  *placement.Table
	byID   map[string]*Peer
}

// newView needs the ring's lock.
func newView(self identity, peers map[string]*Peer) *View {
	v := &View{byID: map[string]*Peer{self.ID: nil}}
	for _, address := range slices.Sorted(maps.Keys(peers)) {
		peer := peers[address]
		if rival, taken := v.byID[peer.member.ID]; peer.member.ID != "" && (!taken || rival != nil && peer.outranks(rival)) {
			v.byID[peer.member.ID] = peer
		}
	}
	var placed []placement.Member
	digest := xxh3.New()
	for _, id := range slices.Sorted(maps.Keys(v.byID)) {
		member := Member{Member: placement.Member{ID: id, Weight: self.Capacity}, Peer: v.byID[id]}
		if member.Peer != nil {
			member.Weight = member.Peer.member.Capacity
		}
		fmt.Fprintf(digest, "%q %d\n", id, member.Weight)
		v.Members, placed = append(v.Members, member), append(placed, member.Member)
	}
	v.digest, v.table = digest.Sum64(), placement.New(placed)
	return v
}

// outranks chooses between two addresses of one node, such as its old and its new.
func (p *Peer) outranks(rival *Peer) bool {
	if p.Up() != rival.Up() {
		return p.Up()
	}
	return p.member.Started > rival.member.Started
}

// Owners returns the primary and the secondary owner of a chunk, or on a ring of one only the first.
func (v *View) Owners(path string, chunk int64) []Member {
	primary, secondary := v.table.Owners(path, chunk)
	if secondary < 0 {
		return v.Members
	}
	return []Member{v.Members[primary], v.Members[secondary]}
}

// Home returns the node that keeps the versions of a folder's files, which is nil for this one.
func (v *View) Home(folder string) *Peer {
	primary, _ := v.table.Owners(folder, 0)
	return v.Members[primary].Peer
}

// Peer finds a member. This node is one, with a nil peer.
func (v *View) Peer(id string) (peer *Peer, isMember bool) {
	peer, isMember = v.byID[id]
	return peer, isMember
}

// Peers returns every member but this node.
func (v *View) Peers() (peers []*Peer) {
	for _, member := range v.Members {
		if member.Peer != nil {
			peers = append(peers, member.Peer)
		}
	}
	return peers
}

// Unknown returns the addresses at which no node has ever answered, in order.
func (r *Ring) Unknown() (peers []*Peer) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, address := range slices.Sorted(maps.Keys(r.peers)) {
		if peer := r.peers[address]; peer.member.ID == "" && !peer.isSelf {
			peers = append(peers, peer)
		}
	}
	return peers
}

// Address returns the address at which this node has reached itself, if it has.
func (r *Ring) Address() (address string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, peer := range r.peers {
		if peer.isSelf {
			address = max(address, peer.Address)
		}
	}
	return address
}
