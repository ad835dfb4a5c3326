package skipping

import (
	"cmp"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/origin"
	"github.com/thermocline/thermocline/localcache"
	"github.com/thermocline/thermocline/skipping/internal/index"
	"github.com/thermocline/thermocline/skipping/internal/table"
)

const (
	// memoryBytes bounds the statistics that are remembered between queries.
	memoryBytes = 256 << 20
	// A probe needs 32 bytes of a filter, so its pages are small.
	filterPageBytes = 64 << 10
)

// FinderConfig says how a Finder reaches the lake.
type FinderConfig struct {
	Storage origin.Options
	// FilterCache is where bloom filters of remote files are kept. With no Path, they are fetched each time.
	FilterCache localcache.Disk
	// Confined refuses the URLs that are neither S3's, whose server is a setting, nor under one of Roots.
	Confined bool
	// Roots are not left by a symbolic link.
	Roots []lake.Location
	Log   *slog.Logger
}

// Finder answers FilesQuery, and remembers statistics from one to the next. It is safe for concurrent use.
type Finder struct {
	config  FinderConfig
	storage table.Storage
	tables  *index.Tables

	opening sync.Once
	pages   *localcache.Cache
}

// NewFinder connects to nothing.
func NewFinder(config FinderConfig) *Finder {
	config.Log = cmp.Or(config.Log, slog.New(slog.DiscardHandler))
	return &Finder{config: config, storage: table.NewStorage(config.Storage, config.Roots...), tables: index.NewTables(memoryBytes)}
}

// Close releases the filter cache.
func (f *Finder) Close() error {
	if f.opening.Do(func() {}); f.pages == nil {
		return nil
	}
	return f.pages.Close()
}

// pagesFor opens the filter cache when it is first needed. A local file is in the kernel's.
func (f *Finder) pagesFor(file *table.File) *localcache.Cache {
	if scheme, _, _ := file.Partition.Origin.Root().Split(); scheme == "file" || f.config.FilterCache.Path == "" {
		return nil
	}
	f.opening.Do(func() {
		var err error
		f.pages, err = localcache.Open(localcache.Options{Disks: []localcache.Disk{f.config.FilterCache}, PageSize: filterPageBytes})
		if err != nil {
			f.config.Log.Warn("bloom filters are read without their cache", "error", err)
		}
	})
	return f.pages
}

func (f *Finder) checkReach(location lake.Location) error {
	scheme, _, path := location.Split()
	isUnder := func(root lake.Location) bool {
		_, isUnder := root.Rel(location)
		return isUnder
	}
	switch {
	case slices.ContainsFunc(strings.Split(path, "/"), func(name string) bool { return name == "." || name == ".." }):
		return fmt.Errorf("%s: %w", location, origin.ErrInvalidKey)
	case f.config.Confined && scheme != "s3" && !slices.ContainsFunc(f.config.Roots, isUnder):
		return fmt.Errorf("%s is outside this server's origins and warehouse; name its table, or ask without a server", location)
	}
	return nil
}
