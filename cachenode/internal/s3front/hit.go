package s3front

import (
	"net/http"
	"strings"
	"time"

	"github.com/thermocline/thermocline/cachenode/internal/bucket"
)

// ServeHit answers a GET as ServeHTTP would, provided that it is allowed and that this node has
// both the version and the bytes, or is on a ring, where few reads can do without a peer.
// Otherwise it returns false, and has touched neither argument.
func (f *Front) ServeHit(w http.ResponseWriter, httpRequest *http.Request) bool {
	// Several SDKs name the operation, which means nothing unless a signature covers it.
	if query := httpRequest.URL.RawQuery; query != "" && query != "x-id=GetObject" {
		return false
	}
	r := &request{Request: httpRequest}
	r.bucketName, r.key, _ = strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	if r.bucket = f.options.Buckets[r.bucketName]; r.bucket == nil || r.key == "" || checkKey(r.key) != nil || r.needsOrigin() {
		return false
	}
	object, remembered := r.bucket.Recall(r.key)
	if !remembered && !r.bucket.OnRing() || f.identify(r) != nil || !r.client.Sees(r.bucketName) || !r.client.Read.File(r.bucketName, r.key) {
		return false
	}
	var began time.Time
	if f.options.AccessLog != nil {
		began = time.Now()
	}
	var stream *bucket.Stream
	status, selected := decide(r.Header, object)
	if remembered {
		stream = r.bucket.OpenHit(r.Context(), object, selection(object, status, selected))
	}
	if stream == nil && !r.bucket.OnRing() {
		return false
	}
	if f.options.AccessLog != nil {
		logged := &loggedReply{ResponseWriter: w, began: began}
		defer logged.record(f.options.AccessLog, r)
		w = logged
	}
	if stream != nil {
		_ = f.answer(w, r, stream, status, selected) // only a refusal fails, and that selects no bytes
	} else if err := f.getObject(w, r); err != nil {
		f.refuse(w, r, err)
	}
	return true
}
