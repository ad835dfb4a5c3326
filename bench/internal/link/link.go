// Package link stands for the network between a benchmark and an object store.
package link

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/time/rate"
)

const (
	// FirstByteDelay is added to every reply.
	FirstByteDelay = 20 * time.Millisecond
	// burst keeps a late timer from lowering the bandwidth.
	burst = 256 << 10
)

// Link is a proxy on loopback. All replies share its bandwidth.
type Link struct {
	URL       string
	bandwidth *rate.Limiter
	carried   atomic.Int64
}

// Start leads to a store until the benchmark ends, at first with no bound on the bandwidth.
func Start(b *testing.B, endpoint string) *Link {
	store, err := url.Parse(endpoint)
	require.NoError(b, err)
	l := &Link{bandwidth: rate.NewLimiter(rate.Inf, burst)}
	// This proxy keeps the Host header, which is signed.
	proxy := httputil.NewSingleHostReverseProxy(store)
	proxy.Transport = &http.Transport{MaxIdleConnsPerHost: 64, DisableCompression: true}
	proxy.ErrorLog = log.New(io.Discard, "", 0) // Engines hang up on purpose.
	proxy.ModifyResponse = func(reply *http.Response) error {
		time.Sleep(FirstByteDelay)
		reply.Body = pacedBody{reply.Body, l}
		return nil
	}
	server := httptest.NewServer(proxy)
	b.Cleanup(server.Close)
	l.URL = server.URL
	return l
}

// Carried is the bytes of all replies' bodies so far.
func (l *Link) Carried() int64 { return l.carried.Load() }

// SetMegabits bounds the bandwidth.
func (l *Link) SetMegabits(perSecond int) { l.bandwidth.SetLimit(rate.Limit(perSecond) * 1e6 / 8) }

type pacedBody struct {
	io.ReadCloser
	link *Link
}

func (p pacedBody) Read(buffer []byte) (int, error) {
	n, err := p.ReadCloser.Read(buffer[:min(len(buffer), burst)])
	time.Sleep(p.link.bandwidth.ReserveN(time.Now(), n).Delay())
	p.link.carried.Add(int64(n))
	return n, err
}
