package localcache_test

import (
	"encoding/binary"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/zeebo/xxh3"

	"github.com/thermocline/thermocline/localcache"
	"github.com/thermocline/thermocline/localcache/internal/faultfs"
	"github.com/thermocline/thermocline/localcache/internal/format"
	"github.com/thermocline/thermocline/localcache/internal/volume"
)

var restorePages = flag.Int("restore.pages", 5000, "pages that are stored before the simulated kill")

func TestOpenRestoresEveryPageWithoutReadingData(t *testing.T) {
	fs, settings := faultfs.New(1), options(32*mib, "a", "b")
	c := openOn(t, fs, settings)
	files := []*origin{newOrigin("large", 600*pageSize+1)}
	for i := range 500 {
		files = append(files, newOrigin(fmt.Sprint("small/", i), int64(1+37*i)))
	}
	for _, o := range files {
		o.fetched(t, c)
	}
	before := c.Stats()
	require.NoError(t, c.Close())

	var progress [][2]int64
	settings.RestoreProgress = func(done, total int64) { progress = append(progress, [2]int64{done, total}) }
	fs.Inject(failWith(assert.AnError, func(op faultfs.Op) bool { return op.Kind == faultfs.Read && isData(op) }))
	c = openOn(t, fs, settings)
	fs.Inject(nil)
	assert.Equal(t, localcache.Stats{Pages: before.Pages, UsedBytes: before.UsedBytes, CapacityBytes: 64 * mib}, c.Stats())
	assert.Equal(t, int64(len(files)), countHeld(t, c, files))
	total := progress[0][1]
	assert.Positive(t, total)
	assert.Equal(t, [][2]int64{{0, total}, {total, total}}, [][2]int64{progress[0], progress[len(progress)-1]})
}

func TestAKillLosesOnlyTheLastSecond(t *testing.T) {
	pages := int64(*restorePages)
	synctest.Test(t, func(t *testing.T) {
		dir, settings := tempDir(t), options(pages*5*kib, "")
		settings.PageSize, settings.Disks[0].Path = 64, filepath.Join(dir, "live")
		c, o := openReal(t, settings), newOrigin("f", pages*64)
		o.load(t, c)
		time.Sleep(time.Second + 1)
		loadFiles(t, c, "late", 1)

		// A copy of the files is what a kill would leave.
		copied := filepath.Join(dir, "copy")
		require.NoError(t, os.CopyFS(copied, os.DirFS(settings.Disks[0].Path)))
		settings.Disks = []localcache.Disk{{Path: copied, Capacity: pages * 5 * kib}}
		assert.Zero(t, o.fetched(t, openReal(t, settings)))
	})
}

func TestDisksCanBeChangedBetweenRuns(t *testing.T) {
	fill := func(t *testing.T) (*faultfs.FS, []*origin) {
		fs := faultfs.New(1)
		c := openOn(t, fs, options(2*mib, "a", "b"))
		files := loadFiles(t, c, "t", 200)
		require.NoError(t, c.Invalidate("other"))
		require.NoError(t, c.Close())
		return fs, files
	}
	otherPageSize := options(2*mib, "a", "b")
	otherPageSize.PageSize *= 2
	for name, test := range map[string]struct {
		settings localcache.Options
		want     int
	}{
		"reordered":         {options(2*mib, "b", "a"), 200},
		"added":             {options(2*mib, "c", "a", "b"), 200},
		"removed":           {options(2*mib, "b"), 100},
		"grown":             {options(9*mib, "a", "b"), 200},
		"shrunk":            {options(mib, "a", "b"), 2 * (volume.LayoutFor(mib).Cells / 4)},
		"another page size": {otherPageSize, 0},
	} {
		t.Run(name, func(t *testing.T) {
			fs, files := fill(t)
			for range 2 {
				c := openOn(t, fs, test.settings)
				assert.Equal(t, int64(test.want), countHeld(t, c, files))
				assert.Equal(t, int64(test.want), c.Stats().Pages)
				for _, d := range test.settings.Disks {
					assert.LessOrEqual(t, fs.Size(d.Path), d.Capacity)
				}
				require.NoError(t, c.Close())
			}
		})
	}
}

