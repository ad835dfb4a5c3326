package localcache_test

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/localcache"
	"github.com/thermocline/thermocline/localcache/internal/faultfs"
	"github.com/thermocline/thermocline/localcache/internal/volume"
)

var (
	modelOps  = flag.Int("model.ops", 10_000, "operations in the model test, over all its seeds")
	modelSeed = flag.Uint64("model.seed", 1, "the first seed of the model test")
)

const opsPerSeed = 500

// TestModel runs random operations on faulty disks, and compares every byte with the origin.
// A seed fixes the operations; the order of background work is the scheduler's.
func TestModel(t *testing.T) {
	var seen coverage
	for i := range uint64(max(1, *modelOps/opsPerSeed)) {
		seed := *modelSeed + i
		if !t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { newModel(t, seed, &seen).run() })
		}) {
			return
		}
	}
	t.Logf("%+v", seen)
	if seen.Seeds >= 20 {
		for _, count := range []int64{seen.Hits, seen.Evictions, seen.Corruptions, seen.Crashes, seen.Restored, seen.Outages} {
			require.Positive(t, count, "the run missed part of the cache: %+v", seen)
		}
	}
}

type coverage struct{ Seeds, Hits, Evictions, Corruptions, Crashes, Restored, Outages int64 }

type ailment int32

const (
	sound ailment = iota
	flaky
	dead
	full
	slow
	hung
	lying // flips, tears and misplaces without a word
	ailments
)

type model struct {
	*testing.T
	*rand.Rand
	seen *coverage

	fs      *faultfs.FS
	cache   *localcache.Cache
	options localcache.Options
	disks   []localcache.Disk
	health  map[string]*atomic.Int32
	files   []*origin
	changes int

	// With rewrites, files change under one version, so that only Invalidate keeps reads right.
	// That is promised while a disk that recorded the last invalidation opens, with its header.
	rewrites  bool
	witnesses []string

	*fate
}

// fate is the crash of one cache, whose goroutines may linger after the next has opened.
type fate struct {
	writesToCrash atomic.Int64
	wreck         atomic.Pointer[faultfs.FS] // the disks as they were at the crash
}

func newModel(t *testing.T, seed uint64, seen *coverage) *model {
	m := &model{
		T: t, Rand: rand.New(rand.NewPCG(seed, 1)), seen: seen,
		fs: faultfs.New(seed), health: map[string]*atomic.Int32{}, rewrites: seed%3 != 0,
	}
	m.options = localcache.Options{
		PageSize:     pick[int64](m.Rand, 1000, 4*kib, 10_000, 16*kib, 64*kib),
		VolumePolicy: pick(m.Rand, localcache.ByFreeSpace, localcache.RoundRobin),
		ReadAhead:    pick[int64](m.Rand, 0, 0, -1), FooterBudget: 64 * kib,
	}
	for i := range pick(m.Rand, 1, 2, 3, 4) {
		m.disks = append(m.disks, localcache.Disk{Path: fmt.Sprint("disk", i), Capacity: m.capacity()})
		m.health[m.disks[i].Path] = new(atomic.Int32)
	}
	for i := range 24 {
		m.files = append(m.files, m.newFile(fmt.Sprintf("lake/t%d/p=%d/f%d", i%2, pick(m.Rand, 1, 10, 2), i)))
	}
	return m
}

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

func (m *model) capacity() int64 {
	return volume.MinCapacity + m.Int64N(pick[int64](m.Rand, 8, 40, 40)*max(m.options.PageSize, 4*kib))
}

func (m *model) newFile(path string) *origin {
	m.changes++
	size := pick(m.Rand, m.Int64N(5000), m.Int64N(8*m.options.PageSize), m.options.PageSize*m.Int64N(4))
	o := newVersion(path, size, fmt.Sprint("v", m.changes))
	if m.IntN(5) == 0 {
		o.Expires = time.Now().Add(time.Duration(m.Int64N(int64(5 * time.Minute))))
	}
	return o
}

