package volume

import (
	"context"
	"errors"
	"io"
	"runtime"
	"runtime/debug"
	"sync"

	"github.com/thermocline/thermocline/localcache/internal/buffer"
	"github.com/thermocline/thermocline/localcache/internal/format"
)

// views are the mappings of the data files. A reader holds one gate, so that they are not
// unmapped under it; its lane says which, so that processors do not share a cache line.
type views struct {
	of    [dataFiles][]byte
	gates [8]struct {
		sync.RWMutex
		_ [104]byte
	}
}

func (s *views) gate(lane int) *sync.RWMutex { return &s.gates[lane%len(s.gates)].RWMutex }

// drain waits for the readers that began before the volume failed.
func (s *views) drain() {
	for i := range s.gates {
		s.gates[i].Lock()
	}
	s.of = [dataFiles][]byte{}
	for i := range s.gates {
		s.gates[i].Unlock()
	}
}

// WritePage stores a page's cells. After an error they may still be being read.
func (v *Volume) WritePage(extents []format.Extent, cells []byte) error {
	return v.do(func() error {
		for p := range pieces(extents, 0, len(cells)/format.CellSize) {
			if _, err := v.data[p.file].WriteAt(cells[:p.size], p.offset); err != nil {
				return err
			}
			cells = cells[p.size:]
		}
		return nil
	})
}

// Resident reports whether the whole page is in the operating system's memory.
func (v *Volume) Resident(lane int, extents []format.Extent, span format.Span) bool {
	gate := v.views.gate(lane)
	gate.RLock()
	defer gate.RUnlock()
	if v.Err() != nil {
		return false
	}
	for p := range pieces(extents, 0, format.Cells(span.Length)) {
		if !v.data[p.file].Resident(p.offset, int64(p.size)) {
			return false
		}
	}
	return true
}

// cellRange returns the cells of a page that hold length bytes from position on.
func cellRange(position, length int) (first, count int) {
	first = position / format.BlockSize
	return first, format.Cells(position+length) - first
}

// ReadMapped fills dst from a page without a system call, and reports whether that worked.
// It is for resident pages only: the Go runtime cannot work around a thread that waits in a
// page fault, and nothing can time it out.
func (v *Volume) ReadMapped(lane int, dst []byte, extents []format.Extent, span format.Span, position int) (intact bool) {
	gate := v.views.gate(lane)
	gate.RLock()
	panicked := debug.SetPanicOnFault(true)
	defer func() {
		debug.SetPanicOnFault(panicked)
		gate.RUnlock()
		// A file that was cut short faults. Any other panic is a bug, and goes on.
		if cause := recover(); cause != nil {
			if _, fault := cause.(interface{ Addr() uintptr }); !fault {
				panic(cause)
			}
		}
	}()
	if v.Err() != nil {
		return false
	}
	first, count := cellRange(position, len(dst))
	for p := range pieces(extents, first, count) {
		n := min(len(dst), p.size/format.CellSize*format.BlockSize-position%format.BlockSize)
		if !span.Unseal(dst[:n], v.views.of[p.file][p.offset:], position) {
			return false
		}
		dst, position = dst[n:], position+n
	}
	return true
}

// pageRead is a read on its own goroutine and into its own buffer, so that it can be abandoned.
type pageRead struct {
	volume       *Volume
	tick         int
	extents      []format.Extent
	first, count int
	cells        *buffer.Buffer
	result       chan error
	start        func() // run, bound once: a go statement with arguments allocates
}

func (v *Volume) newPageRead() *pageRead {
	r, ok := v.pageReads.Get().(*pageRead)
	if !ok {
		r = &pageRead{volume: v, result: make(chan error, 1)}
		r.start = r.run
	}
	return r
}

func (r *pageRead) run() {
	// The runtime is slow to replace a thread that blocks, so plain reads would keep only a few
	// requests at the disk. Instead each asks for its cells, and lets the others ask before it waits.
	for p := range pieces(r.extents, r.first, r.count) {
		r.volume.data[p.file].Prefetch(p.offset, int64(p.size))
	}
	runtime.Gosched()
	var err error
	rest := r.cells.Bytes
	for p := range pieces(r.extents, r.first, r.count) {
		if _, err = r.volume.data[p.file].ReadAt(rest[:p.size], p.offset); err != nil {
			break
		}
		rest = rest[p.size:]
	}
	if errors.Is(err, io.EOF) {
		r.volume.end(r.tick, nil) // a short file is damage, not a sick disk
		err = format.ErrDamaged
	} else {
		r.volume.end(r.tick, err)
	}
	r.result <- err
}

// Read fills dst from a page. It fails with format.ErrDamaged if a checksum does not match.
func (v *Volume) Read(ctx context.Context, dst []byte, extents []format.Extent, span format.Span, position int) error {
	tick, err := v.begin()
	if err != nil {
		return err
	}
	r := v.newPageRead()
	r.tick, r.extents = tick, extents
	r.first, r.count = cellRange(position, len(dst))
	r.cells = buffer.Get(r.count * format.CellSize)
	go r.start()
	select {
	case err = <-r.result:
	case <-v.failed:
		return v.Err()
	case <-ctx.Done():
		return ctx.Err()
	}
	if err == nil && !span.Unseal(dst, r.cells.Bytes, position) {
		err = format.ErrDamaged
	}
	r.cells.Recycle()
	r.extents, r.cells = nil, nil
	v.pageReads.Put(r)
	return err
}
