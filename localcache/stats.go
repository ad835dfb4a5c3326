package localcache

// Stats describes a cache. Counts start at zero when it is opened.
type Stats struct {
	// Hits and Misses count each page that a read touches. A miss waited for the source.
	Hits, Misses int64
	// Corruptions counts pages that were dropped because their bytes were wrong or missing.
	Corruptions int64
	// Evictions counts pages that were dropped to make room, on a disk or in a quota.
	Evictions int64
	// Pages and UsedBytes are what is held now, without checksums, padding or index.
	Pages, UsedBytes int64
	// CapacityBytes is the capacity of all disks, in use or not.
	CapacityBytes int64
	// FooterHits counts the Hits that were served from a footer in memory.
	FooterHits int64
	// Skipped counts pages that were fetched but that no disk could take.
	Skipped int64
}

// DiskState says whether a disk is in use.
type DiskState string

const (
	// DiskHealthy serves hits and takes pages.
	DiskHealthy DiskState = "healthy"
	// DiskFull serves hits, but its file system has run out of room.
	DiskFull DiskState = "full"
	// DiskFailed is out of use, and is probed until it works again.
	DiskFailed DiskState = "failed"
)

// DiskStatus describes one disk.
type DiskStatus struct {
	Path  string
	State DiskState
	// Err says why the disk is not healthy.
	Err                             error
	Pages, UsedBytes, CapacityBytes int64
}

// Stats returns the cache's counts.
func (c *Cache) Stats() Stats {
	stats := Stats{
		Hits: c.mu.hits(), Misses: c.counts.misses.Load(), FooterHits: c.counts.footerHits.Load(),
		Corruptions: c.counts.corruptions.Load(), Evictions: c.counts.evictions.Load(), Skipped: c.counts.skipped.Load(),
	}
	for _, d := range c.disks {
		stats.CapacityBytes += d.Capacity
	}
	c.mu.RLock()
	defer c.mu.RUnlock()
	stats.Pages, stats.UsedBytes = c.pages, c.catalog.usage("")
	return stats
}

// Disks returns the state of each disk, in the order of Options.Disks.
func (c *Cache) Disks() []DiskStatus {
	c.mu.RLock()
	defer c.mu.RUnlock()
	statuses := make([]DiskStatus, len(c.disks))
	for i, d := range c.disks {
		status := DiskStatus{Path: d.Path, CapacityBytes: d.Capacity, State: DiskFailed, Err: d.failure}
		if s := d.store; s != nil {
			status.Pages, status.UsedBytes = s.pages, s.bytes
			switch status.Err = s.volume.Err(); {
			case status.Err != nil:
			case s.full != nil:
				status.State, status.Err = DiskFull, s.full
			default:
				status.State = DiskHealthy
			}
		}
		statuses[i] = status
	}
	return statuses
}

// Usage returns the bytes held of the file with that path and of all files under that folder.
// The prefix is matched as by Invalidate. The cost does not depend on the number of files.
func (c *Cache) Usage(prefix string) int64 {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.catalog.usage(prefix)
}
