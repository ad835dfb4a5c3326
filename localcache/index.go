package localcache

import (
	"slices"
	"strings"

	"github.com/thermocline/thermocline/localcache/internal/format"
	"github.com/thermocline/thermocline/localcache/internal/volume"
)

const (
	// blocksPerLock bounds how long work on a whole index keeps readers waiting.
	blocksPerLock = 32
	// blocksPerSync bounds the memory of a flush.
	blocksPerSync = 2048
)

// index assigns a store's pages to the blocks of its index file. It needs Cache.mu.
//
// Blocks are rewritten in place, not logged. A dropped page's record is erased rather than
// cancelled by a later one, so damage can lose pages but never bring one back, and there is
// nothing to compact.
type index struct {
	store   *store
	limit   int
	blocks  []*indexBlock
	roomy   []*indexBlock // worth trying for a new record, the likeliest last
	dirty   []*indexBlock
	soonest deadline
}

// deadline is a time before which no page expires, or 0 if none does.
type deadline int64

func (d *deadline) include(expiry int64) {
	if expiry != 0 && (*d == 0 || deadline(expiry) < *d) {
		*d = deadline(expiry)
	}
}

type indexBlock struct {
	store   *store
	number  int
	pages   []*page
	used    int
	soonest deadline

	isRoomy, isDirty bool
	erased           bool // the block on disk may name a page that is gone
}

func (x *index) grow() *indexBlock {
	b := &indexBlock{store: x.store, number: len(x.blocks)}
	x.blocks = append(x.blocks, b)
	x.offer(b)
	return b
}

func (x *index) offer(b *indexBlock) {
	if !b.isRoomy {
		b.isRoomy = true
		x.roomy = append(x.roomy, b)
	}
}

// add finds room for a page's record, or reports that the index is full.
func (x *index) add(p *page) bool {
	for len(x.roomy) > 0 {
		last := len(x.roomy) - 1
		if x.roomy[last].add(p) {
			return true
		}
		x.roomy[last].isRoomy = false
		x.roomy = x.roomy[:last]
	}
	return len(x.blocks) < x.limit && x.grow().add(p)
}

func (x *index) remove(p *page) {
	b := p.block
	at := slices.Index(b.pages, p)
	b.pages = slices.Delete(b.pages, at, at+1)
	b.used -= b.roomFor(p)
	p.block = nil
	x.offer(b)
	if p.pending == nil {
		x.touch(b, true)
	}
}

// touch schedules a block for the next flush. With erased, that flush is a durable one.
func (x *index) touch(b *indexBlock, erased bool) {
	b.erased = b.erased || erased
	if !b.isDirty {
		b.isDirty = true
		x.dirty = append(x.dirty, b)
	}
}

// add always succeeds on an empty block. A record that is too long for any block has one to
// itself and is never written, so its page lasts until the cache closes.
func (b *indexBlock) add(p *page) bool {
	room := b.roomFor(p)
	if len(b.pages) > 0 && b.used+room > format.IndexBlockRoom {
		return false
	}
	b.pages, b.used, p.block = append(b.pages, p), b.used+room, b
	b.noteExpiry(p.expires)
	return true
}

// roomFor is the room needed by a page that is not in the block.
func (b *indexBlock) roomFor(p *page) int {
	room := p.record().MaxEncodedSize()
	for i := len(b.pages) - 1; i >= 0 && p.entry.bytes > 0; i-- {
		if b.pages[i].entry == p.entry {
			return room
		}
	}
	return room + p.entry.EncodedSize()
}

func (b *indexBlock) noteExpiry(expiry int64) {
	b.soonest.include(expiry)
	b.store.index.soonest.include(expiry)
}

// encode leaves out pages whose data is not on disk yet.
func (b *indexBlock) encode(out *format.IndexBlock) volume.Block {
	// Neighbours share their file's record, which roomFor counts on.
	slices.SortStableFunc(b.pages, func(p, q *page) int { return strings.Compare(p.entry.Path, q.entry.Path) })
	for _, p := range b.pages {
		if p.pending == nil && b.used <= format.IndexBlockRoom {
			p.reuseOnDisk = p.Reused()
			out.Add(p.entry.FileRecord, p.record())
		}
	}
	return volume.Block{Number: b.number, Bytes: out.Encode(b.store.header.Salt, b.number)}
}

// visitBlocks calls visit with Cache.mu held, and lets others in between.
func (c *Cache) visitBlocks(blocks []*indexBlock, visit func(*indexBlock)) {
	for some := range slices.Chunk(blocks, blocksPerLock) {
		c.mu.Lock()
		for _, b := range some {
			visit(b)
		}
		c.mu.Unlock()
	}
}

func (c *Cache) blocksOf(s *store) []*indexBlock {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return s.index.blocks
}

// flush writes the blocks that have changed. When it returns nil, no page that was dropped
// before the call can be restored.
func (c *Cache) flush(s *store) error {
	s.flushing.Lock()
	defer s.flushing.Unlock()
	c.mu.Lock()
	dirty := s.index.dirty
	s.index.dirty = nil
	c.mu.Unlock()

	var out format.IndexBlock
	for len(dirty) > 0 {
		var images []volume.Block
		batch, durable := dirty[:min(len(dirty), blocksPerSync)], false
		c.visitBlocks(batch, func(b *indexBlock) {
			images, durable = append(images, b.encode(&out)), durable || b.erased
			b.isDirty, b.erased = false, false
		})
		if err := s.volume.WriteIndex(images, durable); err != nil {
			c.visitBlocks(batch, func(b *indexBlock) { s.index.touch(b, durable) })
			c.mu.Lock()
			s.index.dirty = append(s.index.dirty, dirty[len(batch):]...)
			c.mu.Unlock()
			return err
		}
		dirty = dirty[len(batch):]
	}
	return s.volume.Err()
}

// noteReuse has the next flush record which pages proved themselves, so that a scan after a
// restart does not flush them out.
func (c *Cache) noteReuse(s *store) {
	c.visitBlocks(c.blocksOf(s), func(b *indexBlock) {
		if slices.ContainsFunc(b.pages, func(p *page) bool { return p.Reused() != p.reuseOnDisk }) {
			s.index.touch(b, false)
		}
	})
}

// dropExpired frees the pages whose time is up. Reads refuse them already.
func (c *Cache) dropExpired(s *store) {
	var blocks []*indexBlock
	c.mu.Lock()
	if expired(int64(s.index.soonest)) {
		blocks, s.index.soonest = s.index.blocks, 0
	}
	c.mu.Unlock()
	c.visitBlocks(blocks, func(b *indexBlock) {
		if !expired(int64(b.soonest)) {
			s.index.soonest.include(int64(b.soonest))
			return
		}
		b.soonest = 0
		for _, p := range slices.Clone(b.pages) {
			if expired(p.expires) {
				c.drop(p)
			} else {
				b.noteExpiry(p.expires)
			}
		}
	})
}
