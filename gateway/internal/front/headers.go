package front

import (
	"cmp"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/thermocline/thermocline/gateway/internal/fleet"
	"github.com/thermocline/thermocline/gateway/internal/protocol"
)

var dialects = []protocol.Dialect{protocol.Trino, protocol.Presto}

// origin is the client's side of a request, before any trusted proxy.
type origin struct{ scheme, host, client string }

func (o origin) base() string { return o.scheme + "://" + o.host }

// link turns a coordinator's URL into one that leads back to it through any gateway.
func (o origin) link(c *fleet.Coordinator, uri string) string {
	return o.base() + viaPath + c.ID + protocol.Target(uri)
}

func (f *Front) originOf(r *http.Request) origin {
	o := origin{scheme: "http", host: r.Host}
	if r.TLS != nil {
		o.scheme = "https"
	}
	o.client, _, _ = net.SplitHostPort(r.RemoteAddr)
	if f.trusts(o.client) {
		o = f.behindProxy(o, r.Header)
	}
	if f.URL != "" {
		o.scheme, o.host, _ = strings.Cut(f.URL, "://")
	}
	return o
}

func (f *Front) trusts(address string) bool {
	parsed, _ := netip.ParseAddr(address) // no prefix contains one that is invalid
	return slices.ContainsFunc(f.TrustedProxies, func(p netip.Prefix) bool { return p.Contains(parsed.Unmap()) })
}

// behindProxy reads each header from its end, since a client may have written the beginning.
func (f *Front) behindProxy(o origin, header http.Header) origin {
	backwards := func(name string) []string {
		entries := strings.Split(strings.ReplaceAll(strings.Join(header.Values("X-Forwarded-"+name), ","), " ", ""), ",")
		slices.Reverse(entries)
		return entries
	}
	if scheme := strings.ToLower(backwards("Proto")[0]); scheme == "http" || scheme == "https" {
		o.scheme = scheme
	}
	o.host = cmp.Or(backwards("Host")[0], o.host)
	if port, host := backwards("Port")[0], (&url.URL{Host: o.host}); port != "" && host.Port() == "" && port != defaultPorts[o.scheme] {
		o.host = net.JoinHostPort(host.Hostname(), port)
	}
	for _, hop := range backwards("For") {
		if o.client = cmp.Or(hop, o.client); !f.trusts(hop) {
			break
		}
	}
	return o
}

var defaultPorts = map[string]string{"http": "80", "https": "443"}

// inward returns the headers for a coordinator.
func (f *Front) inward(r *http.Request) http.Header {
	header := protocol.EndToEnd(r.Header)
	for _, dialect := range dialects {
		if _, own, isOurs := strings.Cut(header.Get(dialect.Header("Transaction-Id")), "."); isOurs {
			header.Set(dialect.Header("Transaction-Id"), own)
		}
	}
	if f.SendForwarded {
		o := f.originOf(r)
		header.Set("X-Forwarded-Proto", o.scheme)
		header.Set("X-Forwarded-Host", o.host)
		header.Set("X-Forwarded-For", o.client)
	}
	return header
}

var loginServer = regexp.MustCompile(`(x_(?:redirect|token)_server=")([^"]*)`)

// outward gives the client a coordinator's headers, with each name of that coordinator turned into one of ours.
func (f *Front) outward(w http.ResponseWriter, r *http.Request, c *fleet.Coordinator, reply http.Header) {
	header, o := w.Header(), f.originOf(r)
	for name, values := range protocol.EndToEnd(reply) {
		if name != "Vary" {
			header[name] = append(header[name], values...)
		}
	}
	for _, dialect := range dialects {
		if name := dialect.Header("Started-Transaction-Id"); header.Get(name) != "" {
			header.Set(name, c.ID+"."+header.Get(name))
		}
	}
	for i, challenge := range header["Www-Authenticate"] {
		header["Www-Authenticate"][i] = loginServer.ReplaceAllStringFunc(challenge, func(parameter string) string {
			parts := loginServer.FindStringSubmatch(parameter)
			return parts[1] + o.link(c, parts[2])
		})
	}
	// A redirect to storage, to a worker or to an identity provider stays as it is.
	if target, isOwn := strings.CutPrefix(header.Get("Location"), c.URL+"/"); isOwn {
		header.Set("Location", o.base()+"/"+target)
	}
}
