// Package vfs is the seam between the cache and its disks. Tests put faults behind it.
package vfs

import (
	"errors"
	"io"
)

// ErrInUse means that another cache holds the folder.
var ErrInUse = errors.New("in use by another cache")

// FS opens folders.
type FS interface {
	// Lock creates the folder if it is missing, and holds it until the Folder is closed.
	Lock(path string) (Folder, error)
}

// Folder is a locked folder. It has no way to delete or rename, so no file can be lost to it.
type Folder interface {
	// Open opens a file for reading and writing, and creates it if it is missing.
	Open(name string) (File, error)
	// Sync makes the names of new files durable.
	Sync() error
	// Check fails if a file that was opened is no longer found under its name.
	Check() error
	// Tidy frees what the views have cost the kernel, if that has grown large. They stay valid.
	Tidy() error
	// Close closes every file, ends their mappings and releases the lock.
	Close() error
}

// File is safe for concurrent use.
type File interface {
	io.ReaderAt
	io.WriterAt
	Size() (int64, error)
	Truncate(size int64) error
	// Sync makes the writes durable. Where it can, it has later reads come from the device.
	Sync() error
	// Prefetch starts to bring a range into memory, and does not wait for it. It is only advice.
	Prefetch(offset, length int64)
	// Map returns a read-only view that may reach past the end, or nil if there can be none.
	// It is called at most once.
	Map(length int64) []byte
	// Resident reports whether that part of the view can be read without waiting for the disk.
	Resident(offset, length int64) bool
}
