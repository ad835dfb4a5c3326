package metastore

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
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

// entries lists a folder, following symbolic links. What vanishes meanwhile is left out.
func entries(path string) (infos []fs.FileInfo, err error) {
	listed, err := os.ReadDir(path)
	if err != nil && !isAbsent(err) {
		return nil, err
	}
	for _, entry := range listed {
		if info, err := os.Stat(filepath.Join(path, entry.Name())); err == nil {
			infos = append(infos, info)
		} else if !isAbsent(err) {
			return nil, err
		}
	}
	return infos, nil
}

func isAbsent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) ||
		errors.Is(err, syscall.ENAMETOOLONG) || errors.Is(err, syscall.ELOOP)
}

// isHidden is Hive's rule for names that hold no data.
func isHidden(name string) bool { return name[0] == '_' || name[0] == '.' }

// tables returns each table's folder, for one database or, with an empty name, all.
func (w warehouse) tables(database string) (map[lake.Table]string, error) {
	// A warehouse that is not mounted is a failure, not a lake from which all was dropped.
	if _, err := os.Stat(string(w)); err != nil {
		return nil, err
	}
	databases, err := entries(string(w))
	if err != nil {
		return nil, err
	}
	tables := map[lake.Table]string{}
	for _, candidate := range databases {
		name, isDatabase := strings.CutSuffix(strings.ToLower(candidate.Name()), ".db")
		if !isDatabase || name == "" || database != "" && name != database {
			continue
		}
		children, err := entries(filepath.Join(string(w), candidate.Name()))
		if err != nil {
			return nil, err
		}
		for _, child := range children {
			if child.IsDir() && !isHidden(child.Name()) {
				tables[lake.NewTable(name, child.Name())] = filepath.Join(string(w), candidate.Name(), child.Name())
			}
		}
	}
	return tables, nil
}

// tableFolder reads the partitions of one table.
type tableFolder struct {
	path   string
	format Format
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

// named returns at least those of the named partitions that exist. It reads the whole table only
// when a name is not a folder's own spelling.
func (t tableFolder) named(names []string) (map[string]folder, error) {
	found := map[string]folder{}
	for _, name := range names {
		if canonical, err := lake.CanonicalPartitionName(name); err != nil || canonical != name {
			return t.all()
		}
		if err := t.collect(found, name, filepath.Join(t.path, name)); err != nil {
			return nil, err
		}
		if _, ok := found[name]; !ok {
			return t.all()
		}
	}
	return found, nil
}

// collect adds the partitions at or under a path: the deepest folders named KEY=VALUE.
func (t tableFolder) collect(found map[string]folder, name, path string) error {
	info, err := os.Stat(path)
	if isAbsent(err) || err == nil && !info.IsDir() {
		return nil
	} else if err != nil {
		return err
	}
	children, err := entries(path)
	if err != nil {
		return err
	}
	isLeaf := true
	for _, child := range children {
		childName, err := lake.CanonicalPartitionName(strings.TrimPrefix(name+"/"+child.Name(), "/"))
		if err != nil || !child.IsDir() || isHidden(child.Name()) {
			continue
		}
		isLeaf = false
		if err := t.collect(found, childName, filepath.Join(path, child.Name())); err != nil {
			return err
		}
	}
	if !isLeaf {
		return nil
	}
	listing := xxh3.New()
	bytes, err := measure(listing, path, children, 0)
	found[name] = folder{
		Partition:   Partition{Location: lake.Location("file://" + path), Bytes: bytes, Created: info.ModTime().UTC(), Format: t.format},
		fingerprint: int64(listing.Sum64()),
	}
	return err
}

// measure sums the data files under a path, and adds their names, sizes and times to a hash.
func measure(listing *xxh3.Hasher, path string, children []fs.FileInfo, depth int) (bytes int64, err error) {
	for _, child := range slices.DeleteFunc(children, func(child fs.FileInfo) bool { return isHidden(child.Name()) }) {
		childPath := filepath.Join(path, child.Name())
		if !child.IsDir() {
			fmt.Fprintf(listing, "%q %d %d\n", childPath, child.Size(), child.ModTime().UnixNano())
			bytes += child.Size()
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
