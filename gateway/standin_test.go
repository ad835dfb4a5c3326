package gateway

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/thermocline/thermocline/gateway/internal/protocol"
)

// longQuery has more pages than any test fetches, and threePages has three at the stand-in.
const (
	longQuery  = "SELECT orderkey, comment FROM tpch.sf100.lineitem"
	threePages = "SELECT n FROM UNNEST(ARRAY[BIGINT '9007199254740993', 2, 3]) AS t(n)"
)

// standIn is a coordinator that knows a few statements. It passes conform, as real ones do.
type standIn struct {
	*httptest.Server
	dialect protocol.Dialect
	// Mux takes further routes.
	Mux *http.ServeMux

	mu           sync.Mutex
	suffix       string
	queries      map[string]*standInQuery
	transactions map[string]bool
	requests     []*http.Request
	running      int
	state        string
	// status, if set, is the answer to every statement and poll.
	status int
}

type standInQuery struct {
	sql, slug, transaction string
	polled, cancelled      bool
}

func startStandIn(t *testing.T, dialect protocol.Dialect) *standIn {
	s := &standIn{
		dialect: dialect, Mux: http.NewServeMux(), suffix: strings.ToLower(rand.Text()[:5]), state: "ACTIVE",
		queries: map[string]*standInQuery{}, transactions: map[string]bool{},
	}
	version := map[protocol.Dialect]string{protocol.Trino: "434", protocol.Presto: "0.284"}[dialect]
	for pattern, handler := range map[string]http.HandlerFunc{
		"GET /v1/info": func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprintf(w, `{"nodeVersion":{"version":%q},"coordinator":true,"starting":false}`, version)
		},
		"GET /v1/info/state": func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintf(w, "%q", s.state) },
		"GET /v1/cluster":    func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintf(w, `{"runningQueries":%d}`, s.running) },
		"GET /metrics": func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprintf(w, "trino_execution_name_QueryManager_RunningQueries %d.0\n# EOF\n", s.running)
		},
		"POST /v1/statement": s.submit, "/v1/statement/executing/{id}/{slug}/{token}": s.poll, "/v1/query/{id}": s.query,
	} {
		s.Mux.HandleFunc(pattern, handler)
	}
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if isProbe := strings.HasPrefix(r.URL.Path, "/v1/info") || r.URL.Path == "/metrics" || r.URL.Path == "/v1/cluster"; !isProbe {
			if s.requests = append(s.requests, r); s.status != 0 {
				w.WriteHeader(s.status)
				return
			}
		}
		w.Header().Set("Content-Type", "application/json")
		s.Mux.ServeHTTP(w, r)
	}))
	t.Cleanup(s.Close)
	return s
}

func (s *standIn) change(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

// seen returns the clients' requests since the last call.
func (s *standIn) seen() (requests []*http.Request) {
	s.change(func() { requests, s.requests = s.requests, nil })
	return requests
}

func (s *standIn) submit(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	statement, _ := protocol.NewStatement(string(body), r.Header)
	id := fmt.Sprintf("20261201_100000_%05d_%s", len(s.queries), s.suffix)
	s.queries[id] = &standInQuery{sql: statement.Parsed().Text, slug: rand.Text(), transaction: statement.Transaction()}
	s.reply(w, id, 0, nil)
}

func (s *standIn) reply(w http.ResponseWriter, id string, token int, members map[string]any) {
	page := map[string]any{"id": id, "infoUri": s.URL + "/ui/query.html?" + id, "stats": map[string]any{"state": "RUNNING"}}
	for name, value := range members {
		page[name] = value
	}
	if token >= 0 {
		page["nextUri"] = fmt.Sprintf("%s/v1/statement/executing/%s/%s/%d", s.URL, id, s.queries[id].slug, token)
	}
	_ = json.NewEncoder(w).Encode(page)
}

func (s *standIn) poll(w http.ResponseWriter, r *http.Request) {
	id := r.PathValue("id")
	query := s.queries[id]
	token, _ := strconv.Atoi(r.PathValue("token"))
	fail := func(name string) { s.reply(w, id, -1, map[string]any{"error": protocol.Error{Name: name}}) }
	set := func(name, value string) { w.Header().Set(s.dialect.Header(name), value); s.reply(w, id, -1, nil) }
	if query != nil {
		query.polled = true
	}
	switch {
	case query == nil || query.slug != r.PathValue("slug"):
		w.WriteHeader(http.StatusNotFound)
	case r.Method == http.MethodDelete:
		query.cancelled = true
		w.WriteHeader(http.StatusNoContent)
	case query.cancelled:
		fail("USER_CANCELED")
	case query.transaction != "" && !s.transactions[query.transaction]:
		fail("UNKNOWN_TRANSACTION")
	case query.sql == "START TRANSACTION":
		s.transactions[id] = true
		set("Started-Transaction-Id", id)
	case query.sql == "COMMIT":
		delete(s.transactions, query.transaction)
		set("Clear-Transaction-Id", "true")
	case strings.HasPrefix(query.sql, "SET SESSION"):
		set("Set-Session", "query_max_run_time=1h")
	case query.sql == longQuery:
		s.reply(w, id, token+1, map[string]any{"columns": []any{}, "data": [][]any{{token, strings.Repeat("row ", 10000)}}})
	case query.sql == threePages && token < 3:
		s.reply(w, id, token+1, map[string]any{"columns": []any{}, "data": json.RawMessage("[" + threeRows[token] + "]")})
	case query.sql == threePages || strings.HasPrefix(query.sql, "CALL"):
		s.reply(w, id, -1, nil)
	default:
		fail("SYNTAX_ERROR")
	}
}

func (s *standIn) query(w http.ResponseWriter, r *http.Request) {
	switch query := s.queries[r.PathValue("id")]; {
	case r.Method == http.MethodDelete:
		if query != nil && query.polled {
			query.cancelled = true
		}
		w.WriteHeader(http.StatusNoContent)
	case query == nil:
		w.WriteHeader(http.StatusGone)
	case query.cancelled:
		fmt.Fprint(w, `{"state":"FAILED"}`)
	default:
		fmt.Fprint(w, `{"state":"RUNNING"}`)
	}
}
