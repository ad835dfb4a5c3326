package intake

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/thermocline/thermocline/lineage/internal/event"
)

const (
	// inFlightBytes bounds the bodies in memory. Each request counts as at least minRequestBytes.
	inFlightBytes   = 4 * event.MaxSize
	minRequestBytes = 256 << 10
	// A request that has not been read and stored within this time is answered with 503.
	requestTimeout = 20 * time.Second
)

// Handler takes one event in each request, as Trino's HTTP event listener sends them. It answers
// 2xx only once the event is durable, and 503, which Trino retries, when it cannot be stored.
func (c Counter) Handler(cluster string, log *slog.Logger) http.Handler {
	memory := semaphore.NewWeighted(inFlightBytes)
	take := func(w http.ResponseWriter, r *http.Request) {
		where := func(int64) string { return "a request from " + r.RemoteAddr }
		refuseSize := func() {
			c.Observe(Rejected, where(0), event.ErrTooLarge)
			http.Error(w, event.ErrTooLarge.Error(), http.StatusRequestEntityTooLarge)
		}
		size := r.ContentLength
		if size > event.MaxSize {
			refuseSize()
			return
		} else if size < 0 {
			size = event.MaxSize
		}
		ctx, cancel := context.WithTimeout(r.Context(), requestTimeout)
		defer cancel()
		if memory.Acquire(ctx, max(size, minRequestBytes)) != nil {
			unavailable(w, "too many events are waiting")
			return
		}
		defer memory.Release(max(size, minRequestBytes))

		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(requestTimeout))
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, event.MaxSize))
		if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
			refuseSize()
			return
		} else if err != nil {
			http.Error(w, "cannot read the request: "+err.Error(), http.StatusRequestTimeout)
			return
		}
		batch := []item{c.parse(trim(body), cmp.Or(r.URL.Query().Get("cluster"), cluster), 0)}
		if err := c.commit(ctx, batch, where, nil); err != nil {
			log.Warn("cannot store an event", "error", err)
			unavailable(w, "cannot store the event")
		} else if batch[0].result == Rejected {
			http.Error(w, batch[0].why.Error(), http.StatusBadRequest)
		} else {
			fmt.Fprintln(w, batch[0].result)
		}
	}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/events", take)
	mux.HandleFunc("PUT /v1/events", take)
	return http.NewCrossOriginProtection().Handler(mux)
}

func unavailable(w http.ResponseWriter, reason string) {
	w.Header().Set("Retry-After", "1")
	http.Error(w, reason, http.StatusServiceUnavailable)
}
