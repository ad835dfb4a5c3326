package api

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"strings"

	"github.com/thermocline/thermocline/services/internal/operate"
	"github.com/thermocline/thermocline/services/internal/render"
)

const maxErrorBytes = 1 << 20

// Client is the operate.Operator at an admin address. Deadlines come from the context.
type Client struct {
	URL string
	// Do sends a request, with any token.
	Do func(*http.Request) (*http.Response, error)
	// Log gets the warnings that the server logged for a request.
	Log *slog.Logger
}

type upload struct {
	contentType string
	body        []byte
}

func asJSON(request any) (upload, error) {
	body, err := json.Marshal(request)
	return upload{jsonType, body}, err
}

// send returns the body of a reply of 200.
func (c Client) send(ctx context.Context, method, path string, query url.Values, content upload, accept string) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.URL+path, bytes.NewReader(content.body))
	if err != nil {
		return nil, err
	}
	request.URL.RawQuery = query.Encode()
	if request.Header.Set("Accept", accept); method == post {
		request.Header.Set("Content-Type", content.contentType)
	}
	response, err := c.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		err = failure.Err
	}
	if _, untrusted := errors.AsType[x509.UnknownAuthorityError](err); untrusted {
		err = fmt.Errorf("%w; give its authority's certificate in --server-ca", err)
	}
	if err != nil {
		return nil, fmt.Errorf("ask %s: %w", c.URL, err)
	}
	if response.StatusCode == http.StatusOK && response.Header.Get("Content-Type") == accept {
		return response.Body, nil
	}
	defer func() { _ = response.Body.Close() }()
	return nil, c.refusal(response)
}

func (c Client) refusal(response *http.Response) error {
	text, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBytes)) // the status says enough without it
	var known operate.Error
	switch status := response.StatusCode; {
	case json.Unmarshal(text, &known) == nil && statuses[known.Code] == status:
		c.relay(known)
		return &known
	case status == http.StatusUnauthorized:
		return fmt.Errorf("%s wants a token that it knows: give --token-file, or set THERMOCLINE_TOKEN", c.URL)
	case status == http.StatusOK || status == http.StatusNotFound || bytes.HasPrefix(text, []byte("<")):
		return fmt.Errorf("%s answered %s, but not as this release's admin API: --server takes a daemon's --admin-listen address", c.URL, response.Status)
	}
	return fmt.Errorf("%s answered %s: %.300s", c.URL, response.Status, render.Printable(strings.TrimSpace(string(text))))
}

func (c Client) relay(result any) {
	logged, _ := result.(interface{ Lines() []operate.LogLine })
	if logged == nil || c.Log == nil {
		return
	}
	for _, warning := range logged.Lines() {
		var details []any
		for _, detail := range warning.Details {
			details = append(details, detail.Name, detail.Text)
		}
		c.Log.Warn(warning.Message, details...)
	}
}

func (route route[Request, Result]) call(ctx context.Context, c Client, request Request) (result Result, err error) {
	var (
		query   url.Values
		content upload
	)
	if route.method == get {
		query = encodeQuery(request)
	} else if content, err = asJSON(request); err != nil {
		return result, err
	}
	body, err := c.send(ctx, route.method, route.path, query, content, jsonType)
	if err != nil {
		return result, err
	}
	defer func() { _ = body.Close() }()
	// Read to its end, the connection serves the next page, which only the same process has.
	text, err := io.ReadAll(body)
	if err == nil {
		err = json.Unmarshal(text, &result)
	}
	if err != nil {
		return result, fmt.Errorf("read the reply of %s: %w", c.URL, err)
	}
	c.relay(result)
	return result, nil
}

type paged[Request any] interface {
	*Request
	Window() *operate.Paging
}

// list follows the pages if all rows are asked for.
func list[T, Request, Result any, Q paged[Request], P operate.Listed[Result, T]](ctx context.Context, c Client, route route[Request, Result], request Request) (Result, error) {
	paging := Q(&request).Window()
	if paging.Limit != operate.All {
		return route.call(ctx, c, request)
	}
	paging.Limit = MaxLimit
	result, err := route.call(ctx, c, request)
	if err == nil {
		err = complete[T, Request, Result, Q, P](ctx, c, route, request, P(&result).List())
	}
	return result, err
}

func complete[T, Request, Result any, Q paged[Request], P operate.Listed[Result, T]](ctx context.Context, c Client, route route[Request, Result], request Request, all *operate.Page[T]) error {
	c.Log = nil // each page repeats the warnings
	for all.Next != "" {
		*Q(&request).Window() = operate.Paging{Limit: MaxLimit, Cursor: all.Next}
		result, err := route.call(ctx, c, request)
		if err != nil {
			return err
		}
		page := P(&result).List()
		all.Items, all.Next = append(all.Items, page.Items...), page.Next
	}
	return nil
}

// change is list for a POST that returns a plan. The limit is the request's own.
func change[Request any](ctx context.Context, c Client, route route[Request, operate.Plan], request *Request, limit *int) (operate.Plan, error) {
	if *limit != operate.All {
		return route.call(ctx, c, *request)
	}
	*limit = MaxLimit
	plan, err := route.call(ctx, c, *request)
	if err != nil {
		return plan, err
	}
	if err := complete(ctx, c, planRoute, operate.PlanRequest{}, &plan.Page); err != nil {
		return plan, fmt.Errorf("it is done, but its steps cannot be listed: %w", err)
	}
	return plan, nil
}

func (route stream[Request, Report, Result]) follow(ctx context.Context, c Client, query url.Values, content upload, report func(Report)) (result Result, _ error) {
	body, err := c.send(ctx, post, route.path, query, content, linesType)
	if err != nil {
		return result, err
	}
	defer func() { _ = body.Close() }()
	for lines := json.NewDecoder(body); ; {
		var next line[Report, Result]
		if err := lines.Decode(&next); err != nil {
			return result, fmt.Errorf("%s stopped before the work was done: %w", c.URL, err)
		}
		switch {
		case next.Report != nil:
			report(*next.Report)
		case next.Result != nil && next.Failure != nil:
			return *next.Result, next.Failure
		case next.Result != nil:
			return *next.Result, nil
		}
	}
}

func work[Request, Report any](ctx context.Context, c Client, route stream[Request, Report, none], request Request, report func(Report)) error {
	content, err := asJSON(request)
	if err == nil {
		_, err = route.follow(ctx, c, nil, content, report)
	}
	return err
}

// compress gzips a file that is not gzipped yet.
func compress(name string, file io.Reader) ([]byte, error) {
	var out boundedBuffer
	var err error
	in := bufio.NewReader(file)
	if magic, _ := in.Peek(2); string(magic) == "\x1f\x8b" {
		_, err = io.Copy(&out, in)
	} else {
		zipper := gzip.NewWriter(&out)
		if _, err = io.Copy(zipper, in); err == nil {
			err = zipper.Close()
		}
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return out, nil
}

type boundedBuffer []byte

func (b *boundedBuffer) Write(p []byte) (int, error) {
	if len(*b)+len(p) > maxUploadBytes {
		return 0, errUploadTooLarge
	}
	*b = append(*b, p...)
	return len(p), nil
}
