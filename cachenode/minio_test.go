//go:build e2e

package cachenode_test

import (
	"bytes"
	"encoding/xml"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go/encoding/httpbinding"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/origin"
	"github.com/thermocline/thermocline/internal/origin/origintest"
)

// pair is a bucket in MinIO, and a node in front of it.
type pair struct {
	*node
	bucket origintest.Bucket
}

func newPair(t *testing.T) (pair, origintest.Storage) {
	bucket := origintest.NewBucket(t)
	storage := bucket.Storage(t, "")
	config := admitTagged(t, storage, newController(storage.Root().Join("hot")))
	config.Origins = map[string]origin.Origin{bucket.Name: storage}
	n := start(t, config)
	n.load(storage.Root().Join("hot"))
	return pair{n, bucket}, storage
}

func (p pair) ask(endpoint, method, target string, headers ...string) reply {
	request := newRequest(p.t, method, endpoint+"/"+p.bucket.Name+target, headers...)
	request.Header.Set("X-Amz-Content-Sha256", "UNSIGNED-PAYLOAD")
	keys := aws.Credentials{AccessKeyID: p.bucket.Keys.ID, SecretAccessKey: p.bucket.Keys.Secret}
	signer := v4.NewSigner(func(options *v4.SignerOptions) { options.DisableURIPathEscaping = true })
	require.NoError(p.t, signer.SignHTTP(p.t.Context(), keys, request, "UNSIGNED-PAYLOAD", "s3", "us-east-1", time.Now()))
	r := p.send(request)
	require.NoError(p.t, r.err)
	return r
}

// compare sends one request to both, and checks all that a client would act on.
func (p pair) compare(method, key string, headers ...string) {
	p.t.Helper()
	target := "/" + httpbinding.EscapePath(key, false)
	want, got := p.ask(p.bucket.Endpoint, method, target, headers...), p.ask(p.url, method, target, headers...)
	about := strings.Join(append([]string{method, key}, headers...), " ")
	if !assert.Equal(p.t, want.status, got.status, about) {
		return
	}
	if want.status >= http.StatusBadRequest {
		assert.Equal(p.t, errorCode(want), errorCode(got), about)
		return
	}
	assert.True(p.t, bytes.Equal(want.body, got.body), about)
	names := []string{"ETag", "Last-Modified"}
	if want.status != http.StatusNotModified {
		names = append(names, "Content-Length", "Content-Range", "Content-Type", "X-Amz-Meta-Owner")
	}
	for _, name := range names {
		assert.Equal(p.t, want.header.Get(name), got.header.Get(name), "%s of %s", name, about)
	}
}

func errorCode(r reply) string {
	var document struct{ Code string }
	_ = xml.Unmarshal(r.body, &document) // a reply to HEAD has none
	return document.Code
}

// Two ranges are left out, where the node answers 200: MinIO has 416 for
// "bytes=5-2", and 206 for a suffix of an empty file.
func TestReadsMatchMinIO(t *testing.T) {
	p, storage := newPair(t)
	for _, key := range []string{"hot/f", "cold/f"} {
		put, err := p.bucket.Client.PutObject(t.Context(), &s3.PutObjectInput{
			Bucket: &p.bucket.Name, Key: &key, Body: bytes.NewReader(randomBytes(1, 2*page+7)),
			ContentType: new("text/csv"), Metadata: map[string]string{"owner": "etl"},
		})
		require.NoError(t, err)
		storage.Put(key+".empty", nil)
		past, future := "Mon, 01 Jan 2001 00:00:00 GMT", "Fri, 01 Jan 2100 00:00:00 GMT"
		for _, method := range []string{http.MethodGet, http.MethodHead} {
			p.compare(method, key)
			p.compare(method, key+".none")
			p.compare(method, key+".empty")
			for _, span := range []string{
				"bytes=0-0", "bytes=1048575-1048576", "bytes=7-", "bytes=-16490", "bytes=-9999999", "bytes=-0",
				"bytes=100-9223372036854775806", "bytes=2097159-", "bytes=0-1,5-6", "bytes=x", "items=0-1",
			} {
				p.compare(method, key, "Range", span)
			}
			p.compare(method, key+".empty", "Range", "bytes=0-")
			for _, headers := range [][]string{
				{"If-Match", *put.ETag}, {"If-Match", strings.Trim(*put.ETag, `"`)}, {"If-Match", `"other"`},
				{"If-None-Match", *put.ETag}, {"If-None-Match", `"other"`},
				{"Range", "bytes=7-9", "If-Range", *put.ETag}, {"Range", "bytes=7-9", "If-Range", `"other"`}, {"Range", "bytes=7-9", "If-Range", past},
				{"If-Modified-Since", past}, {"If-Modified-Since", future},
				{"If-Unmodified-Since", past}, {"If-Unmodified-Since", future},
				{"If-Match", *put.ETag, "If-Unmodified-Since", past}, {"If-None-Match", *put.ETag, "If-Modified-Since", past},
			} {
				p.compare(method, key, headers...)
			}
		}
	}
	storage.PutKeys(origintest.AwkwardKeys...)
	storage.Put("marker/", nil)
	for _, key := range append([]string{"marker/", "marker", "a/"}, origintest.AwkwardKeys...) {
		p.compare(http.MethodGet, key)
	}
	assert.Positive(t, p.metric("gets_total/hit"))
	assert.Positive(t, p.metric("gets_total/bypass"))
}

type listingPage struct {
	Prefix, Delimiter, EncodingType string
	KeyCount                        int
	Contents                        []struct{ Key, ETag, Size, LastModified string }
	CommonPrefixes                  []struct{ Prefix string }
}

func (p pair) listPages(endpoint, query string) (pages []listingPage) {
	for cursor := ""; ; {
		r := p.ask(endpoint, http.MethodGet, "?"+query+cursor)
		require.Equal(p.t, http.StatusOK, r.status, "%s", r.body)
		var document struct {
			listingPage
			IsTruncated                       bool
			NextMarker, NextContinuationToken string
		}
		require.NoError(p.t, xml.Unmarshal(r.body, &document))
		// MinIO may follow a full page with an empty one.
		if cursor == "" || len(document.Contents)+len(document.CommonPrefixes) > 0 {
			pages = append(pages, document.listingPage)
		}
		if !document.IsTruncated {
			return pages
		}
		switch {
		case document.NextContinuationToken != "":
			cursor = "&continuation-token=" + url.QueryEscape(document.NextContinuationToken)
		case document.EncodingType == "url":
			cursor = "&marker=" + document.NextMarker
		default:
			cursor = "&marker=" + url.QueryEscape(document.NextMarker)
		}
	}
}

func TestListingsMatchMinIO(t *testing.T) {
	p, storage := newPair(t)
	storage.PutKeys(origintest.AwkwardKeys...)
	storage.Put("t/", nil)
	prefixes := []string{"", "t/", "t/k%3Da", "t/k%3Da+b/", "a", "none"}
	for version, prefixes := range map[string][]string{
		"": prefixes, "list-type=2&": prefixes, "list-type=2&start-after=t/k%3Da%2Bb/f&": prefixes[1:3],
	} {
		for _, prefix := range prefixes {
			for _, options := range []string{
				"", "&delimiter=/", "&max-keys=3", "&max-keys=0", "&delimiter=/&max-keys=2", "&delimiter=/&max-keys=2&encoding-type=url",
			} {
				query := version + "prefix=" + prefix + options
				assert.Equal(t, p.listPages(p.bucket.Endpoint, query), p.listPages(p.url, query), query)
			}
		}
	}
}
