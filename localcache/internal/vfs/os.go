package vfs

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// OS is the real file system.
type OS struct {
	base string // of relative paths, with its slash
}

// Here ties relative paths to the present working directory, so that a later change of it does
// not move the disks.
func Here() OS {
	dir, err := os.Getwd()
	if err != nil {
		return OS{} // absolute paths still work
	}
	return OS{base: dir + "/"}
}

// Lock implements FS. The lock is on the folder itself, so no lost file can release it.
func (o OS) Lock(path string) (Folder, error) {
	if !filepath.IsAbs(path) {
		path = o.base + path
	}
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, err
	}
	dir, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(dir.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		if errors.Is(err, unix.EWOULDBLOCK) {
			err = ErrInUse
		}
		return nil, errors.Join(err, dir.Close())
	}
	return &osFolder{dir: dir}, nil
}

type osFolder struct {
	dir   *os.File
	files []*osFile
}

func (d *osFolder) Open(name string) (File, error) {
	// A link could lead to a file that is not ours. filepath.Join would misread "link/..".
	opened, err := os.OpenFile(d.dir.Name()+"/"+name, os.O_RDWR|os.O_CREATE|unix.O_NOFOLLOW, 0o600)
	if err != nil {
		return nil, err
	}
	file := &osFile{File: opened}
	file.disableReadAhead()
	d.files = append(d.files, file)
	return file, nil
}

func (d *osFolder) Sync() error { return d.dir.Sync() }

func (d *osFolder) Check() error {
	for _, file := range d.files {
		opened, err := file.Stat()
		if err != nil {
			return err
		}
		named, err := os.Stat(file.Name())
		if err != nil {
			return err
		}
		if !os.SameFile(opened, named) {
			return fmt.Errorf("%s was replaced", file.Name())
		}
	}
	return nil
}

func (d *osFolder) Close() error {
	var errs []error
	for _, file := range d.files {
		if file.view != nil {
			errs = append(errs, unix.Munmap(file.view))
		}
		errs = append(errs, file.Close())
	}
	// A child between fork and exec shares the descriptor, and would keep the lock past Close.
	errs = append(errs, unix.Flock(int(d.dir.Fd()), unix.LOCK_UN), d.dir.Close())
	return errors.Join(errs...)
}

type osFile struct {
	*os.File
	view   []byte
	tables pageTables
}

func (f *osFile) Size() (int64, error) {
	info, err := f.Stat()
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}