func (m *model) run() {
	m.seen.Seeds++
	m.open()
	defer time.Sleep(time.Hour) // lets hung operations end
	defer func() { m.close() }()
	operations := []struct {
		weight int
		do     func()
	}{
		{50, m.read}, {5, m.readInSequence}, {4, m.readTogether}, {3, m.abandonRead}, {4, m.load},
		{4, m.change}, {4, m.invalidate}, {8, m.wait}, {3, m.sicken}, {3, m.heal}, {2, m.damage},
		{2, m.planCrash}, {1, m.restart}, {1, m.crash},
	}
	var deck []func()
	for _, op := range operations {
		deck = append(deck, slices.Repeat([]func(){op.do}, op.weight)...)
	}
	for i := 0; i < opsPerSeed && !m.Failed(); i++ {
		pick(m.Rand, deck...)()
		m.recoverFromCrash()
		if m.IntN(4) == 0 {
			synctest.Wait()
			require.NoError(m, m.cache.CheckInvariants())
		}
	}
}

func (m *model) open() {
	m.options.Disks = slices.Clone(m.disks)
	m.Shuffle(len(m.disks), func(i, j int) { m.options.Disks[i], m.options.Disks[j] = m.options.Disks[j], m.options.Disks[i] })
	if len(m.disks) > 1 && m.IntN(3) == 0 && m.canSpare(m.options.Disks[0].Path) {
		m.options.Disks = m.options.Disks[1:]
	}
	for path, health := range m.health {
		if m.rewrites && slices.Contains(m.witnesses, path) || path == m.options.Disks[0].Path {
			health.Store(int32(sound))
		}
	}
	m.fate = new(fate)
	m.injectFaults(m.fs, m.fate)
	cache, err := localcache.OpenOn(m.options, m.fs)
	require.NoError(m, err)
	m.cache = cache
	m.seen.Restored += m.cache.Stats().Pages
}

// canSpare reports whether some other disk knows of the last invalidation.
func (m *model) canSpare(path string) bool {
	return !m.rewrites || slices.ContainsFunc(m.witnesses, func(other string) bool { return other != path })
}

func (m *model) headersAreSafe() bool { return m.rewrites && len(m.disks) > 1 }

func (m *model) close() {
	stats := m.cache.Stats()
	m.seen.Hits += stats.Hits
	m.seen.Evictions += stats.Evictions
	m.seen.Corruptions += stats.Corruptions
	for _, d := range m.cache.Disks() {
		if d.State != localcache.DiskHealthy {
			m.seen.Outages++
		} else {
			require.LessOrEqual(m, m.fs.Size(d.Path), d.CapacityBytes)
		}
	}
	_ = m.cache.Close() // a sick disk may fail it
}

func (m *model) injectFaults(fs *faultfs.FS, fate *fate) {
	var mu sync.Mutex
	random := rand.New(rand.NewPCG(m.Uint64(), 2))
	fs.Inject(func(op faultfs.Op) (fault faultfs.Fault) {
		mu.Lock()
		dice := random.IntN(1200)
		mu.Unlock()
		switch ailment(m.health[op.Folder].Load()) {
		case flaky:
			if dice < 120 {
				fault.Err = syscall.EIO
			}
		case dead:
			fault.Err = syscall.EIO
		case full:
			if op.Kind == faultfs.Write && (isData(op) || dice < 300) {
				fault.Err = syscall.ENOSPC
			}
		case slow:
			time.Sleep(time.Duration(dice) * time.Millisecond)
		case hung:
			time.Sleep(time.Minute)
		case lying:
			if op.Name != volume.HeaderName || !m.headersAreSafe() {
				fault = faultfs.Fault{Flip: dice%12 == 0, Tear: dice%12 == 1, Misplace: dice%12 == 2}
			}
		}
		if op.Kind == faultfs.Write && fate.writesToCrash.Add(-1) == 0 {
			fault.After = func() { fate.wreckNow(fs, dice%2 == 0) }
		}
		return fault
	})
}

func (f *fate) wreckNow(fs *faultfs.FS, powerCut bool) {
	if powerCut {
		f.wreck.CompareAndSwap(nil, fs.PowerCut())
	} else {
		f.wreck.CompareAndSwap(nil, fs.Killed())
	}
}

func (m *model) planCrash() { m.writesToCrash.Store(1 + m.Int64N(12)) }

func (m *model) crash() { m.wreckNow(m.fs, m.IntN(2) == 0) }

// recoverFromCrash goes on from the disks as they were at the crash, if there has been one.
func (m *model) recoverFromCrash() bool {
	if m.wreck.Load() == nil {
		return false
	}
	m.close()
	m.fs = m.wreck.Swap(nil)
	m.seen.Crashes++
	m.open()
	return true
}

