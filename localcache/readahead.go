package localcache

import (
	"sync/atomic"

	"github.com/thermocline/thermocline/localcache/internal/format"
)

const (
	// maxBytesAhead bounds the memory of all read-ahead together.
	maxBytesAhead = 64 << 20
	// aheadShare keeps one reader's read-ahead to a part of the cache that will outlast it.
	aheadShare = 32

	runBits = 32
	runMask = 1<<runBits - 1
)

// streams spots sequential readers, several to a file. Each read leaves a note, filed under the
// offset at which it ended, of how long its run has been. A lost note only delays read-ahead.
type streams [1024]atomic.Uint64

// advance returns how many bytes were read in sequence before this read.
func (s *streams) advance(identity uint64, start, end int64) (run int64) {
	key := format.Bind(identity, start)
	if slot := &s[key%uint64(len(s))]; slot.Load()>>runBits == key>>runBits {
		run = int64(slot.Swap(0) & runMask)
	}
	key = format.Bind(identity, end)
	s[key%uint64(len(s))].Store(key&^runMask | uint64(min(run+end-start, runMask)))
	return run
}

// pagesAhead returns how many pages to fetch past a read: no more than the reader has already
// gone through, so one that stops early wastes little. It is 0 if they are all there.
func (c *Cache) pagesAhead(r *reading) int64 {
	if c.options.ReadAhead < 0 || len(r.dst) == 0 {
		return 0
	}
	pageSize := c.options.PageSize
	run := c.streams.advance(format.Identity(r.file.Path, r.file.Version, r.file.Size), r.offset, r.end())
	last := (r.end() - 1) / pageSize
	if run < pageSize || last == (r.offset-1)/pageSize { // once for each page entered
		return 0
	}
	var capacity int64
	for _, d := range c.disks {
		capacity += d.Capacity
	}
	window := min(run, c.options.ReadAhead, capacity/aheadShare) / pageSize
	window = min(window, c.pagesPerWindow(), (r.file.Size-1)/pageSize-last)
	if r.entry == nil {
		return window
	}
	// Waiting until half of the window is used up lets pages be fetched together.
	c.mu.RLock()
	defer c.mu.RUnlock()
	for number := last + 1; number <= last+(window+1)/2; number++ {
		if r.entry.page(number) == nil && c.fills[pageKey{r.entry, number}] == nil {
			return window
		}
	}
	return 0
}

// readAhead starts fills that nobody waits for, unless their pages could not be kept.
func (c *Cache) readAhead(r request, first, count int64) {
	if count == 0 {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if r.entry.revoked || expired(r.expires) || c.bytesAhead >= maxBytesAhead {
		return
	}
	for _, d := range c.disks {
		if s := d.store; s != nil && s.takesPages(false) && s.backlog < maxBacklog/2 {
			r.purpose = forReadAhead
			releaseClaims(c.claimPages(r, first, first+count-1, false))
			return
		}
	}
}
