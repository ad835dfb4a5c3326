package origin

import (
	"context"
	"io/fs"
	"slices"
	"strings"
	"unicode/utf8"
)

// treeEntry is a file or a folder of a file system.
type treeEntry struct {
	// name is a key. A folder's ends in a slash, which puts it in key order.
	name string
	// object describes a file, unless it has gone.
	object func() (_ Object, ok bool, _ error)
	// occupied spares a folder that is rolled up the search for a file in it.
	occupied bool
}

// treeReader returns the entries of a folder, in any order, and none if it is not a folder. It
// may leave out those without the prefix. The root is "", and other folders end in a slash.
type treeReader func(ctx context.Context, dir, prefix string) ([]treeEntry, error)

// listTree returns a page of a file system's files, as S3 would list them.
func listTree(ctx context.Context, query Query, read treeReader) (Page, error) {
	dir := query.parent()
	if err := checkKey(dir); err != nil {
		return Page{}, err
	}
	if dir != "" && !fs.ValidPath(strings.TrimSuffix(dir, "/")) {
		return Page{}, nil
	}
	walk := treeWalk{read: read, query: query}
	err := walk.visitFolder(ctx, dir)
	return walk.page, err
}

// treeWalk fills one page.
type treeWalk struct {
	read  treeReader
	query Query
	page  Page
	// rolledUp is the last prefix that was rolled up. Nothing more under it needs a visit.
	rolledUp string
}

func (w *treeWalk) visitFolder(ctx context.Context, dir string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if w.query.endsWithFolder && w.page.Len() >= w.query.limit() {
		w.page.Next = &Cursor{After: w.page.last()}
		return nil
	}
	entries, err := w.read(ctx, dir, w.query.Prefix)
	if err != nil {
		return err
	}
	slices.SortFunc(entries, func(a, b treeEntry) int { return strings.Compare(a.name, b.name) })
	for _, entry := range entries {
		if err := w.visit(ctx, entry); err != nil || w.page.Next != nil {
			return err
		}
	}
	return nil
}

func (w *treeWalk) visit(ctx context.Context, entry treeEntry) error {
	name, after := entry.name, w.query.After
	if !strings.HasPrefix(name, w.query.Prefix) || !utf8.ValidString(name) || (w.rolledUp != "" && strings.HasPrefix(name, w.rolledUp)) {
		return nil
	}
	prefix, rolledUp := w.query.FolderOf(name)
	var object Object
	switch isFolder := entry.object == nil; {
	case rolledUp && prefix <= after:
		return nil
	case name <= after && (!isFolder || !strings.HasPrefix(after, name)):
		return nil
	case !isFolder:
		var ok bool
		var err error
		if object, ok, err = entry.object(); !ok {
			return err
		}
	case !rolledUp || !entry.occupied:
		return w.visitFolder(ctx, name)
	}
	w.rolledUp = prefix
	switch {
	case w.page.Len() == w.query.limit() && !w.query.endsWithFolder:
		w.page.Next = &Cursor{After: w.page.last()}
	case rolledUp:
		w.page.Folders = append(w.page.Folders, prefix)
	default:
		w.page.Objects = append(w.page.Objects, object)
	}
	return nil
}
