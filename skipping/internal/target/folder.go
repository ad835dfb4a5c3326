package target

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// unfinished ends the names of the hidden folder and of the hidden files in it. Engines pass over
// names that begin with a dot, and a search for *.parquet finds none of them.
const unfinished = ".partial"

// localFolder appears whole or not at all. Until then it is a hidden one beside its place.
type localFolder struct {
	path, staging, spillFolder string
}

// Folder returns a target on this machine. By default spills go beside it.
func Folder(path, spillFolder string, source Source) (Target, error) {
	resolved, err := source.localPath(path)
	if err != nil {
		return nil, err
	}
	t := &localFolder{path: resolved, staging: filepath.Join(filepath.Dir(resolved), "."+filepath.Base(resolved)+unfinished)}
	if t.spillFolder = t.staging; spillFolder != "" {
		if t.spillFolder, err = source.spillFolder(spillFolder); err != nil {
			return nil, err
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

func vacant(path string) error {
	if info, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil || !info.IsDir() {
		return cmp.Or(err, errNoFolder(path))
	}
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = folder.Close() }()
	if _, err := folder.Readdirnames(1); !errors.Is(err, io.EOF) {
		return cmp.Or(err, errNotEmpty(path))
	}
	return nil
}

func (t *localFolder) SpillFolder() string { return t.spillFolder }

func (t *localFolder) Begin(_ context.Context, folders []string) error {
	err := checkFolders(folders)
	for i := 0; err == nil && i < len(folders); i++ {
		err = os.MkdirAll(filepath.Join(t.staging, folders[i]), 0o777)
	}
	return err
}

func (t *localFolder) Create(folder string, number int) (*os.File, func(context.Context) error, error) {
	file, err := os.OpenFile(filepath.Join(t.staging, folder, fmt.Sprintf(".part-%05d%s", number, unfinished)), os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o666)
	return file, func(context.Context) error { return file.Sync() }, err
}

// Commit names the files, and then moves their folder into place in one step.
func (t *localFolder) Commit(ctx context.Context) error {
	if err := reveal(t.staging); err != nil {
		return errors.Join(err, t.Abandon(ctx))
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

func (t *localFolder) Abandon(context.Context) error { return os.RemoveAll(t.staging) }
