package config

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/pflag"
)

// Layout holds what the commands that advise on a layout and write one have in common.
type Layout struct {
	Storage
	Files int
}

// Flags defines the settings.
func (l *Layout) Flags(flags *pflag.FlagSet) {
	l.Storage.Flags(flags)
	one(flags, &l.Files, "files", "N", "", parseFileCount, "the number of files in the new layout, over all partitions (default: as many as each has now)")
}

// LayoutAdvice holds the settings of advice.
type LayoutAdvice struct {
	Layout
	Where  []string
	Sample int64
}

// Flags defines the settings.
func (a *LayoutAdvice) Flags(flags *pflag.FlagSet) {
	a.Layout.Flags(flags)
	many(flags, &a.Where, "where", "EXPR", parseText, "a condition that queries use, in SQL")
	one(flags, &a.Sample, "sample", "SIZE", "256MiB", sizeFrom(1<<20), "read about this much data at most, besides the footers")
}

// LayoutRewrite holds the settings of a clustered copy.
type LayoutRewrite struct {
	Layout
	By, Blooms                      []string
	Curve, Compression, SpillFolder string
	Memory                          int64
}

// Flags defines the settings.
func (r *LayoutRewrite) Flags(flags *pflag.FlagSet) {
	r.Layout.Flags(flags)
	one(flags, &r.By, "by", "COLUMNS", "", parseColumnList, "cluster by these, up to 8, separated by commas; a struct's field is struct.field")
	one(flags, &r.Curve, "curve", "NAME", "hilbert", oneOf("linear", "zorder", "hilbert"), "linear, zorder or hilbert")
	one(flags, &r.Blooms, "bloom", "COLUMNS", "", parseColumnList, "write bloom filters for these")
	one(flags, &r.Compression, "compression", "NAME", "zstd", oneOf("zstd", "snappy", "gzip", "none"), "zstd, snappy, gzip or none")
	one(flags, &r.Memory, "memory", "SIZE", "1GiB", sizeFrom(128<<20), "keep the process within this much memory, and sort the rest on disk")
	one(flags, &r.SpillFolder, "spill-folder", "FOLDER", "", parseText, "where to sort on disk (default: beside a local target, or else the temporary folder)")
}

func parseFileCount(text string) (int, error) {
	const most = 1_000_000
	count, err := strconv.Atoi(text)
	if err != nil || count < 1 || count > most {
		return 0, fmt.Errorf("want a whole number from 1 to %d", most)
	}
	return count, nil
}

func parseColumnList(text string) (names []string, _ error) {
	for name := range strings.SplitSeq(text, ",") {
		if names = append(names, strings.TrimSpace(name)); strings.TrimSpace(name) == "" {
			return nil, errors.New("want names of columns, separated by commas")
		}
	}
	return names, nil
}

func sizeFrom(least int64) func(string) (int64, error) {
	return func(text string) (int64, error) {
		if size, err := parseSize(text); err != nil || size >= least {
			return size, err
		}
		return 0, fmt.Errorf("want %s or more", humanize.IBytes(uint64(least)))
	}
}
