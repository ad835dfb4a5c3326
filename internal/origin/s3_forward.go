package origin

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go/encoding/httpbinding"
)

const (
	// A store may copy gigabytes before it sends a header.
	forwardTimeout = 15 * time.Minute
	// continueAbove is the size from which a body waits for the store's consent. A store that
	// refuses in the middle of one hangs up, and its answer is lost.
	continueAbove = 64 << 10
)

// Forwarder is an origin that takes a client's own S3 requests. In a daemon, only such a request ever writes.
type Forwarder interface {
	// Locate returns a key's names in the store. It refuses one that could lead outside the origin.
	Locate(key string) (bucket, storedKey string, err error)
	// Forward signs a request with the origin's credentials and sends it once.
	// Whatever the store answers is returned, and its body must be closed.
	Forward(ctx context.Context, request Request) (*http.Response, error)
}

// Request is an S3 request with no signature. Keys in its query, headers and body are the store's.
type Request struct {
	Method string
	// Key is relative to the origin. The empty one stands for the store's bucket.
	Key    string
	Query  url.Values
	Header http.Header
	Body   io.Reader
	Length int64
	// PayloadHash is the value of X-Amz-Content-Sha256.
	PayloadHash string
}

func (b *s3Bucket) Locate(key string) (bucket, storedKey string, err error) {
	return b.name, b.prefix + key, checkKey(key)
}

func (b *s3Bucket) Forward(ctx context.Context, request Request) (*http.Response, error) {
	response, err := b.forward(ctx, request)
	if err != nil {
		return nil, fmt.Errorf("forward %s of %s: %w", request.Method, b.root.Join(request.Key), err)
	}
	return response, nil
}

func (b *s3Bucket) forward(ctx context.Context, request Request) (*http.Response, error) {
	options := b.client.Options()
	address, err := b.addressOf(ctx, options, request.Key)
	if err != nil {
		return nil, err
	}
	address.RawQuery = request.Query.Encode()
	outgoing := (&http.Request{Method: request.Method, URL: address, Header: request.Header.Clone()}).WithContext(ctx)
	if request.Length > 0 {
		outgoing.Body, outgoing.ContentLength = io.NopCloser(request.Body), request.Length
	}
	outgoing.Header.Set("X-Amz-Content-Sha256", request.PayloadHash)
	keys, err := options.Credentials.Retrieve(ctx)
	if err != nil {
		return nil, err
	}
	err = v4.NewSigner().SignHTTP(ctx, keys, outgoing, request.PayloadHash, "s3", options.Region, time.Now(),
		func(signer *v4.SignerOptions) { signer.DisableURIPathEscaping = true })
	if err != nil {
		return nil, err
	}
	if request.Length > continueAbove {
		outgoing.Header.Set("Expect", "100-continue")
	}
	return b.forwarding.RoundTrip(outgoing)
}

func (b *s3Bucket) addressOf(ctx context.Context, options s3.Options, key string) (*url.URL, error) {
	_, storedKey, err := b.Locate(key)
	if err != nil {
		return nil, err
	}
	endpoint, err := options.EndpointResolverV2.ResolveEndpoint(ctx, s3.EndpointParameters{
		Bucket: &b.name, Region: &options.Region, Endpoint: options.BaseEndpoint, ForcePathStyle: &options.UsePathStyle,
	})
	if err != nil {
		return nil, err
	}
	address := endpoint.URI
	if key != "" {
		address.Path = strings.TrimSuffix(address.Path, "/") + "/" + storedKey
	}
	address.RawPath = httpbinding.EscapePath(address.Path, false)
	return &address, nil
}
