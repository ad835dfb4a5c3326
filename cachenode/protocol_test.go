package cachenode_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/origin/origintest"
)

func TestTheSDKListsAndReadsEveryKey(t *testing.T) {
	inEachMode(t, func(t *testing.T, s *spy, n *node) {
		s.PutKeys(origintest.AwkwardKeys...)
		client, bucket := origintest.Client(t, n.url, origintest.AnyKeys), new("lake")
		var keys []string
		for pages := s3.NewListObjectsV2Paginator(client, &s3.ListObjectsV2Input{Bucket: bucket, MaxKeys: new(int32(4))}); pages.HasMorePages(); {
			listing, err := pages.NextPage(t.Context())
			require.NoError(t, err)
			for _, file := range listing.Contents {
				keys = append(keys, *file.Key)
				head, err := client.HeadObject(t.Context(), &s3.HeadObjectInput{Bucket: bucket, Key: file.Key})
				require.NoError(t, err)
				assert.Equal(t, []any{file.ETag, file.Size}, []any{head.ETag, head.ContentLength})
				got, err := client.GetObject(t.Context(), &s3.GetObjectInput{Bucket: bucket, Key: file.Key, IfMatch: file.ETag})
				require.NoError(t, err)
				content, err := io.ReadAll(got.Body)
				require.NoError(t, err)
				require.NoError(t, got.Body.Close())
				assert.Equal(t, *file.Key, string(content))
				assert.Equal(t, file.ETag, got.ETag)
			}
		}
		assert.Equal(t, origintest.AwkwardKeys, keys)
	})
}

func TestTheSDKProbesAndPagesByMarker(t *testing.T) {
	s := newSpy(t)
	s.PutKeys(origintest.AwkwardKeys...)
	client, bucket := origintest.Client(t, start(t, admitAll(t, s)).url, origintest.AnyKeys), new("lake")

	buckets, err := client.ListBuckets(t.Context(), nil)
	require.NoError(t, err)
	require.Len(t, buckets.Buckets, 1)
	assert.Equal(t, bucket, buckets.Buckets[0].Name)
	head, err := client.HeadBucket(t.Context(), &s3.HeadBucketInput{Bucket: bucket})
	require.NoError(t, err)
	assert.Equal(t, "us-east-1", *head.BucketRegion)
	location, err := client.GetBucketLocation(t.Context(), &s3.GetBucketLocationInput{Bucket: bucket})
	require.NoError(t, err)
	assert.Empty(t, location.LocationConstraint)
	_, err = client.GetObject(t.Context(), &s3.GetObjectInput{Bucket: bucket, Key: new("none")})
	assert.ErrorAs(t, err, new(*types.NoSuchKey))

	var names []string
	for request, more := (&s3.ListObjectsInput{Bucket: bucket, Delimiter: new("/"), MaxKeys: new(int32(1))}), true; more; {
		listing, err := client.ListObjects(t.Context(), request)
		require.NoError(t, err)
		for _, file := range listing.Contents {
			names = append(names, *file.Key)
		}
		for _, folder := range listing.CommonPrefixes {
			names = append(names, *folder.Prefix)
		}
		request.Marker, more = listing.NextMarker, *listing.IsTruncated
	}
	assert.Equal(t, []string{"a-b", "a.b/", "a/", "a0", "t/", "z"}, names)
}

func TestRangesAcrossPages(t *testing.T) {
	const size = 3*page + 100
	content := randomBytes(1, size)
	inEachMode(t, func(t *testing.T, s *spy, n *node) {
		s.Put("f", content)
		for header, want := range map[string][2]int{
			"bytes=0-0":                         {0, 0},
			"bytes=1048575-1048576":             {page - 1, page},
			"bytes=5-3145727":                   {5, 3*page - 1},
			"bytes=-16490":                      {size - 16490, size - 1},
			"bytes=1048576-":                    {page, size - 1},
			"bytes=3000000-9223372036854775806": {3000000, size - 1},
		} {
			r := n.get("f", "Range", header)
			requireBytes(t, content[want[0]:want[1]+1], r)
			assert.Equal(t, http.StatusPartialContent, r.status)
			assert.Equal(t, fmt.Sprintf("bytes %d-%d/%d", want[0], want[1], size), r.header.Get("Content-Range"))
		}
		requireBytes(t, content, n.get("f"))

		s.Put("empty", nil)
		requireBytes(t, nil, n.get("empty", "Range", "bytes=-8"))
		assert.Equal(t, http.StatusRequestedRangeNotSatisfiable, n.get("empty", "Range", "bytes=0-").status)
	})
}

