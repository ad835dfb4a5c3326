package s3front

import (
	"bufio"
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/aws/smithy-go/encoding/httpbinding"

	"github.com/thermocline/thermocline/cachenode/internal/bucket"
	"github.com/thermocline/thermocline/cachenode/internal/s3err"
	"github.com/thermocline/thermocline/internal/origin"
)

const maxDocumentBytes = 8 << 20

// storeRefusal passes on a code and a message alone: the rest of an error document can quote the
// node's own request. What is wrong with the node's credentials or address is a fault.
func storeRefusal(r *request, response *http.Response) error {
	var document struct{ Code, Message string }
	_ = xml.NewDecoder(io.LimitReader(response.Body, maxDocumentBytes)).Decode(&document) // no code is a fault
	status := response.StatusCode
	switch document.Code {
	case "SlowDown", "NotImplemented":
		return s3err.New(status, document.Code, document.Message)
	case "AccessDenied":
		return s3err.AccessDenied("The origin does not allow the node to do this.")
	case "AuthorizationHeaderMalformed", "ExpiredToken", "InvalidToken", "NoSuchBucket":
	default:
		understood := document.Code != "" || r.Method == http.MethodHead
		if understood && status/100 == 4 && status != http.StatusForbidden {
			return s3err.New(status, document.Code, document.Message)
		}
	}
	return fmt.Errorf("the store answered a %s with %d %s", r.Method, status, document.Code)
}

func relayHeaders(to, from http.Header) {
	for name, values := range from {
		switch name {
		case "Etag":
			to["ETag"] = values
		case "X-Amz-Transfer-Encoding":
		case "Accept-Ranges", "Cache-Control", "Content-Disposition", "Content-Encoding", "Content-Language",
			"Content-Range", "Content-Type", "Expires", "Last-Modified":
			to[name] = values
		default:
			if strings.HasPrefix(name, "X-Amz-") {
				to[spelt(name)] = values
			}
		}
	}
}

// spelt puts a user's metadata name in lower case, as S3 does. Clients hand it on as it comes.
func spelt(name string) string {
	if strings.HasPrefix(name, "X-Amz-Meta-") {
		return strings.ToLower(name)
	}
	return name
}

func (f *Front) relayFile(w http.ResponseWriter, r *request, response *http.Response) {
	relayHeaders(w.Header(), response.Header)
	if response.ContentLength >= 0 {
		w.Header().Set("Content-Length", strconv.FormatInt(response.ContentLength, 10))
	}
	if r.Method == http.MethodGet {
		f.options.Gets[bucket.Bypass].Inc()
	}
	w.WriteHeader(response.StatusCode)
	sent, err := io.Copy(w, response.Body)
	f.options.Served.Add(float64(sent))
	f.options.Fetched.Add(float64(sent))
	if err != nil {
		f.breakOff(r, err)
	}
}

// relayDocument calls finished once the store has, and before the client can know. A slow copy
// sends its status early and then blanks, which pass at once so that the client keeps waiting.
func (f *Front) relayDocument(w http.ResponseWriter, r *request, store origin.Forwarder, response *http.Response, finished func()) error {
	var begun bool
	begin := func() {
		relayHeaders(w.Header(), response.Header)
		w.WriteHeader(response.StatusCode)
		begun = true
	}
	body := bufio.NewReader(response.Body)
	for response.ContentLength < 0 {
		padding := readPadding(body)
		if len(padding) == 0 {
			break
		}
		if !begun {
			begin()
		}
		_, _ = w.Write(padding) // without its client, the write is still waited for
		_ = http.NewResponseController(w).Flush()
	}
	document, err := readDocument(body)
	finished()
	if err == nil {
		document, err = renamer(r, store).apply(document)
	}
	switch {
	case err != nil && begun:
		f.breakOff(r, err)
	case err != nil:
		return errors.New("read the store's reply: " + err.Error()) // never the client's fault
	case !begun:
		w.Header().Set("Content-Length", strconv.Itoa(len(document)))
		begin()
	}
	_, _ = w.Write(document)
	return nil
}

// readPadding returns the next blank or XML declaration, and nothing once the document itself begins.
func readPadding(body *bufio.Reader) []byte {
	if next, _ := body.Peek(1); len(next) == 1 && len(bytes.TrimSpace(next)) == 0 {
		blank, _ := body.ReadByte()
		return []byte{blank}
	}
	if next, _ := body.Peek(2); string(next) == "<?" {
		declaration, _ := body.ReadSlice('>') // a failure shows again at the next read
		return declaration
	}
	return nil
}

// names turns the store's names for things into the client's.
type names struct {
	bucket, key string
	// prefix is the origin's place in the store's bucket.
	prefix     string
	urlEncoded bool
}

func renamer(r *request, store origin.Forwarder) names {
	_, prefix, _ := store.Locate("")
	return names{bucket: r.bucketName, key: r.key, prefix: prefix, urlEncoded: r.params.Has("encoding-type")}
}

func (n names) rename(element, stored string) (name string, isName bool) {
	switch element {
	case "Bucket", "BucketName":
		return n.bucket, true
	case "Location", "Resource":
		return httpbinding.EscapePath("/"+n.bucket+"/"+n.key, false), true
	case "Key", "Prefix", "KeyMarker", "NextKeyMarker":
		if decoded, err := url.QueryUnescape(stored); n.urlEncoded && err == nil && strings.HasPrefix(decoded, n.prefix) {
			return string(listQuery{urlEncoded: true}.encode(decoded[len(n.prefix):])), true
		}
		return strings.TrimPrefix(stored, n.prefix), true
	}
	return "", false
}

// apply changes only the text of elements that hold names, and leaves every other byte alone.
func (n names) apply(document []byte) ([]byte, error) {
	var (
		renamed       []byte
		element, held string
		copied, start int64
	)
	for decoder := xml.NewDecoder(bytes.NewReader(document)); ; {
		before := decoder.InputOffset()
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return append(renamed, document[copied:]...), nil
		} else if err != nil {
			return nil, err
		}
		switch token := token.(type) {
		case xml.StartElement:
			element, held, start = token.Name.Local, "", decoder.InputOffset()
		case xml.CharData:
			held += string(token)
		case xml.EndElement:
			if name, isName := n.rename(element, held); isName && held != "" {
				renamed = append(append(renamed, document[copied:start]...), text(name).escaped()...)
				copied = before
			}
			element = ""
		}
	}
}
