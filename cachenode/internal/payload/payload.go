// Package payload takes an upload in any of S3's encodings, checks it, and gives it a form that
// can be signed again.
package payload

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"hash"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/thermocline/thermocline/cachenode/internal/s3err"
	"github.com/thermocline/thermocline/cachenode/internal/sigv4"
)

const (
	signedChunks        = "STREAMING-AWS4-HMAC-SHA256-PAYLOAD"
	signedChunksTrailer = signedChunks + "-TRAILER"
	plainChunksTrailer  = "STREAMING-UNSIGNED-PAYLOAD-TRAILER"

	chunkedEncoding = "aws-chunked"
	lengthHeader    = "X-Amz-Decoded-Content-Length"
	trailerHeader   = "X-Amz-Trailer"
)

var (
	errIncomplete = s3err.BadRequest("IncompleteBody", "The body is not as long as its headers say.")
	errNoLength   = s3err.New(http.StatusLengthRequired, "MissingContentLength", "An upload must state its length.")
	errWrongHash  = s3err.BadRequest("XAmzContentSHA256Mismatch", "The body does not have the hash in X-Amz-Content-Sha256.")
)

// Payload reads as the bytes that the client meant. The last of them comes only after every check
// has passed, so an origin never has the whole of a bad body.
type Payload struct {
	Length int64

	hash   string
	source source
	unread int64
	// end is io.EOF once the checks have passed.
	end   error
	fault atomic.Pointer[s3err.Error]
	// trailer is nil unless a checksum follows the body.
	trailer *checksum
}

// source is the bytes of a body, and the checks that follow the last.
type source interface {
	io.Reader
	finish() error
}

// Open starts on a request's body. An empty payloadHash means an unsigned body. Without a chain,
// the signatures of chunks are passed over.
func Open(r *http.Request, payloadHash string, chain *sigv4.Chain) (*Payload, error) {
	p := &Payload{Length: r.ContentLength, hash: cmp.Or(payloadHash, sigv4.UnsignedPayload)}
	open := p.openPlain
	if strings.HasPrefix(p.hash, "STREAMING-") {
		open = func(r *http.Request) error { return p.openChunks(r, chain) }
	}
	if err := open(r); err != nil {
		return nil, err
	}
	if p.unread = p.Length; p.Length == 0 {
		if _, err := p.Read(nil); !errors.Is(err, io.EOF) {
			return nil, err
		}
	}
	return p, nil
}

func (p *Payload) openPlain(r *http.Request) error {
	body := &plain{Reader: r.Body}
	p.source = body
	switch {
	case slices.Contains(encodings(r.Header), chunkedEncoding), r.Header.Get(trailerHeader) != "":
		return s3err.InvalidRequest("A chunked body needs a STREAMING value in X-Amz-Content-Sha256.")
	case p.Length < 0:
		return errNoLength
	case p.hash == sigv4.UnsignedPayload:
		return nil
	}
	want, err := hex.DecodeString(p.hash)
	if err != nil || len(want) != sha256.Size {
		return s3err.InvalidArgument("X-Amz-Content-Sha256 is neither a SHA-256 nor a known encoding.")
	}
	body.want, body.got = want, sha256.New()
	body.Reader = io.TeeReader(r.Body, body.got)
	return nil
}

func (p *Payload) openChunks(r *http.Request, chain *sigv4.Chain) error {
	switch p.hash {
	case signedChunks, signedChunksTrailer:
	case plainChunksTrailer:
		chain = nil
	default:
		return s3err.NotImplemented("This cache does not support the encoding in X-Amz-Content-Sha256.")
	}
	length, err := strconv.ParseUint(r.Header.Get(lengthHeader), 10, 62)
	if err != nil {
		return errNoLength
	}
	if name := r.Header.Get(trailerHeader); name != "" || p.hash == signedChunksTrailer {
		if p.trailer, err = newChecksum(name); err != nil {
			return err
		}
	}
	p.source = &chunks{body: bufio.NewReader(r.Body), chain: chain, digest: sha256.New(), trailer: p.trailer}
	p.Length, p.hash = int64(length), sigv4.UnsignedPayload
	return nil
}

func (p *Payload) Read(buffer []byte) (n int, err error) {
	if p.end != nil {
		return 0, p.end
	}
	if p.unread > 0 {
		n, err = p.source.Read(buffer[:min(int64(len(buffer)), p.unread)])
		p.unread -= int64(n)
	}
	if p.unread == 0 && (err == nil || errors.Is(err, io.EOF)) {
		if err = p.source.finish(); err == nil {
			p.end = io.EOF
			return n, io.EOF
		}
	}
	if err == nil {
		return n, nil
	}
	refusal, ok := errors.AsType[*s3err.Error](err)
	if !ok {
		refusal = errIncomplete
	}
	p.fault.Store(refusal)
	p.end = refusal
	return 0, refusal
}

// Fault returns what the client did wrong, if a Read has failed. It may be called during one.
func (p *Payload) Fault() *s3err.Error { return p.fault.Load() }

// Encode returns the body for the origin, and sets the headers that go with it. A checksum that
// came in a trailer goes on in one, since a multipart upload can require it of each part.
func (p *Payload) Encode(header http.Header) (body io.Reader, length int64, payloadHash string) {
	kept := slices.DeleteFunc(encodings(header), func(encoding string) bool { return encoding == chunkedEncoding })
	body, length, payloadHash = p, p.Length, p.hash
	switch {
	case p.trailer == nil:
	case p.Length == 0:
		header.Set(p.trailer.name, p.trailer.value())
	default:
		kept = slices.Insert(kept, 0, chunkedEncoding)
		header.Set(lengthHeader, strconv.FormatInt(p.Length, 10))
		header.Set(trailerHeader, p.trailer.name)
		body, length, payloadHash = &framer{payload: p}, framedLength(p), plainChunksTrailer
	}
	if header.Del("Content-Encoding"); len(kept) > 0 {
		header.Set("Content-Encoding", strings.Join(kept, ","))
	}
	return body, length, payloadHash
}

func encodings(header http.Header) []string {
	return strings.FieldsFunc(strings.Join(header.Values("Content-Encoding"), ","), func(c rune) bool { return c == ',' || c == ' ' })
}

// plain is a body without chunks. It has no hash if it is unsigned.
type plain struct {
	io.Reader
	want []byte
	got  hash.Hash
}

func (p *plain) finish() error {
	if p.got != nil && !bytes.Equal(p.want, p.got.Sum(nil)) {
		return errWrongHash
	}
	return nil
}
