//go:build e2e

package cachenode_test

import (
	"bytes"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go/encoding/httpbinding"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/origin/origintest"
)

const minioPrefix = "a root/"

func minioConfig(t *testing.T, bucket origintest.Bucket) nodeConfig {
	config := writable(t, bucket.Storage(t, minioPrefix).Origin)
	config.Keys, config.PeerSecret = parseKeys(t), []byte("sixteen bytes or more")
	return config
}

func fetchAll(t *testing.T, client *s3.Client, bucket, key string) []byte {
	got, err := client.GetObject(t.Context(), &s3.GetObjectInput{Bucket: &bucket, Key: &key})
	require.NoError(t, err, key)
	content, err := io.ReadAll(got.Body)
	require.NoError(t, err)
	require.NoError(t, got.Body.Close())
	return content
}

// Each upload also goes straight to MinIO, which shows that the test encodes it as a real store expects.
func TestEveryEncodingIsStoredInMinIO(t *testing.T) {
	bucket := origintest.NewBucket(t)
	n := start(t, minioConfig(t, bucket))
	for seed, encoding := range encodings {
		for _, size := range []int{0, 5, 2*page + 1} {
			content := randomBytes(byte(seed), size)
			direct := n.send(newUpload(t, bucket.Keys, encoding, http.MethodPut, bucket.Endpoint+"/"+bucket.Name+"/direct", content).request())
			requireBytes(t, nil, direct)
			through := n.send(newUpload(t, admin, encoding, http.MethodPut, n.url+"/lake/f", content, "Content-Type", "text/csv").request())
			requireBytes(t, nil, through)
			assert.Equal(t, etagOf(content), through.header.Get("ETag"), encoding)

			r := n.as(admin, http.MethodGet, "/lake/f")
			requireBytes(t, content, r)
			assert.Equal(t, []string{"text/csv", ""}, []string{r.header.Get("Content-Type"), r.header.Get("Content-Encoding")})
			assert.True(t, bytes.Equal(content, fetchAll(t, bucket.Client, bucket.Name, minioPrefix+"f")))
		}
		kept := fetchAll(t, bucket.Client, bucket.Name, minioPrefix+"f")
		if spoilt := newUpload(t, admin, encoding, http.MethodPut, n.url+"/lake/f", randomBytes(9, 5000)); encoding != unsigned {
			spoilt.wire[3000] ^= 1
			assert.Contains(t, []int{400, 403}, n.send(spoilt.request()).status, encoding)
			assert.True(t, bytes.Equal(kept, fetchAll(t, bucket.Client, bucket.Name, minioPrefix+"f")))
		}
	}
}

