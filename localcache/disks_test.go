package localcache_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/localcache"
	"github.com/thermocline/thermocline/localcache/internal/faultfs"
	"github.com/thermocline/thermocline/localcache/internal/format"
	"github.com/thermocline/thermocline/localcache/internal/volume"
)

func TestVolumePolicies(t *testing.T) {
	for policy, wantOnSmall := range map[localcache.VolumePolicy]float64{localcache.ByFreeSpace: 20, localcache.RoundRobin: 40} {
		settings := options(mib, "small", "large")
		settings.Disks[1].Capacity, settings.VolumePolicy = 3*mib, policy
		c := openOn(t, faultfs.New(1), settings)
		loadFiles(t, c, "first", 80)
		assert.InDelta(t, wantOnSmall, c.Disks()[0].Pages, 1)

		room := int64(volume.LayoutFor(mib).Cells/4 + volume.LayoutFor(3*mib).Cells/4)
		loadFiles(t, c, "second", int(room)-80)
		assert.Zero(t, c.Stats().Evictions, "nothing leaves while any disk has room")
		loadFiles(t, c, "third", 3*int(room))
		assert.Equal(t, room, c.Stats().Pages)
		assert.Zero(t, c.Usage("first"), "every disk turns over")
	}
}

// allocated returns the bytes that the file system has given to a folder, and its file count.
func allocated(t *testing.T, dir string) (bytes int64, files int) {
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	for _, entry := range entries {
		info, err := entry.Info()
		require.NoError(t, err)
		bytes += info.Sys().(*syscall.Stat_t).Blocks * 512
	}
	return bytes, len(entries)
}

func TestAllocatedBlocksStayWithinTheCapacity(t *testing.T) {
	for _, capacity := range []int64{volume.MinCapacity, 3 * mib} {
		dir, random := t.TempDir(), seeded(1)
		c := openReal(t, options(capacity, dir))
		for i, pushed := 0, int64(0); pushed < 10*capacity; i++ {
			size := 1 + random.Int64N(pick[int64](random, 100, 100, 5000, capacity/20))
			newOrigin(fmt.Sprintf("%0200d", i), size).fetched(t, c)
			pushed += max(size, format.BlockSize)
		}
		require.NoError(t, c.Close())
		bytes, files := allocated(t, dir)
		assert.LessOrEqual(t, bytes, capacity)
		assert.Greater(t, bytes, capacity/2)
		assert.Equal(t, 6, files)
	}
}

func TestSmallFilesArePacked(t *testing.T) {
	c := openOn(t, faultfs.New(1), localcache.Options{Disks: []localcache.Disk{{Path: "a", Capacity: 4 * mib}}})
	for i := range 950 {
		newOrigin(fmt.Sprintf("s3://lake/sales.db/orders/dt=2026-12-01/part-%05d.parquet", i), 4*kib).load(t, c)
	}
	assert.Equal(t, int64(950), c.Stats().Pages)
}

func TestDamagedDataIsAMissAndIsReplaced(t *testing.T) {
	data := volume.DataName + "0"
	for name, damage := range map[string]func(raw []byte) []byte{
		"a flipped byte":     func(raw []byte) []byte { raw[format.CellSize+100] ^= 1; return raw },
		"a flipped checksum": func(raw []byte) []byte { raw[format.CellSize] ^= 1; return raw },
		"a short file":       func(raw []byte) []byte { return raw[:100] },
		"zeros":              func(raw []byte) []byte { return make([]byte, len(raw)) },
		"the next block":     func(raw []byte) []byte { copy(raw, raw[format.CellSize:]); return raw },
		"another file's":     func(raw []byte) []byte { copy(raw, raw[len(raw)/2:]); return raw },
	} {
		for _, length := range []int64{1, pageSize} {
			dir := tempDir(t)
			c := openReal(t, options(mib, dir))
			o := loadFiles(t, c, "t", 2)[0]
			require.Zero(t, o.fetched(t, c))
			raw, err := os.ReadFile(filepath.Join(dir, data))
			require.NoError(t, err)
			require.NoError(t, os.WriteFile(filepath.Join(dir, data), damage(raw), 0o600))

			o.check(t, c, format.BlockSize+5, length)
			assert.Equal(t, int64(1), c.Stats().Corruptions, name)
			c.AwaitWrites()
			assert.Zero(t, o.fetched(t, c), name)
			assert.Equal(t, "healthy", states(c), name)
		}
	}
}

