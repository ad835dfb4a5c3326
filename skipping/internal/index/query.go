package index

import (
	"context"
	"fmt"
	"slices"

	"github.com/thermocline/thermocline/localcache"
	"github.com/thermocline/thermocline/skipping/internal/footer"
	"github.com/thermocline/thermocline/skipping/internal/predicate"
	"github.com/thermocline/thermocline/skipping/internal/table"
)

// Verdict says which index ruled a file out. They are asked in this order, the cheapest first.
type Verdict uint8

// The verdicts.
const (
	Kept Verdict = iota
	ByPartition
	ByMetadataTable
	ByFooter
	ByRecordKey
	ByBloomFilter
)

// Request is one question to a table.
type Request struct {
	Where *predicate.Predicate
	// IgnoreLogs answers for a reader of Hudi's base files alone.
	IgnoreLogs bool
	// Pages returns the cache through which a file's bloom filters are read, or nil for none.
	Pages func(*table.File) *localcache.Cache
	// Progress, if set, is told of each footer that is read.
	Progress func(done, total int)
}

// Answer has a verdict for each of a listing's files.
type Answer struct {
	Verdicts []Verdict
	// Notes say, in sentences, what could not be used.
	Notes []string
}

// query is a request on its way through the indexes.
type query struct {
	*Table
	Request
	Answer
	files   []table.File
	columns []string
	// open has the files that are yet to be ruled out, and may be.
	open []int
	// folders has, for each file, what its partition says of the columns.
	folders [][]predicate.Stats
	// known has the summaries that were needed.
	known []summary
	// places has where the columns lie in each shape of those.
	places map[*shape][]int
	// isMixed marks the columns whose type differs between files.
	isMixed []bool
}

// Select rules out what it can. It fails rather than guess at a file that it cannot read.
func (t *Table) Select(ctx context.Context, listing *table.Listing, request Request) (Answer, error) {
	t.follow(listing)
	t.forgetDead(listing)
	q := &query{Table: t, Request: request, files: listing.Files, columns: request.Where.Columns()}
	q.Verdicts, q.isMixed = make([]Verdict, len(q.files)), make([]bool, len(q.columns))
	if q.hudi != nil {
		q.known = q.hudi.known
	} else {
		q.known = make([]summary, len(q.files))
	}
	for _, part := range q.Where.Unread() {
		q.note("%.200s is not understood, so it is taken to match any row.", part)
	}
	if q.hudi != nil && len(q.columns) > 0 {
		if err := q.readSchema(ctx); err != nil {
			return Answer{}, err
		}
	}
	q.askPartitions()
	for _, ask := range []func(context.Context) error{q.askMetadataTable, q.askFooters, q.askFilters} {
		if len(q.open) == 0 {
			break
		}
		if err := ask(ctx); err != nil {
			return Answer{}, err
		}
	}
	return q.Answer, nil
}

func (q *query) note(format string, args ...any) {
	q.Notes = append(q.Notes, fmt.Sprintf(format, args...))
}

// MayMatch asks a partition's values alone.
func MayMatch(where *predicate.Predicate, partition *table.Partition) bool {
	return where.MayMatch(folderStats(where.Columns(), partition, nil))
}

func folderStats(columns []string, partition *table.Partition, hudi *hudiVersion) []predicate.Stats {
	stats := make([]predicate.Stats, len(columns))
	for i, name := range columns {
		if hudi == nil || hudi.printsPlainly(name) {
			stats[i], _ = partition.Stats(name)
		}
	}
	return stats
}

func (q *query) askPartitions() {
	var (
		last     *table.Partition
		stats    []predicate.Stats
		mayMatch bool
		withLogs int
	)
	q.folders, q.open = make([][]predicate.Stats, len(q.files)), make([]int, 0, len(q.files))
	for i := range q.files {
		file := &q.files[i]
		if file.Partition != last {
			last, stats = file.Partition, folderStats(q.columns, file.Partition, q.hudi)
			mayMatch = q.Where.MayMatch(stats)
		}
		switch q.folders[i] = stats; {
		case !mayMatch:
			q.Verdicts[i] = ByPartition
		case !slices.ContainsFunc(stats, func(s predicate.Stats) bool { return s.Folder == nil }):
		case len(file.Logs) > 0 && !q.IgnoreLogs:
			withLogs++
		case file.Key != "":
			q.open = append(q.open, i)
		}
	}
	if withLogs > 0 {
		q.note("Kept for their logs, which can change any row: %d of the file groups.", withLogs)
	}
}

// sift gives a verdict to the open files whose statistics, as fill leaves them, do not match.
func (q *query) sift(verdict Verdict, fill func(file int, stats []predicate.Stats)) {
	stats := make([]predicate.Stats, len(q.columns))
	q.open = slices.DeleteFunc(q.open, func(i int) bool {
		copy(stats, q.folders[i])
		if fill(i, stats); !q.Where.MayMatch(stats) {
			q.Verdicts[i] = verdict
		}
		return q.Verdicts[i] != Kept
	})
}

