package origin

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"unicode/utf8"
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
	if err := checkKey(query.parent()); err != nil {
		return Page{}, err
	}
	root, err := os.OpenRoot(f.dir)
	if err != nil {
		return Page{}, err
	}
	defer func() { _ = root.Close() }()
	walk := folderWalk{root: root, query: query}
	err = walk.visitFolder(ctx, "", nil)
	return walk.page, err
}

// folderWalk fills one page. Folders are named with their slash, which puts them in key order.
type folderWalk struct {
	root  *os.Root
	query Query
	page  Page
	// rolledUp is the last prefix that was rolled up. Nothing more under it needs a visit.
	rolledUp string
}

func (w *folderWalk) visitFolder(ctx context.Context, dir string, ancestors []fs.FileInfo) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	info, err := w.stat(cmp.Or(strings.TrimSuffix(dir, "/"), "."))
	if info == nil || !info.IsDir() {
		return err
	}
	if slices.ContainsFunc(ancestors, func(ancestor fs.FileInfo) bool { return os.SameFile(ancestor, info) }) {
		return nil // a link back up the tree
	}
	names, err := w.children(dir)
	if err != nil {
		return err
	}
	ancestors = append(ancestors, info)
	for _, name := range names {
		switch {
		case w.page.Next != nil:
			return nil
		case w.rolledUp != "" && strings.HasPrefix(name, w.rolledUp):
		case !strings.HasSuffix(name, "/"):
			err = w.visitFile(name)
		case name > w.query.After || strings.HasPrefix(w.query.After, name):
			err = w.visitFolder(ctx, name, ancestors)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// children returns, in order, the names in dir that can lead to a key with the prefix.
func (w *folderWalk) children(dir string) ([]string, error) {
	if below := w.query.parent(); len(dir) < len(below) {
		name, _, _ := strings.Cut(below[len(dir):], "/")
		if !fs.ValidPath(name) {
			return nil, nil
		}
		return []string{dir + name + "/"}, nil
	}
	opened, err := openNonblocking(w.root, cmp.Or(strings.TrimSuffix(dir, "/"), "."))
	if isAbsent(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer func() { _ = opened.Close() }()
	entries, err := opened.ReadDir(-1)
	if err != nil && !os.IsNotExist(err) {
		return nil, err
	}
	var names []string
	for _, entry := range entries {
		name, isFolder := dir+entry.Name(), entry.IsDir()
		if !strings.HasPrefix(name, w.query.Prefix) || !utf8.ValidString(name) {
			continue
		}
		if entry.Type()&fs.ModeSymlink != 0 {
			target, err := w.stat(name)
			if err != nil {
				return nil, err
			}
			isFolder = target != nil && target.IsDir()
		}
		if isFolder {
			name += "/"
		}
		names = append(names, name)
	}
	slices.Sort(names)
	return names, nil
}

func (w *folderWalk) visitFile(key string) error {
	if key <= w.query.After {
		return nil
	}
	info, err := w.stat(key)
	if info == nil || !info.Mode().IsRegular() {
		return err
	}
	prefix, rolledUp := w.query.FolderOf(key)
	w.rolledUp = prefix
	switch {
	case rolledUp && prefix <= w.query.After:
	case w.page.Len() == w.query.limit():
		w.page.Next = &Cursor{After: w.page.last()}
	case rolledUp:
		w.page.Folders = append(w.page.Folders, prefix)
	default:
		w.page.Objects = append(w.page.Objects, fileObject(key, info))
	}
	return nil
}

// stat returns neither information nor an error for a name that leads nowhere.
func (w *folderWalk) stat(name string) (fs.FileInfo, error) {
	info, err := w.root.Stat(name)
	if isAbsent(err) {
		return nil, nil
	}
	return info, err
}
