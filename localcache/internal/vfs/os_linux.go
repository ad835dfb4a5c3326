package vfs

import (
	"os"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

var osPageSize = int64(os.Getpagesize())

// disableReadAhead is advice: the cells after a page usually belong to some other file.
func (f *osFile) disableReadAhead() { _ = unix.Fadvise(int(f.Fd()), 0, 0, unix.FADV_RANDOM) }

func (f *osFile) Sync() error {
	if err := f.File.Sync(); err != nil {
		return err
	}
	_ = unix.Fadvise(int(f.Fd()), 0, 0, unix.FADV_DONTNEED) // advice again
	return nil
}

func (f *osFile) Prefetch(offset, length int64) {
	_ = unix.Fadvise(int(f.Fd()), offset, length, unix.FADV_WILLNEED)
}

func (f *osFile) Map(length int64) []byte {
	if view, err := unix.Mmap(int(f.Fd()), 0, int(length), unix.PROT_READ, unix.MAP_SHARED); err == nil {
		f.view, f.tables.used = view, make([]atomic.Uint64, length/tableSpan/64+1)
	}
	return f.view
}

func (f *osFile) Resident(offset, length int64) bool {
	end := offset + length
	if end > int64(len(f.view)) {
		return false
	}
	start := offset
	var states [520]byte
	// The kernel looks at each page that it is asked about, and the first few settle a cold range.
	for pages := int64(4); offset < end; pages = int64(len(states)) {
		offset -= offset % osPageSize
		n := min(end-offset, pages*osPageSize)
		_, _, errno := unix.Syscall(unix.SYS_MINCORE,
			uintptr(unsafe.Pointer(&f.view[offset])), uintptr(n), uintptr(unsafe.Pointer(&states[0])))
		if errno != 0 {
			return false
		}
		for _, state := range states[:(n+osPageSize-1)/osPageSize] {
			if state&1 == 0 {
				return false
			}
		}
		offset += n
	}
	f.tables.note(start, end)
	return true
}
