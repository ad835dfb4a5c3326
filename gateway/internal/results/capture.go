package results

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"github.com/thermocline/thermocline/gateway/internal/hooks"
	"github.com/thermocline/thermocline/gateway/internal/protocol"
)

const keepTimeout = 30 * time.Second

// finished is a miss that was fetched to its end.
type finished struct {
	id, cluster, first string
	entry              entry
	// result has no pages yet.
	result      result
	coordinator protocol.Client
	header      http.Header
}

// Page adds a miss's page to its draft, which is in the back end since any gateway may get the next.
func (c *Cache) Page(ctx context.Context, query *hooks.Query, poll *hooks.Poll) *protocol.Error {
	c.markWrites(ctx, query, poll)
	if !c.captures(ctx, query) {
		return nil
	}
	if why := c.addToDraft(context.WithoutCancel(ctx), query, poll); why != "" {
		c.abandon(ctx, query, why)
	}
	return nil
}

func (c *Cache) captures(ctx context.Context, query *hooks.Query) bool {
	if query.Notes[entryNote] == "" {
		return false
	}
	abandoned, _ := c.abandoned.Get(ctx, query.ID)
	return abandoned == nil
}

// addToDraft says why not, if it did not.
func (c *Cache) addToDraft(ctx context.Context, query *hooks.Query, poll *hooks.Poll) verdict {
	data := poll.Page.Data
	if int64(len(data)) > c.MaxBytes {
		return tooLarge
	}
	// A spooled segment is deleted once its client has read it.
	if poll.Page.IsSpooled() && gjson.GetBytes(data, `segments.#(type!="inline")`).Exists() {
		return spooled
	}
	record := draftRecord(poll.At, poll.Next, data)
	var err error
	added := true
	if poll.At == query.First {
		err = c.Backend.Put(ctx, draftKey(query.ID), append(newFields(), record...), c.MaxAge)
	} else {
		added, err = c.Backend.Append(ctx, draftKey(query.ID), record, c.MaxBytes)
	}
	switch {
	case err != nil:
		return unavailable
	case !added && time.Since(query.Began) >= c.MaxAge:
		return outdated
	case !added:
		return tooLarge
	}
	return ""
}

// abandon only saves work and space: a draft that lacks a page is never stored.
func (c *Cache) abandon(ctx context.Context, query *hooks.Query, why verdict) {
	c.count(query.ID, why, errors.Join(
		c.abandoned.Put(ctx, query.ID, []byte(why), c.MaxAge),
		c.Backend.Delete(context.WithoutCancel(ctx), draftKey(query.ID)),
	))
}

func (c *Cache) count(id string, outcome verdict, cause error) {
	c.metrics.stores.WithLabelValues(string(outcome)).Inc()
	if outcome != stored {
		c.Log.Debug("a result is not cached", "query", id, "reason", outcome, "cause", cause)
	}
}

// Truncated is for a query that will finish with no error and with rows missing, perhaps at another gateway.
func (c *Cache) Truncated(ctx context.Context, query *hooks.Query) {
	if c.Backend.Delete(context.WithoutCancel(ctx), draftKey(query.ID)) != nil {
		c.ledger.doubt()
	}
	if c.captures(ctx, query) {
		c.abandon(ctx, query, incomplete)
	}
}

// End hands a whole result to the keepers, so that its client does not wait for them.
func (c *Cache) End(ctx context.Context, query *hooks.Query, end hooks.Ending) {
	if query.ID == "" || end.Outcome == hooks.Answered || end.Outcome == hooks.Unsent {
		return
	}
	if end.Last == nil {
		c.markWrites(ctx, query, nil)
	}
	if !c.captures(ctx, query) {
		return
	}
	blank, ok := decodeEntry([]byte(query.Notes[entryNote]))
	if !ok || end.Outcome != hooks.Finished || end.Last == nil || end.Last.Page.Columns == nil {
		c.abandon(ctx, query, incomplete)
		return
	}
	last := end.Last
	select {
	case c.finished <- finished{
		id: query.ID, cluster: query.Cluster, first: query.First, entry: blank, coordinator: last.Coordinator, header: credentials(query, last),
		result: result{
			columns: slices.Clone(last.Page.Columns), warnings: slices.Clone(last.Page.Raw("warnings")), encoding: []byte(last.Reply.Get(encodingHeader)),
		},
	}:
	default:
		c.abandon(ctx, query, unavailable)
	}
}

// credentials are the statement's, or at another gateway the last poll's: they are never shared.
func credentials(query *hooks.Query, last *hooks.Poll) http.Header {
	if query.Statement != nil {
		return query.Statement.Header.Clone()
	}
	header, user := last.Header.Clone(), protocol.Trino.Header("User")
	if header.Get(user) == "" && query.User != "" {
		header.Set(user, query.User)
	}
	return header
}

func (c *Cache) keepFinished(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case f := <-c.finished:
			outcome, cause := c.keep(ctx, f)
			c.count(f.id, outcome, cause)
		}
	}
}

func (c *Cache) keep(ctx context.Context, f finished) (verdict, error) {
	ctx, cancel := context.WithTimeout(ctx, keepTimeout)
	defer cancel()
	draft, err := c.Backend.Get(ctx, draftKey(f.id))
	if err := errors.Join(err, c.Backend.Delete(ctx, draftKey(f.id))); err != nil {
		return unavailable, err
	}
	var whole bool
	if f.result.pages, whole = pagesOfDraft(draft, f.first); !whole {
		return incomplete, nil
	}
	info, err := fetchInfo(ctx, f.coordinator, f.id, f.header)
	if err != nil {
		return unknown, err
	}
	e := f.entry
	e.Caller, e.Result = info.caller(), rand.Text()
	if why, cause := c.vet(ctx, info, &e); why != "" {
		return why, cause
	}
	// A lag keeps the entry from being served, and is no reason not to have it afterwards.
	if outcome := c.judge(ctx, f.cluster, e); outcome != hit && outcome != lagging {
		return outcome, nil
	}
	if err = c.Backend.Put(ctx, resultKey(e.Result), f.result.encode(), c.MaxAge+fetchTime); err == nil {
		err = c.Backend.Put(ctx, entryKey(e.Key), e.encode(), c.MaxAge)
	}
	if err != nil {
		return unavailable, err
	}
	return stored, nil
}
