package cachenode_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAnOutageIs503AndLeavesNoTrace(t *testing.T) {
	inEachMode(t, func(t *testing.T, s *spy, n *node) {
		s.PutKeys("listed", "unlisted")
		n.list("listed")
		s.down.Store(true)
		for _, target := range []string{"/lake/listed", "/lake/unlisted", "/lake/none", "/lake"} {
			for _, method := range []string{http.MethodGet, http.MethodHead} {
				assert.Equal(t, http.StatusServiceUnavailable, n.do(method, target, "Range", "bytes=0-").status, method, target)
			}
		}
		assert.Equal(t, 8, n.metric("origin_faults_total"))
		s.down.Store(false)
		requireBytes(t, []byte("listed"), n.get("listed"))
	})
}

func TestAFaultDuringAReplyBreaksIt(t *testing.T) {
	s, content := newSpy(t), randomBytes(1, 3*page)
	s.Put("f", content)
	n := start(t, admitAll(t, s))
	s.onRead(func(offset int64) error {
		if offset >= 2*page {
			return errInjected
		}
		return nil
	})
	assert.ErrorIs(t, n.get("f").err, io.ErrUnexpectedEOF)
	s.beforeRead.Store(nil)
	n.expect("f", content, "miss")
}

func TestAHangUpFetchesLittle(t *testing.T) {
	inEachMode(t, func(t *testing.T, s *spy, n *node) {
		const size = 100 * page
		s.Put("f", make([]byte, size))
		response, err := n.client.Do(newRequest(t, http.MethodGet, n.url+"/lake/f", "Range", "bytes=1000-"))
		require.NoError(t, err)
		_, err = io.ReadFull(response.Body, make([]byte, 1000))
		require.NoError(t, err)
		require.NoError(t, response.Body.Close())
		n.stop()
		// The socket's buffers take a few pages that the client never reads.
		assert.Less(t, s.bytesRead.Load(), int64(size/4))
	})
}

func TestAClosedRangeFetchesItsPagesTogetherAndNoOthers(t *testing.T) {
	s, content := newSpy(t), randomBytes(1, 6*page)
	s.Put("f", content)
	n := start(t, admitAll(t, s))
	var together sync.WaitGroup
	together.Add(4)
	s.onRead(func(int64) error {
		together.Done()
		together.Wait()
		return nil
	})
	requireBytes(t, content[page+1:4*page+1], n.get("f", "Range", fmt.Sprintf("bytes=%d-%d", page+1, 4*page)))
	assert.EqualValues(t, 4*page, s.bytesRead.Load())
}

func TestACrowdSharesOneFetchThoughItsLeaderHangsUp(t *testing.T) {
	s, content := newSpy(t), randomBytes(1, 50_000)
	s.Put("f", content)
	n := start(t, admitAll(t, s))
	release := make(chan struct{})
	s.onRead(func(int64) error {
		<-release
		return nil
	})
	ctx, hangUp := context.WithCancel(t.Context())
	led := make(chan reply)
	go func() { led <- n.send(newRequest(t, http.MethodGet, n.url+"/lake/f").WithContext(ctx)) }()
	eventually(t, func() bool { return s.reads.Load() == 1 })

	var crowd sync.WaitGroup
	for range 499 {
		crowd.Go(func() { assert.True(t, bytes.Equal(content, n.get("f").body)) })
	}
	hangUp()
	assert.ErrorIs(t, (<-led).err, context.Canceled)
	close(release)
	crowd.Wait()
	assert.Equal(t, []int64{1, 1}, []int64{s.stats.Load(), s.reads.Load()})
}

func TestReadersStayRightInATinyCacheUnderEvictions(t *testing.T) {
	s, content := newSpy(t), randomBytes(1, 12*page+3)
	s.Put("t/f", content)
	config := admitAll(t, s)
	config.Disks[0].Capacity = 3 * page
	n := start(t, config)
	var readers sync.WaitGroup
	for seed := range uint64(8) {
		readers.Go(func() {
			random := rand.New(rand.NewPCG(seed, 0))
			for range 6 {
				first := random.IntN(len(content))
				last := min(len(content)-1, first+random.IntN(4*page))
				r := n.get("t/f", "Range", fmt.Sprintf("bytes=%d-%d", first, last))
				assert.True(t, bytes.Equal(content[first:last+1], r.body), "%d-%d: %d, %v", first, last, r.status, r.err)
				if seed == 0 {
					assert.NoError(t, n.admin.Evict(t.Context(), s.Root().Join("t")))
				}
			}
		})
	}
	readers.Wait()
}
