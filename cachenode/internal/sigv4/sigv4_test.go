package sigv4

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/smithy-go/encoding/httpbinding"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/cachenode/internal/s3err"
)

var (
	signedAt = time.Date(2026, 12, 1, 23, 59, 0, 0, time.UTC)
	keys     = aws.Credentials{AccessKeyID: "id", SecretAccessKey: "secret"}
	signer   = v4.NewSigner(func(options *v4.SignerOptions) { options.DisableURIPathEscaping = true })
)

func verify(r *http.Request, secret string, now time.Time) error {
	claim, err := Parse(r.Header, r.URL.Query())
	if err == nil {
		_, err = claim.Verify(r, r.URL.Query(), NewSecret(secret), now)
	}
	return err
}

func TestAPresignedURLLastsAsLongAsItSays(t *testing.T) {
	presign := func(seconds string) *http.Request {
		request := httptest.NewRequest(http.MethodGet, "http://cache.test/lake/f?X-Amz-Expires="+seconds, nil)
		address, _, err := signer.PresignHTTP(t.Context(), keys, request, UnsignedPayload, "s3", "anywhere", signedAt)
		require.NoError(t, err)
		return httptest.NewRequest(http.MethodGet, address, nil)
	}
	assert.NoError(t, verify(presign("3600"), "secret", signedAt.Add(time.Hour)))
	assert.ErrorContains(t, verify(presign("3600"), "secret", signedAt.Add(time.Hour+time.Second)), "expired")
	assert.ErrorContains(t, verify(presign("3600"), "secret", signedAt.Add(-time.Hour)), "RequestTimeTooSkewed")
	for _, seconds := range []string{"0", "-1", "604801", ""} {
		assert.ErrorContains(t, verify(presign(seconds), "secret", signedAt), "X-Amz-Expires", seconds)
	}
}

func FuzzWhatTheSDKSignsIsAccepted(f *testing.F) {
	f.Add("k=a%2Fb/東京 +~//../f", "a b+c=d&e", "two  spaces")
	f.Add("", "", "")
	f.Fuzz(func(t *testing.T, key, prefix, note string) {
		if strings.ContainsFunc(note, func(c rune) bool { return c < ' ' || c > '~' }) {
			t.Skip()
		}
		query := url.Values{"prefix": {prefix}, "a": {""}, "a-b": {"1"}}
		request := httptest.NewRequest(http.MethodPut, "http://cache.test/lake/"+httpbinding.EscapePath(key, false)+"?"+query.Encode(), nil)
		request.Header.Set("X-Amz-Meta-Note", strings.TrimSpace(note))
		require.NoError(t, signer.SignHTTP(t.Context(), keys, request, EmptyHash, "s3", "anywhere", signedAt))
		require.NoError(t, verify(request, "secret", signedAt))
		require.Equal(t, ErrMismatch, verify(request, "other", signedAt))
		request.URL.Path += "/"
		require.Equal(t, ErrMismatch, verify(request, "secret", signedAt))
	})
}

func FuzzParse(f *testing.F) {
	f.Add("AWS4-HMAC-SHA256 Credential=id/20261201/r/s3/aws4_request,SignedHeaders=host;x-amz-date,Signature=0", "20261201T235900Z", "")
	f.Add("AWS4-HMAC-SHA256 Credential=/,,=", "1", "Signature=x")
	f.Add("", "", "X-Amz-Algorithm=AWS4-HMAC-SHA256&X-Amz-Expires=1&X-Amz-Date=20261201T235900Z&X-Amz-Credential=id/20261201//s3/aws4_request")
	f.Fuzz(func(t *testing.T, authorization, date, query string) {
		request := &http.Request{URL: &url.URL{RawQuery: query}, Header: http.Header{"Authorization": {authorization}, "X-Amz-Date": {date}}}
		var refusal *s3err.Error
		require.ErrorAs(t, verify(request, "secret", signedAt), &refusal)
		require.Contains(t, []int{http.StatusBadRequest, http.StatusForbidden}, refusal.Status)
	})
}
