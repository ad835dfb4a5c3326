package localcache

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"path/filepath"
	"slices"
	"time"

	"github.com/thermocline/thermocline/localcache/internal/volume"
)

const (
	defaultPageSize     = 1 << 20
	maxPageSize         = 256 << 20
	defaultReadAhead    = 8 << 20
	defaultFooterBudget = 64 << 20
	defaultDiskTimeout  = 10 * time.Second
)

// Options configures a cache. Only Disks is required.
type Options struct {
	// Disks may differ in size, and may be added, removed, reordered or resized between runs.
	Disks []Disk
	// PageSize is the unit that is fetched and evicted: 1 MiB if zero, and at most 256 MiB.
	// A disk that was filled with another page size starts empty.
	PageSize int64
	// Logger hears of restores, damage and disks that fail or return. Nil discards it all.
	Logger *slog.Logger
	// VolumePolicy chooses the disk for a new page. The default is ByFreeSpace.
	VolumePolicy VolumePolicy
	// ReadAhead is how many bytes at most are fetched ahead of a sequential reader:
	// 8 MiB if zero, none if negative.
	ReadAhead int64
	// FooterBudget is the memory for Parquet and ORC footers: 64 MiB if zero, none if negative.
	FooterBudget int64
	// DiskTimeout is how long one disk operation may take before its disk is taken out of use:
	// 10 seconds if zero.
	DiskTimeout time.Duration
	// RestoreProgress, if set, is told how many bytes of the disks' indexes Open has read.
	// Calls do not overlap, and none comes after Open returns.
	RestoreProgress func(done, total int64)
}

// Disk is a folder that the cache may fill.
type Disk struct {
	// Path is created if it is missing. Other files in it are left alone.
	// A relative path is taken from the working directory at Open.
	Path string
	// Capacity bounds the blocks that the cache's files take, index and checksums included.
	// It is at least 64 KiB and one page, and at most 16 TiB.
	Capacity int64
}

// VolumePolicy is a way of choosing the disk for a new page.
type VolumePolicy int

const (
	// ByFreeSpace gives each disk a share of new pages in proportion to its free space,
	// and to its capacity once all are full.
	ByFreeSpace VolumePolicy = iota
	// RoundRobin takes the disks in turn, passing over full ones while others have room.
	RoundRobin
)

// File names one version of a file. The same Path, Size and Version must mean the same bytes,
// until the path is invalidated.
type File struct {
	// Path is any string. Slashes divide it into folders for Invalidate and Usage.
	Path string
	// Size is the length of the whole file.
	Size int64
	// Version is a last-modified time, an ETag or the like. Versions have no order: the cache
	// holds the one that was last read or loaded, and frees the other.
	Version string
	// Expires, if set, is when the pages that this call stores stop being served, also across
	// a restart. Load gives it to the pages that are already held as well; ReadAt does not.
	Expires time.Time
}

// expiry is Expires in Unix nanoseconds, or 0 for never.
func (f File) expiry() int64 {
	switch {
	case f.Expires.IsZero() || f.Expires.After(time.Unix(0, math.MaxInt64)):
		return 0
	case !f.Expires.After(time.Unix(0, 0)):
		return 1
	}
	return f.Expires.UnixNano()
}

func expired(expiry int64) bool { return expiry != 0 && expiry <= time.Now().UnixNano() }

// resolved returns the options with their defaults, or says which one is wrong.
func (o Options) resolved() (Options, error) {
	o.PageSize = cmp.Or(o.PageSize, defaultPageSize)
	o.ReadAhead = cmp.Or(o.ReadAhead, defaultReadAhead)
	o.FooterBudget = cmp.Or(o.FooterBudget, defaultFooterBudget)
	o.DiskTimeout = cmp.Or(o.DiskTimeout, defaultDiskTimeout)
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	switch {
	case o.PageSize < 0 || o.PageSize > maxPageSize:
		return o, fmt.Errorf("PageSize is %d, and must be from 1 to %d", o.PageSize, maxPageSize)
	case o.VolumePolicy != ByFreeSpace && o.VolumePolicy != RoundRobin:
		return o, fmt.Errorf("VolumePolicy %d is unknown", o.VolumePolicy)
	case o.DiskTimeout < 0:
		return o, fmt.Errorf("DiskTimeout is %v, and must not be negative", o.DiskTimeout)
	case len(o.Disks) == 0:
		return o, errors.New("no Disks are given")
	}
	return o, o.checkDisks()
}

func (o Options) checkDisks() error {
	least := max(volume.MinCapacity, o.PageSize)
	for i, d := range o.Disks {
		samePath := func(other Disk) bool { return filepath.Clean(other.Path) == filepath.Clean(d.Path) }
		switch {
		case d.Path == "":
			return fmt.Errorf("no Path is given for Disks[%d]", i)
		case d.Capacity < least || d.Capacity > volume.MaxCapacity:
			return fmt.Errorf("disk %s: Capacity is %d, and must be from %d to %d",
				d.Path, d.Capacity, least, int64(volume.MaxCapacity))
		case slices.ContainsFunc(o.Disks[:i], samePath):
			return fmt.Errorf("disk %s is given twice", d.Path)
		}
	}
	return nil
}
