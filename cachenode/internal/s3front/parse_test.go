package s3front

import (
	"encoding/xml"
	"math/big"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/cachenode/internal/s3err"
	"github.com/thermocline/thermocline/internal/origin"
)

func TestRanges(t *testing.T) {
	whole := byteRange{length: 10}
	for header, want := range map[string]byteRange{
		"bytes=2-5":                    {2, 4, true},
		"bytes=0-9":                    {0, 10, true},
		"bytes=7-":                     {7, 3, true},
		"bytes=-3":                     {7, 3, true},
		"bytes=-30":                    {0, 10, true},
		"bytes=4-9223372036854775806":  {4, 6, true},
		"bytes=4-99999999999999999999": {4, 6, true},
		"":                             whole,
		"bytes=5-2":                    whole,
		"bytes=-":                      whole,
		"bytes=+1-2":                   whole,
		"bytes=0-1,4-5":                whole,
		"items=0-1":                    whole,
	} {
		got, ok := parseRange(header, 10)
		assert.True(t, ok, header)
		assert.Equal(t, want, got, header)
	}
	for header, size := range map[string]int64{"bytes=10-": 10, "bytes=10-20": 10, "bytes=-0": 10, "bytes=0-": 0} {
		_, ok := parseRange(header, size)
		assert.False(t, ok, header)
	}
	got, ok := parseRange("bytes=-5", 0)
	assert.True(t, ok)
	assert.Equal(t, byteRange{}, got)
}

func FuzzParseRange(f *testing.F) {
	for _, header := range []string{"bytes=0-0", "bytes=-5", "bytes=3-", "bytes=1-9223372036854775807", "bytes=--1"} {
		f.Add(header, uint64(10))
	}
	wellFormed := regexp.MustCompile(`^bytes=(\d*)-(\d*)$`)
	f.Fuzz(func(t *testing.T, header string, unsigned uint64) {
		size := int64(unsigned >> 1)
		got, ok := parseRange(header, size)
		if ok && !got.partial {
			require.Equal(t, byteRange{length: size}, got)
			return
		}
		parts := wellFormed.FindStringSubmatch(header)
		require.NotNil(t, parts, "only a well-formed header has an effect")
		if !ok {
			return
		}
		require.True(t, got.offset >= 0 && got.length > 0 && got.length <= size-got.offset, "%+v", got)
		if first, isSet := new(big.Int).SetString(parts[1], 10); isSet {
			require.Equal(t, first.String(), big.NewInt(got.offset).String())
		} else {
			require.Equal(t, size, got.offset+got.length)
		}
	})
}

func TestConditions(t *testing.T) {
	object := origin.Object{Version: "v1", Modified: time.Date(2026, 1, 2, 3, 4, 5, 999e6, time.UTC)}
	same, earlier := object.Modified.Format(http.TimeFormat), object.Modified.Add(-time.Second).Format(http.TimeFormat)
	for _, test := range []struct {
		header http.Header
		want   int
	}{
		{http.Header{"If-Match": {`"v0", "v1"`}}, 200},
		{http.Header{"If-Match": {`v1`}}, 200},
		{http.Header{"If-Match": {`*`}}, 200},
		{http.Header{"If-Match": {`"v"`}}, 412},
		{http.Header{"If-Unmodified-Since": {same}}, 200},
		{http.Header{"If-Unmodified-Since": {earlier}}, 412},
		{http.Header{"If-Unmodified-Since": {"no date"}}, 200},
		{http.Header{"If-Unmodified-Since": {earlier}, "If-Match": {`"v1"`}}, 200},
		{http.Header{"If-None-Match": {`"v1"`}, "If-Modified-Since": {earlier}}, 304},
		{http.Header{"If-None-Match": {`"v0"`}, "If-Modified-Since": {same}}, 200},
		{http.Header{"If-Modified-Since": {same}}, 304},
		{http.Header{"If-Modified-Since": {earlier}}, 200},
	} {
		assert.Equal(t, test.want, checkConditions(test.header, object), test.header)
	}
}

func FuzzNamesVersion(f *testing.F) {
	f.Add(`"a", b`, "b")
	f.Add(`"ab"`, "a")
	f.Fuzz(func(t *testing.T, etags, version string) {
		if namesVersion(etags, version) {
			require.True(t, strings.Contains(etags, version) || strings.Contains(etags, "*"))
		}
		require.True(t, namesVersion(etags+`, "v1"`, "v1"))
	})
}

func FuzzParseListQuery(f *testing.F) {
	for _, query := range []string{
		"list-type=2&prefix=a+b&max-keys=5000", "marker=a&encoding-type=url", "max-keys=-1",
		"list-type=2&continuation-token=YQ.Yg", "list-type=2&continuation-token=%00", "prefix=%ff",
	} {
		f.Add(query)
	}
	f.Fuzz(func(t *testing.T, rawQuery string) {
		params, _ := url.ParseQuery(rawQuery)
		query, err := parseListQuery(params)
		if err != nil {
			var refusal *s3err.Error
			require.ErrorAs(t, err, &refusal)
			require.Equal(t, http.StatusBadRequest, refusal.Status)
			return
		}
		require.True(t, query.Limit >= 0 && query.Limit <= origin.MaxPageEntries)
		token := encodeToken(query.Cursor)
		require.Equal(t, token, url.QueryEscape(token))
		cursor, err := decodeToken(token)
		require.NoError(t, err)
		require.Equal(t, query.Cursor, cursor)
	})
}

func FuzzKeysStayText(f *testing.F) {
	for _, key := range []string{`</Key><Key>&amp;"'`, "a b+c%2F/東京", "line\r\nbreak", "bell\a", "]]>"} {
		f.Add(key)
	}
	notInXML := regexp.MustCompile(`[\x00-\x08\x0b\x0c\x0e-\x1f\x{fffe}\x{ffff}]`)
	f.Fuzz(func(t *testing.T, key string) {
		roundTrip := func(query listQuery) string {
			document, err := xml.Marshal(listedFolder{query.encode(key)})
			require.NoError(t, err)
			var parsed struct{ Prefix string }
			require.NoError(t, xml.Unmarshal(document, &parsed))
			return parsed.Prefix
		}
		decoded, err := url.QueryUnescape(roundTrip(listQuery{urlEncoded: true}))
		require.NoError(t, err)
		require.Equal(t, key, decoded)
		if utf8.ValidString(key) && !notInXML.MatchString(key) {
			require.Equal(t, key, roundTrip(listQuery{}))
		}
	})
}
