package skipping

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // the program's image has no zones

	"github.com/thermocline/thermocline/internal/hudi"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/metastore"
	"github.com/thermocline/thermocline/internal/origin"
	"github.com/thermocline/thermocline/skipping/internal/engines"
	"github.com/thermocline/thermocline/skipping/internal/index"
	"github.com/thermocline/thermocline/skipping/internal/predicate"
	"github.com/thermocline/thermocline/skipping/internal/table"
)

var (
	// ErrBadQuery marks a FilesQuery that is wrong in itself.
	ErrBadQuery = errors.New("cannot list the files")
	// ErrNoFiles marks a location that is missing or holds no data.
	ErrNoFiles = table.ErrEmpty
	// ErrUnsupported marks a table whose live files cannot be told, or cannot be given to the engine that was named.
	ErrUnsupported = errors.New("refused")
)

// FilesQuery asks which of a table's live files may hold a matching row.
type FilesQuery struct {
	// Target is a folder's URL, or DB.TABLE.
	Target string `json:"target"`
	// Where is a SQL condition. Empty matches every row.
	Where string `json:"where,omitempty"`
	// TimeZone names that of the engine's session. Empty allows for all.
	TimeZone string `json:"time_zone,omitempty"`
	// ReadOptimized leaves out Hudi's logs, as a read-optimized query does.
	ReadOptimized bool `json:"read_optimized,omitempty"`
	// Engine, if it is duckdb, spark or trino, asks for Selection.Text.
	Engine string `json:"engine,omitempty"`
}

// Selection is the answer to a FilesQuery.
type Selection struct {
	Files []File `json:"files"`
	// Live and LiveBytes count all the files that were listed.
	Live      int      `json:"live"`
	LiveBytes int64    `json:"live_bytes"`
	RuledOut  RuledOut `json:"ruled_out"`
	// UnlistedPartitions were ruled out by their names in the catalog. Their files are counted nowhere.
	UnlistedPartitions int `json:"unlisted_partitions"`
	// Notes say what could not be used.
	Notes []string `json:"notes,omitempty"`
	// Text is the answer as the engine takes it.
	Text string `json:"text,omitempty"`
}

// File is one that may hold a match.
type File struct {
	Path  string `json:"path"`
	Bytes int64  `json:"bytes"`
	// Kind is base, for a Parquet file, or log.
	Kind string `json:"kind"`
}

// RuledOut counts each file once, for the first index that ruled it out.
type RuledOut struct {
	Partitions    int `json:"partitions"`
	MetadataTable int `json:"metadata_table"`
	Footers       int `json:"footers"`
	RecordKeys    int `json:"record_keys"`
	BloomFilters  int `json:"bloom_filters"`
}

// attempts allows for files that a writer replaces, or the cleaner deletes, between the listing and the read.
const attempts = 3

// Files never leaves out a file that holds a match. The catalog is needed only for DB.TABLE. Progress,
// which may be nil, is told of the footers that are read.
func (f *Finder) Files(ctx context.Context, catalog metastore.Catalog, query FilesQuery, progress func(done, total int)) (Selection, error) {
	where, err := query.check()
	if err != nil {
		return Selection{}, fmt.Errorf("%w: %w", ErrBadQuery, err)
	}
	list, name, err := f.lister(catalog, query.Target, where)
	if err != nil {
		return Selection{}, fmt.Errorf("%w: %w", ErrBadQuery, err)
	}
	remembered, release, err := f.tables.Take(ctx, name)
	if err != nil {
		return Selection{}, err
	}
	defer release()
	for attempt := 1; ; attempt++ {
		listing, err := list(ctx, remembered.Listing())
		if errors.Is(err, table.ErrUnsupported) || errors.Is(err, hudi.ErrUnsupported) {
			err = fmt.Errorf("%w: %w", ErrUnsupported, err)
		}
		if err != nil {
			return Selection{}, err
		}
		answer, err := remembered.Select(ctx, listing, index.Request{Where: where, IgnoreLogs: query.ReadOptimized, Pages: f.pagesFor, Progress: progress})
		if err == nil {
			return query.present(listing, answer)
		}
		if attempt == attempts || !errors.Is(err, origin.ErrChanged) && !errors.Is(err, origin.ErrNotFound) {
			return Selection{}, err
		}
	}
}

