package localcache_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/localcache"
)

const quotaPage = 4096

// bounded is a cache of about 250 pages, whose files are one page each.
type bounded struct {
	*localcache.Cache
	t *testing.T
}

func openBounded(t *testing.T, dir string) bounded {
	cache, err := localcache.Open(localcache.Options{Disks: []localcache.Disk{{Path: dir, Capacity: 1 << 20}}, PageSize: quotaPage})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, cache.Close()) })
	return bounded{cache, t}
}

func onePage(folder string, i int) localcache.File {
	return localcache.File{Path: fmt.Sprint(folder, "/", i), Size: quotaPage, Version: "1"}
}

// scan reads the files from first up to end.
func (b bounded) scan(folder string, first, end int) {
	for i := first; i < end; i++ {
		want, got := bytes.Repeat([]byte{byte(i)}, quotaPage), make([]byte, quotaPage)
		_, err := b.ReadAt(b.t.Context(), onePage(folder, i), bytes.NewReader(want), got, 0)
		assert.NoError(b.t, err)
		assert.True(b.t, bytes.Equal(want, got))
	}
}

func (b bounded) pagesUnder(folder string) int64 { return b.Usage(folder) / quotaPage }

func TestAScanStaysWithinItsQuotaAndSparesWhatIsReused(t *testing.T) {
	b := openBounded(t, t.TempDir())
	b.SetQuotas([]localcache.Quota{{Folders: []string{"t", "u/"}, Bytes: 40 * quotaPage}})
	b.scan("t1", 0, 150)
	b.scan("t/hot", 0, 20)
	b.scan("t/hot", 0, 20)
	b.scan("t/cold", 0, 300)
	b.scan("u", 0, 300)
	assert.Equal(t, []int64{150, 20, 0, 20}, []int64{b.pagesUnder("t1"), b.pagesUnder("t/hot"), b.pagesUnder("t/cold"), b.pagesUnder("u")})

	for i := range 30 {
		b.scan("u/new", i, i+1)
		b.scan("u/new", i, i+1)
	}
	assert.GreaterOrEqual(t, b.pagesUnder("u/new"), int64(29), "a new hot set displaces the old")
}

func TestQuotasApplyToWhatIsAlreadyHeld(t *testing.T) {
	dir := t.TempDir()
	b := openBounded(t, dir)
	b.scan("t/a", 0, 50)
	b.scan("t/b/c", 0, 50)
	require.NoError(t, b.Close())

	b = openBounded(t, dir)
	for _, pages := range []int64{30, 10, 0} {
		b.SetQuotas([]localcache.Quota{{Folders: []string{"t"}, Bytes: pages * quotaPage}, {Folders: []string{"t/b"}, Bytes: 45 * quotaPage}})
		assert.Equal(t, []int64{pages, 45}, []int64{b.pagesUnder("t/a"), b.pagesUnder("t/b")})
	}
	b.scan("t/a", 0, 1)
	assert.Zero(t, b.Usage("t/a"))
	assert.ErrorContains(t, b.Load(t.Context(), onePage("t", 0), bytes.NewReader(make([]byte, quotaPage)), 0, 1), "quota")

	b.SetQuotas(nil)
	b.scan("t/a", 0, 50)
	assert.EqualValues(t, 50, b.pagesUnder("t/a"))
}

func TestAQuotaCountsRightWhateverDropsItsPages(t *testing.T) {
	b := openBounded(t, t.TempDir())
	quotas := []localcache.Quota{{Folders: []string{"t"}, Bytes: 32 * quotaPage}, {Folders: []string{"other"}}}
	b.SetQuotas(quotas)
	var workers sync.WaitGroup
	for seed := range uint64(4) {
		random := rand.New(rand.NewPCG(seed, 0))
		workers.Go(func() {
			for range 1000 {
				switch i := random.IntN(400); random.IntN(50) {
				case 0:
					assert.NoError(t, b.Invalidate(onePage("t", i%64).Path))
				case 1:
					b.SetQuotas(quotas[:1+i%2])
				case 2, 3, 4:
					b.Evict(onePage("t", i%64))
				default:
					b.scan("t", i%64, i%64+1)
					b.scan("free", i, i+1)
				}
				assert.LessOrEqual(t, b.pagesUnder("t"), int64(32))
			}
		})
	}
	workers.Wait()
	require.NoError(t, b.Invalidate(""))
	b.scan("t", 0, 64)
	assert.EqualValues(t, 32, b.pagesUnder("t"))
}

func TestEvictFreesOneVersion(t *testing.T) {
	b := openBounded(t, t.TempDir())
	b.scan("t/a", 0, 2)
	b.scan("t1", 0, 1)
	assert.ElementsMatch(t, []localcache.File{onePage("t/a", 0), onePage("t/a", 1)}, b.Files("t"))
	b.Evict(onePage("t/a", 0))
	b.Evict(localcache.File{Path: "t/a/1", Size: quotaPage, Version: "0"})
	assert.Equal(t, []localcache.File{onePage("t/a", 1)}, b.Files("t"))
	assert.Equal(t, b.Files("t"), b.Files("t/a/1"))
}
