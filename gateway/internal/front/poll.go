package front

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/thermocline/thermocline/gateway/internal/fleet"
	"github.com/thermocline/thermocline/gateway/internal/hooks"
	"github.com/thermocline/thermocline/gateway/internal/protocol"
	"github.com/thermocline/thermocline/gateway/internal/records"
	"github.com/thermocline/thermocline/gateway/internal/routing"
)

const (
	pollTimeout = 2 * time.Minute
	// lastChance is shorter than any client waits, so that it learns of a coordinator that has frozen.
	lastChance = 5 * time.Second
	// hookTimeout bounds the hooks of a query's end, which go on when the client has left.
	hookTimeout = 30 * time.Second
)

// buffers hold one page each, which is all of a result that the gateway ever has in memory.
var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func digest(target string) string {
	if target == "" {
		return ""
	}
	sum := sha256.Sum256([]byte(target))
	return hex.EncodeToString(sum[:12])
}

func (f *Front) poll(w http.ResponseWriter, r *http.Request, c *fleet.Coordinator, target string) {
	if r.Method == http.MethodHead {
		f.relay(w, r, c, target)
		return
	}
	body := buffers.Get().(*bytes.Buffer)
	defer func() { body.Reset(); buffers.Put(body) }()
	timeout := pollTimeout
	if c.Silence() > f.Patience {
		timeout = lastChance
	}
	ctx, cancel := context.WithTimeout(r.Context(), timeout)
	defer cancel()
	header := f.inward(r)
	response, page, err := f.fetchPage(r.WithContext(ctx), c, target, header, "", body) //nolint:bodyclose // fetchPage closes it
	switch {
	case err != nil && c.Silence() > f.Patience:
		f.giveUp(w, r, c, queryID.FindString(target))
	case err != nil:
		unavailable(w, c)
	case page == nil:
		f.repeat(w, r, c, response, body.Bytes())
	default:
		poll := &hooks.Poll{
			Page: page, At: digest(target), Next: digest(protocol.Target(page.NextURI)), Coordinator: c.Client, Header: header, Reply: response.Header,
		}
		if stop := f.watch(r.Context(), c, target, poll); stop != nil {
			page = protocol.Failure(page.ID, f.originOf(r).base(), stop)
		}
		f.deliver(w, r, c, response.Header, page)
	}
}

// watch shows a page to the hooks, and cancels the query if one of them returns an error.
func (f *Front) watch(ctx context.Context, c *fleet.Coordinator, target string, poll *hooks.Poll) *protocol.Error {
	record := f.recordOf(ctx, c, poll.Page.ID)
	record.Polled()
	if poll.Page.Error == nil && record.Revive() {
		c.AddLoad(1)
	}
	for _, watcher := range f.Watchers {
		if stop := watcher.Page(ctx, record.Query(), poll); stop != nil {
			if err := c.Cancel(ctx, target, poll.Header); err != nil {
				f.Log.Warn("cannot cancel a query; it ends when its coordinator finds it abandoned", "query", poll.Page.ID, "error", err)
			}
			f.end(ctx, record, hooks.Ending{Outcome: hooks.Stopped, Error: stop, Last: poll})
			return stop
		}
	}
	if poll.Next == "" {
		f.end(ctx, record, endingOf(poll))
	}
	return nil
}

// recordOf is for a query that the coordinator has vouched for.
func (f *Front) recordOf(ctx context.Context, c *fleet.Coordinator, id string) *records.Record {
	if record := f.Records.Find(ctx, id); record != nil {
		return record
	}
	return f.Records.Keep(records.New(&hooks.Query{ID: id, Cluster: c.Cluster}, c.ID, routing.Choice{}))
}

func endingOf(last *hooks.Poll) hooks.Ending {
	if last.Page.Error != nil {
		return hooks.Ending{Outcome: hooks.Failed, Error: last.Page.Error, Last: last}
	}
	return hooks.Ending{Outcome: hooks.Finished, Last: last}
}

// giveUp ends a query with an error, since some clients would retry a 503 for ever.
func (f *Front) giveUp(w http.ResponseWriter, r *http.Request, c *fleet.Coordinator, id string) {
	failure := protocol.NoNodes.Errorf("the query's coordinator, in the cluster %s, has not answered for %s; a write may or may not have been committed",
		c.Cluster, c.Silence().Round(time.Second))
	if record := f.Records.Find(r.Context(), id); record != nil && record.Coordinator == c.ID {
		f.end(r.Context(), record, hooks.Ending{Outcome: hooks.Failed, Error: failure})
	}
	protocol.Failure(id, f.originOf(r).base(), failure).Send(w)
}

func (f *Front) end(ctx context.Context, record *records.Record, ending hooks.Ending) {
	query := record.End(ending.Outcome)
	if query == nil {
		return
	}
	if c := f.Fleet.ByID(record.Coordinator); c != nil {
		c.AddLoad(-1)
	}
	f.report(ctx, query, ending)
}

func (f *Front) report(ctx context.Context, query *hooks.Query, ending hooks.Ending) {
	f.Metrics.queries.WithLabelValues(query.Cluster, string(ending.Outcome)).Inc()
	f.tell(ctx, query, ending)
}

func (f *Front) tell(ctx context.Context, query *hooks.Query, ending hooks.Ending) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), hookTimeout)
	defer cancel()
	for _, watcher := range f.Watchers {
		watcher.End(ctx, query, ending)
	}
}

// deliver sends a page with its URLs leading through the gateway.
func (f *Front) deliver(w http.ResponseWriter, r *http.Request, c *fleet.Coordinator, reply http.Header, page *protocol.Page) {
	o := f.originOf(r)
	for name, uri := range map[string]string{"nextUri": page.NextURI, "partialCancelUri": page.PartialCancelURI} {
		if uri != "" {
			page.SetText(name, o.link(c, uri))
		}
	}
	// A coordinator can be set to link to a query's page in another tool.
	if strings.HasPrefix(protocol.Target(page.InfoURI), "/ui/") {
		page.SetText("infoUri", o.link(c, page.InfoURI))
	}
	if page.IsSpooled() {
		page.Set("data", linkSegments(page.Data, func(uri string) string { return o.link(c, uri) }))
	}
	f.outward(w, r, c, reply)
	page.Send(w)
}

// linkSegments leaves alone the URLs that lead straight to storage, and data of a form that it does not know.
func linkSegments(data json.RawMessage, link func(string) string) json.RawMessage {
	var (
		members  map[string]json.RawMessage
		segments []map[string]json.RawMessage
	)
	if json.Unmarshal(data, &members) != nil || json.Unmarshal(members["segments"], &segments) != nil {
		return data
	}
	for _, segment := range segments {
		for name, prefix := range map[string]string{"uri": "/v1/spooled/download/", "ackUri": "/v1/spooled/ack/"} {
			if uri := ""; json.Unmarshal(segment[name], &uri) == nil && strings.HasPrefix(protocol.Target(uri), prefix) {
				segment[name], _ = json.Marshal(link(uri))
			}
		}
	}
	members["segments"], _ = json.Marshal(segments) // all of it was valid JSON
	data, _ = json.Marshal(members)
	return data
}
