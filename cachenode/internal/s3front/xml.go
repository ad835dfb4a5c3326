package s3front

import (
	"bytes"
	"encoding/xml"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"
)

func writeXML(w http.ResponseWriter, status int, document any) {
	body := bytes.NewBufferString(xml.Header)
	if err := xml.NewEncoder(body).Encode(document); err != nil {
		panic(err) // only a document's type can be at fault
	}
	w.Header().Set("Content-Type", "application/xml")
	w.Header().Set("Content-Length", strconv.Itoa(body.Len()))
	w.WriteHeader(status)
	_, _ = body.WriteTo(w) // a client that hung up asks again
}

// text is escaped as S3 does it. encoding/xml writes a quote as "&#34;", which DuckDB leaves in
// an ETag, and silently replaces a control character, which would name another key.
type text string

func (t text) MarshalXML(encoder *xml.Encoder, start xml.StartElement) error {
	return encoder.EncodeElement(struct {
		Text string `xml:",innerxml"`
	}{t.escaped()}, start)
}

func (t text) escaped() string {
	var escaped strings.Builder
	for _, c := range string(t) {
		switch {
		case c == '"':
			escaped.WriteString("&quot;")
		case c == '&':
			escaped.WriteString("&amp;")
		case c == '<':
			escaped.WriteString("&lt;")
		case c == '>':
			escaped.WriteString("&gt;")
		case c < ' ':
			fmt.Fprintf(&escaped, "&#x%X;", c)
		default:
			escaped.WriteRune(c)
		}
	}
	return escaped.String()
}

func timestamp(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000Z") }
