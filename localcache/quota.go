package localcache

import (
	"errors"
	"slices"
	"strings"
)

const (
	// Pages that were read once are evicted first, while they have 1/freshShare of a quota.
	freshShare = 4
	// pagesPerLock bounds how long a quota that shrinks keeps readers waiting.
	pagesPerLock = 1024
)

var errOverQuota = errors.New("the page is larger than its folder's quota")

// Quota bounds the bytes that are held under some folders, together.
type Quota struct {
	Folders []string
	Bytes   int64
}

// SetQuotas replaces all quotas, and evicts what exceeds them. A file counts for the deepest folder
// over it. Once a quota is full, its new pages displace its own. Quotas are not stored.
func (c *Cache) SetQuotas(quotas []Quota) {
	c.mu.Lock()
	if !slices.EqualFunc(c.quotas.all, quotas, func(q *quota, given Quota) bool { return slices.Equal(q.folders, given.Folders) }) {
		c.quotas = newQuotas(quotas)
		for path, q := range c.quotas.byFolder {
			c.enrol(q, c.catalog.folders[path])
		}
	}
	all := c.quotas.all
	for i, q := range all {
		q.limit = max(quotas[i].Bytes, 0)
	}
	c.mu.Unlock()
	for _, q := range all {
		for c.trim(q) {
		}
	}
}

// trim reports whether there is more to evict.
func (c *Cache) trim(q *quota) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed || !slices.Contains(c.quotas.all, q) {
		return false
	}
	for i := 0; i < pagesPerLock && q.used > q.limit; i++ {
		c.evictFrom(q)
	}
	return q.used > q.limit
}

// quotas and all below need Cache.mu for writing.
type quotas struct {
	all      []*quota
	byFolder map[string]*quota
}

func newQuotas(given []Quota) quotas {
	s := quotas{byFolder: map[string]*quota{}}
	for _, each := range given {
		q := &quota{folders: slices.Clone(each.Folders)}
		s.all = append(s.all, q)
		for _, path := range q.folders {
			if path != "" && !strings.HasSuffix(path, "/") {
				path += "/"
			}
			s.byFolder[path] = q
		}
	}
	return s
}

func (s quotas) of(e *entry) *quota {
	for f := e.folder; f != nil && len(s.all) > 0; f = f.parent {
		if q := s.byFolder[f.path]; q != nil {
			return q
		}
	}
	return nil
}

// quota orders its pages in queues of its own, so that other pages pay no memory for it. A page that
// is dropped stays in its queue until its turn, or until half of those queued are such.
type quota struct {
	folders       []string
	limit, used   int64
	pages         int
	fresh, reused []queued
}

type queued struct {
	page *page
	// residency is the page's when it was queued. A later hit from disk changes that.
	residency uint32
}

func enqueue(queue *[]queued, p *page) { *queue = append(*queue, queued{p, p.residency.Load()}) }

// enrol enters the pages that are already held under a folder, which may be nil.
func (c *Cache) enrol(q *quota, f *folder) {
	if f == nil || c.quotas.byFolder[f.path] != q {
		return
	}
	f.walk(func(below *folder) bool { return below == f || c.quotas.byFolder[below.path] == nil }, func(e *entry) {
		if e.firstPage != nil {
			q.account(e.firstPage, int64(c.span(e, 0).Length))
		}
		for number, p := range e.laterPages {
			q.account(p, int64(c.span(e, number).Length))
		}
	})
}

// account is told of a page that comes, or with negative bytes of one that goes. q may be nil.
func (q *quota) account(p *page, bytes int64) {
	if q == nil {
		return
	}
	if len(q.fresh)+len(q.reused) > 2*q.pages {
		dropped := func(each queued) bool { return each.page.block == nil }
		q.fresh, q.reused = slices.DeleteFunc(q.fresh, dropped), slices.DeleteFunc(q.reused, dropped)
	}
	if q.used += bytes; bytes < 0 {
		q.pages--
		return
	}
	q.pages++
	enqueue(&q.fresh, p)
}

// makeRoom evicts until a page fits in its quota, and reports whether it can.
func (c *Cache) makeRoom(p *page) bool {
	q, bytes := c.quotas.of(p.entry), int64(c.span(p.entry, p.number).Length)
	if q == nil {
		return true
	}
	for bytes <= q.limit && q.used+bytes > q.limit {
		c.evictFrom(q)
	}
	return bytes <= q.limit
}

// evictFrom needs a quota that holds a page.
func (c *Cache) evictFrom(q *quota) {
	for {
		queue := &q.reused
		if len(q.fresh)*freshShare >= len(q.fresh)+len(q.reused) {
			queue = &q.fresh
		}
		next := (*queue)[0]
		(*queue)[0], *queue = queued{}, (*queue)[1:]
		switch p := next.page; {
		case p.block == nil:
		case queue == &q.fresh && p.Reused(), queue == &q.reused && p.residency.Load() != next.residency:
			enqueue(&q.reused, p)
		default:
			c.drop(p)
			c.counts.evictions.Add(1)
			return
		}
	}
}
