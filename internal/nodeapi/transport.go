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
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request Request
		if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxRequestBytes)).Decode(&request); err != nil {
			http.Error(w, Invalid(err).Error(), http.StatusBadRequest)
			return
		}
		switch reply, err := serve(r.Context(), request); {
		case errors.Is(err, errInvalid):
			http.Error(w, err.Error(), http.StatusBadRequest)
		case err != nil:
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		default:
			w.Header().Set("Content-Type", contentType)
			_ = json.NewEncoder(w).Encode(reply) // a caller that hung up asks again
		}
	})
	mux.Handle("POST "+path, http.NewCrossOriginProtection().Handler(handler))
}

func call[Reply any](ctx context.Context, baseURL, path string, request any) (reply Reply, err error) {
	body, err := json.Marshal(request)
	if err != nil {
		return reply, err
	}
	url := strings.TrimRight(baseURL, "/") + path
	httpRequest, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return reply, err
	}
	httpRequest.Header.Set("Content-Type", contentType)
	response, err := http.DefaultClient.Do(httpRequest)
	if err != nil {
		return reply, err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		reason, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBytes))
		return reply, fmt.Errorf("%s answered %s: %s", url, response.Status, bytes.TrimSpace(reason))
	}
	if err := json.NewDecoder(response.Body).Decode(&reply); err != nil {
		return reply, fmt.Errorf("read the reply of %s: %w", url, err)
	}
	return reply, nil
}
