package daemons

import (
	"cmp"

	"github.com/thermocline/thermocline/internal/nodeapi"
	"github.com/thermocline/thermocline/services/internal/admin"
	"github.com/thermocline/thermocline/services/internal/api"
	"github.com/thermocline/thermocline/services/internal/dashboard"
	"github.com/thermocline/thermocline/services/internal/operate"
)

// mount gives the admin address what operators use, whichever daemons run.
func (p Process) mount(server *admin.Server) {
	backends := operate.Backends{
		Store: p.Store, Catalog: p.Catalog, Storage: p.Storage, Finder: p.Finder, Now: p.Now, Log: p.Log, Nodes: p.nodeClient, Doctor: p.Doctor,
	}
	if p.Tagger != nil {
		backends.Tagger = new(*p.Tagger)
	}
	if p.gateway != nil {
		backends.Gateway = p.gateway
	}
	if p.Cache != nil {
		backends.Self = cmp.Or(p.SelfURL, p.Cache.AdminURL)
	}
	api.Mount(server.Mux, backends)
	dashboard.Mount(server.Mux, backends, server.Metrics)
}

// nodeClient sends the token to the process itself, and to the nodes that have reported with one.
func (p Process) nodeClient(url string) nodeapi.Client {
	if p.Store == nil || url == p.SelfURL {
		return nodeapi.Client{URL: url, Link: p.Link}
	}
	return nodeapi.Client{URL: url, Link: p.Link.OnlyFor(p.Store.IsAuthenticatedURL)}
}
