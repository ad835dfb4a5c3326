package cachenode_test

import (
	"bytes"
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// On a connection that is kept alive, the request after a hit is not parsed by net/http.
func TestTheRequestAfterAHitIsAnsweredLikeAnyOther(t *testing.T) {
	for _, secure := range []bool{false, true} {
		s, content := newSpy(t), randomBytes(1, 3*page+7)
		s.Put("sales/f", content)
		s.Put("other/f", content[:9])
		var log bytes.Buffer
		config, transport := admitAll(t, s), &http.Transport{MaxConnsPerHost: 1}
		if config.Keys, config.AccessLog = parseKeys(t), &log; secure {
			config.TLS, transport.TLSClientConfig = testTLS(), testTLS()
		}
		n := start(t, config)
		if n.client.Transport = transport; secure {
			n.url = strings.Replace(n.url, "http", "https", 1)
		}
		etag := n.as(reader, http.MethodGet, "/lake/sales/f").header["Etag"][0]
		requireBytes(t, content[:9], n.as(admin, http.MethodGet, "/lake/other/f"))

		requests := [][]string{
			{}, {"Range", "bytes=0-0"}, {"Range", "bytes=1048000-1049000"}, {"Range", "bytes=5-"}, {"Range", "bytes=-20000"},
			{"Range", "bytes=9999999-"}, {"Range", "bytes=x"}, {"If-Match", etag}, {"If-Match", "other"}, {"If-None-Match", etag},
			{encryption + "-Customer-Key", "key"},
		}
		hit := func() {
			requireBytes(t, content[:2], n.as(reader, http.MethodGet, "/lake/sales/f", "Range", "bytes=0-1"))
		}
		for _, headers := range requests {
			// Only the general path takes this parameter, and it ignores it.
			want := n.as(reader, http.MethodGet, "/lake/sales/f?x-id=Other", headers...)
			hit()
			got := n.as(reader, http.MethodGet, "/lake/sales/f?x-id=GetObject", headers...)
			require.NoError(t, got.err)
			if want.status < http.StatusBadRequest {
				assert.True(t, bytes.Equal(want.body, got.body), headers)
			}
			for _, name := range []string{"Date", "X-Amz-Request-Id"} {
				assert.Len(t, got.header[name], len(want.header[name]))
				want.header[name] = nil
				got.header[name] = nil
			}
			assert.Equal(t, want.status, got.status, headers)
			assert.Equal(t, want.header, got.header, headers)
		}
		hit()
		requireRefusal(t, 403, "AccessDenied", n.as(reader, http.MethodGet, "/lake/other/f"))
		hit()
		requireRefusal(t, 403, "AccessDenied", n.do(http.MethodGet, "/lake/sales/f"))
		hit()
		n.stop()

		var records []map[string]any
		for line := range bytes.Lines(log.Bytes()) {
			var record map[string]any
			require.NoError(t, json.Unmarshal(line, &record))
			delete(record, "time")
			delete(record, "seconds")
			records = append(records, record)
		}
		require.Len(t, records, 2+3*len(requests)+5)
		for i := range requests {
			assert.Equal(t, records[2+3*i], records[2+3*i+2])
		}
	}
}
