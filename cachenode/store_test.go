package cachenode_test

import (
	"bytes"
	"crypto/md5"
	"encoding/xml"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/thermocline/thermocline/cachenode"
	"github.com/thermocline/thermocline/internal/origin"
	"github.com/thermocline/thermocline/internal/origin/origintest"
)

const (
	storePath   = "/store/root/"
	storeOrigin = "s3://store/root"
	encryption  = "X-Amz-Server-Side-Encryption"
)

// store is a small S3 that keeps every state that a key has had. A nil state is absence.
// It stores a body as it comes, chunks and all.
type store struct {
	url string
	// script, if set, may answer a request in the store's place.
	script atomic.Pointer[func(http.ResponseWriter, *http.Request) bool]

	mu       sync.Mutex
	history  map[string][][]byte
	requests []storeRequest
}

type storeRequest struct {
	*http.Request
	body []byte
}

func newStore(t *testing.T) *store {
	s := &store{history: map[string][][]byte{}}
	server := httptest.NewServer(s)
	t.Cleanup(server.Close)
	s.url = server.URL
	return s
}

func (s *store) config(t *testing.T) cachenode.Config {
	return writable(t, origintest.OpenS3(t, storeOrigin, s.url, origintest.AnyKeys))
}

func writable(t *testing.T, o origin.Origin) cachenode.Config {
	config := admitAll(t, o)
	config.Forwarders = map[string]origin.Forwarder{"lake": o.(origin.Forwarder)}
	return config
}

func (s *store) play(script func(http.ResponseWriter, *http.Request) bool) { s.script.Store(&script) }

func (s *store) put(key string, content []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.history[key] = append(s.history[key], content)
}

// states begins with the absence that came before the first write.
func (s *store) states(key string) [][]byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	return append([][]byte{nil}, s.history[key]...)
}

func (s *store) get(key string) []byte {
	states := s.states(key)
	return states[len(states)-1]
}

// seen returns the requests with any of these methods whose bodies came whole.
func (s *store) seen(methods ...string) []storeRequest {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.requests), func(r storeRequest) bool { return !slices.Contains(methods, r.Method) })
}

func (s *store) writes() []storeRequest {
	return s.seen(http.MethodPut, http.MethodPost, http.MethodDelete)
}

func etagOf(content []byte) string { return fmt.Sprintf(`"%x"`, md5.Sum(content)) }

func (s *store) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	s.mu.Lock()
	s.requests = append(s.requests, storeRequest{r, body})
	s.mu.Unlock()
	if script := s.script.Load(); script != nil && (*script)(w, r) {
		return
	}
	key, isFile := strings.CutPrefix(r.URL.Path, storePath)
	switch content := s.get(key); {
	case r.Method == http.MethodPost:
		s.deleteMany(w, body)
	case !isFile:
		s.list(w, strings.TrimPrefix(r.URL.Query().Get("prefix"), "root/"), r.URL.Query().Get("delimiter"))
	case r.Method == http.MethodPut && r.Header.Get("If-None-Match") == "*" && content != nil:
		refuse(w, http.StatusPreconditionFailed, "PreconditionFailed")
	case r.Method == http.MethodPut:
		s.put(key, body)
		w.Header().Set("ETag", etagOf(body))
	case r.Method == http.MethodDelete:
		s.put(key, nil)
		w.WriteHeader(http.StatusNoContent)
	case content == nil:
		refuse(w, http.StatusNotFound, "NoSuchKey")
	default:
		w.Header().Set("ETag", etagOf(content))
		http.ServeContent(w, r, "", time.Unix(1e9, 0), bytes.NewReader(content))
	}
}

func refuse(w http.ResponseWriter, status int, code string) {
	w.WriteHeader(status)
	fmt.Fprintf(w, "<Error><Code>%s</Code><Message>No.</Message><StringToSign>the node's token</StringToSign></Error>", code)
}

func (s *store) deleteMany(w io.Writer, body []byte) {
	var document struct{ Object []struct{ Key string } }
	_ = xml.Unmarshal(body, &document)
	fmt.Fprint(w, "<DeleteResult>")
	for _, object := range document.Object {
		s.put(strings.TrimPrefix(object.Key, "root/"), nil)
		fmt.Fprintf(w, "<Deleted><Key>%s</Key></Deleted>", object.Key)
	}
	fmt.Fprint(w, "</DeleteResult>")
}

func (s *store) list(w io.Writer, prefix, delimiter string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	fmt.Fprint(w, "<ListBucketResult><IsTruncated>false</IsTruncated>")
	var lastFolder string
	for _, key := range slices.Sorted(maps.Keys(s.history)) {
		content := s.history[key][len(s.history[key])-1]
		if content == nil || !strings.HasPrefix(key, prefix) {
			continue
		}
		if folder, rolledUp := (origin.Query{Prefix: prefix, Delimiter: delimiter}).FolderOf(key); !rolledUp {
			fmt.Fprintf(w, "<Contents><Key>root/%s</Key><Size>%d</Size><ETag>%s</ETag><LastModified>2001-09-09T01:46:40Z</LastModified></Contents>",
				key, len(content), etagOf(content))
		} else if folder != lastFolder {
			lastFolder = folder
			fmt.Fprintf(w, "<CommonPrefixes><Prefix>root/%s</Prefix></CommonPrefixes>", folder)
		}
	}
	fmt.Fprint(w, "</ListBucketResult>")
}
