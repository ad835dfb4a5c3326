package rewrite

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// unfinished ends the names of the hidden folder and of the hidden files in it. Engines pass over
// names that begin with a dot, and a search for *.parquet finds none of them.
const unfinished = ".partial"

// Target is a folder that appears whole or not at all. Until then it is a hidden one beside its place.
type Target struct {
	path, staging, spillFolder string
}

// NewTarget refuses a folder that holds anything. Neither it nor the folder for spills may lie in
// the source, which is empty unless that is on this machine. By default spills go beside the target.
func NewTarget(path, spillFolder, source string) (*Target, error) {
	forbidden, err := linkedFolders(source, nil)
	if err != nil {
		return nil, err
	}
	resolved, err := outside(forbidden, path)
	if err != nil {
		return nil, err
	}
	t := &Target{path: resolved, staging: filepath.Join(filepath.Dir(resolved), "."+filepath.Base(resolved)+unfinished)}
	if t.spillFolder = t.staging; spillFolder != "" {
		if t.spillFolder, err = outside(forbidden, spillFolder); err != nil {
			return nil, err
		}
		if info, err := os.Stat(t.spillFolder); err != nil || !info.IsDir() {
			return nil, fmt.Errorf("%s is no folder, so nothing can spill into it", spillFolder)
		}
	}
	if err := vacant(t.path); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(filepath.Dir(t.path), 0o777); err != nil {
		return nil, err
	}
	if err := os.Mkdir(t.staging, 0o777); errors.Is(err, fs.ErrExist) {
		return nil, fmt.Errorf("another rewrite to %s is running, or was killed; if none is running, remove %s", path, t.staging)
	} else if err != nil {
		return nil, err
	}
	return t, nil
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
			return "", fmt.Errorf("%s lies in the source, which is never written to", path)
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

func vacant(path string) error {
	if info, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil || !info.IsDir() {
		return cmp.Or(err, fmt.Errorf("%s exists, and is no folder", path))
	}
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = folder.Close() }()
	if _, err := folder.Readdirnames(1); !errors.Is(err, io.EOF) {
		return cmp.Or(err, fmt.Errorf("%s is not empty, and nothing is ever overwritten", path))
	}
	return nil
}

// place returns where to write a partition's file.
func (t *Target) place(folder string, number int) (string, error) {
	if folder != "" && !filepath.IsLocal(folder) {
		return "", fmt.Errorf("the partition %q would lie outside the target", folder)
	}
	folder = filepath.Join(t.staging, folder)
	return filepath.Join(folder, fmt.Sprintf(".part-%05d%s", number, unfinished)), os.MkdirAll(folder, 0o777)
}

// Commit names the files, and then moves their folder into place in one step.
func (t *Target) Commit() error {
	if err := reveal(t.staging); err != nil {
		return errors.Join(err, t.Abandon())
	}
	// Unlike os.Rename, this replaces an empty folder. It fails on any other.
	if err := syscall.Rename(t.staging, t.path); err != nil {
		return fmt.Errorf("the copy is complete in %s, but cannot become %s: %w", t.staging, t.path, err)
	}
	return syncFolder(filepath.Dir(t.path))
}

func reveal(folder string) error {
	entries, err := os.ReadDir(folder)
	for i := 0; err == nil && i < len(entries); i++ {
		name := entries[i].Name()
		if path := filepath.Join(folder, name); entries[i].IsDir() {
			err = reveal(path)
		} else {
			err = os.Rename(path, filepath.Join(folder, strings.TrimSuffix(name[1:], unfinished)+".parquet"))
		}
	}
	return cmp.Or(err, syncFolder(folder))
}

func syncFolder(path string) error {
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

// Abandon removes what has been written.
func (t *Target) Abandon() error { return os.RemoveAll(t.staging) }
