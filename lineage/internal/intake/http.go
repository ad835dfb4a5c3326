package intake

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/lineage/internal/event"
)

const (
	// inFlightBytes bounds the bodies in memory. They are charged in steps as they arrive, since a
	// chunked or gzipped body does not say its size. So there are at most 1,024 requests.
	inFlightBytes = 4 * event.MaxSize
	chargeStep    = 256 << 10
	readTimeout   = 20 * time.Second
)

var (
	errOverloaded = errors.New("too many events are waiting")
	errCutShort   = errors.New("cannot read the request")
)

type handler struct {
	counter Counter
	cluster string
	memory  *semaphore.Weighted
	queue   *commitQueue
	shed    func()
}

func newHandler(c Counter, cluster string, log *slog.Logger, shed func()) handler {
	return handler{counter: c, cluster: cluster, memory: semaphore.NewWeighted(inFlightBytes), queue: &commitQueue{counter: c, log: log}, shed: shed}
}

// Handler takes one event in each request, as the engines' listeners send them. It answers 2xx only
// once the event is durable, and 503, which they retry, when it cannot be stored. It calls shed for each 503.
func (c Counter) Handler(cluster string, log *slog.Logger, shed func()) http.Handler {
	h := newHandler(c, cluster, log, shed)
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/events", h.take)
	mux.HandleFunc("PUT /v1/events", h.take)
	return http.NewCrossOriginProtection().Handler(mux)
}

func (h handler) take(w http.ResponseWriter, r *http.Request) {
	if !slices.Contains([]string{"", "identity", "gzip", "x-gzip"}, strings.ToLower(r.Header.Get("Content-Encoding"))) {
		w.Header().Set("Accept-Encoding", "gzip")
		http.Error(w, "the body must be plain or gzipped", http.StatusUnsupportedMediaType)
		return
	}
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(readTimeout))
	charge := meter{memory: h.memory}
	defer charge.release()

	var next item
	switch body, err := charge.readBody(r); {
	case errors.Is(err, errOverloaded):
		h.unavailable(w, err.Error())
		return
	case errors.Is(err, errCutShort):
		http.Error(w, err.Error(), http.StatusRequestTimeout)
		return
	case errors.Is(err, event.ErrTooLarge) && r.ContentLength > event.MaxSize:
		next = reject(0, err, body, r.ContentLength)
	case errors.Is(err, event.ErrTooLarge):
		next = reject(0, err, body, lake.UnknownBytes)
	case err != nil:
		next = reject(0, err, body, int64(len(body)))
	default:
		next = h.counter.parse(body, cmp.Or(r.URL.Query().Get("cluster"), h.cluster), 0)
	}

	switch done, err := h.queue.commit(next, "a request from "+r.RemoteAddr); {
	case errors.Is(next.why, event.ErrTooLarge):
		http.Error(w, next.why.Error(), http.StatusRequestEntityTooLarge)
	case err != nil:
		h.unavailable(w, "cannot store the event")
	case done.result == Rejected:
		http.Error(w, done.why.Error(), http.StatusBadRequest)
	default:
		fmt.Fprintln(w, done.result)
	}
}

func (h handler) unavailable(w http.ResponseWriter, reason string) {
	h.shed()
	w.Header().Set("Retry-After", "1")
	http.Error(w, reason, http.StatusServiceUnavailable)
}

// meter charges one request's bytes to the memory that all share. It never waits for room: requests
// that each held a part would wait for one another.
type meter struct {
	memory        *semaphore.Weighted
	used, charged int64
}

func (m *meter) Write(p []byte) (int, error) {
	for m.used += int64(len(p)); m.charged <= m.used; m.charged += chargeStep {
		if !m.memory.TryAcquire(chargeStep) {
			return 0, errOverloaded
		}
	}
	return len(p), nil
}

func (m *meter) release() { m.memory.Release(m.charged) }

// readBody returns what it has read also with an error.
func (m *meter) readBody(r *http.Request) ([]byte, error) {
	if _, err := m.Write(nil); err != nil {
		return nil, err
	}
	if r.ContentLength > event.MaxSize {
		return nil, event.ErrTooLarge
	}
	body, err := m.readAll(r.Body)
	if isLimit(err) {
		return body, err
	} else if err != nil {
		return nil, fmt.Errorf("%w: %w", errCutShort, err)
	}
	if !bytes.HasPrefix(body, []byte(gzipMagic)) {
		return body, nil
	}
	var inflated []byte
	text, err := decodeText(bytes.NewReader(body))
	if err == nil {
		inflated, err = m.readAll(text)
	}
	if err != nil && !isLimit(err) {
		return body, fmt.Errorf("the gzipped body is damaged: %w", err)
	}
	return inflated, err
}

func (m *meter) readAll(from io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.TeeReader(io.LimitReader(from, event.MaxSize+1), m))
	if len(data) > event.MaxSize {
		err = event.ErrTooLarge
	}
	return data, err
}

func isLimit(err error) bool {
	return errors.Is(err, errOverloaded) || errors.Is(err, event.ErrTooLarge)
}
