package bucket

import (
	"context"
	"slices"
	"strings"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/origin"
)

// afterFolder, appended to a folder, sorts after the keys in it and is still valid UTF-8.
const afterFolder = "\U0010FFFF"

// Hot is what the hot set says of a location.
type Hot interface {
	Covers(lake.Location) bool
	// Columns returns none for a file that is to be loaded whole.
	Columns(lake.Location) []string
	// AsRead returns the table over a location, if that is cached as it is read.
	AsRead(lake.Location) (table lake.Location, found bool)
	// Hudi returns the hot location over another, and the folder of its table if that is Hudi's.
	Hudi(lake.Location) (hot, table lake.Location)
}

// snapshots finds the Iceberg, Delta and Hudi tables, whose listings have dead files. The hot set names
// those that are tagged. One that is admitted otherwise is known by the folder of its log.
type snapshots struct {
	bucket *Bucket
	hot    Hot
	// looked has the folders that were looked at, with nil for a plain one.
	looked map[string]*tablePart
	// leftOut has the folders in Hudi tables that List has left out, each with its table.
	leftOut map[string]lake.Location
}

// tablePart is such a table, or a tagged partition of one.
type tablePart struct {
	// folder is empty, or ends in a slash.
	folder string
	// hudi is the table's own folder, if its live files can be told.
	hudi lake.Location
}

func asFolder(key string) string { return strings.TrimPrefix(key+"/", "/") }

// partOver returns the part that a file or a folder lies in.
func (s snapshots) partOver(ctx context.Context, key string) (_ tablePart, found bool) {
	root := s.bucket.Root()
	location := root.Join(strings.TrimSuffix(key, "/"))
	_, asRead := s.hot.AsRead(location)
	if hot, table := s.hot.Hudi(location); asRead || table != "" {
		folder, _ := root.Rel(hot)
		return tablePart{asFolder(folder), table}, true
	}
	if s.hot.Covers(location) || !s.bucket.options.Admits(location) {
		return tablePart{}, false
	}
	folder := ""
	for name := range strings.SplitAfterSeq(key, "/") {
		if _, known := s.looked[folder]; !known {
			s.looked[folder] = s.tableAt(ctx, folder)
		}
		if table := s.looked[folder]; table != nil {
			return *table, true
		}
		folder += name
	}
	return tablePart{}, false
}

// tableAt takes a folder that it may not list for a plain one, as those above a location often are.
func (s snapshots) tableAt(ctx context.Context, folder string) *tablePart {
	firstPage := func(folder string) origin.Page {
		page, _ := s.bucket.origin.ListShared(ctx, origin.Query{Prefix: folder, Delimiter: "/"})
		return page
	}
	below := firstPage(folder).Folders
	has := func(name string) bool { return slices.Contains(below, folder+name) }
	isIcebergs := func(object origin.Object) bool {
		return strings.HasSuffix(object.Key, ".metadata.json") || strings.HasSuffix(object.Key, "-m0.avro")
	}
	switch {
	case has(".hoodie/"): // it may also have the others' logs, as a translation of its own
		return &tablePart{folder, s.bucket.Root().Join(strings.TrimSuffix(folder, "/"))}
	case has("_delta_log/") || has("metadata/") && slices.ContainsFunc(firstPage(folder+"metadata/").Objects, isIcebergs):
		return &tablePart{folder: folder}
	}
	return nil
}

// List implements origin.Lister. It leaves out the files of such tables, and leaps over their further pages.
func (s snapshots) List(ctx context.Context, query origin.Query) (origin.Page, error) {
	listed, err := s.bucket.origin.ListShared(ctx, query)
	page := origin.Page{Next: listed.Next}
	for i, object := range listed.Objects {
		part, found := s.partOver(ctx, object.Key)
		if !found {
			page.Objects = append(page.Objects, object)
			continue
		}
		if part.hudi != "" {
			s.leftOut[part.folder] = part.hudi
		}
		if i == len(listed.Objects)-1 && page.Next != nil {
			page.Next = &origin.Cursor{After: max(part.folder+afterFolder, object.Key)}
		}
	}
	return page, err
}

func (b *Bucket) snapshots(hot Hot) snapshots {
	return snapshots{bucket: b, hot: hot, looked: map[string]*tablePart{}, leftOut: map[string]lake.Location{}}
}

// KeepsSnapshots reports whether a location lies in a table that a load leaves alone.
func (b *Bucket) KeepsSnapshots(ctx context.Context, location lake.Location, hot Hot) bool {
	key, ok := b.Root().Rel(location)
	if !ok {
		return false
	}
	part, found := b.snapshots(hot).partOver(ctx, asFolder(key))
	return found && part.hudi == ""
}