func TestShrinkingKeepsPagesWhoseRecordsLayPastTheNewIndex(t *testing.T) {
	fs := faultfs.New(1)
	c := openOn(t, fs, options(8*mib, "a"))
	loadFiles(t, c, strings.Repeat("x", 3000), 12) // an index block each
	survivor := newOrigin(strings.Repeat("y", 3000), 10)
	survivor.load(t, c)
	require.NoError(t, c.Invalidate(strings.Repeat("x", 3000)))
	require.NoError(t, c.Close())
	require.Less(t, volume.LayoutFor(mib).IndexBlocks, 12)
	for range 2 {
		c = openOn(t, fs, options(mib, "a"))
		assert.Zero(t, survivor.fetched(t, c))
		require.NoError(t, c.Close())
	}
}

func TestANameTooLongForTheIndexIsCachedUntilClose(t *testing.T) {
	fs, long := faultfs.New(1), newOrigin(strings.Repeat("long/", 2000), 2*pageSize)
	c := openOn(t, fs, options(mib, "a"))
	long.load(t, c)
	files := loadFiles(t, c, "t", 3)
	assert.Zero(t, long.fetched(t, c))
	require.NoError(t, c.Close())
	c = openOn(t, fs, options(mib, "a"))
	assert.Equal(t, int64(3), countHeld(t, c, append(files, long)))
}

func TestDamageNeverFailsOpen(t *testing.T) {
	flip := func(offsets ...int) func([]byte) []byte {
		return func(raw []byte) []byte {
			for _, offset := range offsets {
				raw[offset] ^= 2
			}
			return raw
		}
	}
	const files, inOneBlock = 300, 140
	for name, test := range map[string]struct {
		file        string
		damage      func([]byte) []byte
		least, most int64
	}{
		"one header copy":     {volume.HeaderName, flip(16), files, files},
		"both header copies":  {volume.HeaderName, flip(16, format.HeaderSize+16), 0, 0},
		"no header":           {volume.HeaderName, func([]byte) []byte { return nil }, 0, 0},
		"one index block":     {volume.IndexName, flip(100), files - inOneBlock, files - 1},
		"half an index block": {volume.IndexName, func(raw []byte) []byte { return raw[:len(raw)-4000] }, files - inOneBlock, files - 1},
		"junk after it":       {volume.IndexName, func(raw []byte) []byte { return append(raw, noise()...) }, files, files},
	} {
		fs := faultfs.New(1)
		var log strings.Builder
		logged := options(8*mib, "a")
		logged.Logger = slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelWarn}))
		c := openOn(t, fs, logged)
		loaded := loadFiles(t, c, "t", files)
		require.NoError(t, c.Close())
		fs.Edit("a", test.file, test.damage)
		held := countHeld(t, openOn(t, fs, logged), loaded)
		assert.Equal(t, name == "both header copies", strings.Contains(log.String(), "lost its header"), name)
		assert.True(t, test.least <= held && held <= test.most, "%s: %d pages", name, held)
	}
}

func TestOpenRefusesByName(t *testing.T) {
	t.Run("a folder in use", func(t *testing.T) {
		free, taken := tempDir(t), tempDir(t)
		openReal(t, options(mib, taken))
		_, err := localcache.Open(options(mib, free, taken))
		assert.ErrorContains(t, err, taken+": in use")
		openReal(t, options(mib, free))
	})
	t.Run("a newer format, which it leaves as it is", func(t *testing.T) {
		dir, header := tempDir(t), format.Header{PageSize: pageSize}.Encode()
		header[16] = format.Version + 1
		binary.LittleEndian.PutUint64(header, xxh3.Hash(header[8:]))
		require.NoError(t, os.WriteFile(filepath.Join(dir, volume.HeaderName), header, 0o600))
		_, err := localcache.Open(options(mib, tempDir(t), dir))
		assert.ErrorContains(t, err, dir+": written in a newer format (version 2")
		bytes, files := allocated(t, dir)
		assert.Equal(t, [2]int{format.HeaderSize, 1}, [2]int{int(bytes), files})
	})
	t.Run("the only disk, if it cannot be a folder", func(t *testing.T) {
		path := filepath.Join(tempDir(t), "file")
		require.NoError(t, os.WriteFile(path, nil, 0o600))
		_, err := localcache.Open(options(mib, path))
		assert.ErrorContains(t, err, "disk "+path)
	})
}

