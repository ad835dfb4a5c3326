package origin

import (
	"context"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/thermocline/thermocline/internal/origin/internal/namenode"
)

// List shows the tree as S3 would show its files, so an empty folder is not there.
func (h *hdfsTree) List(ctx context.Context, query Query) (Page, error) {
	page, err := listTree(ctx, query, h.children)
	if err == nil && page.Len() == 0 {
		err = h.checkRoot(ctx)
	}
	if err != nil {
		return Page{}, fmt.Errorf("list %s: %w", h.root.Join(query.Prefix), err)
	}
	return page, nil
}

func (h *hdfsTree) children(ctx context.Context, dir, prefix string) ([]treeEntry, error) {
	var entries []treeEntry
	add := func(key string, info fs.FileInfo) {
		switch {
		case info == nil:
		case info.Mode().IsRegular():
			entries = append(entries, treeEntry{name: key, object: func() (Object, bool, error) { return hdfsObject(key, info), true, nil }})
		case info.IsDir() && hdfsStatus(info).GetChildrenNum() != 0:
			entries = append(entries, treeEntry{name: key + "/", occupied: hdfsStatus(info).GetChildrenNum() > 0})
		}
	}
	mounted := h.mounts.Children(strings.TrimSuffix(dir, "/"))
	for _, name := range mounted {
		key := dir + name
		if !strings.HasPrefix(key, prefix) {
			continue // Its name service need not be up.
		}
		at, mayBeFile := h.locateFile(key)
		if !mayBeFile {
			entries = append(entries, treeEntry{name: key + "/"})
			continue
		}
		info, err := at.stat(ctx)
		if err != nil {
			return nil, err
		}
		add(key, info)
	}
	at, ok := h.locate(strings.TrimSuffix(dir, "/"))
	if !ok {
		return entries, nil
	}
	stored, err := at.readDir(ctx)
	for _, info := range stored {
		if !slices.Contains(mounted, info.Name()) {
			add(dir+info.Name(), info)
		}
	}
	return entries, err
}

// readDir returns nothing for a path that is not a folder.
func (p hdfsPath) readDir(ctx context.Context) ([]fs.FileInfo, error) {
	return namenode.Call(ctx, p.service, func(conn *namenode.Conn) ([]fs.FileInfo, error) {
		dir, err := conn.Open(p.path)
		if err != nil {
			// Opening a file can fail for want of its key, which a listing does not need.
			if info, statErr := conn.Stat(p.path); statErr == nil && !info.IsDir() {
				return nil, nil
			}
			return nil, unlessAbsent(conn, p.path, err)
		}
		if !dir.Stat().IsDir() {
			return nil, nil
		}
		infos, err := dir.Readdir(0)
		// A file that has just taken the folder's place is listed as one entry without a name.
		infos = slices.DeleteFunc(infos, func(info fs.FileInfo) bool { return len(hdfsStatus(info).GetPath()) == 0 })
		return infos, unlessAbsent(conn, p.path, err)
	})
}
