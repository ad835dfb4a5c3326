package faultfs

import (
	"io"
	"slices"
)

// maxUnsynced changes are in doubt. Older ones have been written back, as by a kernel.
const maxUnsynced = 64

// content is a file as it reads now, and as it would read after a power cut.
type content struct {
	now, durable []byte
	unsynced     []change
}

// change writes data at an offset, or cuts the file off there.
type change struct {
	offset   int
	data     []byte
	truncate bool
}

func (c change) apply(file []byte) []byte {
	if missing := c.offset + len(c.data) - len(file); missing > 0 {
		file = append(file, make([]byte, missing)...)
	}
	if c.truncate {
		return file[:c.offset]
	}
	copy(file[c.offset:], c.data)
	return file
}

func (c *content) record(next change) {
	c.now, c.unsynced = next.apply(c.now), append(c.unsynced, next)
	c.writeBack(maxUnsynced)
}

func (c *content) writeBack(keep int) {
	for ; len(c.unsynced) > keep; c.unsynced = c.unsynced[1:] {
		c.durable = c.unsynced[0].apply(c.durable)
	}
}

type file struct {
	fs *FS
	key
	*content
}

func (f *file) fault(kind Kind) Fault {
	return f.fs.fault(Op{Kind: kind, Folder: f.folder, Name: f.name})
}

// do performs an operation unless its fault is an error.
func (f *file) do(kind Kind, perform func(Fault)) error {
	fault := f.fault(kind)
	if fault.Err != nil {
		return fault.Err
	}
	f.fs.mu.Lock()
	perform(fault)
	f.fs.mu.Unlock()
	if fault.After != nil {
		fault.After()
	}
	return nil
}

func (f *file) flip(data []byte) {
	if len(data) > 0 {
		data[f.fs.random.IntN(len(data))] ^= 1 << f.fs.random.IntN(8)
	}
}

func (f *file) ReadAt(p []byte, offset int64) (n int, err error) {
	err = f.do(Read, func(fault Fault) {
		n = copy(p, f.now[min(int(offset), len(f.now)):])
		if fault.Flip {
			f.flip(p[:n])
		}
	})
	if err == nil && n < len(p) {
		err = io.EOF
	}
	return n, err
}

func (f *file) WriteAt(p []byte, offset int64) (n int, err error) {
	err = f.do(Write, func(fault Fault) {
		n = len(p)
		next := change{offset: int(offset), data: slices.Clone(p)}
		switch {
		case fault.Flip:
			f.flip(next.data)
		case fault.Tear:
			next.data = next.data[:f.fs.random.IntN(n)]
		case fault.Misplace:
			// A whole write's length away is the worst case: it lands neatly on a neighbour.
			next.offset = next.offset%n + n*f.fs.random.IntN(next.offset/n+1)
		}
		f.record(next)
	})
	return n, err
}

func (f *file) Size() (size int64, err error) {
	err = f.do(Stat, func(Fault) { size = int64(len(f.now)) })
	return size, err
}

func (f *file) Truncate(size int64) error {
	return f.do(Truncate, func(Fault) { f.record(change{offset: int(size), truncate: true}) })
}

func (f *file) Sync() error { return f.do(Sync, func(Fault) { f.writeBack(0) }) }

func (f *file) Prefetch(_, _ int64) {}

// Map declines, so that every read passes through ReadAt and its faults.
func (f *file) Map(int64) []byte { return nil }

func (f *file) Resident(_, _ int64) bool { return false }
