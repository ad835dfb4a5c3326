package hudi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var (
	baseName = regexp.MustCompile(`^([^._][^_]*)_\d+-\d+-\d+_(\d+)\.(parquet|hfile|orc|lance)$`)
	logName  = regexp.MustCompile(`^\.([^_]+)_(\d+)\.log\.(\d+)(?:_\d+-\d+-\d+)?$`)
)

// File is a data file.
type File struct {
	// Key is relative to the origin.
	Key  string
	Size int64
}

// Slice is the live files of one file group.
type Slice struct {
	// Partition is the folder within the table, and empty for the table's own.
	Partition string
	// Base has no Key if the group has only logs so far.
	Base File
	// Logs are in the order in which they apply.
	Logs []File
}

// Files returns the base file, if any, and then the logs.
func (s Slice) Files() []File {
	if s.Base.Key == "" {
		return s.Logs
	}
	return append([]File{s.Base}, s.Logs...)
}

// listing has sizes by path within a table.
type listing map[string]int64

type fileGroup struct{ partition, id string }

// dataFile is what a file's name says.
type dataFile struct {
	path  string
	group fileGroup
	// time is that of the write, except in a log of version 6, where it is the base file's.
	time string
	// format is empty for a log.
	format  string
	version int
}

func parseDataFile(path string) (_ dataFile, ok bool) {
	partition, name := splitPath(path)
	if parts := baseName.FindStringSubmatch(name); parts != nil {
		return dataFile{path: path, group: fileGroup{partition, parts[1]}, time: parts[2], format: parts[3]}, true
	}
	if parts := logName.FindStringSubmatch(name); parts != nil {
		version, err := strconv.Atoi(parts[3])
		return dataFile{path: path, group: fileGroup{partition, parts[1]}, time: parts[2], version: version}, err == nil
	}
	return dataFile{}, false
}

// view turns the listings of a table, be it a metadata table, into slices.
type view struct {
	*timeline
	commits []commit
	history *history
}

// memory is what a table's views need not read again.
type memory struct {
	commits commitCache
	history history
}

func (m *memory) view(ctx context.Context, t *timeline) (view, error) {
	commits, err := m.commits.advance(ctx, t)
	return view{t, commits, &m.history}, err
}

type groupFiles struct {
	base dataFile
	logs []dataFile
}

// slices returns the live files among those listed in the partitions that are wanted. It fails if the
// listing lacks one that an active commit wrote, or has too little of it.
func (v view) slices(ctx context.Context, listed listing, wanted func(partition string) bool) ([]Slice, error) {
	written := listing{}
	for _, commit := range v.commits {
		for path, size := range commit.written {
			if partition, _ := splitPath(path); wanted(partition) {
				written[path] = max(written[path], size)
			}
		}
	}
	groups, err := v.groups(listed, written)
	if err != nil {
		return nil, err
	}
	if err := v.settleLogs(ctx, groups); err != nil {
		return nil, err
	}
	var live []Slice
	for _, group := range slices.SortedFunc(maps.Keys(groups), func(a, b fileGroup) int {
		return cmp.Or(cmp.Compare(a.partition, b.partition), cmp.Compare(a.id, b.id))
	}) {
		slice := Slice{Partition: group.partition}
		for _, found := range append(groups[group].logs, groups[group].base) {
			if found.path == "" {
				continue
			}
			size, isListed := listed[found.path]
			file := File{v.table.prefix + found.path, size}
			switch {
			case !isListed:
				return nil, v.table.blame(file.Key, errors.New("a commit wrote it, and it is missing"))
			case size < written[found.path]:
				return nil, v.table.blame(file.Key, fmt.Errorf("it is cut short: it has %d bytes of the %d that were committed", size, written[found.path]))
			case found.format == "":
				slice.Logs = append(slice.Logs, file)
			case found.format != v.config.baseFormat:
				return nil, v.table.blame(file.Key, unsupportedFormat(found.format))
			default:
				slice.Base = file
			}
		}
		live = append(live, slice)
	}
	return live, nil
}

func unsupportedFormat(format string) error {
	return fmt.Errorf("the base file format %.20s is %w: only Parquet is", strings.ToUpper(format), ErrUnsupported)
}

// groups gives each file group that is not replaced its newest committed base file and its committed logs.
func (v view) groups(listed, written listing) (map[fileGroup]*groupFiles, error) {
	replaced := map[fileGroup]bool{}
	for _, commit := range v.commits {
		for _, group := range commit.replaced {
			replaced[group] = true
		}
	}
	all := maps.Clone(written)
	maps.Copy(all, listed)
	groups := map[fileGroup]*groupFiles{}
	for path := range all {
		file, ok := parseDataFile(path)
		_, isWritten := written[path]
		switch {
		case !ok && isWritten && !strings.HasSuffix(path, ".cdc"):
			return nil, v.table.blame(v.table.prefix+path, errors.New("a commit wrote it, and its name is neither a base file's nor a log's"))
		case !ok || replaced[file.group]:
			continue
		case len(v.instants) == 0:
			return nil, fmt.Errorf("%s has no instants, though the table has data files", v.table.sub(v.config.timeline))
		case !v.isCommitted(file.time) && !v.awaitsBase(file):
			continue
		}
		if groups[file.group] == nil {
			groups[file.group] = &groupFiles{}
		}
		group := groups[file.group]
		if file.format == "" {
			group.logs = append(group.logs, file)
			continue
		}
		// A task that was retried may have left a twin, which no commit names.
		old := group.base
		if cmp.Or(cmp.Compare(file.time, old.time), cmp.Compare(written[path], written[old.path]),
			cmp.Compare(all[path], all[old.path]), cmp.Compare(path, old.path)) > 0 {
			group.base = file
		}
	}
	return groups, nil
}

// awaitsBase reports whether a log of version 6 is named after a compaction that has not finished.
func (v view) awaitsBase(file dataFile) bool {
	return file.format == "" && !v.config.completesByName() && v.instants[file.time].action == "compaction"
}

// settleLogs drops the logs that a base file has absorbed, and sorts the rest. Those on both sides of a
// pending compaction stay, so its plan need not be read.
func (v view) settleLogs(ctx context.Context, groups map[fileGroup]*groupFiles) error {
	archived := map[string]bool{}
	for _, group := range groups {
		for _, log := range group.logs {
			if _, active := v.instants[log.time]; !active && v.config.completesByName() {
				archived[log.time] = true
			}
		}
	}
	if err := v.history.recall(ctx, v.timeline, archived); err != nil {
		return err
	}
	joined := func(log dataFile) string {
		return cmp.Or(v.instants[log.time].completed, (*v.history)[log.time], log.time)
	}
	for _, group := range groups {
		group.logs = slices.DeleteFunc(group.logs, func(log dataFile) bool { return joined(log) < group.base.time })
		slices.SortFunc(group.logs, func(a, b dataFile) int {
			return cmp.Or(cmp.Compare(joined(a), joined(b)), cmp.Compare(a.version, b.version), cmp.Compare(a.path, b.path))
		})
	}
	return nil
}
