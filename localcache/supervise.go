package localcache

import (
	"time"

	"github.com/thermocline/thermocline/localcache/internal/volume"
)

const (
	// The wait before a probe doubles from the first to the last, until a disk stays in use.
	firstProbeDelay = time.Second
	lastProbeDelay  = 30 * time.Second
	// maxUnreadable restores that fail on the index have the disk emptied, which rewrites it.
	maxUnreadable = 5
)

// supervise looks after one disk until the cache closes. A store that is attached then is left
// for Close; any other is closed here.
func (c *Cache) supervise(s *store) {
	for delay := firstProbeDelay; ; delay = min(2*delay, lastProbeDelay) {
		since := time.Now()
		if c.tend(s) {
			return
		}
		if time.Since(since) > lastProbeDelay {
			delay = firstProbeDelay
		}
		c.detach(s)
		s.volume.Close()
		// A hung write could still land, so the folder is not opened again until it has.
		select {
		case <-s.volume.Released():
		case <-c.closing:
			return
		}
		if !c.pause(delay) {
			return
		}
		s = c.newStore(s.disk)
		if err := c.rejoin(s); err != nil {
			s.volume.Fail(err)
		}
	}
}

// tend does a store's upkeep. It returns false when the store fails, true when the cache closes.
func (c *Cache) tend(s *store) bool {
	ticker := time.NewTicker(upkeepInterval)
	defer ticker.Stop()
	for s.volume.Err() == nil {
		select {
		case <-c.closing:
			return true
		case <-s.volume.Failed():
		case <-ticker.C:
			c.dropExpired(s)
			// The volume counts other errors itself, and the blocks stay due.
			if err := c.flush(s); volume.IsFull(err) {
				c.noteFull(s, err)
			}
			s.volume.Check()
		}
	}
	return false
}

// detach forgets the pages of a failed store. They stay on its disk, for its return.
func (c *Cache) detach(s *store) {
	cause := s.volume.Err()
	c.mu.Lock()
	news := s.disk.failure == nil
	s.disk.store, s.disk.failure = nil, cause
	c.mu.Unlock()
	if news {
		c.options.Logger.Error("cache disk is out of use", "disk", s.disk.Path, "error", cause)
	}
	c.visitBlocks(c.blocksOf(s), func(b *indexBlock) {
		for len(b.pages) > 0 {
			c.drop(b.pages[len(b.pages)-1])
		}
	})
}

// rejoin probes a disk by restoring it. Invalidations go on meanwhile, and spoil the attempt
// unless the disk is empty.
func (c *Cache) rejoin(s *store) error {
	if err := s.open(c); err != nil {
		return err
	}
	r := &restore{cache: c, store: s}

	c.invalidating.Lock()
	trusted := hasEpoch(s.header.Epochs, c.epochs.required) && s.disk.unreadable < maxUnreadable
	if !hasEpoch(c.epochs.known, s.header.Required) {
		// It was away at Open, and knows of invalidations that the others have missed.
		if err := c.invalidate(""); err != nil {
			c.options.Logger.Warn("cache could not record an invalidation", "error", err)
		}
		c.epochs.known, trusted = appendEpochs(c.epochs.known, s.header.Required), false
	}
	c.epochs.members = nil
	empty := c.epochs.emptyHeader(c.options.PageSize)
	r.invalidations = c.invalidations
	c.invalidating.Unlock()

	if err := r.prepare(trusted, empty); err != nil {
		return err
	}
	// A disk that only reads is not back.
	if err := s.volume.WriteHeader(s.header); err != nil {
		return err
	}
	if err := r.run(func(int) {}); err != nil {
		return err
	}
	c.invalidating.Lock()
	defer c.invalidating.Unlock()
	return r.attach()
}
