package hadoopconf

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/thermocline/thermocline/internal/lake"
)

const mountTable = "fs.viewfs.mounttable."

// Mounts maps the paths of a tree to where they are stored. Paths have no slash at either end,
// and the empty one takes whatever no other does.
type Mounts map[string]lake.Location

// Mounts reads a viewfs:// mount table. The empty name is the default table.
func (c *Conf) Mounts(table string) (Mounts, error) {
	if table == "" {
		named, err := c.Get(mountTable + "default.name.key")
		if err != nil {
			return nil, err
		}
		table = cmp.Or(named, "default")
	}
	prefix := mountTable + table + "."
	mounts := Mounts{}
	for _, name := range slices.Sorted(maps.Keys(c.values)) {
		entry, ok := strings.CutPrefix(name, prefix)
		if !ok || !strings.HasPrefix(entry, "link") {
			continue
		}
		if err := c.addMount(mounts, name, entry); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	if len(mounts) == 0 {
		return nil, c.unset(prefix + "link.*")
	}
	if len(mounts) > 1 && c.values[prefix+"linkMergeSlash"] != "" {
		return nil, fmt.Errorf("%slinkMergeSlash allows no other link", prefix)
	}
	return mounts, nil
}

func (c *Conf) addMount(mounts Mounts, name, entry string) error {
	var point string
	switch kind, source, _ := strings.Cut(entry, "."); {
	case entry == "linkFallback", entry == "linkMergeSlash":
	case kind != "link":
		return fmt.Errorf("%s is not supported, only link, linkFallback and linkMergeSlash", kind)
	case !strings.HasPrefix(source, "/") || path.Clean(source) == "/":
		return fmt.Errorf("a link needs an absolute path below the root, not %q", source)
	default:
		point = path.Clean(source)[1:]
	}
	if _, taken := mounts[point]; taken {
		return fmt.Errorf("/%s is mounted twice", point)
	}
	value, err := c.Get(name)
	if err != nil {
		return err
	}
	target, err := lake.ParseLocation(value)
	if err != nil {
		return err
	}
	mounts[point], err = c.Qualify(target)
	return err
}

// Resolve returns where a path is stored, by the longest mount point above it.
func (m Mounts) Resolve(name string) (lake.Location, bool) {
	for point := name; ; point = point[:max(strings.LastIndexByte(point, '/'), 0)] {
		if target, ok := m[point]; ok {
			return target.Join(strings.TrimPrefix(name[len(point):], "/")), true
		}
		if point == "" {
			return "", false
		}
	}
}

// Under returns the table of the tree below a folder, without the mounts that it cannot reach.
func (m Mounts) Under(dir string) Mounts {
	below := Mounts{}
	if target, ok := m.Resolve(dir); ok {
		below[""] = target
	}
	for point, target := range m {
		if rest, ok := strings.CutPrefix(point, dir+"/"); ok {
			below[rest] = target
		} else if dir == "" {
			below[point] = target
		}
	}
	return below
}

// Children returns the names in a folder that are mount points or lead to one.
func (m Mounts) Children(dir string) (names []string) {
	for point := range m.Under(dir) {
		if name, _, _ := strings.Cut(point, "/"); name != "" {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
