package evict_test

import (
	"bytes"
	"compress/gzip"
	"container/list"
	"encoding/binary"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/ulikunitz/xz"

	"github.com/thermocline/thermocline/localcache/internal/evict"
)

var allSizes = flag.Bool("traces.all", false, "replay the traces at every size, and with the rival policies")

// traces lies beside the module's root.
const traces = "../../../../shared/fixtures/traces"

// A simulator is a cache of keys. It reports whether a request was a hit.
type simulator func(key uint64) bool

type item struct {
	evict.Entry[item]
	key uint64
}

func (i *item) PolicyKey() uint64 { return i.key }

func ours(capacity int) simulator {
	var policy evict.Policy[item, *item]
	held := map[uint64]*item{}
	return func(key uint64) bool {
		it, hit := held[key]
		if !hit {
			if len(held) == capacity {
				victim := policy.Victim(1)
				policy.Remove(victim)
				delete(held, victim.key)
			}
			it = &item{key: key}
			held[key] = it
			policy.Add(it, 1, false)
		}
		policy.Touch(&it.Entry, 0, 1)
		return hit
	}
}

func lru(capacity int) simulator {
	order, held := list.New(), map[uint64]*list.Element{}
	return func(key uint64) bool {
		if e, hit := held[key]; hit {
			order.MoveToBack(e)
			return true
		}
		if len(held) == capacity {
			delete(held, order.Remove(order.Front()).(uint64))
		}
		held[key] = order.PushBack(key)
		return false
	}
}

// sieve and s3fifo are the rivals: they too resist scans and take no lock on a hit.
func sieve(capacity int) simulator {
	order, visited := list.New(), map[uint64]bool{}
	var hand *list.Element
	return func(key uint64) bool {
		_, hit := visited[key]
		for !hit && len(visited) == capacity {
			if hand == nil {
				hand = order.Front()
			}
			e, candidate := hand, hand.Value.(uint64)
			if hand = hand.Next(); visited[candidate] {
				visited[candidate] = false
			} else {
				order.Remove(e)
				delete(visited, candidate)
			}
		}
		if visited[key] = hit; !hit {
			order.PushBack(key)
		}
		return hit
	}
}

func s3fifo(capacity int) simulator {
	var small, main []uint64
	uses, lostAt, losses := map[uint64]int{}, map[uint64]int{}, 0
	return func(key uint64) bool {
		if n, hit := uses[key]; hit {
			uses[key] = min(n+1, 3)
			return true
		}
		for len(uses) == capacity {
			queue := &main
			if len(small) > capacity/10 || len(main) == 0 {
				queue = &small
			}
			oldest := (*queue)[0]
			if *queue = (*queue)[1:]; uses[oldest] > 0 {
				uses[oldest]--
				main = append(main, oldest)
				continue
			}
			if delete(uses, oldest); queue == &small {
				losses++
				lostAt[oldest] = losses
			}
		}
		if at, lost := lostAt[key]; lost && losses-at < capacity {
			main = append(main, key)
		} else {
			small = append(small, key)
		}
		uses[key] = 0
		return false
	}
}

func hitPercent(cache simulator, keys []uint64) float64 {
	hits := 0
	for _, key := range keys {
		if cache(key) {
			hits++
		}
	}
	return 100 * float64(hits) / float64(len(keys))
}

func readTrace(t *testing.T, name string) (keys []uint64) {
	packed, err := os.ReadFile(filepath.Join(traces, name))
	if errors.Is(err, fs.ErrNotExist) {
		t.Skipf("the public trace %s is not in %s", name, traces)
	}
	require.NoError(t, err)
	var unpacked io.Reader
	if filepath.Ext(name) == ".xz" {
		unpacked, err = xz.NewReader(bytes.NewReader(packed))
	} else {
		unpacked, err = gzip.NewReader(bytes.NewReader(packed))
	}
	require.NoError(t, err)
	raw, err := io.ReadAll(unpacked)
	require.NoError(t, err)
	for ; len(raw) >= 8; raw = raw[8:] {
		keys = append(keys, binary.BigEndian.Uint64(raw))
	}
	return keys
}

