package cachenode_test

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/origin/origintest"
)

func startKeyed(t *testing.T) (*store, *node) {
	s := newStore(t)
	config := s.config(t)
	config.Keys = parseKeys(t)
	return s, start(t, config)
}

func TestEveryEncodingReachesTheStoreDecoded(t *testing.T) {
	s, keyed := startKeyed(t)
	for _, n := range []*node{keyed, start(t, s.config(t))} {
		for _, encoding := range encodings {
			for _, size := range []int{0, 1, 64 << 10, 250_001} {
				content := randomBytes(1, size)
				r := n.send(newUpload(t, admin, encoding, http.MethodPut, n.url+"/lake/k%3Da%253A%20b", content, "X-Amz-Meta-Owner", "etl").request())
				requireBytes(t, nil, r)

				got := s.writes()[len(s.writes())-1]
				assert.Equal(t, etagOf(got.body), r.header.Get("ETag"))
				assert.Equal(t, storePath+"k%3Da%253A%20b", got.URL.EscapedPath())
				assert.Equal(t, "etl", got.Header.Get("X-Amz-Meta-Owner"))
				assert.Contains(t, got.Header.Get("Authorization"), "Credential=test/")
				if strings.HasSuffix(encoding, "TRAILER") && size > 0 {
					require.Equal(t, plainTrailer, got.Header.Get("X-Amz-Content-Sha256"))
					assert.True(t, bytes.HasSuffix(got.body, []byte(checksumHeader+":"+crc32Of(content)+"\r\n\r\n")))
					got.body, _ = io.ReadAll(httputil.NewChunkedReader(bytes.NewReader(got.body)))
				} else {
					assert.Empty(t, got.Header.Get("Content-Encoding"))
				}
				assert.True(t, bytes.Equal(content, got.body), "%s of %d bytes", encoding, size)
			}
		}
	}
}

func TestABadBodyIsNeverStored(t *testing.T) {
	s, n := startKeyed(t)
	flipAfter := func(mark string) func([]byte) []byte {
		return func(wire []byte) []byte {
			wire[bytes.LastIndex(wire, []byte(mark))+len(mark)] ^= 1
			return wire
		}
	}
	for _, test := range []struct {
		encoding, code string
		spoil          func([]byte) []byte
	}{
		{hashed, "XAmzContentSHA256Mismatch", flipAfter("mark")},
		{signedChunks, "SignatureDoesNotMatch", flipAfter("mark")},
		{signedChunks, "SignatureDoesNotMatch", flipAfter("chunk-signature=")},
		{signedTrailer, "SignatureDoesNotMatch", flipAfter("trailer-signature:")},
		{signedTrailer, "SignatureDoesNotMatch", flipAfter("crc32:")},
		{plainTrailer, "BadDigest", flipAfter("mark")},
		{plainTrailer, "MalformedTrailerError", flipAfter("x-amz-checksum-")},
		{plainTrailer, "IncompleteBody", flipAfter("marked\r\n")},
		{plainTrailer, "InvalidRequest", flipAfter("marked")},
	} {
		u := newUpload(t, admin, test.encoding, http.MethodPut, n.url+"/lake/f", append(randomBytes(1, 20_000), "marked"...))
		u.wire = test.spoil(u.wire)
		r := n.send(u.request())
		assert.Contains(t, string(r.body), "<Code>"+test.code+"</Code>", test.encoding)
	}
	empty := newUpload(t, admin, signedChunks, http.MethodPut, n.url+"/lake/f", nil)
	empty.wire = flipAfter("chunk-signature=")(empty.wire)
	requireRefusal(t, 403, "SignatureDoesNotMatch", n.send(empty.request()))
	assert.Empty(t, s.writes())
	assert.Zero(t, n.metric("origin_faults_total"))
}

