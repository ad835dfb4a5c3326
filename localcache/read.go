package localcache

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/thermocline/thermocline/localcache/internal/format"
)

// residencyTicks is how long a page is taken to stay in, or out of, the system's memory.
const residencyTicks = 2

// ReadAt reads from a file as an io.ReaderAt would: it returns len(p) bytes, or fewer and an
// error, which is io.EOF only at file.Size. Pages that are not held are read from source and
// stored. A fault of the cache or its disks is never an error, only a miss.
//
// source must hold that version of the file, and allow concurrent calls. It is called on other
// goroutines, for whole pages. A fetch can outlast ReadAt, when ctx ends or when it reads ahead,
// so source may be called just after ReadAt returns, and is in use until that call ends. No
// fetch is added or retried later, and p is never touched again. The caller may close source as
// soon as ReadAt returns, provided that it then fails rather than return wrong bytes: such a
// fetch is discarded, and whoever was sharing it uses their own source.
func (c *Cache) ReadAt(ctx context.Context, file File, source io.ReaderAt, p []byte, offset int64) (int, error) {
	if err := checkCall(ctx, file, offset, int64(len(p))); err != nil {
		return 0, err
	}
	if offset >= file.Size {
		return 0, io.EOF
	}
	r := reading{ctx: ctx, lane: c.mu.lane(), file: file, offset: offset, dst: p[:min(int64(len(p)), file.Size-offset)]}
	err := c.readHeld(&r)
	c.countHits(&r)
	if err == nil && (!r.complete() || r.partlyHeld && source != nil) {
		err = c.readThrough(&r, source)
	}
	if err != nil {
		return r.done, err
	}
	c.keepFooter(&r)
	if r.done < len(p) {
		return r.done, io.EOF
	}
	return r.done, nil
}

// ReadCached fills p if all of those bytes are held and intact, and reports whether it did.
// It fetches nothing and counts no miss. After false, p holds nothing of use.
func (c *Cache) ReadCached(ctx context.Context, file File, p []byte, offset int64) bool {
	if checkCall(ctx, file, offset, 0) != nil || int64(len(p)) > file.Size-offset {
		return false
	}
	r := reading{ctx: ctx, lane: c.mu.lane(), file: file, offset: offset, dst: p, silent: true}
	if c.readHeld(&r) != nil || !r.complete() {
		return false
	}
	c.touchRange(&r)
	c.countHits(&r)
	c.keepFooter(&r)
	return true
}

// Contains reports whether every byte of the range that lies inside the file is held. It reads
// nothing, so a later read can still find a page damaged or evicted.
func (c *Cache) Contains(file File, offset, length int64) bool {
	if file.Size < 0 || offset < 0 || length < 0 {
		return false
	}
	first, last := c.pageRange(file, offset, length)
	c.mu.RLock()
	defer c.mu.RUnlock()
	e := c.catalog.find(file)
	for number := first; number <= last; number++ {
		if e == nil || !e.page(number).servable() {
			return false
		}
	}
	return !c.closed
}

func checkCall(ctx context.Context, file File, offset, length int64) error {
	if file.Size < 0 || offset < 0 || length < 0 {
		return fmt.Errorf("localcache: %s: size %d, offset %d and length %d must not be negative",
			file.Path, file.Size, offset, length)
	}
	return ctx.Err()
}

// pageRange returns the pages of a range, cut off at the file's end. If there are none, last < first.
func (c *Cache) pageRange(file File, offset, length int64) (first, last int64) {
	length = min(length, file.Size-offset)
	if length <= 0 {
		return 0, -1
	}
	return offset / c.options.PageSize, (offset + length - 1) / c.options.PageSize
}

// reading is the state of one read. It stays on the stack.
type reading struct {
	ctx    context.Context
	lane   *lane
	file   File
	offset int64
	dst    []byte // lies inside the file
	done   int
	silent bool // the eviction policy is not told, because the read may yet be repeated

	sighting
	partlyHeld bool
	hadFooter  bool
	fromFooter bool
	hits       int64
	last       located
}

func (r *reading) complete() bool { return r.done == len(r.dst) }

func (r *reading) end() int64 { return r.offset + int64(len(r.dst)) }

// next returns the page to read next, the position in it, and where its bytes go.
func (r *reading) next(pageSize int64) (number int64, position int, dst []byte) {
	offset := r.offset + int64(r.done)
	number = offset / pageSize
	position = int(offset - number*pageSize)
	dst = r.dst[r.done:]
	return number, position, dst[:min(len(dst), int(pageSize)-position)]
}

func (c *Cache) countHits(r *reading) {
	if r.hits > 0 {
		c.mu.countHits(r.lane, r.hits)
	}
	if r.fromFooter {
		c.counts.footerHits.Add(r.hits)
	}
	r.hits = 0
}

