//go:build linux

package pagecache

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/thermocline/thermocline/localcache"
)

const (
	kib = 1 << 10
	mib = 1 << 20
	gib = 1 << 30

	threads  = 2
	pageSize = mib
	fileSize = 64 * mib
	lakeSize = 2 * gib
	capacity = 4 * gib
)

// content is what every page holds.
var content = func() []byte {
	page := make([]byte, pageSize)
	_, _ = rand.Read(page) // it never fails
	return page
}()

// origin is as fast as a source can be: one copy.
type origin struct{}

func (origin) ReadAt(p []byte, offset int64) (n int, _ error) {
	for n < len(p) {
		n += copy(p[n:], content[(offset+int64(n))%pageSize:])
	}
	return n, nil
}

// lake is a synthetic table of files of one size, a hundred to a partition.
type lake []localcache.File

func newLake(files int, size int64) lake {
	l := make(lake, files)
	for i := range l {
		path := fmt.Sprintf("s3://lake/sales.db/orders/day=%05d/part-%08d.parquet", i/100, i)
		l[i] = localcache.File{Path: path, Size: size, Version: time.Unix(1_790_000_000+int64(i), 0).UTC().Format(time.RFC3339)}
	}
	return l
}

func openCache(b *testing.B, dir string, capacity int64) *localcache.Cache {
	cache, err := localcache.Open(localcache.Options{Disks: []localcache.Disk{{Path: dir, Capacity: capacity}}})
	require.NoError(b, err)
	return cache
}

// storeFunc brings one file into a cache.
type storeFunc func(cache *localcache.Cache, file localcache.File, page []byte) error

func byReading(cache *localcache.Cache, file localcache.File, page []byte) error {
	for offset := int64(0); offset < file.Size; offset += pageSize {
		if _, err := cache.ReadAt(context.Background(), file, origin{}, page[:min(pageSize, file.Size-offset)], offset); err != nil {
			return err
		}
	}
	return nil
}

func byLoading(cache *localcache.Cache, file localcache.File, _ []byte) error {
	return cache.Load(context.Background(), file, origin{}, 0, file.Size)
}

// fill returns the seconds until a new cache in dir has stored the lake and closed.
func (l lake) fill(b *testing.B, dir string, store storeFunc) float64 {
	cache := openCache(b, dir, capacity)
	var next atomic.Int64
	seconds := inParallel(b, threads, func(int) error {
		page := make([]byte, pageSize)
		for i := next.Add(1); i <= int64(len(l)); i = next.Add(1) {
			if err := store(cache, l[i-1], page); err != nil {
				return err
			}
		}
		return nil
	})
	seconds += inParallel(b, 1, func(int) error { return cache.Close() })

	cache = openCache(b, dir, capacity)
	require.Equal(b, int64(len(l))*l[0].Size, cache.Stats().UsedBytes, "some pages did not reach the disk")
	require.NoError(b, cache.Close())
	return seconds
}

// noOrigin turns a miss into a failed benchmark.
type noOrigin struct{}

func (noOrigin) ReadAt([]byte, int64) (int, error) { return 0, errors.New("a read missed") }

func (l lake) reader(cache *localcache.Cache) readFunc {
	return func(p []byte, offset int64) error {
		_, err := cache.ReadAt(context.Background(), l[offset/fileSize], noOrigin{}, p, offset%fileSize)
		return err
	}
}

// requireContent reads across a page's end, to show that a contender does deliver the bytes.
func requireContent(b *testing.B, read readFunc) {
	const offset = lakeSize - 2*pageSize + 12345
	got := make([]byte, pageSize)
	require.NoError(b, read(got, offset))
	require.True(b, bytes.Equal(got, bytes.Repeat(content, 2)[offset%pageSize:][:pageSize]))
}

// scratch returns a folder that is removed at the end. It skips the benchmark if there is no room.
func scratch(b *testing.B, parent string, room int64) string {
	var stat unix.Statfs_t
	if err := unix.Statfs(parent, &stat); err != nil || stat.Bavail*uint64(stat.Bsize) < uint64(room) {
		skip(b, "it needs %d GiB free in %s", room/gib, parent)
	}
	dir, err := os.MkdirTemp(parent, "pagecache")
	require.NoError(b, err)
	b.Cleanup(func() { require.NoError(b, os.RemoveAll(dir)) })
	return dir
}

const ramDisk = "/dev/shm"
