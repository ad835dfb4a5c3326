package front

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/thermocline/thermocline/gateway/internal/fleet"
	"github.com/thermocline/thermocline/gateway/internal/hooks"
	"github.com/thermocline/thermocline/gateway/internal/protocol"
	"github.com/thermocline/thermocline/gateway/internal/records"
	"github.com/thermocline/thermocline/gateway/internal/routing"
)

const submitTimeout = 20 * time.Second

var (
	queryID  = regexp.MustCompile(`\d{8}_\d{6}_\d+_[a-z0-9]+`)
	killCall = regexp.MustCompile(`(?is)\bcall\b.{1,200}\bkill_query"?\s*\(`)
)

func (f *Front) submit(w http.ResponseWriter, r *http.Request) {
	if f.closing.Load() {
		w.Header().Set("Connection", "close")
		http.Error(w, "this gateway is stopping", http.StatusServiceUnavailable)
		return
	}
	defer func(began time.Time) { f.Metrics.submit.Observe(time.Since(began).Seconds()) }(time.Now())
	query, refusal := f.admit(w, r)
	if refusal != nil {
		f.Metrics.queries.WithLabelValues("", refused).Inc()
	} else if refusal = f.dispatch(w, r, query); refusal != nil {
		query.Cluster = ""
		f.report(r.Context(), query, hooks.Ending{Outcome: hooks.Unsent})
	}
	if refusal != nil {
		protocol.Failure(protocol.NewQueryID(), f.originOf(r).base(), refusal).Send(w)
	}
}

func (f *Front) admit(w http.ResponseWriter, r *http.Request) (*hooks.Query, *protocol.Error) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, protocol.MaxStatementBytes))
	if _, isLarge := errors.AsType[*http.MaxBytesError](err); isLarge {
		return nil, protocol.TextTooLarge.Errorf("the statement is larger than %d MiB", protocol.MaxStatementBytes>>20)
	}
	var statement *protocol.Statement
	if err == nil {
		statement, err = protocol.NewStatement(string(body), f.inward(r))
	}
	if err != nil {
		return nil, protocol.Rejected.Errorf("the gateway cannot read the statement: %v", err)
	}
	query := &hooks.Query{User: statement.User(), Source: statement.Source(), Began: f.Now(), Notes: map[string]string{}, Statement: statement}
	if f.Admitter == nil {
		return query, nil
	}
	return query, f.Admitter.Admit(r.Context(), query)
}

// dispatch answers the client, unless no coordinator takes the query. A POST only registers a query and the
// first poll starts it, so one that fails is safe to send elsewhere.
func (f *Front) dispatch(w http.ResponseWriter, r *http.Request, query *hooks.Query) *protocol.Error {
	if query.Statement.Transaction() != "" {
		id, _, _ := strings.Cut(r.Header.Get(query.Statement.Dialect.Header("Transaction-Id")), ".")
		c := f.Fleet.ByID(id)
		if c == nil {
			return protocol.UnknownTransaction.Errorf("the transaction did not begin on a coordinator of this gateway")
		}
		if !f.offerOnly(w, r, query, c, routing.ByTransaction, "its transaction began there") {
			return protocol.UnknownTransaction.Errorf("the transaction's coordinator, in the cluster %s, does not answer", c.Cluster)
		}
		return nil
	}
	if c := f.ownerOfKilled(r, query.Statement); c != nil && f.offerOnly(w, r, query, c, routing.ByQuery, "the query that it kills runs there") {
		return nil
	}
	for tried := []*fleet.Coordinator(nil); r.Context().Err() == nil; {
		c, choice := f.Router.Take(r.Context(), query.Statement, tried)
		if c == nil {
			return protocol.NoNodes.Errorf("%s", choice.Reason)
		}
		if f.offer(w, r, query, c, choice) {
			return nil
		}
		tried = append(tried, c)
	}
	return protocol.NoNodes.Errorf("the client has gone")
}

// ownerOfKilled returns nil unless the statement calls kill_query on a query that can be found.
func (f *Front) ownerOfKilled(r *http.Request, statement *protocol.Statement) *fleet.Coordinator {
	const longestCall = 4 << 10
	text := statement.Parsed().Text + " " + statement.Parsed().Arguments
	if len(text) > longestCall || !killCall.MatchString(text) {
		return nil
	}
	return f.ownerOf(r, queryID.FindString(text))
}

