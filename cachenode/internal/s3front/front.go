// Package s3front speaks the S3 protocol, path-style, for a node's buckets.
package s3front

import (
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/thermocline/thermocline/cachenode/internal/access"
	"github.com/thermocline/thermocline/cachenode/internal/bucket"
	"github.com/thermocline/thermocline/cachenode/internal/s3err"
	"github.com/thermocline/thermocline/cachenode/internal/sigv4"
	"github.com/thermocline/thermocline/internal/live"
	"github.com/thermocline/thermocline/internal/origin"
)

const (
	maxKeyBytes      = 1024
	faultLogInterval = time.Second
)

// Options configure a Front.
type Options struct {
	Buckets map[string]*bucket.Bucket
	// Forwarders belong to the buckets whose origin is S3.
	Forwarders map[string]origin.Forwarder
	// Keys is nil if any request is answered.
	Keys access.Keys
	// ReloadedKeys, once set, replaces Keys if there are any.
	ReloadedKeys *live.Value[access.Keys]
	// Gets counts the GETs that were answered with a file, by where it came from.
	Gets map[bucket.Result]prometheus.Counter
	// Served counts the bytes of files that went to clients, and Fetched those that were relayed too.
	Served, Fetched prometheus.Counter
	// Faults counts the requests that the origin failed.
	Faults prometheus.Counter
	// Forwarded counts the requests that were passed on, and Denied those answered with 403.
	Forwarded, Denied prometheus.Counter
	Log               *slog.Logger
	// AccessLog, if set, gets a record of each request.
	AccessLog *slog.Logger
	// Traffic, if set, hears of what is read.
	Traffic Traffic
}

// Traffic observes reads. It is called on the request's goroutine, so it must be quick.
type Traffic interface {
	// Served follows each GET that Gets counts, with the bytes that were sent.
	Served(bucket, key string, bytes int64)
	// Listed goes with each page of a listing that is answered.
	Listed(bucket, prefix string)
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

	// client is nil until the signature has been checked.
	client      *access.Key
	payloadHash string
	chain       sigv4.Chain
}

func (f *Front) ServeHTTP(w http.ResponseWriter, httpRequest *http.Request) {
	r := &request{Request: httpRequest}
	// URL.Path is decoded exactly once, so Hive's "%3A" stays three characters of the key.
	r.bucketName, r.key, _ = strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	if f.options.AccessLog != nil {
		logged := &loggedReply{ResponseWriter: w, began: time.Now()}
		defer logged.record(f.options.AccessLog, r)
		w = logged
	}
	if err := f.route(w, r); err != nil {
		f.refuse(w, r, err)
	}
}

func (f *Front) refuse(w http.ResponseWriter, r *request, err error) {
	refusal := translate(err)
	if refusal == errUnavailable {
		f.recordFault(r, err)
	} else if refusal.Status == http.StatusForbidden {
		f.options.Denied.Inc()
	}
	writeError(w, r, refusal)
}

// identify settles who asks, and what.
func (f *Front) identify(r *request) (err error) {
	if r.URL.RawQuery != "" {
		if r.params, err = url.ParseQuery(r.URL.RawQuery); err != nil {
			return s3err.InvalidArgument("The query string cannot be read: " + err.Error() + ".")
		}
	}
	if err := f.authenticate(r); err != nil {
		return err
	}
	r.foldParams()
	return nil
}

func (f *Front) route(w http.ResponseWriter, r *request) error {
	if err := f.identify(r); err != nil {
		return err
	}
	reads := r.Method == http.MethodGet || r.Method == http.MethodHead
	if reads && r.bucketName == "" && r.key == "" {
		return f.listBuckets(w, r)
	}
	if !r.client.Sees(r.bucketName) {
		return s3err.AccessDenied("The access key may not use this bucket.")
	}
	if r.bucket = f.options.Buckets[r.bucketName]; r.bucket == nil {
		return errNoSuchBucket
	}
	switch err := checkKey(r.key); {
	case err != nil:
		return err
	case !reads || r.needsOrigin():
		return f.forward(w, r)
	case r.key != "":
		return f.serveObject(w, r)
	case r.Method == http.MethodHead:
		return headBucket(w, r)
	case r.params.Has("location"):
		return bucketLocation(w, r)
	}
	return f.listObjects(w, r)
}

func checkKey(key string) error {
	switch {
	case len(key) > maxKeyBytes:
		return errKeyTooLong
	case !utf8.ValidString(key):
		return errInvalidURI
	}
	return nil
}

func (f *Front) authenticate(r *request) error {
	if f.options.Keys == nil {
		r.client, r.payloadHash = access.Anyone, field(r.Header, "X-Amz-Content-Sha256")
		return nil
	}
	claim, err := sigv4.Parse(r.Header, r.params)
	if err != nil {
		return err
	}
	key := f.options.ReloadedKeys.Or(f.options.Keys)[claim.KeyID]
	if key == nil {
		return errUnknownKey
	}
	if r.chain, err = claim.Verify(r.Request, r.params, key.Secret, time.Now()); err != nil {
		return err
	}
	r.client, r.payloadHash = key, claim.PayloadHash
	return nil
}

// foldParams leaves only the parameters that say what is asked. A presigned URL carries its
// x-amz headers as parameters, so those become headers again and meet the same checks.
func (r *request) foldParams() {
	for name, values := range r.params {
		switch header := http.CanonicalHeaderKey(name); header {
		case "X-Id", "Awsaccesskeyid", "Signature", "Expires",
			"X-Amz-Algorithm", "X-Amz-Credential", "X-Amz-Expires", "X-Amz-Signature", "X-Amz-Signedheaders":
		default:
			if !strings.HasPrefix(header, "X-Amz-") {
				continue
			}
			r.Header[header] = values
		}
		delete(r.params, name)
	}
}

// allowOnly refuses a parameter that would change the request's meaning, such as "?acl".
func (r *request) allowOnly(names ...string) error {
	for name, values := range r.params {
		switch {
		case !slices.Contains(names, name):
			return s3err.NotImplemented("This cache does not support the parameter " + name + ".")
		case len(values) > 1:
			return s3err.InvalidArgument("The parameter " + name + " is given twice.")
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