// located is a page as it was under the lock, which is all that is needed to read it.
type located struct {
	page    *page // nil if it is not held
	store   *store
	pending *write // its fill is retained
}

// locate needs Cache.mu. Its result must be passed to copyPage.
func locate(e *entry, number int64) located {
	p := e.page(number)
	if !p.servable() {
		return located{}
	}
	if p.pending != nil {
		p.pending.fill.retain()
	}
	return located{page: p, store: p.block.store, pending: p.pending}
}

// readHeld reads up to the first page that is not held. This is the hit path: it allocates nothing.
func (c *Cache) readHeld(r *reading) error {
	number, _, _ := r.next(c.options.PageSize)
	r.lane.RLock()
	if c.closed {
		r.lane.RUnlock()
		return ErrClosed
	}
	e := c.catalog.find(r.file)
	if e == nil || r.complete() {
		r.lane.RUnlock()
		return nil
	}
	r.sighting, r.partlyHeld, r.hadFooter = sighting{e, c.invalidations}, e.bytes < e.Size, e.hasFooter
	if e.hasFooter && r.offset >= e.footerStart {
		r.lane.RUnlock()
		if c.readFooter(r) {
			return nil
		}
		r.lane.RLock()
	}
	at := locate(e, number)
	r.lane.RUnlock()
	for c.copyPage(r, at) && !r.complete() {
		at = c.locateNext(r)
	}
	return nil
}

func (c *Cache) locateNext(r *reading) located {
	number, _, _ := r.next(c.options.PageSize)
	r.lane.RLock()
	defer r.lane.RUnlock()
	return locate(r.entry, number)
}

// copyPage advances a read by one page, and reports whether it could.
func (c *Cache) copyPage(r *reading, at located) bool {
	p := at.page
	if p == nil {
		return false
	}
	_, position, dst := r.next(c.options.PageSize)
	span := c.span(p.entry, p.number)
	var err error
	switch {
	case at.pending != nil:
		if !unseal(span, dst, at.pending.cells, position) {
			err = format.ErrDamaged
		}
		at.pending.fill.release()
	case c.resident(r.lane, at, span) && at.store.volume.ReadMapped(r.lane.number, dst, p.extents(), span, position):
	default:
		err = at.store.volume.Read(r.ctx, dst, p.extents(), span, position)
	}
	if err != nil {
		if !errors.Is(err, r.ctx.Err()) {
			c.discard(at, err)
		}
		return false
	}
	if !r.silent {
		at.store.policy.Touch(&p.Entry, position, position+len(dst))
	}
	r.done, r.hits, r.last = r.done+len(dst), r.hits+1, at
	return true
}

// unseal reads from all of a span's cells in memory.
func unseal(span format.Span, dst, cells []byte, position int) bool {
	return span.Unseal(dst, cells[position/format.BlockSize*format.CellSize:], position)
}

// touchRange tells the eviction policy of a silent read that is complete.
func (c *Cache) touchRange(r *reading) {
	touch := func(p *page, s *store) {
		span := c.span(p.entry, p.number)
		s.policy.Touch(&p.Entry, int(max(r.offset-span.Offset, 0)), int(min(r.end()-span.Offset, int64(span.Length))))
	}
	if r.last.page == nil {
		return
	}
	touch(r.last.page, r.last.store)
	if r.hits == 1 {
		return
	}
	c.mu.RLock()
	defer c.mu.RUnlock()
	for number := r.offset / c.options.PageSize; number < r.last.page.number; number++ {
		if p := r.entry.page(number); p != nil {
			touch(p, p.block.store)
		}
	}
}

// resident reports whether a page can be read through the mapping. Asking the kernel costs as
// much as a small read, so the answer is kept for a moment.
func (c *Cache) resident(l *lane, at located, span format.Span) bool {
	now, known := c.tick.Load(), at.page.residency.Load()
	if known == 0 || now-known>>1 >= residencyTicks {
		known = now << 1
		if at.store.volume.Resident(l.number, at.page.extents(), span) {
			known |= 1
		}
		at.page.residency.Store(known)
	}
	return known&1 != 0
}

// discard drops a page that could not be read. One that was dropped during the read is not
// damaged: its cells have been given to another.
func (c *Cache) discard(at located, cause error) {
	c.mu.Lock()
	held := at.page.block != nil && at.store.volume.Err() == nil
	if held {
		c.drop(at.page)
	}
	c.mu.Unlock()
	if !held || !errors.Is(cause, format.ErrDamaged) {
		return
	}
	// A ruined disk has millions of these, so the log thins out.
	if count := c.counts.corruptions.Add(1); count&(count-1) == 0 {
		c.options.Logger.Warn("cached page is damaged", "file", at.page.entry.Path, "page", at.page.number, "corruptions", count)
	}
}
