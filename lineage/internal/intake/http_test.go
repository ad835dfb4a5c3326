package intake

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/await"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/internal/store/storetest"
	"github.com/thermocline/thermocline/lineage/internal/event"
)

func testHandler(t *testing.T) (h handler, shed *atomic.Int64) {
	shed = new(atomic.Int64)
	counter := Counter{Store: storetest.New(t), Now: time.Now, Observe: func(Result, string, error) {}}
	return newHandler(counter, "bi", slog.New(slog.DiscardHandler), func() { shed.Add(1) }), shed
}

func ownEvent(id int) string {
	return fmt.Sprintf(`{"id":"%d","time":"2020-01-01T00:00:00Z","reads":[{"database":"d","table":"t"}]}`, id)
}

func post(h handler, body io.Reader, length int64) *httptest.ResponseRecorder {
	answer, request := httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/v1/events", body)
	request.ContentLength = length
	h.take(answer, request)
	return answer
}

func TestRequestsShareTransactionsAndOverloadIsShed(t *testing.T) {
	const room, extra = inFlightBytes / chargeStep, 10
	h, shed := testHandler(t)
	// SQLite has one writer, so an open transaction stalls the others.
	stalled, resume := make(chan struct{}), make(chan struct{})
	go func() {
		_ = h.counter.Store.Update(t.Context(), func(*store.Tx) error { close(stalled); <-resume; return nil })
	}()
	<-stalled
	answers := make(chan *httptest.ResponseRecorder, room+extra)
	for id := range room + extra {
		go func() { answers <- post(h, strings.NewReader(ownEvent(id)), -1) }()
	}
	for range extra {
		refusal := <-answers
		assert.Equal(t, http.StatusServiceUnavailable, refusal.Code)
		assert.Equal(t, "1", refusal.Header().Get("Retry-After"))
	}
	await.That(t, func(c *assert.CollectT) {
		h.queue.mu.Lock()
		defer h.queue.mu.Unlock()
		queued := 0
		for _, shared := range h.queue.waiting {
			queued += len(shared.items)
		}
		assert.GreaterOrEqual(c, queued, room-batchEvents)
		assert.LessOrEqual(c, len(h.queue.waiting), room/batchEvents+1)
	})
	assert.Empty(t, answers, "nothing is acknowledged before it is stored")

	close(resume)
	for range room {
		assert.Equal(t, "counted\n", (<-answers).Body.String())
	}
	assert.EqualValues(t, extra, shed.Load())
	assert.True(t, h.memory.TryAcquire(inFlightBytes), "all memory has been given back")
}

func TestTheLargestRequest(t *testing.T) {
	h, _ := testHandler(t)
	largest := ownEvent(1) + strings.Repeat(" ", event.MaxSize-len(ownEvent(1)))
	assert.Equal(t, "counted\n", post(h, strings.NewReader(largest), event.MaxSize).Body.String())

	unread := iotest.ErrReader(errors.New("read too far"))
	assert.Equal(t, http.StatusRequestEntityTooLarge, post(h, unread, event.MaxSize+1).Code)
	assert.Equal(t, http.StatusRequestEntityTooLarge, post(h, io.MultiReader(strings.NewReader(largest), strings.NewReader(" "), unread), -1).Code)
	assert.Equal(t, http.StatusRequestTimeout, post(h, unread, 10).Code)

	require.True(t, h.memory.TryAcquire(inFlightBytes-2*chargeStep))
	assert.Equal(t, http.StatusServiceUnavailable, post(h, strings.NewReader(largest), -1).Code, "a body outgrows the room that is left")
	assert.Equal(t, "duplicate\n", post(h, strings.NewReader(ownEvent(1)), -1).Body.String())
}
