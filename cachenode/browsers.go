package cachenode

import (
	"net/http"
	"strings"

	"github.com/thermocline/thermocline/internal/httpserve"
)

// isForeign reports whether a request calls the node by a name that may be a web page's own.
func (c *Config) isForeign(r *http.Request) bool {
	return c.OwnHosts != nil && strings.Contains(r.Host, ".") && !httpserve.IsOwnHost(r.Host, c.OwnHosts)
}

// keepOutWebPages guards a node without keys, which would read and write the lake for any page that a
// browser on this machine opens.
func (c *Config) keepOutWebPages(serveHit func(http.ResponseWriter, *http.Request) bool, handler http.Handler) (func(http.ResponseWriter, *http.Request) bool, http.Handler) {
	handler = http.NewCrossOriginProtection().Handler(handler)
	return func(w http.ResponseWriter, r *http.Request) bool { return !c.isForeign(r) && serveHit(w, r) },
		http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if c.isForeign(r) {
				http.Error(w, "this node has no keys, so call it localhost or by its IP address, or set --keys-file", http.StatusForbidden)
				return
			}
			handler.ServeHTTP(w, r)
		})
}