func TestAWriteShowsAtOnceUnderEveryName(t *testing.T) {
	s := newStore(t)
	config := s.config(t)
	config.Origins["sales"] = origintest.OpenS3(t, storeOrigin+"/sales", s.url, origintest.AnyKeys)
	n := start(t, config)
	client, bucket, key := origintest.Client(t, n.url, origintest.AnyKeys), new("lake"), new("sales/f")
	expect := func(content string) {
		t.Helper()
		for _, target := range []string{"/lake/sales/f", "/sales/f"} {
			if r := n.do(http.MethodGet, target); content == "" {
				requireRefusal(t, 404, "NoSuchKey", r)
			} else {
				requireBytes(t, []byte(content), r)
			}
		}
	}
	put := func(content string, ifNoneMatch *string) error {
		_, err := client.PutObject(t.Context(), &s3.PutObjectInput{Bucket: bucket, Key: key, Body: strings.NewReader(content), IfNoneMatch: ifNoneMatch})
		return err
	}
	require.NoError(t, put("one", new("*")))
	expect("one")
	require.ErrorContains(t, put("two", new("*")), "PreconditionFailed")
	expect("one")
	require.NoError(t, put("two", nil))
	expect("two")
	_, err := client.DeleteObject(t.Context(), &s3.DeleteObjectInput{Bucket: bucket, Key: key})
	require.NoError(t, err)
	expect("")

	require.NoError(t, put("three", nil))
	expect("three")
	deleted, err := client.DeleteObjects(t.Context(), &s3.DeleteObjectsInput{Bucket: bucket, Delete: &types.Delete{Objects: []types.ObjectIdentifier{{Key: key}}}})
	require.NoError(t, err)
	assert.Equal(t, []types.DeletedObject{{Key: key}}, deleted.Deleted)
	assert.NotEmpty(t, s.seen(http.MethodPost)[0].Header.Get("Content-MD5"))
	assert.Empty(t, s.seen(http.MethodPost)[0].Header.Get(checksumHeader), "it was of the client's document")
	expect("")
}

func TestASlowCompletionKeepsItsClientWaitingAndThenShows(t *testing.T) {
	s := newStore(t)
	s.put("f", []byte("old"))
	n, finish := start(t, s.config(t)), make(chan struct{})
	s.play(func(w http.ResponseWriter, r *http.Request) bool {
		if r.Method != http.MethodPost {
			return false
		}
		fmt.Fprint(w, `<?xml version="1.0"?> `)
		w.(http.Flusher).Flush()
		<-finish
		s.put("f", []byte("new"))
		fmt.Fprint(w, "<Result><Location>http://store/root/f</Location><Bucket>store</Bucket><Key>root/f</Key><ETag>&quot;e&quot;</ETag></Result>")
		return true
	})
	response, err := n.client.Do(newRequest(t, http.MethodPost, n.url+"/lake/f?uploadId=1"))
	require.NoError(t, err)
	defer func() { _ = response.Body.Close() }()
	body := bufio.NewReader(response.Body)
	_, err = body.ReadString('>')
	require.NoError(t, err)
	n.expect("f", []byte("old"), "miss")

	close(finish)
	rest, err := io.ReadAll(body)
	require.NoError(t, err)
	assert.Equal(t, " <Result><Location>/lake/f</Location><Bucket>lake</Bucket><Key>f</Key><ETag>&quot;e&quot;</ETag></Result>", string(rest))
	n.expect("f", []byte("new"), "miss")
}

func TestAWriteShowsThoughItsClientOrItsReplyIsLost(t *testing.T) {
	s := newStore(t)
	s.put("f", []byte("old"))
	n := start(t, s.config(t))
	n.expect("f", []byte("old"), "miss")
	s.play(func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodPut {
			s.put("f", []byte("unconfirmed"))
			panic(http.ErrAbortHandler)
		}
		return false
	})
	requireRefusal(t, 503, "ServiceUnavailable", n.write(admin, http.MethodPut, "/lake/f", "unconfirmed"))
	n.expect("f", []byte("unconfirmed"), "miss")

	ctx, hangUp := context.WithCancel(t.Context())
	gone := make(chan struct{})
	s.play(func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodDelete {
			hangUp()
			<-gone
		}
		return false
	})
	require.Error(t, n.send(newRequest(t, http.MethodDelete, n.url+"/lake/f").WithContext(ctx)).err)
	n.expect("f", []byte("unconfirmed"), "hit")
	close(gone)
	eventually(t, func() bool { return n.get("f").status == http.StatusNotFound })
}

