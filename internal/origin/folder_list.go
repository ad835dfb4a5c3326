package origin

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"

	"github.com/thermocline/thermocline/internal/lake"
)

// List shows the folder as S3 would show its files, so a folder without any is not there.
func (f folder) List(ctx context.Context, query Query) (Page, error) {
	page, err := f.list(ctx, query)
	if err != nil {
		return Page{}, fmt.Errorf("list %s: %w", f.Root().Join(query.Prefix), err)
	}
	return page, nil
}

func (f folder) list(ctx context.Context, query Query) (Page, error) {
	root, err := os.OpenRoot(f.dir)
	if err != nil {
		return Page{}, err
	}
	defer func() { _ = root.Close() }()
	return listTree(ctx, query, folderReader{folder: f, root: root, top: query.parent(), checked: map[string]fs.FileInfo{}}.children)
}

// folderReader reads the folders of one listing.
type folderReader struct {
	folder
	root *os.Root
	// top is the folder at which the listing begins.
	top string
	// checked holds the folders that enter has let through.
	checked map[string]fs.FileInfo
}

func (r folderReader) children(_ context.Context, dir, prefix string) ([]treeEntry, error) {
	name := cmp.Or(strings.TrimSuffix(dir, "/"), ".")
	if info, err := r.enter(name); info == nil {
		return nil, err
	}
	opened, err := openNonblocking(r.root, name)
	if isAbsent(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer func() { _ = opened.Close() }()
	found, err := opened.ReadDir(-1)
	if err != nil && !os.IsNotExist(err) {
		return nil, err
	}
	var entries []treeEntry
	for _, entry := range found {
		key, isFolder := dir+entry.Name(), entry.IsDir()
		if !strings.HasPrefix(key, prefix) {
			continue
		}
		if entry.Type()&fs.ModeSymlink != 0 {
			target, err := r.stat(key)
			if err != nil {
				return nil, err
			}
			isFolder = target != nil && target.IsDir()
		}
		if isFolder {
			entries = append(entries, treeEntry{name: key + "/"})
		} else {
			entries = append(entries, treeEntry{name: key, object: func() (Object, bool, error) { return r.object(key, entry) }})
		}
	}
	return entries, nil
}

// enter returns nil unless the name is a folder, and no link on the way to it leads back up the tree.
func (r folderReader) enter(name string) (fs.FileInfo, error) {
	if info, ok := r.checked[name]; ok {
		return info, nil
	}
	if name != "." {
		if parent, err := r.enter(path.Dir(name)); parent == nil {
			return nil, err
		}
	}
	info, err := r.stat(name)
	if info == nil || !info.IsDir() {
		return nil, err
	}
	for above := name; above != "."; {
		if above = path.Dir(above); os.SameFile(r.checked[above], info) {
			return nil, nil
		}
	}
	r.checked[name] = info
	return info, nil
}

// object spares a plain file the walk from the root, since a folder that is read in a Root describes its entries.
func (r folderReader) object(key string, entry fs.DirEntry) (Object, bool, error) {
	info, err := entry.Info()
	if err != nil || info.Mode()&fs.ModeSymlink != 0 {
		info, err = r.stat(key)
	}
	if info == nil || !info.Mode().IsRegular() {
		return Object{}, false, err
	}
	return fileObject(key, info), true, nil
}

// stat returns neither information nor an error for a name that leads nowhere.
func (r folderReader) stat(name string) (fs.FileInfo, error) {
	info, err := r.root.Stat(name)
	if isAbsent(err) {
		return nil, r.checkLink(name)
	}
	return info, err
}

// checkLink is for a name that leads nowhere.
func (r folderReader) checkLink(name string) error {
	if below, isBelow := strings.CutPrefix(name, r.top); !r.strictLinks || isBelow && lake.IsHidden(below) {
		return nil
	}
	if info, _ := r.root.Lstat(name); info == nil || info.Mode()&fs.ModeSymlink == 0 {
		return nil
	}
	return fmt.Errorf("the symbolic link %s cannot be followed: it is absolute or broken, or leads out of the origin", r.Root().Join(name))
}
