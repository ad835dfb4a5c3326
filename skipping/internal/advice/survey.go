package advice

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/thermocline/thermocline/internal/origin"
	"github.com/thermocline/thermocline/skipping/internal/footer"
	"github.com/thermocline/thermocline/skipping/internal/predicate"
	"github.com/thermocline/thermocline/skipping/internal/table"
)

const footersAtOnce = 16

// partition is laid out by itself.
type partition struct {
	*table.Partition
	files       []table.File
	rows, bytes int64
	// whole has each column's statistics over all the files.
	whole []predicate.Stats
	// isRead tells, for each predicate, whether any file's bounds let it in.
	isRead []bool
	// planned is its number of files in a new layout.
	planned int

	sample
}

// described is what a footer says of the study's columns and predicates.
type described struct {
	rows  int64
	stats []predicate.Stats
	has   []bool
	// withinBounds and isRead differ where a bloom filter rules the file out.
	withinBounds, isRead []bool
}

// survey counts what is read today.
func (s *study) survey(ctx context.Context, files []table.File) error {
	s.today = Layout{Files: len(files), Reads: make([]Read, len(s.Where))}
	byFolder, done, withLogs := map[*table.Partition]*partition{}, 0, 0
	for batch := range slices.Chunk(files, footersAtOnce) {
		found := make([]described, len(batch))
		readers, ctx := errgroup.WithContext(ctx)
		for i, file := range batch {
			readers.Go(func() (err error) {
				if found[i], err = s.describe(ctx, file); err != nil {
					err = fmt.Errorf("read %s: %w", file.Location(file.Object), err)
				}
				return err
			})
		}
		if err := readers.Wait(); err != nil {
			return err
		}
		for i, file := range batch {
			if byFolder[file.Partition] == nil {
				byFolder[file.Partition] = &partition{Partition: file.Partition, isRead: make([]bool, len(s.Where))}
				s.partitions = append(s.partitions, byFolder[file.Partition])
			}
			s.count(byFolder[file.Partition], file, found[i])
			withLogs += min(len(file.Logs), 1)
		}
		done += len(batch)
		s.Progress("reading footers", done, len(files))
	}
	for p := range s.today.Reads {
		s.today.Reads[p].Share /= float64(max(s.bytes, 1))
	}
	if withLogs > 0 {
		s.note("%d file slices have logs, so only their partitions can rule them out today. The other figures hold after a compaction.", withLogs)
	}
	return nil
}

func (s *study) describe(ctx context.Context, file table.File) (described, error) {
	read := &footer.Footer{}
	if file.Key != "" {
		var err error
		if read, err = footer.Read(origin.ReaderAt(ctx, file.Partition.Origin, file.Object), file.Size); err != nil {
			return described{}, err
		}
	}
	d := described{rows: read.Rows, stats: make([]predicate.Stats, len(s.columns)), has: make([]bool, len(s.columns))}
	var filterErr error
	filtered := make([]predicate.Stats, len(s.columns))
	for i, c := range s.columns {
		d.stats[i], d.has[i] = file.Partition.Stats(c.name)
		filtered[i] = d.stats[i]
		stored := find(read, c.name)
		if d.has[i] || stored == nil {
			continue
		}
		d.stats[i], d.has[i] = stored.Stats, true
		// The footer's memory goes once nothing points into it.
		d.stats[i].Min, d.stats[i].Max = predicate.Value(strings.Clone(string(stored.Stats.Min))), predicate.Value(strings.Clone(string(stored.Stats.Max)))
		if len(file.Logs) > 0 {
			continue
		}
		if filtered[i] = d.stats[i]; stored.HasFilter {
			filter := read.Filter(stored)
			filtered[i].Holds = func(value predicate.Value) bool {
				holds, err := filter.Holds(value)
				filterErr = cmp.Or(filterErr, err)
				return holds
			}
		}
	}
	for p := range s.Where {
		d.withinBounds, d.isRead = append(d.withinBounds, s.mayMatch(p, d.stats)), append(d.isRead, s.mayMatch(p, filtered))
	}
	return d, filterErr
}

// find returns nil for a name that two columns share.
func find(read *footer.Footer, name string) (found *footer.Column) {
	for i := range read.Columns {
		if read.Columns[i].Name == name && found != nil {
			return nil
		} else if read.Columns[i].Name == name {
			found = &read.Columns[i]
		}
	}
	return found
}

func (s *study) count(part *partition, file table.File, d described) {
	if part.whole == nil {
		part.whole = d.stats
	}
	for i, stats := range d.stats {
		c := &s.columns[i]
		c.isKnown, c.isKey = c.isKnown || d.has[i], c.isKey || stats.Folder != nil
		if c.kind.Kind == predicate.Opaque {
			c.kind = stats.Type
		}
		if stats.Type != part.whole[i].Type {
			part.whole[i] = predicate.Stats{}
		} else if stats.Folder == nil {
			part.whole[i] = part.whole[i].Union(stats)
		}
	}
	if file.Key != "" {
		part.files = append(part.files, file)
	}
	part.rows, part.bytes, s.bytes = part.rows+d.rows, part.bytes+file.Size, s.bytes+file.Size
	for p, isRead := range d.isRead {
		if part.isRead[p] = part.isRead[p] || d.withinBounds[p]; isRead {
			s.today.Reads[p].Files++
			s.today.Reads[p].Share += float64(file.Size)
		}
	}
}