func TestTheStoresRefusalsLoseWhatConcernsTheNode(t *testing.T) {
	s := newStore(t)
	n := start(t, s.config(t))
	for _, test := range []struct {
		status, wantStatus int
		code, wantCode     string
	}{
		{400, 400, "EntityTooSmall", "EntityTooSmall"},
		{409, 409, "ConditionalRequestConflict", "ConditionalRequestConflict"},
		{403, 403, "AccessDenied", "AccessDenied"},
		{503, 503, "SlowDown", "SlowDown"},
		{403, 503, "SignatureDoesNotMatch", "ServiceUnavailable"},
		{400, 503, "ExpiredToken", "ServiceUnavailable"},
		{301, 503, "PermanentRedirect", "ServiceUnavailable"},
		{404, 503, "", "ServiceUnavailable"},
		{500, 503, "InternalError", "ServiceUnavailable"},
	} {
		s.play(func(w http.ResponseWriter, _ *http.Request) bool {
			refuse(w, test.status, test.code)
			return true
		})
		r := n.write(admin, http.MethodPut, "/lake/f", "x")
		requireRefusal(t, test.wantStatus, test.wantCode, r, test.code)
		assert.NotContains(t, string(r.body), "token")
	}
}

func TestWhatIsNotUnderstoodNeverReachesTheStore(t *testing.T) {
	s := newStore(t)
	config := s.config(t)
	config.Origins["folder"] = newSpy(t)
	n := start(t, config)
	const source = "X-Amz-Copy-Source"
	for code, requests := range map[string][][]string{
		"NotImplemented": {
			{"PUT", "/lake/f?tagging"}, {"PUT", "/lake/f?acl"}, {"PUT", "/lake/f?partNumber=1"}, {"DELETE", "/lake/f?tagging"},
			{"PUT", "/lake"}, {"DELETE", "/lake"}, {"POST", "/lake"}, {"POST", "/lake/f"}, {"PATCH", "/lake/f"}, {"GET", "/lake?versions"},
			{"PUT", "/lake/f", "X-Amz-Grant-Read", "id=1"}, {"PUT", "/lake/f?x-amz-grant-read=1"},
			{"PUT", "/lake/f", "X-Amz-Meta-Snowball-Auto-Extract", "true"},
			{"PUT", "/lake/f", "X-Amz-Content-Sha256", "STREAMING-AWS4-ECDSA-P256-SHA256-PAYLOAD"},
			{"PUT", "/folder/f"}, {"PUT", "/lake/f", source, "folder/f"},
		},
		"InvalidArgument": {
			{"DELETE", "/lake//"}, {"PUT", "/lake/f?x-amz-meta-a=%0A"},
			{"PUT", "/lake/../f"}, {"PUT", "/lake/f?uploadId=1"}, {"DELETE", "/lake/f?uploadId="}, {"DELETE", "/lake/f?uploadId=1&uploadId="},
			{"PUT", "/lake/f", source, "lake/%2E%2E/f"}, {"PUT", "/lake/f", source, "lake"}, {"PUT", "/lake/f", source, "lake/f?acl"},
			{"GET", "/lake?uploads&prefix=../"}, {"PUT", "/lake/f", "X-Amz-Content-Sha256", "abc"},
		},
		"InvalidRequest":       {{"PUT", "/lake/f", "Content-Encoding", "aws-chunked"}},
		"MissingContentLength": {{"PUT", "/lake/f", "X-Amz-Content-Sha256", signedChunks}},
		"AccessDenied":         {{"PUT", "/lake/f", "X-Amz-Acl", "public-read"}},
		"NoSuchBucket":         {{"PUT", "/lake/f", source, "store/other"}},
		"MalformedXML":         {{"POST", "/lake?delete"}},
	} {
		for _, request := range requests {
			assert.Contains(t, string(n.do(request[0], request[1], request[2:]...).body), "<Code>"+code+"</Code>", request)
		}
	}
	requireRefusal(t, 501, "NotImplemented", n.write(admin, http.MethodPut, "/folder/f", strings.Repeat("x", 16*page)))
	deletion := "<Delete><Object><Key>../f</Key></Object></Delete>"
	requireRefusal(t, 400, "InvalidArgument", n.write(admin, http.MethodPost, "/lake?delete", deletion))
	requireRefusal(t, 400, "BadDigest", n.write(admin, http.MethodPost, "/lake?delete", deletion, checksumHeader, crc32Of(nil)))
	assert.Empty(t, s.seen(http.MethodGet, http.MethodPut, http.MethodPost, http.MethodDelete, http.MethodPatch))
}