func (q *query) askMetadataTable(ctx context.Context) error {
	if q.hudi == nil {
		return nil
	}
	if q.hudi.listing.Hudi.RenamesColumns {
		q.note("The table can rename columns, so only partitions and %s rule files out.", recordKeyColumn)
		return nil
	}
	if err := q.hudi.readIndex(ctx, q.columns); err != nil {
		q.note("The metadata table's statistics were set aside for the files' own: %v.", err)
		return ctx.Err()
	}
	entries, types := make([][]packed, len(q.columns)), make([]predicate.Type, len(q.columns))
	for c, name := range q.columns {
		entries[c], types[c] = q.hudi.indexed[name], q.hudi.schema[name].Type
	}
	if !slices.ContainsFunc(entries, func(column []packed) bool { return column != nil }) {
		return nil
	}
	q.sift(ByMetadataTable, func(i int, stats []predicate.Stats) {
		for c := range stats {
			if stats[c].Folder == nil && entries[c] != nil && entries[c][i] != "" {
				stats[c] = entries[c][i].unpack(types[c])
			}
		}
	})
	// A file's footer has no more to say where the index has said all, and no filter could help.
	q.open = slices.DeleteFunc(q.open, func(i int) bool {
		for c := range entries {
			if q.folders[i][c].Folder == nil && (q.Where.Equates(c) || entries[c] == nil || entries[c][i] == "") {
				return false
			}
		}
		return true
	})
	if len(q.open) == 0 {
		for c, of := range types {
			if entries[c] != nil {
				q.Notes = append(q.Notes, q.Where.Doubts(c, of)...)
			}
		}
	}
	return nil
}

func (q *query) askFooters(ctx context.Context) error {
	var unread []int
	for _, i := range q.open {
		if q.known[i].shape == nil {
			q.known[i] = q.summaries[identify(&q.files[i])]
		}
		if q.known[i].shape == nil {
			unread = append(unread, i)
		}
	}
	// Hudi's filter is in the footer, so one that is about to be asked is worth a place in the page cache.
	var hasKeys bool
	if q.hudi != nil {
		_, hasKeys = q.recordKeys()
	}
	err := inParallel(ctx, unread, q.Progress, func(ctx context.Context, i int) error {
		var pages *localcache.Cache
		if hasKeys {
			pages = q.Pages(&q.files[i])
		}
		return withFooter(ctx, &q.files[i], pages, func(read *footer.Footer) error {
			q.known[i] = q.remember(&q.files[i], read)
			return nil
		})
	})
	if err != nil {
		return err
	}
	q.placeColumns()
	types := q.compareTypes()
	q.noteDoubts(types, q.siftFooters())
	return nil
}

func (q *query) placeColumns() {
	q.places = map[*shape][]int{}
	for _, i := range q.open {
		if s := q.known[i].shape; q.places[s] == nil {
			q.places[s] = make([]int, len(q.columns))
			for c, name := range q.columns {
				if q.places[s][c] = s.place(name); q.hudi != nil && q.hudi.listing.Hudi.RenamesColumns && name != recordKeyColumn {
					q.places[s][c] = ambiguous
				}
			}
		}
	}
}

// compareTypes returns the types that each column has. Engines convert those that differ, each in its own way.
func (q *query) compareTypes() [][]predicate.Type {
	types := make([][]predicate.Type, len(q.columns))
	for c, name := range q.columns {
		for s, places := range q.places {
			if places[c] >= 0 && !slices.Contains(types[c], s.types[places[c]]) {
				types[c] = append(types[c], s.types[places[c]])
			}
		}
		if q.hudi != nil && len(types[c]) > 0 && !slices.Contains(types[c], q.hudi.schema[name].Type) {
			types[c] = append(types[c], q.hudi.schema[name].Type)
		}
		if len(types[c]) > 1 {
			types[c] = slices.DeleteFunc(types[c], func(t predicate.Type) bool { return t.Kind == predicate.Opaque })
		}
		q.isMixed[c] = len(types[c]) > 1
	}
	return types
}

// fromFooter adds a file's statistics to those of its folder.
func (q *query) fromFooter(file int, stats []predicate.Stats) {
	known := q.known[file]
	for c, at := range q.places[known.shape] {
		if at < 0 || stats[c].Folder != nil {
			continue
		}
		if stats[c] = known.columns.skip(at).unpack(known.shape.types[at]); q.isMixed[c] {
			stats[c].Type = predicate.Type{}
		}
	}
}

// gaps counts, for one column, the files that were asked, those with no bounds, and those that only a NaN could make match.
type gaps struct{ asked, unbounded, mayHideNaN int }

func (q *query) siftFooters() []gaps {
	found := make([]gaps, len(q.columns))
	q.sift(ByFooter, func(i int, stats []predicate.Stats) {
		q.fromFooter(i, stats)
		for c := range stats {
			s := &stats[c]
			if s.Folder != nil {
				continue
			}
			found[c].asked++
			if !s.Bounded && !s.NoValues {
				found[c].unbounded++
			} else if s.MayHideNaN() && q.Where.MayMatch(stats) {
				if s.NoNaN = true; !q.Where.MayMatch(stats) {
					found[c].mayHideNaN++
				}
				s.NoNaN = false
			}
		}
	})
	return found
}

func (q *query) noteDoubts(types [][]predicate.Type, found []gaps) {
	if q.hudi != nil && q.hudi.listing.Hudi.RenamesColumns {
		return
	}
	for c, name := range q.columns {
		switch gaps := found[c]; {
		case gaps.asked == 0:
		case len(types[c]) == 0:
			q.note("No file that was read has one column named %.200q, so it rules nothing out.", name)
		case q.isMixed[c]:
			q.note("The column %.200q has several types among the files, so only its nulls count.", name)
		default:
			q.Notes = append(q.Notes, q.Where.Doubts(c, types[c][0])...)
			if gaps.unbounded > 0 && types[c][0].Kind != predicate.Opaque {
				q.note("The column %.200q is absent, or has no bounds that can be trusted, in %d of %d files.", name, gaps.unbounded, gaps.asked)
			}
			if gaps.mayHideNaN > 0 {
				q.note("The column %.200q may hold NaN, which can match, in %d of the files that are kept. An upper bound on it rules NaN out.", name, gaps.mayHideNaN)
			}
		}
	}
}
