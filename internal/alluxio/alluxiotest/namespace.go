package alluxiotest

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// inode is what the fake has imported of a file or folder. Only a sync looks at the under-store again.
type inode struct {
	id, length     int64
	modified       time.Time
	folder, listed bool
	cached, unique bool
}

type options struct {
	Recursive, AlluxioOnly, SyncParentNextTime bool
	LoadMetadataType                           string
	CommonOptions                              struct{ SyncIntervalMs *int64 }
}

// knownOptions are by action. Alluxio refuses any other, in any other letter case too.
var knownOptions = map[string][]string{
	"exists":      {"commonOptions", "loadMetadataType"},
	"get-status":  {"commonOptions", "loadMetadataType"},
	"list-status": {"commonOptions", "loadMetadataType", "recursive"},
	"delete":      {"commonOptions", "recursive", "alluxioOnly", "unchecked", "syncParentNextTime"},
}

func (f *Fake) parse(action string, body []byte) (parsed options, err error) {
	var fields map[string]json.RawMessage
	if knownOptions[action] == nil {
		return parsed, fmt.Errorf("no action %q", action)
	} else if len(body) == 0 {
		return parsed, nil
	} else if err := json.Unmarshal(body, &fields); err != nil {
		return parsed, err
	}
	for name := range fields {
		if !slices.Contains(knownOptions[action], name) || name == "syncParentNextTime" && f.settings.Version < "2.9.3" {
			return parsed, fmt.Errorf("unrecognized field %q", name)
		}
	}
	if strings.Contains(string(fields["commonOptions"]), "ttl") {
		return parsed, fmt.Errorf("the fake takes no TTL, which would erase files later: %s", body)
	}
	err = json.Unmarshal(body, &parsed)
	return parsed, err
}

func (f *Fake) act(action, path string, body []byte) (any, error) {
	asked, err := f.parse(action, body)
	if err != nil {
		return nil, err
	}
	if action == "delete" {
		return nil, f.delete(path, asked)
	}
	if interval := asked.CommonOptions.SyncIntervalMs; interval != nil && *interval == 0 {
		f.sync(path)
	}
	imports := asked.LoadMetadataType != "NEVER"
	if imports {
		f.importPath(path)
	}
	switch node := f.inodes[path]; {
	case action == "exists":
		return node != nil, nil
	case node == nil:
		return nil, notFound(path)
	case action == "get-status":
		return f.status(path), nil
	case !node.folder:
		return []any{f.status(path)}, nil
	}
	return f.list([]any{}, path, imports, asked.Recursive), nil
}

func within(folder, path string) bool {
	return path == folder || strings.HasPrefix(path, strings.TrimSuffix(folder, "/")+"/")
}

// resolve returns the innermost mount of a path, and the path in its under-store.
func (f *Fake) resolve(path string) (Mount, string) {
	for root := path; ; root = filepath.Dir(root) {
		if mount, ok := f.settings.Mounts[root]; ok || root == "/" {
			return mount, strings.TrimSuffix(mount.UfsURI+"/"+strings.TrimPrefix(path[len(root):], "/"), "/")
		}
	}
}

func (f *Fake) importPath(path string) {
	_, stored := f.resolve(path)
	info, err := os.Stat(stored)
	if f.inodes[path] != nil || err != nil {
		return
	}
	f.inodes[path] = &inode{id: f.newID(), folder: info.IsDir(), length: info.Size(), modified: info.ModTime()}
	f.importPath(filepath.Dir(path))
}

func (f *Fake) sync(top string) {
	for path, node := range f.inodes {
		if !within(top, path) || node.unique {
			continue
		}
		_, stored := f.resolve(path)
		node.listed = false
		if info, err := os.Stat(stored); err != nil || !node.folder && (info.Size() != node.length || !info.ModTime().Equal(node.modified)) {
			delete(f.inodes, path)
		}
	}
}

func (f *Fake) list(found []any, folder string, imports, recursive bool) []any {
	if node := f.inodes[folder]; imports && !node.listed {
		node.listed = true
		_, stored := f.resolve(folder)
		children, _ := os.ReadDir(stored)
		for _, child := range children {
			if !strings.ContainsAny(child.Name(), `?\`) {
				f.importPath(filepath.Join(folder, child.Name()))
			}
		}
	}
	for _, path := range slices.Sorted(maps.Keys(f.inodes)) {
		if path != folder && filepath.Dir(path) == folder {
			if found = append(found, f.status(path)); recursive && f.inodes[path].folder {
				found = f.list(found, path, imports, recursive)
			}
		}
	}
	return found
}

func (f *Fake) status(path string) map[string]any {
	node := f.inodes[path]
	mount, stored := f.resolve(path)
	_, isMount := f.settings.Mounts[path]
	percentage := 0
	if !node.folder && (node.cached || node.length == 0) {
		percentage = 100
	}
	return map[string]any{
		"path": path, "ufsPath": stored, "fileId": node.id, "mountId": mount.MountID, "mountPoint": isMount, "folder": node.folder,
		"length": node.length, "completed": true, "persisted": !node.unique, "inAlluxioPercentage": percentage,
	}
}

// delete unmounts the mounts that it meets, as Alluxio does before 2.9.
func (f *Fake) delete(top string, asked options) error {
	mount, _ := f.resolve(top)
	switch {
	case !asked.AlluxioOnly && mount.ReadOnly:
		return refusal{"PERMISSION_DENIED", top + " is under a readonly mount point"}
	case top == "/":
		return refusal{"INVALID_ARGUMENT", "cannot delete the root directory"}
	case f.inodes[top] == nil:
		return notFound(top)
	case !asked.Recursive && f.inodes[top].folder && len(f.list(nil, top, false, false)) > 0:
		return refusal{"FAILED_PRECONDITION", top + " is not empty"}
	case f.settings.IgnoresDeletes:
		return nil
	}
	for _, path := range slices.Backward(slices.Sorted(maps.Keys(f.inodes))) {
		if within(top, path) {
			if _, stored := f.resolve(path); !asked.AlluxioOnly {
				_ = os.Remove(stored)
			}
			delete(f.inodes, path)
			delete(f.settings.Mounts, path)
		}
	}
	if asked.SyncParentNextTime {
		f.inodes[filepath.Dir(top)].listed = false
	}
	return nil
}

// WriteUnpersisted adds a file that the under-store does not have, as one written before its mount became read-only.
func (f *Fake) WriteUnpersisted(path string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.importPath(filepath.Dir(path))
	f.inodes[path] = &inode{id: f.newID(), length: 1, cached: true, unique: true}
}
