package origin_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/origin"
	"github.com/thermocline/thermocline/internal/origin/origintest"
)

func scriptedS3(t *testing.T, handler http.HandlerFunc) origin.Origin {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return origintest.OpenS3(t, "s3a://lake/root/", server.URL, origintest.AnyKeys)
}

func reply(status int, body string, headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for i := 0; i < len(headers); i += 2 {
			w.Header().Set(headers[i], headers[i+1])
		}
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}
}

func TestS3ReadsArePinnedAndRanged(t *testing.T) {
	o := scriptedS3(t, func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "/lake/root/k=a%2Fb/f", r.URL.Path)
		assert.Equal(t, `"v1"`, r.Header.Get("If-Match"))
		assert.Equal(t, "bytes=2-5", r.Header.Get("Range"))
		reply(206, "2345", "ETag", `"v1"`, "Content-Range", "bytes 2-5/10")(w, r)
	})
	assert.EqualValues(t, "s3://lake/root", o.Root())
	content, err := read(t, o, origin.Object{Key: "k=a%2Fb/f", Size: 10, Version: "v1"}, 2, 4)
	require.NoError(t, err)
	assert.Equal(t, "2345", content)
}

func TestS3ReadDistrustsTheStore(t *testing.T) {
	for name, test := range map[string]struct {
		store   http.HandlerFunc
		changed bool
	}{
		"412":              {reply(412, ""), true},
		"deleted":          {reply(404, "<Error><Code>NoSuchKey</Code></Error>"), true},
		"ignores If-Match": {reply(206, "2345", "ETag", `"v2"`, "Content-Range", "bytes 2-5/10"), true},
		"ignores Range":    {reply(200, "0123456789", "ETag", `"v1"`), false},
		"another range":    {reply(206, "0123", "ETag", `"v1"`, "Content-Range", "bytes 0-3/10"), false},
		"cut short":        {reply(206, "23", "ETag", `"v1"`, "Content-Range", "bytes 2-5/10", "Content-Length", "4"), false},
		"ends early":       {reply(206, "23", "ETag", `"v1"`, "Content-Range", "bytes 2-5/10"), false},
		"a proxy's 404":    {reply(404, "no route"), false},
		"503":              {reply(503, ""), false},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := read(t, scriptedS3(t, test.store), origin.Object{Key: "f", Size: 10, Version: "v1"}, 2, 4)
			require.Error(t, err)
			assert.NotErrorIs(t, err, origin.ErrNotFound)
			if test.changed {
				assert.ErrorIs(t, err, origin.ErrChanged)
			} else {
				assert.NotErrorIs(t, err, origin.ErrChanged)
			}
		})
	}
}

func TestS3StatKeepsOnlyStoredHeaders(t *testing.T) {
	o := scriptedS3(t, reply(200, "", "ETag", `"v1"`, "Content-Length", "7", "Content-Type", "text/csv",
		"X-Amz-Meta-Owner", "etl", "X-Amz-Checksum-Crc32", "AAAAAA==", "X-Amz-Request-Id", "1"))
	assert.Equal(t, http.Header{"Content-Type": {"text/csv"}, "X-Amz-Meta-Owner": {"etl"}}, stat(t, o, "f").Header)
}

func TestS3ListStepsOverEmptyPages(t *testing.T) {
	o := scriptedS3(t, func(w http.ResponseWriter, r *http.Request) {
		page := "<IsTruncated>true</IsTruncated><NextContinuationToken>on</NextContinuationToken>"
		if r.URL.Query().Get("continuation-token") == "on" {
			page = "<IsTruncated>false</IsTruncated><EncodingType>url</EncodingType>" +
				"<Contents><Key>root/a+b%2B</Key><Size>1</Size><ETag>v1</ETag></Contents>"
		}
		fmt.Fprint(w, "<ListBucketResult>"+page+"</ListBucketResult>")
	})
	page, err := o.List(t.Context(), origin.Query{})
	require.NoError(t, err)
	assert.Equal(t, origin.Page{Objects: []origin.Object{{Key: "a b+", Size: 1, Version: "v1"}}}, page)
}

func TestS3ListNeverTakesNonsenseForAnEmptyFolder(t *testing.T) {
	for _, body := range []string{
		"",
		"<html>sign in</html>",
		"<ListBucketResult><IsTruncated>true</IsTruncated></ListBucketResult>",
		"<ListBucketResult><IsTruncated>false</IsTruncated><Contents><Key>other/f</Key></Contents></ListBucketResult>",
	} {
		_, err := scriptedS3(t, reply(200, body)).List(t.Context(), origin.Query{})
		assert.Error(t, err, body)
	}
}