func TestTheSDKWritesThroughARingToMinIO(t *testing.T) {
	bucket, lake := origintest.NewBucket(t), new("lake")
	c := newCluster(t, 2, func() nodeConfig {
		config := minioConfig(t, bucket)
		config.TLS = testTLS()
		return config
	})
	ctx, writer, other := t.Context(), secureClient(t, c.nodes[0], admin), secureClient(t, c.nodes[1], admin)
	var doomed []types.ObjectIdentifier
	for _, key := range origintest.AwkwardKeys {
		_, err := writer.PutObject(ctx, &s3.PutObjectInput{Bucket: lake, Key: &key, Body: strings.NewReader(key), IfNoneMatch: new("*")})
		require.NoError(t, err, key)
		_, err = writer.CopyObject(ctx, &s3.CopyObjectInput{Bucket: lake, Key: new("copy"), CopySource: new(httpbinding.EscapePath("lake/"+key, false))})
		require.NoError(t, err, key)
		assert.Equal(t, key, string(fetchAll(t, other, "lake", "copy")))
		assert.Equal(t, key, string(fetchAll(t, other, "lake", key)))
		doomed = append(doomed, types.ObjectIdentifier{Key: &key})
	}
	_, err := writer.PutObject(ctx, &s3.PutObjectInput{Bucket: lake, Key: new("copy"), Body: bytes.NewReader(make([]byte, 100_000)), IfNoneMatch: new("*")})
	require.ErrorContains(t, err, "PreconditionFailed")

	deleted, err := writer.DeleteObjects(ctx, &s3.DeleteObjectsInput{Bucket: lake, Delete: &types.Delete{Objects: doomed}})
	require.NoError(t, err)
	for i, key := range origintest.AwkwardKeys {
		assert.Equal(t, key, *deleted.Deleted[i].Key)
		_, err := other.GetObject(ctx, &s3.GetObjectInput{Bucket: lake, Key: &key})
		assert.ErrorAs(t, err, new(*types.NoSuchKey), key)
	}

	key, parts := new("copy"), [][]byte{randomBytes(1, 5*page), randomBytes(2, 7)}
	begun, err := writer.CreateMultipartUpload(ctx, &s3.CreateMultipartUploadInput{Bucket: lake, Key: key, ChecksumAlgorithm: "CRC32"})
	require.NoError(t, err)
	assert.Equal(t, []*string{lake, key}, []*string{begun.Bucket, begun.Key})
	var done types.CompletedMultipartUpload
	for i, part := range parts {
		number := new(int32(i + 1))
		sent, err := writer.UploadPart(ctx, &s3.UploadPartInput{
			Bucket: lake, Key: key, UploadId: begun.UploadId, PartNumber: number, Body: bytes.NewReader(part), ChecksumAlgorithm: "CRC32",
		})
		require.NoError(t, err)
		done.Parts = append(done.Parts, types.CompletedPart{PartNumber: number, ETag: sent.ETag, ChecksumCRC32: sent.ChecksumCRC32})
	}
	pending, err := other.ListMultipartUploads(ctx, &s3.ListMultipartUploadsInput{Bucket: lake, Prefix: key})
	require.NoError(t, err)
	require.Len(t, pending.Uploads, 1)
	assert.Equal(t, key, pending.Uploads[0].Key)
	listed, err := other.ListParts(ctx, &s3.ListPartsInput{Bucket: lake, Key: key, UploadId: begun.UploadId})
	require.NoError(t, err)
	assert.Len(t, listed.Parts, 2)
	assert.Equal(t, "z", string(fetchAll(t, other, "lake", *key)))
	_, err = writer.CompleteMultipartUpload(ctx, &s3.CompleteMultipartUploadInput{Bucket: lake, Key: key, UploadId: begun.UploadId, MultipartUpload: &done})
	require.NoError(t, err)
	assert.True(t, bytes.Equal(bytes.Join(parts, nil), fetchAll(t, other, "lake", *key)))

	begun, err = writer.CreateMultipartUpload(ctx, &s3.CreateMultipartUploadInput{Bucket: lake, Key: new("abandoned")})
	require.NoError(t, err)
	copied, err := writer.UploadPartCopy(ctx, &s3.UploadPartCopyInput{
		Bucket: lake, Key: begun.Key, UploadId: begun.UploadId, PartNumber: new(int32(1)), CopySource: new("lake/copy"), CopySourceRange: new("bytes=0-9"),
	})
	require.NoError(t, err)
	assert.Equal(t, strings.Trim(etagOf(parts[0][:10]), `"`), strings.Trim(*copied.CopyPartResult.ETag, `"`))
	_, err = writer.AbortMultipartUpload(ctx, &s3.AbortMultipartUploadInput{Bucket: lake, Key: begun.Key, UploadId: begun.UploadId})
	require.NoError(t, err)
	_, err = other.ListParts(ctx, &s3.ListPartsInput{Bucket: lake, Key: begun.Key, UploadId: begun.UploadId})
	assert.ErrorContains(t, err, "NoSuchUpload")

	presigned, err := s3.NewPresignClient(writer).PresignPutObject(ctx, &s3.PutObjectInput{Bucket: lake, Key: key})
	require.NoError(t, err)
	request, err := http.NewRequestWithContext(ctx, http.MethodPut, presigned.URL, strings.NewReader("presigned"))
	require.NoError(t, err)
	response, err := writer.Options().HTTPClient.Do(request)
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
	assert.Equal(t, "presigned", string(fetchAll(t, other, "lake", *key)))
}
