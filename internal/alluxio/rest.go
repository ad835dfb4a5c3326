package alluxio

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
)

const maxErrorBytes = 4 << 10

var errMute = errors.New("it answers 200 and does nothing: set alluxio.proxy.s3.v2.version.enabled=false on that proxy, and restart it")

// refusal is Alluxio's own error. Every one of them comes as HTTP 500.
type refusal struct {
	Code    string `json:"statusCode"`
	Message string `json:"message"`
}

func (r *refusal) Error() string {
	if r.Code == "PERMISSION_DENIED" {
		return r.Code + ": " + r.Message + " (the proxy's user must be able to read the folder, and to write to its parent, by Alluxio's permissions)"
	}
	return r.Code + ": " + r.Message
}

func isNotFound(err error) bool {
	refused, ok := errors.AsType[*refusal](err)
	return ok && refused.Code == "NOT_FOUND"
}

// call posts the request, or gets the URL if there is none. Read is nil where no reply is due.
func (c *Client) call(ctx context.Context, url string, request []byte, read func(*json.Decoder) error) error {
	method := http.MethodPost
	if request == nil {
		method = http.MethodGet
	}
	outgoing, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(request))
	if err != nil {
		return err
	}
	outgoing.Header.Set("Content-Type", "application/json")
	response, err := c.http.Do(outgoing)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		body, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBytes))
		if refused := new(refusal); json.Unmarshal(body, refused) == nil && refused.Code != "" {
			return refused
		}
		return fmt.Errorf("%s answered %s, which is not Alluxio's way (is that the right port?): %.200q", url, response.Status, body)
	}
	if read == nil {
		return nil
	}
	if response.ContentLength == 0 {
		return errMute
	}
	if err := read(json.NewDecoder(response.Body)); err != nil {
		return fmt.Errorf("read the reply of %s: %w", url, err)
	}
	return nil
}

func into(reply any) func(*json.Decoder) error {
	return func(decoder *json.Decoder) error { return decoder.Decode(reply) }
}

// rotation remembers which of several servers last answered.
type rotation struct{ first atomic.Int64 }

// try goes through the servers until one gives an answer that the others would give too.
func (r *rotation) try(ctx context.Context, servers []string, attempt func(server string) error) error {
	var failures []error
	first := int(r.first.Load())
	for i := range servers {
		turn := (first + i) % len(servers)
		err := attempt(servers[turn])
		if refused, ok := errors.AsType[*refusal](err); err == nil || ok && refused.Code != "UNAVAILABLE" {
			r.first.Store(int64(turn))
			return err
		}
		// Also when the caller's time has run out, so that its next call does not hang in the same place.
		r.first.Store(int64(turn + 1))
		if failures = append(failures, fmt.Errorf("%s: %w", servers[turn], err)); ctx.Err() != nil {
			break
		}
	}
	return errors.Join(failures...)
}
