package hudi

import (
	"maps"
	"slices"
	"sort"
	"strings"

	"github.com/zeebo/xxh3"
)

// Under returns the live files at or under a key of the origin.
func (s *Snapshot) Under(key string) (files []File) {
	path, inside := strings.CutPrefix(key, s.table.folder.prefix)
	if !inside && !strings.HasPrefix(s.table.folder.prefix, key+"/") && key != "" {
		return nil
	}
	if !inside || path == "" {
		for _, slice := range s.Slices {
			files = append(files, slice.Files()...)
		}
		return files
	}
	// In their order, the partitions that begin with some text are neighbours.
	gather := func(from string, wanted func(partition string) bool) {
		first := sort.Search(len(s.Slices), func(i int) bool { return s.Slices[i].Partition >= from })
		for i := first; i < len(s.Slices) && wanted(s.Slices[i].Partition); i++ {
			files = append(files, s.Slices[i].Files()...)
		}
	}
	gather(path, func(partition string) bool { return partition == path })
	gather(path+"/", func(partition string) bool { return strings.HasPrefix(partition, path+"/") })
	if _, isFile := parseDataFile(path); isFile && files == nil {
		parent, _ := splitPath(path)
		gather(parent, func(partition string) bool { return partition == parent })
		files = slices.DeleteFunc(files, func(file File) bool { return file.Key != key })
	}
	return files
}

// ChangedSince returns, in order, the partitions that were written, replaced, rolled back or cleaned
// since another snapshot of the table.
func (s *Snapshot) ChangedSince(old *Snapshot) []string {
	changed := map[string]bool{}
	for _, pair := range [][2]*Snapshot{{s, old}, {old, s}} {
		one, other := pair[0], pair[1]
		for partition, digest := range one.digests {
			if other.digests[partition] != digest {
				changed[partition] = true
			}
		}
		// In version 6 a log is live before its commit is, so completing that may change no file.
		for i, instant := range one.timeline.commits() {
			if !other.timeline.isCommitted(instant.time) {
				for path := range one.commits[i].written {
					partition, _ := splitPath(path)
					changed[partition] = true
				}
			}
		}
	}
	return slices.Sorted(maps.Keys(changed))
}

// digest sums, for each partition, the live files and the dead ones that have not been cleaned yet.
func (s *Snapshot) digest(listed listing) {
	s.digests = map[string]uint64{}
	for path := range listed {
		if file, ok := parseDataFile(path); ok && s.timeline.isCommitted(file.time) {
			s.digests[file.group.partition] += xxh3.HashString(path)
		}
	}
	for _, slice := range s.Slices {
		for _, file := range slice.Files() {
			s.digests[slice.Partition] += xxh3.HashStringSeed(file.Key, uint64(file.Size)+1)
		}
	}
}
