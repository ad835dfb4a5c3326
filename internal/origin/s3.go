package origin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go/logging"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/thermocline/thermocline/internal/lake"
)

const (
	defaultRegion    = "us-east-1"
	idleConnections  = 256
	firstByteTimeout = 20 * time.Second
	// Engines retry too, so a fault is passed on soon.
	maxRetryBackoff = 200 * time.Millisecond
)

// Options say how to reach the origins.
type Options struct {
	// Endpoint is the URL of an S3-compatible store, addressed path-style. Empty means Amazon S3.
	Endpoint string
	// Region defaults to that of the AWS settings, then to us-east-1.
	Region string
	// HadoopConf is the folder of Hadoop's settings, for hdfs:// and viewfs:// origins. Empty
	// means HADOOP_CONF_DIR, or else the one under HADOOP_HOME.
	HadoopConf string
	// StrictLinks makes a folder's listing fail on a symbolic link that it cannot follow, unless the link is
	// hidden below what is listed. Otherwise such a link is passed over.
	StrictLinks bool
}

type s3Bucket struct {
	client *s3.Client
	root   lake.Location
	name   string
	// prefix is empty or ends in a slash.
	prefix string
	// forwarding carries clients' requests, which are neither retried nor redirected.
	forwarding http.RoundTripper
}

func openS3(ctx context.Context, root lake.Location, options Options) (Origin, error) {
	_, name, prefix := root.Split()
	if name == "" {
		return nil, errors.New("no bucket is named, as in s3://bucket")
	}
	if err := checkKey(prefix); err != nil {
		return nil, err
	}
	if prefix != "" {
		prefix += "/"
	}
	client, err := newS3Client(ctx, options)
	if err != nil {
		return nil, err
	}
	forwarding := client.Options().HTTPClient.(*awshttp.BuildableClient).GetTransport()
	forwarding.ResponseHeaderTimeout = forwardTimeout
	return &s3Bucket{client: client, root: root, name: name, prefix: prefix, forwarding: forwarding}, nil
}

func newS3Client(ctx context.Context, options Options) (*s3.Client, error) {
	// An AWS_ENDPOINT_URL in the environment is not followed: it may well point at the cache.
	var endpoint *string
	if options.Endpoint != "" {
		parsed, err := url.Parse(options.Endpoint)
		if err != nil || parsed.Host == "" || (parsed.Scheme != "http" && parsed.Scheme != "https") {
			return nil, fmt.Errorf("the S3 endpoint %q is not an http:// or https:// URL", options.Endpoint)
		}
		endpoint = &options.Endpoint
	}
	httpClient := awshttp.NewBuildableClient().WithTransportOptions(func(transport *http.Transport) {
		transport.DisableCompression = true
		transport.MaxIdleConns, transport.MaxIdleConnsPerHost = idleConnections, idleConnections
		transport.ResponseHeaderTimeout = firstByteTimeout
	})
	settings, err := config.LoadDefaultConfig(ctx, config.WithHTTPClient(httpClient), config.WithLogger(logging.Nop{}))
	if err != nil {
		return nil, fmt.Errorf("read the AWS settings: %w", err)
	}
	return s3.NewFromConfig(settings, func(client *s3.Options) {
		client.Region = cmp.Or(options.Region, settings.Region, defaultRegion)
		client.BaseEndpoint, client.UsePathStyle = endpoint, endpoint != nil
		// Some stores send the whole file's checksum with a part of it.
		client.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
		client.Retryer = retry.NewStandard(func(retries *retry.StandardOptions) {
			retries.MaxBackoff, retries.RateLimiter = maxRetryBackoff, ratelimit.None
		})
	}), nil
}

func (b *s3Bucket) Root() lake.Location { return b.root }

func (b *s3Bucket) Stat(ctx context.Context, key string) (Object, error) {
	object, err := b.head(ctx, key)
	if err != nil {
		return Object{}, fmt.Errorf("stat %s: %w", b.root.Join(key), err)
	}
	return object, nil
}

