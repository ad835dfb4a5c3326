package origin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path"
	"syscall"
	"time"

	"github.com/thermocline/thermocline/internal/lake"
)

// fileClockTick exceeds the step of the clock that stamps files, which is at most 10 ms on Linux.
const fileClockTick = 20 * time.Millisecond

// folder is a local directory. Each call opens it anew, so one that was replaced is followed, and
// one that is gone is a fault rather than a tree of missing files.
type folder struct {
	dir         string
	strictLinks bool
}

func openFolder(root lake.Location, strictLinks bool) (Origin, error) {
	_, host, dir := root.Split()
	if host != "" {
		return nil, errors.New("a folder's path must be absolute, as in file:///dir")
	}
	f := folder{dir: path.Clean("/" + dir), strictLinks: strictLinks}
	opened, err := os.OpenRoot(f.dir)
	if err != nil {
		return nil, err
	}
	return f, opened.Close()
}

func (f folder) Root() lake.Location { return lake.Location("file://").Join(f.dir[1:]) }

func (f folder) Stat(_ context.Context, key string) (Object, error) {
	info, err := inFolder(f, key, func(root *os.Root) (fs.FileInfo, error) { return root.Stat(key) })
	if err == nil && !info.Mode().IsRegular() {
		err = ErrNotFound
	}
	if err != nil {
		return Object{}, fmt.Errorf("stat %s: %w", f.Root().Join(key), err)
	}
	object := fileObject(key, info)
	object.Header = http.Header{}
	return object, nil
}

func (f folder) Read(ctx context.Context, object Object, offset, length int64) (io.ReadCloser, error) {
	file, err := f.openVersion(ctx, object, offset, length)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", f.Root().Join(object.Key), err)
	}
	return &exactBody{ReadCloser: file, left: length}, nil
}

func (f folder) openVersion(ctx context.Context, object Object, offset, length int64) (*pinnedFile, error) {
	if err := checkRead(object, offset, length); err != nil {
		return nil, err
	}
	file, err := inFolder(f, object.Key, func(root *os.Root) (*os.File, error) { return openNonblocking(root, object.Key) })
	if errors.Is(err, ErrNotFound) {
		return nil, ErrChanged
	} else if err != nil {
		return nil, err
	}
	pinned := &pinnedFile{file: file, version: object.Version, offset: offset}
	changed, err := pinned.verify()
	if err == nil {
		// Two writes within one tick leave the same stamps. Once that tick is over, a version
		// names one content for good.
		err = sleep(ctx, min(fileClockTick, time.Until(changed.Add(fileClockTick))))
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return pinned, nil
}

// inFolder runs a call on a key, confined to the folder.
func inFolder[T any](f folder, key string, call func(*os.Root) (T, error)) (result T, err error) {
	if err := checkKey(key); err != nil {
		return result, err
	}
	if !fs.ValidPath(key) {
		return result, ErrNotFound
	}
	root, err := os.OpenRoot(f.dir)
	if err != nil {
		return result, err
	}
	defer func() { _ = root.Close() }()
	if result, err = call(root); isAbsent(err) {
		err = ErrNotFound
	}
	return result, err
}

// openNonblocking does not hang on a pipe that has taken the place of a file or folder.
func openNonblocking(root *os.Root, name string) (*os.File, error) {
	return root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
}

// isAbsent tells a name that leads nowhere within the root from a fault.
func isAbsent(err error) bool {
	var errno syscall.Errno
	if !errors.As(err, &errno) {
		// os.Root refuses a link to the outside with an error of its own, which it does not export.
		return err != nil
	}
	switch errno {
	case syscall.ENOENT, syscall.ENOTDIR, syscall.ELOOP, syscall.ENAMETOOLONG, syscall.EINVAL:
		return true
	}
	return false
}

func fileObject(key string, info fs.FileInfo) Object {
	return Object{Key: key, Size: info.Size(), Version: fileVersion(info), Modified: info.ModTime()}
}

// fileVersion uses the change time, which a writer cannot set back. The dashes keep S3 clients
// from taking it for an MD5 digest.
func fileVersion(info fs.FileInfo) string {
	inode, changed := fileIdentity(info)
	return fmt.Sprintf("%x-%x-%x", inode, changed.UnixNano(), info.Size())
}

// pinnedFile hands out bytes only if the file still has its version after they were read.
type pinnedFile struct {
	file    *os.File
	version string
	offset  int64
}

func (p *pinnedFile) Read(buffer []byte) (int, error) {
	n, readErr := p.file.ReadAt(buffer, p.offset)
	if _, err := p.verify(); err != nil {
		return 0, fmt.Errorf("read %s: %w", p.file.Name(), err)
	}
	p.offset += int64(n)
	return n, readErr
}

func (p *pinnedFile) Close() error { return p.file.Close() }

func (p *pinnedFile) verify() (changed time.Time, err error) {
	info, err := p.file.Stat()
	if err != nil {
		return changed, err
	}
	if fileVersion(info) != p.version {
		return changed, ErrChanged
	}
	_, changed = fileIdentity(info)
	return changed, nil
}
