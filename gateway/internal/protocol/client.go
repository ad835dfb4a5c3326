package protocol

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"
)

const (
	// MaxPageBytes is twice the largest result size that a client can ask of an engine.
	MaxPageBytes  = 256 << 20
	cancelTimeout = 5 * time.Second
)

// Client calls one coordinator. Its errors never hold a poll's URL, which is a secret.
type Client struct {
	// URL has no path.
	URL       string
	Transport http.RoundTripper
}

// StatusError is a reply other than 200, such as 401 for a failed login.
type StatusError int

func (s StatusError) Error() string {
	return fmt.Sprintf("the coordinator answered %d %s", int(s), http.StatusText(int(s)))
}

// Target is the path and query of a URL in a reply. Its host is the coordinator's guess, and is never used.
func Target(uri string) string {
	parsed, err := url.Parse(uri)
	if err != nil || !strings.HasPrefix(parsed.Path, "/") {
		return ""
	}
	return parsed.RequestURI()
}

// Do sends one request, and follows no redirect.
func (c Client) Do(ctx context.Context, method, target string, header http.Header, body string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.URL+target, strings.NewReader(body))
	if err != nil || !strings.HasPrefix(target, "/") {
		return nil, errors.New("a malformed path")
	}
	if header != nil {
		request.Header = header
	}
	return c.Transport.RoundTrip(request)
}

// ReadBody closes the body, after it has added it to the buffer.
func ReadBody(response *http.Response, buffer *bytes.Buffer) error {
	defer func() { _ = response.Body.Close() }()
	buffer.Grow(int(min(max(response.ContentLength, 0), MaxPageBytes)) + bytes.MinRead)
	size, err := buffer.ReadFrom(io.LimitReader(response.Body, MaxPageBytes+1))
	if size > MaxPageBytes {
		return errors.New("the reply is larger than 256 MiB")
	}
	return err
}

// Fetch returns the body of a reply with status 200, or else a StatusError.
func (c Client) Fetch(ctx context.Context, method, target string, header http.Header, body string) ([]byte, error) {
	response, err := c.Do(ctx, method, target, header, body) //nolint:bodyclose // ReadBody closes it
	if err != nil {
		return nil, err
	}
	var text bytes.Buffer
	if err := ReadBody(response, &text); err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		return nil, StatusError(response.StatusCode)
	}
	return text.Bytes(), nil
}

// QueryInfo returns the JSON of GET /v1/query/ID.
func (c Client) QueryInfo(ctx context.Context, id string, header http.Header) ([]byte, error) {
	return c.Fetch(ctx, http.MethodGet, "/v1/query/"+url.PathEscape(id), header, "")
}

// Run takes a statement to its end, and gives each page to each, which may be nil. The query's own failure
// is an *Error. After any other error the query is cancelled.
func (c Client) Run(ctx context.Context, sql string, header http.Header, each func(*Page) error) error {
	for method, target := http.MethodPost, "/v1/statement"; ; method, sql = http.MethodGet, "" {
		page, err := c.page(ctx, method, target, header, sql)
		if err == nil && each != nil {
			err = each(page)
		}
		switch {
		case err != nil && method == http.MethodGet:
			return errors.Join(err, c.Cancel(ctx, target, header))
		case err != nil:
			return err
		case page.Error != nil:
			return page.Error
		case page.NextURI == "":
			return nil
		}
		target = Target(page.NextURI)
	}
}

func (c Client) page(ctx context.Context, method, target string, header http.Header, body string) (*Page, error) {
	text, err := c.Fetch(ctx, method, target, header, body)
	if err != nil {
		return nil, err
	}
	return ParsePage(text)
}

// Cancel ends the query of a poll's target, also after the context has ended.
func (c Client) Cancel(ctx context.Context, target string, header http.Header) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cancelTimeout)
	defer cancel()
	_, err := c.Fetch(ctx, http.MethodDelete, target, header, "")
	if errors.Is(err, StatusError(http.StatusNoContent)) {
		return nil
	}
	return err
}
