package localcache

import (
	"math/rand/v2"
	"strings"
	"sync/atomic"

	"github.com/thermocline/thermocline/localcache/internal/evict"
	"github.com/thermocline/thermocline/localcache/internal/format"
)

// page is a page that is held. Its entry, number and extents never change, so a reader uses them
// without a lock. If the page is dropped and its cells reused meanwhile, the checksums say so.
type page struct {
	evict.Entry[page]
	entry   *entry
	number  int64
	expires int64
	block   *indexBlock // nil once the page is dropped
	pending *write      // set until the page is on disk

	// Nearly every page lies in one extent, which is kept here without a slice.
	extent    [1]format.Extent
	scattered *[]format.Extent

	residency   atomic.Uint32 // twice the tick at which it was last looked up, plus 1 if resident
	reuseOnDisk bool          // what its record says
}

type pageKey struct {
	entry  *entry
	number int64
}

func (p *page) setExtents(extents []format.Extent) {
	if len(extents) == 1 {
		p.extent[0] = extents[0]
		return
	}
	owned := append([]format.Extent(nil), extents...)
	p.scattered = &owned
}

func (p *page) extents() []format.Extent {
	if p.scattered != nil {
		return *p.scattered
	}
	return p.extent[:]
}

// PolicyKey leaves out the entry's id, which changes when a file leaves and returns.
func (p *page) PolicyKey() uint64 { return format.Bind(p.entry.identity, p.number) }

func (p *page) record() format.PageRecord {
	return format.PageRecord{Number: p.number, Expires: p.expires, Reused: p.reuseOnDisk, Extents: p.extents()}
}

// servable needs Cache.mu. A nil page is not servable.
func (p *page) servable() bool {
	return p != nil && !expired(p.expires) && p.block.store.volume.Err() == nil
}

// span is the stretch of its file that a page covers.
func (c *Cache) span(e *entry, number int64) format.Span {
	offset := number * c.options.PageSize
	return e.span(offset, min(c.options.PageSize, e.Size-offset))
}

func (e *entry) span(offset, length int64) format.Span {
	return format.Span{Seed: e.identity ^ e.ID, Offset: offset, Length: int(length)}
}

// sighting is the entry that a call found when it began, if any, and the invalidations until then.
type sighting struct {
	entry         *entry
	invalidations int64
}

// The functions below keep the catalog and the stores in step. All need Cache.mu for writing.

// pin returns the entry that a call adds its pages to, and displaces any other version.
// If the file may have been invalidated since the call began, its source may hold the old bytes,
// so it gets a revoked entry and stores nothing.
func (c *Cache) pin(file File, seen sighting) *entry {
	e := seen.entry
	if e != nil && e.folder == nil && seen.invalidations != c.invalidations {
		e.revoked = true // it was evicted, so no invalidation could have found it
	}
	if e == nil || !e.revoked {
		e = c.catalog.find(file)
	}
	if e == nil {
		if other := c.catalog.files[file.Path]; other != nil {
			c.revoke(other)
		}
		// The caller's strings may be slices of something large.
		e = newEntry(format.FileRecord{
			ID: rand.Uint64(), Size: file.Size, Path: strings.Clone(file.Path), Version: strings.Clone(file.Version),
		})
		c.catalog.add(e)
	}
	e.pins++
	return e
}

func (c *Cache) unpin(e *entry) {
	e.pins--
	c.catalog.removeIfIdle(e)
}

// revoke drops a file with all that it holds, and voids its fills in flight.
func (c *Cache) revoke(e *entry) {
	e.revoked = true
	c.dropFooter(e)
	if e.firstPage != nil {
		c.drop(e.firstPage)
	}
	for _, p := range e.laterPages {
		c.drop(p)
	}
	if e.folder != nil {
		c.catalog.remove(e)
	}
}

// adopt enters a page that has its cells and its place in the index.
// A proven page starts among those that a scan does not evict.
func (c *Cache) adopt(p *page, proven bool) {
	s, length := p.block.store, c.span(p.entry, p.number).Length
	s.policy.Add(p, format.Cells(length), proven)
	p.entry.setPage(p.number, p)
	c.account(p, 1)
}

// drop forgets a page and frees its cells. Its record is erased at the next flush.
func (c *Cache) drop(p *page) {
	s := p.block.store
	c.account(p, -1)
	s.policy.Remove(p)
	s.release(p.extents())
	s.index.remove(p)
	if w := p.pending; w != nil && w.started {
		s.orphans = append(s.orphans, w)
	}
	p.entry.setPage(p.number, nil)
	c.catalog.removeIfIdle(p.entry)
}

func (c *Cache) account(p *page, sign int64) {
	s, bytes := p.block.store, sign*int64(c.span(p.entry, p.number).Length)
	p.entry.grow(bytes)
	c.quotas.of(p.entry).account(p, bytes)
	s.bytes += bytes
	s.pages += sign
	c.pages += sign
}
