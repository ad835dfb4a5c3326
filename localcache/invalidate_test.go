package localcache_test

import (
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/localcache/internal/faultfs"
	"github.com/thermocline/thermocline/localcache/internal/volume"
)

func TestPrefixesMatchWholeComponents(t *testing.T) {
	paths := []string{"s3://l/t/dt=1", "s3://l/t/dt=1/", "s3://l/t/dt=1/a", "s3://l/t/dt=1/x/b", "s3://l/t/dt=10/a", "s3://l2/a", "/abs", "bare", ""}
	for prefix, want := range map[string][]string{
		"s3://l/t/dt=1":   paths[:4],
		"s3://l/t/dt=1/":  paths[1:4],
		"s3://l/t/dt=1/a": paths[2:3],
		"s3://l/t/dt=":    nil,
		"s3://l":          paths[:5],
		"s3://":           paths[:6],
		"/":               paths[6:7],
		"bare":            paths[7:8],
		"":                paths,
	} {
		c := openInMemory(t)
		for _, path := range paths {
			newOrigin(path, 100).load(t, c)
		}
		assert.Equal(t, int64(100*len(want)), c.Usage(prefix), prefix)
		require.NoError(t, c.Invalidate(prefix))
		var gone []string
		for _, path := range paths {
			if !newOrigin(path, 100).held(c) {
				gone = append(gone, path)
			}
		}
		assert.Equal(t, want, gone, prefix)
		require.NoError(t, c.Invalidate(""))
		assert.Zero(t, c.Remembered())
	}
}

func TestAnotherVersionFreesTheOlder(t *testing.T) {
	c, old := openInMemory(t), newVersion("f", 4*pageSize, "v1")
	for _, next := range []*origin{newVersion("f", old.Size, "v2"), newVersion("f", old.Size+1, "v1")} {
		old.load(t, c)
		assert.False(t, c.Contains(next.File, 0, 1))
		assert.True(t, old.held(c), "asking is not reading")
		next.check(t, c, 0, 1)
		assert.Equal(t, int64(pageSize), c.Usage("f"))
	}
}

func TestInvalidateBeatsWorkInFlight(t *testing.T) {
	bubble(t, "a fill", func(t *testing.T) {
		c, old := openInMemory(t), newOrigin("t/f", pageSize)
		release := old.hold()
		result := startRead(t.Context(), c, old)
		require.NoError(t, c.Invalidate("t"))
		fresh := old.rewritten()
		assert.Equal(t, fresh.Size, fresh.fetched(t, c), "it must not join the old fill")
		release()
		require.NoError(t, <-result)
		assert.Zero(t, fresh.fetched(t, c))
	})
	bubble(t, "the later fills of a long call", func(t *testing.T) {
		c, old := openInMemory(t), newOrigin("t/f", 600*pageSize)
		release := old.hold()
		go func() { assert.NoError(t, c.Load(t.Context(), old.File, old, 0, old.Size)) }()
		synctest.Wait()
		require.NoError(t, c.Invalidate("t"))
		release()
		synctest.Wait()
		assert.Zero(t, c.Remembered())
	})
	bubble(t, "a read that was on a slow disk while its file was evicted", func(t *testing.T) {
		fs, old := faultfs.New(1), newOrigin("t/f", pageSize)
		c := openOn(t, fs, options(volume.MinCapacity, "a"))
		old.load(t, c)
		release := hang(t, fs, func(op faultfs.Op) bool { return op.Kind == faultfs.Read && isData(op) })
		result := startRead(t.Context(), c, old)
		loadFiles(t, c, "other", 5)
		require.NoError(t, c.Invalidate("t"))
		release()
		require.NoError(t, <-result)
		assert.Equal(t, int64(2), old.reads.Load())
		assert.False(t, old.held(c))
	})
	bubble(t, "a write, which must not land on the next page in its cells", func(t *testing.T) {
		fs, old := faultfs.New(1), newOrigin("t/f", pageSize)
		c := openOn(t, fs, options(volume.MinCapacity, "a"))
		release := hang(t, fs, isDataWrite)
		old.fetched(t, c)
		synctest.Wait()
		fs.Inject(nil)
		require.NoError(t, c.Invalidate("t"))
		fresh := old.rewritten()
		fresh.fetched(t, c)
		synctest.Wait()
		release()
		synctest.Wait()
		assert.Zero(t, fresh.fetched(t, c))
	})
}

