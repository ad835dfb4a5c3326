package target

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/origin"
)

// Source is the table that is copied. Nothing may be written into it.
type Source struct {
	// Folder is empty unless the table is on this machine.
	Folder   string
	Location lake.Location
	// Sample is any of its files, with the key relative to the table.
	Sample origin.Object
}

// localPath resolves a path on this machine, and refuses one in the source.
func (s Source) localPath(path string) (string, error) {
	forbidden, err := linkedFolders(s.Folder, nil)
	if err != nil {
		return "", err
	}
	return outside(forbidden, path)
}

func (s Source) spillFolder(path string) (string, error) {
	resolved, err := s.localPath(path)
	if err != nil {
		return "", err
	}
	if info, err := os.Stat(resolved); err != nil || !info.IsDir() {
		return "", fmt.Errorf("%s is no folder, so nothing can spill into it", path)
	}
	return resolved, nil
}

// holds also knows the source under another name, such as a mount's or a NameNode's, by finding its sample above the key.
func (s Source) holds(ctx context.Context, o origin.Origin, key string) bool {
	if _, isUnder := s.Location.Rel(o.Root().Join(key)); isUnder {
		return true
	}
	for folder := key; s.Sample.Key != ""; folder = path.Dir(folder) {
		// One may have the right to write a folder and not to read what is above it.
		found, err := o.Stat(ctx, path.Join(folder, s.Sample.Key))
		if isSame := err == nil && found.Version == s.Sample.Version; isSame || folder == "." {
			return isSame
		}
	}
	return false
}

// linkedFolders adds a folder to those known, and then each that a symbolic link in it leads to.
func linkedFolders(path string, known []fs.FileInfo) ([]fs.FileInfo, error) {
	info, err := os.Stat(path)
	if err != nil || !info.IsDir() || isAmong(known, info) {
		return known, nil //nolint:nilerr // nothing can be written under a path that leads nowhere
	}
	if path, err = filepath.EvalSymlinks(path); err != nil {
		return nil, err
	}
	known = append(known, info)
	err = filepath.WalkDir(path, func(inner string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type() == fs.ModeSymlink {
			known, err = linkedFolders(inner, known)
		}
		return err
	})
	return known, err
}

func isAmong(folders []fs.FileInfo, folder fs.FileInfo) bool {
	return slices.ContainsFunc(folders, func(other fs.FileInfo) bool { return os.SameFile(folder, other) })
}

// outside resolves a path, and refuses it if it is one of the source's folders or lies in one.
func outside(source []fs.FileInfo, path string) (string, error) {
	resolved, err := resolve(path)
	if err != nil {
		return "", err
	}
	for folder, below := resolved, ""; folder != below; folder, below = filepath.Dir(folder), folder {
		if info, err := os.Stat(folder); err == nil && isAmong(source, info) {
			return "", errInSource(path)
		}
	}
	return resolved, nil
}

// resolve follows the symbolic links in as much of a path as exists. It does so before it takes a
// "..", as the system does.
func resolve(path string) (string, error) {
	if !filepath.IsAbs(path) {
		here, err := os.Getwd()
		if err != nil {
			return "", err
		}
		path = here + string(filepath.Separator) + path
	}
	resolved := string(filepath.Separator)
	for name := range strings.SplitSeq(path, string(filepath.Separator)) {
		resolved = filepath.Join(resolved, name)
		if _, err := os.Lstat(resolved); errors.Is(err, fs.ErrNotExist) {
			continue
		}
		followed, err := filepath.EvalSymlinks(resolved)
		if err != nil {
			return "", fmt.Errorf("follow %s: %w", resolved, err)
		}
		resolved = followed
	}
	return resolved, nil
}
