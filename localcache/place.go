package localcache

import (
	"slices"
	"time"
)

// place gives a new page its cells and its place in an index, evicting if no disk has room.
// It reports false if no disk can take the page. It needs Cache.mu for writing.
func (c *Cache) place(p *page, cells int, r request) bool {
	var willing, roomy []*store
	for _, d := range c.disks {
		if s := d.store; s != nil && s.takesPages(r.purpose == forLoad) && cells <= s.volume.Layout.Cells {
			willing = append(willing, s)
			if s.cells.Free() >= cells {
				roomy = append(roomy, s)
			}
		}
	}
	for len(roomy) > 0 {
		i := c.chooseDisk(roomy, func(s *store) int { return s.cells.Free() })
		if roomy[i].fit(p, cells) {
			return true
		}
		roomy = slices.Delete(roomy, i, i+1)
	}
	if len(willing) == 0 {
		return false
	}
	// A page returns to the disk that evicted it, whose policy learns from that.
	i := slices.IndexFunc(willing, func(s *store) bool { return s.policy.Remembers(p.PolicyKey()) })
	if i < 0 {
		i = c.chooseDisk(willing, func(s *store) int { return s.volume.Layout.Cells })
	}
	for s := willing[i]; !s.fit(p, cells); {
		victim := s.policy.Victim(r.batch)
		if victim == nil {
			return false
		}
		c.drop(victim)
		c.counts.evictions.Add(1)
	}
	return true
}

// chooseDisk is a weighted round robin: each store earns its share, and the richest pays.
func (c *Cache) chooseDisk(stores []*store, weight func(*store) int) int {
	if c.options.VolumePolicy == RoundRobin {
		weight = func(*store) int { return 1 }
	}
	total, richest := 0, 0
	for _, s := range stores {
		total += weight(s)
	}
	for i, s := range stores {
		if s.credit += float64(weight(s)) / float64(total); s.credit > stores[richest].credit {
			richest = i
		}
	}
	stores[richest].credit--
	return richest
}

// takesPages reports whether a new page may go here. A patient caller waits for a slow disk.
func (s *store) takesPages(patient bool) bool {
	if s.volume.Err() != nil || s.full != nil && time.Since(s.fullAt) < fullRetryInterval {
		return false
	}
	return patient || !s.lagging()
}

func (s *store) fit(p *page, cells int) bool {
	extents := s.cells.Allocate(cells)
	if extents == nil {
		return false
	}
	p.scattered = nil
	p.setExtents(extents)
	if !s.index.add(p) {
		s.cells.Release(extents)
		return false
	}
	return true
}
