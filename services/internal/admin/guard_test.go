package admin

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/live"
	"github.com/thermocline/thermocline/internal/nodeapi"
)

type idleNode struct{ nodeapi.Ring }

func (idleNode) Load(context.Context, lake.Location) (nodeapi.Loaded, error) {
	return nodeapi.Loaded{}, nil
}
func (idleNode) Evict(context.Context, lake.Location) error       { return nil }
func (idleNode) Status(context.Context) ([]nodeapi.Status, error) { return nil, nil }

func tokenOf(role string) string { return role + "-0123456789abcdef" }

func openServer() *Server {
	s := New()
	nodeapi.HandleNode(s.Mux, idleNode{})
	nodeapi.HandleRing(s.Mux, idleNode{})
	for _, route := range []string{"GET /{$}", "/ui/", "/v1/events", "/v1/pins"} {
		s.Mux.HandleFunc(route, func(w http.ResponseWriter, r *http.Request) {
			if _, err := io.Copy(io.Discard, r.Body); err != nil {
				w.WriteHeader(http.StatusRequestEntityTooLarge)
			}
			fmt.Fprint(w, Caller(r.Context()), " ", MayWrite(r.Context()))
		})
	}
	return s
}

func guardedServer(t *testing.T) *Server {
	s := openServer()
	tokens, err := NewTokens([]string{tokenOf("old"), tokenOf("admin")}, []string{tokenOf("read")}, []string{tokenOf("daemon")}, []string{tokenOf("events")})
	require.NoError(t, err)
	s.Tokens = new(live.Value[Tokens])
	s.Tokens.Set(tokens)
	return s
}

func send(s *Server, line string, body io.Reader, headers ...string) *httptest.ResponseRecorder {
	method, target, _ := strings.Cut(line, " ")
	request, reply := httptest.NewRequest(method, target, body), httptest.NewRecorder()
	request.Host = "127.0.0.1:9200"
	for _, header := range headers {
		if name, value, _ := strings.Cut(header, ": "); name == "Host" {
			request.Host = value
		} else {
			request.Header.Set(name, value)
		}
	}
	s.ServeHTTP(reply, request)
	return reply
}

func ask(s *Server, line string, headers ...string) *httptest.ResponseRecorder {
	return send(s, line, strings.NewReader(`{"location":"s3://lake"}`), headers...)
}

func as(role string) string { return "Authorization: Bearer " + tokenOf(role) }

func TestEachRoleMayDoOnlyItsOwn(t *testing.T) {
	s := guardedServer(t)
	const all = "none wrong admin read daemon events"
	for line, allowed := range map[string]string{
		"GET /healthz": all, "GET /readyz": all, "GET /ui/login": all, "GET /ui/static/style.css": all,
		"GET /metrics": "admin read", "GET /": "admin read", "HEAD /v1/pins": "admin read", "GET /ui/static/app.js": "admin read",
		"POST /v1/pins": "admin", "DELETE /v1/pins": "admin", "POST /ui/pin": "admin", "POST /ui/static/style.css": "admin",
		"POST /v1/events": "admin events", "PUT /v1/events": "admin events",
		"POST /v1/cache/evict": "admin daemon", "GET /v1/ring": "admin daemon read",
		"GET /debug/pprof/heap": "admin", "GET /%64ebug/pprof/heap": "admin",
	} {
		for role := range strings.FieldsSeq(all) {
			want, header := http.StatusForbidden, as(role)
			if role == "none" {
				header = "Accept: */*"
			}
			if strings.Contains(allowed, role) {
				want = http.StatusOK
			} else if role == "none" || role == "wrong" {
				want = http.StatusUnauthorized
			}
			assert.Equal(t, want, ask(s, line, header).Code, "%s as %s", line, role)
		}
	}
	assert.Equal(t, http.StatusUnauthorized, ask(s, "GET /ui/login/../../v1/pins").Code)
	assert.Equal(t, http.StatusNotFound, ask(s, "GET /debug/pprof/cmdline", as("admin")).Code)
	assert.Contains(t, ask(s, "POST /v1/pins", as("daemon")).Body.String(), "role admin, and the one given has the role daemon")
}

func TestHandlersLearnTheCaller(t *testing.T) {
	s := guardedServer(t)
	assert.Equal(t, "admin-2@192.0.2.1 true", ask(s, "GET /", as("admin")).Body.String())
	assert.Equal(t, "read-1@192.0.2.1 false", ask(s, "GET /", "Authorization: bearer "+tokenOf("read")).Body.String())
	assert.Equal(t, "anonymous@192.0.2.1 true", ask(openServer(), "GET /").Body.String())
	assert.False(t, MayWrite(t.Context()))
}

func TestAnOpenAddressGivesNoProfile(t *testing.T) {
	assert.Equal(t, http.StatusForbidden, ask(openServer(), "GET /debug/pprof/heap").Code)
}

