// Package faultfs is a file system in memory for tests. It injects faults, and shows what a
// crash or a power cut would leave behind.
package faultfs

import (
	"io/fs"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/thermocline/thermocline/localcache/internal/vfs"
)

// Kind is a kind of operation.
type Kind int

// The operations that can be given a fault.
const (
	Open Kind = iota
	Read
	Write
	Truncate
	Sync
	Stat
)

// Op is an operation that is about to happen. Name is empty for one on the folder itself.
type Op struct {
	Kind         Kind
	Folder, Name string
}

// Fault is what happens to an operation. The zero value lets it succeed.
type Fault struct {
	Err error
	// Flip changes one bit of what is read or written.
	Flip bool
	// Tear writes only a first part, and Misplace writes elsewhere in the file. Both report success.
	Tear, Misplace bool
	// After is called once a write has had its effect.
	After func()
}

// FS implements vfs.FS.
type FS struct {
	mu     sync.Mutex
	random *rand.Rand
	inject func(Op) Fault
	files  map[key]*content
	locked map[string]bool
}

type key struct{ folder, name string }

// New returns an empty file system. The seed decides where faults strike.
func New(seed uint64) *FS {
	return &FS{random: rand.New(rand.NewPCG(seed, 0)), files: map[key]*content{}, locked: map[string]bool{}}
}

// Inject has every later operation ask inject for its fault. It may block, for a slow or hung
// disk, and is called concurrently. Nil ends the faults.
func (m *FS) Inject(inject func(Op) Fault) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.inject = inject
}

func (m *FS) fault(op Op) Fault {
	m.mu.Lock()
	inject := m.inject
	m.mu.Unlock()
	if inject == nil {
		return Fault{}
	}
	return inject(op)
}

// Killed returns the file system as the next process would find it: every write is there, but
// those that were not synced can still be lost.
func (m *FS) Killed() *FS {
	return m.clone(func(c *content) *content {
		return &content{now: slices.Clone(c.now), durable: slices.Clone(c.durable), unsynced: slices.Clone(c.unsynced)}
	})
}

// PowerCut returns the file system with each unsynced change kept, lost or torn.
func (m *FS) PowerCut() *FS {
	return m.clone(func(c *content) *content {
		left := slices.Clone(c.durable)
		for _, change := range c.unsynced {
			switch m.random.IntN(3) {
			case 0:
				left = change.apply(left)
			case 1:
				change.data = change.data[:m.random.IntN(len(change.data)+1)]
				left = change.apply(left)
			}
		}
		return &content{now: left, durable: slices.Clone(left)}
	})
}

func (m *FS) clone(survive func(*content) *content) *FS {
	m.mu.Lock()
	defer m.mu.Unlock()
	next := New(m.random.Uint64())
	for k, c := range m.files {
		next.files[k] = survive(c)
	}
	return next
}

// Edit changes a file behind the cache's back. It does nothing if there is no such file.
func (m *FS) Edit(folder, name string, edit func([]byte) []byte) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if c := m.files[key{folder, name}]; c != nil {
		c.now = edit(c.now)
		c.durable, c.unsynced = slices.Clone(c.now), nil
	}
}

// Remove unlinks a folder's files. Those that are open go on working, as on Unix.
func (m *FS) Remove(folder string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	maps.DeleteFunc(m.files, func(k key, _ *content) bool { return k.folder == folder })
}

// Size is the total length of a folder's files.
func (m *FS) Size(folder string) (size int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for k, c := range m.files {
		if k.folder == folder {
			size += int64(len(c.now))
		}
	}
	return size
}

// Lock implements vfs.FS.
func (m *FS) Lock(path string) (vfs.Folder, error) {
	if err := m.fault(Op{Kind: Open, Folder: path}).Err; err != nil {
		return nil, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.locked[path] {
		return nil, vfs.ErrInUse
	}
	m.locked[path] = true
	return &folder{fs: m, path: path}, nil
}

type folder struct {
	fs    *FS
	path  string
	files []*file
}

func (d *folder) Open(name string) (vfs.File, error) {
	f := &file{fs: d.fs, key: key{d.path, name}}
	if err := f.fault(Open).Err; err != nil {
		return nil, err
	}
	d.fs.mu.Lock()
	defer d.fs.mu.Unlock()
	if d.fs.files[f.key] == nil {
		d.fs.files[f.key] = &content{}
	}
	f.content = d.fs.files[f.key]
	d.files = append(d.files, f)
	return f, nil
}

func (d *folder) Sync() error { return d.fs.fault(Op{Kind: Sync, Folder: d.path}).Err }

func (d *folder) Tidy() error { return nil }

func (d *folder) Check() error {
	if err := d.fs.fault(Op{Kind: Stat, Folder: d.path}).Err; err != nil {
		return err
	}
	d.fs.mu.Lock()
	defer d.fs.mu.Unlock()
	for _, f := range d.files {
		if d.fs.files[f.key] != f.content {
			return fs.ErrNotExist
		}
	}
	return nil
}

func (d *folder) Close() error {
	d.fs.mu.Lock()
	defer d.fs.mu.Unlock()
	delete(d.fs.locked, d.path)
	return nil
}
