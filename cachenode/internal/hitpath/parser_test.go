package hitpath

import (
	"bufio"
	"bytes"
	"io"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/http/httpguts"
)

var plainHeads = []string{
	"GET /lake/f HTTP/1.1\r\nHost: h\r\n\r\n",
	"GET /lake//k=a%253Ab/f?x-id=GetObject HTTP/1.1\r\nhost:h:1\r\nrange:\t bytes=0-1 \r\nX-Empty:\r\n\r\n",
	"GET /lake/f HTTP/1.1\r\nHost: h\r\nConnection: Keep-Alive\r\nContent-Length: 0\r\namz-sdk-retry: 0/0/500\r\n\r\n",
}

var otherHeads = []string{
	"GET /lake/f HTTP/1.1\r\nHost: h\r\n",
	"GET /lake/f HTTP/1.1\r\n\r\n",
	"GET /lake/f HTTP/1.0\r\nHost: h\r\n\r\n",
	"PUT /lake/f HTTP/1.1\r\nHost: h\r\n\r\n",
	"GET /lake/%zz HTTP/1.1\r\nHost: h\r\n\r\n",
	"GET /lake/f HTTP/1.1\r\nHost: h\r\nHost: i\r\n\r\n",
	"GET /lake/f HTTP/1.1\r\nHost: h/i\r\n\r\n",
	"GET /lake/f HTTP/1.1\r\nHost: h\nA: b\r\n\r\n",
	"GET /lake/f HTTP/1.1\r\nHost: h\r\nA: b\r\n c\r\n\r\n",
	"GET /lake/f HTTP/1.1\r\nHost: h\r\nA: b\r\nA: c\r\n\r\n",
	"GET /lake/f HTTP/1.1\r\nHost: h\r\nContent-Length : 5\r\n\r\n",
	"GET /lake/f HTTP/1.1\r\nHost: h\r\ncontent-length: 5\r\n\r\n",
	"GET /lake/f HTTP/1.1\r\nHost: h\r\nTransfer-Encoding: chunked\r\n\r\n",
	"GET /lake/f HTTP/1.1\r\nHost: h\r\nConnection: close\r\n\r\n",
	"GET /lake/f HTTP/1.1\r\nHost: h\r\nExpect: x\r\n\r\n",
	"GET /lake/f HTTP/1.1\r\nHost: h\r\nPragma: no-cache\r\n\r\n",
}

func TestOnlyPlainHeadsAreParsed(t *testing.T) {
	p := newParser(t.Context(), "")
	for _, head := range plainHeads {
		_, length := p.parse([]byte(head + head))
		assert.Equal(t, len(head), length, head)
	}
	for _, head := range otherHeads {
		request, _ := p.parse([]byte(head))
		assert.Nil(t, request, head)
	}
}

// FuzzParser holds that whatever is parsed here, net/http accepts and reads in the same way.
func FuzzParser(f *testing.F) {
	for _, head := range append(plainHeads, otherHeads...) {
		f.Add([]byte(head + "GET"))
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		p := newParser(t.Context(), "")
		p.parse([]byte(plainHeads[2])) // none of it may stay behind
		got, length := p.parse(input)
		if got == nil {
			return
		}
		reader := bufio.NewReader(bytes.NewReader(input))
		want, err := http.ReadRequest(reader)
		require.NoError(t, err)
		rest, err := io.ReadAll(reader)
		require.NoError(t, err)
		require.Len(t, input, length+len(rest))
		fields := func(r *http.Request) []any {
			return []any{r.Method, r.URL, r.RequestURI, r.Proto, r.Host, r.Header, r.ContentLength, r.TransferEncoding, r.Close, r.Body, r.Trailer}
		}
		require.Equal(t, fields(want), fields(got))

		// An http.Server checks these after ReadRequest.
		require.True(t, want.Host != "" && httpguts.ValidHostHeader(want.Host))
		require.Empty(t, want.Header["Expect"])
		for name, values := range want.Header {
			require.True(t, httpguts.ValidHeaderFieldName(name) && httpguts.ValidHeaderFieldValue(values[0]))
		}
	})
}
