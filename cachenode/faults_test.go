package cachenode_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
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
	s.beforeRead.Store(new(func(offset int64) error {
		if offset >= 2*page {
			return errInjected
		}
		return nil
	}))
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
	s.beforeRead.Store(new(func(int64) error {
		together.Done()
		together.Wait()
		return nil
	}))
	requireBytes(t, content[page+1:4*page+1], n.get("f", "Range", fmt.Sprintf("bytes=%d-%d", page+1, 4*page)))
	assert.EqualValues(t, 4*page, s.bytesRead.Load())
}

func TestACrowdSharesOneFetchThoughItsLeaderHangsUp(t *testing.T) {
	s, content := newSpy(t), randomBytes(1, 50_000)
	s.Put("f", content)
	n := start(t, admitAll(t, s))
	release := make(chan struct{})
	s.beforeRead.Store(new(func(int64) error {
		<-release
		return nil
	}))
	ctx, hangUp := context.WithCancel(t.Context())
	led := make(chan reply)
	go func() { led <- n.send(newRequest(t, http.MethodGet, n.url+"/lake/f").WithContext(ctx)) }()
	eventually(t, func() bool { return s.reads.Load() == 1 })

	var crowd sync.WaitGroup
	for range 100 {
		crowd.Go(func() { assert.True(t, bytes.Equal(content, n.get("f").body)) })
	}
	hangUp()
	assert.ErrorIs(t, (<-led).err, context.Canceled)
	close(release)
	crowd.Wait()
	assert.Equal(t, []int64{1, 1}, []int64{s.stats.Load(), s.reads.Load()})
}
