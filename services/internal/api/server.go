package api

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"slices"
	"strings"

	"github.com/thermocline/thermocline/services/internal/admin"
	"github.com/thermocline/thermocline/services/internal/operate"
)

const (
	// MaxLimit is the most rows in one reply.
	MaxLimit = 10_000
	// maxUploadBytes bounds a file of events, as it is sent.
	maxUploadBytes = 16 << 20

	jsonType, linesType = "application/json", "application/x-ndjson"
	wrongMethod         = operate.Code("wrong_method")
)

var statuses = map[operate.Code]int{
	operate.Invalid: http.StatusBadRequest, operate.NotFound: http.StatusNotFound, wrongMethod: http.StatusMethodNotAllowed,
	operate.Conflict: http.StatusConflict, operate.Expired: http.StatusGone, operate.TooLarge: http.StatusRequestEntityTooLarge,
	operate.NotServed: http.StatusNotImplemented, operate.Unavailable: http.StatusServiceUnavailable,
}

type server struct {
	mux *http.ServeMux
	log *slog.Logger
	// methods are those of each path.
	methods map[string][]string
}

func newServer(mux *http.ServeMux, log *slog.Logger) *server {
	return &server{mux: mux, log: cmp.Or(log, slog.New(slog.DiscardHandler)), methods: map[string][]string{}}
}

// handle leaves it to serve to answer, unless that returns an error.
func (s *server) handle(method, path string, serve func(http.ResponseWriter, *http.Request) error) {
	s.methods[path] = append(s.methods[path], method)
	s.mux.HandleFunc(method+" "+path, func(w http.ResponseWriter, r *http.Request) {
		if err := serve(w, r); err != nil {
			fail(w, err)
		}
	})
}

// refuseOtherMethods names each, since a pattern without a method would clash with "GET /".
func (s *server) refuseOtherMethods() {
	for path, methods := range s.methods {
		for _, method := range []string{get, post, http.MethodPut, http.MethodPatch, http.MethodDelete} {
			if !slices.Contains(methods, method) {
				s.mux.HandleFunc(method+" "+path, func(w http.ResponseWriter, _ *http.Request) {
					w.Header().Set("Allow", strings.Join(methods, ", "))
					fail(w, operate.Errorf(wrongMethod, "%s takes %s", path, strings.Join(methods, " or ")))
				})
			}
		}
	}
}

func reply(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", jsonType)
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // the caller has hung up
}

func fail(w http.ResponseWriter, err error) {
	known := operate.AsError(err)
	reply(w, statuses[known.Code], known)
}

// read fills a request from the query of a GET, or the body of a POST, which may be empty.
func read[Request any](r *http.Request) (request Request, err error) {
	switch {
	case r.Method != post:
		err = decodeQuery(r.URL.RawQuery, &request)
	case r.URL.RawQuery != "":
		err = operate.Errorf(operate.Invalid, "this route takes a JSON body, and no query")
	case r.ContentLength != 0:
		if err = operate.ReadJSON(r.Body, &request); err != nil {
			err = operate.Errorf(operate.AsError(err).Code, "the body: %v", err)
		}
	}
	if err != nil {
		return request, err
	}
	named := fields(&request)
	if limit, isPaged := named["limit"].(*int); isPaged && (*limit < 0 || *limit > MaxLimit) {
		return request, operate.Errorf(operate.Invalid, "limit: want 1 to %d", MaxLimit)
	}
	if by, isRecorded := named["by"].(*string); isRecorded {
		*by = signed(r.Context(), *by)
	}
	return request, nil
}

// signed adds what is known of the caller to what the caller claims.
func signed(ctx context.Context, by string) string {
	switch known := admin.Caller(ctx); {
	case by == "":
		return cmp.Or(known, "anonymous")
	case known == "" || strings.HasPrefix(known, "anonymous@"):
		return by
	default:
		return by + " (" + known + ")"
	}
}

// audit logs each request that may have changed something.
func (s *server) audit(r *http.Request, request any, err error) {
	if r.Method != post {
		return
	}
	log, named := s.log.With("route", r.URL.Path, "caller", admin.Caller(r.Context())), fields(request)
	for _, name := range []string{"cluster", "kind", "state", "table", "target", "cache", "location", "fingerprint"} {
		if text, ok := named[name].(*string); ok && *text != "" {
			log = log.With(name, (*text)[:min(len(*text), 1024)])
		}
	}
	if err != nil {
		log = log.With("error", err)
	}
	log.Info("an operator's request")
}

func (route route[Request, Result]) serve(s *server, do func(context.Context, Request) (Result, error)) {
	s.handle(route.method, route.path, func(w http.ResponseWriter, r *http.Request) error {
		request, err := read[Request](r)
		if err != nil {
			return err
		}
		result, err := do(r.Context(), request)
		if s.audit(r, &request, err); err == nil {
			reply(w, http.StatusOK, result)
		}
		return err
	})
}

// line is one of a stream. The last has a result, a failure or both, so a broken stream can be told from a whole one.
type line[Report, Result any] struct {
	Report  *Report        `json:"report,omitempty"`
	Result  *Result        `json:"result,omitempty"`
	Failure *operate.Error `json:"failure,omitempty"`
}

// answer returns an error that came before any report, which can still have its status.
func (stream[Request, Report, Result]) answer(w http.ResponseWriter, do func(func(Report)) (Result, error)) error {
	var (
		begun   bool
		nothing Result
	)
	write := func(next line[Report, Result]) {
		begun = true
		w.Header().Set("Content-Type", linesType)
		_ = json.NewEncoder(w).Encode(next) // a caller that hangs up ends the work
		_ = http.NewResponseController(w).Flush()
	}
	result, err := do(func(report Report) { write(line[Report, Result]{Report: &report}) })
	last := line[Report, Result]{Result: &result}
	if err != nil && !begun && any(result) == any(nothing) {
		return err
	} else if err != nil {
		last.Failure = operate.AsError(err)
	}
	write(last)
	return nil
}

func serveWork[Request, Report any](s *server, route stream[Request, Report, none], do func(context.Context, Request, func(Report)) error) {
	s.handle(post, route.path, func(w http.ResponseWriter, r *http.Request) error {
		request, err := read[Request](r)
		if err != nil {
			return err
		}
		return route.answer(w, func(report func(Report)) (none, error) {
			err := do(r.Context(), request, report)
			s.audit(r, &request, err)
			return none{}, err
		})
	})
}

var errUploadTooLarge = operate.Errorf(operate.TooLarge, "the file is larger than 16 MiB when gzipped; split it, or ingest it without --server")

func serveIngest(s *server, local *operate.Local) {
	s.handle(post, ingestStream.path, func(w http.ResponseWriter, r *http.Request) error {
		var request operate.IngestRequest
		if err := decodeQuery(r.URL.RawQuery, &request); err != nil {
			return err
		}
		// It is read first, since the reply begins with the first bad line.
		file, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxUploadBytes))
		if _, isOver := errors.AsType[*http.MaxBytesError](err); isOver {
			return errUploadTooLarge
		} else if err != nil {
			return operate.Errorf(operate.Invalid, "the body: %v", err)
		}
		return ingestStream.answer(w, func(reject func(operate.Rejection)) (operate.Tally, error) {
			tally, err := local.Ingest(r.Context(), request, bytes.NewReader(file), reject)
			s.audit(r, &request, err)
			return tally, err
		})
	})
}