func TestListingsSuitReadersThatScanTheText(t *testing.T) {
	s := newSpy(t)
	s.PutKeys("k=a b+c%3A/f", "k=a b+c%3A/g")
	r := start(t, admitAll(t, s)).do(http.MethodGet, "/lake/?list-type=2&prefix=k%3Da+b&encoding-type=url&max-keys=1&fetch-owner=false")
	for _, want := range []string{
		"<Prefix>k%3Da+b</Prefix>", "<Contents><Key>k%3Da+b%2Bc%253A/f</Key>", "<ETag>&quot;",
		"<EncodingType>url</EncodingType>", "<KeyCount>1</KeyCount>", "<NextContinuationToken>",
	} {
		assert.Contains(t, string(r.body), want)
	}
}

func TestRefusalsAreS3Errors(t *testing.T) {
	s := newSpy(t)
	s.PutKeys("f")
	n := start(t, admitAll(t, s))
	for _, test := range []struct {
		request []string
		status  int
		code    string
	}{
		{[]string{"GET", "/other/f"}, 404, "NoSuchBucket"},
		{[]string{"GET", "/lake/%3Cnone%3E"}, 404, "NoSuchKey"},
		{[]string{"GET", "/lake//f"}, 404, "NoSuchKey"},
		{[]string{"GET", "/lake/../f"}, 400, "InvalidArgument"},
		{[]string{"GET", "/lake/%2E%2E%2Ff"}, 400, "InvalidArgument"},
		{[]string{"GET", "/lake?prefix=../"}, 400, "InvalidArgument"},
		{[]string{"GET", "/lake/%FF"}, 400, "InvalidURI"},
		{[]string{"GET", "/lake/" + strings.Repeat("k", 1025)}, 400, "KeyTooLongError"},
		{[]string{"GET", "/lake?max-keys=many"}, 400, "InvalidArgument"},
		{[]string{"GET", "/lake?prefix=%zz"}, 400, "InvalidArgument"},
		{[]string{"GET", "/lake?list-type=2&continuation-token=forged"}, 400, "InvalidArgument"},
		{[]string{"GET", "/lake/f", "If-Match", `"other"`}, 412, "PreconditionFailed"},
		{[]string{"GET", "/lake/f", "Range", "bytes=1-"}, 416, "InvalidRange"},
		{[]string{"GET", "/lake/f?tagging"}, 501, "NotImplemented"},
		{[]string{"GET", "/lake/f?versionId=1"}, 501, "NotImplemented"},
		{[]string{"GET", "/lake?uploads"}, 501, "NotImplemented"},
		{[]string{"GET", "/lake/f", "X-Amz-Server-Side-Encryption-Customer-Algorithm", "AES256"}, 501, "NotImplemented"},
		{[]string{"PUT", "/lake/f"}, 501, "NotImplemented"},
		{[]string{"DELETE", "/lake/f"}, 501, "NotImplemented"},
		{[]string{"POST", "/lake?delete"}, 501, "NotImplemented"},
	} {
		r := n.do(test.request[0], test.request[1], test.request[2:]...)
		assert.Equal(t, test.status, r.status, test.request)
		assert.Contains(t, string(r.body), "<Error><Code>"+test.code+"</Code>", test.request)
		assert.NotContains(t, string(r.body), "<none>")
	}
	n.expect("f", []byte("f"), "miss")
}
