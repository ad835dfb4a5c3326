package localcache

import (
	"slices"
	"time"

	"github.com/thermocline/thermocline/localcache/internal/volume"
)

// A page is served from its fill's memory until it is written, so readers do not wait for writes.
// That memory is bounded by maxBacklog for each disk. A source that outruns a sound disk must
// not lose pages, so past the bound a read writes its own page, ahead of the queue. A disk
// that is slow is not given that chance: it gets no pages until it catches up.
const (
	writesPerDisk = 4
	maxBacklog    = 64 << 20
	// minBacklogCharge stands for the goroutine of a small write.
	minBacklogCharge = 32 << 10
	// slowWrite is the average time for up to 1 MiB beyond which a disk is slow.
	slowWrite = 25 * time.Millisecond
	// ownWritePatience is the longest that a read waits for its own page.
	ownWritePatience  = 250 * time.Millisecond
	fullRetryInterval = time.Second
)

// write is a page on its way to a disk.
type write struct {
	page    *page
	store   *store
	fill    *fill
	cells   []byte
	queued  bool // it waits for one of the disk's write slots
	started bool // needs Cache.mu
	ended   chan struct{}
}

func (w *write) charge() int64 { return int64(max(len(w.cells), minBacklogCharge)) }

func (s *store) lagging() bool {
	return s.backlog >= maxBacklog && (s.writeTime > slowWrite || time.Since(s.lastProgress) >= ownWritePatience)
}

// startWrite sends a page that was just placed to its disk. It needs Cache.mu for writing.
func (c *Cache) startWrite(p *page, f *fill, cells []byte) *write {
	s := p.block.store
	w := &write{page: p, store: s, fill: f, cells: cells, ended: make(chan struct{})}
	w.queued = f.purpose != forRead || s.backlog < maxBacklog
	if s.backlog == 0 {
		s.lastProgress = time.Now()
	}
	s.backlog += w.charge()
	p.pending = w
	f.retain()
	c.writers.Go(func() { c.runWrite(w) })
	return w
}

func (c *Cache) runWrite(w *write) {
	s := w.store
	if w.queued {
		s.writeSlots <- struct{}{}
		defer func() { <-s.writeSlots }()
	}
	var err error
	var took time.Duration
	if c.clearToWrite(w) {
		began := time.Now()
		err = s.volume.WritePage(w.page.extents(), w.cells)
		took = time.Since(began) / time.Duration(1+len(w.cells)>>21)
	}
	c.endWrite(w, took, err)
	if err == nil { // otherwise a hung write may still hold the memory
		w.fill.release()
	}
	close(w.ended)
}

// clearToWrite waits out any write that might land on the same cells later, and reports whether
// the page is still wanted.
func (c *Cache) clearToWrite(w *write) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	for w.page.block != nil && len(w.store.orphans) > 0 {
		orphan := w.store.orphans[0]
		c.mu.Unlock()
		<-orphan.ended
		c.mu.Lock()
	}
	w.started = w.page.block != nil
	return w.started
}

func (c *Cache) endWrite(w *write, took time.Duration, err error) {
	s, p := w.store, w.page
	if volume.IsFull(err) {
		c.noteFull(s, err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	s.backlog -= w.charge()
	if w.started {
		s.lastProgress = time.Now()
		s.writeTime += (took - s.writeTime) / 32
	}
	switch {
	case p.block == nil:
	case err != nil:
		c.drop(p)
		c.counts.skipped.Add(1)
		w.fill.unstored = err
	default:
		s.full = nil
		s.index.touch(p.block, false)
	}
	p.pending = nil
	s.orphans = slices.DeleteFunc(s.orphans, func(other *write) bool { return other == w })
}

// noteFull rests a disk whose file system has no room. A later page serves as the probe.
func (c *Cache) noteFull(s *store, err error) {
	c.mu.Lock()
	news := time.Since(s.fullAt) > time.Minute
	s.full, s.fullAt = err, time.Now()
	c.mu.Unlock()
	if news {
		c.options.Logger.Warn("cache disk is full", "disk", s.disk.Path, "error", err)
	}
}