// hotSetWithScans draws from a hot set of 700 keys that moves twice, between scans of new keys.
func hotSetWithScans() (keys []uint64) {
	random, cold := rand.New(rand.NewPCG(1, 1)), uint64(1<<32)
	for round := range uint64(12) {
		for range 10_000 {
			keys = append(keys, round/4*1000+random.Uint64N(700))
		}
		for range 5000 {
			cold++
			keys = append(keys, cold)
		}
	}
	return keys
}

func TestWithinAPointOfLRUOrBetter(t *testing.T) {
	for _, trace := range []struct {
		name         string
		sizes, extra []int
		// publishedLRU, at the first size, checks the replay itself.
		publishedLRU float64
	}{
		{"scarab-recs.trace.xz", []int{10_000}, []int{1000, 50_000, 100_000}, 48.65},
		{"trace_vaultservice.gz", []int{512, 16}, []int{64, 128, 256, 4096}, 33.33},
		{"synthetic", []int{1000}, []int{500, 2000}, 0},
	} {
		t.Run(trace.name, func(t *testing.T) {
			keys := hotSetWithScans()
			if trace.name != "synthetic" {
				keys = readTrace(t, trace.name)
			}
			if *allSizes {
				trace.sizes = append(trace.sizes, trace.extra...)
			}
			for i, size := range trace.sizes {
				got, plain := hitPercent(ours(size), keys), hitPercent(lru(size), keys)
				line := fmt.Sprintf("%d entries: ours %.2f%%, LRU %.2f%%", size, got, plain)
				if *allSizes {
					line += fmt.Sprintf(", SIEVE %.2f%%, S3-FIFO %.2f%%", hitPercent(sieve(size), keys), hitPercent(s3fifo(size), keys))
				}
				t.Log(line)
				assert.GreaterOrEqual(t, got, plain-1, line)
				if i == 0 && trace.publishedLRU != 0 {
					assert.InDelta(t, trace.publishedLRU, plain, 0.01)
				}
			}
		})
	}
}

// hotPercentAfterScan heats a set, scans five times the capacity, and reads the set once more.
func hotPercentAfterScan(cache simulator, capacity int, hot []uint64) float64 {
	for range 3 {
		hitPercent(cache, hot)
	}
	for i := range 5 * capacity {
		cache(1<<40 + uint64(i))
	}
	return hitPercent(cache, hot)
}

func TestAHotSetOutlastsAScan(t *testing.T) {
	const capacity = 1000
	var recency []uint64 // each key twice, too far apart for a small queue of new keys
	for i := range uint64(20_000) {
		recency = append(recency, 1<<20+i, 1<<20+i-400)
	}
	for name, history := range map[string][]uint64{"empty": nil, "used": hotSetWithScans(), "after a workload of recency": recency} {
		for _, hotKeys := range []int{100, 500, 900} {
			var hot []uint64
			for i := range hotKeys {
				hot = append(hot, 1<<50+uint64(i))
			}
			var percents []float64
			for _, cache := range []simulator{ours(capacity), lru(capacity)} {
				hitPercent(cache, history)
				percents = append(percents, hotPercentAfterScan(cache, capacity, hot))
			}
			t.Logf("%s, %d hot of %d: ours %.1f%%, LRU %.1f%%", name, hotKeys, capacity, percents[0], percents[1])
			assert.GreaterOrEqual(t, percents[0], 95.0)
		}
	}
}

func TestOnlyReturningToBytesIsReuse(t *testing.T) {
	var it item
	var policy evict.Policy[item, *item]
	for _, piece := range [][2]int{{10, 20}, {20, 30}, {0, 10}, {50, 60}} {
		policy.Touch(&it.Entry, piece[0], piece[1])
	}
	assert.False(t, it.Reused())
	policy.Touch(&it.Entry, 59, 70)
	assert.True(t, it.Reused())
}
