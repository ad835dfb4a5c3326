package localcache

import (
	"sync"
	"time"

	"github.com/dgraph-io/ristretto/v2"

	"github.com/thermocline/thermocline/localcache/internal/footer"
	"github.com/thermocline/thermocline/localcache/internal/format"
)

const (
	// minTail covers the guess with which engines make their first read of a footer.
	minTail = 64 << 10
	// One tail may take 1/maxTailShare of the budget.
	maxTailShare = 4
	// tailOverhead stands for the entry that a tail keeps alive.
	tailOverhead = 512
)

// tail is the end of a Parquet or ORC file, kept in memory as cells. It can outlive the pages.
type tail struct {
	entry   *entry
	span    format.Span
	cells   []byte
	expires deadline
}

// footers holds tails by the id of their entry. A nil *footers holds none.
//
// ristretto calls back into the cache and can block, so it is never called with Cache.mu held.
type footers struct {
	budget    int64
	discarded []uint64 // still to be deleted; needs Cache.mu

	mu     sync.RWMutex // ristretto must not be closed while it is in use
	closed bool
	tails  *ristretto.Cache[uint64, *tail]
}

func newFooters(budget int64, left func(*tail)) (*footers, error) {
	if budget < 0 {
		return nil, nil
	}
	tails, err := ristretto.NewCache(&ristretto.Config[uint64, *tail]{
		NumCounters: min(max(budget/1024, 1024), 1<<24), MaxCost: budget, BufferItems: 64, OnExit: left,
	})
	return &footers{budget: budget, tails: tails}, err
}

// use calls f unless the footers are closed.
func (s *footers) use(f func()) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if !s.closed {
		f()
	}
}

func (s *footers) close() {
	if s == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	s.tails.Close()
}

// readFooter serves a whole read from its file's tail, and reports whether it could.
func (c *Cache) readFooter(r *reading) bool {
	var t *tail
	c.footers.use(func() { t, _ = c.footers.tails.Get(r.entry.ID) })
	if t == nil || t.entry != r.entry || r.offset < t.span.Offset || expired(int64(t.expires)) ||
		!unseal(t.span, r.dst, t.cells, int(r.offset-t.span.Offset)) {
		return false
	}
	first, last := c.pageRange(r.file, r.offset, int64(len(r.dst)))
	r.done, r.hits, r.fromFooter = len(r.dst), last-first+1, true
	return true
}

// keepFooter copies a footer into memory after a read that reached the end of its file.
// It uses only pages that are held, so a long footer is kept once the engine has read all of it.
func (c *Cache) keepFooter(r *reading) {
	if r.end() != r.file.Size || r.hadFooter || r.entry == nil || c.footers == nil {
		return
	}
	e, length := r.entry, footer.Length(r.dst, r.file.Size)
	if length == 0 {
		return
	}
	length = min(max(length, minTail), e.Size)
	start := e.Size - length
	// ristretto may refuse a tail, and hits must not keep paying for that.
	if now := c.tick.Load(); length > c.footers.budget/maxTailShare || e.footerTried.Load() == now ||
		!c.Contains(r.file, start, length) || e.footerTried.Swap(now) == now {
		return
	}
	t := &tail{entry: e, span: e.span(start, length)}
	if !c.reserveFooter(t) {
		return
	}
	t.cells = make([]byte, t.span.SealedSize())
	again := reading{ctx: r.ctx, lane: r.lane, file: r.file, offset: start, dst: t.cells[:length], sighting: r.sighting, silent: true}
	for !again.complete() {
		if !c.copyPage(&again, c.locateNext(&again)) {
			c.footerLeft(t)
			return
		}
	}
	t.span.Seal(t.cells, again.dst)
	c.storeFooter(t)
}

// reserveFooter marks the entry as having the tail, and gives that its pages' soonest expiry.
func (c *Cache) reserveFooter(t *tail) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := t.entry
	if e.folder == nil || e.hasFooter {
		return false
	}
	for number := t.span.Offset / c.options.PageSize; number <= (e.Size-1)/c.options.PageSize; number++ {
		if p := e.page(number); p != nil {
			t.expires.include(p.expires)
		}
	}
	e.hasFooter, e.footerStart = true, t.span.Offset
	return true
}

func (c *Cache) storeFooter(t *tail) {
	var lifetime time.Duration
	if t.expires != 0 {
		lifetime = max(time.Until(time.Unix(0, int64(t.expires))), 1)
	}
	c.footers.use(func() {
		if !c.footers.tails.SetWithTTL(t.entry.ID, t, int64(len(t.cells))+tailOverhead, lifetime) {
			c.footerLeft(t)
		}
		c.footers.tails.Wait()
	})
}

// footerLeft is told of every tail that is refused, evicted or deleted.
func (c *Cache) footerLeft(t *tail) {
	if t == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	t.entry.hasFooter = false
	c.catalog.removeIfIdle(t.entry)
}

// dropFooter stops a tail from being served. It needs Cache.mu for writing.
func (c *Cache) dropFooter(e *entry) {
	if e.hasFooter {
		e.hasFooter = false
		c.footers.discarded = append(c.footers.discarded, e.ID)
	}
}

// discardFooters frees the memory of dropped tails.
func (c *Cache) discardFooters() {
	if c.footers == nil {
		return
	}
	c.mu.Lock()
	ids := c.footers.discarded
	c.footers.discarded = nil
	c.mu.Unlock()
	c.footers.use(func() {
		for _, id := range ids {
			c.footers.tails.Del(id)
		}
	})
}
