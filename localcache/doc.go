// Package localcache keeps pages of remote files on local disks.
//
// It is made for the immutable files of a data lake. A caller names a file by path, size and
// version, and passes an io.ReaderAt that is read on a miss. Every byte handed out is checked,
// on that very read, against a checksum that binds it to its file, version and offset. So a
// crash, a torn write, a flipped bit, or a full, dead or hung disk costs a miss and nothing else.
//
// Pages outlast a restart. Concurrent misses share one fetch, sequential readers get
// read-ahead, a scan does not evict pages that are read again and again, and the footers of
// Parquet and ORC files are kept in memory.
//
// The package runs on Linux and macOS and needs no cgo. docs/page-cache.md in the repository
// gives its limits and the on-disk format.
package localcache
