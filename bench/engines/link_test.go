package engines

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

	"github.com/thermocline/thermocline/e2e/lab"
)

const (
	firstByteDelay = 20 * time.Millisecond
	// burst keeps a late timer from lowering the bandwidth.
	burst = 256 << 10
)

// link stands for the network to an object store. All replies share its bandwidth.
type link struct {
	url       string
	bandwidth *rate.Limiter
	carried   atomic.Int64
}

func startLink(b *testing.B) *link {
	store, err := url.Parse(lab.Setting(b, "S3_ENDPOINT"))
	require.NoError(b, err)
	l := &link{bandwidth: rate.NewLimiter(rate.Inf, burst)}
	// This proxy keeps the Host header, which is signed.
	proxy := httputil.NewSingleHostReverseProxy(store)
	proxy.Transport = &http.Transport{MaxIdleConnsPerHost: 64, DisableCompression: true}
	proxy.ErrorLog = log.New(io.Discard, "", 0) // Engines hang up on purpose.
	proxy.ModifyResponse = func(reply *http.Response) error {
		time.Sleep(firstByteDelay)
		reply.Body = pacedBody{reply.Body, l}
		return nil
	}
	server := httptest.NewServer(proxy)
	b.Cleanup(server.Close)
	l.url = server.URL
	return l
}

func (l *link) setMegabits(perSecond int) { l.bandwidth.SetLimit(rate.Limit(perSecond) * 1e6 / 8) }

type pacedBody struct {
	io.ReadCloser
	link *link
}

func (p pacedBody) Read(buffer []byte) (int, error) {
	n, err := p.ReadCloser.Read(buffer[:min(len(buffer), burst)])
	time.Sleep(p.link.bandwidth.ReserveN(time.Now(), n).Delay())
	p.link.carried.Add(int64(n))
	return n, err
}
