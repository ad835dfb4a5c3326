package dashboard

import (
	"bytes"
	"cmp"
	"embed"
	"errors"
	"fmt"
	"html/template"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/internal/tags"
	"github.com/thermocline/thermocline/services/internal/operate"
)

const (
	// contentPolicy allows no script at all, and nothing from another address.
	contentPolicy = "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
	pageRows      = 50
	// The seconds after which a page loads again: one that waits for slow work, and one that is watched.
	soon, regularly = 2, 30
)

//go:embed static templates
var files embed.FS

var templates = template.Must(template.New("").Funcs(template.FuncMap{
	"size": func(n any) string { return size(wholeNumber(n)) }, "span": span, "percent": percent, "label": partitionLabel,
	"gauge": func(used, room any) gauge { return newGauge(wholeNumber(used), wholeNumber(room)) }, "tone": tone, "words": withoutChart,
	"stateOf": operate.StateOf, "effectOf": operate.EffectOf,
	"count":  func(n any) string { return count(wholeNumber(n)) },
	"plural": func(n any, noun string) string { return plural(wholeNumber(n), noun) },
}).ParseFS(files, "templates/*.html"))

// page is one request, and what every template is given.
type page struct {
	*http.Request
	query url.Values
	Now   time.Time
	// Cluster is the one that is chosen, or empty for all of Clusters.
	Cluster  string
	Clusters []string
	Sections []section
	MayWrite bool
	// Notices stand above the page.
	Notices []notice

	Title, Section string
	// Data is the template's own, and Content what it gave.
	Data    any
	Content template.HTML
	refresh int

	applied tags.Applied
	caches  []store.Cache
}

type section struct{ Name, Path string }

// notice has a tone: good, cool, warn or bad.
type notice struct {
	Tone, Title, Text string
	// Link, which may be empty, is for lists of notices.
	Link string
}

var statuses = map[operate.Code]int{
	operate.Invalid: http.StatusBadRequest, operate.NotFound: http.StatusNotFound, operate.NotServed: http.StatusNotFound, operate.Conflict: http.StatusConflict,
}

func (p *page) render(w http.ResponseWriter, name string, failure error) {
	status := http.StatusOK
	if failure != nil {
		status = cmp.Or(statuses[operate.AsError(failure).Code], http.StatusServiceUnavailable)
		name, p.Title, p.Data = "error", http.StatusText(status), failure.Error()
	}
	var content, whole bytes.Buffer
	err := templates.ExecuteTemplate(&content, name, p)
	p.Content = template.HTML(content.String())
	if err = cmp.Or(err, templates.ExecuteTemplate(&whole, "layout", p)); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	header := w.Header()
	header.Set("Content-Type", "text/html; charset=utf-8")
	header.Set("Content-Security-Policy", contentPolicy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cache-Control", "no-store")
	if p.refresh > 0 && p.Method == http.MethodGet {
		header.Set("Refresh", strconv.Itoa(p.refresh))
	}
	w.WriteHeader(status)
	_, _ = whole.WriteTo(w) // the browser has gone
}

// SignedIn reports whether the browser has been through the sign-in form.
func (p *page) SignedIn() bool { return len(p.CookiesNamed("thermocline_session")) > 0 }

// Param returns a parameter of the address.
func (p *page) Param(name string) string { return p.query.Get(name) }

// Link leads to a path with some names and values, and keeps the chosen cluster.
func (p *page) Link(path string, pairs ...string) string {
	return address(path, url.Values{}, append([]string{"cluster", p.Cluster}, pairs...))
}

// With leads to the top of this page, with some parameters changed.
func (p *page) With(pairs ...string) string {
	if p.Method != http.MethodGet {
		return p.Link("/", pairs...)
	}
	return address(p.URL.Path, maps.Clone(p.query), append([]string{"page", "", "done", ""}, pairs...))
}

func address(path string, query url.Values, pairs []string) string {
	for i := 0; i < len(pairs); i += 2 {
		if query.Set(pairs[i], pairs[i+1]); pairs[i+1] == "" {
			query.Del(pairs[i])
		}
	}
	return (&url.URL{Path: path, RawQuery: query.Encode()}).String()
}

// TableLink leads to a table's heat map. Names go in the query, where a "/" or a ".." is only text.
func (p *page) TableLink(table lake.Table) string {
	return p.Link("/ui/table", "database", table.Database, "table", table.Name)
}

// PartitionLink leads to a partition's page, or to that of a whole table.
func (p *page) PartitionLink(partition lake.Partition) string {
	if partition.Name == lake.UnknownPartitions {
		return p.TableLink(partition.Table)
	}
	return p.Link("/ui/partition", "database", partition.Table.Database, "table", partition.Table.Name, "partition", partition.Name)
}

// target is the inverse of PartitionLink.
func (p *page) target() (lake.Partition, error) {
	table, name := lake.NewTable(p.Param("database"), p.Param("table")), p.Param("partition")
	var err error
	switch {
	case table.Database == "" || table.Name == "":
		err = errors.New("the address needs a database and a table")
	case max(len(table.Database), len(table.Name)) > lake.MaxNameLen:
		err = fmt.Errorf("a name has at most %d bytes", lake.MaxNameLen)
	case name != lake.Unpartitioned && name != lake.UnknownPartitions:
		name, err = lake.CanonicalPartitionName(name)
	}
	if err != nil {
		return lake.Partition{}, operate.Errorf(operate.Invalid, "%v", err)
	}
	return table.Partition(name), nil
}

// moment is a time as the template "time" shows it.
type moment struct{ Exact, Relative string }

// When describes a time.
func (p *page) When(at time.Time) moment {
	if at.IsZero() || !at.Before(lake.Never) {
		return moment{Relative: "never"}
	}
	return moment{at.UTC().Format(time.RFC3339), relative(at, p.Now)}
}

// await has the page load again if slow work is pending.
func await[T any](p *page, r result[T]) result[T] {
	if r.Pending {
		p.refresh = soon
		return result[T]{Pending: true}
	}
	return r
}

func (p *page) covers(cluster string) bool {
	return p.Cluster == "" || cluster == "" || cluster == p.Cluster
}

// pager says which rows of a list are shown, counting from 1.
type pager struct {
	First, Last, Total int
	Previous, Next     string
}

// paginate shows the nearest page for a number that is out of range, as one is after its list has shrunk.
func paginate[Row any](p *page, rows []Row) ([]Row, pager) {
	asked, _ := strconv.Atoi(p.Param("page"))
	number := max(1, min(asked, (len(rows)+pageRows-1)/pageRows))
	shown := pager{First: (number-1)*pageRows + 1, Last: min(number*pageRows, len(rows)), Total: len(rows)}
	if number > 1 {
		shown.Previous = p.With("page", strconv.Itoa(number-1))
	}
	if shown.Last < len(rows) {
		shown.Next = p.With("page", strconv.Itoa(number+1))
	}
	return rows[shown.First-1 : shown.Last], shown
}

// choice is one of a row of links that set a parameter.
type choice struct {
	Label, Link string
	Chosen      bool
}

// Choices takes values and their labels. The empty value is the default.
func (p *page) Choices(name string, pairs ...string) (choices []choice) {
	for i := 0; i < len(pairs); i += 2 {
		choices = append(choices, choice{pairs[i+1], p.With(name, pairs[i]), p.Param(name) == pairs[i]})
	}
	return choices
}

// Kept has the parameters that a search form passes on.
func (p *page) Kept() url.Values {
	kept := maps.Clone(p.query)
	for _, name := range []string{"q", "page", "done"} {
		kept.Del(name)
	}
	return kept
}
