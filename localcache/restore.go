package localcache

import (
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/thermocline/thermocline/localcache/internal/format"
	"github.com/thermocline/thermocline/localcache/internal/vfs"
)

const blocksPerRead = 256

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
	homeless      []homelessPage
}

// homelessPage had its record in a block that a smaller capacity has no room for.
type homelessPage struct {
	file format.FileRecord
	page format.PageRecord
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

func (r *restore) run(progress func(bytes int)) error {
	raw := make([]byte, min(r.blocks, blocksPerRead)*format.IndexBlockSize)
	for first := 0; first < r.blocks; first += blocksPerRead {
		raw = raw[:min(r.blocks-first, blocksPerRead)*format.IndexBlockSize]
		if err := r.store.volume.ReadIndex(raw, first); err != nil {
			r.store.disk.unreadable++
			return err
		}
		for i := range len(raw) / format.IndexBlockSize {
			if err := r.enterBlock(raw[i*format.IndexBlockSize:][:format.IndexBlockSize], first+i); err != nil {
				return err
			}
		}
		progress(len(raw))
	}
	r.store.disk.unreadable = 0
	return r.store.volume.Trim(r.store.volume.Layout)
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
func (r *restore) enterBlock(raw []byte, number int) error {
	c, index := r.cache, &r.store.index
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := r.interrupted(); err != nil {
		return err
	}
	var b *indexBlock
	if number < index.limit {
		b = index.grow()
	}
	err := format.DecodeIndexBlock(raw, r.store.header, number, func(file format.FileRecord, page format.PageRecord) {
		if b == nil {
			page.Extents = slices.Clone(page.Extents)
			r.homeless = append(r.homeless, homelessPage{file, page})
		} else if r.enterPage(file, page, b.add) == nil {
			index.touch(b, true)
		}
	})
	if err != nil && b != nil {
		r.damaged++
		index.touch(b, true)
	}
	return nil
}

// enterPage returns nil for a page that has expired, lies past the capacity, or clashes with
// what is known already. Clashes come from a crash in mid-flush; either side is safe to keep.
func (r *restore) enterPage(file format.FileRecord, record format.PageRecord, index func(*page) bool) *page {
	c, s := r.cache, r.store
	e := c.catalog.files[file.Path]
	if e != nil && (e.FileRecord != file || e.page(record.Number) != nil) ||
		expired(record.Expires) || !s.claims.Claim(record.Extents) {
		return nil
	}
	if e == nil {
		e = newEntry(file)
	}
	p := &page{entry: e, number: record.Number, expires: record.Expires, reuseOnDisk: record.Reused}
	p.setExtents(record.Extents)
	if !index(p) {
		s.claims.Release(record.Extents)
		return nil
	}
	if e.folder == nil {
		c.catalog.add(e)
	}
	c.adopt(p, record.Reused)
	return p
}

// attach puts the store to use.
func (r *restore) attach() error {
	c, s := r.cache, r.store
	c.mu.Lock()
	if err := r.interrupted(); err != nil {
		c.mu.Unlock()
		return err
	}
	for _, h := range r.homeless {
		if p := r.enterPage(h.file, h.page, s.index.add); p != nil {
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
