//go:build e2e

package e2e

import (
	"bytes"
	"crypto/rand"
	"os"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/thermocline/thermocline/internal/await"
	"github.com/thermocline/thermocline/internal/lab"
)

// minio watches one folder of the bucket "lake", behind the cache's back.
type minio struct {
	t      *testing.T
	client *s3.Client
	prefix string
}

func watchMinIO(t *testing.T, prefix string) minio {
	return minio{t: t, prefix: prefix, client: s3.New(s3.Options{
		BaseEndpoint: aws.String(lab.Setting(t, "S3_ENDPOINT")), UsePathStyle: true, Region: lab.Setting(t, "AWS_REGION"),
		Credentials: credentials.NewStaticCredentialsProvider(lab.Setting(t, "AWS_ACCESS_KEY_ID"), lab.Setting(t, "AWS_SECRET_ACCESS_KEY"), ""),
	})}
}

// files returns each key's ETag.
func (m minio) files() map[string]string {
	listing, err := m.client.ListObjectsV2(m.t.Context(), &s3.ListObjectsV2Input{Bucket: aws.String("lake"), Prefix: &m.prefix})
	require.NoError(m.t, err)
	files := map[string]string{}
	for _, object := range listing.Contents {
		files[*object.Key] = *object.ETag
	}
	return files
}

// gets counts the GETs of files that MinIO has answered. Its audit log lags, so this first waits there
// for a request of its own.
func (m minio) gets() (count int) {
	marker := "marker-" + rand.Text()
	_, err := m.client.HeadObject(m.t.Context(), &s3.HeadObjectInput{Bucket: aws.String("lake"), Key: &marker})
	require.Error(m.t, err)
	var log []byte
	await.That(m.t, func(c *assert.CollectT) {
		log, err = os.ReadFile(lab.Setting(m.t, "S3_AUDIT_LOG"))
		require.NoError(c, err)
		assert.True(c, bytes.Contains(log, []byte(marker)))
	})
	for line := range bytes.Lines(log) {
		if api := gjson.GetBytes(line, "api"); api.Get("name").Str == "GetObject" && strings.HasPrefix(api.Get("object").Str, m.prefix) {
			count++
		}
	}
	return count
}
