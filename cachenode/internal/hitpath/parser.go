package hitpath

import (
	"bytes"
	"context"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// parser reads the plainest GETs, exactly as net/http would, into one request that it reuses.
type parser struct {
	request *http.Request
	// values backs the header's slices.
	values []string
}

func newParser(ctx context.Context, remote string) *parser {
	request := &http.Request{
		Method: http.MethodGet, Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1,
		Header: http.Header{}, Body: http.NoBody, RemoteAddr: remote,
	}
	return &parser{request: request.WithContext(ctx)}
}

// parse returns the request at the start of input, and its length. It returns nil for one that is
// incomplete or in any way unusual, which says nothing of whether it is valid.
func (p *parser) parse(input []byte) (request *http.Request, length int) {
	end := bytes.Index(input, []byte("\r\n\r\n"))
	if end < 0 || !bytes.HasPrefix(input, []byte("GET /")) {
		return nil, 0
	}
	line, fields, _ := strings.Cut(string(input[len("GET "):end]), "\r\n")
	target, protocol, _ := strings.Cut(line, " ")
	address, err := url.ParseRequestURI(target)
	if err != nil || protocol != p.request.Proto || !p.parseFields(fields) {
		return nil, 0
	}
	p.request.RequestURI, p.request.URL = target, address
	return p.request, end + len("\r\n\r\n")
}

func (p *parser) parseFields(fields string) bool {
	r := p.request
	clear(r.Header)
	r.Host, p.values = "", p.values[:0]
	for field := range strings.SplitSeq(fields, "\r\n") {
		name, value, hasColon := strings.Cut(field, ":")
		if !hasColon || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return false
		}
		name, value = http.CanonicalHeaderKey(name), strings.Trim(value, " \t")
		if name == "Host" {
			if r.Host != "" || value == "" || !httpguts.ValidHostHeader(value) {
				return false
			}
			r.Host = value
			continue
		}
		if r.Header[name] != nil || !isPlain(name, value) {
			return false
		}
		p.values = append(p.values, value)
		n := len(p.values)
		r.Header[name] = p.values[n-1 : n : n]
	}
	return r.Host != ""
}

// isPlain is false for a field that net/http acts on, or rewrites.
func isPlain(name, value string) bool {
	switch name {
	case "Content-Length":
		return value == "0"
	case "Connection":
		return strings.EqualFold(value, "keep-alive")
	case "Transfer-Encoding", "Trailer", "Expect", "Upgrade", "Pragma":
		return false
	}
	return true
}
