package cachenode_test

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"hash/crc32"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/cachenode"
	"github.com/thermocline/thermocline/internal/origin/origintest"
)

const (
	unsigned       = "UNSIGNED-PAYLOAD"
	hashed         = "a hash"
	signedChunks   = "STREAMING-AWS4-HMAC-SHA256-PAYLOAD"
	signedTrailer  = signedChunks + "-TRAILER"
	plainTrailer   = "STREAMING-UNSIGNED-PAYLOAD-TRAILER"
	checksumHeader = "x-amz-checksum-crc32"
	anyRegion      = "us-east-1"
)

var (
	encodings = []string{unsigned, hashed, signedChunks, signedTrailer, plainTrailer}

	admin  = origintest.Keys{ID: "admin", Secret: "admin-secret"}
	reader = origintest.Keys{ID: "reader", Secret: "reader-secret"}
	etl    = origintest.Keys{ID: "etl", Secret: "etl-secret"}
)

func parseKeys(t *testing.T) cachenode.Keys {
	keys, err := cachenode.ParseKeys([]byte(`
- {id: admin, secret: admin-secret, read: ["*"], write: ["*"]}
- {id: reader, secret: reader-secret, read: [lake/sales]}
- {id: etl, secret: etl-secret, read: [lake/sales/], write: [lake/out]}`))
	require.NoError(t, err)
	return keys
}

func credentialsOf(keys origintest.Keys) aws.Credentials {
	return aws.Credentials{AccessKeyID: keys.ID, SecretAccessKey: keys.Secret}
}

func signAt(t *testing.T, request *http.Request, keys origintest.Keys, payloadHash string, now time.Time) *http.Request {
	request.Header.Set("X-Amz-Content-Sha256", payloadHash)
	signer := v4.NewSigner(func(options *v4.SignerOptions) { options.DisableURIPathEscaping = true })
	require.NoError(t, signer.SignHTTP(t.Context(), credentialsOf(keys), request, payloadHash, "s3", anyRegion, now))
	return request
}

func (n *node) as(keys origintest.Keys, method, target string, headers ...string) reply {
	return n.send(signAt(n.t, newRequest(n.t, method, n.url+target, headers...), keys, unsigned, time.Now()))
}

// upload is a signed request in one of the five encodings, whose body a test can still spoil.
type upload struct {
	*http.Request
	wire []byte
}

func (u upload) request() *http.Request {
	if u.Body = http.NoBody; len(u.wire) > 0 {
		u.Body = io.NopCloser(bytes.NewReader(u.wire))
	}
	return u.Request
}

func newUpload(t *testing.T, keys origintest.Keys, encoding, method, address string, content []byte, headers ...string) upload {
	request, now := newRequest(t, method, address, headers...), time.Now().UTC()
	if request.ContentLength = int64(len(content)); !strings.HasPrefix(encoding, "STREAMING") {
		if encoding == hashed {
			encoding = fmt.Sprintf("%x", sha256.Sum256(content))
		}
		return upload{signAt(t, request, keys, encoding, now), content}
	}
	request.Header.Set("X-Amz-Decoded-Content-Length", strconv.Itoa(len(content)))
	if encoding != signedChunks {
		request.Header.Set("X-Amz-Trailer", checksumHeader)
		request.Header.Set("Content-Encoding", "aws-chunked")
	}
	request.ContentLength = int64(len(chunked(t, keys, encoding, content, "", now)))
	_, seed, _ := strings.Cut(signAt(t, request, keys, encoding, now).Header.Get("Authorization"), "Signature=")
	return upload{request, chunked(t, keys, encoding, content, seed, now)}
}

// chunked has the SDK sign each chunk: an event with no headers is signed just as a chunk is.
func chunked(t *testing.T, keys origintest.Keys, encoding string, content []byte, seed string, now time.Time) []byte {
	signature, _ := hex.DecodeString(seed)
	signer := v4.NewStreamSigner(credentialsOf(keys), "s3", anyRegion, signature)
	var wire bytes.Buffer
	for _, chunk := range append(slices.Collect(slices.Chunk(content, 100_000)), nil) {
		if fmt.Fprintf(&wire, "%x", len(chunk)); encoding != plainTrailer {
			var err error
			signature, err = signer.GetSignature(t.Context(), nil, chunk, now)
			require.NoError(t, err)
			fmt.Fprintf(&wire, ";chunk-signature=%x", signature)
		}
		if wire.WriteString("\r\n"); chunk != nil {
			fmt.Fprintf(&wire, "%s\r\n", chunk)
		}
	}
	trailer := checksumHeader + ":" + crc32Of(content)
	if encoding != signedChunks {
		wire.WriteString(trailer + "\r\n")
	}
	if encoding == signedTrailer {
		scope := now.Format("20060102") + "/" + anyRegion + "/s3/aws4_request"
		subject := fmt.Sprintf("AWS4-HMAC-SHA256-TRAILER\n%s\n%s\n%x\n%x", now.Format("20060102T150405Z"), scope, signature, sha256.Sum256([]byte(trailer+"\n")))
		key := []byte("AWS4" + keys.Secret)
		for _, text := range append(strings.Split(scope, "/"), subject) {
			mac := hmac.New(sha256.New, key)
			mac.Write([]byte(text))
			key = mac.Sum(nil)
		}
		fmt.Fprintf(&wire, "x-amz-trailer-signature:%x\r\n", key)
	}
	return append(wire.Bytes(), "\r\n"...)
}

func crc32Of(content []byte) string {
	return base64.StdEncoding.EncodeToString(binary.BigEndian.AppendUint32(nil, crc32.ChecksumIEEE(content)))
}

func (n *node) write(keys origintest.Keys, method, target, body string, headers ...string) reply {
	return n.send(newUpload(n.t, keys, hashed, method, n.url+target, []byte(body), headers...).request())
}

func requireRefusal(t *testing.T, status int, code string, r reply, about ...any) {
	t.Helper()
	require.NoError(t, r.err, about...)
	require.Contains(t, string(r.body), "<Error><Code>"+code+"</Code>", about...)
	require.Equal(t, status, r.status, about...)
}