func TestAFullFileSystemKeepsItsHitsAndResumes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fs := faultfs.New(1)
		c := openOn(t, fs, options(mib, "a"))
		before := loadFiles(t, c, "before", 5)
		fs.Inject(failWith(syscall.ENOSPC, func(op faultfs.Op) bool { return op.Kind == faultfs.Write }))
		o := newOrigin("during", 4*pageSize)
		for range 20 {
			assert.Equal(t, o.Size, o.fetched(t, c))
			time.Sleep(300 * time.Millisecond)
		}
		assert.Error(t, c.Load(t.Context(), o.File, o, 0, o.Size))
		assert.Equal(t, "full", states(c))
		assert.ErrorIs(t, c.Disks()[0].Err, syscall.ENOSPC)
		assert.Equal(t, int64(5), countHeld(t, c, before))

		fs.Inject(nil)
		time.Sleep(2 * time.Second)
		o.load(t, c)
		assert.Equal(t, "healthy", states(c))
		assert.Equal(t, int64(5), countHeld(t, openOn(t, fs.Killed(), options(mib, "a")), before))
	})
}

func TestASickDiskIsTakenOutAndBack(t *testing.T) {
	for name, sicken := range map[string]func(*testing.T, *faultfs.FS) (heal func()){
		"errors": func(_ *testing.T, fs *faultfs.FS) func() {
			fs.Inject(failWith(syscall.EIO, on("b")))
			return func() { fs.Inject(nil) }
		},
		"hangs": func(t *testing.T, fs *faultfs.FS) func() { return hang(t, fs, on("b")) },
		"is slower than the timeout": func(_ *testing.T, fs *faultfs.FS) func() {
			fs.Inject(func(op faultfs.Op) faultfs.Fault {
				if op.Folder == "b" {
					time.Sleep(15 * time.Second)
				}
				return faultfs.Fault{}
			})
			return func() { fs.Inject(nil) }
		},
	} {
		for _, invalidate := range []bool{false, true} {
			bubble(t, fmt.Sprint(name, ", invalidate=", invalidate), func(t *testing.T) {
				fs := faultfs.New(1)
				c := openOn(t, fs, options(mib, "a", "b", "c"))
				files := loadFiles(t, c, "t", 30)
				require.NoError(t, c.Flush())
				heal, began := sicken(t, fs), time.Now()
				for _, o := range files[:9] {
					o.fetched(t, c)
				}
				assert.LessOrEqual(t, time.Since(began), 12*time.Second)
				require.Equal(t, "healthy failed healthy", states(c))
				assert.Error(t, c.Disks()[1].Err)

				began = time.Now()
				assert.Equal(t, int64(14), countHeld(t, c, files[9:]), "the others keep their hits")
				loadFiles(t, c, "meanwhile", 4)
				want := int64(21)
				if invalidate {
					require.NoError(t, c.Invalidate("other"))
					want = 14
				}
				assert.Zero(t, time.Since(began), "nothing new waits for it")

				heal()
				time.Sleep(2 * time.Minute)
				require.Equal(t, "healthy healthy healthy", states(c))
				assert.Equal(t, want, countHeld(t, c, files[9:]))
				loadFiles(t, c, "after", 6)
				assert.Positive(t, c.Disks()[1].Pages)
			})
		}
	}
}

func TestADiskThatFailsOneOperationInTenIsTakenOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fs := faultfs.New(1)
		c := openOn(t, fs, options(mib, "a", "b"))
		files := loadFiles(t, c, "t", 80)
		var operations atomic.Int64
		fs.Inject(failWith(syscall.EIO, func(op faultfs.Op) bool { return op.Folder == "b" && operations.Add(1)%10 == 0 }))
		for _, o := range files {
			o.fetched(t, c)
		}
		synctest.Wait()
		assert.Equal(t, "healthy failed", states(c))
	})
}