func TestFilesThatAreNotOursAreLeftAlone(t *testing.T) {
	dir, linked := tempDir(t), tempDir(t)
	theirs := filepath.Join(dir, "localcache.notes")
	require.NoError(t, os.WriteFile(theirs, []byte("keep"), 0o600))
	require.NoError(t, os.Symlink(theirs, filepath.Join(linked, volume.IndexName)))
	c := openReal(t, options(volume.MinCapacity, dir, linked))
	loadFiles(t, c, "t", 20)
	require.NoError(t, c.Invalidate(""))
	assert.Equal(t, "healthy failed", states(c))
	require.NoError(t, c.Close())
	content, err := os.ReadFile(theirs)
	require.NoError(t, err)
	assert.Equal(t, "keep", string(content))
}

func smallLakeFile(i int) *origin {
	path := fmt.Sprintf("s3://lake/sales.db/orders/dt=%04d/part-%06d.parquet", i/100, i)
	return newVersion(path, 100, "2026-12-01T10:00:00Z")
}

func heapInUse() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // the second empties the pools
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestARestoredFileTakesLittleHeap(t *testing.T) {
	const files = 5000
	settings := options(64*mib, tempDir(t))
	settings.FooterBudget = -1
	c := openReal(t, settings)
	for i := range files {
		smallLakeFile(i).load(t, c)
	}
	require.NoError(t, c.Close())
	before := heapInUse()
	c = openReal(t, settings)
	assert.Less(t, (heapInUse()-before)/files, int64(440))
	assert.Equal(t, int64(files), c.Stats().Pages)
}

// FuzzOpen gives the cache an index block of any content under a correct checksum, and any header.
func FuzzOpen(f *testing.F) {
	sound := faultfs.New(1)
	c := openOn(f, sound, options(256*kib, "a"))
	files := append(loadFiles(f, c, "t", 3), newOrigin("t/long", 3*pageSize+1))
	files[3].load(f, c)
	require.NoError(f, c.Close())
	var header, block []byte
	sound.Edit("a", volume.HeaderName, func(raw []byte) []byte { header = raw[:format.HeaderSize]; return raw })
	sound.Edit("a", volume.IndexName, func(raw []byte) []byte { block = raw; return raw })
	decoded, err := format.DecodeHeader(header)
	require.NoError(f, err)
	records := block[10:][:binary.LittleEndian.Uint16(block[8:])]
	f.Add(records, []byte{})
	f.Add(append(records[:len(records):len(records)], records...), []byte("junk"))

	f.Fuzz(func(t *testing.T, records, overHeader []byte) {
		fs, block := sound.Killed(), make([]byte, format.IndexBlockSize)
		binary.LittleEndian.PutUint16(block[8:], uint16(copy(block[10:], records)))
		binary.LittleEndian.PutUint64(block, xxh3.Hash(block[8:])^format.Bind(decoded.Salt, 0))
		fs.Edit("a", volume.IndexName, func([]byte) []byte { return block })
		fs.Edit("a", volume.HeaderName, func(raw []byte) []byte { copy(raw, overHeader); return raw })
		c := openOn(t, fs, options(256*kib, "a"))
		require.NoError(t, c.CheckInvariants())
		for _, o := range files {
			o.fetched(t, c)
		}
		require.NoError(t, c.Close())
	})
}
