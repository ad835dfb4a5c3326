package s3front

import (
	"net/http"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/thermocline/thermocline/cachenode/internal/s3err"
)

// operation is a kind of request that goes to the origin as it is. One that is not listed here is
// refused: it would run with the node's credentials, to an effect that the node does not know.
type operation struct {
	method   string
	onBucket bool
	// named is the parameter that tells it from the others with its method.
	named    string
	optional []string
	// reads needs the right to read, and has a file for its reply. All others need the right to write.
	reads bool
	// settles means that the client learns the file's state, so no older version may be served after.
	settles bool
}

var readParams = []string{
	"versionId", "partNumber", "response-cache-control", "response-content-disposition",
	"response-content-encoding", "response-content-language", "response-content-type", "response-expires",
}

// operations with a named parameter come before the plain one of their method.
var operations = []operation{
	{method: http.MethodPut, named: "uploadId", optional: []string{"partNumber"}},
	{method: http.MethodPut, settles: true},
	{method: http.MethodPost, named: "uploads"},
	{method: http.MethodPost, named: "uploadId", settles: true},
	{method: http.MethodDelete, named: "uploadId"},
	{method: http.MethodDelete, optional: []string{"versionId"}, settles: true},
	{method: http.MethodGet, named: "uploadId", optional: []string{"max-parts", "part-number-marker"}},
	{method: http.MethodGet, optional: readParams, reads: true},
	{method: http.MethodHead, optional: readParams, reads: true, settles: true},
	{method: http.MethodPost, onBucket: true, named: "delete"},
	{method: http.MethodGet, onBucket: true, named: "uploads", optional: []string{
		"prefix", "delimiter", "encoding-type", "key-marker", "upload-id-marker", "max-uploads",
	}},
}

// needsOrigin picks out the GETs and HEADs that the cache cannot answer.
func (r *request) needsOrigin() bool {
	if r.key == "" {
		return r.params.Has("uploads")
	}
	return len(r.params) > 0 ||
		r.Header["X-Amz-Server-Side-Encryption-Customer-Algorithm"] != nil || r.Header["X-Amz-Server-Side-Encryption-Customer-Key"] != nil
}

func (r *request) operation() (operation, error) {
	for _, op := range operations {
		if op.method != r.Method || op.onBucket != (r.key == "") || op.named != "" && !r.params.Has(op.named) {
			continue
		}
		// A store may take a part that lacks either of these for the whole file.
		if op.named == "uploadId" && (r.params.Get("uploadId") == "" || r.Method == http.MethodPut && r.params.Get("partNumber") == "") {
			return op, s3err.InvalidArgument("uploadId and a part's partNumber may not be empty.")
		}
		if op.named == "" {
			return op, r.allowOnly(op.optional...)
		}
		return op, r.allowOnly(append([]string{op.named}, op.optional...)...)
	}
	return operation{}, s3err.NotImplemented("This cache does not pass on such a " + r.Method + " request: send it to the origin.")
}

// forwardedHeaders returns the headers that mean the same under the node's credentials.
func forwardedHeaders(from http.Header) (http.Header, error) {
	header := http.Header{}
	for name, values := range from {
		switch name {
		case "X-Amz-Date", "X-Amz-Security-Token", "X-Amz-Content-Sha256", "X-Amz-Decoded-Content-Length",
			"X-Amz-Trailer", "X-Amz-Te", "X-Amz-User-Agent", "X-Amz-Api-Version", copySourceHeader:
			continue
		case "X-Amz-Acl":
			if acl := values[0]; len(values) > 1 || acl != "private" && !strings.HasPrefix(acl, "bucket-owner-") {
				return nil, s3err.AccessDenied("A write through this cache may not grant access to others.")
			}
		case "Cache-Control", "Content-Disposition", "Content-Encoding", "Content-Language", "Content-Md5", "Content-Type",
			"Expires", "If-Match", "If-Modified-Since", "If-None-Match", "If-Unmodified-Since", "Range":
		default:
			if !strings.HasPrefix(name, "X-Amz-") {
				continue
			}
			if !isKnownOption(name) {
				return nil, s3err.NotImplemented("This cache does not pass on the header " + name + ".")
			}
		}
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(strings.Join(values, "")) {
			return nil, s3err.InvalidArgument("The parameter " + name + " cannot be a header.")
		}
		header[name] = values
	}
	return header, nil
}

var knownOptions = []string{
	"Meta-", "Metadata-Directive", "Tagging", "Storage-Class", "Server-Side-Encryption", "Checksum-", "Sdk-Checksum-Algorithm",
	"Copy-Source-", "Mp-Object-Size", "If-Match-", "Request-Payer", "Expected-Bucket-Owner", "Source-Expected-Bucket-Owner",
}

func isKnownOption(header string) bool {
	option := strings.TrimPrefix(header, "X-Amz-")
	// With this one MinIO unpacks the body as an archive, into keys that were never authorised.
	if option == "Meta-Snowball-Auto-Extract" {
		return false
	}
	for _, known := range knownOptions {
		if strings.HasPrefix(option, known) {
			return true
		}
	}
	return false
}
