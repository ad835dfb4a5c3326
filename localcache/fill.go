package localcache

import (
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"github.com/thermocline/thermocline/localcache/internal/buffer"
	"github.com/thermocline/thermocline/localcache/internal/format"
)

const (
	// Neighbouring misses share one read of the source, up to these limits.
	maxFillBytes = 2 << 20
	maxFillPages = 64
	// A call has one window of pages in flight, which bounds its memory.
	fillsPerWindow = 8
	maxWindowBytes = 64 << 20
	// A fill older than maxFillAge may never end, so newcomers start their own.
	maxFillAge = time.Minute
)

var errNoDisk = errors.New("no disk can take the page")

type purpose int

const (
	forRead purpose = iota
	forLoad
	forReadAhead
)

// fill is one read of a source, for neighbouring pages. It runs on its own goroutine and belongs
// to no caller, so any number can wait for it and any of them can leave.
type fill struct {
	entry        *entry
	first, count int64
	purpose      purpose
	began        time.Time

	fetched chan struct{} // closed when err, memory and writes are set
	err     error
	memory  *buffer.Buffer // the pages as cells
	writes  []*write
	holders atomic.Int32 // of memory

	unstored error // why some page did not reach a disk; needs Cache.mu
}

func (f *fill) retain() { f.holders.Add(1) }

func (f *fill) release() {
	if f.holders.Add(-1) == 0 && f.memory != nil {
		f.memory.Recycle()
	}
}

func (c *Cache) pagesPerFill() int64 {
	return min(max(maxFillBytes/c.options.PageSize, 1), maxFillPages)
}

func (c *Cache) pagesPerWindow() int64 {
	return min(fillsPerWindow*c.pagesPerFill(), max(maxWindowBytes/c.options.PageSize, 1))
}

// cellsOf returns the part of a fill's memory that is one page.
func (c *Cache) cellsOf(f *fill, number int64) []byte {
	stride := format.Span{Length: int(c.options.PageSize)}.SealedSize()
	return f.memory.Bytes[int(number-f.first)*stride:][:c.span(f.entry, number).SealedSize()]
}

// request is what one call brings to the fills that it starts.
type request struct {
	entry   *entry
	source  io.ReaderAt
	expires int64
	purpose purpose
	batch   int // the cells of the pages that are being claimed together
}

// claim is a call's hold on the fill of one page. It has no fill if the page was held.
type claim struct {
	fill *fill
	own  bool
}

// ownError is nil if another caller's source failed: that may just have been closed or cancelled.
func (cl claim) ownError() error {
	if cl.own {
		return cl.fill.err
	}
	return nil
}

func releaseClaims(claims []claim) {
	for _, cl := range claims {
		if cl.fill != nil {
			cl.fill.release()
		}
	}
}

// claimPages sees to it that each page from first to last is held or on its way, and returns a
// claim for each. With insist, the first page is fetched anew whatever its state.
// It needs Cache.mu for writing.
func (c *Cache) claimPages(r request, first, last int64, insist bool) []claim {
	claims := make([]claim, last-first+1)
	r.batch = len(claims) * format.Cells(c.span(r.entry, first).Length)
	var started []*fill
	var open *fill
	for i := range claims {
		key := pageKey{r.entry, first + int64(i)}
		shared, mayShare := c.fills[key], i > 0 || !insist
		switch {
		case mayShare && r.entry.page(key.number).servable():
			open = nil
			continue
		case mayShare && shared != nil && time.Since(shared.began) < maxFillAge:
			open, claims[i] = nil, claim{fill: shared}
		default:
			if open == nil || open.count == c.pagesPerFill() {
				open = &fill{entry: r.entry, first: key.number, purpose: r.purpose, began: time.Now(), fetched: make(chan struct{})}
				started = append(started, open)
			}
			open.count++
			c.fills[key], claims[i] = open, claim{fill: open, own: true}
		}
		claims[i].fill.retain()
	}
	for _, f := range started {
		f.retain()
		f.entry.pins++
		if f.purpose == forReadAhead {
			c.bytesAhead += f.count * c.options.PageSize
		}
		go c.runFill(f, r)
	}
	return claims
}

func (c *Cache) runFill(f *fill, r request) {
	defer f.release()
	defer close(f.fetched)
	f.err = c.fetch(f, r.source)
	c.publish(f, r)

	var patience <-chan time.Time
	for _, w := range f.writes {
		if w.queued {
			continue
		}
		if patience == nil {
			patience = time.After(ownWritePatience)
		}
		select {
		case <-w.ended:
		case <-patience:
			return
		}
	}
}

// fetch reads the fill's pages and seals them where they lie.
func (c *Cache) fetch(f *fill, source io.ReaderAt) error {
	select {
	case <-c.closing:
		return ErrClosed
	default:
	}
	start, last := c.span(f.entry, f.first), c.span(f.entry, f.first+f.count-1)
	f.memory = buffer.Get(int(f.count-1)*start.SealedSize() + last.SealedSize())
	plain := f.memory.Bytes[:int(last.Offset-start.Offset)+last.Length]
	if err := readFully(source, plain, start.Offset); err != nil {
		return fmt.Errorf("localcache: read %d bytes of %s at %d: %w", len(plain), f.entry.Path, start.Offset, err)
	}
	for number := f.first + f.count - 1; number >= f.first; number-- {
		span := c.span(f.entry, number)
		span.Seal(c.cellsOf(f, number), plain[span.Offset-start.Offset:])
	}
	return nil
}

// readFully never returns io.EOF, which would pass a short source off as the end of the file.
func readFully(source io.ReaderAt, p []byte, offset int64) (err error) {
	// No caller could recover on this goroutine, and a closed source may well panic.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the source panicked: %v", cause)
		}
	}()
	n, err := source.ReadAt(p[:len(p):len(p)], offset)
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return err
	case n != len(p):
		return io.ErrUnexpectedEOF
	}
	return nil
}

// publish ends a fill and enters its pages in one step, so no reader finds neither.
func (c *Cache) publish(f *fill, r request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	defer c.unpin(f.entry)
	if f.purpose == forReadAhead {
		c.bytesAhead -= f.count * c.options.PageSize
	}
	wanted := f.err == nil && !c.closed && !f.entry.revoked && !expired(r.expires)
	for number := f.first; number < f.first+f.count; number++ {
		if key := (pageKey{f.entry, number}); c.fills[key] == f {
			delete(c.fills, key)
		}
		old := f.entry.page(number)
		if !wanted || old.servable() {
			continue
		}
		if old != nil {
			c.drop(old)
		}
		p, cells := &page{entry: f.entry, number: number, expires: r.expires}, c.cellsOf(f, number)
		if !c.makeRoom(p) {
			f.unstored = errOverQuota
			continue
		}
		if !c.place(p, len(cells)/format.CellSize, r) {
			c.counts.skipped.Add(1)
			f.unstored = errNoDisk
			continue
		}
		c.adopt(p, r.purpose == forLoad)
		f.writes = append(f.writes, c.startWrite(p, f, cells))
	}
}
