package localcache

import (
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/thermocline/thermocline/localcache/internal/format"
	"github.com/thermocline/thermocline/localcache/internal/vfs"
)

// maxReserved bounds the memory that a wrong guess at the number of files can waste.
const maxReserved = 1 << 22

var errMissedInvalidation = errors.New("it may have missed an invalidation")

// restoreDisks returns a store for each disk, attached or failed. It changes nothing on any disk
// until it knows that none is refused.
func (c *Cache) restoreDisks() ([]*store, error) {
	var stores []*store
	for _, d := range c.disks {
		stores = append(stores, c.newStore(d))
	}
	err := eachStore(stores, func(s *store) error { return s.open(c) })
	refused := errors.Is(err, vfs.ErrInUse) || errors.Is(err, format.ErrNewer)
	if !refused {
		err = errors.Join(err, c.restoreOpened(working(stores)))
	}
	if refused || len(working(stores)) == 0 {
		for _, s := range stores {
			s.volume.Close()
		}
		return nil, err
	}
	for _, s := range stores {
		if s.volume.Err() != nil {
			c.detach(s)
		}
	}
	return stores, nil
}

func (c *Cache) restoreOpened(stores []*store) error {
	trusted := c.epochs.reconcile(stores)
	var mu sync.Mutex
	var done, total int64
	restores := map[*store]*restore{}
	err := eachStore(stores, func(s *store) error {
		r := &restore{cache: c, store: s}
		err := r.prepare(slices.Contains(trusted, s), c.epochs.emptyHeader(c.options.PageSize))
		mu.Lock()
		defer mu.Unlock()
		restores[s], total = r, total+int64(r.blocks)*format.IndexBlockSize
		return err
	})
	progress := func(bytes int) {
		mu.Lock()
		defer mu.Unlock()
		if done += int64(bytes); c.options.RestoreProgress != nil {
			c.options.RestoreProgress(done, total)
		}
	}
	progress(0)
	return errors.Join(err, eachStore(working(stores), func(s *store) error {
		if err := restores[s].run(progress); err != nil {
			return err
		}
		return restores[s].attach()
	}))
}

// restore brings one store's pages into the cache, at Open or when its disk returns.
type restore struct {
	cache         *Cache
	store         *store
	invalidations int64 // the cache's count when the disk was found trustworthy
	began         time.Time
	blocks        int
	damaged       int
	files         int     // that it has added to the catalog
	homeless      []*page // their records lay in blocks that a smaller capacity has no room for
}

// prepare empties a disk whose pages cannot be used, and finds the size of its index.
func (r *restore) prepare(trusted bool, empty format.Header) (err error) {
	s := r.store
	r.began = time.Now()
	if !trusted || s.header.PageSize != empty.PageSize {
		if s.header.PageSize != 0 {
			r.cache.options.Logger.Warn("emptying cache disk", "disk", s.disk.Path,
				"trusted", trusted, "page_size", s.header.PageSize)
		}
		s.header = empty
		return s.volume.Reset(empty)
	}
	r.blocks, err = s.volume.SyncIndex()
	return err
}

// run enters one batch of blocks while the next is read and decoded.
func (r *restore) run(progress func(bytes int)) error {
	for batch, err := range readIndex(r.store, r.blocks) {
		if err != nil {
			r.store.disk.unreadable++
			return err
		}
		for _, decoded := range batch {
			if err := r.enterBlock(decoded); err != nil {
				return err
			}
		}
		if batch[0].number == 0 {
			r.reserveFiles(len(batch))
		}
		progress(len(batch) * format.IndexBlockSize)
	}
	r.store.disk.unreadable = 0
	return r.store.volume.Trim(r.store.volume.Layout)
}

// reserveFiles takes the first blocks as a sample of the index. It leaves a catalog that other
// disks have filled alone, since copying that would keep readers waiting.
func (r *restore) reserveFiles(sampled int) {
	c := r.cache
	c.mu.Lock()
	defer c.mu.Unlock()
	if r.blocks > sampled && len(c.catalog.files) <= 2*r.files {
		c.catalog.reserve(min(r.files*r.blocks/sampled, maxReserved))
	}
}

// interrupted needs Cache.mu.
func (r *restore) interrupted() error {
	switch {
	case r.cache.closed:
		return ErrClosed
	case r.blocks > 0 && r.cache.invalidations != r.invalidations:
		return errMissedInvalidation
	}
	return nil
}

// enterBlock schedules a rewrite if it leaves anything out: a record that the cache does not
// know of would escape invalidation, and might be readable next time.
func (r *restore) enterBlock(decoded decodedBlock) error {
	c, index := r.cache, &r.store.index
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := r.interrupted(); err != nil {
		return err
	}
	if decoded.number >= index.limit {
		r.homeless = append(r.homeless, decoded.pages...)
		return nil
	}
	b := index.grow()
	b.pages = make([]*page, 0, len(decoded.pages))
	for _, p := range decoded.pages {
		if !r.enterPage(p, b.add) {
			index.touch(b, true)
		}
	}
	if decoded.damaged {
		r.damaged++
		index.touch(b, true)
	}
	return nil
}

// enterPage refuses a page that has expired, lies past the capacity, or clashes with what is
// known already. Clashes come from a crash in mid-flush; either side is safe to keep.
func (r *restore) enterPage(p *page, index func(*page) bool) bool {
	c, s := r.cache, r.store
	e := c.catalog.files[p.entry.Path]
	if e != nil && (e.FileRecord != p.entry.FileRecord || e.page(p.number) != nil) ||
		expired(p.expires) || !s.claims.Claim(p.extents()) {
		return false
	}
	if e != nil {
		p.entry = e
	}
	if !index(p) {
		s.claims.Release(p.extents())
		return false
	}
	if e == nil {
		c.catalog.add(p.entry)
		r.files++
	}
	c.adopt(p, p.reuseOnDisk)
	return true
}

// attach puts the store to use.
func (r *restore) attach() error {
	c, s := r.cache, r.store
	c.mu.Lock()
	if err := r.interrupted(); err != nil {
		c.mu.Unlock()
		return err
	}
	for _, p := range r.homeless {
		if r.enterPage(p, s.index.add) {
			s.index.touch(p.block, false)
		}
	}
	s.cells, s.claims = s.claims.Allocator(), nil
	s.disk.store, s.disk.failure = s, nil
	pages, bytes := s.pages, s.bytes
	c.mu.Unlock()
	c.options.Logger.Info("cache disk is in use", "disk", s.disk.Path,
		"pages", pages, "bytes", bytes, "damaged_index_blocks", r.damaged, "took", time.Since(r.began))
	return nil
}
