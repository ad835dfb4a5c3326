package cachenode_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/origin"
)

// ranges notes what is asked of an origin, in pages, and can cut its first reply short.
type ranges struct {
	*spy
	cutAfter atomic.Int64

	mu    sync.Mutex
	asked []string
}

func (r *ranges) Read(ctx context.Context, object origin.Object, offset, length int64) (io.ReadCloser, error) {
	r.mu.Lock()
	r.asked = append(r.asked, fmt.Sprintf("%d+%d", offset/page, (length+page-1)/page))
	r.mu.Unlock()
	body, err := r.spy.Read(ctx, object, offset, length)
	if limit := r.cutAfter.Swap(0); err == nil && limit > 0 {
		body = struct {
			io.Reader
			io.Closer
		}{io.LimitReader(body, limit), body}
	}
	return body, err
}

func startRanges(t *testing.T, size int) (*ranges, *node, []byte) {
	r, content := &ranges{spy: newSpy(t)}, randomBytes(1, size)
	r.Put("f", content)
	return r, start(t, admitAll(t, r)), content
}

func TestAnOpenRangeIsFetchedInGrowingRunsAroundCachedPages(t *testing.T) {
	r, n, content := startRanges(t, 20*page+3)
	requireBytes(t, content[14*page:][:9], n.get("f", "Range", fmt.Sprintf("bytes=%d-%d", 14*page, 14*page+8)))
	n.expect("f", content, "miss")
	n.expect("f", content, "hit")
	assert.Equal(t, []string{"14+1", "0+2", "2+8", "10+4", "15+6"}, r.asked)
}

func TestARunThatBreaksCostsTheClientNothing(t *testing.T) {
	r, n, content := startRanges(t, 12*page)
	r.cutAfter.Store(3*page + 5)
	requireBytes(t, content[1:10*page], n.get("f", "Range", fmt.Sprintf("bytes=1-%d", 10*page-1)))
	assert.Equal(t, []string{"0+10", "3+1", "4+2", "6+4"}, r.asked)
}

func TestACrowdSharesARunThoughItsLeaderHangsUp(t *testing.T) {
	r, n, content := startRanges(t, 11*page)
	release := make(chan struct{})
	r.onRead(func(int64) error {
		<-release
		return nil
	})
	ctx, hangUp := context.WithCancel(t.Context())
	led := make(chan reply)
	go func() { led <- n.send(newRequest(t, http.MethodGet, n.url+"/lake/f").WithContext(ctx)) }()
	eventually(t, func() bool { return r.reads.Load() == 1 })
	var crowd sync.WaitGroup
	for range 12 {
		crowd.Go(func() { assert.True(t, bytes.Equal(content, n.get("f").body)) })
	}
	hangUp()
	require.ErrorIs(t, (<-led).err, context.Canceled)
	close(release)
	crowd.Wait()
	assert.EqualValues(t, len(content), r.bytesRead.Load())
}