func TestADiskThatIsAwayAtOpenJoinsLater(t *testing.T) {
	for name, away := range map[string]func(*testing.T, *faultfs.FS){
		"missing": func(_ *testing.T, fs *faultfs.FS) { fs.Inject(failWith(os.ErrPermission, on("b"))) },
		"hung":    func(t *testing.T, fs *faultfs.FS) { time.AfterFunc(time.Minute, hang(t, fs, on("b"))) },
	} {
		bubble(t, name, func(t *testing.T) {
			fs := faultfs.New(1)
			away(t, fs)
			c := openOn(t, fs, options(mib, "a", "b"))
			assert.Equal(t, "healthy failed", states(c))
			assert.Equal(t, int64(4), countHeld(t, c, loadFiles(t, c, "t", 4)))
			fs.Inject(nil)
			time.Sleep(2 * time.Minute)
			assert.Equal(t, "healthy healthy", states(c))
		})
	}
}

func TestADiskWithAnUnreadableIndexIsEmptiedInTheEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fs := faultfs.New(1)
		c := openOn(t, fs, options(mib, "a", "b"))
		files := loadFiles(t, c, "t", 10)
		require.NoError(t, c.Close())
		fs.Inject(failWith(syscall.EIO, func(op faultfs.Op) bool {
			return op == faultfs.Op{Kind: faultfs.Read, Folder: "b", Name: volume.IndexName}
		}))
		c = openOn(t, fs, options(mib, "a", "b"))
		time.Sleep(5 * time.Minute)
		assert.Equal(t, "healthy healthy", states(c))
		assert.Equal(t, int64(5), countHeld(t, c, files))
	})
}

func TestAFolderThatVanishesIsMadeAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := filepath.Join(tempDir(t), "cache")
		c := openReal(t, options(mib, dir))
		loadFiles(t, c, "t", 3)
		require.NoError(t, os.RemoveAll(dir))
		time.Sleep(1500 * time.Millisecond)
		assert.ErrorIs(t, c.Disks()[0].Err, os.ErrNotExist)
		time.Sleep(time.Second)
		files := loadFiles(t, c, "t", 3)
		require.NoError(t, c.Close())
		assert.Equal(t, int64(3), countHeld(t, openReal(t, options(mib, dir)), files))
	})
}

func TestAHungDiskHoldsUpNeitherCancellationNorClose(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fs := faultfs.New(1)
		c := openOn(t, fs, options(mib, "a"))
		o := loadFiles(t, c, "t", 1)[0]
		hang(t, fs, on("a"))
		ctx, cancel := context.WithCancel(t.Context())
		result, began := startRead(ctx, c, o), time.Now()
		cancel()
		assert.ErrorIs(t, <-result, context.Canceled)
		assert.Zero(t, time.Since(began))
		assert.ErrorContains(t, c.Close(), "disk a: no answer")
	})
}

func TestReadsAndTheWriteBacklog(t *testing.T) {
	// Small pages fill the backlog with little memory.
	const burst = localcache.MaxBacklog/(32*kib) + 500
	readBurst := func(t *testing.T, writeTime time.Duration) (c *localcache.Cache, waited time.Duration) {
		fs := faultfs.New(1)
		c = openOn(t, fs, options(64*mib, "a"))
		fs.Inject(func(op faultfs.Op) faultfs.Fault {
			if isDataWrite(op) {
				time.Sleep(writeTime)
			}
			return faultfs.Fault{}
		})
		began := time.Now()
		for i := range burst {
			o := newOrigin(fmt.Sprint(i), 10)
			o.fetched(t, c)
			if i < 100 {
				require.Zero(t, o.fetched(t, c), "a page is a hit before it is written")
			}
		}
		waited = time.Since(began)
		fs.Inject(nil)
		c.AwaitWrites()
		return c, waited
	}
	bubble(t, "a sound disk loses no page to a faster source", func(t *testing.T) {
		c, _ := readBurst(t, time.Millisecond)
		assert.Equal(t, int64(burst), c.Stats().Pages)
	})
	bubble(t, "a slow disk is passed over, and is not blamed for its queue", func(t *testing.T) {
		c, waited := readBurst(t, 5*time.Second)
		assert.Equal(t, 250*time.Millisecond, waited, "one read waits once, for its own page")
		assert.Equal(t, int64(499), c.Stats().Skipped)
		assert.Equal(t, "healthy", states(c))
	})
}
