//go:build e2e

package origintest

import (
	"bytes"
	"context"
	"crypto/rand"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/lab"
)

// Bucket is a bucket in the lab's MinIO, which lasts as long as the test.
type Bucket struct {
	Name     string
	Endpoint string
	Keys     Keys
	Client   *s3.Client
}

// NewBucket makes an empty bucket.
func NewBucket(t testing.TB) Bucket {
	b := Bucket{
		Name:     "origintest-" + strings.ToLower(rand.Text()),
		Endpoint: lab.Setting(t, "S3_ENDPOINT"),
		Keys:     Keys{ID: lab.Setting(t, "AWS_ACCESS_KEY_ID"), Secret: lab.Setting(t, "AWS_SECRET_ACCESS_KEY")},
	}
	b.Client = Client(t, b.Endpoint, b.Keys)
	_, err := b.Client.CreateBucket(t.Context(), &s3.CreateBucketInput{Bucket: &b.Name})
	require.NoError(t, err)
	t.Cleanup(func() {
		ctx := context.Background()
		for pages := s3.NewListObjectsV2Paginator(b.Client, &s3.ListObjectsV2Input{Bucket: &b.Name}); pages.HasMorePages(); {
			page, err := pages.NextPage(ctx)
			require.NoError(t, err)
			for _, file := range page.Contents {
				_, err := b.Client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &b.Name, Key: file.Key})
				require.NoError(t, err)
			}
		}
		_, err := b.Client.DeleteBucket(ctx, &s3.DeleteBucketInput{Bucket: &b.Name})
		require.NoError(t, err)
	})
	return b
}

// Storage returns the origin at a prefix of the bucket, which is empty or ends in a slash.
func (b Bucket) Storage(t testing.TB, prefix string) Storage {
	return Storage{
		Origin: OpenS3(t, "s3://"+b.Name+"/"+prefix, b.Endpoint, b.Keys),
		Put: func(key string, content []byte) {
			_, err := b.Client.PutObject(t.Context(), &s3.PutObjectInput{Bucket: &b.Name, Key: new(prefix + key), Body: bytes.NewReader(content)})
			require.NoError(t, err)
		},
		Delete: func(key string) {
			_, err := b.Client.DeleteObject(t.Context(), &s3.DeleteObjectInput{Bucket: &b.Name, Key: new(prefix + key)})
			require.NoError(t, err)
		},
	}
}
