package config

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/pflag"

	"github.com/thermocline/thermocline/localcache"
	"github.com/thermocline/thermocline/skipping"
)

const defaultFilterCacheBytes = 256 << 20

// Condition holds the settings that choose files.
type Condition struct {
	Where, TimeZone string
	ReadOptimized   bool
}

// Flags defines the settings.
func (c *Condition) Flags(flags *pflag.FlagSet) {
	one(flags, &c.Where, "where", "EXPR", "", func(text string) (string, error) {
		switch {
		case c.Where != "":
			return "", errors.New("it is given twice; join the conditions with AND or OR")
		case strings.TrimSpace(text) == "": // as a script's unset variable leaves it
			return "", errors.New("the condition is empty")
		}
		return text, nil
	}, "take only the files that may hold a row for which this SQL condition is true")
	one(flags, &c.TimeZone, "time-zone", "NAME", "", parseText, "the zone of the engine's session, such as UTC (default: allow for any)")
	flags.BoolVar(&c.ReadOptimized, "read-optimized", false, "leave out Hudi's logs, as a read-optimized query does")
}

// Query asks it of a folder or a table.
func (c Condition) Query(target string) skipping.FilesQuery {
	return skipping.FilesQuery{Target: target, Where: c.Where, TimeZone: c.TimeZone, ReadOptimized: c.ReadOptimized}
}

// Engine names the one that a list of files is for.
type Engine struct{ Name string }

// Flags defines the settings.
func (e *Engine) Flags(flags *pflag.FlagSet) {
	one(flags, &e.Name, "for", "ENGINE", "", oneOf("duckdb", "spark", "trino"), "print the files as duckdb or spark takes them, or a clause for trino, in place of --output")
}

// FilterCache says where bloom filters are kept.
type FilterCache struct{ disk *localcache.Disk }

// Flags defines the settings.
func (f *FilterCache) Flags(flags *pflag.FlagSet) {
	parse := func(text string) (*localcache.Disk, error) {
		if text == "none" {
			return &localcache.Disk{}, nil
		}
		disk, err := parseDisk(text)
		return &disk, err
	}
	one(flags, &f.disk, "filter-cache", "FOLDER:SIZE", "", parse, "keep remote files' bloom filters here, or nowhere with none (default: 256MiB in the user's cache folder)")
}

// Disk has no Path if there is to be no cache.
func (f FilterCache) Disk() localcache.Disk {
	if f.disk != nil {
		return *f.disk
	}
	folder, err := os.UserCacheDir()
	if err != nil {
		return localcache.Disk{}
	}
	return localcache.Disk{Path: filepath.Join(folder, "thermocline", "filters"), Capacity: defaultFilterCacheBytes}
}
