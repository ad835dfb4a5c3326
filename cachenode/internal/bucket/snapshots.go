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
}

// snapshots finds the Iceberg, Delta and Hudi tables, whose listings have dead files. The hot set names
// those that are tagged. One that is admitted otherwise is known by the folder of its log.
type snapshots struct {
	bucket *Bucket
	hot    Hot
	// isTable has the folders that were looked at.
	isTable map[string]bool
}

// tableOver returns the folder of the table that a file or a folder lies in.
func (s snapshots) tableOver(ctx context.Context, key string) (folder string, found bool) {
	root := s.bucket.Root()
	location := root.Join(strings.TrimSuffix(key, "/"))
	if table, found := s.hot.AsRead(location); found {
		if folder, _ = root.Rel(table); folder != "" {
			folder += "/"
		}
		return folder, true
	}
	if s.hot.Covers(location) || !s.bucket.options.Admits(location) {
		return "", false
	}
	for name := range strings.SplitAfterSeq(key, "/") {
		if _, known := s.isTable[folder]; !known {
			s.isTable[folder] = s.hasLog(ctx, folder)
		}
		if s.isTable[folder] {
			return folder, true
		}
		folder += name
	}
	return "", false
}

// hasLog takes a folder that it may not list for a plain one, as those above a location often are.
func (s snapshots) hasLog(ctx context.Context, folder string) bool {
	firstPage := func(folder string) origin.Page {
		page, _ := s.bucket.origin.ListShared(ctx, origin.Query{Prefix: folder, Delimiter: "/"})
		return page
	}
	below := firstPage(folder).Folders
	has := func(name string) bool { return slices.Contains(below, folder+name) }
	return has("_delta_log/") || has(".hoodie/") ||
		has("metadata/") && slices.ContainsFunc(firstPage(folder+"metadata/").Objects, func(object origin.Object) bool {
			return strings.HasSuffix(object.Key, ".metadata.json") || strings.HasSuffix(object.Key, "-m0.avro")
		})
}

// List implements origin.Lister. It leaves out the files of such tables, and leaps over their further pages.
func (s snapshots) List(ctx context.Context, query origin.Query) (origin.Page, error) {
	listed, err := s.bucket.origin.ListShared(ctx, query)
	page := origin.Page{Next: listed.Next}
	for i, object := range listed.Objects {
		if table, found := s.tableOver(ctx, object.Key); !found {
			page.Objects = append(page.Objects, object)
		} else if i == len(listed.Objects)-1 && page.Next != nil {
			page.Next = &origin.Cursor{After: max(table+afterFolder, object.Key)}
		}
	}
	return page, err
}

func (b *Bucket) snapshots(hot Hot) snapshots {
	return snapshots{bucket: b, hot: hot, isTable: map[string]bool{}}
}

// KeepsSnapshots reports whether a location lies in a table that a load leaves alone.
func (b *Bucket) KeepsSnapshots(ctx context.Context, location lake.Location, hot Hot) bool {
	key, ok := b.Root().Rel(location)
	return ok && b.snapshots(hot).covers(ctx, key)
}

func (s snapshots) covers(ctx context.Context, folder string) bool {
	if folder != "" {
		folder += "/"
	}
	_, found := s.tableOver(ctx, folder)
	return found
}
