package localcache

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/thermocline/thermocline/localcache/internal/vfs"
)

// ErrClosed is returned by a cache that has been closed.
var ErrClosed = errors.New("localcache: closed")

// upkeepInterval is how often indexes are written, expired pages freed and disks checked.
const upkeepInterval = time.Second

// Cache is a page cache on local disks. It is safe for concurrent use.
type Cache struct {
	options Options
	fs      vfs.FS
	disks   []*disk
	footers *footers
	streams streams
	closing chan struct{}
	tick    atomic.Uint32 // counts upkeep intervals, from 1

	background sync.WaitGroup // upkeep, and a supervisor for each disk
	writers    sync.WaitGroup // pages on their way to a disk
	closeOnce  sync.Once

	// invalidating is held through an invalidation and while a disk joins.
	// It guards epochs, and is taken before mu.
	invalidating ioLock
	epochs       epochs

	// mu guards all that the cache knows of files, pages and stores. It is never held during I/O.
	mu            *lanedLock
	closed        bool
	catalog       catalog
	quotas        quotas
	fills         map[pageKey]*fill
	bytesAhead    int64 // being read ahead
	invalidations int64
	pages         int64

	_      [64]byte // keeps the counters off the cache lines that hits read
	counts struct{ misses, footerHits, corruptions, evictions, skipped atomic.Int64 }
}

// Open restores the pages that the disks hold, without reading their data.
//
// Damage costs pages and never fails Open. A disk that does not work starts out of use and is
// probed, unless none works. Open refuses a folder that another cache is using or that a newer
// format has written.
func Open(options Options) (*Cache, error) { return open(options, vfs.Here()) }

func open(options Options, fs vfs.FS) (*Cache, error) {
	options, err := options.resolved()
	if err != nil {
		return nil, fmt.Errorf("localcache: %w", err)
	}
	c := &Cache{
		options: options, fs: fs, closing: make(chan struct{}), invalidating: newIOLock(),
		mu: newLanedLock(), catalog: newCatalog(), fills: map[pageKey]*fill{},
	}
	c.tick.Store(1)
	for _, d := range options.Disks {
		c.disks = append(c.disks, &disk{Disk: d})
	}
	if c.footers, err = newFooters(options.FooterBudget, c.footerLeft); err != nil {
		return nil, fmt.Errorf("localcache: FooterBudget: %w", err)
	}
	stores, err := c.restoreDisks()
	if err != nil {
		c.footers.close()
		return nil, fmt.Errorf("localcache: %w", err)
	}
	for _, s := range stores {
		c.background.Go(func() { c.supervise(s) })
	}
	c.background.Go(c.upkeep)
	return c, nil
}

func (c *Cache) upkeep() {
	for c.pause(upkeepInterval) {
		c.tick.Add(1)
		c.discardFooters()
	}
}

// pause sleeps, and reports whether the cache is still open.
func (c *Cache) pause(d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-c.closing:
		return false
	}
}

// Close writes out the pages that were fetched and the indexes, and releases the disks.
// It does not wait for a source, nor past DiskTimeout for a disk. Reads that are waiting for a
// source fail with ErrClosed. Closing again does nothing.
func (c *Cache) Close() (err error) {
	c.closeOnce.Do(func() {
		c.mu.Lock()
		c.closed = true
		c.mu.Unlock()
		close(c.closing)
		c.writers.Wait()
		c.background.Wait()
		c.footers.close()

		c.invalidating.Lock()
		defer c.invalidating.Unlock()
		err = eachStore(c.attachedStores(), func(s *store) error {
			defer s.volume.Close()
			if s.volume.Err() != nil {
				return nil // it was out of use already, which was logged
			}
			c.noteReuse(s)
			return c.flush(s)
		})
	})
	if err != nil {
		return fmt.Errorf("localcache: close: %w", err)
	}
	return nil
}