func TestInvalidateHoldsOverACrash(t *testing.T) {
	for name, crash := range map[string]func(*faultfs.FS) *faultfs.FS{"kill": (*faultfs.FS).Killed, "power cut": (*faultfs.FS).PowerCut} {
		for seed := range uint64(10) {
			fs := faultfs.New(seed)
			c := openOn(t, fs, options(mib, "a", "b"))
			dropped := loadFiles(t, c, "t", 10)
			require.NoError(t, c.Flush())
			// This file's old version is already out of memory, but still in the index.
			newVersion("t/0", 1, "v2").load(t, c)
			require.NoError(t, c.Invalidate("t"))
			after := openOn(t, crash(fs), options(mib, "a", "b"))
			assert.Zero(t, countHeld(t, after, dropped), name)
			assert.Zero(t, after.Stats().Pages, name)
		}
	}
}

func TestARecordThatWasUnreadableOnceCannotReturn(t *testing.T) {
	fs := faultfs.New(1)
	c := openOn(t, fs, options(mib, "a"))
	loadFiles(t, c, "t", 5)
	require.NoError(t, c.Close())
	fs.Inject(func(op faultfs.Op) faultfs.Fault {
		return faultfs.Fault{Flip: op.Kind == faultfs.Read && op.Name == volume.IndexName}
	})
	c = openOn(t, fs, options(mib, "a"))
	fs.Inject(nil)
	require.Zero(t, c.Stats().Pages)
	require.NoError(t, c.Invalidate("t"))
	assert.Zero(t, openOn(t, fs.Killed(), options(mib, "a")).Stats().Pages)
}

func TestInvalidateSaysWhenNoDiskRecordedIt(t *testing.T) {
	for name, fault := range map[string]faultfs.Fault{"an error": {Err: syscall.EIO}, "a write that is lost": {Tear: true, Flip: true}} {
		bubble(t, name, func(t *testing.T) {
			fs := faultfs.New(1)
			c := openOn(t, fs, options(mib, "a"))
			files := loadFiles(t, c, "t", 5)
			require.NoError(t, c.Flush())
			fs.Inject(func(op faultfs.Op) faultfs.Fault {
				if op.Kind != faultfs.Write {
					return faultfs.Fault{}
				}
				return fault
			})
			require.ErrorContains(t, c.Invalidate("t"), "disk a")
			fs.Inject(nil)
			time.Sleep(time.Minute)
			assert.Equal(t, "healthy", states(c))
			assert.Zero(t, countHeld(t, c, files))
		})
	}
}

// Each run opens the disks named by its letters. A "!" invalidates some unrelated file.
func TestADiskThatMayHaveMissedAnInvalidationStartsEmpty(t *testing.T) {
	for history, wantKept := range map[string]string{
		"ab a ab":        "ab",
		"ab! a ba":       "ba",
		"ab a! ab":       "a",
		"ab! b! ab":      "b",
		"ab! ac! abc":    "ac",
		"ab! abc! b abc": "abc",
		"ab a! b! ab":    "",
		"a b ab":         "ab",
	} {
		fs, runs := faultfs.New(1), strings.Fields(history)
		var kept string
		for i, run := range runs {
			disks, invalidates := strings.CutSuffix(run, "!")
			c := openOn(t, fs, options(mib, strings.Split(disks, "")...))
			kept = ""
			for _, d := range c.Disks() {
				if d.Pages > 0 {
					kept += d.Path
				}
			}
			loadFiles(t, c, strings.Repeat("t", i+1), 6)
			if invalidates {
				require.NoError(t, c.Invalidate("other"))
			}
			require.NoError(t, c.Close())
		}
		assert.Equal(t, wantKept, kept, history)
	}
}

