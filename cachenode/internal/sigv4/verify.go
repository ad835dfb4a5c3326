package sigv4

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/aws/smithy-go/encoding/httpbinding"

	"github.com/thermocline/thermocline/cachenode/internal/s3err"
)

// ErrMismatch never says what was expected: the canonical request can hold an encryption key.
var ErrMismatch = s3err.New(http.StatusForbidden, "SignatureDoesNotMatch", "The signature does not match. Check the secret key.")

// Secret is the secret half of an access key.
type Secret struct {
	text string
	// last is the signing key of the last good request, which saves the next one four HMACs.
	last atomic.Pointer[signingKey]
}

type signingKey struct {
	scope string
	key   []byte
}

// NewSecret wraps a secret key.
func NewSecret(text string) *Secret { return &Secret{text: text} }

func (s *Secret) keyFor(scope string) *signingKey {
	if last := s.last.Load(); last != nil && last.scope == scope {
		return last
	}
	key := []byte("AWS4" + s.text)
	for part := range strings.SplitSeq(scope, "/") {
		key = mac(key, part)
	}
	return &signingKey{scope: scope, key: key}
}

func mac(key []byte, text string) []byte {
	hash := hmac.New(sha256.New, key)
	hash.Write([]byte(text))
	return hash.Sum(nil)
}

// Verify checks the claim against its request. The chain checks the body's chunks, if they are signed.
func (c *Claim) Verify(r *http.Request, query url.Values, secret *Secret, now time.Time) (Chain, error) {
	if err := c.checkTime(now); err != nil {
		return Chain{}, err
	}
	for name := range r.Header {
		if strings.HasPrefix(name, "X-Amz-") && name != "X-Amz-Content-Sha256" && !c.signs(name) {
			return Chain{}, s3err.AccessDenied("The header " + name + " is not signed.")
		}
	}
	key := secret.keyFor(c.scope)
	chain := Chain{key: key.key, context: c.signed.Format(timeLayout) + "\n" + c.scope}
	digest := sha256.Sum256(c.canonical(r, query))
	if !chain.accept(algorithm, hex.EncodeToString(digest[:]), c.signature) {
		return Chain{}, ErrMismatch
	}
	if secret.last.Load() != key {
		secret.last.Store(key)
	}
	return chain, nil
}

func (c *Claim) canonical(r *http.Request, query url.Values) []byte {
	text := make([]byte, 0, 1024)
	line := func(s string) { text = append(append(text, s...), '\n') }
	line(r.Method)
	line(httpbinding.EscapePath(cmp.Or(r.URL.Path, "/"), false))
	line(c.canonicalQuery(query))
	for name := range strings.SplitSeq(c.signedHeaders, ";") {
		text = append(append(text, name...), ':')
		line(canonicalValue(r, name))
	}
	line("")
	line(c.signedHeaders)
	return append(text, c.PayloadHash...)
}

func (c *Claim) canonicalQuery(query url.Values) string {
	var pairs []string
	for name, values := range query {
		if c.validity > 0 && name == "X-Amz-Signature" {
			continue
		}
		for _, value := range values {
			// The separator sorts before all that a name can hold, which "=" does not.
			pairs = append(pairs, httpbinding.EscapePath(name, true)+"\x00"+httpbinding.EscapePath(value, true))
		}
	}
	slices.Sort(pairs)
	return strings.ReplaceAll(strings.Join(pairs, "&"), "\x00", "=")
}

func canonicalValue(r *http.Request, name string) string {
	// net/http moves these two out of the header.
	switch name {
	case "host":
		return r.Host
	case "transfer-encoding":
		return strings.Join(r.TransferEncoding, ",")
	}
	value := strings.Join(r.Header.Values(name), ",")
	for strings.Contains(value, "  ") {
		value = strings.ReplaceAll(value, "  ", " ")
	}
	return value
}

// Chain checks signatures that each cover the one before.
type Chain struct {
	key               []byte
	context, previous string
}

func (c *Chain) accept(kind, subject, signature string) bool {
	want := hex.EncodeToString(mac(c.key, kind+"\n"+c.context+"\n"+subject))
	c.previous = want
	return hmac.Equal([]byte(want), []byte(signature))
}

// Chunk checks the next chunk, given its SHA-256.
func (c *Chain) Chunk(digest []byte, signature string) bool {
	return c.accept(algorithm+"-PAYLOAD", c.previous+"\n"+EmptyHash+"\n"+hex.EncodeToString(digest), signature)
}

// Trailer checks the header that follows the last chunk.
func (c *Chain) Trailer(name, value, signature string) bool {
	digest := sha256.Sum256([]byte(name + ":" + value + "\n"))
	return c.accept(algorithm+"-TRAILER", c.previous+"\n"+hex.EncodeToString(digest[:]), signature)
}
