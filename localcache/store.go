package localcache

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/thermocline/thermocline/localcache/internal/evict"
	"github.com/thermocline/thermocline/localcache/internal/format"
	"github.com/thermocline/thermocline/localcache/internal/space"
	"github.com/thermocline/thermocline/localcache/internal/volume"
)

// ioLock is a mutex that is held during I/O. It is a channel because testing/synctest's clock
// stops while a goroutine waits for a sync.Mutex, and a hung disk would then never time out.
type ioLock chan struct{}

func newIOLock() ioLock  { return make(ioLock, 1) }
func (l ioLock) Lock()   { l <- struct{}{} }
func (l ioLock) Unlock() { <-l }

// disk is a configured folder. Cache.mu guards store and failure.
type disk struct {
	Disk
	store   *store // nil while the disk is out of use
	failure error

	unreadable int // restores in a row that could not read the index; only its supervisor counts
}

// store is one spell of a disk's service, from its restore until it fails or the cache closes.
type store struct {
	disk       *disk
	volume     *volume.Volume
	header     format.Header // after the restore, Epochs and Required need Cache.invalidating
	writeSlots chan struct{}
	flushing   ioLock // keeps an older image of an index block from landing on a newer one

	// The rest needs Cache.mu.
	claims       *space.Claims    // during the restore
	cells        *space.Allocator // after it
	index        index
	policy       evict.Policy[page, *page]
	pages, bytes int64
	credit       float64 // how much the disk is owed a new page

	backlog      int64         // memory held by its pending writes
	orphans      []*write      // under way, into cells that have been freed since
	lastProgress time.Time     // when a write last ended, or the backlog began
	writeTime    time.Duration // a moving average
	full         error         // set from a write that found no room until one succeeds
	fullAt       time.Time
}

func (c *Cache) newStore(d *disk) *store {
	s := &store{
		disk: d, volume: volume.New(d.Capacity, c.options.DiskTimeout),
		writeSlots: make(chan struct{}, writesPerDisk), flushing: newIOLock(),
	}
	s.claims = space.NewClaims(s.volume.Layout.Cells)
	s.index = index{store: s, limit: s.volume.Layout.IndexBlocks}
	return s
}

// open leaves the volume failed if it cannot be opened.
func (s *store) open(c *Cache) (err error) {
	if s.header, err = s.volume.Open(c.fs, s.disk.Path); err != nil {
		s.volume.Fail(err)
	} else if s.volume.LostHeader {
		c.options.Logger.Warn("cache disk has lost its header, and starts empty", "disk", s.disk.Path)
	}
	return err
}

func (s *store) release(extents []format.Extent) {
	if s.cells == nil {
		s.claims.Release(extents)
	} else {
		s.cells.Release(extents)
	}
}

// attachedStores includes any that has failed a moment ago.
func (c *Cache) attachedStores() (stores []*store) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	for _, d := range c.disks {
		if d.store != nil {
			stores = append(stores, d.store)
		}
	}
	return stores
}

// eachStore works on the stores in parallel. A store whose work fails is taken out of use.
func eachStore(stores []*store, work func(*store) error) error {
	errs := make([]error, len(stores))
	var group sync.WaitGroup
	for i, s := range stores {
		group.Go(func() {
			if err := work(s); err != nil {
				s.volume.Fail(err)
				errs[i] = fmt.Errorf("disk %s: %w", s.disk.Path, err)
			}
		})
	}
	group.Wait()
	return errors.Join(errs...)
}

func working(stores []*store) (alive []*store) {
	for _, s := range stores {
		if s.volume.Err() == nil {
			alive = append(alive, s)
		}
	}
	return alive
}