func (q FilesQuery) check() (where *predicate.Predicate, err error) {
	if q.Engine != "" && !slices.Contains(engines.Names, q.Engine) {
		return nil, fmt.Errorf("%.100q is no engine; want one of %s", q.Engine, strings.Join(engines.Names, ", "))
	}
	var zone *time.Location
	if q.TimeZone != "" {
		if zone, err = time.LoadLocation(q.TimeZone); err != nil || zone == time.Local {
			return nil, fmt.Errorf("%.100q is no time zone; want a name such as UTC or Europe/Paris", q.TimeZone)
		}
	}
	if where, err = predicate.Parse(q.Where, zone); err != nil {
		return nil, fmt.Errorf("the condition: %w", err)
	}
	return where, nil
}

// Table returns the catalog's table that the query is about, unless its target is a URL.
func (q FilesQuery) Table() (_ lake.Table, isNamed bool) {
	target, err := lake.ParseTarget(q.Target)
	return target.Table, err == nil && target.Name == lake.UnknownPartitions && !strings.Contains(q.Target, "/")
}

type lister func(ctx context.Context, last *table.Listing) (*table.Listing, error)

func (f *Finder) lister(catalog metastore.Catalog, target string, where *predicate.Predicate) (_ lister, name string, _ error) {
	if named, isNamed := (FilesQuery{Target: target}).Table(); isNamed && catalog != nil {
		return func(ctx context.Context, last *table.Listing) (*table.Listing, error) {
			return f.storage.ListTable(ctx, catalog, named, func(p *table.Partition) bool { return index.MayMatch(where, p) }, last)
		}, named.String(), nil
	}
	location, err := lake.ParseLocation(target)
	if err != nil {
		return nil, "", fmt.Errorf("%.200q is neither DB.TABLE nor a URL such as s3://lake/sales.db/orders; on a command line, a folder's path begins with / or ./", target)
	}
	return func(ctx context.Context, last *table.Listing) (*table.Listing, error) {
		return f.storage.Relist(ctx, location, last)
	}, string(location), f.checkReach(location)
}

func (q FilesQuery) present(listing *table.Listing, answer index.Answer) (Selection, error) {
	s := Selection{Files: []File{}, UnlistedPartitions: listing.Unlisted, Notes: answer.Notes}
	if listing.Hudi != nil && listing.Hudi.Distrust != nil {
		s.Notes = append(s.Notes, fmt.Sprintf("Storage was listed in place of the metadata table: %v.", listing.Hudi.Distrust))
	}
	counts := [...]*int{
		index.Kept: new(int), index.ByPartition: &s.RuledOut.Partitions, index.ByMetadataTable: &s.RuledOut.MetadataTable,
		index.ByFooter: &s.RuledOut.Footers, index.ByRecordKey: &s.RuledOut.RecordKeys, index.ByBloomFilter: &s.RuledOut.BloomFilters,
	}
	// Hadoop's engines know S3 by the scheme that they were given.
	spell := func(location lake.Location) string { return string(location) }
	if scheme, _, _ := strings.Cut(q.Target, ":"); scheme == "s3a" || scheme == "s3n" {
		spell = func(location lake.Location) string { return scheme + strings.TrimPrefix(string(location), "s3") }
	}
	choice := engines.Choice{IsHudi: listing.Hudi != nil}
	for i := range listing.Files {
		file, verdict := &listing.Files[i], answer.Verdicts[i]
		add := func(object origin.Object, kind string) {
			s.Live, s.LiveBytes = s.Live+1, s.LiveBytes+object.Size
			if *counts[verdict]++; verdict == index.Kept {
				s.Files = append(s.Files, File{Path: spell(file.Location(object)), Bytes: object.Size, Kind: kind})
			}
		}
		if file.Key != "" {
			if add(file.Object, "base"); q.Engine != "" {
				choice.Add(spell(file.Location(file.Object)), verdict)
			}
		}
		if !q.ReadOptimized {
			for _, log := range file.Logs {
				add(log, "log")
				choice.HasLogs = choice.HasLogs || verdict == index.Kept
			}
		}
	}
	if q.Engine == "" {
		return s, nil
	}
	text, notes, err := choice.For(q.Engine)
	if err != nil {
		return Selection{}, fmt.Errorf("%w: %w", ErrUnsupported, err)
	}
	s.Text, s.Notes = text, append(s.Notes, notes...)
	return s, nil
}
