package localcache

import (
	"maps"
	"strings"
	"sync/atomic"

	"github.com/thermocline/thermocline/localcache/internal/format"
	"github.com/thermocline/thermocline/localcache/internal/list"
)

// entry is one stay of one version of a file in the cache.
//
// Its id is random and goes into every checksum. So bytes from before an invalidation cannot
// pass for later ones, even under the same version.
type entry struct {
	list.Link[entry] // among its folder's files
	format.FileRecord
	identity uint64
	folder   *folder // nil once the entry has left the catalog

	// Most files have one page, and a map would cost more than all the rest.
	firstPage  *page
	laterPages map[int64]*page
	bytes      int64

	footerStart int64         // where the tail kept in memory starts, if hasFooter
	footerTried atomic.Uint32 // the tick of the last attempt to keep it
	pins        int32         // calls and fills that may yet add pages
	hasFooter   bool
	revoked     bool // invalidated or replaced: it takes no more pages
}

func newEntry(record format.FileRecord) *entry {
	return &entry{FileRecord: record, identity: format.Identity(record.Path, record.Version, record.Size)}
}

func (e *entry) is(file File) bool { return e.Size == file.Size && e.Version == file.Version }

func (e *entry) page(number int64) *page {
	if number == 0 {
		return e.firstPage
	}
	return e.laterPages[number]
}

// setPage adds a page, or removes it if p is nil.
func (e *entry) setPage(number int64, p *page) {
	switch {
	case number == 0:
		e.firstPage = p
	case p == nil:
		delete(e.laterPages, number)
	case e.laterPages == nil:
		e.laterPages = map[int64]*page{number: p}
	default:
		e.laterPages[number] = p
	}
}

// folder exists while some file lies under it.
type folder struct {
	list.Link[folder]        // among its parent's folders
	path              string // ends in a slash, or is empty for the root
	parent            *folder
	folders           list.List[folder, *folder]
	files             list.List[entry, *entry]
	bytes             int64
}

// catalog finds files by path and by folder.
type catalog struct {
	files   map[string]*entry
	folders map[string]*folder
	latest  *folder // where the last file went, as the next often does; nil once it is removed
}

func newCatalog() catalog {
	return catalog{files: map[string]*entry{}, folders: map[string]*folder{"": {}}}
}

// find returns the entry of exactly that version, or nil.
func (c *catalog) find(file File) *entry {
	if e := c.files[file.Path]; e != nil && e.is(file) {
		return e
	}
	return nil
}

// add takes an entry that has no pages, for a path that has no entry.
func (c *catalog) add(e *entry) {
	c.files[e.Path] = e
	if c.latest == nil || c.latest.path != folderPath(e.Path) {
		c.latest = c.folderAbove(e.Path)
	}
	e.folder = c.latest
	e.folder.files.Push(e)
}

// reserve makes room for that many files, and so spares the map its growth.
func (c *catalog) reserve(files int) {
	larger := make(map[string]*entry, files)
	maps.Copy(larger, c.files)
	c.files = larger
}

func folderPath(name string) string { return name[:strings.LastIndexByte(name, '/')+1] }

func (c *catalog) folderAbove(name string) *folder {
	path := folderPath(name)
	f := c.folders[path]
	if f == nil {
		f = &folder{path: path, parent: c.folderAbove(path[:len(path)-1])}
		f.parent.folders.Push(f)
		c.folders[path] = f
	}
	return f
}

// remove takes out an entry that has no pages.
func (c *catalog) remove(e *entry) {
	delete(c.files, e.Path)
	f := e.folder
	f.files.Remove(e)
	e.folder = nil
	for ; f.parent != nil && f.files.Front() == nil && f.folders.Front() == nil; f = f.parent {
		f.parent.folders.Remove(f)
		delete(c.folders, f.path)
		c.latest = nil
	}
}

// removeIfIdle takes out an entry that holds nothing and expects nothing.
func (c *catalog) removeIfIdle(e *entry) {
	if e.folder != nil && e.bytes == 0 && e.pins == 0 && !e.hasFooter {
		c.remove(e)
	}
}

// grow changes the bytes held of a file and of every folder above it.
func (e *entry) grow(bytes int64) {
	e.bytes += bytes
	for f := e.folder; f != nil; f = f.parent {
		f.bytes += bytes
	}
}

// match returns the file and the folder that a prefix names. Either may be nil.
func (c *catalog) match(prefix string) (*entry, *folder) {
	if prefix == "" || strings.HasSuffix(prefix, "/") {
		return nil, c.folders[prefix] // a file of that very name lies in this folder
	}
	return c.files[prefix], c.folders[prefix+"/"]
}

func (c *catalog) usage(prefix string) (bytes int64) {
	e, f := c.match(prefix)
	if e != nil {
		bytes += e.bytes
	}
	if f != nil {
		bytes += f.bytes
	}
	return bytes
}

// anyUnder returns some file that the prefix matches, or nil.
func (c *catalog) anyUnder(prefix string) *entry {
	e, f := c.match(prefix)
	for ; e == nil && f != nil; f = f.folders.Front() {
		e = f.files.Front()
	}
	return e
}
