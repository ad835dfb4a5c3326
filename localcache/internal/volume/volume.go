// Package volume does the I/O of one disk, and never lets a caller wait on it for ever.
//
// A Volume that has failed stays failed. The disk comes back as a new Volume.
package volume

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/thermocline/thermocline/localcache/internal/format"
	"github.com/thermocline/thermocline/localcache/internal/vfs"
)

// The files of a disk. A data file's number follows DataName.
const (
	HeaderName = "localcache.header"
	IndexName  = "localcache.index"
	DataName   = "localcache.data."

	headerCopies = 2
)

var errWriteLost = errors.New("a synced write did not read back")

// Volume is the open files of one disk.
type Volume struct {
	*watch
	Layout Layout
	// LostHeader tells a disk on which Open found only damaged copies from a new one.
	LostHeader bool

	folder        vfs.Folder
	header, index vfs.File
	data          [dataFiles]vfs.File
	views         views
	pageReads     sync.Pool
	soundCopy     int // the copy of the header that was read
}

// New returns a volume that is not open yet. It must be closed even if Open fails.
func New(capacity int64, timeout time.Duration) *Volume {
	return &Volume{watch: newWatch(timeout), Layout: LayoutFor(capacity)}
}

// Open locks the folder and reads its header, which is zero if it is missing or damaged.
func (v *Volume) Open(fs vfs.FS, path string) (format.Header, error) {
	var header format.Header
	err := v.do(func() (err error) {
		if v.folder, err = fs.Lock(path); err != nil {
			return err
		}
		if v.header, err = v.folder.Open(HeaderName); err != nil {
			return err
		}
		if header, err = v.readHeader(); err != nil {
			return err
		}
		return v.openContent()
	})
	if err != nil {
		return format.Header{}, err
	}
	return header, nil
}

func (v *Volume) readHeader() (format.Header, error) {
	raw := make([]byte, headerCopies*format.HeaderSize)
	length, err := v.header.ReadAt(raw, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return format.Header{}, err
	}
	for i := range headerCopies {
		header, err := format.DecodeHeader(raw[i*format.HeaderSize:][:format.HeaderSize])
		if !errors.Is(err, format.ErrDamaged) {
			v.soundCopy = i
			return header, err
		}
	}
	v.LostHeader = length > 0
	return format.Header{}, nil
}

func (v *Volume) openContent() (err error) {
	if v.index, err = v.folder.Open(IndexName); err != nil {
		return err
	}
	for i := range v.data {
		if v.data[i], err = v.folder.Open(fmt.Sprint(DataName, i)); err != nil {
			return err
		}
		v.views.of[i] = v.data[i].Map(v.Layout.dataLimit(i))
	}
	return nil
}

// WriteHeader replaces the copies in turn, the one known to be sound last, so that a crash
// leaves one whole.
func (v *Volume) WriteHeader(header format.Header) error {
	raw := header.Encode()
	for i := range headerCopies {
		next := Block{Number: (v.soundCopy + 1 + i) % headerCopies, Bytes: raw}
		if err := v.writeBlocks(v.header, []Block{next}, true); err != nil {
			return err
		}
	}
	return nil
}

// Reset empties the disk. The header must have a new salt.
func (v *Volume) Reset(header format.Header) error {
	// Truncating comes first, because the header may need the room.
	if err := v.Trim(Layout{}); err != nil {
		return err
	}
	if err := v.WriteHeader(header); err != nil {
		return err
	}
	return v.do(v.folder.Sync)
}

// Trim cuts the files down to a layout.
func (v *Volume) Trim(layout Layout) error {
	// Dropped records must stay dropped: no later invalidation would know of them.
	if err := v.shorten(v.index, int64(layout.IndexBlocks)*format.IndexBlockSize, true); err != nil {
		return err
	}
	for i, file := range v.data {
		if err := v.shorten(file, layout.dataLimit(i), false); err != nil {
			return err
		}
	}
	return v.shorten(v.header, headerCopies*format.HeaderSize, false)
}

// shorten goes in steps, because freeing terabytes at once would pass for a hang.
func (v *Volume) shorten(file vfs.File, limit int64, durable bool) error {
	const step = 256 << 20
	size, err := v.sizeOf(file)
	for err == nil && size > limit {
		size = max(limit, size-step)
		next := size
		if err = v.do(func() error { return file.Truncate(next) }); err == nil && durable {
			err = v.do(file.Sync)
		}
	}
	return err
}

func (v *Volume) sizeOf(file vfs.File) (int64, error) {
	var size int64
	if err := v.do(func() (err error) { size, err = file.Size(); return err }); err != nil {
		return 0, err
	}
	return size, nil
}

// SyncIndex makes durable whatever an earlier process wrote to the index, and returns its
// length in blocks. Only then is what ReadIndex sees the same as what a power cut would leave.
func (v *Volume) SyncIndex() (blocks int, err error) {
	size, err := v.sizeOf(v.index)
	if err == nil && size > 0 {
		err = v.do(v.index.Sync)
	}
	size = min(size, maxIndexBytes+format.IndexBlockSize)
	return int((size + format.IndexBlockSize - 1) / format.IndexBlockSize), err
}

// ReadIndex fills raw with blocks from first on. What lies past the end reads as zeros.
func (v *Volume) ReadIndex(raw []byte, first int) error {
	return v.do(func() error {
		n, err := v.index.ReadAt(raw, int64(first)*format.IndexBlockSize)
		if errors.Is(err, io.EOF) {
			clear(raw[n:])
			return nil
		}
		return err
	})
}

// Block is a block of the index or the header, with its place.
type Block struct {
	Number int
	Bytes  []byte
}

// WriteIndex writes blocks in place. Durable ones are synced and read back, because a lost
// write would leave the old block intact, and no checksum could tell.
func (v *Volume) WriteIndex(blocks []Block, durable bool) error {
	return v.writeBlocks(v.index, blocks, durable)
}

func (v *Volume) writeBlocks(file vfs.File, blocks []Block, durable bool) error {
	err := v.eachBlock(blocks, func(want []byte, offset int64) error {
		_, err := file.WriteAt(want, offset)
		return err
	})
	if err != nil || !durable {
		return err
	}
	if err := v.do(file.Sync); err != nil {
		// The kernel may now have dropped earlier writes too, and reports that only once.
		v.Fail(err)
		return err
	}
	got := make([]byte, format.IndexBlockSize)
	return v.eachBlock(blocks, func(want []byte, offset int64) error {
		if _, err := file.ReadAt(got, offset); err != nil {
			return err
		}
		if !bytes.Equal(got, want) {
			return errWriteLost
		}
		return nil
	})
}

// eachBlock gives each block a timeout of its own.
func (v *Volume) eachBlock(blocks []Block, operation func(raw []byte, offset int64) error) error {
	for _, b := range blocks {
		if err := v.do(func() error { return operation(b.Bytes, int64(b.Number)*int64(len(b.Bytes))) }); err != nil {
			return err
		}
	}
	return nil
}

// Check fails the volume if its files have vanished, which open descriptors would not show.
// It also keeps the cost of the mappings bounded.
func (v *Volume) Check() {
	if err := v.do(func() error { return errors.Join(v.folder.Check(), v.folder.Tidy()) }); err != nil {
		v.Fail(err)
	}
}

// Close releases the folder, once. If the disk hangs, that happens when it answers again.
func (v *Volume) Close() {
	v.finish(func() {
		v.views.drain()
		if v.folder != nil {
			_ = v.folder.Close() // whatever had to be durable was synced
		}
	})
}