func TestAnotherSitesPageChangesNothing(t *testing.T) {
	for _, s := range []*Server{openServer(), guardedServer(t)} {
		for _, line := range []string{"POST /v1/pins", "POST /ui/pin", "POST /ui/login", "PUT /v1/events"} {
			for _, header := range []string{"Sec-Fetch-Site: cross-site", "Sec-Fetch-Site: same-site", "Origin: http://127.0.0.1:8080"} {
				assert.Equal(t, http.StatusForbidden, ask(s, line, as("admin"), header).Code, "%s, %s", line, header)
			}
		}
		assert.Equal(t, http.StatusOK, ask(s, "POST /ui/pin", as("admin"), "Origin: http://127.0.0.1:9200").Code)
		assert.Equal(t, "DENY", ask(s, "GET /").Header().Get("X-Frame-Options"))
	}
}

func TestAnOpenAddressAnswersOnlyToItsOwnNames(t *testing.T) {
	s := openServer()
	s.Hosts = []string{"cache-1"}
	for host, want := range map[string]int{
		"localhost:9200": 200, "LOCALHOST.": 200, "[::1]:9200": 200, "Cache-1:9200": 200,
		"page.example:9200": 403, "localhost.page.example": 403, "127.0.0.1.page.example": 403,
	} {
		assert.Equal(t, want, ask(s, "GET /metrics", "Host: "+host).Code, host)
		assert.Equal(t, http.StatusOK, ask(s, "GET /healthz", "Host: "+host).Code, host)
	}
	assert.Equal(t, http.StatusOK, ask(guardedServer(t), "GET /", as("read"), "Host: any.example").Code)

	s.exposed = true
	assert.Equal(t, http.StatusOK, ask(s, "POST /v1/events", "Host: any.example").Code)
	assert.Equal(t, http.StatusForbidden, ask(s, "POST /v1/pins", "Host: any.example", "Origin: http://any.example").Code)
}

func TestARouteThatMayYetComeIsUnavailable(t *testing.T) {
	s := guardedServer(t)
	ready := s.Await("invalidator")
	assert.Equal(t, http.StatusServiceUnavailable, ask(s, "POST /v1/nodes/report", as("daemon")).Code)
	assert.Equal(t, http.StatusServiceUnavailable, ask(s, "GET /readyz").Code)
	assert.Equal(t, http.StatusOK, ask(s, "GET /healthz").Code)
	ready()
	assert.Equal(t, http.StatusNotFound, ask(s, "POST /v1/nodes/report", as("admin")).Code)
}

func assertOthersAreServed(t *testing.T, s *Server) {
	for line, role := range map[string]string{"GET /readyz": "none", "GET /metrics": "read", "POST /v1/events": "events", "POST /v1/cache/evict": "daemon", "POST /v1/pins": "admin"} {
		assert.Equal(t, http.StatusOK, ask(s, line, as(role)).Code, line)
	}
}

func TestAFloodOfReadsStarvesNobodyElse(t *testing.T) {
	s := guardedServer(t)
	s.lanes[readRole].rate.SetLimit(1e-6) // so that the test's speed does not count
	for range requestBurst {
		require.Equal(t, http.StatusOK, ask(s, "GET /v1/pins", as("read")).Code)
	}
	refusal := ask(s, "GET /v1/pins", as("read"))
	assert.Equal(t, http.StatusTooManyRequests, refusal.Code)
	assert.Equal(t, "1", refusal.Header().Get("Retry-After"))
	assertOthersAreServed(t, s)
	assert.Contains(t, ask(s, "GET /metrics", as("read")).Body.String(), `thermocline_admin_refused_total{reason="rate"} 1`)
}

func TestEventsAndDaemonsHaveNoRate(t *testing.T) {
	s := openServer()
	s.lanes[nobody].rate.SetBurst(0)
	require.Equal(t, http.StatusTooManyRequests, ask(s, "GET /v1/pins").Code)
	for _, line := range []string{"POST /v1/events", "POST /v1/cache/evict", "GET /healthz", "GET /metrics"} {
		assert.Equal(t, http.StatusOK, ask(s, line).Code, line)
	}
}

func TestSlowReadsStarveNobodyElse(t *testing.T) {
	s, release := guardedServer(t), make(chan struct{})
	var entered, done sync.WaitGroup
	s.Mux.HandleFunc("GET /v1/slow", func(http.ResponseWriter, *http.Request) { entered.Done(); <-release })
	entered.Add(maxInFlight)
	for range maxInFlight {
		done.Go(func() { ask(s, "GET /v1/slow", as("read")) })
	}
	entered.Wait()
	assert.Equal(t, http.StatusTooManyRequests, ask(s, "GET /v1/pins", as("read")).Code)
	assertOthersAreServed(t, s)
	close(release)
	done.Wait()
	assert.Equal(t, http.StatusOK, ask(s, "GET /v1/pins", as("read")).Code)
}

func TestABodyPastTheLimitIsRefused(t *testing.T) {
	s, large := openServer(), strings.Repeat("x", maxBodyBytes+1)
	assert.Contains(t, send(s, "POST /v1/pins", strings.NewReader(large)).Body.String(), "larger than 16 MiB")
	assert.Equal(t, http.StatusRequestEntityTooLarge, send(s, "POST /v1/pins", io.MultiReader(strings.NewReader(large))).Code)
	assert.Equal(t, http.StatusOK, send(s, "POST /v1/events", strings.NewReader(large)).Code)
}
