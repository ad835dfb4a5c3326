package localcache_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/thermocline/thermocline/localcache"
	"github.com/thermocline/thermocline/localcache/internal/faultfs"
	"github.com/thermocline/thermocline/localcache/internal/format"
	"github.com/thermocline/thermocline/localcache/internal/volume"
)

const (
	kib = 1 << 10
	mib = 1 << 20
	// pageSize keeps tests quick, and still has several blocks.
	pageSize = 16 * kib
	// patientTimeout keeps a busy machine from passing for a hung disk.
	patientTimeout = time.Hour
)

func TestMain(m *testing.M) {
	if os.Getenv(victimVariable) != "" {
		runVictim()
	}
	goleak.VerifyTestMain(m)
}

// origin is a file whose bytes follow from its seed, so that any range can be checked.
type origin struct {
	localcache.File
	seed uint64
	// before runs ahead of each read, and fails it by returning an error.
	before       func(offset int64) error
	reads, bytes atomic.Int64
}

func newOrigin(path string, size int64) *origin { return newVersion(path, size, "v1") }

func newVersion(path string, size int64, version string) *origin {
	return &origin{File: localcache.File{Path: path, Size: size, Version: version}, seed: format.Identity(path, version, size)}
}

// rewritten is the same path, size and version with other bytes.
func (o *origin) rewritten() *origin { return &origin{File: o.File, seed: format.Bind(o.seed, -1)} }

// another is the same file, read through another connection.
func (o *origin) another() *origin { return &origin{File: o.File, seed: o.seed} }

// noise is 64 KiB and a bit of random bytes, from which content is cut.
var noise = sync.OnceValue(func() (noise []byte) {
	for i := range int64(64*kib+contentStride) / 8 {
		noise = binary.LittleEndian.AppendUint64(noise, format.Bind(1, i))
	}
	return noise
})

const contentStride = 1000

// generate copies stretches of noise: byte by byte it would be slow under the race detector.
func (o *origin) generate(p []byte, offset int64) {
	for len(p) > 0 {
		from := format.Bind(o.seed, offset/contentStride) % (64 * kib)
		n := copy(p, noise()[from:][offset%contentStride:contentStride])
		p, offset = p[n:], offset+int64(n)
	}
}

func (o *origin) content(offset, length int64) []byte {
	p := make([]byte, max(0, min(length, o.Size-offset)))
	o.generate(p, offset)
	return p
}

func (o *origin) ReadAt(p []byte, offset int64) (int, error) {
	o.reads.Add(1)
	o.bytes.Add(int64(len(p)))
	if o.before != nil {
		if err := o.before(offset); err != nil {
			return 0, err
		}
	}
	n := max(0, min(int64(len(p)), o.Size-offset))
	if o.generate(p[:n], offset); n < int64(len(p)) {
		return int(n), io.EOF
	}
	return int(n), nil
}

// hold makes reads of the origin wait until the result is called.
func (o *origin) hold() (release func()) {
	gate := make(chan struct{})
	o.before = func(int64) error { <-gate; return nil }
	return sync.OnceFunc(func() { close(gate) })
}

// check reads a range through the cache and compares it. It may be called on any goroutine.
func (o *origin) check(t testing.TB, c *localcache.Cache, offset, length int64) {
	t.Helper()
	got, want := make([]byte, length), o.content(offset, length)
	n, err := c.ReadAt(t.Context(), o.File, o, got, offset)
	var wantErr error
	if int64(len(want)) < length || offset >= o.Size {
		wantErr = io.EOF
	}
	if err != wantErr || !bytes.Equal(got[:n], want) { //nolint:errorlint // io.EOF must come unwrapped
		t.Errorf("%s %s, %d bytes at %d: got %d bytes and %v, want %d and %v; equal: %v",
			o.Path, o.Version, length, offset, n, err, len(want), wantErr, bytes.Equal(got[:n], want))
	}
}

// fetched reads the whole file, and returns how many bytes came from the origin.
func (o *origin) fetched(t testing.TB, c *localcache.Cache) int64 {
	t.Helper()
	before := o.bytes.Load()
	o.check(t, c, 0, o.Size)
	return o.bytes.Load() - before
}

func (o *origin) load(t testing.TB, c *localcache.Cache) {
	t.Helper()
	require.NoError(t, c.Load(t.Context(), o.File, o, 0, o.Size))
}