func (b *s3Bucket) head(ctx context.Context, key string) (Object, error) {
	if err := checkKey(key); err != nil {
		return Object{}, err
	}
	if key == "" {
		return Object{}, ErrNotFound
	}
	reply, err := b.client.HeadObject(ctx, &s3.HeadObjectInput{Bucket: &b.name, Key: aws.String(b.prefix + key)})
	if statusOf(err) == http.StatusNotFound {
		return Object{}, ErrNotFound
	} else if err != nil {
		return Object{}, err
	}
	object, err := s3Object(key, reply.ContentLength, reply.ETag, reply.LastModified)
	object.Header, object.Encrypted = storedHeaders(reply.ResultMetadata), hasManagedKey(reply.ServerSideEncryption)
	return object, err
}

func (b *s3Bucket) Read(ctx context.Context, object Object, offset, length int64) (io.ReadCloser, error) {
	body, err := b.get(ctx, object, offset, length)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", b.root.Join(object.Key), err)
	}
	return &exactBody{ReadCloser: body, left: length}, nil
}

func (b *s3Bucket) get(ctx context.Context, object Object, offset, length int64) (io.ReadCloser, error) {
	if err := checkRead(object, offset, length); err != nil {
		return nil, err
	}
	span := fmt.Sprintf("%d-%d", offset, offset+length-1)
	reply, err := b.client.GetObject(ctx, &s3.GetObjectInput{
		Bucket:  &b.name,
		Key:     aws.String(b.prefix + object.Key),
		Range:   aws.String("bytes=" + span),
		IfMatch: aws.String(`"` + object.Version + `"`),
	})
	if err != nil {
		var deleted *types.NoSuchKey
		status := statusOf(err)
		if errors.As(err, &deleted) || status == http.StatusPreconditionFailed || status == http.StatusRequestedRangeNotSatisfiable {
			return nil, ErrChanged
		}
		return nil, err
	}
	// A store or a proxy may ignore If-Match or Range, so the reply has to prove both.
	sent := aws.ToString(reply.ContentRange)
	isWholeFile := sent == "" && aws.ToInt64(reply.ContentLength) == object.Size
	switch {
	case unquote(reply.ETag) != object.Version:
		err = ErrChanged
	case hasManagedKey(reply.ServerSideEncryption) && isPlainOnly(ctx):
		err = errEncrypted
	case sent == fmt.Sprintf("bytes %s/%d", span, object.Size), isWholeFile && offset == 0:
		return reply.Body, nil
	default:
		err = fmt.Errorf("asked for bytes %s of %d, and got the range %q", span, object.Size, sent)
	}
	_ = reply.Body.Close()
	return nil, err
}

func s3Object(key string, size *int64, etag *string, modified *time.Time) (Object, error) {
	if size == nil || *size < 0 || unquote(etag) == "" {
		return Object{}, fmt.Errorf("the store gave no size or no ETag for %q", key)
	}
	return Object{Key: key, Size: *size, Version: unquote(etag), Modified: aws.ToTime(modified)}, nil
}

func unquote(etag *string) string { return strings.Trim(aws.ToString(etag), `"`) }

func statusOf(err error) int {
	var failed *awshttp.ResponseError
	if errors.As(err, &failed) {
		return failed.HTTPStatusCode()
	}
	return 0
}

// storedHeaders picks the headers that describe the file rather than the reply.
func storedHeaders(metadata middleware.Metadata) http.Header {
	stored := http.Header{}
	response, ok := awsmiddleware.GetRawResponse(metadata).(*smithyhttp.Response)
	if !ok {
		return stored
	}
	for name, values := range response.Header {
		switch name {
		case "Cache-Control", "Content-Disposition", "Content-Encoding", "Content-Language", "Content-Type", "Expires":
			stored[name] = values
		default:
			if strings.HasPrefix(name, "X-Amz-Meta-") || strings.HasPrefix(name, "X-Amz-Server-Side-Encryption") {
				stored[name] = values
			}
		}
	}
	return stored
}
