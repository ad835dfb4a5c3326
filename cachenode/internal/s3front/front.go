// Package s3front speaks the reading half of the S3 protocol, path-style, for a node's buckets.
package s3front

import (
	"errors"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/thermocline/thermocline/cachenode/internal/bucket"
)

const (
	maxKeyBytes      = 1024
	faultLogInterval = time.Second
)

// Options configure a Front.
type Options struct {
	Buckets map[string]*bucket.Bucket
	// Gets counts the GETs that were answered with a file, by where it came from.
	Gets map[bucket.Result]prometheus.Counter
	// Served counts the bytes of files that went to clients.
	Served prometheus.Counter
	// Faults counts the requests that the origin failed.
	Faults prometheus.Counter
	Log    *slog.Logger
}

// Front is an http.Handler. It must not sit behind a ServeMux, which redirects keys that hold "//".
type Front struct {
	options Options
	started time.Time
	// nextFaultLog is a time.Duration since started.
	nextFaultLog atomic.Int64
}

// New returns the front of these buckets.
func New(options Options) *Front { return &Front{options: options, started: time.Now()} }

// request is a client's request with its target resolved.
type request struct {
	*http.Request
	params     url.Values
	bucketName string
	bucket     *bucket.Bucket
	key        string
}

func (f *Front) ServeHTTP(w http.ResponseWriter, httpRequest *http.Request) {
	r := &request{Request: httpRequest}
	// URL.Path is decoded exactly once, so Hive's "%3A" stays three characters of the key.
	r.bucketName, r.key, _ = strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	if err := f.route(w, r); err != nil {
		var refusal *s3Error
		if !errors.As(err, &refusal) {
			if refusal = translate(err); refusal == errUnavailable {
				f.recordFault(r, err)
			}
		}
		writeError(w, r, refusal)
	}
}

func (f *Front) route(w http.ResponseWriter, r *request) (err error) {
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		return notImplemented("This cache is read-only: send " + r.Method + " requests to the origin.")
	}
	if r.params, err = url.ParseQuery(r.URL.RawQuery); err != nil {
		return invalidArgument("The query string cannot be read: " + err.Error() + ".")
	}
	if r.bucketName == "" && r.key == "" {
		return f.listBuckets(w, r)
	}
	r.bucket = f.options.Buckets[r.bucketName]
	switch {
	case r.bucket == nil:
		return errNoSuchBucket
	case len(r.key) > maxKeyBytes:
		return errKeyTooLong
	case !utf8.ValidString(r.key):
		return errInvalidURI
	case r.key != "":
		return f.serveObject(w, r)
	case r.Method == http.MethodHead:
		return headBucket(w, r)
	case r.params.Has("location"):
		return bucketLocation(w, r)
	}
	return listObjects(w, r)
}

// allowOnly refuses a parameter that would change the request's meaning, such as "?acl" or
// "?versionId". Those that sign the request or name the SDK's operation change nothing.
func (r *request) allowOnly(names ...string) error {
	for name := range r.params {
		switch {
		case slices.Contains(names, name), strings.HasPrefix(strings.ToLower(name), "x-amz-"):
		case name == "x-id", name == "AWSAccessKeyId", name == "Signature", name == "Expires":
		default:
			return notImplemented("This cache does not support the parameter " + name + ".")
		}
	}
	return nil
}

// recordFault counts every fault, and logs few enough that an outage does not flood the log.
func (f *Front) recordFault(r *request, err error) {
	if r.Context().Err() != nil {
		return // the client hung up
	}
	f.options.Faults.Inc()
	now, next := time.Since(f.started), f.nextFaultLog.Load()
	if int64(now) >= next && f.nextFaultLog.CompareAndSwap(next, int64(now+faultLogInterval)) {
		f.options.Log.Warn("the origin failed a request", "bucket", r.bucketName, "error", err)
	}
}