func (o *origin) held(c *localcache.Cache) bool { return c.Contains(o.File, 0, o.Size) }

// options has small pages and no read-ahead, so that tests can count fetches.
func options(capacity int64, paths ...string) localcache.Options {
	o := localcache.Options{PageSize: pageSize, ReadAhead: -1}
	for _, path := range paths {
		o.Disks = append(o.Disks, localcache.Disk{Path: path, Capacity: capacity})
	}
	return o
}

func closeAtEnd(t testing.TB, c *localcache.Cache, err error) *localcache.Cache {
	t.Helper()
	require.NoError(t, err)
	t.Cleanup(func() {
		require.NoError(t, c.CheckInvariants())
		_ = c.Close() // some tests end on a broken disk; the others close and check for themselves
	})
	return c
}

func openReal(t testing.TB, o localcache.Options) *localcache.Cache {
	t.Helper()
	o.DiskTimeout = patientTimeout
	c, err := localcache.Open(o)
	return closeAtEnd(t, c, err)
}

func openOn(t testing.TB, fs *faultfs.FS, o localcache.Options) *localcache.Cache {
	t.Helper()
	c, err := localcache.OpenOn(o, fs)
	return closeAtEnd(t, c, err)
}

// openInMemory opens a cache with one roomy disk.
func openInMemory(t testing.TB) *localcache.Cache {
	t.Helper()
	return openOn(t, faultfs.New(1), options(64*mib, "a"))
}

// tempDir prefers a RAM disk, where syncs do not queue behind other programs' writes.
func tempDir(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp("/dev/shm", "localcache")
	if err != nil || !hasRoom(dir) {
		_ = os.Remove(dir)
		return t.TempDir()
	}
	t.Cleanup(func() { require.NoError(t, os.RemoveAll(dir)) })
	return dir
}

func isData(op faultfs.Op) bool { return strings.HasPrefix(op.Name, volume.DataName) }

// failWith gives the error to the operations that match.
func failWith(err error, match func(faultfs.Op) bool) func(faultfs.Op) faultfs.Fault {
	return func(op faultfs.Op) faultfs.Fault {
		if match(op) {
			return faultfs.Fault{Err: err}
		}
		return faultfs.Fault{}
	}
}

// hang blocks the operations that match until the result is called.
func hang(t testing.TB, fs *faultfs.FS, match func(faultfs.Op) bool) (release func()) {
	gate := make(chan struct{})
	fs.Inject(func(op faultfs.Op) faultfs.Fault {
		if match(op) {
			<-gate
		}
		return faultfs.Fault{}
	})
	release = sync.OnceFunc(func() { close(gate) })
	t.Cleanup(release)
	return release
}

func on(folder string) func(faultfs.Op) bool {
	return func(op faultfs.Op) bool { return op.Folder == folder }
}

func isDataWrite(op faultfs.Op) bool { return op.Kind == faultfs.Write && isData(op) }

func states(c *localcache.Cache) string {
	var names []string
	for _, d := range c.Disks() {
		names = append(names, string(d.State))
	}
	return strings.Join(names, " ")
}

func hasRoom(dir string) bool {
	var stat syscall.Statfs_t
	return syscall.Statfs(dir, &stat) == nil && stat.Bavail*uint64(stat.Bsize) > 4<<30
}

func seeded(seed int) *rand.Rand { return rand.New(rand.NewPCG(uint64(seed), 0)) }

// bubble runs a test on a clock that moves only when all its goroutines wait.
func bubble(t *testing.T, name string, test func(*testing.T)) {
	t.Helper()
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}

// loadFiles loads files of one page each.
func loadFiles(t testing.TB, c *localcache.Cache, folder string, count int) (files []*origin) {
	t.Helper()
	for i := range count {
		files = append(files, newOrigin(fmt.Sprint(folder, "/", i), pageSize))
		files[i].load(t, c)
	}
	return files
}

// countHeld counts the files that are held and intact.
func countHeld(t testing.TB, c *localcache.Cache, files []*origin) (held int64) {
	t.Helper()
	for _, o := range files {
		if got := make([]byte, o.Size); c.ReadCached(t.Context(), o.File, got, 0) {
			require.True(t, bytes.Equal(o.content(0, o.Size), got), o.Path)
			held++
		}
	}
	return held
}
