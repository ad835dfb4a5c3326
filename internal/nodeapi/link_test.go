package nodeapi

import (
	"context"
	"crypto/x509"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/lake"
)

func TestCallsCarryTheTokenAndCheckTheCertificate(t *testing.T) {
	tokens := make(chan string, 2)
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		tokens <- r.Header.Get("Authorization")
		_, _ = io.WriteString(w, "{}")
	}))
	defer server.Close()
	client := Client{URL: server.URL, Link: NewLink("first", x509.NewCertPool())}
	require.ErrorContains(t, client.Evict(t.Context(), "s3://lake"), "certificate")
	require.Empty(t, tokens)

	trusted := x509.NewCertPool()
	trusted.AddCert(server.Certificate())
	client.Link.Replace("second", trusted)
	require.NoError(t, client.Evict(t.Context(), "s3://lake"))
	assert.Equal(t, "Bearer second", <-tokens)
}

func TestARedirectIsNotFollowed(t *testing.T) {
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("followed") }))
	defer elsewhere.Close()
	server := httptest.NewServer(http.RedirectHandler(elsewhere.URL, http.StatusTemporaryRedirect))
	defer server.Close()
	assert.ErrorContains(t, Client{URL: server.URL, Link: NewLink("token", nil)}.Evict(t.Context(), "s3://lake"), "307")
}

func TestConnectionsToManyNodesAreKept(t *testing.T) {
	const nodes = 150 // the standard pool keeps 100
	var dialled atomic.Int64
	var clients []Client
	link, mux := NewLink("", nil), http.NewServeMux()
	handleLocation(mux, evictPath, func(context.Context, lake.Location) error { return nil })
	for range nodes {
		server := httptest.NewUnstartedServer(mux)
		server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
			if state == http.StateNew {
				dialled.Add(1)
			}
		}
		server.Start()
		defer server.Close()
		clients = append(clients, Client{URL: server.URL, Link: link})
	}
	for range 3 {
		for _, client := range clients {
			require.NoError(t, client.Evict(t.Context(), "s3://lake"))
		}
	}
	assert.Less(t, dialled.Load(), int64(2*nodes))
}

var otherReleases = map[string]string{
	"": "", "1-1": "", "0-1": "", "1-2": "",
	"2-3": "is too new: it speaks versions 2-3 of the daemons' protocol, and the other end 1-1",
	"0-0": "is too old", "one": "must be OLDEST-NEWEST", "1-0": "must be OLDEST-NEWEST", "1-1x": "must be OLDEST-NEWEST",
}

func TestACallerOfAnotherRelease(t *testing.T) {
	for theirs, refusal := range otherReleases {
		mux, served := http.NewServeMux(), false
		handleLocation(mux, evictPath, func(context.Context, lake.Location) error { served = true; return nil })
		request, reply := httptest.NewRequest(http.MethodPost, evictPath, strings.NewReader(`{"location":"s3://lake","later":1}`)), httptest.NewRecorder()
		request.Header.Set(versionHeader, theirs)
		mux.ServeHTTP(reply, request)
		assert.Equal(t, refusal == "", served, theirs)
		assert.Contains(t, reply.Body.String(), refusal)
		assert.Equal(t, "1-1", reply.Header().Get(versionHeader))
	}
}

func TestAServerOfAnotherRelease(t *testing.T) {
	for theirs, refusal := range otherReleases {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			assert.Equal(t, "1-1", r.Header.Get(versionHeader))
			w.Header().Set(versionHeader, theirs)
			_, _ = io.WriteString(w, `{"version":"7","later":1}`)
		}))
		hotSet, err := Client{URL: server.URL}.Report(t.Context(), Report{})
		if server.Close(); refusal == "" {
			require.NoError(t, err)
			assert.Equal(t, "7", hotSet.Version)
		} else {
			assert.ErrorContains(t, err, refusal)
		}
	}
}
