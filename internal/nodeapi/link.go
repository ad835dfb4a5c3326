package nodeapi

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"
)

const (
	// An invalidator keeps a few connections to each of a thousand nodes.
	idlePerHost = 4
	idleInAll   = 1024 * idlePerHost
	// idleTimeout is under the admin address's, so that it is the caller who closes.
	idleTimeout = 90 * time.Second
)

// Link is what a process's clients share: its token, the authorities that it trusts, and its connections.
// A nil one has no token, and trusts the system's authorities.
type Link struct {
	state *atomic.Pointer[linkState]
	// trusts is nil if every URL gets the token.
	trusts func(context.Context, *url.URL) (bool, error)
}

type linkState struct {
	token       string
	authorities *x509.CertPool
	transport   *http.Transport
}

var anonymous = NewLink("", nil)

// NewLink takes an empty token for none, and nil for the system's authorities.
func NewLink(token string, authorities *x509.CertPool) *Link {
	link := &Link{state: new(atomic.Pointer[linkState])}
	link.Replace(token, authorities)
	return link
}

// Replace applies to the calls that begin after it.
func (l *Link) Replace(token string, authorities *x509.CertPool) {
	next, old := &linkState{token: token, authorities: authorities}, l.state.Load()
	if old != nil && old.authorities.Equal(authorities) {
		next.transport = old.transport
	} else {
		next.transport = http.DefaultTransport.(*http.Transport).Clone()
		next.transport.TLSClientConfig = &tls.Config{RootCAs: authorities}
		next.transport.MaxIdleConns, next.transport.MaxIdleConnsPerHost, next.transport.IdleConnTimeout = idleInAll, idlePerHost, idleTimeout
		if old != nil {
			defer old.transport.CloseIdleConnections()
		}
	}
	l.state.Store(next)
}

// OnlyFor returns the same link for URLs that others have named: it calls those that trusts refuses without the token.
func (l *Link) OnlyFor(trusts func(context.Context, *url.URL) (bool, error)) *Link {
	return &Link{state: cmp.Or(l, anonymous).state, trusts: trusts}
}

// Do sends a request with the token. It follows no redirect, so the token goes nowhere else.
func (l *Link) Do(request *http.Request) (_ *http.Response, err error) {
	state := cmp.Or(l, anonymous).state.Load()
	withToken := state.token != ""
	if withToken && l.trusts != nil {
		if withToken, err = l.trusts(request.Context(), request.URL); err != nil {
			return nil, err
		}
	}
	if withToken {
		request.Header.Set("Authorization", "Bearer "+state.token)
	}
	client := http.Client{Transport: state.transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	return client.Do(request)
}
