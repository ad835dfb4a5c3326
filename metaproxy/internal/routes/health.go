package routes

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/thermocline/thermocline/internal/store"
)

const (
	probeTimeout = 500 * time.Millisecond
	// Every member is asked this often while the cache is up, and that often while it is down.
	surveyUp, surveyDown = 10 * time.Second, time.Second
)

// health says whether a cache answers now. A survey of all its members finds a witness, if at least
// half of them answer. From then on the witness alone is asked, once for all the replies that wait. So
// a reply costs at most one request, however large the ring, and a cache that is down costs it nothing.
type health struct {
	kind   store.CacheKind
	client *http.Client
	log    *slog.Logger

	mu        sync.Mutex
	endpoints []string
	witness   string
	surveyed  time.Time
	surveying bool
	// next is the round that has not begun, which those who arrive now wait for.
	next *round
	// turn is held by the round under way.
	turn sync.Mutex
}

type round struct {
	done chan struct{}
	up   bool
}

// up answers from a request that was sent after it was called.
func (h *health) up(ctx context.Context) bool {
	h.mu.Lock()
	if h.witness == "" {
		h.mu.Unlock()
		return false
	}
	current, leads := h.next, h.next == nil
	if leads {
		current = &round{done: make(chan struct{})}
		h.next = current
	}
	h.mu.Unlock()
	if leads {
		h.lead(ctx, current)
	}
	<-current.done
	return current.up
}

func (h *health) lead(ctx context.Context, current *round) {
	defer close(current.done)
	h.turn.Lock()
	defer h.turn.Unlock()
	h.mu.Lock()
	witness := h.witness
	h.next = nil
	h.mu.Unlock()
	current.up = witness != "" && (h.probe(ctx, witness) == nil || h.survey(ctx))
}

// watch starts a survey if one is due.
func (h *health) watch(ctx context.Context, endpoints []string, background *sync.WaitGroup) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.endpoints = endpoints
	if age := time.Since(h.surveyed); !h.surveying && (age > surveyUp || h.witness == "" && age > surveyDown) {
		h.surveying = true
		background.Go(func() {
			h.survey(ctx)
			h.mu.Lock()
			defer h.mu.Unlock()
			h.surveying = false
		})
	}
}

func (h *health) survey(ctx context.Context) bool {
	h.mu.Lock()
	endpoints := h.endpoints
	h.mu.Unlock()
	var asking sync.WaitGroup
	answered, failures := make(chan string, len(endpoints)), make(chan error, len(endpoints))
	for _, endpoint := range endpoints {
		asking.Go(func() {
			if err := h.probe(ctx, endpoint); err != nil {
				failures <- err
			} else {
				answered <- endpoint
			}
		})
	}
	asking.Wait()
	up := 2*len(answered) >= len(endpoints)

	h.mu.Lock()
	defer h.mu.Unlock()
	if up && h.witness == "" {
		h.log.Info("the cache answers", "members", len(answered))
	} else if !up && (h.witness != "" || h.surveyed.IsZero()) && ctx.Err() == nil {
		h.log.Warn("the cache does not answer, so its locations stay plain", "members", len(endpoints), "silent", len(failures), "error", <-failures)
	}
	if h.witness, h.surveyed = "", time.Now(); up {
		h.witness = <-answered // the quickest
	}
	return up
}

func (h *health) isUp() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.witness != ""
}

func (h *health) probe(ctx context.Context, endpoint string) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	request, want, err := h.question(ctx, endpoint)
	if err != nil {
		return err
	}
	response, err := h.client.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(io.LimitReader(response.Body, 200))
	if err == nil && (response.StatusCode != http.StatusOK || strings.TrimSpace(string(body)) != want) {
		err = fmt.Errorf("%s answered %s %q", endpoint, response.Status, body)
	}
	return err
}

// question changes nothing, and returns the body that a working cache answers with.
func (h *health) question(ctx context.Context, endpoint string) (request *http.Request, want string, err error) {
	if h.kind == store.AlluxioCache {
		// This reaches the master. A REST proxy whose API is off answers 200 with no body.
		request, err = http.NewRequestWithContext(ctx, http.MethodPost, endpoint+"/api/v1/paths///exists",
			strings.NewReader(`{"loadMetadataType":"NEVER","commonOptions":{"syncIntervalMs":-1}}`))
		if err == nil {
			request.Header.Set("Content-Type", "application/json")
			request.Header["Idempotency-Key"] = nil // lets net/http repeat it on a stale connection
		}
		return request, "true", err
	}
	// "OPTIONS *" needs no key, and shows in neither a node's access log nor its counts.
	if request, err = http.NewRequestWithContext(ctx, http.MethodOptions, endpoint, nil); err == nil {
		request.URL.Opaque = "*"
	}
	return request, "", err
}