// offerOnly goes past the router, also to a coordinator that drains.
func (f *Front) offerOnly(w http.ResponseWriter, r *http.Request, query *hooks.Query, c *fleet.Coordinator, by, reason string) bool {
	c.AddLoad(1)
	return f.offer(w, r, query, c, routing.Choice{
		Cluster: c.Cluster, Coordinator: c.URL, By: by, Reason: reason, Basis: []string{}, Candidates: []routing.Candidate{},
	})
}

// offer reports whether the client has been answered. The query is already part of the coordinator's load.
func (f *Front) offer(w http.ResponseWriter, r *http.Request, query *hooks.Query, c *fleet.Coordinator, choice routing.Choice) bool {
	query.Cluster = c.Cluster
	if f.answer(w, r, query, c, choice) {
		return true
	}
	if f.Admitter != nil {
		if refusal := f.Admitter.Ration(r.Context(), query); refusal != nil {
			f.refuse(r.Context(), query, c)
			protocol.Failure(protocol.NewQueryID(), f.originOf(r).base(), refusal).Send(w)
			return true
		}
	}
	ctx, cancel := context.WithTimeout(r.Context(), submitTimeout)
	defer cancel()
	var body bytes.Buffer
	response, page, err := f.fetchPage(r.WithContext(ctx), c, r.URL.RequestURI(), query.Statement.Header, query.Statement.Body, &body) //nolint:bodyclose // fetchPage closes it
	if err != nil {
		c.AddLoad(-1)
		return false
	}
	if page == nil {
		c.AddLoad(-1)
		f.report(r.Context(), query, hooks.Ending{Outcome: hooks.Unsent})
		f.repeat(w, r, c, response, body.Bytes())
		return true
	}
	f.deliver(w, r, c, response.Header, f.begin(r, query, c, choice, page))
	return true
}

// begin records a query that a coordinator has taken, and returns the page for its client.
func (f *Front) begin(r *http.Request, query *hooks.Query, c *fleet.Coordinator, choice routing.Choice, page *protocol.Page) *protocol.Page {
	ctx, first := r.Context(), protocol.Target(page.NextURI)
	if query.ID = page.ID; page.Data == nil {
		query.First = digest(first)
	}
	var refusal *protocol.Error
	if f.Admitter != nil {
		refusal = f.Admitter.Accept(ctx, query)
	}
	record := records.New(query, c.ID, choice)
	record.Polled()
	f.Records.Publish(ctx, record)
	if refusal != nil {
		_ = c.Cancel(ctx, first, query.Statement.Header) // with no poll, it never starts
		record.End(hooks.Unsent)
		f.refuse(ctx, query, c)
		return protocol.Failure(page.ID, f.originOf(r).base(), refusal)
	}
	f.Metrics.routed.WithLabelValues(c.Cluster, choice.By).Inc()
	f.Log.Debug("routed", "query", query.ID, "cluster", c.Cluster, "by", choice.By, "reason", choice.Reason)
	if first == "" {
		f.end(ctx, record, endingOf(&hooks.Poll{Page: page, Coordinator: c.Client, Header: query.Statement.Header}))
	}
	return page
}

// refuse ends a query that was routed, but will not start.
func (f *Front) refuse(ctx context.Context, query *hooks.Query, c *fleet.Coordinator) {
	c.AddLoad(-1)
	f.Metrics.queries.WithLabelValues("", refused).Inc()
	f.tell(ctx, query, hooks.Ending{Outcome: hooks.Unsent})
}

func (f *Front) answer(w http.ResponseWriter, r *http.Request, query *hooks.Query, c *fleet.Coordinator, choice routing.Choice) bool {
	if f.Answerer == nil {
		return false
	}
	page := f.Answerer.Answer(r.Context(), query, c.Client, f.originOf(r).base())
	if page == nil {
		return false
	}
	query.ID, choice.Reason = page.ID, choice.Reason+"; the result cache answered in its place"
	record := records.New(query, c.ID, choice)
	f.Records.Publish(r.Context(), record)
	f.end(r.Context(), record, hooks.Ending{Outcome: hooks.Answered})
	page.Send(w)
	return true
}
