package localcache

import (
	"context"
	"fmt"
	"io"

	"github.com/thermocline/thermocline/localcache/internal/format"
)

// maxSetbacks is how often a call lets others' fills and vanishing pages fail it on one page
// before it fetches that page for itself.
const maxSetbacks = 2

// readThrough finishes a read from the source, and reads ahead of a sequential one.
func (c *Cache) readThrough(r *reading, source io.ReaderAt) error {
	ahead := c.pagesAhead(r)
	if r.complete() && ahead == 0 {
		return nil
	}
	req, err := c.beginRequest(r.file, r.sighting, source, forRead)
	if err != nil {
		if r.complete() {
			return nil
		}
		return err
	}
	defer c.endRequest(req)
	defer c.countHits(r)
	r.entry = req.entry
	first, last := c.pageRange(r.file, r.offset+int64(r.done), int64(len(r.dst)-r.done))
	readAhead := func() { c.readAhead(req, (r.end()-1)/c.options.PageSize+1, ahead) }
	if r.complete() {
		readAhead()
		return nil
	}
	return c.walkPages(r.ctx, req, first, last, readAhead, func(_ int64, f *fill) (bool, error) {
		if f == nil {
			return c.copyPage(r, c.locateNext(r)), nil
		}
		return c.copyFetched(r, f), nil
	})
}

// copyFetched advances a read by one page from a fill's memory.
func (c *Cache) copyFetched(r *reading, f *fill) bool {
	number, position, dst := r.next(c.options.PageSize)
	if !unseal(c.span(f.entry, number), dst, c.cellsOf(f, number), position) {
		return false
	}
	for _, w := range f.writes {
		if w.page.number == number {
			w.store.policy.Touch(&w.page.Entry, position, position+len(dst))
		}
	}
	r.done += len(dst)
	c.counts.misses.Add(1)
	return true
}

// Load fetches the pages of a range that are not held, cut off at the file's end, and gives the
// others file.Expires. Unlike ReadAt it waits for the disks, and fails if none can take a page.
// source is used as by ReadAt.
//
// Load is for data that is known to be hot. Its pages rank with those that have been read twice,
// so they outlast scans and displace older hot pages. A scan should use ReadAt.
func (c *Cache) Load(ctx context.Context, file File, source io.ReaderAt, offset, length int64) error {
	if err := checkCall(ctx, file, offset, length); err != nil {
		return err
	}
	req, err := c.beginRequest(file, sighting{}, source, forLoad)
	if err != nil {
		return err
	}
	defer c.endRequest(req)
	first, last := c.pageRange(file, offset, length)
	return c.walkPages(ctx, req, first, last, func() {}, func(number int64, f *fill) (bool, error) {
		return c.settle(ctx, req, number, f)
	})
}

// settle waits until a loaded page is on disk, and reports false if it must be fetched again.
func (c *Cache) settle(ctx context.Context, r request, number int64, f *fill) (bool, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	p := r.entry.page(number)
	if p != nil && p.pending != nil {
		ended := p.pending.ended
		c.mu.Unlock()
		err := c.await(ctx, ended)
		c.mu.Lock()
		if err != nil {
			return false, err
		}
		p = r.entry.page(number)
	}
	switch {
	case p.servable():
		c.renew(p, r.expires)
		if f == nil || f.purpose != forLoad {
			p.block.store.policy.Touch(&p.Entry, 0, c.span(p.entry, number).Length)
		}
	case c.closed:
		return false, ErrClosed
	case r.entry.revoked || expired(r.expires):
	case f == nil || f.purpose != forLoad:
		return false, nil
	case f.unstored != nil:
		return false, fmt.Errorf("localcache: load %s: %w", r.entry.Path, f.unstored)
	}
	return true, nil
}

// renew needs Cache.mu for writing.
func (c *Cache) renew(p *page, expires int64) {
	if p.expires == expires {
		return
	}
	p.expires = expires
	p.block.noteExpiry(expires)
	p.block.store.index.touch(p.block, false)
	c.dropFooter(p.entry)
}

func (c *Cache) beginRequest(file File, seen sighting, source io.ReaderAt, why purpose) (request, error) {
	if source == nil {
		return request{}, fmt.Errorf("localcache: %s: the source is nil", file.Path)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return request{}, ErrClosed
	}
	return request{entry: c.pin(file, seen), source: source, expires: file.expiry(), purpose: why}, nil
}

func (c *Cache) endRequest(r request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.unpin(r.entry)
}

// pageUser is given a page's fill once it has succeeded, or nil if the page was held.
// It reports false if the page turned out not to be there.
type pageUser func(number int64, f *fill) (bool, error)

// walkPages brings in the pages from first to last, a window at a time, and uses each in order.
// allClaimed is called when the last page is on its way.
func (c *Cache) walkPages(ctx context.Context, r request, first, last int64, allClaimed func(), use pageUser) error {
	for setbacks := 0; first <= last; {
		if err := ctx.Err(); err != nil {
			return err
		}
		if setbacks > 2*maxSetbacks {
			return fmt.Errorf("localcache: page %d of %s is %w in memory", first, r.entry.Path, format.ErrDamaged)
		}
		end := first + min(last-first, c.pagesPerWindow()-1)
		c.mu.Lock()
		claims := c.claimPages(r, first, end, setbacks >= maxSetbacks)
		c.mu.Unlock()
		if end == last {
			allClaimed()
		}
		used, err := c.useClaims(ctx, claims, first, use)
		releaseClaims(claims)
		if err != nil {
			return err
		}
		if first += used; used > 0 {
			setbacks = 0
		} else {
			setbacks++
		}
	}
	return nil
}

// useClaims returns how many pages it got through.
func (c *Cache) useClaims(ctx context.Context, claims []claim, first int64, use pageUser) (used int64, err error) {
	for _, cl := range claims {
		if f := cl.fill; f != nil {
			if err := c.await(ctx, f.fetched); err != nil {
				return used, err
			}
			if f.err != nil {
				return used, cl.ownError()
			}
		}
		if ok, err := use(first+used, cl.fill); !ok {
			return used, err
		}
		used++
	}
	return used, nil
}

func (c *Cache) await(ctx context.Context, event <-chan struct{}) error {
	select {
	case <-event:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-c.closing:
		return ErrClosed
	}
}
