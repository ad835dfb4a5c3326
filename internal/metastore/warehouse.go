package metastore

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/zeebo/xxh3"

	"github.com/thermocline/thermocline/internal/lake"
)

// maxFolderDepth ends a loop of symbolic links.
const maxFolderDepth = 32

// warehouse reads a folder laid out as DB.db/TABLE/KEY=VALUE/…, and never writes to it.
type warehouse string

// folder is a partition's folder as it was listed.
type folder struct {
	Partition
	fingerprint int64
}

// entry is a name in a folder, after symbolic links.
type entry struct {
	name  string
	isDir bool
}

// entries lists what is not hidden in a folder. What vanishes meanwhile is left out.
func entries(path string) (visible []entry, err error) {
	listed, err := os.ReadDir(path)
	if err != nil && !isAbsent(err) {
		return nil, err
	}
	for _, child := range listed {
		found := entry{name: child.Name(), isDir: child.IsDir()}
		if child.Type()&fs.ModeSymlink != 0 {
			found.isDir = isFolder(filepath.Join(path, found.name))
		}
		if !lake.IsHidden(found.name) {
			visible = append(visible, found)
		}
	}
	return visible, nil
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func isAbsent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) ||
		errors.Is(err, syscall.ENAMETOOLONG) || errors.Is(err, syscall.ELOOP)
}

// databases returns each one's folder.
func (w warehouse) databases() (map[string]string, error) {
	// A warehouse that is not mounted is a failure, not a lake from which all was dropped.
	if _, err := os.Stat(string(w) + "/."); err != nil {
		return nil, err
	}
	children, err := entries(string(w))
	databases := map[string]string{}
	for _, child := range children {
		if name, isDatabase := strings.CutSuffix(strings.ToLower(child.name), ".db"); isDatabase && child.isDir {
			databases[name] = filepath.Join(string(w), child.name)
		}
	}
	return databases, err
}

// tables returns each table's folder, for one database or, with an empty name, all.
func (w warehouse) tables(only string) (map[lake.Table]string, error) {
	databases, err := w.databases()
	tables := map[lake.Table]string{}
	for database, path := range databases {
		if only != "" && database != only {
			continue
		}
		children, err := entries(path)
		if err != nil {
			return nil, err
		}
		for _, child := range children {
			if child.isDir {
				tables[lake.NewTable(database, child.name)] = filepath.Join(path, child.name)
			}
		}
	}
	return tables, err
}

// table returns a table's folder, or nothing. It lists the warehouse only if that is spelt otherwise.
func (w warehouse) table(table lake.Table) (string, error) {
	isPlain := func(name string) bool { return name != "" && !lake.IsHidden(name) && !strings.Contains(name, "/") }
	if path := filepath.Join(string(w), table.Database+".db", table.Name); isPlain(table.Database) && isPlain(table.Name) && isFolder(path) {
		return path, nil
	}
	tables, err := w.tables(table.Database)
	return tables[table], err
}

// tableFolder reads the partitions of one table.
type tableFolder struct {
	path   string
	format Format
	// leafDepth is nil unless only names are wanted. It then holds the number of keys, once that is known.
	leafDepth *int
}

func openTableFolder(path string) tableFolder {
	table := tableFolder{path: path}
	if snapshots, _ := fs.Glob(os.DirFS(path), "metadata/*.metadata.json"); len(snapshots) > 0 {
		table.format = Iceberg
	} else if _, err := os.Stat(filepath.Join(path, "_delta_log")); err == nil {
		table.format = Delta
	} else if _, err := os.Stat(filepath.Join(path, ".hoodie")); err == nil {
		table.format = Hudi
	}
	return table
}

// all returns the table's partitions by name.
func (t tableFolder) all() (map[string]folder, error) {
	found := map[string]folder{}
	return found, t.collect(found, lake.Unpartitioned, t.path)
}

// names is all, without describing the partitions, and so without listing each.
func (t tableFolder) names() (map[string]folder, error) {
	t.leafDepth = new(int)
	return t.all()
}

// named returns at least those of the named partitions that exist. It reads the whole table only
// when a name is not a folder's own spelling.
func (t tableFolder) named(names []string) (map[string]folder, error) {
	found := map[string]folder{}
	for _, name := range names {
		if canonical, err := lake.CanonicalPartitionName(name); err != nil || canonical != name {
			return t.all()
		}
		if path := filepath.Join(t.path, name); isFolder(path) {
			if err := t.collect(found, name, path); err != nil {
				return nil, err
			}
		}
		if _, ok := found[name]; !ok {
			return t.all()
		}
	}
	return found, nil
}

// collect adds the partitions at or under a folder: the deepest folders named KEY=VALUE.
func (t tableFolder) collect(found map[string]folder, name, path string) error {
	depth := strings.Count(name, "=")
	if t.leafDepth != nil && depth > 0 && depth == *t.leafDepth {
		found[name] = folder{}
		return nil
	}
	children, err := entries(path)
	if err != nil {
		return err
	}
	isLeaf := true
	for _, child := range children {
		if !child.isDir {
			continue
		}
		if childName, err := lake.CanonicalPartitionName(strings.TrimPrefix(name+"/"+child.name, "/")); err == nil {
			isLeaf = false
			if err := t.collect(found, childName, filepath.Join(path, child.name)); err != nil {
				return err
			}
		}
	}
	if !isLeaf {
		return nil
	}
	if t.leafDepth != nil {
		if found[name] = (folder{}); len(children) > 0 {
			*t.leafDepth = depth
		}
		return nil
	}
	info, err := os.Stat(path)
	if err != nil {
		return exceptAbsent(err)
	}
	listing := xxh3.New()
	bytes, err := measure(listing, path, children, 0)
	found[name] = folder{
		Partition: Partition{
			Location: lake.Location("file://" + path), Bytes: bytes, Created: info.ModTime().UTC(),
			Format: t.format, Hudi: layout{t.format, lake.Location("file://" + t.path)}.hudi(),
		},
		fingerprint: int64(listing.Sum64()),
	}
	return err
}

func exceptAbsent(err error) error {
	if isAbsent(err) {
		return nil
	}
	return err
}

// measure sums the data files under a path, and adds their names, sizes and times to a hash.
func measure(listing *xxh3.Hasher, path string, children []entry, depth int) (bytes int64, err error) {
	for _, child := range children {
		childPath := filepath.Join(path, child.name)
		if !child.isDir {
			if info, err := os.Stat(childPath); err == nil {
				fmt.Fprintf(listing, "%q %d %d\n", childPath, info.Size(), info.ModTime().UnixNano())
				bytes += info.Size()
			} else if !isAbsent(err) {
				return 0, err
			}
		} else if depth < maxFolderDepth {
			grandchildren, err := entries(childPath)
			if err != nil {
				return 0, err
			}
			below, err := measure(listing, childPath, grandchildren, depth+1)
			if err != nil {
				return 0, err
			}
			bytes += below
		}
	}
	return bytes, nil
}
