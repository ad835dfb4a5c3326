package react

import (
	"context"
	"slices"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/store"
)

// tagSet holds the tags that one transaction has read, with its changes.
type tagSet struct {
	tx *store.Tx
	// tables has an entry, if only an empty one, for each partition that has been read.
	tables map[lake.Table]map[string][]*store.Tag
	// whole has the tables and databases that have been read entirely.
	whole map[lake.Table]bool
	dirty map[*store.Tag]bool
}

func newTagSet(tx *store.Tx) *tagSet {
	return &tagSet{tx: tx, tables: map[lake.Table]map[string][]*store.Tag{}, whole: map[lake.Table]bool{}, dirty: map[*store.Tag]bool{}}
}

func (s *tagSet) put(partition lake.Partition, tags []*store.Tag) {
	if s.tables[partition.Table] == nil {
		s.tables[partition.Table] = map[string][]*store.Tag{}
	}
	s.tables[partition.Table][partition.Name] = tags
}

// learn takes in what was read, except about the partitions that are already held.
func (s *tagSet) learn(read []store.Tag, asked ...lake.Partition) {
	found := map[lake.Partition][]*store.Tag{}
	for _, partition := range asked {
		found[partition] = nil
	}
	for i, tag := range read {
		found[tag.Partition] = append(found[tag.Partition], &read[i])
	}
	for partition, tags := range found {
		if _, held := s.tables[partition.Table][partition.Name]; !held {
			s.put(partition, tags)
		}
	}
}

// prefetch reads the partitions that events name in a few statements, and not their whole tables.
func (s *tagSet) prefetch(ctx context.Context, events []lake.Event) error {
	var named []lake.Partition
	seen := map[lake.Partition]bool{}
	for _, event := range events {
		for _, change := range event.Changes {
			if partition := change.Partition; !seen[partition] && partition.Name != lake.UnknownPartitions {
				seen[partition], named = true, append(named, partition)
			}
		}
	}
	read, err := s.tx.PartitionTags(ctx, named)
	s.learn(read, named...)
	return err
}

// on returns the tags on a partition, a whole table or a whole database.
func (s *tagSet) on(ctx context.Context, scope lake.Partition) (tags []*store.Tag, err error) {
	if scope.Name != lake.UnknownPartitions {
		if _, held := s.tables[scope.Table][scope.Name]; !held && !s.whole[scope.Table] {
			var read []store.Tag
			read, err = s.tx.PartitionTags(ctx, []lake.Partition{scope})
			s.learn(read, scope)
		}
		return s.tables[scope.Table][scope.Name], err
	}
	if !s.whole[scope.Table] {
		read, err := s.tx.TableTags(ctx, scope.Table)
		if err != nil {
			return nil, err
		}
		s.learn(read)
		s.whole[scope.Table] = true
	}
	gather := func(table lake.Table) {
		for _, held := range s.tables[table] {
			tags = append(tags, held...)
		}
	}
	if gather(scope.Table); scope.Table.Name == "" {
		for table := range s.tables {
			if table.Database == scope.Table.Database && table.Name != "" {
				gather(table)
			}
		}
	}
	return tags, nil
}

// insert reports false if the partition already has a tag for that cluster.
func (s *tagSet) insert(ctx context.Context, tag *store.Tag) (bool, error) {
	others, err := s.on(ctx, tag.Partition)
	if err != nil || slices.ContainsFunc(others, func(other *store.Tag) bool { return other.Cluster == tag.Cluster }) {
		return false, err
	}
	s.put(tag.Partition, append(others, tag))
	s.dirty[tag] = true
	return true, nil
}

func (s *tagSet) remove(ctx context.Context, tag *store.Tag) error {
	delete(s.dirty, tag)
	s.put(tag.Partition, slices.DeleteFunc(slices.Clone(s.tables[tag.Partition.Table][tag.Partition.Name]), func(other *store.Tag) bool { return other == tag }))
	return s.tx.DeleteTag(ctx, *tag)
}

func (s *tagSet) save(ctx context.Context) error {
	edited := make([]store.Tag, 0, len(s.dirty))
	for tag := range s.dirty {
		edited = append(edited, *tag)
	}
	return s.tx.PutTags(ctx, edited...)
}
