// Package dashboard is the web pages of an admin address. They are made on the server, and run no script.
package dashboard

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"
	"sync/atomic"
	"time"
	"weak"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/internal/tags"
	"github.com/thermocline/thermocline/services/internal/admin"
	"github.com/thermocline/thermocline/services/internal/operate"
)

const maxFormBytes = 64 << 10

type dashboard struct {
	operate.Backends
	operator *operate.Local
	own      *recorder
	sections []section

	reads  readCounts
	tagged slow[[]store.TagCount]
	stages slow[operate.Page[operate.Stage]]
	nodes  slow[operate.Page[operate.Node]]
	plans  slow[operate.Plan]
	whys   slow[operate.Explanation]
	// edits counts the forms that were carried out, each of which outdates the slow results.
	edits atomic.Int64
}

// Mount serves the pages at / and under /ui/. The caller checks who may GET and who may POST.
func Mount(mux *http.ServeMux, backends operate.Backends, metrics prometheus.Gatherer) {
	if backends.Now == nil {
		backends.Now = time.Now
	}
	d := &dashboard{
		Backends: backends, operator: operate.New(backends),
		own: &recorder{metrics: metrics, now: backends.Now, minutes: map[time.Time]store.Totals{}},
	}
	mux.HandleFunc("GET /ui/static/{name}", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "max-age=300")
		http.ServeFileFS(w, r, files, "static/"+r.PathValue("name"))
	})
	mux.Handle("GET /ui/{$}", http.RedirectHandler("/", http.StatusFound))
	if d.Store == nil || d.Self != "" {
		keepSampling(weak.Make(d.own))
	}
	if d.Gateway != nil {
		defer d.mountGateway(mux) // its section comes last
	}
	if d.Store == nil {
		d.section(mux, "Overview", "/", "process", d.process)
		return
	}
	d.section(mux, "Overview", "/", "overview", d.overview)
	d.section(mux, "Tables", "/ui/tables", "tables", d.tables)
	d.section(mux, "Plan", "/ui/plan", "plan", d.plan)
	d.section(mux, "Pins", "/ui/pins", "pins", d.pins)
	d.section(mux, "Nodes", "/ui/nodes", "nodes", d.listNodes)
	d.section(mux, "Jobs", "/ui/jobs", "jobs", d.jobs)
	if d.Self != "" {
		d.section(mux, "This node", "/ui/node", "process", d.process)
	}
	mux.Handle("GET /ui/table", d.show("Tables", "table", d.table))
	mux.Handle("GET /ui/partition", d.show("Tables", "partition", d.partition))
	mux.Handle("POST /ui/override", d.submit(d.override))
	mux.Handle("POST /ui/retry", d.submit(d.retry))
}

// view returns the data of a template.
type view func(*page) (any, error)

func (d *dashboard) section(mux *http.ServeMux, name, path, template string, fill view) {
	d.sections = append(d.sections, section{name, path})
	if path == "/" {
		path = "/{$}"
	}
	mux.Handle("GET "+path, d.show(name, template, fill))
}

func (d *dashboard) newPage(r *http.Request) *page {
	return &page{Request: r, query: r.URL.Query(), Now: d.Now().UTC(), Sections: d.sections, MayWrite: admin.MayWrite(r.Context())}
}

func (d *dashboard) show(section, template string, fill view) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		p := d.newPage(r)
		p.Section, p.Title = section, section
		err := d.frame(p)
		if err == nil {
			p.Data, err = fill(p)
		}
		p.render(w, template, err)
	}
}

// frame reads what stands on every page.
func (d *dashboard) frame(p *page) (err error) {
	p.confirm()
	if d.Store == nil {
		return nil
	}
	if cluster := p.Param("cluster"); cluster != "" {
		if err := lake.CheckCluster(cluster); err != nil {
			return operate.Errorf(operate.Invalid, "%v", err)
		}
		p.Cluster = cluster
	}
	var cachesErr error
	p.applied, err = tags.ReadApplied(p.Context(), d.Store.Reader)
	p.caches, cachesErr = d.Store.Caches(p.Context())
	switches, switchesErr := d.Store.Switches(p.Context())
	p.Notices = append(p.Notices, switchNotices(p, switches)...)
	clusters := slices.AppendSeq(d.reads.clusters(), maps.Keys(p.applied.Clusters))
	for _, cache := range p.caches {
		if cache.Cluster != "" {
			clusters = append(clusters, cache.Cluster)
		}
	}
	slices.Sort(clusters)
	p.Clusters = slices.Compact(clusters)
	return cmp.Or(err, cachesErr, switchesErr)
}

// submit carries out a form, which returns the address to go on to.
func (d *dashboard) submit(form func(context.Context, *page) (next string, err error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		p := d.newPage(r)
		r.Body = http.MaxBytesReader(w, r.Body, maxFormBytes)
		if err := r.ParseForm(); err != nil {
			p.render(w, "", operate.Errorf(operate.Invalid, "the form cannot be read: %v", err))
			return
		}
		p.query, p.Cluster = r.Form, r.Form.Get("cluster")
		// Leaving the page must not stop a change halfway.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), workTimeout)
		defer cancel()
		next, err := form(ctx, p)
		if d.edits.Add(1); err != nil {
			p.render(w, "", err)
			return
		}
		http.Redirect(w, r, next, http.StatusSeeOther)
	}
}

func (p *page) confirm() {
	if done, known := confirmations[p.Param("done")]; known {
		p.Notices = append(p.Notices, done)
	}
}

// confirmations are chosen by the address, which so cannot put words of its own on a page.
var confirmations = map[string]notice{
	operate.Pin: {Tone: "good", Title: "Pinned.", Text: "It is tagged now, and the caches will load it."},
	operate.Ban: {Tone: "good", Title: "Banned.", Text: "Its tags are removed, and the caches will drop it."},
	"clear":     {Tone: "good", Title: "Cleared.", Text: "The policy decides again."},
	"drain":     {Tone: "good", Title: "Draining.", Text: "It gets no new queries. Those that it runs, and its transactions, go on."},
	"undrain":   {Tone: "good", Title: "Undrained.", Text: "It gets new queries again, unless its cluster or the settings drain it."},
	"lift":      {Tone: "good", Title: "Lifted.", Text: "The query can run again, and is blocked again if it fails in the same way."},
	"retry":     {Tone: "good", Title: "Retrying.", Text: "A job leaves this list once it is done."},
}

func (d *dashboard) tagCounts(p *page) result[[]store.TagCount] {
	return await(p, d.tagged.get(p.Context(), d.edits.Load(), d.Store.TagCounts))
}

func (d *dashboard) allNodes(p *page) result[operate.Page[operate.Node]] {
	return await(p, d.nodes.get(p.Context(), nil, func(ctx context.Context) (operate.Page[operate.Node], error) {
		return d.operator.Nodes(ctx, operate.NodesRequest{Paging: operate.Paging{Limit: operate.All}})
	}))
}
