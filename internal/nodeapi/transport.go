package nodeapi

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
)

const (
	maxRequestBytes = 64 << 10
	maxErrorBytes   = 1 << 10
	contentType     = "application/json"
)

var errInvalid = errors.New("invalid request")

// Invalid marks an error as the caller's fault, which is answered with 400.
func Invalid(err error) error { return fmt.Errorf("%w: %w", errInvalid, err) }

func handle[Request, Reply any](mux *http.ServeMux, path string, serve func(context.Context, Request) (Reply, error)) {
	handlePost(mux, path, func(w http.ResponseWriter, r *http.Request, request Request) {
		reply, err := serve(r.Context(), request)
		answer(w, reply, err)
	})
}

func handlePost[Request any](mux *http.ServeMux, path string, serve func(http.ResponseWriter, *http.Request, Request)) {
	limit := int64(maxRequestBytes)
	switch path {
	case trafficPath:
		limit = maxTrafficBytes
	case loadFilesPath:
		limit = maxFilesBytes
	}
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set(versionHeader, spoken.String())
		if err := spoken.check(r.Header, "caller"); err != nil {
			answer(w, nil, Invalid(err))
			return
		}
		var request Request
		if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, limit)).Decode(&request); err != nil {
			answer(w, nil, Invalid(err))
			return
		}
		serve(w, r, request)
	})
	mux.Handle("POST "+path, call{http.NewCrossOriginProtection().Handler(handler)})
}

// call marks this package's handlers.
type call struct{ http.Handler }

// IsCall reports whether a request, which a mux gave to this handler, is one that daemons make of each other.
func IsCall(r *http.Request, handler http.Handler) bool {
	_, isCall := handler.(call)
	return isCall || r.Method == http.MethodGet && (r.URL.Path == statusPath || r.URL.Path == ownersPath)
}

type authenticatedKey struct{}

// WithAuthentication marks the context of a call that came with a valid token.
func WithAuthentication(ctx context.Context) context.Context {
	return context.WithValue(ctx, authenticatedKey{}, true)
}

// IsAuthenticated reports whether a call came with a valid token.
func IsAuthenticated(ctx context.Context) bool { return ctx.Value(authenticatedKey{}) != nil }

func answer(w http.ResponseWriter, reply any, err error) {
	switch {
	case errors.Is(err, errInvalid):
		http.Error(w, err.Error(), http.StatusBadRequest)
	case err != nil:
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
	default:
		w.Header().Set("Content-Type", contentType)
		_ = json.NewEncoder(w).Encode(reply) // a caller that hung up asks again
	}
}

// send returns the body of a reply of 200. A nil request has no body.
func (c Client) send(ctx context.Context, method, path string, request any) (_ io.ReadCloser, err error) {
	var body []byte
	if request != nil {
		if body, err = json.Marshal(request); err != nil {
			return nil, err
		}
	}
	url := strings.TrimRight(c.URL, "/") + path
	httpRequest, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	httpRequest.Header.Set("Content-Type", contentType)
	httpRequest.Header.Set(versionHeader, spoken.String())
	response, err := c.Link.Do(httpRequest)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		defer func() { _ = response.Body.Close() }()
		reason, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBytes))
		return nil, fmt.Errorf("%s answered %s: %s", httpRequest.URL.Redacted(), response.Status, bytes.TrimSpace(reason))
	}
	if err := spoken.check(response.Header, "server"); err != nil {
		_ = response.Body.Close()
		return nil, fmt.Errorf("%s: %w", httpRequest.URL.Redacted(), err)
	}
	return response.Body, nil
}

func decodeReply[Reply any](body io.ReadCloser, err error) (reply Reply, _ error) {
	if err != nil {
		return reply, err
	}
	defer func() { _ = body.Close() }()
	if err := json.NewDecoder(body).Decode(&reply); err != nil {
		return reply, fmt.Errorf("read the reply: %w", err)
	}
	return reply, nil
}
