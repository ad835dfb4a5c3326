// Package alluxio is a client of Alluxio 2.8 and 2.9, which it uses as a cache and never as a store.
// It has no call that writes, sets a TTL, or deletes from the under-store.
package alluxio

import (
	"net/http"
	"sync/atomic"

	"github.com/thermocline/thermocline/internal/lake"
)

// Target is the Alluxio that serves one engine cluster.
type Target struct {
	Cluster string
	// Address is its root as engines name it: "alluxio://master:19998".
	Address lake.Location
	// Masters, JobMasters and Proxies are the URLs of their web ports. Any one of each will do.
	Masters, JobMasters, Proxies []string
}

// Client is safe for concurrent use. Deadlines come from the context.
type Client struct {
	target                       Target
	http                         *http.Client
	masters, jobMasters, proxies rotation
	// verified is what the last probe found, or nil if it failed.
	verified atomic.Pointer[State]
}

// New connects to nothing.
func New(target Target) *Client {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = 4 * parallelFiles
	return &Client{target: target, http: &http.Client{
		Transport: transport,
		// A redirect would take a call to a server that no probe has seen.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// Close drops the idle connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }
