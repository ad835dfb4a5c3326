package localcache

import (
	"errors"
	"fmt"
	"slices"

	"github.com/thermocline/thermocline/localcache/internal/format"
)

// OpenOn opens a cache on another file system.
var OpenOn = open

// MaxBacklog is the memory that one disk's pending writes may hold.
const MaxBacklog = maxBacklog

// AwaitWrites returns when no page is on its way to a disk. No read may be under way.
func (c *Cache) AwaitWrites() { c.writers.Wait() }

// Flush writes the pages and the indexes, as the next upkeep would.
func (c *Cache) Flush() error {
	c.AwaitWrites()
	return eachStore(c.attachedStores(), c.flush)
}

// Remembered returns how many files, folders and fills the cache keeps in memory.
func (c *Cache) Remembered() int {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return len(c.catalog.files) + len(c.catalog.folders) - 1 + len(c.fills)
}

// CheckInvariants compares the catalog, the indexes, the allocators and the totals.
func (c *Cache) CheckInvariants() error {
	c.mu.RLock()
	defer c.mu.RUnlock()
	var errs []error
	expect := func(what string, got, want int64) {
		if got != want {
			errs = append(errs, fmt.Errorf("%s: %d, want %d", what, got, want))
		}
	}
	var pages, bytes int64
	extents := map[*store][]format.Extent{}
	for _, e := range c.catalog.files {
		var fileBytes int64
		visit := func(p *page) {
			pages, fileBytes = pages+1, fileBytes+int64(c.span(e, p.number).Length)
			extents[p.block.store] = append(extents[p.block.store], p.extents()...)
			if !slices.Contains(p.block.pages, p) {
				errs = append(errs, fmt.Errorf("page %d of %s is not in its index block", p.number, e.Path))
			}
		}
		if e.firstPage != nil {
			visit(e.firstPage)
		}
		for _, p := range e.laterPages {
			visit(p)
		}
		if e.folder != c.catalog.folders[folderPath(e.Path)] {
			errs = append(errs, fmt.Errorf("%s is in the wrong folder", e.Path))
		}
		expect("bytes of "+e.Path, e.bytes, fileBytes)
		if e.revoked || e.pins < 0 || e.bytes == 0 && e.pins == 0 && !e.hasFooter {
			errs = append(errs, fmt.Errorf("%s should have left the catalog", e.Path))
		}
		bytes += fileBytes
	}
	expect("pages", c.pages, pages)
	expect("bytes", c.catalog.usage(""), bytes)
	for s, used := range extents {
		slices.SortFunc(used, func(a, b format.Extent) int { return int(a.Start) - int(b.Start) })
		var cells, end uint32
		for _, e := range used {
			if e.Start < end {
				errs = append(errs, fmt.Errorf("cell %d of %s has two owners", e.Start, s.disk.Path))
			}
			cells, end = cells+e.Count, e.End()
		}
		if s.cells != nil {
			expect("cells of "+s.disk.Path, int64(cells)+int64(s.cells.Free()), int64(s.volume.Layout.Cells))
		}
	}
	return errors.Join(errs...)
}

// Witnesses returns the disks that recorded the last invalidation.
func (c *Cache) Witnesses() (paths []string) {
	stores := c.attachedStores()
	c.invalidating.Lock()
	defer c.invalidating.Unlock()
	for _, s := range stores {
		if s.header.Required == c.epochs.required {
			paths = append(paths, s.disk.Path)
		}
	}
	return paths
}
