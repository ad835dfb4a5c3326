package s3front

import (
	"context"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"github.com/aws/smithy-go/encoding/httpbinding"

	"github.com/thermocline/thermocline/cachenode/internal/bucket"
	"github.com/thermocline/thermocline/cachenode/internal/payload"
	"github.com/thermocline/thermocline/cachenode/internal/s3err"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/origin"
)

const (
	copySourceHeader = "X-Amz-Copy-Source"
	// maxDrainBytes is above the parts that engines upload.
	maxDrainBytes = 256 << 20
)

// passage is a request on its way to the origin.
type passage struct {
	origin.Request
	operation
	store origin.Forwarder
	body  *payload.Payload
	// changes are the keys whose versions cannot be trusted afterwards.
	changes []string
}

func (f *Front) forward(w http.ResponseWriter, r *request) error {
	err := f.exchange(w, r)
	// A client that is still sending would see a broken connection in place of the refusal.
	if err != nil && r.Header.Get("Expect") == "" && r.ContentLength <= maxDrainBytes {
		_, _ = io.CopyN(io.Discard, r.Body, maxDrainBytes)
	}
	return err
}

func (f *Front) exchange(w http.ResponseWriter, r *request) error {
	p, err := f.prepare(r)
	if err != nil {
		return err
	}
	if p.reads && r.Method == http.MethodGet {
		w.Header().Set(cacheHeader, string(bucket.Bypass))
	}
	ctx := r.Context()
	if !p.reads {
		// The store may commit a write whose client has hung up, and the ring must learn of it.
		ctx = context.WithoutCancel(ctx)
	}
	// A write that failed may have happened all the same, so this runs whatever the outcome.
	announce := sync.OnceFunc(func() { f.announce(ctx, r, p.changes) })
	defer announce()

	f.options.Forwarded.Inc()
	response, err := p.store.Forward(ctx, p.Request)
	if err == nil {
		defer func() { _ = response.Body.Close() }()
	}
	switch fault := p.body.Fault(); {
	case fault != nil:
		return fault
	case err != nil:
		return err
	case response.StatusCode >= http.StatusMultipleChoices && response.StatusCode != http.StatusNotModified:
		return storeRefusal(r, response)
	case p.reads:
		announce()
		f.relayFile(w, r, response)
		return nil
	}
	return f.relayDocument(w, r, p.store, response, announce)
}

// announce tells every bucket, since origins can overlap.
func (f *Front) announce(ctx context.Context, r *request, keys []string) {
	if len(keys) == 0 {
		return
	}
	locations := make([]lake.Location, len(keys))
	for i, key := range keys {
		locations[i] = r.bucket.Root().Join(key)
	}
	for _, b := range f.options.Buckets {
		b.Changed(ctx, locations)
	}
}

func (f *Front) prepare(r *request) (p *passage, err error) {
	p = &passage{Request: origin.Request{Method: r.Method, Key: r.key, Query: r.params}, store: f.options.Forwarders[r.bucketName]}
	if p.operation, err = r.operation(); err != nil {
		return nil, err
	}
	switch {
	case p.reads && !r.client.Read.File(r.bucketName, r.key):
		return nil, errMayNotRead
	case !p.reads && !p.onBucket && !r.client.Write.File(r.bucketName, r.key):
		return nil, errMayNotWrite
	case p.store == nil:
		return nil, errNotS3
	}
	if _, _, err := p.store.Locate(r.key); err != nil {
		return nil, err
	}
	if !p.onBucket && strings.Trim(r.key, "/") == "" {
		return nil, s3err.InvalidArgument("A key of slashes alone could be taken for the bucket.")
	}
	if p.Header, err = forwardedHeaders(r.Header); err != nil {
		return nil, err
	}
	if err := f.translateCopySource(r, p); err != nil {
		return nil, err
	}
	chain := &r.chain
	if f.options.Keys == nil {
		chain = nil
	}
	if p.body, err = payload.Open(r.Request, r.payloadHash, chain); err != nil {
		return nil, err
	}
	p.Body, p.Length, p.PayloadHash = p.body.Encode(p.Header)
	switch {
	case p.settles:
		p.changes = []string{r.key}
	case p.onBucket && p.named == "delete":
		err = translateDeletes(r, p)
	case p.onBucket:
		err = translateUploadsQuery(r, p)
	}
	return p, err
}

// translateCopySource authorises the file that a copy reads, and gives it the store's name.
func (f *Front) translateCopySource(r *request, p *passage) error {
	if r.Header[copySourceHeader] == nil {
		return nil
	}
	source, err := parseCopySource(r.Header.Get(copySourceHeader))
	if err != nil {
		return err
	}
	store := f.options.Forwarders[source.bucket]
	switch {
	case !r.client.Read.File(source.bucket, source.key):
		return errMayNotRead
	case f.options.Buckets[source.bucket] == nil:
		return errNoSuchBucket
	case store == nil:
		return s3err.NotImplemented("The source of a copy must have an S3 origin.")
	}
	if source.bucket, source.key, err = store.Locate(source.key); err != nil {
		return err
	}
	p.Header.Set(copySourceHeader, source.String())
	return nil
}

type copySource struct{ bucket, key, version string }

func parseCopySource(text string) (source copySource, err error) {
	path, query, _ := strings.Cut(text, "?")
	path, pathErr := url.PathUnescape(path)
	version, hasVersion := strings.CutPrefix(query, "versionId=")
	source.bucket, source.key, _ = strings.Cut(strings.TrimPrefix(path, "/"), "/")
	source.version, err = url.PathUnescape(version)
	if pathErr != nil || err != nil || source.bucket == "" || source.key == "" || query != "" && !hasVersion {
		return source, s3err.InvalidArgument(copySourceHeader + " must be BUCKET/KEY, URL-encoded, with no parameter but versionId.")
	}
	return source, checkKey(source.key)
}

func (s copySource) String() string {
	text := httpbinding.EscapePath(s.bucket+"/"+s.key, false)
	if s.version != "" {
		text += "?versionId=" + httpbinding.EscapePath(s.version, true)
	}
	return text
}

// translateUploadsQuery keeps a list of pending uploads within the origin's own prefix.
func translateUploadsQuery(r *request, p *passage) error {
	if !r.client.Write.Prefix(r.bucketName, r.params.Get("prefix")) {
		return errMayNotWrite
	}
	p.Query = url.Values{"prefix": {""}}
	for name := range r.params {
		p.Query.Set(name, r.params.Get(name))
	}
	for _, name := range []string{"prefix", "key-marker"} {
		if value := p.Query.Get(name); value != "" || name == "prefix" {
			_, stored, err := p.store.Locate(value)
			if err != nil {
				return err
			}
			p.Query.Set(name, stored)
		}
	}
	return nil
}

// readDocument takes the whole of an XML body, which is bounded.
func readDocument(body io.Reader) ([]byte, error) {
	document, err := io.ReadAll(io.LimitReader(body, maxDocumentBytes+1))
	if len(document) > maxDocumentBytes {
		return nil, s3err.BadRequest("MaxMessageLengthExceeded", "An XML document has at most 8 MiB.")
	}
	return document, err
}
