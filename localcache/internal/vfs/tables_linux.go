package vfs

import (
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The kernel keeps a 4 KiB page table for each 2 MiB of a view that has ever been read, also after
// it has evicted the data. That comes to 2 GiB for each TiB, unless the view is mapped anew.
const (
	tableSpan = 2 << 20
	// maxTables is for one folder, and comes to 128 MiB.
	maxTables = 32 << 10
	// remapStep bounds how long the process's address space is locked at a time.
	remapStep = 1 << 30
)

// pageTables counts the parts of a view that have been cleared for reading.
type pageTables struct {
	used  []atomic.Uint64 // a bit for each tableSpan
	count atomic.Int64
}

func (t *pageTables) note(start, end int64) {
	for table := start / tableSpan; table*tableSpan < end; table++ {
		if bit := uint64(1) << (table % 64); t.used[table/64].Or(bit)&bit == 0 {
			t.count.Add(1)
		}
	}
}

func (d *osFolder) Tidy() error { return d.limitTables(maxTables) }

func (d *osFolder) limitTables(limit int64) error {
	var count int64
	for _, file := range d.files {
		count += file.tables.count.Load()
	}
	if count <= limit {
		return nil
	}
	for _, file := range d.files {
		if err := file.remap(); err != nil {
			return err
		}
	}
	return nil
}

// remap replaces the view where it lies, so a reader notices only a minor fault.
func (f *osFile) remap() error {
	f.tables.count.Store(0)
	for i := range f.tables.used {
		f.tables.used[i].Store(0)
	}
	for offset := 0; offset < len(f.view); offset += remapStep {
		_, err := unix.MmapPtr(int(f.Fd()), int64(offset), unsafe.Pointer(&f.view[offset]),
			uintptr(min(remapStep, len(f.view)-offset)), unix.PROT_READ, unix.MAP_SHARED|unix.MAP_FIXED)
		if err != nil {
			return err
		}
	}
	return nil
}
