package origin

import (
	"context"
	"fmt"
	"io"
	"net/http"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/s3"
)

const (
	largestPut = 5 << 30
	// No engine repeats a write, and hours of work may hang on one.
	writeAttempts = 6
)

func patiently(options *s3.Options) {
	options.Retryer = retry.NewStandard(func(retries *retry.StandardOptions) { retries.MaxAttempts = writeAttempts })
}

func (b *s3Bucket) Create(ctx context.Context, key string, content *io.SectionReader) error {
	err := checkKey(key)
	if content.Size() > largestPut {
		err = fmt.Errorf("it has %d bytes, and S3 takes %d GiB in one request", content.Size(), largestPut>>30)
	}
	if err == nil {
		_, err = b.client.PutObject(ctx, &s3.PutObjectInput{Bucket: &b.name, Key: aws.String(b.prefix + key), Body: content, IfNoneMatch: aws.String("*")}, patiently)
	}
	if status := statusOf(err); status == http.StatusPreconditionFailed || status == http.StatusConflict {
		err = ErrExists
	}
	return failedTo("write", b.root.Join(key), err)
}

func (b *s3Bucket) Remove(ctx context.Context, key string) error {
	err := checkKey(key)
	if err == nil {
		_, err = b.client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &b.name, Key: aws.String(b.prefix + key)}, patiently)
	}
	return failedTo("remove", b.root.Join(key), err)
}
