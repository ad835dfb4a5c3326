// Package placement ranks a ring's members for a key, by weighted rendezvous hashing.
// Every release must compute the same ranks, or an upgrade would empty the ring.
package placement

import (
	"math"

	"github.com/zeebo/xxh3"
)

// Member is placed by its ID alone, so its share follows it to any address.
type Member struct {
	ID     string
	Weight int64
}

// Table places keys on a fixed set of members.
type Table struct{ classes []class }

// class is the members of one weight. Among them the draws alone give the order, which saves a
// logarithm for each.
type class struct {
	weight  float64
	seeds   []uint64
	members []int
}

// New needs distinct IDs and positive weights.
func New(members []Member) *Table {
	t, byWeight := &Table{}, map[int64]int{}
	for i, member := range members {
		at, found := byWeight[member.Weight]
		if !found {
			at, byWeight[member.Weight] = len(t.classes), len(t.classes)
			t.classes = append(t.classes, class{weight: float64(member.Weight)})
		}
		c := &t.classes[at]
		c.seeds, c.members = append(c.seeds, xxh3.HashString(member.ID)), append(c.members, i)
	}
	return t
}

// Owners returns the places, in the list given to New, of the two members that rank highest for
// a chunk of a file. Where there are too few members, a place is -1.
func (t *Table) Owners(path string, chunk int64) (primary, secondary int) {
	key := xxh3.HashStringSeed(path, uint64(chunk))
	best := podium[float64]{first: -1, second: -1}
	for _, c := range t.classes {
		draws := podium[uint64]{first: -1, second: -1}
		for i, seed := range c.seeds {
			if draw := mix(key ^ seed); draw >= draws.lower {
				draws.enter(i, draw)
			}
		}
		best.enter(c.members[draws.first], c.score(draws.higher))
		if draws.second >= 0 {
			best.enter(c.members[draws.second], c.score(draws.lower))
		}
	}
	return best.first, best.second
}

// score makes the chance of winning proportional to the weight.
func (c class) score(draw uint64) float64 {
	uniform := (float64(draw>>12) + 0.5) / (1 << 52)
	return -c.weight / math.Log(uniform)
}

// mix makes each bit of the result depend on every bit of x.
func mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// podium keeps the two highest scores, none of which is negative.
type podium[Score uint64 | float64] struct {
	first, second int
	higher, lower Score
}

func (p *podium[Score]) enter(who int, score Score) {
	switch {
	case p.first < 0 || score > p.higher:
		p.second, p.lower, p.first, p.higher = p.first, p.higher, who, score
	case p.second < 0 || score > p.lower:
		p.second, p.lower = who, score
	}
}