func TestACrashWhileAnEpochBeginsCostsNoDisk(t *testing.T) {
	fs := faultfs.New(1)
	c := openOn(t, fs, options(mib, "a", "b"))
	files := loadFiles(t, c, "t", 10)
	require.NoError(t, c.Flush())
	wrecks := make(chan *faultfs.FS, 100)
	fs.Inject(func(op faultfs.Op) faultfs.Fault {
		if op.Kind != faultfs.Write {
			return faultfs.Fault{}
		}
		return faultfs.Fault{After: func() { wrecks <- fs.Killed() }}
	})
	require.NoError(t, c.Invalidate("other"))
	fs.Inject(nil)
	require.NotEmpty(t, wrecks)
	for len(wrecks) > 0 {
		assert.Equal(t, int64(10), countHeld(t, openOn(t, <-wrecks, options(mib, "a", "b")), files))
	}
}

func TestALateDiskExposesOneThatMissedAnInvalidation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fs := faultfs.New(1)
		c := openOn(t, fs, options(mib, "a", "b"))
		files := loadFiles(t, c, "t", 10)
		require.NoError(t, c.Close())
		c = openOn(t, fs, options(mib, "a"))
		require.NoError(t, c.Invalidate("t"))
		require.NoError(t, c.Close())

		fs.Inject(failWith(syscall.EIO, on("a")))
		c = openOn(t, fs, options(mib, "a", "b"))
		fs.Inject(nil)
		time.Sleep(time.Minute)
		assert.Equal(t, "healthy healthy", states(c))
		assert.Zero(t, countHeld(t, c, files))
	})
}

func TestAnInvalidationSpoilsARestoreUnderWay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fs := faultfs.New(1)
		c := openOn(t, fs, options(mib, "a", "b"))
		files := loadFiles(t, c, "t", 10)
		require.NoError(t, c.Close())
		fs.Inject(failWith(syscall.EIO, on("b")))
		c = openOn(t, fs, options(mib, "a", "b"))
		release := hang(t, fs, func(op faultfs.Op) bool {
			return op == faultfs.Op{Kind: faultfs.Read, Folder: "b", Name: volume.IndexName}
		})
		time.Sleep(2 * time.Second)
		require.NoError(t, c.Invalidate("t"))
		release()
		time.Sleep(time.Minute)
		assert.Equal(t, "healthy healthy", states(c))
		assert.Zero(t, countHeld(t, c, files))
	})
}

func TestAnErasureThatAKilledProcessNeverSyncedCannotBeUndone(t *testing.T) {
	fs := faultfs.New(1)
	c := openOn(t, fs, options(mib, "a"))
	loadFiles(t, c, "t", 5)
	require.NoError(t, c.Close())
	c = openOn(t, fs, options(mib, "a"))
	fs.Inject(failWith(syscall.EIO, func(op faultfs.Op) bool { return op.Kind == faultfs.Sync }))
	require.Error(t, c.Invalidate("t"))

	killed := fs.Killed()
	require.NoError(t, openOn(t, killed, options(mib, "a")).Invalidate("t")) // finds nothing to erase
	for range 20 {
		assert.Zero(t, openOn(t, killed.PowerCut(), options(mib, "a")).Stats().Pages)
	}
}

func TestBytesFromBeforeAnInvalidationCannotPassForTheSameVersion(t *testing.T) {
	fs, old := faultfs.New(1), newOrigin("f", pageSize)
	c := openOn(t, fs, options(mib, "a"))
	old.load(t, c)
	var oldCells []byte
	fs.Edit("a", volume.DataName+"0", func(raw []byte) []byte { oldCells = slices.Clone(raw); return raw })
	require.NoError(t, c.Invalidate("f"))
	fresh := old.rewritten()
	fresh.load(t, c)
	fs.Edit("a", volume.DataName+"0", func([]byte) []byte { return oldCells }) // the new write was lost
	assert.Equal(t, fresh.Size, fresh.fetched(t, c))
}