func (m *model) restart() {
	m.close()
	time.Sleep(10 * time.Minute) // a hung disk stays locked until it answers
	if wreck := m.wreck.Swap(nil); wreck != nil {
		m.fs = wreck
	}
	if m.IntN(2) == 0 {
		m.disks[m.IntN(len(m.disks))].Capacity = m.capacity()
	}
	m.open()
}

func (m *model) anyRange() (o *origin, offset, length int64) {
	o = m.files[min(m.IntN(len(m.files)), m.IntN(len(m.files)))]
	return o, m.Int64N(o.Size + 2), pick(m.Rand, m.Int64N(100), m.Int64N(3*m.options.PageSize), o.Size)
}

func (m *model) read() {
	o, offset, length := m.anyRange()
	o.check(m, m.cache, offset, length)
	o, offset, length = m.anyRange()
	if got := make([]byte, length); m.cache.ReadCached(m.Context(), o.File, got, offset) {
		require.Equal(m, o.content(offset, length), got)
	}
}

func (m *model) readInSequence() {
	o, _, _ := m.anyRange()
	for offset, step := int64(0), m.options.PageSize*2/3; offset < o.Size; offset += step {
		o.check(m, m.cache, offset, step)
	}
}

func (m *model) readTogether() {
	var readers sync.WaitGroup
	for range 6 {
		o, offset, length := m.anyRange()
		readers.Go(func() { o.check(m, m.cache, offset, length) })
	}
	readers.Wait()
}

// abandonRead leaves a slow fill behind, which later operations race with.
func (m *model) abandonRead() {
	o, offset, length := m.anyRange()
	source, delay, fails := o.another(), time.Duration(m.Int64N(int64(5*time.Second))), m.IntN(2) == 0
	source.before = func(int64) error {
		if time.Sleep(delay); fails {
			return syscall.ECONNRESET
		}
		return nil
	}
	ctx, cancel := context.WithTimeout(m.Context(), time.Millisecond)
	defer cancel()
	got := make([]byte, length)
	n, _ := m.cache.ReadAt(ctx, o.File, source, got, offset)
	require.Equal(m, o.content(offset, int64(n)), got[:n])
}

func (m *model) load() {
	o, offset, length := m.anyRange()
	_ = m.cache.Load(m.Context(), o.File, o, offset, length) // fails if no disk works
	o.check(m, m.cache, offset, length)
}

func (m *model) change() {
	i := m.IntN(len(m.files))
	m.files[i] = m.newFile(m.files[i].Path)
}

func (m *model) invalidate() {
	target := pick(m.Rand, m.files...).Path
	prefix := pick(m.Rand, target, target, target[:len("lake/t0/p=1")], target[:len("lake/t0")])
	err := m.cache.Invalidate(prefix)
	require.Zero(m, m.cache.Usage(prefix))
	witnesses := m.cache.Witnesses()
	synctest.Wait() // a crash during the call finishes its picture of the disks
	if m.recoverFromCrash() || err != nil {
		return // it did not return, or failed, so nothing is promised
	}
	m.witnesses = witnesses
	for i, o := range m.files {
		if m.rewrites && strings.HasPrefix(o.Path+"/", prefix+"/") {
			m.files[i] = o.rewritten()
		}
	}
}

func (m *model) wait() {
	time.Sleep(pick(m.Rand, 300*time.Millisecond, 2*time.Second, 2*time.Second, 20*time.Second))
}

func (m *model) sicken() {
	m.health[pick(m.Rand, m.disks...).Path].Store(int32(1 + m.IntN(int(ailments)-1)))
}

func (m *model) heal() {
	for _, health := range m.health {
		health.Store(int32(sound))
	}
}

// damage flips, zeroes, cuts or swaps stored bytes, or removes a folder.
func (m *model) damage() {
	path := pick(m.Rand, m.disks...).Path
	name := pick(m.Rand, volume.IndexName, volume.DataName+"0", volume.DataName+"0", volume.DataName+"1", volume.HeaderName, "")
	if (name == volume.HeaderName || name == "") && m.headersAreSafe() {
		return
	}
	if name == "" {
		m.fs.Remove(path)
	}
	m.fs.Edit(path, name, func(raw []byte) []byte {
		if len(raw) == 0 {
			return raw
		}
		at := m.IntN(len(raw))
		switch m.IntN(4) {
		case 0:
			raw[at] ^= 1 << m.IntN(8)
		case 1:
			clear(raw[at:])
		case 2:
			raw = raw[:at]
		case 3:
			copy(raw, raw[at-at%pick(m.Rand, 4096, 4104):])
		}
		return raw
	})
}