func TestEncryptedFilesAreNotStoredUnlessAllowed(t *testing.T) {
	s := newStore(t)
	kinds := map[string]string{"t/kms": "aws:kms", "t/dsse": "aws:kms:dsse", "t/default": "AES256"}
	for key := range kinds {
		s.put(key, []byte(key))
	}
	s.play(func(w http.ResponseWriter, r *http.Request) bool {
		w.Header().Set(encryption, kinds[strings.TrimPrefix(r.URL.Path, storePath)])
		return false
	})
	n := start(t, s.config(t))
	for range 2 {
		n.list("t/") // which does not tell of encryption
		n.expect("t/kms", []byte("t/kms"), "bypass")
	}
	assert.Len(t, s.seen(http.MethodHead), 1, "a listing does not undo what was found out")
	assert.EqualValues(t, 1, n.load(storeOrigin+"/t").Files)
	n.expect("t/dsse", []byte("t/dsse"), "bypass")
	n.expect("t/default", []byte("t/default"), "hit")
	assert.Equal(t, 1, n.metric("pages"))

	config := s.config(t)
	config.AdmitEncrypted = true
	n = start(t, config)
	n.expect("t/kms", []byte("t/kms"), "miss")
	n.expect("t/kms", []byte("t/kms"), "hit")
	r := n.get("t/kms", encryption+"-Customer-Algorithm", "AES256", encryption+"-Customer-Key", "client's key")
	requireBytes(t, []byte("t/kms"), r)
	assert.Equal(t, "bypass", r.cache())
	assert.True(t, slices.ContainsFunc(s.seen(http.MethodGet), func(r storeRequest) bool {
		return r.Header.Get(encryption+"-Customer-Key") == "client's key"
	}))
}

func TestAStoreThatMisbehavesLeavesNothingBadBehind(t *testing.T) {
	content := randomBytes(1, 2*page+9)
	for name, answer := range map[string]func(http.ResponseWriter, *http.Request){
		"503":           func(w http.ResponseWriter, _ *http.Request) { refuse(w, 503, "SlowDown") },
		"ignores Range": func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(content) },
		"cuts bodies short": func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Range", fmt.Sprintf("bytes %s/%d", r.Header.Get("Range")[len("bytes="):], len(content)))
			w.WriteHeader(http.StatusPartialContent)
			_, _ = w.Write([]byte("wrong"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStore(t)
			s.put("f", content)
			c := newCluster(t, 2, func() nodeConfig { return s.config(t) })
			s.play(func(w http.ResponseWriter, r *http.Request) bool {
				if r.Method == http.MethodGet {
					w.Header().Set("ETag", etagOf(content))
					answer(w, r)
				}
				return r.Method == http.MethodGet
			})
			for _, n := range c.nodes {
				r := n.get("f", "Range", "bytes=1048577-")
				assert.True(t, r.err != nil || r.status == http.StatusServiceUnavailable, "got %d", r.status)
			}
			s.script.Store(nil)
			for _, n := range c.nodes {
				requireBytes(t, content, n.get("f"))
			}
		})
	}
}
